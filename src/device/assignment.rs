//! Assigning training samples to units, with the encoder's kernel.

use std::ops::Range;

use rayon::prelude::*;

use super::backend::Backend;
use super::quantize::quantize_units;
use super::samples::NormalizedSamples;
use crate::error::Result;
use crate::kernel::activate::Activation;
use crate::kernel::aligned::copy_aligned;

/// The jobs into which an assignment is divided for each thread, for load balancing.
const JOBS_PER_THREAD: usize = 4;
/// A job is a multiple of this many samples, which fills whole tiles of the kernels.
const JOB_ALIGNMENT: usize = 256;

/// Returns the `k` largest activations among `units`, which have length 1, for each of `samples`
/// in `range`.
pub(crate) fn find_top_units(
    backend: &dyn Backend,
    samples: &NormalizedSamples,
    range: Range<usize>,
    units: &[f32],
    k: usize,
) -> Result<Vec<Activation>> {
    let units = copy_aligned(&quantize_units(units, samples.dimensions()));
    let matrix = backend.load_units(units, samples.quad_count(), k)?;
    let job_count = JOBS_PER_THREAD * rayon::current_num_threads();
    let job_size = range.len().div_ceil(job_count).next_multiple_of(JOB_ALIGNMENT).max(1);
    let jobs = samples.quantized_rows(range).par_chunks(job_size * samples.quad_count());
    let activations: Result<Vec<_>> = jobs.map(|features| matrix.submit(features)?()).collect();
    Ok(activations?.concat())
}
