//! The stored forms of codes, histograms, regions and channels.

use bytes::Bytes;
use roaring::RoaringBitmap;

use super::encoding::{ByteReader, ByteWriter, compute_bit_width};
use crate::codes::{Channel, GlobalPooling, Metric, Region, RegionKind, SparseCodes};
use crate::error::Result;
use crate::kernel::SimdLevel;
use crate::kernel::unpack::unpack_bins;

// The tag that starts each kind of region. From `UNION_TAG` on, a list of member regions follows.
const BALL_TAG: u64 = 0;
const BOX_TAG: u64 = 1;
const HALF_SPACE_TAG: u64 = 2;
const FEATURE_SET_TAG: u64 = 3;
const UNION_TAG: u64 = 4;
const INTERSECTION_TAG: u64 = 5;
const DIFFERENCE_TAG: u64 = 6;
const WHOLE_SUPPORT_TAG: u64 = 7;

pub(crate) fn pack_codes(codes: &SparseCodes) -> Vec<u8> {
    let lengths = || codes.iter().map(|code| code.len() as u32);
    let min_length = lengths().min().unwrap_or(0);
    let extra_length = || lengths().map(|length| length - min_length);
    let bits = || codes.flat().iter().copied();
    // At least one bit a position, so that a short input cannot claim a huge output.
    let extra_width = compute_bit_width(extra_length());
    let bit_width = compute_bit_width(bits()).max(1);
    let mut output = Vec::with_capacity(32 + 3 * codes.flat().len());
    for number in [codes.len() as u32, min_length, extra_width, bit_width] {
        output.write_varint(number.into());
    }
    output.write_packed(extra_width, extra_length());
    output.write_packed(bit_width, bits());
    output
}

pub(super) fn unpack_codes(mut input: ByteReader<'_>, channel: &Channel) -> Result<SparseCodes> {
    let feature_count = input.read_bounded_varint(SparseCodes::MAX_FEATURES)?;
    let min_length = input.read_bounded_varint(channel.bits() as usize)?;
    let extra_width = input.read_bounded_varint(32)?;
    let bit_width = input.read_bounded_varint(32)?;
    let level = SimdLevel::current();
    let mut set_bit_count = 0;
    let extra_lengths = input.read_packed(extra_width, feature_count)?.to_vec(level, feature_count);
    let ends = extra_lengths.into_iter().map(|extra_length| {
        set_bit_count += min_length + extra_length as usize;
        set_bit_count as u32
    });
    let ends = ends.collect();
    if set_bit_count > SparseCodes::MAX_SET_BITS || bit_width == 0 {
        return Err(input.malformed_error());
    }
    let bits = input.read_packed(bit_width, set_bit_count)?.to_vec(level, set_bit_count);
    let in_range = bits.iter().fold(0, |max_bit, &bit| bit.max(max_bit)) < channel.bits();
    SparseCodes::from_parts(bits, ends).filter(|_| in_range).ok_or_else(|| input.malformed_error())
}

pub(crate) fn pack_histogram(bins: &[(u32, u32)]) -> Vec<u8> {
    debug_assert!(bins.is_sorted_by(|left, right| left.0 < right.0));
    let compute_gap = |index: usize| {
        bins[index].0 - index.checked_sub(1).map_or(0, |previous| bins[previous].0 + 1)
    };
    let gaps = || (0..bins.len()).map(compute_gap);
    let counts = || bins.iter().map(|&(_, count)| count - 1);
    let gap_width = compute_bit_width(gaps());
    let count_width = compute_bit_width(counts());
    let mut output = Vec::with_capacity(32 + 3 * bins.len());
    for number in [bins.len() as u32, gap_width, count_width] {
        output.write_varint(number.into());
    }
    output.write_packed(gap_width, gaps());
    output.write_packed(count_width, counts());
    output
}

/// Replaces `bins`, so that a scan reuses one buffer.
pub(super) fn unpack_histogram(
    mut input: ByteReader<'_>,
    channel: &Channel,
    bins: &mut Vec<(u32, u32)>,
) -> Result<()> {
    // Touching every cache line at once lets their misses overlap.
    std::hint::black_box(
        input.remaining.iter().step_by(64).fold(0, |combined, byte| combined | byte),
    );
    let count = input.read_bounded_varint(channel.bits() as usize)?;
    let gap_width = input.read_bounded_varint(20)?;
    let count_width = input.read_bounded_varint(24)?;
    let packed = [input.read_packed(gap_width, count)?, input.read_packed(count_width, count)?];
    bins.resize(count, (0, 0));
    let end = unpack_bins(SimdLevel::current(), packed, bins);
    if end <= channel.bits().into() { Ok(()) } else { Err(input.malformed_error()) }
}

