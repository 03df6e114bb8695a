//! Codes and anchors in both directions.

use std::ffi::c_char;

use shapedb::{Anchor, Anchors, Encoded, SparseCodes};

use crate::arguments::{Growable, read_array, read_optional_array};
use crate::object::Arena;
use crate::status::{Failure, Result};

/// The features of one model in one channel. Each has a code, which is a set of bit positions, and
/// optionally an anchor, which is where it lies on the model.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct shapedb_features {
    /// sizeof(shapedb_features).
    pub struct_size: usize,
    /// NULL for the database's first channel.
    pub channel: *const c_char,
    /// At most 2^24.
    pub feature_count: usize,
    /// The bit positions of all codes, one code after another. A code must not repeat a bit.
    pub bits: *const u32,
    /// The number of elements of `bits`.
    pub bits_length: usize,
    /// `feature_count` + 1 ascending indices into `bits`, from 0 to `bits_length`: code i is from
    /// offsets[i] up to offsets[i + 1]. NULL if all codes have the same length.
    pub offsets: *const u32,
    /// Optional: x, y and z of each feature. Geometric regions and the fields below need them.
    pub positions: *const f64,
    /// Optional: the radius of the ball that each feature describes.
    pub radii: *const f64,
    /// Optional: a unit normal, 3 numbers, for each feature.
    pub normals: *const f32,
    /// Optional: three orthonormal axes, 9 numbers, for each feature.
    pub frames: *const f32,
}

// SAFETY: it has only pointer-sized numbers and raw pointers.
unsafe impl Growable for shapedb_features {}

impl shapedb_features {
    pub(crate) unsafe fn read_codes(&self) -> Result<SparseCodes> {
        let count = self.feature_count;
        if count > SparseCodes::MAX_FEATURES {
            let cause = format!("{count} exceeds the maximum of {}", SparseCodes::MAX_FEATURES);
            return Err(Failure::invalid("feature_count", cause));
        }
        let bits = read_array("bits", self.bits, self.bits_length)?;
        let mut codes = SparseCodes::with_capacity(count, bits.len());
        let code_length = bits.len().checked_div(count).unwrap_or(0);
        match read_optional_array("offsets", self.offsets, count + 1)? {
            Some(offsets) => {
                if offsets[0] != 0 || offsets[count] as usize != bits.len() || !offsets.is_sorted()
                {
                    let cause = format!("they must ascend from 0 to bits_length, {}", bits.len());
                    return Err(Failure::invalid("offsets", cause));
                }
                for range in offsets.windows(2) {
                    codes.push(&bits[range[0] as usize..range[1] as usize])?;
                }
            }
            None if count > 0 && bits.is_empty() => {
                let cause =
                    format!("it is 0 for {count} features; give offsets if all codes are empty");
                return Err(Failure::invalid("bits_length", cause));
            }
            None if code_length * count != bits.len() => {
                let cause = format!("{} is not a multiple of feature_count, {count}", bits.len());
                return Err(Failure::invalid("bits_length", cause));
            }
            // A constant length lets the compiler specialize the usual case.
            None if code_length == 3 => {
                bits.as_chunks::<3>().0.iter().try_for_each(|code| codes.push(code))?;
            }
            None => {
                (0..count).try_for_each(|i| codes.push(&bits[i * code_length..][..code_length]))?
            }
        }
        Ok(codes)
    }

    pub(crate) unsafe fn to_encoded(self) -> Result<Encoded> {
        Ok(Encoded::new(self.read_codes()?, self.read_anchors()?)?)
    }

    unsafe fn read_anchors(&self) -> Result<Option<Anchors>> {
        let count = self.feature_count;
        let radii = read_optional_array("radii", self.radii, count)?;
        let normals = read_optional_array("normals", self.normals.cast(), count)?;
        let frames = read_optional_array("frames", self.frames.cast(), count)?;
        if self.positions.is_null() && radii.is_none() && normals.is_none() && frames.is_none() {
            return Ok(None);
        }
        let positions = read_array("positions", self.positions.cast(), count)?;
        let anchors = positions.iter().enumerate().map(|(index, &position)| Anchor {
            position,
            radius: radii.map(|radii| radii[index]),
            normal: normals.map(|normals| normals[index]),
            frame: frames.map(|frames| frames[index]),
        });
        Ok(Some(Anchors::new(&anchors.collect::<Vec<_>>())?))
    }

    pub(crate) fn from_encoded(arena: &mut Arena, channel: &str, encoded: &Encoded) -> Self {
        let codes = encoded.codes();
        let mut offsets = vec![0];
        offsets.extend(codes.iter().scan(0, |end, code| {
            *end += code.len() as u32;
            Some(*end)
        }));
        let anchors = Vec::from_iter(encoded.anchors().into_iter().flat_map(Anchors::iter));
        Self {
            struct_size: size_of::<Self>(),
            channel: arena.store_text(channel),
            feature_count: codes.len(),
            bits: arena.store_array(codes.flat().to_vec()),
            bits_length: codes.flat().len(),
            offsets: arena.store_array(offsets),
            positions: store_field(arena, &anchors, |anchor| Some(anchor.position)).cast(),
            radii: store_field(arena, &anchors, |anchor| anchor.radius),
            normals: store_field(arena, &anchors, |anchor| anchor.normal).cast(),
            frames: store_field(arena, &anchors, |anchor| anchor.frame).cast(),
        }
    }
}

/// Returns NULL if the anchors lack the field.
fn store_field<T: 'static>(
    arena: &mut Arena,
    anchors: &[Anchor],
    get_field: impl Fn(&Anchor) -> Option<T>,
) -> *const T {
    arena.store_array(anchors.iter().filter_map(get_field).collect())
}
