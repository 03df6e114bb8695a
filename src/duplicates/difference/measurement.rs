//! Measuring the deviation and the changed area of two registered surfaces.
//!
//! Each surface is divided into cells, and the cells along the border of a change are divided
//! further. Every triangle has a cell, so the wall of a hole of any size is found, and leads the
//! subdivision to the disc that the hole removed from a large face.

use glam::Vec3;
use kiddo::{ImmutableKdTree, SquaredEuclidean};
use rayon::prelude::*;

use super::cells::{Cell, divide_surface};
use super::matching::{MatchState, Matcher, PointMatch};
use super::sampled_surface::SampledSurface;
use crate::geometry::Similarity;

/// The cells that one thread matches at a time.
const BATCH_SIZE: usize = 4096;
/// A cell may contain a border if a change is within this many of its radii.
const BORDER_RADII: f32 = 1.5;
/// A marginal cell belongs to a change within this many of the matcher's margins.
const MARGINAL_RANGE: f32 = 1.2;
/// The cells of each of two kinds that the search for the largest deviation follows, and its depth.
const BEAM_WIDTH: usize = 16;
const BEAM_DEPTH: usize = 7;
/// In [`Measurement::dissimilarity`], a shared point this far from the other surface, as a fraction
/// of the RMS radius, counts as much as a changed one.
const DISSIMILAR_DISTANCE: f64 = 0.01;

/// How finely a surface is divided.
#[derive(Clone, Copy)]
pub(in crate::duplicates) struct Resolution {
    cell_count: usize,
    round_count: usize,
    /// The cells of each surface that one round divides.
    split_count: usize,
}

impl Resolution {
    /// Measures areas to about 1%.
    pub const FINE: Self = Self { cell_count: 8192, round_count: 8, split_count: 600 };
    /// Suffices for the largest deviation, and for ranking.
    pub const COARSE: Self = Self { cell_count: 768, round_count: 3, split_count: 96 };
}

pub(in crate::duplicates) struct MeasuredCell {
    pub cell: Cell,
    pub point_match: PointMatch,
}

/// One surface, in its own local units.
pub(in crate::duplicates) struct MeasuredSurface {
    pub cells: Vec<MeasuredCell>,
}

/// The moving and the fixed surface. Lengths and areas are in the fixed one's local units.
pub(in crate::duplicates) struct Measurement {
    /// From the moving surface's local coordinates to the fixed one's.
    pub pose: Similarity,
    pub surfaces: [MeasuredSurface; 2],
    pub areas: [f64; 2],
    pub changed_areas: [f64; 2],
    pub max_deviation: f64,
    pub rms_deviation: f64,
    /// Half of the smaller surface lies within this distance of the other.
    pub median_deviation: f64,
    /// From 0 to 1: the fraction of the area that has changed, and a little for each distance.
    pub dissimilarity: f64,
}

/// The changed points of both surfaces, in the local coordinates of one.
struct ChangedPoints {
    tree: ImmutableKdTree<f32, 3>,
    bounds: [Vec3; 2],
}

