//! The GPU backend: WGSL compute shaders on wgpu, which runs them through Vulkan, Metal or DX12.

mod adapter;
mod context;
mod row_shard;
mod scorer;
mod top_k;
mod trainer;

use std::sync::Arc;

use bytes::Bytes;

use self::context::Context;
use self::scorer::GpuScorer;
use super::backend::{AutoencoderTrainer, Backend, UnitMatrix};
use super::options::GpuOptions;
use super::samples::NormalizedSamples;
use super::scoring::BoundScorer;
use crate::error::Result;

pub(super) struct GpuBackend {
    context: Arc<Context>,
    scorer: GpuScorer,
}

impl GpuBackend {
    pub fn open(options: &GpuOptions) -> Result<Self> {
        let adapter = adapter::select_adapter(options.adapter_name.as_deref())?;
        let context = Arc::new(Context::open(&adapter, options.max_buffer_bytes)?);
        let scorer = GpuScorer::new(context.clone(), options.max_resident_bytes);
        Ok(Self { context, scorer })
    }
}

impl Backend for GpuBackend {
    fn name(&self) -> &str {
        self.context.adapter_name()
    }

    fn load_units(&self, units: Bytes, quad_count: usize, k: usize) -> Result<Arc<dyn UnitMatrix>> {
        Ok(Arc::new(top_k::GpuUnits::load(self.context.clone(), &units, quad_count, k)?))
    }

    fn create_trainer<'a>(
        &self,
        samples: &'a NormalizedSamples,
        units: Vec<f32>,
        k: usize,
    ) -> Result<Box<dyn AutoencoderTrainer + 'a>> {
        Ok(Box::new(trainer::GpuTrainer::new(self.context.clone(), samples, &units, k)?))
    }

    fn bound_scorer(&self) -> Option<&dyn BoundScorer> {
        Some(&self.scorer)
    }

    fn close(&self) {
        self.context.close();
    }
}
