//! Encodes features with a codebook, on the CPU or a GPU.

use bytemuck::cast_slice;
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use super::aqbc::select_bit_count;
use super::bag;
use super::landmarks::LandmarkTree;
use super::model::{Codebook, EncoderWeights};
use crate::codes::SparseCodes;
use crate::device::backend::{PendingTopK, UnitMatrix};
use crate::device::{CpuUnits, Device};
use crate::error::{Error, Result};
use crate::fork::run_fork_safe;
use crate::kernel::SimdLevel;
use crate::kernel::activate::{Activation, Quad};

/// The features that one thread encodes at a time. Every built-in descriptor gives a model fewer,
/// so indexing keeps each model on one thread.
const JOB_ROWS: usize = 16_384;
/// The jobs that are submitted before any is finished, which bounds the memory in use.
const MAX_PENDING_JOBS: usize = 128;

/// Blocks until the codes of one job are available.
type PendingCodes<'a> = Box<dyn FnOnce() -> Result<SparseCodes> + Send + 'a>;

impl Codebook {
    /// Returns this codebook, set to encode on `device`. The codes are the same on every device.
    ///
    /// ```no_run
    /// # fn example(codebook: shapedb::codebook::Codebook, features: ndarray::Array2<f32>) -> shapedb::Result<()> {
    /// let codebook = codebook.with_device(&shapedb::Device::gpu()?)?;
    /// let codes = codebook.encode(features.view())?;
    /// # Ok(()) }
    /// ```
    pub fn with_device(self, device: &Device) -> Result<Self> {
        self.encoder().check_device(device)?;
        let mut gpu_units = None;
        if device.is_gpu() {
            let CpuUnits { units, quad_count, k, .. } = self.create_cpu_units(SimdLevel::current());
            gpu_units = Some(device.backend().load_units(units, quad_count, k)?);
        }
        Ok(Self { gpu_units, ..self })
    }

    /// Returns the code of each row. More than 16,384 rows are divided among all cores.
    ///
    /// ```no_run
    /// # fn example(codebook: shapedb::codebook::Codebook, features: ndarray::Array2<f32>) -> shapedb::Result<()> {
    /// let codes = codebook.encode(features.view())?;
    /// assert_eq!(codes.len(), features.nrows());
    /// # Ok(()) }
    /// ```
    pub fn encode(&self, features: ArrayView2<f32>) -> Result<SparseCodes> {
        self.encode_with_simd_level(SimdLevel::current(), features)
    }

    /// Returns the same codes as [`Codebook::encode`], with the CPU kernels of `level`.
    pub fn encode_with_simd_level(
        &self,
        level: SimdLevel,
        features: ArrayView2<f32>,
    ) -> Result<SparseCodes> {
        if features.nrows() <= JOB_ROWS {
            return self.submit_job(level, features, 0)?();
        }
        run_fork_safe(|| self.encode_in_parallel(level, features))
    }

    fn encode_in_parallel(
        &self,
        level: SimdLevel,
        features: ArrayView2<f32>,
    ) -> Result<SparseCodes> {
        let jobs: Vec<_> = features.axis_chunks_iter(Axis(0), JOB_ROWS).enumerate().collect();
        let mut parts = Vec::with_capacity(jobs.len());
        for jobs in jobs.chunks(MAX_PENDING_JOBS) {
            // A GPU works on the first jobs while the threads are whitening the later ones.
            let pending = jobs
                .par_iter()
                .with_max_len(1)
                .map(|(index, rows)| self.submit_job(level, rows.view(), index * JOB_ROWS));
            let pending: Vec<_> = pending.collect();
            parts.par_extend(pending.into_par_iter().with_max_len(1).map(|job| job?()));
        }
        SparseCodes::concatenate(&parts.into_iter().collect::<Result<Vec<_>>>()?)
    }

