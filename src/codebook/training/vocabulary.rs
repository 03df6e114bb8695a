//! Learns the words of a bag of features by Euclidean k-means.

use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use super::context::TrainingContext;
use super::kmeans::update_centroids;
use crate::codebook::bag::{CHUNK_ROWS, find_nearest_words, pack_words};
use crate::codebook::options::TrainOptions;
use crate::error::Result;
use crate::kernel::SimdLevel;
use crate::kernel::product::PanelRow;

/// The samples that one thread assigns at a time.
const JOB_ROWS: usize = 4 * CHUNK_ROWS;

/// Returns the words in the layout of [`pack_words`]. The rows of `whitened` must be shuffled,
/// because the first ones are the initial words.
pub(super) fn train(
    whitened: ArrayView2<f32>,
    options: &TrainOptions,
    context: &mut TrainingContext<'_>,
) -> Result<Vec<PanelRow>> {
    let (sample_count, dimensions) = whitened.dim();
    let samples = whitened.as_standard_layout();
    let samples = samples.as_slice().unwrap_or_default();
    let mut words: Vec<f32> =
        samples.iter().cycle().take(options.units * dimensions).copied().collect();
    for _ in 0..options.epochs {
        let assignments = assign_samples(whitened, &pack_words(&words, dimensions));
        let assignments = assignments.into_iter().map(|word| word as usize);
        let empty_clusters =
            update_centroids(&mut words, samples.chunks(dimensions), assignments, dimensions);
        for cluster in empty_clusters {
            let sample =
                &samples[context.random.next_below(sample_count) * dimensions..][..dimensions];
            words[cluster * dimensions..][..dimensions].copy_from_slice(sample);
        }
        context.report_steps(1)?;
    }
    Ok(pack_words(&words, dimensions))
}

fn assign_samples(whitened: ArrayView2<f32>, panels: &[PanelRow]) -> Vec<u32> {
    let jobs: Vec<_> = whitened.axis_chunks_iter(Axis(0), JOB_ROWS).collect();
    jobs.par_iter()
        .flat_map_iter(|rows| find_nearest_words(SimdLevel::current(), panels, *rows))
        .collect()
}
