//! The primitive encodings of `format.md`: varints, counted bytes, floats and packed integers.

use std::path::Path;

use crate::error::{Error, Result};
use crate::kernel::unpack::PackedIntegers;

/// Appends primitives.
pub(super) trait ByteWriter {
    fn write_varint(&mut self, value: u64);
    fn write_bytes(&mut self, bytes: &[u8]);
    fn write_floats(&mut self, floats: &[f64]);
    /// Packs values of `width` bits each, lowest bit first, and fills the last byte with zeros.
    fn write_packed(&mut self, width: u32, values: impl ExactSizeIterator<Item = u32>);
}

impl ByteWriter for Vec<u8> {
    fn write_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    fn write_bytes(&mut self, bytes: &[u8]) {
        self.write_varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }

    fn write_floats(&mut self, floats: &[f64]) {
        self.extend_from_slice(bytemuck::cast_slice(floats));
    }

    fn write_packed(&mut self, width: u32, values: impl ExactSizeIterator<Item = u32>) {
        let start = self.len();
        let length = (values.len() * width as usize).div_ceil(8);
        self.resize(start + length + 8, 0);
        let output = &mut self[start..];
        let mut offset = 0;
        let mut word = 0u64;
        let mut pending_bits = 0;
        for value in values {
            word |= u64::from(value) << pending_bits;
            pending_bits += width;
            output[offset..offset + 8].copy_from_slice(&word.to_le_bytes());
            offset += pending_bits as usize / 8;
            word >>= pending_bits & !7;
            pending_bits %= 8;
        }
        self.truncate(start + length);
    }
}

/// Reads primitives from the bytes of a file; running out means that the file is damaged.
#[derive(Clone, Copy)]
pub(super) struct ByteReader<'a> {
    pub remaining: &'a [u8],
    pub path: &'a Path,
}

impl<'a> ByteReader<'a> {
    #[cold]
    pub fn malformed_error(&self) -> Error {
        Error::corrupted(self.path, "malformed contents")
    }

    #[inline]
    pub fn read_slice(&mut self, length: usize) -> Result<&'a [u8]> {
        self.remaining.split_off(..length).ok_or_else(|| self.malformed_error())
    }

    #[inline]
    pub fn read_varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.read_slice(1)?[0];
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(self.malformed_error())
    }

    #[inline]
    pub fn read_bounded_varint(&mut self, limit: usize) -> Result<usize> {
        let value = self.read_varint()?;
        if value <= limit as u64 { Ok(value as usize) } else { Err(self.malformed_error()) }
    }

    #[inline]
    pub fn read_bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.read_bounded_varint(self.remaining.len())?;
        self.read_slice(length)
    }

    #[inline]
    pub fn read_section(&mut self) -> Result<Self> {
        Ok(Self { remaining: self.read_bytes()?, path: self.path })
    }

    #[inline]
    pub fn read_text(&mut self) -> Result<&'a str> {
        std::str::from_utf8(self.read_bytes()?).map_err(|_| self.malformed_error())
    }

    pub fn read_float(&mut self) -> Result<f64> {
        Ok(bytemuck::pod_read_unaligned(self.read_slice(8)?))
    }

    pub fn read_point(&mut self) -> Result<[f64; 3]> {
        Ok(bytemuck::pod_read_unaligned(self.read_slice(24)?))
    }

    /// Reads items until the bytes end.
    pub fn read_to_end<T, C: FromIterator<T>>(
        mut self,
        mut read_item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<C> {
        std::iter::from_fn(|| (!self.remaining.is_empty()).then(|| read_item(&mut self))).collect()
    }

    /// Reads `count` values of `width` bits each, which is at most 32.
    #[inline(always)]
    pub fn read_packed(&mut self, width: usize, count: usize) -> Result<PackedIntegers<'a>> {
        // A word load may extend into the bytes that follow, which spares most values the slow
        // path.
        let bytes = self.remaining;
        self.read_slice((width * count).div_ceil(8)).map(|_| PackedIntegers { bytes, width })
    }
}

/// The bits needed for the largest of some values.
pub(super) fn compute_bit_width(values: impl Iterator<Item = u32>) -> u32 {
    u32::BITS - values.fold(0, |combined, value| combined | value).leading_zeros()
}
