//! Buffers and buffer views, loaded when the geometry first needs them.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::codecs::{self, MeshoptParameters};
use super::container::Container;
use super::json;
use crate::mesh::read::error::{ParseResult, describe_read_error};
use crate::mesh::read::external::{OUTSIDE_DIRECTORY_MESSAGE, check_confinement};
use crate::mesh::read::file::{MAX_FILE_BYTES, read_bytes};
use crate::mesh::read::text;

const MESHOPT_EXTENSIONS: [&str; 2] = ["EXT_meshopt_compression", "KHR_meshopt_compression"];

pub struct Buffers<'a> {
    pub document: &'a Value,
    binary_chunk: Option<&'a [u8]>,
    model_path: &'a Path,
    /// By buffer index.
    loaded_buffers: Vec<OnceCell<Cow<'a, [u8]>>>,
    /// By buffer view index.
    decompressed_views: Vec<OnceCell<Vec<u8>>>,
    /// Bounds the memory of both caches. A document can name one file or stream many times.
    remaining_bytes: Cell<u64>,
    /// The buffer file that could not be read, which ends parsing.
    pub unreadable_file: OnceCell<PathBuf>,
}

pub struct BufferView<'a> {
    pub bytes: &'a [u8],
    /// The distance in bytes between elements, or `None` if they are tightly packed.
    pub stride: Option<usize>,
}

/// `OnceCell::get_or_init` with an initializer that can fail.
fn get_or_try_init<T>(
    cell: &OnceCell<T>,
    initialize: impl FnOnce() -> ParseResult<T>,
) -> ParseResult<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => initialize().map(|value| cell.get_or_init(|| value)),
    }
}

impl<'a> Buffers<'a> {
    pub fn new(container: &'a Container, model_path: &'a Path) -> Self {
        let document = &container.document;
        let buffer_count = json::get_list(&document["buffers"]).len();
        let view_count = json::get_list(&document["bufferViews"]).len();
        Self {
            document,
            binary_chunk: container.binary_chunk,
            model_path,
            loaded_buffers: vec![OnceCell::new(); buffer_count],
            decompressed_views: vec![OnceCell::new(); view_count],
            remaining_bytes: Cell::new(MAX_FILE_BYTES),
            unreadable_file: OnceCell::new(),
        }
    }

    /// Returns a buffer view, decompressed if it uses meshopt.
    pub fn load_view(&self, view_index: usize) -> ParseResult<BufferView<'_>> {
        let view = json::get_entry(self.document, "bufferViews", view_index)?;
        let bytes = match MESHOPT_EXTENSIONS.iter().find_map(|name| view["extensions"].get(name)) {
            Some(extension) => get_or_try_init(&self.decompressed_views[view_index], || {
                self.decompress_view(extension)
            })?,
            None => self.load_range(view)?,
        };
        let stride = json::get_optional(view, "byteStride")?.filter(|&stride| stride > 0);
        Ok(BufferView { bytes, stride })
    }

    fn decompress_view(&self, extension: &Value) -> ParseResult<Vec<u8>> {
        let compressed = self.load_range(extension)?;
        let parameters = MeshoptParameters {
            element_count: json::get_required(extension, "count")?,
            stride: json::get_required(extension, "byteStride")?,
            mode: extension["mode"].as_str().unwrap_or("NONE"),
            filter: extension["filter"].as_str().unwrap_or("NONE"),
        };
        let byte_count = parameters.element_count.saturating_mul(parameters.stride);
        if byte_count / codecs::MAX_COMPRESSION_RATIO > compressed.len() {
            return Err(format!(
                "a meshopt stream of {} bytes is too short for its count of {}",
                compressed.len(),
                parameters.element_count
            ));
        }
        self.reserve_bytes(byte_count)?;
        codecs::decode_meshopt(compressed, &parameters)
    }

    /// Returns the bytes that the `buffer`, `byteOffset` and `byteLength` of `view` select.
    fn load_range(&self, view: &Value) -> ParseResult<&[u8]> {
        let buffer_index = json::get_required(view, "buffer")?;
        let buffer = json::get_entry(self.document, "buffers", buffer_index)?;
        let bytes = get_or_try_init(&self.loaded_buffers[buffer_index], || {
            self.load_buffer(buffer, buffer_index)
        })?;
        let offset = json::get_optional(view, "byteOffset")?.unwrap_or(0);
        let length = json::get_required(view, "byteLength")?;
        bytes.get(offset..).and_then(|rest| rest.get(..length)).ok_or_else(|| {
            format!(
                "buffer {buffer_index} is truncated: it has {} bytes, but a view needs {length} at \
                 offset {offset}",
                bytes.len()
            )
        })
    }

    fn load_buffer(&self, buffer: &Value, buffer_index: usize) -> ParseResult<Cow<'a, [u8]>> {
        let Some(uri) = buffer["uri"].as_str() else {
            let binary_chunk = self.binary_chunk.filter(|_| buffer_index == 0).map(Cow::Borrowed);
            return binary_chunk.ok_or_else(|| format!("buffer {buffer_index} has no data"));
        };
        if uri.starts_with("data:") {
            return codecs::decode_data_uri(uri).map(Cow::Owned);
        }
        let bytes = self
            .read_external_file(uri)
            .map_err(|cause| format!("buffer {}: {cause}", text::quote(uri.as_bytes())))?;
        self.reserve_bytes(bytes.len())?;
        Ok(Cow::Owned(bytes))
    }

    fn read_external_file(&self, uri: &str) -> ParseResult<Vec<u8>> {
        let path = resolve_uri(uri, self.model_path)?;
        read_bytes(&path).map_err(|error| {
            self.unreadable_file.get_or_init(|| path.clone());
            describe_read_error(error)
        })
    }

    fn reserve_bytes(&self, byte_count: usize) -> ParseResult<()> {
        let Some(remaining) = self.remaining_bytes.get().checked_sub(byte_count as u64) else {
            return Err(format!("the buffers exceed the limit of {} GiB", MAX_FILE_BYTES >> 30));
        };
        self.remaining_bytes.set(remaining);
        Ok(())
    }
}

/// Returns the path that `uri` denotes. Fails unless it is within the directory of `model_path`
/// once symbolic links are resolved.
pub fn resolve_uri(uri: &str, model_path: &Path) -> ParseResult<PathBuf> {
    let directory = model_path.parent().unwrap_or(model_path);
    // Exporters also write names unescaped, and with Windows separators.
    let name = percent_encoding::percent_decode_str(uri).decode_utf8_lossy().replace('\\', "/");
    let is_descendant = Path::new(&name)
        .components()
        .all(|component| matches!(component, Component::Normal(_) | Component::CurDir));
    if name.contains("://") || !is_descendant {
        return Err(OUTSIDE_DIRECTORY_MESSAGE.into());
    }
    let path = directory.join(name);
    check_confinement(&path, directory)?;
    Ok(path)
}
