//! The trained parameters of a codebook.

use std::sync::Arc;

use bytes::Bytes;
use ndarray::ArrayView2;

use super::landmarks::LandmarkTree;
use super::options::Encoder;
use super::tree::TwoLevelTree;
use super::whitening::Whitening;
use crate::codes::SparseCodes;
use crate::device::backend::UnitMatrix;
use crate::device::quantize::quantize_features;
use crate::error::{Error, Result};
use crate::kernel::SimdLevel;
use crate::kernel::activate::Quad;

/// Encodes real-valued features as sparse binary codes. Clones share their weights.
#[derive(Clone, Debug)]
pub struct Codebook {
    pub(super) whitening: Whitening,
    pub(super) unit_count: usize,
    pub(super) k: usize,
    pub(super) weights: EncoderWeights,
    /// The units or leaf centroids in GPU memory; `None` to encode on the CPU.
    pub(super) gpu_units: Option<Arc<dyn UnitMatrix>>,
}

/// The vectors that each encoder compares a whitened feature with.
#[derive(Clone, Debug)]
pub(super) enum EncoderWeights {
    /// The quantized units of SSB.
    Units(Bytes),
    /// The units of hSSB.
    UnitTree(TwoLevelTree),
    /// The tree of fSSB.
    Landmarks(LandmarkTree),
    /// The words of a bag of features, as panels of `f32`.
    Bag(Bytes),
}

impl Codebook {
    /// The number of bit positions: every bit position is below this.
    pub fn bits(&self) -> u32 {
        self.unit_count as u32
    }

    /// The maximum number of bits that one feature sets.
    pub fn k(&self) -> usize {
        self.k
    }

    /// The length of the features that the codebook encodes.
    pub fn dimensions(&self) -> usize {
        self.whitening.inputs()
    }

    /// How a feature becomes a code.
    pub fn encoder(&self) -> Encoder {
        match self.weights {
            EncoderWeights::Units(_) => Encoder::Ssb,
            EncoderWeights::Landmarks(_) => Encoder::Fssb,
            EncoderWeights::UnitTree(_) => Encoder::Hssb,
            EncoderWeights::Bag(_) => Encoder::Bag,
        }
    }

    /// The map that is applied to features before they are encoded.
    pub fn whitening(&self) -> &Whitening {
        &self.whitening
    }

    /// Returns `codes` if every bit is in range, which only corrupted weights can violate.
    pub(super) fn check_bit_range(&self, codes: SparseCodes) -> Result<SparseCodes> {
        let is_in_range = codes.flat().iter().all(|&bit| (bit as usize) < self.unit_count);
        if !is_in_range {
            let reason =
                format!("a code has a bit that is out of range for {} units", self.unit_count);
            return Err(Error::invalid("codebook", reason));
        }
        Ok(codes)
    }

    pub(super) fn quad_count(&self) -> usize {
        self.whitening.dimensions.div_ceil(4)
    }

    /// Whitens, normalizes and quantizes each row. Error messages number rows from `first_row`.
    pub(super) fn whiten_and_quantize(
        &self,
        level: SimdLevel,
        features: ArrayView2<f32>,
        first_row: usize,
    ) -> Result<Vec<Quad>> {
        let quad_count = self.quad_count();
        let mut quantized = vec![[0; 4]; features.nrows() * quad_count];
        self.whitening.for_each_whitened_chunk(level, features, first_row, |row, whitened| {
            let output = &mut quantized[row * quad_count..];
            quantize_features(level, whitened, self.whitening.dimensions, output);
        })?;
        Ok(quantized)
    }
}
