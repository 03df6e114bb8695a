//! Sparse binary codes as lists of bit positions.

use rayon::prelude::*;

use crate::error::{Error, Result};

/// One sparse binary code for each local feature of a model.
///
/// A code is a set: its bits are kept in ascending order, whatever the input order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SparseCodes {
    bits: Vec<u32>,
    /// The end offset of each code in `bits`.
    ends: Vec<u32>,
}

impl SparseCodes {
    /// The maximum number of features of a model in one channel.
    pub const MAX_FEATURES: usize = 1 << 24;
    /// The maximum number of set bits in all of a model's codes in one channel.
    pub const MAX_SET_BITS: usize = 1 << 28;

    /// Returns an empty list of codes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns no codes, with memory reserved for `feature_count` codes of `bit_count` bits in all.
    pub fn with_capacity(feature_count: usize, bit_count: usize) -> Self {
        Self { bits: Vec::with_capacity(bit_count), ends: Vec::with_capacity(feature_count) }
    }

    /// Returns the codes of all `parts` in order, copied on every core.
    pub fn concatenate(parts: &[Self]) -> Result<Self> {
        let feature_count = parts.iter().map(Self::len).sum();
        let bit_count = parts.iter().map(|part| part.bits.len()).sum();
        if feature_count > Self::MAX_FEATURES || bit_count > Self::MAX_SET_BITS {
            return Err(size_limit_error(feature_count, bit_count));
        }
        let mut codes = Self { bits: vec![0; bit_count], ends: vec![0; feature_count] };
        let mut remaining_bits = &mut codes.bits[..];
        let mut remaining_ends = &mut codes.ends[..];
        let mut jobs = Vec::with_capacity(parts.len());
        for part in parts {
            let offset = (bit_count - remaining_bits.len()) as u32;
            let bits = remaining_bits.split_off_mut(..part.bits.len()).unwrap_or_default();
            let ends = remaining_ends.split_off_mut(..part.len()).unwrap_or_default();
            jobs.push((part, offset, bits, ends));
        }
        jobs.into_par_iter().for_each(|(part, offset, bits, ends)| {
            bits.copy_from_slice(&part.bits);
            ends.iter_mut().zip(&part.ends).for_each(|(end, part_end)| *end = offset + part_end);
        });
        Ok(codes)
    }

    /// Collects codes, each a list of bit positions.
    ///
    /// ```
    /// let codes = shapedb::SparseCodes::from_rows([[9, 4, 1], [2, 3, 5]])?;
    /// assert_eq!(codes.get(0), Some(&[1, 4, 9][..]));
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn from_rows<R: AsRef<[u32]>>(rows: impl IntoIterator<Item = R>) -> Result<Self> {
        let mut codes = Self::new();
        rows.into_iter().try_for_each(|row| codes.push(row.as_ref()))?;
        Ok(codes)
    }

    /// Collects the rows of a matrix that is `width` wide, with -1 where a code is shorter.
    pub fn from_padded<T: Copy + Into<i64>>(matrix: &[T], width: usize) -> Result<Self> {
        let rows = matrix.chunks(width.max(1));
        let mut codes = Self::with_capacity(rows.len(), matrix.len());
        let mut code = Vec::with_capacity(width.min(matrix.len()));
        let to_bit = |value: T| u32::try_from(value.into());
        for row in rows {
            // The usual code, of three bits without padding, needs no buffer.
            if let [a, b, c] = *row
                && let (Ok(a), Ok(b), Ok(c)) = (to_bit(a), to_bit(b), to_bit(c))
            {
                codes.push(&[a, b, c])?;
                continue;
            }
            code.clear();
            for &value in row.iter().filter(|&&value| value.into() != -1) {
                code.push(to_bit(value).map_err(|_| {
                    Error::invalid("codes", format!("bit {} is out of range", value.into()))
                })?);
            }
            codes.push(&code)?;
        }
        Ok(codes)
    }

