//! Draco, meshopt and data URIs, decoded by the `draco-gltf` crate.

use draco_gltf::{
    DecodeLimits, DracoPrimitiveContract, DracoPrimitiveExtension, JsonValue, MeshoptFilter,
    MeshoptMode, PackedGeometry, meshopt,
};

use super::component::ComponentType;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::guard;
use crate::mesh::read::text;

/// The largest accepted ratio of decoded to compressed size. Regular grids, the best case, compress
/// a few hundred times.
pub const MAX_COMPRESSION_RATIO: usize = 4096;

pub fn decode_data_uri(uri: &str) -> ParseResult<Vec<u8>> {
    draco_gltf::decode_data_uri(uri, None)
        .map_err(|_| format!("the data URI {} is invalid", text::quote(uri.as_bytes())))
}

fn format_codec_error(codec: &str, error: impl ToString) -> String {
    format!("the {codec} data is corrupt: {}", text::sanitize_message(&error.to_string()))
}

/// The fields of a buffer view's meshopt extension.
pub struct MeshoptParameters<'a> {
    pub element_count: usize,
    pub stride: usize,
    pub mode: &'a str,
    pub filter: &'a str,
}

pub fn decode_meshopt(source: &[u8], parameters: &MeshoptParameters) -> ParseResult<Vec<u8>> {
    let MeshoptParameters { element_count, stride, mode, filter } = *parameters;
    guard::catch_panic("meshopt", || {
        let mut bytes = vec![0; element_count * stride];
        let result = MeshoptMode::from_name(mode).and_then(|mode| {
            let filter = MeshoptFilter::from_name(filter)?;
            meshopt::decode_buffer_view(&mut bytes, source, mode, filter, element_count, stride)
        });
        result.map(|()| bytes).map_err(|error| format_codec_error("meshopt", error))
    })
}

/// An attribute to extract from a Draco stream.
pub struct DracoAttribute<'a> {
    pub semantic: &'a str,
    pub unique_id: usize,
    pub is_normalized: bool,
}

/// A decoded Draco stream.
pub struct DracoMesh(PackedGeometry);

impl DracoMesh {
    /// Decodes a mesh of at most `max_count` vertices and triangles. The decoder checks the counts
    /// that the stream declares against these limits before it allocates or decodes.
    pub fn decode(
        source: &[u8],
        attributes: &[DracoAttribute],
        max_count: usize,
    ) -> ParseResult<Self> {
        let max_count =
            max_count.min(source.len().saturating_mul(MAX_COMPRESSION_RATIO) / 12) as u64;
        // Normals, colours and texture coordinates are decoded too.
        let limits = DecodeLimits::default()
            .with_max_faces(max_count)
            .with_max_points(max_count)
            .with_max_decoded_bytes(64 * max_count);
        let mut contract = DracoPrimitiveContract::new().with_limits(limits);
        for attribute in attributes {
            contract = contract.with_attribute(attribute.semantic, 0, attribute.is_normalized);
        }
        let unique_ids = attributes
            .iter()
            .map(|attribute| (attribute.semantic.to_owned(), JsonValue::from(attribute.unique_id)));
        let json = JsonValue::object([
            ("bufferView", 0usize.into()),
            ("attributes", JsonValue::Object(unique_ids.collect())),
        ]);
        guard::catch_panic("Draco", || {
            DracoPrimitiveExtension::from_json(&json)
                .and_then(|extension| extension.decode(source, &contract))
                .map(Self)
                .map_err(|error| format_codec_error("Draco", error))
        })
    }

    /// Returns the values of the attribute `semantic`, if the stream holds it.
    pub fn read_attribute<const N: usize>(
        &self,
        semantic: &str,
    ) -> ParseResult<Option<Vec<[f64; N]>>> {
        let mut attributes = self.0.attributes().iter();
        let Some(attribute) = attributes.find(|attribute| attribute.semantic() == semantic) else {
            return Ok(None);
        };
        debug_assert_eq!(usize::from(attribute.components()), N, "validated by the decoder");
        let type_code = attribute.component_type().to_gltf() as usize;
        let mut component_type = ComponentType::from_code(type_code)?;
        if attribute.normalized() {
            component_type = component_type.normalized();
        }
        let elements = attribute.bytes().chunks_exact(N * component_type.byte_count());
        Ok(Some(elements.map(|element| component_type.decode_element(element)).collect()))
    }

    /// Returns three vertex indices for each triangle.
    pub fn read_indices(&self) -> ParseResult<Vec<u32>> {
        let indices = self.0.indices().ok_or("the Draco data contains no triangles")?;
        Ok(indices.bytes().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
    }
}
