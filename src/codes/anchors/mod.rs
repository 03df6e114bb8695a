//! The position, radius and orientation of each feature on its model.

mod anchor;
mod layout;
mod quantize;

use bytemuck::pod_read_unaligned;
use bytes::Bytes;

use super::vector3::Ball;
use crate::error::{Error, Result};
pub use anchor::{Anchor, Frame};
use layout::RowLayout;
use quantize::{Grid, dequantize_component, unpack_frame};

/// The anchors of one model's features, in their stored encoding.
#[derive(Clone, Debug, PartialEq)]
pub struct Anchors {
    layout: RowLayout,
    /// All zero unless the anchors are quantized.
    grid: Grid,
    /// The header, then one row for each anchor.
    bytes: Bytes,
}

impl Anchors {
    /// Stores `anchors` without loss. All must be finite and have the same optional fields.
    pub fn new(anchors: &[Anchor]) -> Result<Self> {
        let mut layout = validate_anchors(anchors)?;
        if anchors.iter().flat_map(Anchor::iter_lengths).all(|x| f64::from(x as f32) == x) {
            layout = layout.with_flag(RowLayout::SINGLE_PRECISION);
        }
        let mut bytes =
            Vec::with_capacity(layout.header_size() + anchors.len() * layout.row_size());
        bytes.push(layout.0);
        for anchor in anchors {
            for length in anchor.iter_lengths() {
                if layout.contains(RowLayout::SINGLE_PRECISION) {
                    bytes.extend((length as f32).to_le_bytes());
                } else {
                    bytes.extend(length.to_le_bytes());
                }
            }
            anchor.iter_direction_components().for_each(|value| bytes.extend(value.to_le_bytes()));
        }
        Ok(Self { layout, grid: Grid::default(), bytes: bytes.into() })
    }

    /// Creates anchors that have only a position.
    ///
    /// ```
    /// let anchors = shapedb::Anchors::from_positions(&[[0.0, 0.0, 0.0], [1.0, 2.0, 3.0]])?;
    /// assert_eq!(anchors.positions().last(), Some([1.0, 2.0, 3.0]));
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn from_positions(positions: &[[f64; 3]]) -> Result<Self> {
        let anchors = positions.iter().map(|&position| Anchor { position, ..Anchor::default() });
        Self::new(&anchors.collect::<Vec<_>>())
    }

    /// Quantizes `anchors` to at most 15 bytes each: lengths to a 16-bit grid over their bounds,
    /// and directions to about a degree. Regions are tested against the quantized values, so their
    /// histograms stay exact.
    pub fn quantize(anchors: &[Anchor]) -> Result<Self> {
        Self::quantize_with_extra_points(anchors, &[])
    }

    /// Quantizes `anchors` on a grid that also covers `extra_points`.
    pub(crate) fn quantize_with_extra_points(
        anchors: &[Anchor],
        extra_points: &[[f64; 3]],
    ) -> Result<Self> {
        let layout = validate_anchors(anchors)?.with_flag(RowLayout::QUANTIZED);
        let grid = Grid::fit(anchors, extra_points);
        if !grid.is_valid() {
            let reason = format!("the extent from {:?} is too large to quantize", grid.origin);
            return Err(Error::invalid("anchors", reason));
        }
        let header = [layout.0].into_iter().chain(grid.to_bytes());
        Self { layout, grid, bytes: header.collect() }.concatenate(anchors)
    }

    /// Returns these quantized anchors followed by `appended`, which their grid must cover.
    pub(crate) fn concatenate(&self, appended: &[Anchor]) -> Result<Self> {
        if !appended.is_empty()
            && validate_anchors(appended)?.with_flag(RowLayout::QUANTIZED) != self.layout
        {
            let reason = "the appended anchors and the existing anchors have different fields";
            return Err(Error::invalid("anchors", reason));
        }
        let capacity = self.bytes.len() + appended.len() * self.layout.row_size();
        let mut bytes = Vec::with_capacity(capacity);
        bytes.extend_from_slice(&self.bytes);
        for anchor in appended {
            self.grid.write_row(anchor, &mut bytes);
        }
        Ok(Self { bytes: bytes.into(), ..*self })
    }

    /// The number of anchors.
    pub fn len(&self) -> usize {
        self.rows().len()
    }

    /// Whether there are no anchors.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the anchors have radii.
    pub fn has_radii(&self) -> bool {
        self.layout.contains(RowLayout::RADIUS)
    }

    /// Returns the anchor at `feature_index`, or `None` if that is out of range.
    #[inline]
    pub fn get(&self, feature_index: usize) -> Option<Anchor> {
        let row_size = self.layout.row_size();
        let offset = feature_index.checked_mul(row_size)?.checked_add(self.layout.header_size())?;
        Some(self.decode_anchor(self.bytes.get(offset..)?.get(..row_size)?))
    }