impl Measurement {
    pub fn compute(
        surfaces: [&SampledSurface<'_>; 2],
        pose: Similarity,
        resolution: Resolution,
    ) -> Self {
        let matchers = Matcher::create_pair(surfaces, pose);
        let mut measured = matchers.each_ref().map(|matcher| {
            let cells = divide_surface(&matcher.source.prepared, resolution.cell_count);
            MeasuredSurface { cells: match_cells(matcher, &cells) }
        });
        for round in 0..=resolution.round_count {
            let changes = [0, 1].map(|side| ChangedPoints::collect(&measured, &matchers, side));
            for ((surface, matcher), changes) in measured.iter_mut().zip(&matchers).zip(changes) {
                match changes {
                    Some(changes) if round == resolution.round_count => {
                        surface.resolve_marginal_cells(matcher, &changes);
                    }
                    Some(changes) => {
                        surface.split_borders(matcher, &changes, resolution.split_count)
                    }
                    None => {}
                }
            }
        }
        Self::integrate(measured, &matchers)
    }

    fn integrate(surfaces: [MeasuredSurface; 2], matchers: &[Matcher<'_>; 2]) -> Self {
        let pose = matchers[0].pose;
        let radius = f64::from(matchers[1].source.get_radius());
        let mut areas = [0.0; 2];
        let mut changed_areas = [0.0; 2];
        let mut max_deviation = 0.0f64;
        let mut squared_sum = 0.0;
        let mut dissimilar_area = 0.0;
        for (side, scale) in [pose.scale, 1.0].into_iter().enumerate() {
            for measured in &surfaces[side].cells {
                let area = f64::from(measured.cell.area) * scale * scale;
                let distance = f64::from(measured.point_match.distance) * scale;
                areas[side] += area;
                squared_sum += area * distance * distance;
                let relative_distance = distance / radius;
                let weight = if measured.is_changed() {
                    changed_areas[side] += area;
                    1.0
                } else {
                    (relative_distance / DISSIMILAR_DISTANCE).min(1.0)
                };
                dissimilar_area += area * (weight + relative_distance.min(1.0)) / 2.0;
            }
            let max_distance = surfaces[side].find_max_distance(&matchers[side]);
            max_deviation = max_deviation.max(f64::from(max_distance) * scale);
        }
        let total_area = (areas[0] + areas[1]).max(f64::MIN_POSITIVE);
        let smaller = usize::from(areas[1] < areas[0]);
        let median_distance = matchers[smaller].compute_median_distance();
        Self {
            pose,
            surfaces,
            median_deviation: f64::from(median_distance) * [pose.scale, 1.0][smaller],
            areas,
            changed_areas,
            max_deviation,
            rms_deviation: (squared_sum / total_area).sqrt(),
            dissimilarity: dissimilar_area / total_area,
        }
    }

    /// Marks all of both surfaces as shared, for two copies that differ only in their meshing.
    pub fn clear_changes(&mut self) {
        self.changed_areas = [0.0; 2];
        for cell in self.surfaces.iter_mut().flat_map(|surface| &mut surface.cells) {
            cell.point_match.state = MatchState::Shared;
        }
    }

    /// Returns the fraction of the area of both surfaces that the other one has too.
    pub fn compute_shared_fraction(&self) -> f64 {
        1.0 - self.changed_areas.iter().sum::<f64>() / self.areas.iter().sum::<f64>()
    }
}

impl MeasuredCell {
    pub fn is_changed(&self) -> bool {
        self.point_match.state == MatchState::Changed
    }
}

impl MeasuredSurface {
    /// Divides the largest `count` of the cells that may contain the border of a change.
    fn split_borders(&mut self, matcher: &Matcher<'_>, changes: &ChangedPoints, count: usize) {
        if matcher.source.prepared.mesh.is_point_cloud() {
            return;
        }
        let is_on_border = |measured: &MeasuredCell| {
            let range = BORDER_RADII * measured.cell.compute_radius();
            match measured.point_match.state {
                MatchState::Changed => measured.point_match.distance < range,
                MatchState::Shared => changes.is_near(measured.cell.get_center(), range),
                MatchState::Marginal => {
                    changes.is_near(measured.cell.get_center(), range + matcher.get_margin())
                }
            }
        };
        let mut indices: Vec<usize> =
            (0..self.cells.len()).filter(|&index| is_on_border(&self.cells[index])).collect();
        indices.sort_by(|&a, &b| self.cells[b].cell.area.total_cmp(&self.cells[a].cell.area));
        indices.truncate(count);
        indices.sort_unstable();
        let parents = indices.iter().rev().map(|&index| self.cells.swap_remove(index));
        let children: Vec<Cell> = parents.flat_map(|parent| parent.cell.split_twice()).collect();
        self.cells.extend(match_cells(matcher, &children));
    }

    /// Applies hysteresis: a marginal cell beside a change belongs to it.
    fn resolve_marginal_cells(&mut self, matcher: &Matcher<'_>, changes: &ChangedPoints) {
        for MeasuredCell { cell, point_match } in &mut self.cells {
            if point_match.state == MatchState::Marginal {
                let range = MARGINAL_RANGE * matcher.get_margin() + 2.0 * cell.compute_radius();
                if changes.is_near(cell.get_center(), range) {
                    point_match.state = MatchState::Changed;
                }
            }
        }
    }

    /// Returns the largest distance from the other surface, by a beam search of smaller cells.
    fn find_max_distance(&self, matcher: &Matcher<'_>) -> f32 {
        let mut max_distance = 0.0;
        let mut beam = select_beam(&self.cells, &mut max_distance);
        for _ in 0..BEAM_DEPTH {
            let children: Vec<Cell> = beam.iter().flat_map(Cell::split_twice).collect();
            beam = select_beam(&match_cells(matcher, &children), &mut max_distance);
        }
        max_distance
    }
}

/// Returns the cells with the largest distances and with the largest upper bounds on their
/// distances, and raises `max_distance` to the largest of `cells`.
fn select_beam(cells: &[MeasuredCell], max_distance: &mut f32) -> Vec<Cell> {
    *max_distance =
        cells.iter().map(|cell| cell.point_match.distance).fold(*max_distance, f32::max);
    // Nearly every shared cell has a high bound, and no deviation.
    let mut candidates: Vec<_> =
        cells.iter().filter(|cell| cell.point_match.distance > *max_distance / 4.0).collect();
    let mut beam = Vec::new();
    for radius_weight in [0.0, 1.0] {
        candidates.sort_by_cached_key(|measured| {
            (measured.point_match.distance + radius_weight * measured.cell.compute_radius())
                .to_bits()
        });
        let best = candidates.drain(candidates.len().saturating_sub(BEAM_WIDTH)..);
        beam.extend(best.map(|measured| measured.cell));
    }
    beam
}

fn match_cells(matcher: &Matcher<'_>, cells: &[Cell]) -> Vec<MeasuredCell> {
    let batches = cells.par_chunks(BATCH_SIZE).flat_map_iter(|batch| {
        let probes: Vec<_> = batch.iter().map(|cell| cell.probe).collect();
        let pairs = batch.iter().zip(matcher.match_probes(&probes));
        pairs.map(|(&cell, point_match)| MeasuredCell { cell, point_match })
    });
    batches.collect()
}

impl ChangedPoints {
    /// Returns `None` if nothing has changed.
    fn collect(
        surfaces: &[MeasuredSurface; 2],
        matchers: &[Matcher<'_>; 2],
        side: usize,
    ) -> Option<Self> {
        let own = surfaces[side].cells.iter().filter(|cell| cell.is_changed());
        let mut points: Vec<Vec3> = own.map(|measured| measured.cell.get_center()).collect();
        let pose = matchers[1 - side].pose;
        for measured in surfaces[1 - side].cells.iter().filter(|cell| cell.is_changed()) {
            let MeasuredCell { cell, point_match } = measured;
            // Only a cell at the border of the change says where it meets this surface.
            let range =
                BORDER_RADII * cell.compute_radius() + 2.0 * matchers[1 - side].get_margin();
            if point_match.distance < range {
                points.push(pose.transform_point(point_match.closest_point.as_dvec3()).as_vec3());
            }
        }
        let low = points.iter().copied().reduce(Vec3::min)?;
        let high = points.iter().copied().reduce(Vec3::max)?;
        let positions: Vec<[f32; 3]> = points.into_iter().map(Into::into).collect();
        Some(Self { tree: ImmutableKdTree::new_from_slice(&positions).ok()?, bounds: [low, high] })
    }

    fn is_near(&self, position: Vec3, range: f32) -> bool {
        let squared_range = range * range;
        let [low, high] = self.bounds;
        position.clamp(low, high).distance_squared(position) <= squared_range && {
            let position = position.to_array();
            let nearest = self.tree.query(&position).nearest_one::<SquaredEuclidean<f32>>();
            nearest.execute().distance <= squared_range
        }
    }
}
