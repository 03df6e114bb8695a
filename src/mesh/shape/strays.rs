//! Stray points: the few points that lie far from all the others, such as the `0 0 0` rows that
//! scanners write into georeferenced scans.
//!
//! They would dominate a model's size and moments, and use up the precision of its coordinates.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use foldhash::fast::FixedState;
use glam::{DVec3, I64Vec3};

use crate::random::Random;

/// The points from which the center and the radius of the bulk are estimated.
const SAMPLE_SIZE: usize = 1024;
/// Points this many times farther out than all nearer ones leave those about 4 significant digits.
const REMOTE_GAP: f64 = 1000.0;
/// Remote points are strays if they are at most this fraction of the distinct points.
const MAX_REMOTE_FRACTION: f64 = 0.2;
/// Isolated points this many times farther out than all nearer ones are strays too, if they are at
/// most the given fraction: a sparse sample of a large face has more.
const ISOLATED_GAP: f64 = 2.0;
const MAX_ISOLATED_FRACTION: f64 = 0.02;
/// With fewer distinct points, such a gap can arise by chance.
const MIN_POINTS_FOR_ISOLATION: usize = 256;
/// This many distinct points in a block of 27 cells, each the size of the bulk, are a structure.
const MIN_STRUCTURE_POINTS: usize = 5;
/// Remote triangles with more than this fraction of the bulk's area are part of the model.
const MAX_REMOTE_AREA_FRACTION: f64 = 0.01;

/// The points beyond a gap in the sorted distances from the center.
struct Gap {
    center: DVec3,
    /// The distance of the last point before the gap.
    bulk_radius: f64,
    /// The distinct points beyond it.
    outer_points: Vec<DVec3>,
}

/// Returns the points of a cloud without its strays.
pub(super) fn remove_stray_points(points: &[[f64; 3]]) -> Cow<'_, [[f64; 3]]> {
    let mut points = Cow::Borrowed(points);
    if let Some(gap) = find_gap(&points, REMOTE_GAP, MAX_REMOTE_FRACTION) {
        points.to_mut().retain(|&point| !gap.is_outside(point));
    }
    if points.len() >= MIN_POINTS_FOR_ISOLATION
        && let Some(gap) = find_gap(&points, ISOLATED_GAP, MAX_ISOLATED_FRACTION)
    {
        remove_isolated_points(points.to_mut(), &gap);
    }
    points
}

/// Removes the points beyond `gap` that are not part of a structure.
fn remove_isolated_points(points: &mut Vec<[f64; 3]>, gap: &Gap) {
    let get_cell = |point: DVec3| ((point - gap.center) / gap.bulk_radius).floor().as_i64vec3();
    let mut cell_counts = HashMap::<_, usize>::new();
    for &point in &gap.outer_points {
        *cell_counts.entry(get_cell(point)).or_default() += 1;
    }
    let count_neighbors =
        |cell| list_neighbors(cell).filter_map(|cell| cell_counts.get(&cell)).sum::<usize>();
    let cells = cell_counts.keys().copied();
    let structure_cells: HashSet<_> = cells
        .filter(|&cell| count_neighbors(cell) >= MIN_STRUCTURE_POINTS)
        .flat_map(list_neighbors)
        .collect();
    let is_stray = |point: [f64; 3]| {
        gap.is_outside(point) && !structure_cells.contains(&get_cell(point.into()))
    };
    points.retain(|&point| !is_stray(point));
}

/// Returns `cell` and the 26 cells around it.
fn list_neighbors(cell: I64Vec3) -> impl Iterator<Item = I64Vec3> {
    let offsets = (0..27).map(|index| I64Vec3::new(index % 3, index / 3 % 3, index / 9) - 1);
    offsets.map(move |offset| cell.saturating_add(offset))
}

/// Removes the triangles that use a remote vertex, unless the remote ones form a surface of their own.
pub(super) fn remove_stray_triangles(vertices: &[[f64; 3]], triangles: &mut Vec<[u32; 3]>) {
    let Some(gap) = find_gap(vertices, REMOTE_GAP, MAX_REMOTE_FRACTION) else { return };
    let get_corners = |triangle: &[u32; 3]| triangle.map(|index| vertices[index as usize]);
    let count_remote = |triangle: &[u32; 3]| {
        get_corners(triangle).into_iter().filter(|&corner| gap.is_outside(corner)).count()
    };
    // By the number of remote corners.
    let mut areas = [0.0; 4];
    for triangle in triangles.iter() {
        let [a, b, c] = get_corners(triangle).map(DVec3::from);
        areas[count_remote(triangle)] += (b - a).cross(c - a).length();
    }
    if areas[2] + areas[3] < MAX_REMOTE_AREA_FRACTION * areas[0] {
        triangles.retain(|triangle| count_remote(triangle) == 0);
    }
}