    /// Returns the ball that a feature describes, with radius 0 if the anchors have no radii.
    #[inline]
    pub(super) fn get_support(&self, feature_index: usize) -> Ball {
        let row = &self.bytes[self.layout.header_size() + feature_index * self.layout.row_size()..];
        Ball { center: self.decode_position(row), radius: self.decode_radius(row).unwrap_or(0.0) }
    }

    /// Every anchor, in feature order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Anchor> {
        self.rows().map(|row| self.decode_anchor(row))
    }

    /// Every position, in feature order.
    pub fn positions(&self) -> impl ExactSizeIterator<Item = [f64; 3]> {
        self.rows().map(|row| self.decode_position(row))
    }

    /// Every radius, in feature order; 0 where the anchors have none.
    pub fn radii(&self) -> impl ExactSizeIterator<Item = f64> {
        self.rows().map(|row| self.decode_radius(row).unwrap_or(0.0))
    }

    /// Every normal, in feature order; zero where the anchors have none.
    pub fn normals(&self) -> impl ExactSizeIterator<Item = [f32; 3]> {
        self.rows().map(|row| self.decode_normal(row).unwrap_or_default())
    }

    /// Whether the anchors were made by [`Anchors::quantize`].
    pub fn is_quantized(&self) -> bool {
        self.layout.contains(RowLayout::QUANTIZED)
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Validates stored bytes, and returns `None` if they are malformed.
    pub(crate) fn from_bytes(bytes: Bytes) -> Option<Self> {
        let layout = RowLayout::from_byte(*bytes.first()?)?;
        let (header, rows) = bytes.split_at_checked(layout.header_size())?;
        let mut grid = Grid::default();
        if layout.contains(RowLayout::QUANTIZED) {
            grid = Grid::from_bytes(pod_read_unaligned(&header[1..]));
        }
        if rows.len() % layout.row_size() != 0 || !grid.is_valid() {
            return None;
        }
        let anchors = Self { layout, grid, bytes };
        // Every quantized row on a valid grid decodes to a valid anchor.
        let is_valid = layout.contains(RowLayout::QUANTIZED)
            || anchors.iter().all(|anchor| anchor.describe_invalid_field().is_none());
        is_valid.then_some(anchors)
    }

    #[inline]
    fn rows(&self) -> std::slice::ChunksExact<'_, u8> {
        self.bytes[self.layout.header_size()..].chunks_exact(self.layout.row_size())
    }

    #[inline]
    fn decode_anchor(&self, row: &[u8]) -> Anchor {
        Anchor {
            position: self.decode_position(row),
            radius: self.decode_radius(row),
            normal: self.decode_normal(row),
            frame: self.decode_frame(row),
        }
    }

    /// Decodes a coordinate (`index` 0 to 2) or the radius (3). `origin` is for quantized rows.
    #[inline]
    fn decode_length(&self, row: &[u8], index: usize, origin: f64) -> f64 {
        match self.layout.scalar_size() {
            2 => origin + self.grid.step * f64::from(u16::from_le_bytes(row.as_chunks().0[index])),
            4 => f64::from(f32::from_le_bytes(row.as_chunks().0[index])),
            _ => f64::from_le_bytes(row.as_chunks().0[index]),
        }
    }

    #[inline]
    fn decode_position(&self, row: &[u8]) -> [f64; 3] {
        std::array::from_fn(|axis| self.decode_length(row, axis, self.grid.origin[axis]))
    }

    #[inline]
    fn decode_radius(&self, row: &[u8]) -> Option<f64> {
        self.has_radii().then(|| self.decode_length(row, 3, 0.0))
    }

    #[inline]
    fn decode_normal(&self, row: &[u8]) -> Option<[f32; 3]> {
        match row[self.layout.normal_offset()..self.layout.frame_offset()] {
            [] => None,
            [x, y, z] => Some([x, y, z].map(dequantize_component)),
            ref bytes => Some(pod_read_unaligned::<[[u8; 4]; 3]>(bytes).map(f32::from_le_bytes)),
        }
    }

    #[inline]
    fn decode_frame(&self, row: &[u8]) -> Option<Frame> {
        match row[self.layout.frame_offset()..] {
            [] => None,
            [x, y, z, w] => Some(unpack_frame([x, y, z, w])),
            ref bytes => {
                let axes: [[[u8; 4]; 3]; 3] = pod_read_unaligned(bytes);
                Some(axes.map(|axis| axis.map(f32::from_le_bytes)))
            }
        }
    }
}

/// Checks every anchor, and returns the flags of the optional fields that they all have.
fn validate_anchors(anchors: &[Anchor]) -> Result<RowLayout> {
    let layout = anchors.first().map(RowLayout::from_anchor).unwrap_or_default();
    for (index, anchor) in anchors.iter().enumerate() {
        if let Some(field) = anchor.describe_invalid_field() {
            return Err(Error::invalid("anchors", format!("feature {index} has {field}")));
        }
        if RowLayout::from_anchor(anchor) != layout {
            let reason = format!("feature {index} has other fields than feature 0");
            return Err(Error::invalid("anchors", reason));
        }
    }
    Ok(layout)
}
