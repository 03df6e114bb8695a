//! Sums over regions equal a brute-force test of each anchor.

use shapedb::random::Random;
use shapedb::{Anchor, Anchors, Database, Encoded, Histogram, Region, SparseCodes};

use crate::samples::{BITS, format_key, generate_codes, generate_features};

type Predicate = Box<dyn Fn(usize, [f64; 3]) -> bool>;

/// A region and an independent predicate for it. Integers put many anchors on its boundary.
fn generate_region(random: &mut Random, depth: usize) -> (Region, Predicate) {
    let [x, y, z, size] = [(); 4].map(|()| random.next_below(7) as f64);
    let (region, contains): (_, Predicate) = match random.next_below(if depth == 0 { 5 } else { 8 })
    {
        0 => (
            Region::ball([x, y, z], size),
            Box::new(move |_, [a, b, c]| {
                (a - x).powi(2) + (b - y).powi(2) + (c - z).powi(2) <= size * size
            }),
        ),
        1 => (
            Region::aligned_box([x, y, 0.0], [x + size, y + z, 3.0]),
            Box::new(move |_, [a, b, c]| {
                (x..=x + size).contains(&a) && (y..=y + z).contains(&b) && c <= 3.0
            }),
        ),
        2 => (
            Region::oriented_box(
                [x, y, z],
                [[0.6, 0.8, 0.0], [-0.8, 0.6, 0.0], [0.0, 0.0, 1.0]],
                [size + 0.01, 1.51, 2.0],
            ),
            Box::new(move |_, [a, b, c]| {
                let a = a - x;
                let b = b - y;
                (3.0 * a + 4.0 * b).abs() <= 5.0 * size
                    && (3.0 * b - 4.0 * a).abs() <= 7.5
                    && (c - z).abs() <= 2.0
            }),
        ),
        3 => (
            Region::half_space([x, -y, 1.0], size),
            Box::new(move |_, [a, b, c]| x * a - y * b + c <= size),
        ),
        4 => (
            Ok(Region::features((0..50).step_by(1 + size as usize))),
            Box::new(move |index, _| index < 50 && index % (1 + size as usize) == 0),
        ),
        operator => {
            let [(a, in_a), (b, in_b)] = [(); 2].map(|()| generate_region(random, depth - 1));
            match operator {
                5 => (
                    Ok(a | b),
                    Box::new(move |index, position| in_a(index, position) || in_b(index, position)),
                ),
                6 => (
                    Ok(a & b),
                    Box::new(move |index, position| in_a(index, position) && in_b(index, position)),
                ),
                _ => (
                    Ok(a - b),
                    Box::new(move |index, position| {
                        in_a(index, position) && !in_b(index, position)
                    }),
                ),
            }
        }
    };
    (region.unwrap(), contains)
}

#[test]
fn sums_and_named_regions_equal_brute_force_after_reopening() {
    let random = &mut Random::new(3);
    // Solid, flat and coincident anchors.
    for (features, grid_size) in [(400, [7; 3]), (400, [7, 7, 1]), (60, [1; 3]), (9000, [40, 7, 1])]
    {
        let point = |_| grid_size.map(|side| random.next_below(side) as f64);
        let positions: Vec<_> = (0..features).map(point).collect();
        let codes = generate_codes(1, features, BITS);
        let (regions, predicates): (Vec<_>, Vec<_>) =
            (0..120).map(|_| generate_region(random, 3)).unzip();

        let directory = tempfile::tempdir().unwrap();
        let mut transaction = Database::create(&directory, BITS).unwrap().write().unwrap();
        let anchors = Anchors::from_positions(&positions).unwrap();
        transaction.put("m", Encoded::new(codes.clone(), Some(anchors)).unwrap()).unwrap();
        for (index, region) in regions.iter().enumerate() {
            transaction.put_region("m", &index.to_string(), region).unwrap();
        }
        transaction.commit().unwrap();

        let snapshot = Database::open(&directory).unwrap().snapshot().unwrap();
        let model = snapshot.get_model("m").unwrap();
        assert!(model.encoded().unwrap().anchors().unwrap().positions().eq(positions.clone()));
        for (index, batched) in model.sum_each(&regions).unwrap().into_iter().enumerate() {
            let mut expected = vec![0; BITS as usize];
            for feature in
                (0..features).filter(|&feature| predicates[index](feature, positions[feature]))
            {
                codes.get(feature).unwrap().iter().for_each(|&bit| expected[bit as usize] += 1);
            }
            assert_eq!(batched.to_dense(BITS), expected, "{:?}", regions[index]);
            assert_eq!(model.sum(&regions[index]).unwrap(), batched);
            assert_eq!(model.region_sum(&index.to_string()).unwrap(), batched);
            assert_eq!(model.read_region(&index.to_string()).unwrap().region, regions[index]);
            match snapshot.search_regions(&batched, 1) {
                Ok(hits) => assert_eq!(hits[0].score, 1.0),
                Err(error) => {
                    assert!(batched.is_empty() && error.to_string().contains("no features"))
                }
            }
        }
    }
}

