//! The state of the `Archive` class, and the ways in which it runs an operation.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use shapedb::archive::ChannelSpec;
use shapedb::describe::Preset;

use super::arguments::extract_channel_spec;
use crate::arrays::Object;
use crate::descriptor::{Descriptor, PythonDescriptor};
use crate::device::open_device;
use crate::errors::{Result, closed_handle_error};
use crate::threads::{lock_ignoring_poison, run_interruptible, run_without_gil};

/// A database of model files. It reads and describes them, and trains its own codebooks.
///
/// The first `index` creates it. `descriptors` are custom `Descriptor` functions; they cannot be
/// stored, so pass them each time. `progress` is False, or a function of a stage, the steps done
/// and their total; by default a terminal or a notebook shows a progress line. With `shard`, a
/// `where` condition may name attributes that none of this archive's models has.
#[pyclass(frozen, module = "shapedb")]
pub struct Archive {
    /// `None` once the archive is closed.
    pub(super) inner: Mutex<Option<shapedb::Archive>>,
    pub(super) descriptors: Vec<Py<Descriptor>>,
    pub(super) progress: Option<Py<PyAny>>,
    /// Set by the first part or scene search, which alone warns about outdated models.
    pub(super) has_checked_upgrade: AtomicBool,
}

impl Archive {
    /// Returns a handle to the archive, unless it is closed. The mutex is only ever locked with the
    /// GIL held, so a forked child never inherits it locked.
    pub(super) fn get_handle(&self) -> Result<shapedb::Archive> {
        lock_ignoring_poison(&self.inner).clone().ok_or_else(|| closed_handle_error("archive"))
    }

    /// Runs `operation` on worker threads, while the calling thread serves Ctrl-C, progress reports
    /// and the custom descriptors.
    pub(super) fn run_with_callbacks<T: Send>(
        &self,
        py: Python<'_>,
        operation: impl FnOnce(&shapedb::Archive) -> Result<T> + Send,
    ) -> Result<T> {
        let mut archive = self.get_handle()?;
        run_interruptible(py, self.progress.as_ref(), |caller| {
            for descriptor in self.descriptors.iter().map(Py::get) {
                if let Some(function) = descriptor.function.clone() {
                    let callback = PythonDescriptor { function, callback_channel: caller.clone() };
                    archive = archive.with_descriptor(&descriptor.spec.name, Arc::new(callback));
                }
            }
            let caller = caller.clone();
            operation(&archive.with_progress(move |progress| {
                caller.report_progress(progress.stage, progress.done, progress.total)
            }))
        })
    }

    /// [`Self::run_with_callbacks`] on the device named `device`.
    pub(super) fn run_on_device<T: Send>(
        &self,
        py: Python<'_>,
        device: &str,
        operation: impl FnOnce(&shapedb::Archive) -> Result<T> + Send,
    ) -> Result<T> {
        let device = open_device(py, device)?;
        self.run_with_callbacks(py, |archive| operation(&archive.clone().with_device(device)))
    }

    /// Runs a short `operation` that describes a query. It needs the callback threads only if there
    /// are custom descriptors.
    pub(super) fn run_query<T: Send>(
        &self,
        py: Python<'_>,
        operation: impl FnOnce(&shapedb::Archive) -> Result<T> + Send,
    ) -> Result<T> {
        if self.descriptors.is_empty() {
            self.run_without_gil(py, operation)
        } else {
            self.run_with_callbacks(py, operation)
        }
    }

    pub(super) fn run_without_gil<T: Send>(
        &self,
        py: Python<'_>,
        operation: impl FnOnce(&shapedb::Archive) -> Result<T> + Send,
    ) -> Result<T> {
        let archive = self.get_handle()?;
        run_without_gil(py, || operation(&archive))
    }

    /// Returns the channels of `preset` and `descriptors`, followed by those of the archive's custom
    /// descriptors that are not among them.
    pub(super) fn select_channels(
        &self,
        preset: Option<&str>,
        descriptors: Option<Vec<Object<'_>>>,
    ) -> Result<Vec<ChannelSpec>> {
        let preset = preset.map(Preset::from_name).transpose()?;
        let requested =
            descriptors.iter().flatten().map(extract_channel_spec).collect::<Result<_>>()?;
        let mut channels = ChannelSpec::combine(preset, requested);
        for descriptor in self.descriptors.iter().map(Py::get) {
            if channels.iter().all(|channel| channel.name != descriptor.spec.name) {
                channels.push(descriptor.spec.clone());
            }
        }
        Ok(channels)
    }
}
