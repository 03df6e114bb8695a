//! The numeric types of accessor components.

use crate::mesh::read::error::ParseResult;

// The values of `componentType`, which are OpenGL's type codes.
const BYTE: usize = 5120;
const UNSIGNED_BYTE: usize = 5121;
const SHORT: usize = 5122;
const UNSIGNED_SHORT: usize = 5123;
const INT: usize = 5124;
const UNSIGNED_INT: usize = 5125;
const FLOAT: usize = 5126;

#[derive(Clone, Copy)]
pub struct ComponentType {
    code: usize,
    /// Whether integers are scaled to [0, 1], or to [-1, 1] if they are signed.
    is_normalized: bool,
}

impl ComponentType {
    /// Returns the unnormalized type with the given `componentType`.
    pub fn from_code(code: usize) -> ParseResult<Self> {
        match code {
            BYTE..=FLOAT => Ok(Self { code, is_normalized: false }),
            _ => Err(format!("an accessor has the unknown component type {code}")),
        }
    }

    pub fn normalized(self) -> Self {
        Self { is_normalized: true, ..self }
    }

    pub fn byte_count(self) -> usize {
        match self.code {
            BYTE | UNSIGNED_BYTE => 1,
            SHORT | UNSIGNED_SHORT => 2,
            _ => 4,
        }
    }

    /// Decodes the first `N` components of `bytes`.
    #[inline]
    pub fn decode_element<const N: usize>(self, bytes: &[u8]) -> [f64; N] {
        std::array::from_fn(|index| {
            let (value, max_value): (f64, f64) = match self.code {
                BYTE => (bytes[index].cast_signed().into(), i8::MAX.into()),
                UNSIGNED_BYTE => (bytes[index].into(), u8::MAX.into()),
                SHORT => (i16::from_le_bytes(bytes.as_chunks().0[index]).into(), i16::MAX.into()),
                UNSIGNED_SHORT => {
                    (u16::from_le_bytes(bytes.as_chunks().0[index]).into(), u16::MAX.into())
                }
                INT => (i32::from_le_bytes(bytes.as_chunks().0[index]).into(), i32::MAX.into()),
                UNSIGNED_INT => {
                    (u32::from_le_bytes(bytes.as_chunks().0[index]).into(), u32::MAX.into())
                }
                _ => return f32::from_le_bytes(bytes.as_chunks().0[index]).into(),
            };
            if self.is_normalized { (value / max_value).max(-1.0) } else { value }
        })
    }
}
