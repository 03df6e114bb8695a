//! Re-ranking by diffusion: a model rises if heat spreads from it as it does from the query.
//!
//! The graph is built for each query among its own best hits, so nothing is stored, nothing goes
//! stale, and the cost does not grow with the database.

use super::options::Search;
use super::pairwise::add_pairwise_scores;
use super::query::ResolvedQuery;
use super::top_k::{ScoredRow, search_top_k};
use crate::codes::round_score;
use crate::error::Result;
use crate::kernel::SimdLevel;
use crate::storage::RowKind;

/// The hits in the graph, whatever `k` is, so that a shorter result is a prefix of a longer one.
const GRAPH_SIZE: usize = 256;
/// The nearest neighbours that each node is joined to.
const NEIGHBOR_COUNT: usize = 10;
/// An edge weighs the cube of its score, and this much less for each nearer neighbour. The decay
/// lets one setting serve both small and large classes.
const RANK_DECAY: f32 = 0.78;
/// The fraction of its heat that a node passes on at each step.
const DIFFUSION_RATE: f32 = 0.8;
/// After this many steps under 7% of the heat is still moving.
const DIFFUSION_STEPS: usize = 12;
/// The fraction of the first-stage score in the new one. It orders the hits that no heat reaches.
const FIRST_STAGE_WEIGHT: f64 = 0.15;

pub(crate) fn rerank_by_diffusion<'a>(
    query: &ResolvedQuery<'a>,
    search: &Search,
) -> Result<Vec<ScoredRow<'a>>> {
    search.validate()?;
    rerank_shortlist(
        query,
        search,
        search_top_k(query, RowKind::Models, &create_first_stage(search))?,
    )
}

/// Returns the first-stage search whose hits `search` reorders.
pub(super) fn create_first_stage(search: &Search) -> Search {
    search.shortlist(search.k.max(GRAPH_SIZE))
}

/// Reorders `hits`, which are the result of [`create_first_stage`].
pub(super) fn rerank_shortlist<'a>(
    query: &ResolvedQuery<'a>,
    search: &Search,
    mut hits: Vec<ScoredRow<'a>>,
) -> Result<Vec<ScoredRow<'a>>> {
    // Copies of the query keep their score of 1. In the graph they would crowd out its neighbours,
    // and storing a query would change how the other models rank.
    let copy_count = hits.partition_point(|hit| hit.score == 1.0);
    let other_hits = &mut hits[copy_count..];
    let graph_hit_count = other_hits
        .partition_point(|hit| hit.score > 0.0)
        .min(GRAPH_SIZE.saturating_sub(copy_count));
    let similarity = compute_diffusion_similarities(
        &compute_score_matrix(query, &other_hits[..graph_hit_count])?,
        graph_hit_count + 1,
    );
    for (index, hit) in other_hits.iter_mut().enumerate() {
        let similarity = similarity.get(index + 1).map_or(0.0, |&similarity| f64::from(similarity));
        let score = FIRST_STAGE_WEIGHT * hit.score + (1.0 - FIRST_STAGE_WEIGHT) * similarity;
        hit.score = round_score(score).min(1f64.next_down());
    }
    hits.retain(|hit| hit.score >= search.min_score);
    hits.sort();
    hits.truncate(search.k);
    Ok(hits)
}

/// The square matrix of fused scores among the query, which comes first, and the hits.
fn compute_score_matrix(query: &ResolvedQuery<'_>, hits: &[ScoredRow<'_>]) -> Result<Vec<f32>> {
    let mut scores = vec![0.0; (hits.len() + 1).pow(2)];
    for channel_query in &query.channel_queries {
        let mut histograms = vec![channel_query.histogram.bins().to_vec()];
        for hit in hits {
            let mut bins = Vec::new();
            query.reader.read_histogram(
                hit.record.locate_histogram(channel_query.id)?,
                channel_query.scorer.channel,
                &mut bins,
            )?;
            histograms.push(bins);
        }
        add_pairwise_scores(
            channel_query.scorer.channel,
            &histograms,
            channel_query.fusion_weight as f32,
            &mut scores,
        );
    }
    Ok(scores)
}

/// For each node, the cosine between the square roots of the heat that spreads from it and from
/// node 0.
fn compute_diffusion_similarities(scores: &[f32], node_count: usize) -> Vec<f32> {
    let heat = diffuse_heat(&build_neighbor_graph(scores, node_count), node_count);
    let query_heat = &heat[..node_count];
    let cosine = |row: &[f32]| {
        let overlap: f32 = row.iter().zip(query_heat).map(|(a, b)| (a * b).sqrt()).sum();
        (overlap / (row.iter().sum::<f32>() * query_heat.iter().sum::<f32>()).sqrt()).min(1.0)
    };
    heat.chunks(node_count).map(cosine).collect()
}

/// Each node's edges, symmetrically normalized by degree. Both ends list every edge.
fn build_neighbor_graph(scores: &[f32], node_count: usize) -> Vec<Vec<(usize, f32)>> {
    let mut graph = vec![Vec::new(); node_count];
    for (node, scores) in scores.chunks(node_count).enumerate() {
        let sort_key =
            |&neighbor: &usize| (std::cmp::Reverse(scores[neighbor].to_bits()), neighbor);
        let mut nearest: Vec<usize> =
            (0..node_count).filter(|&neighbor| neighbor != node).collect();
        if nearest.len() > NEIGHBOR_COUNT {
            nearest.select_nth_unstable_by_key(NEIGHBOR_COUNT, sort_key);
            nearest.truncate(NEIGHBOR_COUNT);
        }
        nearest.sort_unstable_by_key(sort_key);
        for (rank, neighbor) in (0..).zip(nearest) {
            let weight = scores[neighbor].powi(3) * RANK_DECAY.powi(rank);
            graph[node].push((neighbor, weight));
            graph[neighbor].push((node, weight));
        }
    }
    let degree = |edges: &Vec<(usize, f32)>| edges.iter().map(|edge| edge.1).sum::<f32>();
    let sqrt_degrees: Vec<_> = graph.iter().map(|edges| degree(edges).sqrt().max(1e-18)).collect();
    for (edges, sqrt_degree) in graph.iter_mut().zip(&sqrt_degrees) {
        edges
            .iter_mut()
            .for_each(|(neighbor, weight)| *weight /= sqrt_degree * sqrt_degrees[*neighbor]);
    }
    graph
}

/// How much of a steady source at each node (row) reaches each node (column).
fn diffuse_heat(graph: &[Vec<(usize, f32)>], node_count: usize) -> Vec<f32> {
    let (mut heat, mut next_heat) =
        (vec![0.0; node_count * node_count], vec![0.0; node_count * node_count]);
    SimdLevel::current().vectorize(
        #[inline(always)]
        || {
            for _ in 0..=DIFFUSION_STEPS {
                for (node, (row, edges)) in next_heat.chunks_mut(node_count).zip(graph).enumerate()
                {
                    row.fill(0.0);
                    row[node] = 1.0;
                    for &(neighbor, weight) in edges {
                        let row = &mut row[..node_count];
                        let heat = &heat[neighbor * node_count..][..node_count];
                        for index in 0..node_count {
                            row[index] += DIFFUSION_RATE * weight * heat[index];
                        }
                    }
                }
                std::mem::swap(&mut heat, &mut next_heat);
            }
        },
    );
    heat
}
