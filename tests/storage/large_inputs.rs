//! Long lists, long chains and common codes give the answers of a direct computation.

use shapedb::random::Random;
use shapedb::{Anchors, Channel, Comparison, Database, Encoded, Filter, Histogram, Model, Region};
use shapedb::{RegionKind, Search, SparseCodes, Value};

use crate::disk::MemoryDisk;
use crate::samples::{BITS, format_key, generate_codes};

fn create_database(
    fill: impl FnOnce(&mut shapedb::Transaction) -> shapedb::Result<()>,
) -> Database {
    let created = MemoryDisk::default().options().create_with("/db", |transaction| {
        transaction.add_channel(Channel::new("c", BITS)?.with_feature_postings(true))?;
        fill(transaction)
    });
    created.unwrap()
}

#[test]
fn feature_search_finds_a_code_with_more_than_400_000_occurrences() {
    // Model `n` has the common code `20_000 + n` times. Only model 0 has the rare code.
    let database = create_database(|transaction| {
        for index in 0..21 {
            let mut rows = vec![[1, 2]; 20_000 + index as usize];
            rows.extend((index == 0).then_some([3, 4]));
            let model = Model::from(SparseCodes::from_rows(rows)?);
            transaction.put(&format_key(index), model.with_attribute("index", index as f64))?;
        }
        Ok(())
    });
    let snapshot = database.snapshot().unwrap();
    let common = SparseCodes::from_rows([[1, 2]]).unwrap();
    let both = SparseCodes::from_rows([[1, 2], [3, 4]]).unwrap();
    let filter_by_index =
        |index| Search { filter: Filter::parse(&format!("index = {index}")).ok(), ..2.into() };
    let summarize = |hits: shapedb::Result<Vec<shapedb::FeatureHit>>| {
        Vec::from_iter(hits.unwrap().into_iter().map(|hit| (hit.key, hit.matches.len())))
    };
    for (codes, search, expected) in [
        (&common, Search::from(2), vec![(format_key(20), 20_020), (format_key(19), 20_019)]),
        (&common, filter_by_index(5), vec![(format_key(5), 20_005)]),
        (&both, filter_by_index(0), vec![(format_key(0), 20_001)]),
    ] {
        assert_eq!(summarize(snapshot.search_features("c", codes, &search)), expected);
        assert_eq!(summarize(snapshot.search_rare_features("c", codes, &search)), expected);
    }
    let hits = snapshot.search_features("c", &both, 2).unwrap();
    let expected_score = (20_000.0f64 / 420_211.0).sqrt() + 0.5f64.sqrt();
    assert!((hits[0].score - expected_score).abs() < 1e-6 && hits[1].key == format_key(20));
    assert_eq!(summarize(snapshot.search_rare_features("c", &both, 2)), [(format_key(0), 1)]);
    let strong = Search { min_score: 0.5, ..Search::default() };
    assert_eq!(summarize(snapshot.search_features("c", &both, strong)), [(format_key(0), 20_001)]);
}

#[test]
fn value_lists_select_what_their_single_comparisons_select() {
    let numbers = [0.0, -0.0, 1.0, 42.0, 0.5, 1e3].map(Value::from);
    let texts = ["0", "42", "042", "1e3", "steel", "Steel", ""].map(Value::from);
    let database = create_database(|transaction| {
        transaction.put("without", Model::new())?;
        let mut values = (0..).zip(numbers.into_iter().chain(texts));
        values.try_for_each(|(index, x)| {
            transaction.put(&format_key(index), Model::new().with_attribute("x", x))
        })
    });
    let snapshot = database.snapshot().unwrap();
    let select = |text: &str| snapshot.keys_where(Some(&Filter::parse(text).unwrap())).unwrap();
    let literals =
        ["0", "-0", "1.0", "42", "'42'", "042", ".5", "1e3", "1000", "steel", "''", "nan"];
    let mut random = Random::new(1);
    for _ in 0..200 {
        let chosen = [(); 3].map(|()| literals[random.next_below(literals.len())]);
        let equal = chosen.map(|literal| format!("x = {literal}"));
        let mut inside = select("has x");
        let mut outside = select("has x");
        inside.retain(|key| equal.iter().any(|condition| select(condition).contains(key)));
        outside.retain(|key| !inside.contains(key));
        assert_eq!(select(&format!("x in ({})", chosen.join(", "))), inside);
        assert_eq!(select(&equal.join(" or ")), inside);
        assert_eq!(select(&format!("x not in ({})", chosen.join(", "))), outside);
        assert_eq!(select(&chosen.map(|literal| format!("x != {literal}")).join(" and ")), outside);
    }
    let by_key =
        (3..20_000).map(|index| Filter::compare("key", Comparison::Equal, format_key(index)));
    let selected = snapshot.keys_where(Some(&Filter::any(by_key).unwrap())).unwrap();
    assert_eq!(selected, (3..13).map(format_key).collect::<Vec<_>>());
}

#[test]
fn region_search_ranks_thousands_of_regions_of_one_model() {
    let features = generate_codes(1, 50, BITS);
    let get_members = |index: u32| [index % 50, index / 50 % 50, index * 7 % 43];
    let database = create_database(|transaction| {
        transaction.put("model", features.clone())?;
        (0..5000).try_for_each(|index| {
            transaction.put_region(
                "model",
                &format_key(index.into()),
                &Region::features(get_members(index)),
            )
        })
    });
    let channel = Channel::new("c", BITS).unwrap();
    let query = Histogram::of(&features);
    let encoded = Encoded::from(features.clone());
    let score_region = |index: u32| {
        let histogram = encoded.sum(&Region::features(get_members(index))).unwrap();
        (channel.score(&query, &histogram).unwrap(), format_key(index.into()))
    };
    let mut expected: Vec<_> = (0..5000).map(score_region).collect();
    expected.sort_by(|a, b| b.0.total_cmp(&a.0));
    let hits = database.search_regions(&query, 5000).unwrap();
    assert!(hits.into_iter().map(|hit| (hit.score, hit.region)).eq(expected));
}

#[test]
fn long_chains_of_one_operator_are_flat_in_either_direction() {
    const COUNT: u32 = 100_000;
    let positions = [0.0, 0.5, 77.0, f64::from(COUNT)].map(|x| [x, 0.0, 0.0]);
    let model =
        Encoded::new(generate_codes(0, 4, BITS), Anchors::from_positions(&positions).ok()).unwrap();
    let ball = |index: u32| Region::ball([index.into(), 0.0, 0.0], 0.1).unwrap();
    let expected = Region::new(RegionKind::Union((0..COUNT).map(ball).collect())).unwrap();
    // Cloning keeps each step alive, as a caller that only borrows its operands does.
    let left_associated = (1..COUNT).fold(ball(0), |chain, index| chain.clone() | ball(index));
    let right_associated =
        (0..COUNT - 1).rfold(ball(COUNT - 1), |chain, index| ball(index) | chain);
    assert!(left_associated == expected && right_associated == expected);
    assert_eq!(model.select(&right_associated).unwrap(), [0, 2]);
    assert_eq!(model.select(&(left_associated | ball(COUNT))).unwrap(), [0, 2, 3]);
    let everything = Region::features(0..4);
    let remainder = (0..COUNT).fold(everything.clone(), |chain, index| chain - ball(index));
    assert_eq!(model.select(&remainder).unwrap(), [1, 3]);
    assert_eq!(model.select(&(everything - remainder)).unwrap(), [0, 2]);
    let doubled = (0..100).fold(ball(0), |chain, _| chain.clone() | chain);
    assert!(model.select(&doubled).unwrap_err().to_string().contains("combines more than"));
}