#[test]
fn whole_support_needs_the_features_ball_inside() {
    let anchor = |x| Anchor { position: [x, 0.0, 0.0], radius: Some(1.0), ..Anchor::default() };
    let anchors = Anchors::new(&[0.0, 2.0, 2.5, 4.0].map(anchor)).unwrap();
    let model = Encoded::new(generate_codes(0, 4, BITS), Some(anchors)).unwrap();
    let ball = |radius| Region::ball([0.0; 3], radius).unwrap();
    assert_eq!(model.select(&ball(3.0)).unwrap(), [0, 1, 2]);
    assert_eq!(model.select(&ball(3.0).whole_support()).unwrap(), [0, 1]);
    assert_eq!(model.select(&(ball(9.0) - ball(1.2)).whole_support()).unwrap(), [2, 3]);
}

#[test]
fn replacing_a_model_recomputes_its_balls_and_makes_its_feature_sets_stale() {
    let directory = tempfile::tempdir().unwrap();
    let (database, ball) =
        (Database::create(&directory, BITS).unwrap(), Region::ball([0.0; 3], 1.0));
    let mut transaction = database.write().unwrap();
    transaction.put("m", generate_features(1, 50, BITS)).unwrap();
    transaction.put_region("m", "ball", ball.as_ref().unwrap()).unwrap();
    transaction.put_region("m", "set", &Region::features([1, 2])).unwrap();
    transaction.put("m", generate_features(2, 50, BITS)).unwrap();
    transaction.commit().unwrap();

    let model = database.snapshot().unwrap().get_model("m").unwrap();
    let histogram = generate_features(2, 50, BITS).sum(&ball.unwrap()).unwrap();
    assert_eq!(model.region_sum("ball").unwrap(), histogram);
    assert!(model.read_region("set").unwrap().stale);
    assert_eq!(database.search_regions(&histogram, 9).unwrap().len(), 1);
}

#[test]
fn best_ball_search_finds_a_planted_patch() {
    let directory = tempfile::tempdir().unwrap();
    let center = [0.7, 0.3, 0.6];
    let database = Database::create(&directory, 4000).unwrap();
    let mut transaction = database.write().unwrap();
    (0..30).for_each(|seed| {
        transaction.put(&format_key(seed), generate_features(seed, 900, 4000)).unwrap()
    });
    transaction.commit().unwrap();
    let patch = database.sum(&format_key(17), &Region::ball(center, 0.3).unwrap()).unwrap();
    let hit = &database.snapshot().unwrap().search_balls(&patch, 3).unwrap()[0];
    assert_eq!(hit.key, format_key(17));
    assert!((0..3).all(|axis| (hit.center[axis] - center[axis]).abs() < 0.1), "{hit:?}");
    assert!((hit.radius - 0.3).abs() < 0.06, "{hit:?}");
}

#[test]
fn feature_postings_give_every_feature_with_the_same_code() {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create_with(&directory, |transaction| {
        transaction.add_channel(shapedb::Channel::new("c", 40)?.with_feature_postings(true))?;
        (0..50)
            .try_for_each(|seed| transaction.put(&format_key(seed), generate_codes(seed, 100, 40)))
    });
    let snapshot = database.unwrap().snapshot().unwrap();
    for code in generate_codes(7, 10, 40).iter() {
        let hits = snapshot.search_features("c", &SparseCodes::from_rows([code]).unwrap(), 50);
        let mut actual = Vec::new();
        for hit in hits.unwrap() {
            actual.extend(hit.matches.iter().map(|pair| (hit.key.clone(), pair.feature as usize)));
        }
        actual.sort();
        let expected = (0..50).flat_map(|seed| {
            let stored = generate_codes(seed, 100, 40);
            (0..100)
                .filter(move |&index| stored.get(index) == Some(code))
                .map(move |index| (format_key(seed), index))
        });
        assert_eq!(actual, expected.collect::<Vec<_>>());
    }
    assert!(snapshot.search(&Histogram::default(), 1).is_err());
}
