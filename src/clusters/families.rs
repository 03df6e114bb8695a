//! Dividing the neighbor graph into families.
//!
//! Community detection finds small groups. A family of parts in graded sizes is a long chain that it
//! cuts into several, so groups are then joined wherever the gap between them is no wider than the
//! spacing within them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::graph::{Neighbor, build_neighbor_graph, score_models};
use super::louvain::detect_communities;
use crate::database::Snapshot;
use crate::error::Result;
use crate::geometry::{find_quantile, find_root};
use crate::models::file_status::is_missing;
use crate::models::metadata::{HASH, get_text};
use crate::search::Filter;

/// Models with a lower score have no edge, so one that resembles nothing is in no cluster.
const MIN_EDGE_SCORE: f64 = 0.35;
/// An edge weighs this power of its score, and this much less for each nearer neighbor.
const SCORE_EXPONENT: i32 = 4;
const RANK_DECAY: f64 = 0.8;
/// The resolution is the number of models over this, so that the size of a community does not grow
/// with the archive, as it would under plain modularity.
const MODELS_PER_RESOLUTION: f64 = 60.0;
/// An edge joins two communities if its distance, 1 minus its score, is below this many times the
/// spacing within both, and its score is at least the minimum.
const MAX_GAP_RATIO: f32 = 2.0;
const MIN_JOINING_SCORE: f64 = 0.7;
/// The spacing is measured to the neighbor at this fraction of the community's size, or to the last.
const SPACING_RANK_FRACTION: f32 = 0.6;

/// The families of similar models in an archive.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Clusters {
    /// The largest first. Each has two models or more, and starts with its most typical one.
    pub clusters: Vec<Vec<ClusterMember>>,
    /// The keys of the models that belong to no cluster, in order.
    pub unclustered: Vec<String>,
}

/// A model in a cluster.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClusterMember {
    /// The model's key.
    pub key: String,
    /// The similarity of its histograms to those of the cluster's first model, from 0 to 1.
    pub score: f64,
    /// Whether its file no longer exists.
    pub is_missing: bool,
}

/// Clusters the models of `snapshot` that `filter` admits. `report_progress` receives the completed
/// and total step counts, and an error from it ends the work.
pub(crate) fn find_clusters(
    snapshot: &Snapshot,
    filter: Option<&Filter>,
    report_progress: &(impl Fn(usize, usize) -> Result<()> + Sync),
) -> Result<Clusters> {
    let nodes = group_identical_files(snapshot, filter)?;
    let first_keys: Vec<&str> = nodes.iter().map(|keys| keys[0]).collect();
    let completed_count = AtomicUsize::new(0);
    let count_step =
        || report_progress(completed_count.fetch_add(1, Ordering::Relaxed), nodes.len());
    let check_interrupt = || report_progress(0, nodes.len());
    let graph = build_neighbor_graph(snapshot, &first_keys, &count_step, &check_interrupt)?;
    let families = find_families(&graph).into_par_iter().map(|family| {
        let keys = family.iter().flat_map(|&node| &nodes[node]).copied();
        describe_members(snapshot, &keys.collect::<Vec<_>>())
    });
    let (mut clusters, singletons): (Vec<_>, Vec<_>) =
        families.collect::<Result<Vec<_>>>()?.into_iter().partition(|members| members.len() > 1);
    clusters.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a[0].key.cmp(&b[0].key)));
    let mut unclustered: Vec<_> =
        singletons.into_iter().flatten().map(|member| member.key).collect();
    unclustered.sort();
    Ok(Clusters { clusters, unclustered })
}

/// Returns the keys of each distinct file. As separate nodes, many copies would be one another's
/// only neighbors.
fn group_identical_files<'a>(
    snapshot: &'a Snapshot,
    filter: Option<&Filter>,
) -> Result<Vec<Vec<&'a str>>> {
    let mut nodes = Vec::<Vec<&str>>::new();
    let mut indices_by_hash = HashMap::new();
    for key in snapshot.keys_where(filter)? {
        let model = snapshot.get_model(key)?;
        let hash = get_text(model.attributes(), HASH).unwrap_or(key).to_owned();
        let index = *indices_by_hash.entry(hash).or_insert(nodes.len());
        nodes.resize_with(nodes.len().max(index + 1), Vec::new);
        nodes[index].push(key);
    }
    Ok(nodes)
}

