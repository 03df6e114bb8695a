//! Encoding on the GPU: the top-k kernel, and a thread that batches the requests of all callers.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, mpsc};

use wgpu::{Buffer, ComputePipeline};

use super::context::{
    Context, Dispatch, MAX_WORKGROUP_COUNT, Readback, record_dispatches, slice_words,
};
use crate::device::backend::{PendingTopK, UnitMatrix};
use crate::error::{Error, Result};
use crate::kernel::activate::{Activation, GROUP_SIZE, Quad, WEIGHT_ZERO};

const WORKGROUP_SIZE: usize = 128;
/// The registers that a thread spends on features and their best keys.
const REGISTER_BUDGET: usize = 80;
/// The workgroup memory that every device has.
const TILE_BYTES: usize = 16 << 10;
/// Small batches also divide the units among workgroups, until they have this many: several for
/// each multiprocessor of the largest GPUs.
const TARGET_WORKGROUP_COUNT: usize = 2048;
/// The fewest unit groups for which a workgroup repays loading its features and merging its keys.
const MIN_SLICE_GROUPS: usize = 8;
/// Keeps one dispatch well under the two-second watchdog of desktop drivers on an integrated GPU.
const MAX_BATCH_MULTIPLY_ADDS: usize = 1 << 37;
/// One batch runs while the next is queued behind it. Requests accumulate beyond that.
const MAX_BATCHES_IN_FLIGHT: usize = 2;

/// `top_k.wgsl`, compiled for one feature length and one `k`.
pub(super) struct TopKKernel {
    pipeline: ComputePipeline,
    quad_count: usize,
    k: usize,
    features_per_workgroup: usize,
}

impl TopKKernel {
    pub fn compile(context: &Context, quad_count: usize, k: usize) -> Result<Self> {
        let features_per_thread = (REGISTER_BUDGET / (quad_count + k)).clamp(1, 4);
        let constants = [
            ("QUAD_COUNT", quad_count),
            ("K", k),
            ("FEATURES_PER_THREAD", features_per_thread),
            ("WORKGROUP_SIZE", WORKGROUP_SIZE),
            ("TILE_GROUPS", TILE_BYTES / (4 * GROUP_SIZE * quad_count)),
            ("WEIGHT_ZERO", WEIGHT_ZERO.into()),
        ];
        let constants = constants.map(|(name, value)| (name, value as f64));
        let pipeline = context.compile(include_str!("top_k.wgsl"), "find_top_k", &constants)?;
        let features_per_workgroup = features_per_thread * WORKGROUP_SIZE;
        Ok(Self { pipeline, quad_count, k, features_per_workgroup })
    }

    /// Binds the first `feature_count` features. `top_keys` must be zero when the kernel starts.
    pub fn bind(
        &self,
        context: &Context,
        features: &Buffer,
        feature_count: usize,
        units: &Buffer,
        top_keys: &Buffer,
    ) -> Dispatch {
        let feature_tiles = feature_count.div_ceil(self.features_per_workgroup);
        let group_count = units.size() as usize / (4 * GROUP_SIZE * self.quad_count);
        let max_slice_count = group_count.div_ceil(MIN_SLICE_GROUPS);
        let slice_count = TARGET_WORKGROUP_COUNT.div_ceil(feature_tiles).min(max_slice_count);
        let arguments = [
            (0, slice_words(features, feature_count * self.quad_count)),
            (1, units.slice(..)),
            (2, slice_words(top_keys, feature_count * self.k)),
        ];
        context.bind(&self.pipeline, &arguments, [feature_tiles, slice_count])
    }
}

/// The features of one caller, already uploaded by that caller's thread.
struct Request {
    features: Buffer,
    feature_count: usize,
    /// Dropped without a message if the device fails.
    response: mpsc::Sender<Vec<Activation>>,
}

pub(super) struct GpuUnits {
    context: Arc<Context>,
    quad_count: usize,
    max_batch_features: usize,
    /// Dropping this ends the batching thread.
    requests: mpsc::Sender<Request>,
}

