//! Readers of the values in a PLY file's body, one for each encoding.

use super::header::ScalarType;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::text::Cursor;

pub trait ValueReader {
    fn read_number(&mut self, scalar_type: ScalarType) -> ParseResult<f64>;
    fn read_integer(&mut self, scalar_type: ScalarType) -> ParseResult<i64>;
    fn skip_values(&mut self, scalar_type: ScalarType, count: usize) -> ParseResult<()>;
    /// Advances to the start of the next row.
    fn end_row(&mut self) {}
}

#[derive(Clone, Copy, PartialEq)]
pub enum RowLayout {
    /// Each row is one line. Extra values at its end are ignored.
    OnePerLine,
    /// Line breaks are ordinary whitespace.
    FreeForm,
}

pub struct AsciiReader<'a> {
    pub cursor: Cursor<'a>,
    pub row_layout: RowLayout,
}

impl<'a> AsciiReader<'a> {
    /// Returns the cursor, on the line of the next value.
    #[inline]
    fn seek_value(&mut self) -> &mut Cursor<'a> {
        if self.row_layout == RowLayout::FreeForm {
            self.cursor.seek_token();
        }
        &mut self.cursor
    }
}

impl ValueReader for AsciiReader<'_> {
    #[inline]
    fn read_number(&mut self, _: ScalarType) -> ParseResult<f64> {
        self.seek_value().read_number()
    }

    #[inline]
    fn read_integer(&mut self, _: ScalarType) -> ParseResult<i64> {
        self.seek_value().read_integer()
    }

    fn skip_values(&mut self, _: ScalarType, count: usize) -> ParseResult<()> {
        for _ in 0..count {
            if self.seek_value().read_token().is_empty() {
                return Err(self.cursor.format_expected("another value"));
            }
        }
        Ok(())
    }

    #[inline]
    fn end_row(&mut self) {
        if self.row_layout == RowLayout::OnePerLine {
            self.cursor.read_line();
            self.cursor.seek_token();
        }
    }
}

pub struct BinaryReader<'a, const IS_BIG_ENDIAN: bool> {
    remaining: &'a [u8],
}

pub type LittleEndianReader<'a> = BinaryReader<'a, false>;
pub type BigEndianReader<'a> = BinaryReader<'a, true>;

#[cold]
fn format_truncation_error() -> String {
    "the file is truncated: it has fewer rows than its header declares".into()
}

impl<'a, const IS_BIG_ENDIAN: bool> BinaryReader<'a, IS_BIG_ENDIAN> {
    pub fn new(body: &'a [u8]) -> Self {
        Self { remaining: body }
    }

    /// Returns the bytes of the next value in little-endian order.
    #[inline(always)]
    fn read_bytes<const N: usize>(&mut self) -> ParseResult<[u8; N]> {
        let (&(mut bytes), remaining) =
            self.remaining.split_first_chunk::<N>().ok_or_else(format_truncation_error)?;
        self.remaining = remaining;
        if IS_BIG_ENDIAN {
            bytes.reverse();
        }
        Ok(bytes)
    }

    fn read_float_as_integer(&mut self, scalar_type: ScalarType) -> ParseResult<i64> {
        let value = self.read_number(scalar_type)?;
        if value.fract() != 0.0 {
            return Err(format!("the count or vertex index {value:?} is not an integer"));
        }
        Ok(value as i64)
    }
}

impl<const IS_BIG_ENDIAN: bool> ValueReader for BinaryReader<'_, IS_BIG_ENDIAN> {
    #[inline(always)]
    fn read_number(&mut self, scalar_type: ScalarType) -> ParseResult<f64> {
        Ok(match scalar_type {
            ScalarType::F32 => f32::from_le_bytes(self.read_bytes()?).into(),
            ScalarType::F64 => f64::from_le_bytes(self.read_bytes()?),
            _ => self.read_integer(scalar_type)? as f64,
        })
    }

    #[inline(always)]
    fn read_integer(&mut self, scalar_type: ScalarType) -> ParseResult<i64> {
        Ok(match scalar_type {
            ScalarType::I8 => i8::from_le_bytes(self.read_bytes()?).into(),
            ScalarType::U8 => u8::from_le_bytes(self.read_bytes()?).into(),
            ScalarType::I16 => i16::from_le_bytes(self.read_bytes()?).into(),
            ScalarType::U16 => u16::from_le_bytes(self.read_bytes()?).into(),
            ScalarType::I32 => i32::from_le_bytes(self.read_bytes()?).into(),
            ScalarType::U32 => u32::from_le_bytes(self.read_bytes()?).into(),
            ScalarType::I64 | ScalarType::U64 => i64::from_le_bytes(self.read_bytes()?),
            ScalarType::F32 | ScalarType::F64 => self.read_float_as_integer(scalar_type)?,
        })
    }

    #[inline]
    fn skip_values(&mut self, scalar_type: ScalarType, count: usize) -> ParseResult<()> {
        let byte_count = count.saturating_mul(scalar_type.byte_count());
        self.remaining = self.remaining.get(byte_count..).ok_or_else(format_truncation_error)?;
        Ok(())
    }
}
