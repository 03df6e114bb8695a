//! Generated parts, simulated scans of them, and a scorer. `tests/archive/scans.rs` also uses it.

mod camera;
mod parts;
mod queries;
mod scorer;
mod surface;

use std::time::Instant;

pub use parts::generate_parts;
pub use queries::QueryKind;
pub use scorer::Tally;
use shapedb::random::Random;
use shapedb::{Archive, Mesh, Result, Search};

/// Searches `archive`, which has the named `parts`, with `query_count` generated queries of `kind`.
/// The search is not told the scale.
pub fn run_queries(
    archive: &Archive,
    parts: &[(String, Mesh)],
    kind: QueryKind,
    query_count: usize,
    seed: u64,
) -> Result<Tally> {
    let mut random = Random::new(Random::new(seed).next_u64() ^ kind as u64);
    let mut tally = Tally::default();
    for query_index in 0..query_count {
        let query = queries::generate_query(kind, parts, &mut random)?;
        let start = Instant::now();
        let hits = match kind {
            QueryKind::Scene => archive.search_scene(&query.cloud, &Search::default(), false)?,
            _ => archive.search_part(&query.cloud, &Search::default(), false)?,
        };
        tally.durations.push(start.elapsed());
        tally.record_hits(&format!("{kind:?} {query_index}"), &query.objects, &hits, parts);
    }
    Ok(tally)
}
