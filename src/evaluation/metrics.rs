//! The retrieval metrics of the Princeton Shape Benchmark, and mean average precision.

use std::collections::BTreeMap;

/// The number of results that the E-measure considers, as in the Princeton Shape Benchmark.
const E_MEASURE_CUTOFF: usize = 32;
/// The number of equally spaced recall levels at which precision is reported.
const RECALL_LEVEL_COUNT: usize = 20;

/// The standard metrics of shape retrieval. Each is a mean over queries, from 0 to 1. A result is
/// relevant if it has the query's class.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct RetrievalMetrics {
    /// The number of queries.
    pub queries: usize,
    /// Whether the first result is relevant.
    pub nearest_neighbour: f64,
    /// Recall in the first R results, where R is the number of relevant models.
    pub first_tier: f64,
    /// Recall in the first 2R results.
    pub second_tier: f64,
    /// The F1 score of the first 32 results.
    pub e_measure: f64,
    /// Discounted cumulative gain, divided by that of the ideal ranking.
    pub dcg: f64,
    /// Mean average precision.
    pub map: f64,
    /// Precision at recall 0.05, 0.10, ..., 1.
    pub precision: [f64; RECALL_LEVEL_COUNT],
}

/// The retrieval accuracy of an archive on labelled models.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// The metrics over all queries.
    pub overall: RetrievalMetrics,
    /// The metrics over the queries of each class.
    pub by_class: BTreeMap<String, RetrievalMetrics>,
    /// The labelled names that match no stored model.
    pub unmatched: Vec<String>,
    /// The number of stored models without a class, which are excluded from every ranking.
    pub unlabelled: usize,
}

impl RetrievalMetrics {
    /// Computes the metrics of one query. `relevance` tells whether each result is relevant, in rank
    /// order and without the query itself. `relevant_count` is the number of relevant models.
    pub fn from_ranking(relevance: impl IntoIterator<Item = bool>, relevant_count: usize) -> Self {
        let ranks = RelevantRanks::new(relevance);
        let relevant_count = relevant_count.max(1);
        let relevant_total = relevant_count as f64;
        let gain: f64 = ranks.0.iter().copied().map(compute_discounted_gain).sum();
        let ideal_gain: f64 = (1..=relevant_count).map(compute_discounted_gain).sum();
        let precision_sum: f64 =
            (1..=relevant_count).map(|count| ranks.compute_precision(count)).sum();
        Self {
            queries: 1,
            nearest_neighbour: ranks.count_up_to(1),
            first_tier: ranks.count_up_to(relevant_count) / relevant_total,
            second_tier: ranks.count_up_to(2 * relevant_count) / relevant_total,
            e_measure: 2.0 * ranks.count_up_to(E_MEASURE_CUTOFF)
                / (E_MEASURE_CUTOFF as f64 + relevant_total),
            dcg: gain / ideal_gain,
            map: precision_sum / relevant_total,
            precision: std::array::from_fn(|level| {
                ranks.compute_precision(((level + 1) * relevant_count).div_ceil(RECALL_LEVEL_COUNT))
            }),
        }
    }

    /// Returns the mean over all queries of `groups`, so each group is weighted by its query count.
    pub fn mean<'a>(groups: impl IntoIterator<Item = &'a Self>) -> Self {
        let groups: Vec<&Self> = groups.into_iter().collect();
        Self {
            queries: count_queries(&groups),
            nearest_neighbour: compute_weighted_mean(&groups, |group| group.nearest_neighbour),
            first_tier: compute_weighted_mean(&groups, |group| group.first_tier),
            second_tier: compute_weighted_mean(&groups, |group| group.second_tier),
            e_measure: compute_weighted_mean(&groups, |group| group.e_measure),
            dcg: compute_weighted_mean(&groups, |group| group.dcg),
            map: compute_weighted_mean(&groups, |group| group.map),
            precision: std::array::from_fn(|level| {
                compute_weighted_mean(&groups, |group| group.precision[level])
            }),
        }
    }
}

/// The 1-based ranks of the relevant results, in ascending order.
struct RelevantRanks(Vec<usize>);

impl RelevantRanks {
    fn new(relevance: impl IntoIterator<Item = bool>) -> Self {
        let results = (1..).zip(relevance);
        Self(results.filter_map(|(rank, is_relevant)| is_relevant.then_some(rank)).collect())
    }

    /// Returns the number of relevant results among the first `cutoff`.
    fn count_up_to(&self, cutoff: usize) -> f64 {
        self.0.partition_point(|&rank| rank <= cutoff) as f64
    }

    /// Returns the precision at the rank where `retrieved_count` relevant results have been seen,
    /// or 0 if the ranking has fewer.
    fn compute_precision(&self, retrieved_count: usize) -> f64 {
        debug_assert!(retrieved_count > 0);
        self.0.get(retrieved_count - 1).map_or(0.0, |&rank| retrieved_count as f64 / rank as f64)
    }
}

/// Returns the gain of a relevant result at `rank`. The first two ranks are not discounted.
fn compute_discounted_gain(rank: usize) -> f64 {
    (rank as f64).log2().max(1.0).recip()
}

fn count_queries(groups: &[&RetrievalMetrics]) -> usize {
    groups.iter().map(|group| group.queries).sum()
}

fn compute_weighted_mean(
    groups: &[&RetrievalMetrics],
    get_metric: impl Fn(&RetrievalMetrics) -> f64,
) -> f64 {
    let weighted_sum: f64 =
        groups.iter().map(|group| get_metric(group) * group.queries as f64).sum();
    weighted_sum / count_queries(groups).max(1) as f64
}
