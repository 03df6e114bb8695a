//! One model's entry in a segment: its key, its attributes, and where its bulk data lies.

use std::collections::BTreeMap;

use super::directory::FileKind;
use super::encoding::{ByteReader, ByteWriter};
use crate::codes::{Attributes, Value};
use crate::error::Result;

/// A channel's identifier in records and postings. Retraining the channel preserves it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChannelId(pub u32);

/// A byte range in a data file. File 0 means that the extent is absent.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize,
)]
pub(crate) struct Extent {
    pub file: u64,
    pub offset: u64,
    pub length: u64,
}

impl Extent {
    pub fn exists(self) -> bool {
        self.file != 0
    }

    fn encode(self, output: &mut Vec<u8>) {
        [self.file, self.offset, self.length]
            .into_iter()
            .for_each(|field| output.write_varint(field));
    }

    #[inline]
    fn decode(input: &mut ByteReader<'_>) -> Result<Self> {
        Ok(Self {
            file: input.read_varint()?,
            offset: input.read_varint()?,
            length: input.read_varint()?,
        })
    }
}

/// A model's features in one channel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CodesEntry {
    pub channel: ChannelId,
    pub feature_count: u64,
    pub histogram: Extent,
    pub codes: Extent,
    pub anchors: Extent,
}

/// A named region.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RegionEntry {
    pub channel: ChannelId,
    pub shape: Extent,
    /// None while the region is stale.
    pub histogram: Extent,
}

/// A record, decoded to be read in full or changed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub key: String,
    pub codes: Vec<CodesEntry>,
    pub attributes: Attributes,
    pub blobs: BTreeMap<String, Extent>,
    pub regions: BTreeMap<String, RegionEntry>,
}

impl Record {
    pub fn get_codes_entry(&self, channel: ChannelId) -> Option<&CodesEntry> {
        self.codes.iter().find(|entry| entry.channel == channel)
    }

    /// Every extent that exists, with the kind of file that it belongs in.
    pub fn extents(&mut self) -> impl Iterator<Item = (FileKind, &mut Extent)> {
        let codes = self
            .codes
            .iter_mut()
            .flat_map(|entry| [&mut entry.histogram, &mut entry.codes, &mut entry.anchors]);
        let regions =
            self.regions.values_mut().flat_map(|entry| [&mut entry.shape, &mut entry.histogram]);
        (codes.chain(regions).map(|extent| (FileKind::Segment, extent)))
            .chain(self.blobs.values_mut().map(|extent| (FileKind::Blobs, extent)))
            .filter(|(_, extent)| extent.exists())
    }

    pub(super) fn encode(&self, output: &mut Vec<u8>) {
        let mut codes = Vec::new();
        let mut blobs = Vec::new();
        let mut regions = Vec::new();
        for entry in &self.codes {
            codes.write_varint(entry.channel.0.into());
            codes.write_varint(entry.feature_count);
            [entry.histogram, entry.codes, entry.anchors]
                .iter()
                .for_each(|extent| extent.encode(&mut codes));
        }
        for (name, extent) in &self.blobs {
            blobs.write_bytes(name.as_bytes());
            extent.encode(&mut blobs);
        }
        for (name, entry) in &self.regions {
            regions.write_bytes(name.as_bytes());
            regions.write_varint(entry.channel.0.into());
            [entry.shape, entry.histogram].iter().for_each(|extent| extent.encode(&mut regions));
        }
        let attributes = pack_attributes(&self.attributes);
        for section in [self.key.as_bytes(), &codes, &attributes, &blobs, &regions] {
            output.write_bytes(section);
        }
    }
}

/// An attribute's value, in place.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ValueView<'a> {
    Text(&'a str),
    Number(f64),
}

/// A record in place, for searches, which need one field of many records.
#[derive(Clone, Copy)]
pub(crate) struct RecordView<'a> {
    pub key: &'a str,
    codes: ByteReader<'a>,
    attributes: ByteReader<'a>,
    blobs: ByteReader<'a>,
    regions: ByteReader<'a>,
}

