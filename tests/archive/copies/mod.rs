//! Copies are grouped with the right relation, and near misses are not.

mod comparison;
mod curved;
mod files;
mod ranking;
mod strays;
mod tolerance;
mod units;

use glam::DVec3;
use shapedb::archive::Match;
use shapedb::archive::Relation::{Identical, Mirrored, NearCopy, SameShape, Scaled};
use shapedb::{Archive, Mesh};

use crate::shapes::{
    build_archive, build_soup, get_part, random_similarity, revolve_profile, subdivide_mesh,
    transform_mesh,
};

/// An M8 screw with a hexagon socket, whose turn no principal axis shows.
fn screw(length: f64, sides: usize) -> Mesh {
    let body = [[0.0, -length], [4.0, -length], [4.0, 0.0], [6.5, 0.0], [6.5, 8.0], [0.0, 8.0]];
    build_soup(
        &[
            revolve_profile(0.0, sides, &body),
            revolve_profile(0.0, 6, &[[0.0, 4.0], [3.4, 4.0], [3.4, 8.0]]),
        ]
        .concat(),
    )
}

/// A disc with the walls of small holes at some distances from its middle.
fn plate(holes: &[f64]) -> Mesh {
    let disc = revolve_profile(0.0, 64, &[[0.0, 0.0], [50.0, 0.0], [50.0, 2.0], [0.0, 2.0]]);
    let walls = holes.iter().flat_map(|&x| revolve_profile(x, 8, &[[0.8, 0.0], [0.8, 2.0]]));
    build_soup(&disc.into_iter().chain(walls).collect::<Vec<_>>())
}

/// A closed 100 x 60 x 4 plate with a hole of radius 2 and `side_count` sides, a multiple of 4.
fn create_drilled_plate([x, y]: [f64; 2], side_count: usize) -> Mesh {
    let corners = [(50.0, 30.0), (-50.0, 30.0), (-50.0, -30.0), (50.0, -30.0)];
    let corner = |index: usize| DVec3::new(corners[index % 4].0, corners[index % 4].1, 0.0);
    let rim = |index: usize| {
        let angle = std::f64::consts::TAU * (index % side_count) as f64 / side_count as f64;
        DVec3::new(x + 2.0 * angle.cos(), y + 2.0 * angle.sin(), 0.0)
    };
    let quarter = side_count / 4;
    let fans = (0..side_count).map(|index| [corner(index / quarter), rim(index), rim(index + 1)]);
    let gaps = (0..4).map(|index| [corner(index + 1), corner(index), rim((index + 1) * quarter)]);
    let lift = 4.0 * DVec3::Z;
    let faces = fans.chain(gaps).flat_map(|[a, b, c]| [[a, b, c], [c + lift, b + lift, a + lift]]);
    let outline = (0..4).map(|index| [corner(index), corner(index + 1)]);
    let edges = outline.chain((0..side_count).map(|index| [rim(index + 1), rim(index)]));
    let walls = edges.flat_map(|[a, b]| [[a, b, b + lift], [a, b + lift, a + lift]]);
    build_soup(&faces.chain(walls).collect::<Vec<_>>())
}

/// Returns the keys of each group of duplicates.
fn list_group_keys(archive: &Archive) -> Vec<Vec<String>> {
    let groups = archive.duplicates(None).unwrap().groups.into_iter();
    groups.map(|group| group.into_iter().map(|member| member.key).collect()).collect()
}

fn is_copy(hit: &Match) -> bool {
    hit.relation.is_some_and(|relation| relation != NearCopy)
}

fn named<const N: usize>(meshes: [(&str, Mesh); N]) -> [(String, Mesh); N] {
    meshes.map(|(name, mesh)| (name.to_owned(), mesh))
}

