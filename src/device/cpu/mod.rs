//! The CPU backend, on the vector kernels.

mod trainer;

use std::sync::Arc;

use bytes::Bytes;

use super::backend::{AutoencoderTrainer, Backend, PendingTopK, UnitMatrix};
use super::samples::NormalizedSamples;
use super::scoring::BoundScorer;
use crate::error::Result;
use crate::kernel::SimdLevel;
use crate::kernel::activate::{Quad, QuantizedMatrix};

pub(super) struct CpuBackend;

impl Backend for CpuBackend {
    fn name(&self) -> &str {
        "cpu"
    }

    fn load_units(&self, units: Bytes, quad_count: usize, k: usize) -> Result<Arc<dyn UnitMatrix>> {
        Ok(Arc::new(CpuUnits { level: SimdLevel::current(), units, quad_count, k }))
    }

    fn create_trainer<'a>(
        &self,
        samples: &'a NormalizedSamples,
        units: Vec<f32>,
        k: usize,
    ) -> Result<Box<dyn AutoencoderTrainer + 'a>> {
        Ok(Box::new(trainer::CpuTrainer::new(&Self, samples, units, k)))
    }

    fn bound_scorer(&self) -> Option<&dyn BoundScorer> {
        None
    }

    fn close(&self) {}
}

/// Computes activations on the calling thread.
#[derive(Debug)]
pub(crate) struct CpuUnits {
    pub level: SimdLevel,
    pub units: Bytes,
    pub quad_count: usize,
    pub k: usize,
}

impl UnitMatrix for CpuUnits {
    fn submit(&self, features: &[Quad]) -> Result<PendingTopK> {
        let matrix = QuantizedMatrix {
            groups: bytemuck::cast_slice(&self.units),
            quad_count: self.quad_count,
        };
        let activations = matrix.find_top_k(self.level, features, self.k);
        Ok(Box::new(|| Ok(activations)))
    }
}
