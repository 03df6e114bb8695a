//! Checking that a segment's postings agree with its histograms.

use super::build::list_histogram_extents;
use super::features::verify_feature_tables;
use super::layout::{Postings, RowKind, Stripe, decode_sparse_postings};
use super::levels::Levels;
use crate::error::Result;
use crate::kernel::scan::{BLOCK_ROWS, locate_nibble};
use crate::random::Random;
use crate::storage::segment::Segment;
use crate::storage::version::Version;

/// Checks that the postings hold the levels and scale of every live histogram, and nothing else for
/// it.
pub(in crate::storage) fn check_postings(version: &Version, segment: &Segment) -> Result<()> {
    let Some(file) = &segment.postings else { return Ok(()) };
    let mismatch_error = || file.corruption_error("the postings disagree with the codes");
    let mut bins = Vec::new();
    for (id, channel) in version.iter_channels() {
        if channel.has_feature_postings() && !verify_feature_tables(version, segment, id)? {
            return Err(mismatch_error());
        }
        for row_kind in [RowKind::Models, RowKind::Regions] {
            let mut histograms = list_histogram_extents(segment, id, row_kind)?;
            for stripe in segment.read_stripes(id, row_kind)?.unwrap_or_default() {
                let levels = Levels::new(channel, stripe.header.level_upper_bounds);
                let row_count = stripe.read_row_scales()?.iter().zip(compute_row_digests(&stripe)?);
                for (histogram, (&scale, digest)) in
                    histograms[stripe.row_range()].iter_mut().zip(row_count)
                {
                    version.read_histogram(*histogram, channel, &mut bins)?;
                    let has_same_scale = levels.round_up(&mut bins) == scale;
                    let hashes = bins.iter().map(|&(bit, level)| hash_posting(bit, level as usize));
                    let matches_postings =
                        has_same_scale && hashes.fold(0, u64::wrapping_add) == digest;
                    if std::mem::take(histogram).exists() && !matches_postings {
                        return Err(mismatch_error());
                    }
                }
            }
            if histograms.iter().any(|histogram| histogram.exists()) {
                return Err(mismatch_error());
            }
        }
    }
    Ok(())
}

/// For each row, a hash of its postings that does not depend on their order.
fn compute_row_digests(stripe: &Stripe<'_>) -> Result<Vec<u64>> {
    let mut digests = vec![0u64; stripe.row_range().len()];
    let lists = stripe.read_list_entries()?;
    if !lists.is_sorted_by(|a, b| a.bit < b.bit) {
        return Err(stripe.file.corruption_error("the posting lists are out of order"));
    }
    for list in lists {
        let hashes: [u64; 16] = std::array::from_fn(|level| hash_posting(list.bit, level));
        let mut add_posting = |(row, level): (usize, usize)| {
            digests.get_mut(row).map(|digest| *digest = digest.wrapping_add(hashes[level]))
        };
        let in_range = match stripe.read_postings(list)? {
            Postings::Sparse(postings) => {
                decode_sparse_postings(postings).try_for_each(add_posting)
            }
            Postings::Dense(blocks) => (0..stripe.row_range().len()).try_for_each(|row| {
                let (byte, shift) = locate_nibble(row);
                add_posting((row, usize::from(blocks[row / BLOCK_ROWS][byte] >> shift & 15)))
            }),
        };
        in_range.ok_or_else(|| stripe.file.corruption_error("a posting is past the last row"))?;
    }
    Ok(digests)
}

fn hash_posting(bit: u32, level: usize) -> u64 {
    if level == 0 { 0 } else { Random::new(u64::from(bit) << 8 | level as u64).next_u64() }
}
