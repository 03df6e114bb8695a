//! A quick form of `benches/scans`: recall and false poses on simulated scans.

#[path = "../../benches/scans/suite/mod.rs"]
mod suite;

use suite::{QueryKind, Tally, generate_parts, run_queries};

use crate::shapes::{build_archive, get_part};

const QUERIES_PER_KIND: usize = 3;
const MIN_RECALL: f64 = 0.75;

#[test]
fn simulated_scans_are_placed_without_false_poses() {
    let mut parts = generate_parts(6, 1).unwrap();
    parts.extend(["crank-2", "mug-1"].map(|key| (key.to_owned(), get_part(key).clone())));
    let (archive, _directory) = build_archive(parts.clone());
    let mut total = Tally::default();
    for kind in QueryKind::ALL {
        let query_count = if kind == QueryKind::Scene { 1 } else { QUERIES_PER_KIND };
        let tally = run_queries(&archive, &parts, kind, query_count, 1).unwrap();
        assert!(
            kind == QueryKind::Absent || tally.misses.len() < tally.expected_count,
            "{tally:?}"
        );
        total.add(tally);
    }
    let recall = 1.0 - total.misses.len() as f64 / total.expected_count as f64;
    assert!(recall >= MIN_RECALL && total.false_poses.is_empty(), "{total:?}");
}