pub(crate) fn pack_region(region: &Region, output: &mut Vec<u8>) -> Result<()> {
    let mut write_primitive = |tag, floats: &[f64]| {
        output.write_varint(tag);
        output.write_floats(floats);
        Ok(())
    };
    let (tag, members) = match *region.kind()? {
        RegionKind::Ball { center: [x, y, z], radius } => {
            return write_primitive(BALL_TAG, &[x, y, z, radius]);
        }
        RegionKind::Box { origin, axes: [u, v, w], low, high } => {
            return write_primitive(BOX_TAG, [origin, u, v, w, low, high].as_flattened());
        }
        RegionKind::HalfSpace { normal: [x, y, z], offset } => {
            return write_primitive(HALF_SPACE_TAG, &[x, y, z, offset]);
        }
        RegionKind::Features(ref bitmap) => {
            output.write_varint(FEATURE_SET_TAG);
            output.write_bytes(&pack_bitmap(bitmap));
            return Ok(());
        }
        RegionKind::Union(ref members) => (UNION_TAG, &members[..]),
        RegionKind::Intersection(ref members) => (INTERSECTION_TAG, &members[..]),
        RegionKind::Difference(ref members) => (DIFFERENCE_TAG, &members[..]),
        RegionKind::WholeSupport(ref inner) => (WHOLE_SUPPORT_TAG, std::slice::from_ref(&**inner)),
    };
    output.write_varint(tag);
    output.write_varint(members.len() as u64);
    members.iter().try_for_each(|member| pack_region(member, output))
}

pub(super) fn unpack_region(input: &mut ByteReader<'_>, depth: usize) -> Result<Region> {
    let tag = input.read_varint()?;
    let mut members = Vec::new();
    if tag >= UNION_TAG && depth < Region::MAX_DEPTH {
        let count = input.read_varint()?;
        members = (0..count).map(|_| unpack_region(input, depth + 1)).collect::<Result<_>>()?;
    }
    let shape = match tag {
        BALL_TAG => RegionKind::Ball { center: input.read_point()?, radius: input.read_float()? },
        BOX_TAG => RegionKind::Box {
            origin: input.read_point()?,
            axes: [input.read_point()?, input.read_point()?, input.read_point()?],
            low: input.read_point()?,
            high: input.read_point()?,
        },
        HALF_SPACE_TAG => {
            RegionKind::HalfSpace { normal: input.read_point()?, offset: input.read_float()? }
        }
        FEATURE_SET_TAG => RegionKind::Features(unpack_bitmap(input.read_section()?)?),
        UNION_TAG => RegionKind::Union(members),
        INTERSECTION_TAG => RegionKind::Intersection(members),
        DIFFERENCE_TAG => RegionKind::Difference(members),
        WHOLE_SUPPORT_TAG if members.len() == 1 => {
            RegionKind::WholeSupport(Box::new(members.remove(0)))
        }
        _ => return Err(input.malformed_error()),
    };
    Region::new(shape).map_err(|_| input.malformed_error())
}

pub(super) fn pack_bitmap(bitmap: &RoaringBitmap) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(bitmap.serialized_size());
    bitmap.serialize_into(&mut bytes).expect("writing to a Vec cannot fail");
    bytes
}

pub(super) fn unpack_bitmap(input: ByteReader<'_>) -> Result<RoaringBitmap> {
    RoaringBitmap::deserialize_from(input.remaining).map_err(|_| input.malformed_error())
}

/// Everything but the name and the bit count, which the manifest holds, and the codebook.
pub(super) fn pack_channel(channel: &Channel) -> Vec<u8> {
    let (pooling_tag, min_radius) = match channel.global_pooling() {
        GlobalPooling::All => (0, 0.0),
        GlobalPooling::MinRadius(min_radius) => (1, min_radius),
        GlobalPooling::MinRadiusRatio(min_radius) => (2, min_radius),
    };
    let mut output = vec![u8::from(channel.metric() == Metric::Intersection), pooling_tag];
    output.write_varint(channel.global_feature_limit().into());
    output.push(channel.has_feature_postings().into());
    output.write_floats(&[min_radius, channel.weight()]);
    output.write_bytes(channel.recipe().as_bytes());
    output.write_floats(channel.bit_weights().unwrap_or_default());
    output
}

pub(super) fn unpack_channel(
    mut input: ByteReader<'_>,
    base_channel: Channel,
    codebook: Bytes,
) -> Result<Channel> {
    let metric = [Metric::Cosine, Metric::Intersection][input.read_bounded_varint(1)?];
    let pooling_tag = input.read_bounded_varint(2)?;
    let base_channel = base_channel
        .with_global_feature_limit(input.read_bounded_varint(u32::MAX as usize)? as u32);
    let base_channel = base_channel.with_feature_postings(input.read_bounded_varint(1)? == 1);
    let min_radius = input.read_float()?;
    let weight = input.read_float()?;
    let whole = [
        GlobalPooling::All,
        GlobalPooling::MinRadius(min_radius),
        GlobalPooling::MinRadiusRatio(min_radius),
    ][pooling_tag];
    let channel = base_channel.with_metric(metric).with_codebook(input.read_text()?, codebook);
    let weights: Vec<f64> = input.read_to_end(ByteReader::read_float)?;
    let channel =
        channel.with_global_pooling(whole).and_then(|channel| channel.with_weight(weight));
    channel
        .and_then(
            |channel| {
                if weights.is_empty() { Ok(channel) } else { channel.with_bit_weights(&weights) }
            },
        )
        .map_err(|_| input.malformed_error())
}