impl GpuUnits {
    pub fn load(context: Arc<Context>, units: &[u8], quad_count: usize, k: usize) -> Result<Self> {
        let kernel = TopKKernel::compile(&context, quad_count, k)?;
        let max_batch_features = (context.count_items_per_buffer(4 * quad_count.max(k)))
            .min(MAX_BATCH_MULTIPLY_ADDS / units.len())
            .min(MAX_WORKGROUP_COUNT * kernel.features_per_workgroup);
        let units = context.upload(units);
        let batcher = Batcher { context: context.clone(), kernel, units, max_batch_features };
        let (requests, receiver) = mpsc::channel();
        // `context` keeps the cause of a failure, and reports it to each waiting caller.
        std::thread::Builder::new()
            .name("shapedb-gpu".to_owned())
            .spawn(move || batcher.process_requests(&receiver))
            .map_err(|error| Error::device(format!("cannot start the batching thread: {error}")))?;
        Ok(Self { context, quad_count, max_batch_features, requests })
    }
}

impl UnitMatrix for GpuUnits {
    fn submit(&self, features: &[Quad]) -> Result<PendingTopK> {
        self.context.check_usable()?;
        let mut responses = Vec::new();
        for chunk in features.chunks(self.max_batch_features * self.quad_count) {
            let (response, receiver) = mpsc::channel();
            let feature_count = chunk.len() / self.quad_count;
            let request = Request { features: self.context.upload(chunk), feature_count, response };
            self.requests.send(request).map_err(|error| self.context.create_error(error))?;
            responses.push(receiver);
        }
        let context = self.context.clone();
        Ok(Box::new(move || {
            let chunks: Result<Vec<_>, _> = responses.iter().map(mpsc::Receiver::recv).collect();
            Ok(chunks.map_err(|_| context.create_error("the device was lost"))?.concat())
        }))
    }
}

impl fmt::Debug for GpuUnits {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("GpuUnits").field(&self.context.adapter_name()).finish()
    }
}

struct Batcher {
    context: Arc<Context>,
    kernel: TopKKernel,
    units: Buffer,
    max_batch_features: usize,
}

struct Batch {
    requests: Vec<Request>,
    readback: Readback,
}

impl Batcher {
    /// Joins all waiting requests into one dispatch, so batches grow when the GPU is the bottleneck
    /// and no request waits for others when it is not.
    fn process_requests(&self, receiver: &mpsc::Receiver<Request>) -> Result<()> {
        let mut waiting = VecDeque::new();
        let mut in_flight = VecDeque::new();
        loop {
            if waiting.is_empty() && in_flight.is_empty() {
                let Ok(request) = receiver.recv() else { return Ok(()) };
                waiting.push_back(request);
            }
            waiting.extend(receiver.try_iter());
            if !waiting.is_empty() && in_flight.len() < MAX_BATCHES_IN_FLIGHT {
                in_flight.push_back(self.submit_batch(&mut waiting)?);
            } else if let Some(batch) = in_flight.pop_front() {
                self.finish_batch(batch)?;
            }
        }
    }

    fn submit_batch(&self, waiting: &mut VecDeque<Request>) -> Result<Batch> {
        let mut requests = Vec::new();
        let mut feature_count = 0;
        while let Some(request) = waiting.front()
            && feature_count + request.feature_count <= self.max_batch_features
        {
            feature_count += request.feature_count;
            requests.extend(waiting.pop_front());
        }
        let features = self.context.create_buffer(feature_count * self.kernel.quad_count);
        let top_keys = self.context.create_buffer(feature_count * self.kernel.k);
        let mut encoder = self.context.create_encoder();
        let mut offset = 0;
        for request in &requests {
            let byte_count = (4 * request.feature_count * self.kernel.quad_count) as u64;
            encoder.copy_buffer_to_buffer(&request.features, 0, &features, offset, byte_count);
            offset += byte_count;
        }
        let dispatch =
            self.kernel.bind(&self.context, &features, feature_count, &self.units, &top_keys);
        record_dispatches(&mut encoder, [&dispatch]);
        let output = slice_words(&top_keys, feature_count * self.kernel.k);
        Ok(Batch { requests, readback: self.context.submit(encoder, output)? })
    }

    fn finish_batch(&self, batch: Batch) -> Result<()> {
        let results = self.context.wait_for(batch.readback, |mut keys: &[i32]| {
            let results = batch.requests.iter().map(|request| {
                let own_keys = keys.split_off(..request.feature_count * self.kernel.k);
                let own_keys = own_keys.unwrap_or_default().iter();
                own_keys.map(|key| Activation::from_key(key ^ i32::MIN)).collect::<Vec<_>>()
            });
            results.collect::<Vec<_>>()
        })?;
        for (request, activations) in batch.requests.iter().zip(results) {
            // The caller may have failed for another reason and stopped waiting.
            request.response.send(activations).ok();
        }
        Ok(())
    }
}
