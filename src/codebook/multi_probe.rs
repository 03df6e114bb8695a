//! Multi-probe encoding: the codes that slightly different features would have.

use bytemuck::cast_slice;
use ndarray::ArrayView2;

use super::aqbc::select_bit_count;
use super::model::{Codebook, EncoderWeights};
use crate::codes::SparseCodes;
use crate::error::Result;
use crate::kernel::SimdLevel;
use crate::kernel::activate::{Activation, QuantizedMatrix};

/// The number of units after a code's own that can replace its bits.
const EXTRA_CANDIDATES: usize = 3;

/// Replaces one bit of a code with a unit that is not in it.
struct Substitution {
    /// 0 for the code's weakest bit, 1 for the next weakest, and so on.
    bit_rank: usize,
    /// 0 for the strongest unit outside the code, 1 for the next strongest, and so on.
    candidate_rank: usize,
}

const fn replace(bit_rank: usize, candidate_rank: usize) -> Substitution {
    Substitution { bit_rank, candidate_rank }
}

/// The substitutions of each probe, in descending order of probability.
const PROBE_SEQUENCE: [&[Substitution]; 14] = [
    &[],
    &[replace(0, 0)],
    &[replace(0, 1)],
    &[replace(1, 0)],
    &[replace(0, 2)],
    &[replace(1, 1)],
    &[replace(2, 0)],
    &[replace(1, 2)],
    &[replace(2, 1)],
    &[replace(0, 0), replace(1, 1)],
    &[replace(2, 2)],
    &[replace(0, 0), replace(1, 2)],
    &[replace(0, 0), replace(2, 1)],
    &[replace(0, 1), replace(1, 2)],
];

impl Codebook {
    /// Returns the codes that slightly different features would have, for multi-probe lookups of
    /// stored features.
    ///
    /// The result consists of probes, each with one code for every row. The first probe has the
    /// rows' own codes. Each later one replaces one or two of the weakest bits with the next
    /// strongest units, most probable first. Only SSB ranks those units, so the other encoders
    /// return the first probe alone.
    pub fn encode_multi_probe(&self, features: ArrayView2<f32>) -> Result<SparseCodes> {
        let rank_count = self.k + EXTRA_CANDIDATES;
        let units = match &self.weights {
            EncoderWeights::Units(units) if rank_count <= self.unit_count => units,
            _ => return self.encode(features),
        };
        let level = SimdLevel::current();
        let matrix = QuantizedMatrix { groups: cast_slice(units), quad_count: self.quad_count() };
        let quantized = self.whiten_and_quantize(level, features, 0)?;
        let activations = matrix.find_top_k(level, &quantized, rank_count);
        let bit_counts: Vec<_> = activations
            .chunks(rank_count)
            .map(|ranking| select_bit_count(ranking[..self.k].iter().map(|top| top.value())))
            .collect();
        let mut codes = SparseCodes::new();
        let mut code = Vec::new();
        for substitutions in PROBE_SEQUENCE {
            for (ranking, &bit_count) in activations.chunks(rank_count).zip(&bit_counts) {
                build_probe_code(ranking, bit_count, substitutions, &mut code);
                codes.push(&code)?;
            }
        }
        self.check_bit_range(codes)
    }
}

/// Sets `code` to the first `bit_count` units of `ranking` after `substitutions`, or to the empty
/// code if it has too few bits for them.
fn build_probe_code(
    ranking: &[Activation],
    bit_count: usize,
    substitutions: &[Substitution],
    code: &mut Vec<u32>,
) {
    code.clear();
    if substitutions.iter().all(|substitution| substitution.bit_rank < bit_count) {
        code.extend(ranking[..bit_count].iter().map(|activation| activation.unit() as u32));
        for Substitution { bit_rank, candidate_rank } in substitutions {
            code[bit_count - 1 - bit_rank] = ranking[bit_count + candidate_rank].unit() as u32;
        }
    }
}
