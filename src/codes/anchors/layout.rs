//! The stored layout of an anchor row, which the first byte of the anchors encodes.

use super::anchor::Anchor;

/// A set of flags: which fields a row has, and how wide they are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct RowLayout(pub u8);

impl RowLayout {
    pub const RADIUS: u8 = 1;
    pub const NORMAL: u8 = 2;
    pub const FRAME: u8 = 4;
    /// Positions and radii fit in `f32` without loss.
    pub const SINGLE_PRECISION: u8 = 8;
    pub const QUANTIZED: u8 = 16;

    /// Returns the flags of the optional fields that `anchor` has.
    pub fn from_anchor(anchor: &Anchor) -> Self {
        Self(
            u8::from(anchor.radius.is_some()) * Self::RADIUS
                + u8::from(anchor.normal.is_some()) * Self::NORMAL
                + u8::from(anchor.frame.is_some()) * Self::FRAME,
        )
    }

    /// Returns `None` for unknown flags, or for both precision flags at once.
    pub fn from_byte(flags: u8) -> Option<Self> {
        (flags < (Self::QUANTIZED | Self::SINGLE_PRECISION)).then_some(Self(flags))
    }

    pub fn with_flag(self, flag: u8) -> Self {
        Self(self.0 | flag)
    }

    #[inline]
    pub fn contains(self, flag: u8) -> bool {
        self.0 & flag != 0
    }

    /// The bytes before the first row: the flags and, if quantized, the grid as four `f64`.
    #[inline]
    pub fn header_size(self) -> usize {
        if self.contains(Self::QUANTIZED) { 33 } else { 1 }
    }

    /// The bytes of one coordinate or radius.
    #[inline]
    pub fn scalar_size(self) -> usize {
        if self.contains(Self::QUANTIZED) {
            2
        } else if self.contains(Self::SINGLE_PRECISION) {
            4
        } else {
            8
        }
    }

    #[inline]
    pub fn normal_offset(self) -> usize {
        self.scalar_size() * (3 + usize::from(self.contains(Self::RADIUS)))
    }

    #[inline]
    pub fn frame_offset(self) -> usize {
        let normal_size = if self.contains(Self::QUANTIZED) { 3 } else { 12 };
        self.normal_offset() + normal_size * usize::from(self.contains(Self::NORMAL))
    }

    #[inline]
    pub fn row_size(self) -> usize {
        let frame_size = if self.contains(Self::QUANTIZED) { 4 } else { 36 };
        self.frame_offset() + frame_size * usize::from(self.contains(Self::FRAME))
    }
}
