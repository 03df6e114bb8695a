//! Serialization of codebooks. `format.md` specifies the bytes.

use bytemuck::{Pod, cast_slice, pod_read_unaligned};
use bytes::Bytes;

use super::landmarks::LandmarkTree;
use super::model::{Codebook, EncoderWeights};
use super::options::{Encoder, MAX_DIMENSIONS, MAX_INPUTS, MAX_K, MAX_UNITS};
use super::tree::TwoLevelTree;
use super::whitening::Whitening;
use crate::device::quantize::are_units_in_range;
use crate::error::{Error, Result};
use crate::kernel::SimdLevel;
use crate::kernel::activate::{GROUP_SIZE, QuantizedMatrix, UnitQuads};
use crate::kernel::aligned::{ALIGNMENT, concatenate_aligned, copy_aligned};
use crate::kernel::product::PANEL_WIDTH;

const _: () = assert!(cfg!(target_endian = "little"), "codebooks are read without conversion");

const MAGIC: [u8; 8] = *b"SHAPECBK";
const VERSION: u32 = 1;

#[derive(Clone, Copy, Default, Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u32,
    encoder: u32,
    input_count: u32,
    dimensions: u32,
    unit_count: u32,
    k: u32,
    leaf_count: u32,
    tree_group_count: u32,
    probe_count: u32,
    reserved: [u32; 5],
}

impl Header {
    /// Sets the counts of `tree`, and returns its sections.
    fn describe_tree<'a>(&mut self, tree: &'a TwoLevelTree) -> [&'a [u8]; 3] {
        let leaf_offsets: &[u32] = cast_slice(&tree.leaf_offsets);
        self.leaf_count = leaf_offsets.len() as u32 - 1;
        self.tree_group_count = leaf_offsets[leaf_offsets.len() - 1];
        self.probe_count = tree.probe_count as u32;
        [&tree.centroids, &tree.leaf_offsets, &tree.vectors]
    }
}

impl Codebook {
    /// Serializes the codebook.
    pub fn to_bytes(&self) -> Bytes {
        let mut header = Header {
            magic: MAGIC,
            version: VERSION,
            encoder: self.encoder() as u32,
            input_count: self.whitening.input_count as u32,
            dimensions: self.whitening.dimensions as u32,
            unit_count: self.unit_count as u32,
            k: self.k as u32,
            ..Header::default()
        };
        let weight_sections: Vec<&[u8]> = match &self.weights {
            EncoderWeights::Units(bytes) | EncoderWeights::Bag(bytes) => vec![bytes],
            EncoderWeights::UnitTree(tree) => header.describe_tree(tree).to_vec(),
            EncoderWeights::Landmarks(LandmarkTree { tree, codes }) => {
                [&header.describe_tree(tree)[..], &[codes]].concat()
            }
        };
        let mut sections =
            vec![bytemuck::bytes_of(&header), &self.whitening.mean, &self.whitening.panels];
        sections.extend(weight_sections);
        concatenate_aligned(&sections)
    }

    /// Validates and deserializes the output of [`Codebook::to_bytes`]. `bytes` is copied only if
    /// its address is not a multiple of 64.
    ///
    /// ```no_run
    /// let bytes = std::fs::read("codebook.bin")?;
    /// let codebook = shapedb::codebook::Codebook::from_bytes(bytes.into())?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_bytes(bytes: Bytes) -> Result<Self> {
        SimdLevel::check_environment()?;
        let mut reader = SectionReader::new(bytes);
        let header = reader.read_header()?;
        let whitening = reader.read_whitening(header.input_count, header.dimensions)?;
        let unit_count = check_count("unit count", header.unit_count, MAX_UNITS)?;
        let k = check_count("k", header.k, MAX_K.min(unit_count))?;
        let quad_count = whitening.dimensions.div_ceil(4);
        let weights = match Encoder::ALL.get(header.encoder as usize) {
            Some(Encoder::Ssb) => EncoderWeights::Units(reader.read_units(unit_count, quad_count)?),
            Some(Encoder::Fssb) => {
                EncoderWeights::Landmarks(reader.read_landmark_tree(&header, quad_count)?)
            }
            Some(Encoder::Hssb) => {
                EncoderWeights::UnitTree(reader.read_unit_tree(&header, quad_count)?)
            }
            Some(Encoder::Bag) => {
                let column_count = unit_count.next_multiple_of(PANEL_WIDTH);
                EncoderWeights::Bag(reader.read_floats(whitening.dimensions + 1, column_count)?)
            }
            None => return Err(format_error(format!("encoder {} is unknown", header.encoder))),
        };
        if !reader.remaining.is_empty() {
            let byte_count = reader.remaining.len();
            return Err(format_error(format!("{byte_count} other bytes follow the last section")));
        }
        Ok(Self { whitening, unit_count, k, weights, gpu_units: None })
    }
}

impl Whitening {
    /// Serializes the map: the lengths of its input and output as `u32`, then its two sections of a
    /// codebook.
    pub fn to_bytes(&self) -> Bytes {
        let header = [self.input_count as u32, self.dimensions as u32];
        concatenate_aligned(&[cast_slice(&header), &self.mean, &self.panels])
    }

    /// Deserializes the output of [`Whitening::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut reader = SectionReader::new(copy_aligned(bytes));
        let [input_count, dimensions] = pod_read_unaligned(&reader.read_matrix::<u32>(1, 2)?);
        reader.read_whitening(input_count, dimensions)
    }
}

/// Splits serialized bytes into sections, which are each padded to [`ALIGNMENT`].
struct SectionReader {
    remaining: Bytes,
}

