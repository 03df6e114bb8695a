//! Pairwise scores of histograms, and the retrieval accuracy of those scores.

use ndarray::{Array2, ArrayView2, Axis, Zip};

/// Returns the intersection of every pair of rows, after normalizing each to sum to 1.
pub fn compute_intersection_scores(mut histograms: Array2<f32>) -> Array2<f32> {
    let model_count = histograms.nrows();
    histograms /= &histograms.sum_axis(Axis(1)).mapv(|sum| sum.max(1.0)).insert_axis(Axis(1));
    Array2::from_shape_fn((model_count, model_count), |(query, model)| {
        Zip::from(histograms.row(query))
            .and(histograms.row(model))
            .fold(0.0, |sum, a, b| sum + a.min(*b))
    })
}

/// Returns the cosine of every pair of rows, after a square root and inverse-document-frequency
/// weighting.
pub fn compute_cosine_scores(histograms: &Array2<f32>, idf_exponent: f32) -> Array2<f32> {
    let model_count = histograms.nrows() as f32;
    let document_frequencies = histograms.mapv(|count| count.min(1.0)).sum_axis(Axis(0));
    let weights = document_frequencies
        .mapv(|frequency| (model_count / (1.0 + frequency)).ln_1p().powf(idf_exponent));
    let mut vectors = histograms.mapv(f32::sqrt) * weights;
    for mut vector in vectors.rows_mut() {
        vector /= vector.dot(&vector).sqrt().max(f32::MIN_POSITIVE);
    }
    vectors.dot(&vectors.t())
}

/// Leave-one-out retrieval accuracy, in percent.
pub struct RetrievalMetrics {
    pub mean_average_precision: f64,
    pub nearest_neighbor: f64,
    pub first_tier: f64,
}

impl RetrievalMetrics {
    /// `scores` has one row for each query. Queries that are alone in their class are skipped.
    pub fn compute(scores: ArrayView2<f32>, classes: &[String]) -> Self {
        let mut average_precision_sum = 0.0;
        let mut nearest_neighbor_sum = 0.0;
        let mut first_tier_sum = 0.0;
        let mut query_count = 0.0;
        for (query, query_scores) in scores.outer_iter().enumerate() {
            let mut ranking: Vec<_> = (0..classes.len()).filter(|&model| model != query).collect();
            ranking.sort_by(|&a, &b| query_scores[b].total_cmp(&query_scores[a]));
            let relevant_ranks: Vec<f64> = (1..)
                .zip(ranking)
                .filter(|&(_, model)| classes[model] == classes[query])
                .map(|(rank, _)| f64::from(rank))
                .collect();
            let Some(&best_rank) = relevant_ranks.first() else { continue };
            let relevant_count = relevant_ranks.len() as f64;
            let precisions =
                (1..).zip(&relevant_ranks).map(|(hit_count, rank)| f64::from(hit_count) / rank);
            average_precision_sum += precisions.sum::<f64>() / relevant_count;
            nearest_neighbor_sum += f64::from(best_rank == 1.0);
            first_tier_sum += relevant_ranks.partition_point(|&rank| rank <= relevant_count) as f64
                / relevant_count;
            query_count += 1.0;
        }
        Self {
            mean_average_precision: 100.0 * average_precision_sum / query_count,
            nearest_neighbor: 100.0 * nearest_neighbor_sum / query_count,
            first_tier: 100.0 * first_tier_sum / query_count,
        }
    }
}