    /// Starts encoding `features`, which error messages number from `first_row`.
    fn submit_job(
        &self,
        level: SimdLevel,
        features: ArrayView2<f32>,
        first_row: usize,
    ) -> Result<PendingCodes<'_>> {
        match &self.weights {
            EncoderWeights::Units(_) => {
                let top_k = self
                    .submit_top_k(level, &self.whiten_and_quantize(level, features, first_row)?)?;
                Ok(Box::new(|| self.binarize(&top_k()?)))
            }
            EncoderWeights::UnitTree(tree) => {
                let quantized = self.whiten_and_quantize(level, features, first_row)?;
                let probed_leaves = self.submit_top_k(level, &quantized)?;
                Ok(Box::new(move || {
                    let leaves = probed_leaves()?;
                    self.binarize(&tree.find_top_k(
                        level,
                        &quantized,
                        self.quad_count(),
                        &leaves,
                        self.k,
                    ))
                }))
            }
            EncoderWeights::Landmarks(tree) => {
                let quantized = self.whiten_and_quantize(level, features, first_row)?;
                let probed_leaves = self.submit_top_k(level, &quantized)?;
                Ok(Box::new(move || {
                    let landmarks =
                        tree.find_nearest(level, &quantized, self.quad_count(), &probed_leaves()?);
                    self.read_landmark_codes(tree, &landmarks)
                }))
            }
            EncoderWeights::Bag(panels) => {
                let whitened = self.whitening.apply_from_row(features, first_row)?;
                let words = bag::find_nearest_words(level, cast_slice(panels), whitened.view());
                let codes = SparseCodes::from_rows(words.into_iter().map(|word| [word]))?;
                Ok(Box::new(|| self.check_bit_range(codes)))
            }
        }
    }

    fn submit_top_k(&self, level: SimdLevel, features: &[Quad]) -> Result<PendingTopK> {
        match &self.gpu_units {
            Some(gpu_units) => gpu_units.submit(features),
            None => self.create_cpu_units(level).submit(features),
        }
    }

    /// Returns the matrix that every feature is multiplied with: SSB's units or a tree's centroids.
    fn create_cpu_units(&self, level: SimdLevel) -> CpuUnits {
        let (units, k) = match &self.weights {
            EncoderWeights::UnitTree(tree)
            | EncoderWeights::Landmarks(LandmarkTree { tree, .. }) => {
                (&tree.centroids, tree.probe_count)
            }
            EncoderWeights::Units(units) | EncoderWeights::Bag(units) => (units, self.k),
        };
        CpuUnits { level, units: units.clone(), quad_count: self.quad_count(), k }
    }

    /// Applies AQBC to the `k` largest activations of each feature.
    fn binarize(&self, activations: &[Activation]) -> Result<SparseCodes> {
        let mut codes = SparseCodes::with_capacity(activations.len() / self.k, activations.len());
        let mut code = Vec::with_capacity(self.k);
        for top_k in activations.chunks(self.k) {
            let bit_count = select_bit_count(top_k.iter().map(|activation| activation.value()));
            code.clear();
            code.extend(top_k[..bit_count].iter().map(|activation| activation.unit() as u32));
            codes.push(&code)?;
        }
        self.check_bit_range(codes)
    }

    fn read_landmark_codes(
        &self,
        tree: &LandmarkTree,
        landmarks: &[Option<usize>],
    ) -> Result<SparseCodes> {
        let mut codes = SparseCodes::new();
        let mut code = Vec::with_capacity(self.k);
        for landmark in landmarks {
            let bits = landmark.map_or(Some(&[][..]), |index| tree.get_code(index, self.k));
            code.clear();
            code.extend(bits.ok_or_else(corrupted_code_error)?.iter().map(|&bit| u32::from(bit)));
            codes.push(&code)?;
        }
        self.check_bit_range(codes)
    }
}

fn corrupted_code_error() -> Error {
    Error::invalid("codebook", "a landmark's code is missing or longer than k")
}
