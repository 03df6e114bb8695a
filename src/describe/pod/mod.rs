//! POD: the position and orientation distribution of the points in a ball (Furuya and Ohbuchi).
//!
//! The points are rotated into their principal axes, and their bounding box is divided into cells.
//! Each cell contributes its point count, the sum of its points' offsets from its center, and the
//! sum of their normals' outer products. The cells stretch with the box and cannot represent its
//! shape, so the box's two aspect ratios are appended.

mod grid;
#[cfg(test)]
mod tests;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::balls::{BallDescriptor, BallFeatures, NeighborhoodSampling, impl_descriptor_for_balls};
use super::descriptor::BuiltInDescriptor;
use super::neighborhood::{Ball, Neighborhood, ProgressivePointIndex};
use super::validation::validate_range;
use crate::codes::Frame;
use crate::error::{Error, Result};
use crate::kernel::SimdLevel;
use crate::kernel::lanes::{AlignedF32x16, LANES, Lanes, SimdKernel};
use crate::mesh::SurfacePoints;
use grid::{CellGrid, GridOptions, MAX_CELLS, compute_point_terms};

/// The descriptor of every preset. Invariant to translation, rotation, scale, reflection and winding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pod {
    /// The surface sample and the support of each feature.
    pub balls: NeighborhoodSampling,
    /// The number of cells along each principal axis, longest axis first.
    pub cells: [usize; 3],
    /// The minimum side of the box, in ball radii, so that a flat patch does not magnify noise.
    #[serde(rename = "thinnest")]
    pub min_box_thickness: f32,
    /// The weight of the offsets, which are measured in cells. The count has weight 1.
    pub offset_weight: f32,
    /// The weight of the normals' outer products.
    pub normal_weight: f32,
    /// The minimum radius of a feature in the whole-model histogram, as a fraction of the model's
    /// largest feature radius.
    #[serde(rename = "whole_radius")]
    pub min_global_radius_ratio: f64,
}

impl Default for Pod {
    fn default() -> Self {
        Self {
            // Doubling the points adds one point of mean average precision, and a third to the
            // indexing time.
            balls: NeighborhoodSampling {
                sample_count: 8192,
                min_neighbors: 128,
                ..NeighborhoodSampling::default()
            },
            cells: [4, 2, 2],
            min_box_thickness: 0.5,
            offset_weight: 1.5,
            normal_weight: 1.0,
            min_global_radius_ratio: 0.14,
        }
    }
}

impl Pod {
    fn validate(&self) -> Result<()> {
        let cell_count = self.cells.into_iter().fold(1, usize::saturating_mul);
        if !(1..=MAX_CELLS).contains(&cell_count) {
            let reason =
                format!("cells is {:?}, but the product must be from 1 to {MAX_CELLS}", self.cells);
            return Err(Error::invalid("recipe", reason));
        }
        validate_range("thinnest", self.min_box_thickness, 1e-3..=2.0)?;
        validate_range("offset_weight", self.offset_weight, 0.0..=1e3)?;
        validate_range("normal_weight", self.normal_weight, 0.0..=1e3)
    }
}

impl BuiltInDescriptor for Pod {
    const NAME: &'static str = "pod";
    const ALGORITHM_VERSION: u32 = 1;

    fn min_global_radius_ratio(&self) -> f64 {
        self.min_global_radius_ratio
    }
}

impl_descriptor_for_balls!(Pod);

impl BallDescriptor for Pod {
    fn balls(&self) -> &NeighborhoodSampling {
        &self.balls
    }

    fn describe_balls(&self, points: &SurfacePoints, balls: &[Ball]) -> Result<BallFeatures> {
        let PodFeatures { values, frames } = PodSurface::new(self, points)?.describe(balls);
        Ok(BallFeatures { values, frames })
    }
}

/// A surface sample, indexed for computing the POD feature of any ball.
pub(crate) struct PodSurface {
    grid_options: GridOptions,
    index: ProgressivePointIndex,
    /// The terms that each slot adds to its cell; zeros for padding slots.
    terms_by_slot: Vec<AlignedF32x16>,
}

/// The result of [`PodSurface::describe`], with one entry for each ball.
pub(crate) struct PodFeatures {
    pub values: Array2<f32>,
    pub frames: Vec<Frame>,
}

impl PodSurface {
    pub(crate) fn new(pod: &Pod, points: &SurfacePoints) -> Result<Self> {
        pod.validate()?;
        let index = ProgressivePointIndex::new(points, pod.balls.min_neighbors);
        let terms_by_slot = index
            .point_by_slot
            .iter()
            .map(|&point| match points.positions.get(point as usize) {
                Some(&position) => compute_point_terms(position, points.normals[point as usize]),
                None => AlignedF32x16::default(),
            })
            .collect();
        let grid_options = GridOptions {
            cells_per_axis: pod.cells,
            min_box_thickness: pod.min_box_thickness,
            offset_weight: pod.offset_weight,
            normal_weight: pod.normal_weight,
        };
        Ok(Self { grid_options, index, terms_by_slot })
    }

    /// Computes the feature of each ball. The feature of an empty ball is all zeros.
    pub(crate) fn describe(&self, balls: &[Ball]) -> PodFeatures {
        self.describe_with_simd_level(SimdLevel::current(), balls)
    }

    fn describe_with_simd_level(&self, level: SimdLevel, balls: &[Ball]) -> PodFeatures {
        level.run(PodKernel { surface: self, level, balls })
    }
}

struct PodKernel<'a> {
    surface: &'a PodSurface,
    level: SimdLevel,
    balls: &'a [Ball],
}

impl SimdKernel for PodKernel<'_> {
    type Output = PodFeatures;

    #[inline(always)]
    fn run<L: Lanes>(self) -> PodFeatures {
        let Self { surface, level, balls } = self;
        let mut grid = CellGrid::new(&surface.grid_options, &surface.terms_by_slot);
        let mut values = Array2::zeros((balls.len(), grid.feature_length()));
        let mut frames = Vec::with_capacity(balls.len());
        let mut neighborhoods: [Neighborhood; LANES] = Default::default();
        let mut rows = values.rows_mut().into_iter().filter_map(|row| row.into_slice());
        for batch in balls.chunks(LANES) {
            let batch_frames =
                surface.index.find_neighborhoods_and_frames::<L>(level, batch, &mut neighborhoods);
            for ((lane, &ball), row) in batch.iter().enumerate().zip(&mut rows) {
                let neighborhood = &neighborhoods[lane];
                let frame = batch_frames[lane];
                if neighborhood.point_count > 0 {
                    grid.compute_feature::<L>(ball, neighborhood, &frame, row);
                }
                frames.push(frame);
            }
        }
        PodFeatures { values, frames }
    }
}
