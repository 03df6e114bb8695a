//! The serialized form of a mesh, which `format.md` specifies.

use super::shape::{MAX_ELEMENTS, Mesh};
use crate::error::{Error, Result};

const MAGIC: [u8; 4] = *b"SDM1";
/// The magic, two counts, the origin and the scale.
const HEADER_BYTES: usize = 4 + 2 * 4 + 4 * 8;
/// The uncompressed size of a vertex, and of a triangle.
const ELEMENT_BYTES: usize = 12;
/// Packing is on the indexing path, and higher levels save only a few percent.
const ZSTD_LEVEL: i32 = 1;
/// zstd's densest block encodes 128 KiB in 4 bytes, which bounds the counts of a valid header.
const MAX_COMPRESSION_RATIO: usize = 1 << 15;
/// Starts a skippable zstd frame of 8 bytes, which holds the declared unit. Decoders ignore it.
const UNIT_FRAME_HEADER: [u8; 8] = [0x50, 0x2a, 0x4d, 0x18, 8, 0, 0, 0];

impl Mesh {
    /// Returns the losslessly compressed form in which an archive stores this mesh.
    ///
    /// ```
    /// use shapedb::Mesh;
    ///
    /// let mesh = Mesh::new(&[[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], vec![[0, 1, 2]])?;
    /// assert_eq!(Mesh::from_bytes(&mesh.to_bytes())?, mesh);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.extend((self.vertices.len() as u32).to_le_bytes());
        bytes.extend((self.triangles.len() as u32).to_le_bytes());
        bytes.extend(self.origin.iter().chain([&self.scale]).flat_map(|value| value.to_le_bytes()));

        let element_count = self.vertices.len() + self.triangles.len();
        let mut body = Vec::with_capacity(ELEMENT_BYTES * element_count);
        body.extend(self.vertices.as_flattened().iter().flat_map(|value| value.to_le_bytes()));
        encode_triangles(&self.triangles, &mut body);
        bytes.extend(zstd::bulk::compress(&body, ZSTD_LEVEL).expect("zstd fits its own bound"));
        if let Some(metres_per_unit) = self.metres_per_unit {
            bytes.extend(UNIT_FRAME_HEADER);
            bytes.extend(metres_per_unit.to_le_bytes());
        }
        bytes
    }

    /// Decodes the result of [`Mesh::to_bytes`]. Any other `bytes` give an error or a valid mesh.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (header, frames) = bytes
            .split_at_checked(HEADER_BYTES)
            .filter(|(header, _)| header.starts_with(&MAGIC))
            .ok_or_else(|| decode_error("the header is missing"))?;
        let integers = header[4..].as_chunks().0;
        let vertex_count = u32::from_le_bytes(integers[0]) as usize;
        let triangle_count = u32::from_le_bytes(integers[1]) as usize;
        let floats = header[12..].as_chunks().0;
        let [origin @ .., scale] = [0, 1, 2, 3].map(|index| f64::from_le_bytes(floats[index]));

        let body = decompress_body(frames, vertex_count, triangle_count)?;
        let (vertex_bytes, triangle_bytes) = body.split_at(ELEMENT_BYTES * vertex_count);
        let points = vertex_bytes.as_chunks().0.as_chunks::<3>().0;
        let mesh = Self {
            origin,
            scale,
            vertices: points.iter().map(|point| point.map(f32::from_le_bytes)).collect(),
            triangles: decode_triangles(triangle_bytes, triangle_count),
            metres_per_unit: read_unit_frame(frames),
        };
        if mesh.is_valid() { Ok(mesh) } else { Err(decode_error("the geometry is out of range")) }
    }
}

fn decode_error(reason: impl ToString) -> Error {
    Error::invalid("packed mesh", reason)
}

/// Decompresses `frames`, after checking that they can hold the given counts.
fn decompress_body(frames: &[u8], vertex_count: usize, triangle_count: usize) -> Result<Vec<u8>> {
    let format_counts = || format!("{vertex_count} vertices and {triangle_count} triangles");
    if vertex_count.max(triangle_count) > MAX_ELEMENTS
        || ELEMENT_BYTES * (vertex_count + triangle_count) / MAX_COMPRESSION_RATIO > frames.len()
    {
        return Err(decode_error(format!("the counts of {} are too large", format_counts())));
    }
    let byte_count = ELEMENT_BYTES * (vertex_count + triangle_count);
    zstd::bulk::decompress(frames, byte_count)
        .ok()
        .filter(|body| body.len() == byte_count)
        .ok_or_else(|| decode_error(format!("the body does not contain {}", format_counts())))
}

/// Appends the indices of `triangles` as zigzag-coded deltas in four byte planes. A triangle's first
/// index is relative to the previous triangle's first, and the other two to its own first.
fn encode_triangles(triangles: &[[u32; 3]], body: &mut Vec<u8>) {
    let mut previous_first = 0;
    let deltas = triangles.iter().flat_map(|&[a, b, c]| {
        let base = std::mem::replace(&mut previous_first, a);
        [a.wrapping_sub(base), b.wrapping_sub(a), c.wrapping_sub(a)].map(encode_zigzag)
    });
    let deltas: Vec<u32> = deltas.collect();
    for plane in 0..4 {
        body.extend(deltas.iter().map(|delta| (delta >> (8 * plane)) as u8));
    }
}

fn decode_triangles(bytes: &[u8], triangle_count: usize) -> Vec<[u32; 3]> {
    debug_assert_eq!(bytes.len(), ELEMENT_BYTES * triangle_count);
    let index_count = 3 * triangle_count;
    let planes = [0, 1, 2, 3].map(|plane| &bytes[index_count * plane..][..index_count]);
    let read_delta =
        |offset: usize| decode_zigzag(u32::from_le_bytes(planes.map(|plane| plane[offset])));
    let mut first_index = 0u32;
    let triangles = (0..triangle_count).map(|triangle| {
        first_index = first_index.wrapping_add(read_delta(3 * triangle));
        [
            first_index,
            first_index.wrapping_add(read_delta(3 * triangle + 1)),
            first_index.wrapping_add(read_delta(3 * triangle + 2)),
        ]
    });
    triangles.collect()
}

/// Returns the unit in the frame that follows the first of `frames`, if there is a valid one.
fn read_unit_frame(frames: &[u8]) -> Option<f64> {
    let first_frame_size = zstd::zstd_safe::find_frame_compressed_size(frames).ok()?;
    let payload = frames.get(first_frame_size..)?.strip_prefix(&UNIT_FRAME_HEADER)?;
    let metres_per_unit = f64::from_le_bytes(payload.try_into().ok()?);
    (metres_per_unit.is_normal() && metres_per_unit > 0.0).then_some(metres_per_unit)
}

/// Interleaves the signs, so that a small `delta` of either sign has zero high bytes.
fn encode_zigzag(delta: u32) -> u32 {
    (delta << 1) ^ (delta.cast_signed() >> 31).cast_unsigned()
}

fn decode_zigzag(code: u32) -> u32 {
    (code >> 1) ^ (code & 1).wrapping_neg()
}