    /// Appends one feature's code, which may be empty. A repeated bit is an error.
    #[inline]
    pub fn push(&mut self, code: &[u32]) -> Result<()> {
        let start = self.bits.len();
        if self.len() == Self::MAX_FEATURES || start + code.len() > Self::MAX_SET_BITS {
            return Err(size_limit_error(self.len() + 1, start + code.len()));
        }
        match *code {
            // The usual length, sorted without a branch.
            [a, b, c] => {
                let low = a.min(b);
                let high = a.max(b);
                self.bits.extend([low.min(c), high.min(c).max(low), high.max(c)]);
            }
            _ => {
                self.bits.extend_from_slice(code);
                self.bits[start..].sort_unstable();
            }
        }
        if let Some(pair) = self.bits[start..].windows(2).find(|pair| pair[0] == pair[1]) {
            let reason = format!("feature {} repeats bit {}", self.len(), pair[0]);
            self.bits.truncate(start);
            return Err(Error::invalid("codes", reason));
        }
        self.ends.push(self.bits.len() as u32);
        Ok(())
    }

    /// The number of features.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no features.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// One feature's bit positions, in ascending order.
    #[inline]
    pub fn get(&self, feature: usize) -> Option<&[u32]> {
        (feature < self.len()).then(|| self.get_code(feature))
    }

    /// Every feature's bit positions, in feature order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> + Clone {
        (0..self.len()).map(|feature| self.get_code(feature))
    }

    /// The bit positions of all codes, one code after another.
    pub fn flat(&self) -> &[u32] {
        &self.bits
    }

    /// Takes the bits of all codes and the end offset of each. Returns `None` unless the offsets
    /// partition `bits` into strictly ascending codes.
    pub(crate) fn from_parts(bits: Vec<u32>, ends: Vec<u32>) -> Option<Self> {
        // Every descent between adjacent bits must be at a boundary between two codes.
        let descent_count = bits.iter().zip(bits.iter().skip(1)).filter(|(a, b)| a >= b).count();
        let mut boundary_descent_count = 0;
        let mut start = 0;
        for &end in &ends {
            let end = end as usize;
            let is_descent = start < end && end < bits.len() && bits[end - 1] >= bits[end];
            boundary_descent_count += usize::from(is_descent);
            start = end;
        }
        let is_valid =
            descent_count == boundary_descent_count && start == bits.len() && ends.is_sorted();
        is_valid.then_some(Self { bits, ends })
    }

    /// Returns the codes at `feature_indices`, with the strictly increasing `remap` applied to
    /// each bit.
    pub(super) fn gather_and_remap(
        &self,
        feature_indices: &[u32],
        remap: impl Fn(u32) -> u32,
    ) -> Self {
        let mut gathered = Self::new();
        for &index in feature_indices {
            gathered.bits.extend(self.get_code(index as usize).iter().map(|&bit| remap(bit)));
            gathered.ends.push(gathered.bits.len() as u32);
        }
        gathered
    }

    /// Returns the code at `feature_index`, which must be in range.
    #[inline]
    pub(crate) fn get_code(&self, feature_index: usize) -> &[u32] {
        self.get_run(feature_index, 1)
    }

    /// Returns the concatenated codes of `feature_count` consecutive features.
    #[inline]
    pub(super) fn get_run(&self, first_feature: usize, feature_count: usize) -> &[u32] {
        debug_assert!(feature_count > 0);
        let start = first_feature.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bits[start as usize..self.ends[first_feature + feature_count - 1] as usize]
    }
}

#[cold]
fn size_limit_error(feature_count: usize, bit_count: usize) -> Error {
    let reason = format!(
        "{feature_count} features with {bit_count} set bits exceed the maximum of {} features or \
         {} set bits in a model",
        SparseCodes::MAX_FEATURES,
        SparseCodes::MAX_SET_BITS,
    );
    Error::invalid("codes", reason)
}