impl Gap {
    fn is_outside(&self, point: [f64; 3]) -> bool {
        self.center.distance(point.into()) > self.bulk_radius
    }
}

/// Returns the innermost gap of at least the factor `min_ratio` that has at most `max_fraction` of
/// the distinct points beyond it. Repeated points count once, since half of a depth image may be 0.
fn find_gap(points: &[[f64; 3]], min_ratio: f64, max_fraction: f64) -> Option<Gap> {
    let sample = sample_distinct_points(points);
    // The caller reports coordinates that are not finite.
    if sample.is_empty() || !points.as_flattened().iter().all(|value| value.is_finite()) {
        return None;
    }
    let center =
        DVec3::from([0, 1, 2].map(|axis| find_median(sample.iter().map(|point| point[axis]))));
    let median_radius = find_median(sample.iter().map(|point| center.distance(*point)));
    let distances = points.iter().map(|&point| center.distance(point.into()));
    let max_distance = distances.clone().fold(0.0, f64::max);
    if !(median_radius > 0.0 && max_distance > min_ratio * median_radius) {
        return None;
    }
    if !max_distance.is_finite() {
        return None;
    }
    // A gap leaves a whole power of `sqrt(min_ratio)` empty, so only points beyond one are sorted.
    let empty_radius = find_empty_bin(distances.clone(), median_radius, min_ratio.sqrt())?;
    let inner_distances = distances.clone().filter(|&distance| distance < empty_radius);
    let outer = distances.zip(points.iter().copied()).filter(|pair| pair.0 >= empty_radius);
    let mut sorted: Vec<_> = outer.collect();
    sorted.sort_unstable_by_key(|&(distance, point)| (distance.to_bits(), point.map(f64::to_bits)));
    sorted.dedup();

    let mut bulk_radius = inner_distances.fold(0.0, f64::max);
    for (index, &(distance, _)) in sorted.iter().enumerate() {
        let outer = &sorted[index..];
        let min_total_count = (outer.len() as f64 / max_fraction).ceil() as usize;
        if distance >= min_ratio * bulk_radius && has_distinct_points(points, min_total_count) {
            let outer_points = outer.iter().map(|&(_, point)| point.into()).collect();
            return Some(Gap { center, bulk_radius, outer_points });
        }
        bulk_radius = distance;
    }
    None
}

/// Returns whether at least `min_count` of `points` are distinct.
fn has_distinct_points(points: &[[f64; 3]], min_count: usize) -> bool {
    let mut visited = HashSet::<_, FixedState>::default();
    let distinct = points.iter().filter(|point| visited.insert(point.map(f64::to_bits)));
    points.len() >= min_count && distinct.take(min_count).count() == min_count
}

/// Sorts `distances` into bins that end at `radius` times each positive power of `ratio`. Returns
/// the middle of the first empty bin, unless all later ones are empty too.
fn find_empty_bin(distances: impl Iterator<Item = f64>, radius: f64, ratio: f64) -> Option<f64> {
    let outer_distances = distances.filter(|&distance| distance >= ratio * radius);
    let bins = outer_distances.map(|distance| (distance / radius).log(ratio) as i32);
    let occupied_bins: HashSet<i32, FixedState> = bins.collect();
    let bin = (1..*occupied_bins.iter().max()?).find(|bin| !occupied_bins.contains(bin))?;
    Some(radius * ratio.powf(f64::from(bin) + 0.5))
}

/// Draws points until [`SAMPLE_SIZE`] distinct ones are found, or as many draws as there are points.
fn sample_distinct_points(points: &[[f64; 3]]) -> Vec<DVec3> {
    let mut random = Random::new(0);
    let get_index =
        |draw| if points.len() <= SAMPLE_SIZE { draw } else { random.next_below(points.len()) };
    let draws = (0..points.len()).map(get_index).map(|index| points[index]);
    let mut visited = HashSet::new();
    let distinct = draws.filter(|point| visited.insert(point.map(f64::to_bits)));
    distinct.take(SAMPLE_SIZE).map(DVec3::from).collect()
}

fn find_median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
