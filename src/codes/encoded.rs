//! A model's codes with their anchors, and their histograms over regions.

use rayon::prelude::*;

use super::anchors::Anchors;
use super::bit_mask::{BLOCK_SIZE, iter_set_bits};
use super::histogram::Histogram;
use super::membership::FeatureBlock;
use super::region::{Region, RegionKind};
use super::region_index::RegionIndex;
use super::sparse::SparseCodes;
use crate::error::{Error, Result};
use crate::fork::run_fork_safe;

/// For fewer regions than this, building a [`RegionIndex`] costs more than it saves.
const MIN_REGIONS_FOR_INDEX: usize = 8;
/// The minimum number of regions in a parallel job, which amortizes its scratch buffers.
const MIN_REGIONS_PER_JOB: usize = 32;

/// One model's features in one channel: a code for each and, optionally, an anchor.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Encoded {
    codes: SparseCodes,
    anchors: Option<Anchors>,
}

impl From<SparseCodes> for Encoded {
    fn from(codes: SparseCodes) -> Self {
        Self { codes, anchors: None }
    }
}

impl Encoded {
    /// Pairs codes with one anchor each. Without anchors, only feature sets can be regions.
    pub fn new(codes: SparseCodes, anchors: Option<Anchors>) -> Result<Self> {
        match anchors.as_ref().map(Anchors::len) {
            Some(count) if count != codes.len() => {
                let reason = format!("there are {count} anchors for {} codes", codes.len());
                Err(Error::invalid("anchors", reason))
            }
            _ => Ok(Self { codes, anchors }),
        }
    }

    /// The codes.
    pub fn codes(&self) -> &SparseCodes {
        &self.codes
    }

    /// The anchors, if there are any.
    pub fn anchors(&self) -> Option<&Anchors> {
        self.anchors.as_ref()
    }

    /// Returns the indices of the features in `region`, in ascending order.
    pub fn select(&self, region: &Region) -> Result<Vec<u32>> {
        self.check_region(region)?;
        let feature_indices = Vec::from_iter(0..self.codes.len() as u32);
        let mut selected = Vec::new();
        for indices in feature_indices.chunks(BLOCK_SIZE) {
            let mask =
                FeatureBlock::new(indices, self.anchors()).compute_membership_mask(region)?;
            selected.extend(iter_set_bits(mask).map(|lane| indices[lane]));
        }
        Ok(selected)
    }

    /// Returns the histogram of the codes in `region`. A feature in an overlap counts once.
    ///
    /// ```
    /// use shapedb::{Anchors, Encoded, Region, SparseCodes};
    ///
    /// let anchors = Anchors::from_positions(&[[0.0, 0.0, 0.0], [5.0, 0.0, 0.0]])?;
    /// let model = Encoded::new(SparseCodes::from_rows([[1, 2], [2, 3]])?, Some(anchors))?;
    /// assert_eq!(model.sum(&Region::ball([0.0; 3], 1.0)?)?.bins(), [(1, 1), (2, 1)]);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn sum(&self, region: &Region) -> Result<Histogram> {
        let feature_indices = self.select(region)?;
        let bits = feature_indices.iter().flat_map(|&index| self.codes.get_code(index as usize));
        Ok(Histogram::from_bits(&bits.copied().collect::<Vec<_>>()))
    }

    /// Returns the histogram of each region, computed in parallel with one index of the anchors.
    pub fn sum_each(&self, regions: &[Region]) -> Result<Vec<Histogram>> {
        if regions.len() < MIN_REGIONS_FOR_INDEX {
            return regions.iter().map(|region| self.sum(region)).collect();
        }
        regions.iter().try_for_each(|region| self.check_region(region))?;
        let index = RegionIndex::new(&self.codes, self.anchors());
        let histograms = regions.par_iter().with_min_len(MIN_REGIONS_PER_JOB).map_init(
            || index.allocate_scratch(),
            |scratch, region| index.compute_histogram(region, scratch),
        );
        run_fork_safe(|| histograms.collect())
    }

    /// Fails if `region` exceeds its limits, or cannot be evaluated on these features.
    fn check_region(&self, region: &Region) -> Result<()> {
        region.kind()?;
        region.collect_leaves().into_iter().try_for_each(|leaf| self.check_leaf(leaf))
    }

    fn check_leaf(&self, leaf: &RegionKind) -> Result<()> {
        let feature_count = self.codes.len();
        let reason = match leaf {
            RegionKind::Features(set) => match set.max() {
                Some(index) if index as usize >= feature_count => {
                    format!(
                        "feature {index} is out of range: the model has {feature_count} features"
                    )
                }
                _ => return Ok(()),
            },
            _ if self.anchors.is_some() => return Ok(()),
            _ => "the codes have no anchors, which a ball, box or half-space requires".to_owned(),
        };
        Err(Error::invalid_region(reason))
    }
}