impl<'a> RecordView<'a> {
    #[inline]
    pub(super) fn new(mut input: ByteReader<'a>) -> Result<Self> {
        Ok(Self {
            key: input.read_text()?,
            codes: input.read_section()?,
            attributes: input.read_section()?,
            blobs: input.read_section()?,
            regions: input.read_section()?,
        })
    }

    /// Where the whole-model histogram in a channel lies; none if the model lacks the channel.
    pub fn locate_histogram(&self, channel: ChannelId) -> Result<Extent> {
        Ok(self.find_codes(channel)?.map(|entry| entry.histogram).unwrap_or_default())
    }

    pub fn find_codes(&self, channel: ChannelId) -> Result<Option<CodesEntry>> {
        let mut input = self.codes;
        while !input.remaining.is_empty() {
            let entry = decode_codes_entry(&mut input)?;
            if entry.channel == channel {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    pub fn find_attribute(&self, name: &str) -> Result<Option<ValueView<'a>>> {
        let mut input = self.attributes;
        while !input.remaining.is_empty() {
            let stored_name = input.read_bytes()?;
            let value = decode_value(&mut input)?;
            if stored_name == name.as_bytes() {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    pub fn find_blob(&self, name: &str) -> Result<Option<Extent>> {
        let mut input = self.blobs;
        while !input.remaining.is_empty() {
            let stored_name = input.read_bytes()?;
            let extent = Extent::decode(&mut input)?;
            if stored_name == name.as_bytes() {
                return Ok(Some(extent));
            }
        }
        Ok(None)
    }

    /// The named regions, by name.
    pub fn read_regions(&self) -> Result<Vec<(&'a str, RegionEntry)>> {
        self.regions.read_to_end(decode_region_entry)
    }

    pub fn decode(&self) -> Result<Record> {
        Ok(Record {
            key: self.key.to_owned(),
            codes: self.codes.read_to_end(decode_codes_entry)?,
            attributes: unpack_attributes(self.attributes)?,
            blobs: self
                .blobs
                .read_to_end(|input| Ok((input.read_text()?.to_owned(), Extent::decode(input)?)))?,
            regions: self
                .read_regions()?
                .into_iter()
                .map(|(name, entry)| (name.to_owned(), entry))
                .collect(),
        })
    }
}

fn decode_channel_id(input: &mut ByteReader<'_>) -> Result<ChannelId> {
    Ok(ChannelId(input.read_bounded_varint(u32::MAX as usize)? as u32))
}

fn decode_codes_entry(input: &mut ByteReader<'_>) -> Result<CodesEntry> {
    Ok(CodesEntry {
        channel: decode_channel_id(input)?,
        feature_count: input.read_bounded_varint(u32::MAX as usize)? as u64,
        histogram: Extent::decode(input)?,
        codes: Extent::decode(input)?,
        anchors: Extent::decode(input)?,
    })
}

fn decode_region_entry<'a>(input: &mut ByteReader<'a>) -> Result<(&'a str, RegionEntry)> {
    let name = input.read_text()?;
    let channel = decode_channel_id(input)?;
    Ok((
        name,
        RegionEntry { channel, shape: Extent::decode(input)?, histogram: Extent::decode(input)? },
    ))
}

fn decode_value<'a>(input: &mut ByteReader<'a>) -> Result<ValueView<'a>> {
    Ok(match input.read_bounded_varint(1)? {
        0 => ValueView::Text(input.read_text()?),
        _ => ValueView::Number(input.read_float()?),
    })
}

pub(super) fn pack_attributes(attributes: &Attributes) -> Vec<u8> {
    let mut output = Vec::new();
    for (name, value) in attributes {
        output.write_bytes(name.as_bytes());
        output.push(value.as_number().is_some().into());
        match value {
            Value::Text(text) => output.write_bytes(text.as_bytes()),
            Value::Number(number) => output.write_floats(&[*number]),
        }
    }
    output
}

pub(super) fn unpack_attributes(input: ByteReader<'_>) -> Result<Attributes> {
    input.read_to_end(|input| {
        let name = input.read_text()?.to_owned();
        Ok(match decode_value(input)? {
            ValueView::Text(text) => (name, text.into()),
            ValueView::Number(number) => (name, number.into()),
        })
    })
}
