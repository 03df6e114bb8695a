//! Quantization of anchors: lengths to a 16-bit grid, and directions to signed bytes.

use super::anchor::{Anchor, Frame};

/// A uniform grid with 65,536 points along each axis.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Grid {
    pub origin: [f64; 3],
    pub step: f64,
}

impl Grid {
    /// Returns the finest grid that covers the anchors' positions and radii, and `extra_points`.
    pub fn fit(anchors: &[Anchor], extra_points: &[[f64; 3]]) -> Self {
        let positions = anchors.iter().map(|anchor| &anchor.position).chain(extra_points).copied();
        let origin = positions
            .clone()
            .reduce(|a, b| std::array::from_fn(|axis| a[axis].min(b[axis])))
            .unwrap_or_default();
        let offsets = positions.flat_map(|[x, y, z]| [x - origin[0], y - origin[1], z - origin[2]]);
        let radii = anchors.iter().filter_map(|anchor| anchor.radius);
        let extent = offsets.chain(radii).fold(0.0, f64::max);
        Self { origin, step: extent / f64::from(u16::MAX) }
    }

    pub fn from_bytes(bytes: [[u8; 8]; 4]) -> Self {
        let [x, y, z, step] = bytes.map(f64::from_le_bytes);
        Self { origin: [x, y, z], step }
    }

    pub fn to_bytes(self) -> impl Iterator<Item = u8> {
        self.origin.into_iter().chain([self.step]).flat_map(f64::to_le_bytes)
    }

    /// Whether the step is not negative and every grid point is finite.
    pub fn is_valid(self) -> bool {
        let extent = self.step * f64::from(u16::MAX);
        self.step >= 0.0 && self.origin.iter().all(|start| (start + extent).is_finite())
    }

    /// Appends the quantized row of `anchor` to `bytes`.
    pub fn write_row(self, anchor: &Anchor, bytes: &mut Vec<u8>) {
        let [x, y, z] = self.origin;
        for (length, start) in anchor.iter_lengths().zip([x, y, z, 0.0]) {
            bytes.extend((((length - start) / self.step + 0.5) as u16).to_le_bytes());
        }
        if let Some(normal) = anchor.normal {
            bytes.extend(normal.map(quantize_component));
        }
        if let Some(frame) = anchor.frame {
            bytes.extend(pack_frame(frame));
        }
    }
}

/// Rounds a value in [-1, 1] to a signed byte.
fn quantize_component(value: f32) -> u8 {
    (value * 127.0 + 0.5f32.copysign(value)) as i8 as u8
}

#[inline]
pub(super) fn dequantize_component(byte: u8) -> f32 {
    f32::from(byte as i8) * (1.0 / 127.0)
}

/// Packs a frame as a quaternion `x, y, z, w` with `w >= 0`. The unused sign bit of `w` marks a
/// left-handed frame.
fn pack_frame([a, b, third_axis]: Frame) -> [u8; 4] {
    // The cross product completes a right-handed basis.
    let c = [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
    let is_left_handed = c[0] * third_axis[0] + c[1] * third_axis[1] + c[2] * third_axis[2] < 0.0;
    // Each row is a multiple of the quaternion; the largest diagonal entry is the best conditioned.
    let rows = [
        [1.0 + a[0] - b[1] - c[2], a[1] + b[0], a[2] + c[0], b[2] - c[1]],
        [a[1] + b[0], 1.0 - a[0] + b[1] - c[2], b[2] + c[1], c[0] - a[2]],
        [a[2] + c[0], b[2] + c[1], 1.0 - a[0] - b[1] + c[2], a[1] - b[0]],
        [b[2] - c[1], c[0] - a[2], a[1] - b[0], 1.0 + a[0] + b[1] + c[2]],
    ];
    let pivot = (1..4).fold(0, |best, i| if rows[i][i] > rows[best][best] { i } else { best });
    let scale = rows[pivot][pivot].recip().copysign(rows[pivot][3]);
    let [x, y, z, w] = rows[pivot].map(|value| quantize_component(value * scale));
    [x, y, z, w & 0x7f | u8::from(is_left_handed) << 7]
}

#[inline]
pub(super) fn unpack_frame([x, y, z, w_and_handedness]: [u8; 4]) -> Frame {
    let [x, y, z, w] = [x, y, z, w_and_handedness & 0x7f].map(dequantize_component);
    let s = 2.0 / (x * x + y * y + z * z + w * w).max(f32::MIN_POSITIVE);
    let handedness = if w_and_handedness >> 7 == 1 { -1.0 } else { 1.0 };
    [
        [1.0 - s * (y * y + z * z), s * (x * y + z * w), s * (x * z - y * w)],
        [s * (x * y - z * w), 1.0 - s * (x * x + z * z), s * (y * z + x * w)],
        [s * (x * z + y * w), s * (y * z - x * w), 1.0 - s * (x * x + y * y)]
            .map(|value| value * handedness),
    ]
}
