//! Community detection by the Louvain method (Blondel, Guillaume, Lambiotte and Lefebvre, 2008).

use std::collections::BTreeMap;

/// Nodes rarely move after this many passes, and the bound keeps the time linear.
const MAX_PASSES: usize = 16;

/// The weight of each edge of each node. It is symmetric, and a loop counts twice.
type Adjacency = Vec<BTreeMap<usize, f64>>;

/// Returns the community of each of `node_count` nodes, numbered from 0. `edges` are undirected,
/// with positive weights. A higher `resolution` gives smaller communities; plain modularity has 1.
pub(super) fn detect_communities(
    node_count: usize,
    edges: impl Iterator<Item = (usize, usize, f64)>,
    resolution: f64,
) -> Vec<usize> {
    let directed_edges = edges.flat_map(|(a, b, weight)| [(a, b, weight), (b, a, weight)]);
    let mut adjacency = collect_adjacency(node_count, directed_edges);
    let mut labels: Vec<usize> = (0..node_count).collect();
    loop {
        let mut communities = move_nodes(&adjacency, resolution);
        let community_count = renumber_labels(&mut communities);
        if community_count == adjacency.len() {
            return labels;
        }
        labels.iter_mut().for_each(|label| *label = communities[*label]);
        let communities = &communities;
        let merged_edges = adjacency.iter().enumerate().flat_map(|(node, edges)| {
            edges
                .iter()
                .map(move |(&other, &weight)| (communities[node], communities[other], weight))
        });
        adjacency = collect_adjacency(community_count, merged_edges);
    }
}

fn collect_adjacency(
    node_count: usize,
    directed_edges: impl Iterator<Item = (usize, usize, f64)>,
) -> Adjacency {
    let mut adjacency: Adjacency = vec![BTreeMap::new(); node_count];
    for (source, target, weight) in directed_edges {
        *adjacency[source].entry(target).or_default() += weight;
    }
    adjacency
}

/// Moves each node to the neighboring community that raises the modularity most, until none does.
fn move_nodes(adjacency: &Adjacency, resolution: f64) -> Vec<usize> {
    let degrees: Vec<f64> = adjacency.iter().map(|edges| edges.values().sum()).collect();
    let penalty = resolution / degrees.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let mut communities: Vec<usize> = (0..adjacency.len()).collect();
    let mut volumes = degrees.clone();
    for _ in 0..MAX_PASSES {
        let mut has_moved = false;
        for (node, edges) in adjacency.iter().enumerate() {
            let current = communities[node];
            volumes[current] -= degrees[node];
            let mut link_weights = BTreeMap::from([(current, 0.0)]);
            for (&other, &weight) in edges.iter().filter(|(other, _)| **other != node) {
                *link_weights.entry(communities[other]).or_default() += weight;
            }
            let compute_gain = |community: usize| {
                link_weights[&community] - penalty * degrees[node] * volumes[community]
            };
            let best = link_weights.keys().fold(current, |best, &community| {
                if compute_gain(community) > compute_gain(best) { community } else { best }
            });
            volumes[best] += degrees[node];
            communities[node] = best;
            has_moved |= best != current;
        }
        if !has_moved {
            break;
        }
    }
    communities
}

/// Numbers the distinct `labels` from 0 in order of appearance, and returns their count.
fn renumber_labels(labels: &mut [usize]) -> usize {
    let mut numbers = BTreeMap::new();
    for label in labels {
        let next_number = numbers.len();
        *label = *numbers.entry(*label).or_insert(next_number);
    }
    numbers.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fortunato and Barthelemy (2007) show that plain modularity merges the cliques of this ring.
    #[test]
    fn a_ring_of_30_cliques_is_resolved_only_above_resolution_1() {
        let mut edges = Vec::new();
        for first in (0..150).step_by(5) {
            edges.extend((0..5).flat_map(|a| (0..a).map(move |b| (first + a, first + b, 1.0))));
            edges.push((first + 4, (first + 5) % 150, 1.0));
        }
        let expected: Vec<usize> = (0..150).map(|node| node / 5).collect();
        assert_eq!(detect_communities(150, edges.iter().copied(), 2.0), expected);
        let plain = detect_communities(150, edges.into_iter(), 1.0);
        assert!(plain.iter().all(|&label| label < 20), "{plain:?}");
    }
}
