//! The nearest neighbors of each stored model, with their exact scores.

use rayon::prelude::*;

use super::nearest::find_all_neighbors;
use super::sketch::Sketch;
use crate::codes::{Channel, Histogram, Scorer};
use crate::database::Snapshot;
use crate::error::Result;

const NEIGHBOR_COUNT: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Neighbor {
    pub node: usize,
    pub score: f64,
}

/// Returns the best neighbors of each of `keys`, in descending order of score. `count_step` is called
/// once for each key, and an error from either callback ends the work.
pub(super) fn build_neighbor_graph(
    snapshot: &Snapshot,
    keys: &[&str],
    count_step: &(impl Fn() -> Result<()> + Sync),
    check_interrupt: &(impl Fn() -> Result<()> + Sync),
) -> Result<Vec<Vec<Neighbor>>> {
    let sketches = keys.par_iter().map(|key| {
        check_interrupt()?;
        Ok(Sketch::new(snapshot.channels(), &read_histograms(snapshot, key)?))
    });
    let sketches = sketches.collect::<Result<Vec<_>>>()?;
    let similarity = |a: usize, b: usize| sketches[a].compute_dot_product(&sketches[b]);
    let candidates = find_all_neighbors(keys.len(), &similarity, check_interrupt)?;
    let neighbors = keys.par_iter().zip(candidates).map(|(key, nodes)| {
        count_step()?;
        let scores = score_models(snapshot, key, nodes.iter().map(|&node| keys[node]))?;
        let mut neighbors: Vec<_> =
            nodes.into_iter().zip(scores).map(|(node, score)| Neighbor { node, score }).collect();
        neighbors.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.node.cmp(&b.node)));
        neighbors.truncate(NEIGHBOR_COUNT);
        Ok(neighbors)
    });
    neighbors.collect()
}

/// Returns the score of each of `other_keys` in a search with the histograms of `key`.
pub(super) fn score_models<'a>(
    snapshot: &Snapshot,
    key: &str,
    other_keys: impl Iterator<Item = &'a str>,
) -> Result<Vec<f64>> {
    let histograms = read_histograms(snapshot, key)?;
    let mut scorers = Vec::new();
    for (index, (channel, histogram)) in snapshot.channels().iter().zip(&histograms).enumerate() {
        if !histogram.is_empty() {
            scorers.push((index, channel.weight(), Scorer::new(channel, histogram)?));
        }
    }
    let total_weight: f64 = scorers.iter().map(|(_, weight, _)| weight).sum();
    let scores = other_keys.map(|other_key| {
        let others = read_histograms(snapshot, other_key)?;
        let terms = scorers
            .iter()
            .map(|(index, weight, scorer)| weight * scorer.score(others[*index].bins()));
        Ok((terms.sum::<f64>() / total_weight.max(f64::MIN_POSITIVE)).clamp(0.0, 1.0))
    });
    scores.collect()
}

/// Returns a histogram for each channel of `snapshot`, which is empty if the model lacks it.
fn read_histograms(snapshot: &Snapshot, key: &str) -> Result<Vec<Histogram>> {
    let mut stored = snapshot.get_model(key)?.read_histograms()?;
    let take_histogram = |channel: &Channel| {
        let index = stored.iter().position(|histogram| histogram.channel() == Some(channel.name()));
        index.map(|index| stored.swap_remove(index)).unwrap_or_default()
    };
    Ok(snapshot.channels().iter().map(take_histogram).collect())
}
