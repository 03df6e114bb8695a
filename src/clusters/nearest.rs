//! Approximate nearest neighbors of all items, with about the same work for each at any count.
//!
//! Random projection trees give the first neighbors, and NN-descent (Dong, Charikar and Li, 2011)
//! improves them: a neighbor's neighbor is likely to be a neighbor.

use std::cmp::Reverse;

use rayon::prelude::*;

use crate::error::Result;
use crate::random::Random;

/// The neighbors that are kept for each item.
const CANDIDATE_COUNT: usize = 24;
const TREE_COUNT: u64 = 4;
/// All pairs within a leaf are compared, so the result is exact for up to this many items.
const LEAF_SIZE: usize = 256;
const DESCENT_ROUNDS: usize = 2;
/// The neighbors and reverse neighbors of an item whose own neighbors are tried.
const JOINED_COUNT: usize = 12;

/// Returns, for each of `item_count` items, the others with the highest `similarity`, best first.
/// `check_interrupt` is called before each step, from any thread.
pub(super) fn find_all_neighbors(
    item_count: usize,
    similarity: &(impl Fn(usize, usize) -> i32 + Sync),
    check_interrupt: &(impl Fn() -> Result<()> + Sync),
) -> Result<Vec<Vec<usize>>> {
    let select_best = |item: usize, mut candidates: Vec<usize>| {
        check_interrupt()?;
        candidates.sort_unstable();
        candidates.dedup();
        candidates.retain(|&candidate| candidate != item);
        candidates.sort_by_cached_key(|&candidate| Reverse(similarity(item, candidate)));
        Ok(candidates.iter().copied().take(CANDIDATE_COUNT).collect::<Vec<_>>())
    };
    let mut neighbors = vec![Vec::new(); item_count];
    for seed in 0..TREE_COUNT {
        let leaves = split_into_leaves((0..item_count).collect(), seed, similarity);
        let members = leaves.par_iter().flat_map(|leaf| {
            leaf.par_iter()
                .map(|&item| Ok((item, select_best(item, [&leaf[..], &neighbors[item]].concat())?)))
        });
        for (item, best) in members.collect::<Result<Vec<_>>>()? {
            neighbors[item] = best;
        }
    }
    for _ in 0..DESCENT_ROUNDS {
        let joined = join_with_reverse_neighbors(&neighbors);
        let improved = neighbors.par_iter().enumerate().map(|(item, own)| {
            let second_order = joined[item].iter().flat_map(|&neighbor| &joined[neighbor]);
            select_best(
                item,
                own.iter().chain(&joined[item]).chain(second_order).copied().collect(),
            )
        });
        neighbors = improved.collect::<Result<_>>()?;
    }
    Ok(neighbors)
}

/// Halves `items` by which of two random ones each is more similar to, until they fit in a leaf.
fn split_into_leaves(
    mut items: Vec<usize>,
    seed: u64,
    similarity: &(impl Fn(usize, usize) -> i32 + Sync),
) -> Vec<Vec<usize>> {
    if items.len() <= LEAF_SIZE {
        return vec![items];
    }
    let mut random = Random::new(seed);
    let [first, second] = [(); 2].map(|()| items[random.next_below(items.len())]);
    items.sort_by_cached_key(|&item| similarity(item, first) - similarity(item, second));
    let upper_items = items.split_off(items.len() / 2);
    let seeds = [random.next_u64(), random.next_u64()];
    let (mut leaves, upper_leaves) = rayon::join(
        || split_into_leaves(items, seeds[0], similarity),
        || split_into_leaves(upper_items, seeds[1], similarity),
    );
    leaves.extend(upper_leaves);
    leaves
}

fn join_with_reverse_neighbors(neighbors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let get_nearest = |item: usize| neighbors[item].iter().copied().take(JOINED_COUNT);
    let mut joined: Vec<Vec<usize>> =
        (0..neighbors.len()).map(|item| get_nearest(item).collect()).collect();
    for item in 0..neighbors.len() {
        for neighbor in get_nearest(item) {
            if joined[neighbor].len() < 2 * JOINED_COUNT && !joined[neighbor].contains(&item) {
                joined[neighbor].push(item);
            }
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nearly_all_of_the_ten_nearest_by_brute_force_are_found() -> Result<()> {
        let mut random = Random::new(1);
        let points: Vec<[i32; 8]> =
            (0..2000).map(|_| [(); 8].map(|()| random.next_below(1000) as i32)).collect();
        let similarity = |a: usize, b: usize| {
            -points[a].iter().zip(points[b]).map(|(a, b)| (a - b).pow(2)).sum::<i32>()
        };
        let neighbors = find_all_neighbors(points.len(), &similarity, &|| Ok(()))?;
        let mut found_count = 0;
        for (item, actual) in neighbors.iter().enumerate().take(200) {
            let mut expected: Vec<usize> = (0..points.len()).collect();
            expected.sort_by_cached_key(|&other| Reverse(similarity(item, other)));
            found_count += expected[1..=10].iter().filter(|other| actual.contains(other)).count();
        }
        assert!(found_count >= 1980, "{found_count} of 2000");
        Ok(())
    }
}
