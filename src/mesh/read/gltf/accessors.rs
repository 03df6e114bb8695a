//! Accessors: typed arrays within buffer views.

use serde_json::Value;

use super::buffers::Buffers;
use super::component::ComponentType;
use super::json;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::graph::{MAX_ELEMENT_COUNT, format_size_error};

/// A sparse accessor with no buffer view takes no space in the file, so its count has its own limit.
const MAX_IMPLICIT_ELEMENT_COUNT: usize = 1 << 20;

/// Reads an accessor of `N` components, passing each element through `convert`.
///
/// A per-vertex accessor passes the `expected_count` of elements, which then also bounds an
/// accessor that has no buffer view.
pub fn read_accessor<const N: usize, T: Clone>(
    buffers: &Buffers,
    index: usize,
    expected_count: Option<usize>,
    convert: impl Fn([f64; N]) -> T,
) -> ParseResult<Vec<T>> {
    let accessor = json::get_entry(buffers.document, "accessors", index)?;
    let expected_type = if N == 16 { "MAT4" } else { ["SCALAR", "VEC2", "VEC3", "VEC4"][N - 1] };
    if accessor["type"] != expected_type {
        return Err(format!("accessor {index} should be of type {expected_type}"));
    }
    let component_type = read_component_type(accessor)?;
    let count = json::get_required(accessor, "count")?;
    expected_count.map_or(Ok(()), |expected| check_count(index, count, expected))?;
    let sparse = &accessor["sparse"];
    let mut values: Vec<T> = if count > 3 * MAX_ELEMENT_COUNT / N {
        return Err(format_size_error());
    } else if !accessor["bufferView"].is_null() {
        read_elements(buffers, accessor, component_type, count)?.map(&convert).collect()
    } else if expected_count.is_some() || count <= MAX_IMPLICIT_ELEMENT_COUNT && sparse.is_object()
    {
        vec![convert([0.0; N]); count]
    } else {
        return Err(format!("accessor {index} has no data, or has it in an unknown compression"));
    };
    if let Some(sparse_count) = json::get_optional(sparse, "count")? {
        let index_type = read_component_type(&sparse["indices"])?;
        let indices = read_elements(buffers, &sparse["indices"], index_type, sparse_count)?;
        let replacements = read_elements(buffers, &sparse["values"], component_type, sparse_count)?;
        if sparse_count > count {
            return Err(format!("accessor {index} replaces more elements than it has"));
        }
        for ([element_index], replacement) in indices.zip(replacements) {
            let value = values
                .get_mut(element_index as usize)
                .ok_or_else(|| format!("accessor {index} replaces an element that it lacks"))?;
            *value = convert(replacement);
        }
    }
    Ok(values)
}

/// Checks that the per-vertex accessor `index` has one element for each vertex.
pub fn check_count(index: usize, count: usize, vertex_count: usize) -> ParseResult<()> {
    if count == vertex_count {
        return Ok(());
    }
    Err(format!(
        "accessor {index} has {count} elements, but its primitive has {vertex_count} vertices"
    ))
}

fn read_component_type(accessor: &Value) -> ParseResult<ComponentType> {
    let component_type = ComponentType::from_code(json::get_required(accessor, "componentType")?)?;
    Ok(if accessor["normalized"] == true { component_type.normalized() } else { component_type })
}

/// Decodes `count` elements from the `bufferView` and `byteOffset` of `source`.
fn read_elements<const N: usize>(
    buffers: &Buffers,
    source: &Value,
    component_type: ComponentType,
    count: usize,
) -> ParseResult<impl Iterator<Item = [f64; N]>> {
    let view_index = json::get_required(source, "bufferView")?;
    let view = buffers.load_view(view_index)?;
    let element_size = N * component_type.byte_count();
    let stride = view.stride.unwrap_or(element_size);
    let offset = json::get_optional(source, "byteOffset")?.unwrap_or(0);
    let length = match count.checked_sub(1) {
        Some(last_index) => last_index.saturating_mul(stride).saturating_add(element_size),
        None => 0,
    };
    let bytes = view.bytes.get(offset..).and_then(|rest| rest.get(..length));
    let Some(bytes) = bytes.filter(|_| stride >= element_size) else {
        return Err(format!(
            "an accessor of {count} elements does not fit in buffer view {view_index}"
        ));
    };
    Ok(bytes.chunks(stride).map(move |element| component_type.decode_element(element)))
}
