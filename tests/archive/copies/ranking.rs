//! Every copy of a query comes first, however many there are.

use glam::DVec3;
use shapedb::archive::Query;
use shapedb::archive::Relation::{Identical, SameShape};
use shapedb::{Filter, Region, Search};

use super::{create_drilled_plate, is_copy, named};
use crate::shapes::{
    build_archive, build_soup, get_part, random_similarity, subdivide_mesh, transform_mesh,
};

#[test]
fn all_copies_precede_similar_models_with_any_search_options() {
    let original = create_drilled_plate([21.0, 9.0], 16);
    let similar = (0..24).map(|index| {
        (format!("a{index:02}"), create_drilled_plate([12.5 + 0.7 * f64::from(index), 10.0], 16))
    });
    let rotated = (0..6).map(|seed| {
        (format!("r{seed:02}"), transform_mesh(&original, random_similarity(seed, 1.0)))
    });
    let identical = (0..12).map(|index| (format!("s{index:02}"), original.clone()));
    let (archive, _directory) = build_archive(similar.chain(rotated).chain(identical));
    let filter = Filter::parse("key != r03 and key != s03").unwrap();
    for (search, expected_count) in [
        (Search::from(50), 18),
        (Search::from(10), 10),
        (Search { rerank: true, ..50.into() }, 18),
        (Search { min_score: 1.0, ..50.into() }, 18),
        (Search { filter: Some(filter), ..50.into() }, 16),
    ] {
        for query in [
            Query::stored("s05"),
            subdivide_mesh(&transform_mesh(&original, random_similarity(99, 1.0))).into(),
        ] {
            let hits = archive.search(&query, &search).unwrap();
            let (copies, others) = hits.split_at(expected_count);
            assert!(
                copies.iter().all(|hit| hit.score == 1.0 && !hit.key.starts_with('a')),
                "{hits:?}"
            );
            assert!(others.iter().all(|hit| hit.score < 1.0 && !is_copy(hit)), "{hits:?}");
        }
    }
    let hits = archive.search(&Query::stored("s05"), 13).unwrap();
    assert_eq!([hits[11].relation, hits[12].relation], [Some(Identical), Some(SameShape)]);
}

#[test]
fn a_rotated_flat_rectangle_is_a_copy_and_a_wider_one_is_not() {
    let create_rectangle = |width: f64| {
        let [a, b, c, d] = [DVec3::ZERO, DVec3::X, DVec3::X + DVec3::Y, DVec3::Y]
            .map(|corner| corner * DVec3::new(90.0, width, 0.0));
        build_soup(&[[a, b, c], [a, c, d]])
    };
    let (archive, _directory) = build_archive(named([
        ("crank", get_part("crank-1").clone()),
        ("rectangle", create_rectangle(50.0)),
        ("wider", create_rectangle(50.1)),
    ]));
    for seed in 0..4 {
        let query =
            transform_mesh(&subdivide_mesh(&create_rectangle(50.0)), random_similarity(seed, 1.0));
        let hits = archive.search(&query.into(), Search { min_score: 0.9999, ..3.into() }).unwrap();
        assert_eq!(
            Vec::from_iter(hits.iter().map(|hit| (&*hit.key, hit.score))),
            [("rectangle", 1.0)]
        );
    }
}

#[test]
fn rerank_is_an_error_in_part_ball_and_region_search() {
    let (archive, _directory) = build_archive(named([("crank", get_part("crank-1").clone())]));
    let search = Search { rerank: true, ..Search::default() };
    let query = Query::stored("crank").within(Region::ball([0.0; 3], 30.0).unwrap());
    for error in [
        archive.search_part(get_part("crank-1"), &search, false).unwrap_err(),
        archive.search_balls(&query, &search).unwrap_err(),
        archive.search_regions(&query, &search).unwrap_err(),
    ] {
        assert!(
            matches!(error, shapedb::Error::InvalidArgument { parameter: "rerank", .. }),
            "{error}"
        );
    }
}

#[test]
fn a_handle_finds_the_copies_of_its_latest_commit() {
    let original = get_part("crank-1");
    let (archive, _directory) = build_archive(named([("original", original.clone())]));
    let list_relations = || -> Vec<_> {
        let hits = archive.search(&Query::stored("original"), 5).unwrap();
        hits.into_iter().map(|hit| hit.relation).collect()
    };
    assert_eq!(list_relations(), [Some(Identical)]);
    let copy = transform_mesh(original, random_similarity(1, 1.0));
    archive.index_meshes(named([("copy", copy)]), &Default::default()).unwrap();
    assert_eq!(list_relations(), [Some(Identical), Some(SameShape)]);
    archive.remove(&["copy"]).unwrap();
    assert_eq!(list_relations(), [Some(Identical)]);
}