impl SectionReader {
    fn new(bytes: Bytes) -> Self {
        let is_aligned = bytes.as_ptr().addr().is_multiple_of(ALIGNMENT);
        Self { remaining: if is_aligned { bytes } else { copy_aligned(&bytes) } }
    }

    /// Returns the next section, which is a matrix of `T`.
    fn read_matrix<T>(&mut self, row_count: usize, column_count: usize) -> Result<Bytes> {
        let length = row_count.saturating_mul(column_count).saturating_mul(size_of::<T>());
        let available = self.remaining.len();
        match length.checked_next_multiple_of(ALIGNMENT) {
            Some(padded_length) if padded_length <= available => {
                Ok(self.remaining.split_to(padded_length).slice(..length))
            }
            _ => Err(format_error(format!(
                "the data is truncated: {available} bytes remain for a section of {length} bytes \
                 and its padding"
            ))),
        }
    }

    fn read_header(&mut self) -> Result<Header> {
        let header: Header = pod_read_unaligned(&self.read_matrix::<Header>(1, 1)?);
        if header.magic != MAGIC {
            let magic = header.magic.escape_ascii();
            return Err(format_error(format!(
                "the data is not a codebook: it starts with \"{magic}\""
            )));
        }
        if header.version != VERSION {
            return Err(format_error(format!(
                "format version {} is not supported; this build reads version {VERSION}",
                header.version
            )));
        }
        Ok(header)
    }

    fn read_floats(&mut self, row_count: usize, column_count: usize) -> Result<Bytes> {
        let section = self.read_matrix::<f32>(row_count, column_count)?;
        let values: &[f32] = cast_slice(&section);
        // `fold` vectorizes, which the short-circuiting `all` does not.
        if !values.iter().fold(true, |is_finite, value| is_finite & value.is_finite()) {
            return Err(format_error("a matrix has a value that is not finite"));
        }
        Ok(section)
    }

    fn read_units(&mut self, unit_count: usize, quad_count: usize) -> Result<Bytes> {
        let section = self.read_matrix::<UnitQuads>(unit_count.div_ceil(GROUP_SIZE), quad_count)?;
        check_units(&section, quad_count)?;
        Ok(section)
    }

    fn read_whitening(&mut self, input_count: u32, dimensions: u32) -> Result<Whitening> {
        let input_count = check_count("input length", input_count, MAX_INPUTS)?;
        let dimensions =
            check_count("dimension count", dimensions, MAX_DIMENSIONS.min(input_count))?;
        let mean = self.read_floats(1, input_count)?;
        let panels = self.read_floats(input_count, dimensions.next_multiple_of(PANEL_WIDTH))?;
        Ok(Whitening { input_count, dimensions, mean, panels })
    }

    /// The landmarks and their codes are not validated here. Corrupted landmarks cannot cause an
    /// access outside the tree, and a code is checked when it is used.
    fn read_landmark_tree(&mut self, header: &Header, quad_count: usize) -> Result<LandmarkTree> {
        let tree = self.read_tree(header, quad_count)?;
        let group_length = GROUP_SIZE * (header.k as usize + 1);
        let codes = self.read_matrix::<u16>(header.tree_group_count as usize, group_length)?;
        Ok(LandmarkTree { tree, codes })
    }

    fn read_unit_tree(&mut self, header: &Header, quad_count: usize) -> Result<TwoLevelTree> {
        let Header { unit_count, tree_group_count, .. } = *header;
        if tree_group_count != unit_count.div_ceil(GROUP_SIZE as u32) {
            let reason = format!("the tree has {tree_group_count} groups for {unit_count} units");
            return Err(format_error(reason));
        }
        let tree = self.read_tree(header, quad_count)?;
        check_units(&tree.vectors, quad_count)?;
        Ok(tree)
    }

    fn read_tree(&mut self, header: &Header, quad_count: usize) -> Result<TwoLevelTree> {
        let leaf_count = check_count("leaf count", header.leaf_count, MAX_UNITS)?;
        let group_count = header.tree_group_count as usize;
        let tree = TwoLevelTree {
            probe_count: check_count("probe count", header.probe_count, MAX_K.min(leaf_count))?,
            centroids: self.read_units(leaf_count, quad_count)?,
            leaf_offsets: self.read_matrix::<u32>(1, leaf_count + 1)?,
            vectors: self.read_matrix::<UnitQuads>(group_count, quad_count)?,
        };
        let leaf_offsets: &[u32] = cast_slice(&tree.leaf_offsets);
        if !leaf_offsets.is_sorted() || leaf_offsets[leaf_count] != header.tree_group_count {
            let reason = format!("the leaf offsets do not ascend to the group count {group_count}");
            return Err(format_error(reason));
        }
        Ok(tree)
    }
}

fn check_units(section: &[u8], quad_count: usize) -> Result<()> {
    if are_units_in_range(QuantizedMatrix { groups: cast_slice(section), quad_count }) {
        return Ok(());
    }
    Err(format_error("a unit has a weight or a norm that is out of range"))
}

/// Returns the header field `name` as `usize`, if it is from 1 to `max_value`.
fn check_count(name: &str, value: u32, max_value: usize) -> Result<usize> {
    let value = value as usize;
    if !(1..=max_value).contains(&value) {
        return Err(format_error(format!("{name} is {value}, but must be from 1 to {max_value}")));
    }
    Ok(value)
}

fn format_error(reason: impl ToString) -> Error {
    Error::invalid("codebook", reason)
}
