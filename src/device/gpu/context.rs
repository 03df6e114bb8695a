//! An open device: buffers, shaders, submission and error reporting.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};

use bytemuck::{Pod, cast_slice};
use wgpu::{Buffer, BufferSlice, BufferUsages, CommandEncoder, ComputePipeline};

use crate::error::{Error, Result};
use crate::fork::OwnerProcess;

/// The limit on each dimension of a dispatch that every device supports.
pub(super) const MAX_WORKGROUP_COUNT: usize = 65_535;

pub(super) struct Context {
    device: wgpu::Device,
    queue: wgpu::Queue,
    adapter_name: String,
    max_buffer_bytes: usize,
    /// The first error that wgpu reported. Later results cannot be trusted.
    failure: Arc<OnceLock<String>>,
    /// Graphics drivers cannot be used in a forked child.
    owner: OwnerProcess,
    /// Compiled kernels, by source text and entry point.
    pipelines: Mutex<HashMap<(String, &'static str), ComputePipeline>>,
}

/// A kernel bound to its arguments and its workgroup counts.
pub(super) struct Dispatch {
    pipeline: ComputePipeline,
    bind_group: wgpu::BindGroup,
    workgroup_counts: [u32; 2],
}

/// Output that a submission is copying to host memory.
pub(super) struct Readback {
    buffer: Buffer,
    submission: wgpu::SubmissionIndex,
    mapping: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Context {
    pub fn open(adapter: &wgpu::Adapter, max_buffer_bytes: usize) -> Result<Self> {
        let adapter_name = adapter.get_info().name;
        let limits = adapter.limits();
        let device_limit = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        let descriptor = wgpu::DeviceDescriptor { required_limits: limits, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|error| Error::device(format!("cannot open {adapter_name}: {error}")))?;
        let failure = Arc::new(OnceLock::new());
        let on_error = failure.clone();
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            on_error.get_or_init(|| error.to_string());
        }));
        let on_loss = failure.clone();
        device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| format!("the device was lost ({reason:?}) {message}"));
        });
        // Shaders address words with 32-bit indices.
        let device_limit = device_limit.min(u32::MAX.into()) as usize;
        Ok(Self {
            device,
            queue,
            adapter_name,
            max_buffer_bytes: max_buffer_bytes.min(device_limit),
            failure,
            owner: OwnerProcess::current(),
            pipelines: Mutex::default(),
        })
    }

    pub fn adapter_name(&self) -> &str {
        &self.adapter_name
    }

    /// Returns how many items of `item_bytes` fit in one working buffer; at least 1.
    pub fn count_items_per_buffer(&self, item_bytes: usize) -> usize {
        (self.max_buffer_bytes / item_bytes).max(1)
    }

    pub fn close(&self) {
        if self.check_usable().is_ok() {
            self.device.destroy();
            self.failure.get_or_init(|| "the device was closed".to_owned());
        }
    }

    /// Returns an error if the device has failed, or belongs to another process.
    pub fn check_usable(&self) -> Result<()> {
        if !self.owner.is_current() {
            return Err(self.create_error(
                "the device was opened before a fork; start worker processes with spawn",
            ));
        }
        self.failure.get().map_or(Ok(()), |failure| Err(self.create_error(failure)))
    }

    /// Prefers the first reported failure, of which `reason` is usually a consequence.
    pub fn create_error(&self, reason: impl ToString) -> Error {
        let reason = self.failure.get().cloned().unwrap_or_else(|| reason.to_string());
        Error::device(format!("{}: {}", self.adapter_name, reason.trim_end()))
    }

    /// Creates a storage buffer of `word_count` 32-bit zeros.
    pub fn create_buffer(&self, word_count: usize) -> Buffer {
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        // A binding must hold at least one element, and the largest element is a vec4.
        self.allocate(4 * word_count.max(4) as u64, usage)
    }

    fn allocate(&self, size: u64, usage: BufferUsages) -> Buffer {
        let descriptor =
            wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.device.create_buffer(&descriptor)
    }

    /// Copies `values` to `buffer` at the start of the next submission.
    pub fn write_buffer<T: Pod>(&self, buffer: &Buffer, values: &[T]) {
        self.queue.write_buffer(buffer, 0, cast_slice(values));
    }

    pub fn upload<T: Pod>(&self, values: &[T]) -> Buffer {
        let buffer = self.create_buffer(size_of_val(values) / 4);
        self.write_buffer(&buffer, values);
        buffer
    }

    /// Runs `allocate`, and returns `None` if the device ran out of memory.
    pub fn try_allocate<T>(&self, allocate: impl FnOnce() -> T) -> Option<T> {
        // Using a buffer whose allocation failed is a validation error.
        let validation_scope = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let memory_scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let allocation = allocate();
        let memory_error = pollster::block_on(memory_scope.pop());
        let validation_error = pollster::block_on(validation_scope.pop());
        if let (None, Some(error)) = (&memory_error, validation_error) {
            self.failure.get_or_init(|| error.to_string());
        }
        memory_error.is_none().then_some(allocation)
    }

    /// Compiles an entry point of `source`, after declaring each of `constants` as a WGSL `const`.
    pub fn compile(
        &self,
        source: &str,
        entry_point: &'static str,
        constants: &[(&str, f64)],
    ) -> Result<ComputePipeline> {
        self.check_usable()?;
        let declarations =
            constants.iter().map(|(name, value)| format!("const {name} = {value};\n"));
        let source = declarations.collect::<String>() + source;
        let mut pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        let pipeline = pipelines.entry((source, entry_point)).or_insert_with_key(|(source, _)| {
            self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(entry_point),
                layout: None,
                module: &self.create_shader_module(source),
                entry_point: Some(entry_point),
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            })
        });
        self.check_usable().map(|()| pipeline.clone())
    }

    #[allow(unsafe_code)]
    fn create_shader_module(&self, source: &str) -> wgpu::ShaderModule {
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
        // Injected loop counters and index clamps prevent drivers from unrolling the inner loops.
        let checks = wgpu::ShaderRuntimeChecks::unchecked();
        // SAFETY: the sources are this module's own. Each loop has a fixed bound, and each index is
        // derived from the bound buffer lengths or from bit positions that storage has validated.
        unsafe { self.device.create_shader_module_trusted(descriptor, checks) }
    }

    /// Binds each of `arguments` to the `@binding` index that precedes it.
    pub fn bind(
        &self,
        pipeline: &ComputePipeline,
        arguments: &[(u32, BufferSlice<'_>)],
        workgroup_counts: [usize; 2],
    ) -> Dispatch {
        debug_assert!(workgroup_counts.iter().all(|&count| count <= MAX_WORKGROUP_COUNT));
        let entries = arguments.iter().map(|&(binding, slice)| {
            let size = wgpu::BufferSize::new(slice.size());
            let range =
                wgpu::BufferBinding { buffer: slice.buffer(), offset: slice.offset(), size };
            wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) }
        });
        let bind_group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries.collect::<Vec<_>>(),
        });
        let workgroup_counts = workgroup_counts.map(|count| count as u32);
        Dispatch { pipeline: pipeline.clone(), bind_group, workgroup_counts }
    }

    pub fn create_encoder(&self) -> CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Submits `encoder`, then starts copying `output` to the host.
    pub fn submit(&self, mut encoder: CommandEncoder, output: BufferSlice<'_>) -> Result<Readback> {
        self.check_usable()?;
        let buffer = self.allocate(output.size(), BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        encoder.copy_buffer_to_buffer(output.buffer(), output.offset(), &buffer, 0, output.size());
        let (sender, mapping) = mpsc::channel();
        // The receiver is gone if the caller has already failed.
        encoder.map_buffer_on_submit(&buffer, wgpu::MapMode::Read, .., move |result| {
            sender.send(result).ok();
        });
        let submission = self.queue.submit([encoder.finish()]);
        let submission =
            submission.ok_or_else(|| self.create_error("a submission was rejected"))?;
        self.check_usable().map(|()| Readback { buffer, submission, mapping })
    }

    /// Blocks until `readback` is complete, and passes its contents to `read`.
    pub fn wait_for<T: Pod, R>(
        &self,
        readback: Readback,
        read: impl FnOnce(&[T]) -> R,
    ) -> Result<R> {
        self.check_usable()?;
        let wait =
            wgpu::PollType::Wait { submission_index: Some(readback.submission), timeout: None };
        // wgpu panics if the device is lost during a poll.
        panic::catch_unwind(AssertUnwindSafe(|| self.device.poll(wait)))
            .map_err(|_| self.create_error("the device was lost"))?
            .map_err(|error| self.create_error(error))?;
        let mapping = readback.mapping.recv().map_err(|error| self.create_error(error))?;
        mapping.map_err(|error| self.create_error(error))?;
        let view =
            readback.buffer.get_mapped_range(..).map_err(|error| self.create_error(error))?;
        let result = read(cast_slice(&view));
        self.check_usable().map(|()| result)
    }
}

/// Records `dispatches`. Each one sees the writes of those before it.
pub(super) fn record_dispatches<'a>(
    encoder: &mut CommandEncoder,
    dispatches: impl IntoIterator<Item = &'a Dispatch>,
) {
    let mut pass = encoder.begin_compute_pass(&Default::default());
    for dispatch in dispatches {
        let [x, y] = dispatch.workgroup_counts;
        pass.set_pipeline(&dispatch.pipeline);
        pass.set_bind_group(0, &dispatch.bind_group, &[]);
        pass.dispatch_workgroups(x, y, 1);
    }
}

/// Returns the first `word_count` words of `buffer`.
pub(super) fn slice_words(buffer: &Buffer, word_count: usize) -> BufferSlice<'_> {
    buffer.slice(..4 * word_count as u64)
}