/// Returns the nodes of each family, the best connected first.
fn find_families(graph: &[Vec<Neighbor>]) -> Vec<Vec<usize>> {
    let resolution = (graph.len() as f64 / MODELS_PER_RESOLUTION).max(1.0);
    let communities = detect_communities(graph.len(), list_edges(graph), resolution);
    let spacings = measure_spacings(graph, &communities);
    let mut parents: Vec<usize> = (0..spacings.len()).collect();
    for (node, neighbors) in graph.iter().enumerate() {
        for neighbor in neighbors.iter().filter(|neighbor| neighbor.score >= MIN_JOINING_SCORE) {
            let pair = [communities[node], communities[neighbor.node]];
            let max_gap = MAX_GAP_RATIO * spacings[pair[0]].min(spacings[pair[1]]);
            if 1.0 - neighbor.score as f32 <= max_gap {
                let [a, b] = pair.map(|community| find_root(&mut parents, community));
                parents[a.max(b)] = a.min(b);
            }
        }
    }
    let mut incoming_weights = vec![0.0f64; graph.len()];
    list_edges(graph).for_each(|(_, target, weight)| incoming_weights[target] += weight);
    let mut nodes: Vec<usize> = (0..graph.len()).collect();
    // The bits of non-negative floats have the order of their values.
    nodes.sort_by_key(|&node| Reverse(incoming_weights[node].to_bits()));
    let mut families = BTreeMap::<usize, Vec<usize>>::new();
    for node in nodes {
        families.entry(find_root(&mut parents, communities[node])).or_default().push(node);
    }
    families.into_values().collect()
}

fn list_edges(graph: &[Vec<Neighbor>]) -> impl Iterator<Item = (usize, usize, f64)> {
    graph.iter().enumerate().flat_map(|(node, neighbors)| {
        let similar = neighbors.iter().take_while(|neighbor| neighbor.score >= MIN_EDGE_SCORE);
        similar.zip(0..).map(move |(neighbor, rank)| {
            (node, neighbor.node, neighbor.score.powi(SCORE_EXPONENT) * RANK_DECAY.powi(rank))
        })
    })
}

/// Returns, for each community, the median distance from a member to one of its farther neighbors.
fn measure_spacings(graph: &[Vec<Neighbor>], communities: &[usize]) -> Vec<f32> {
    let community_count = communities.iter().max().map_or(0, |last| last + 1);
    let mut members = vec![Vec::new(); community_count];
    communities.iter().zip(graph).for_each(|(&label, neighbors)| members[label].push(neighbors));
    let spacings = members.iter().map(|members| {
        let rank = (SPACING_RANK_FRACTION * (members.len() - 1) as f32) as usize;
        let neighbors =
            members.iter().filter_map(|neighbors| neighbors.get(rank).or(neighbors.last()));
        find_quantile(neighbors.map(|neighbor| 1.0 - neighbor.score as f32), 0.5)
    });
    spacings.collect()
}

/// Keeps the first of `keys` first, and orders the others by their scores against it.
fn describe_members(snapshot: &Snapshot, keys: &[&str]) -> Result<Vec<ClusterMember>> {
    let scores = score_models(snapshot, keys[0], keys[1..].iter().copied())?;
    let members = keys.iter().zip([1.0].into_iter().chain(scores)).map(|(&key, score)| {
        let is_missing = is_missing(&snapshot.get_model(key)?);
        Ok(ClusterMember { key: key.to_owned(), score, is_missing })
    });
    let mut members = members.collect::<Result<Vec<_>>>()?;
    members[1..].sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.key.cmp(&b.key)));
    Ok(members)
}