#[test]
fn copies_are_grouped_and_near_misses_are_not() {
    let (archive, _directory) = build_archive(named([
        ("crank", get_part("crank-1").clone()),
        ("crank mirrored", transform_mesh(get_part("crank-1"), random_similarity(1, -2.0))),
        ("plate", plate(&[30.0])),
        ("plate turned", transform_mesh(&plate(&[30.0]), random_similarity(2, 1.0))),
        ("plate with one more hole", plate(&[30.0, -20.0])),
        ("plate with the hole moved", plate(&[26.0])),
        ("screw", screw(30.0, 48)),
        ("screw again", screw(30.0, 48)),
        ("screw coarser", transform_mesh(&screw(30.0, 20), random_similarity(3, 1.0))),
        ("screw in inches", transform_mesh(&screw(30.0, 48), random_similarity(4, 25.4))),
        ("screw longer", screw(35.0, 48)),
        ("screw mirrored", transform_mesh(&screw(30.0, 48), random_similarity(5, -1.0))),
        (
            "screw split",
            transform_mesh(&subdivide_mesh(&screw(30.0, 48)), random_similarity(6, 1.0)),
        ),
    ]));
    let groups = archive.duplicates(None).unwrap().groups;
    let actual = groups.iter().map(|group| {
        Vec::from_iter(group.iter().map(|m| (&*m.key, m.relation, (m.scale * 100.0).round())))
    });
    let expected = [
        vec![("crank", Identical, 100.0), ("crank mirrored", Mirrored, 200.0)],
        vec![("plate", Identical, 100.0), ("plate turned", SameShape, 100.0)],
        vec![
            ("screw", Identical, 100.0),
            ("screw again", Identical, 100.0),
            ("screw coarser", SameShape, 100.0),
            ("screw mirrored", SameShape, 100.0),
            ("screw split", SameShape, 100.0),
            ("screw in inches", Scaled, 2540.0),
        ],
    ];
    assert_eq!(actual.collect::<Vec<_>>(), expected);
}

#[test]
fn groups_do_not_grow_by_chains_of_near_misses() {
    // Each box is within the tolerance of its neighbors, and far outside that of the last one.
    let create_box = |length: f64| {
        let prism = build_soup(&revolve_profile(
            0.0,
            4,
            &[[0.0, 0.0], [20.0, 0.0], [20.0, length], [0.0, length]],
        ));
        transform_mesh(&prism, random_similarity(1, 1.0))
    };
    let step = 0.0005;
    let boxes =
        (0..40).map(|index| (format!("{index:02}"), create_box(80.0 + step * f64::from(index))));
    let (archive, _directory) = build_archive(boxes);
    let groups = list_group_keys(&archive);
    assert!(groups.len() >= 3 && groups.concat().len() >= 35, "{groups:?}");
    for group in groups {
        let indices: Vec<i32> = group.iter().map(|key| key.parse().unwrap()).collect();
        assert!(indices.iter().all(|index| (index - indices[0]).abs() < 15), "{group:?}");
    }
}

#[test]
fn plates_that_differ_in_a_hole_position_are_not_aligned_pairwise() {
    // The spacing of the positions is below the chord error of the coarsest hole, 0.038.
    let create_plate = |index: usize, side_count| {
        let position = [30.0 + 0.03 * (index % 6) as f64, 7.0 + 0.03 * (index / 6) as f64];
        create_drilled_plate(position, side_count)
    };
    let plates =
        (0..24).map(|index| (format!("{index:02}"), create_plate(index, 16 + 8 * (index % 5))));
    let remeshed =
        named([("remeshed", transform_mesh(&create_plate(15, 56), random_similarity(1, 1.0)))]);
    let (archive, _directory) = build_archive(plates.chain(remeshed));
    assert_eq!(list_group_keys(&archive), [["15", "remeshed"]]);
    let compared = archive.duplicates(None).unwrap().compared;
    assert!(compared < 5, "{compared} of 300 pairs were aligned");
}

#[test]
fn a_parts_own_copy_comes_before_its_size_variants() {
    let variants = (29..34).map(|length| (format!("x{length}"), screw(f64::from(length), 20)));
    let doubled = named([("doubled", transform_mesh(&screw(31.0, 20), random_similarity(0, 2.0)))]);
    let (archive, _directory) = build_archive(variants.chain(doubled));
    for seed in 0..3 {
        let query = transform_mesh(&subdivide_mesh(&screw(31.0, 20)), random_similarity(seed, 1.0));
        let hits = archive.search(&query.into(), 3).unwrap();
        assert_eq!([&hits[0].key, &hits[1].key], ["x31", "doubled"]);
        assert!(hits[0].score == 1.0 && hits[1].score > hits[2].score);
        assert!((hits[1].size_ratio.unwrap() - 2.0).abs() < 1e-3);
    }
}
