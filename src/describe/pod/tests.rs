//! POD against a scalar implementation of its definition.

use glam::{Mat3, Vec3};
use ndarray::Array1;

use super::grid::VALUES_PER_CELL;
use super::*;
use crate::random::Random;

/// A point's offset from a ball's center, and its normal, both in the ball's frame.
struct Neighbor {
    offset: Vec3,
    normal: Vec3,
}

/// Samples an ellipsoid that is open at one end.
fn sample_open_ellipsoid(point_count: usize) -> SurfacePoints {
    let mut random = Random::new(0);
    let (positions, normals) =
        std::iter::repeat_with(|| Vec3::from([0; 3].map(|_| random.normal() as f32)).normalize())
            .filter(|normal| normal.x < 0.7)
            .take(point_count)
            .map(|normal| ((normal * Vec3::new(1.0, 0.6, 0.3)).to_array(), normal.to_array()))
            .unzip();
    SurfacePoints { positions, normals }
}

fn create_balls(points: &SurfacePoints) -> Vec<Ball> {
    let radii = (0..37u8).map(|step| 0.15 + 0.03 * f32::from(step));
    points.positions.iter().zip(radii).map(|(&center, radius)| Ball { center, radius }).collect()
}

fn find_neighbors_by_scan(
    pod: &Pod,
    points: &SurfacePoints,
    ball: Ball,
    frame: &Frame,
) -> Vec<Neighbor> {
    let rotation = Mat3::from_cols_array_2d(frame).transpose();
    let mut neighbors = Vec::new();
    for (index, (&position, &normal)) in points.positions.iter().zip(&points.normals).enumerate() {
        let is_layer_boundary = index >= 256 && index.is_power_of_two();
        if is_layer_boundary && neighbors.len() >= pod.balls.min_neighbors {
            break;
        }
        let offset = Vec3::from(position) - Vec3::from(ball.center);
        if offset.length() < ball.radius {
            neighbors.push(Neighbor {
                offset: rotation * offset,
                normal: rotation * Vec3::from(normal),
            });
        }
    }
    neighbors
}

fn compute_reference_feature(pod: &Pod, neighbors: &[Neighbor], radius: f32) -> Array1<f32> {
    let min = neighbors.iter().map(|neighbor| neighbor.offset).fold(Vec3::ZERO, Vec3::min);
    let max = neighbors.iter().map(|neighbor| neighbor.offset).fold(Vec3::ZERO, Vec3::max);
    let sides = (max - min).max(Vec3::splat(pod.min_box_thickness * radius));
    let cell_counts = Vec3::from(pod.cells.map(|count| count as f32));
    let mut sums = Array2::<f32>::zeros((VALUES_PER_CELL, pod.cells.iter().product()));
    for &Neighbor { offset, normal: Vec3 { x, y, z } } in neighbors {
        let position = (offset - (min + max - sides) / 2.0) / sides * cell_counts;
        let cell = position.floor().clamp(Vec3::ZERO, cell_counts - 1.0);
        let cell_index = ((cell.x * cell_counts.y + cell.y) * cell_counts.z + cell.z) as usize;
        let offsets = ((position - cell - 0.5) * pod.offset_weight).to_array();
        let products =
            [x * x, y * y, z * z, x * y, x * z, y * z].map(|product| product * pod.normal_weight);
        let mut cell_sums = sums.column_mut(cell_index);
        cell_sums += &Array1::from([&[1.0][..], &offsets, &products].concat());
    }
    let divisors = sums.row(0).mapv(|count| (count.max(1.0) * neighbors.len() as f32).sqrt());
    (&sums / &divisors).into_iter().chain([sides.y / sides.x, sides.z / sides.x]).collect()
}

/// Asserts that the covariance is diagonal and descending, and that the mean is non-negative.
fn assert_in_principal_frame(neighbors: &[Neighbor]) {
    let mean =
        neighbors.iter().map(|neighbor| neighbor.offset).sum::<Vec3>() / neighbors.len() as f32;
    let centered = neighbors.iter().map(|neighbor| neighbor.offset - mean);
    let diagonal: Vec3 = centered.clone().map(|offset| offset * offset).sum();
    let off_diagonal: Vec3 =
        centered.map(|offset| offset * Vec3::new(offset.y, offset.z, offset.x)).sum();
    assert!(mean.min_element() >= 0.0);
    assert!(diagonal.x >= diagonal.y && diagonal.y >= diagonal.z);
    assert!(off_diagonal.length() < 1e-4 * diagonal.x);
}

#[test]
fn features_and_frames_match_the_definition() {
    let points = sample_open_ellipsoid(5000);
    let balls = create_balls(&points);
    for cells in [[4, 2, 2], [5, 3, 3]] {
        let pod = Pod { cells, ..Pod::default() };
        let actual = PodSurface::new(&pod, &points).unwrap().describe(&balls);
        for (index, (&ball, frame)) in balls.iter().zip(&actual.frames).enumerate() {
            let neighbors = find_neighbors_by_scan(&pod, &points, ball, frame);
            assert_in_principal_frame(&neighbors);
            let expected = compute_reference_feature(&pod, &neighbors, ball.radius);
            let errors = &actual.values.row(index) - &expected;
            assert!(errors.iter().all(|error| error.abs() < 1e-4), "ball {index}: {errors}");
        }
    }
}

#[test]
fn simd_levels_are_bit_identical_and_an_empty_ball_gives_zeros() {
    let points = sample_open_ellipsoid(3001);
    let empty_ball = Ball { center: [9.0; 3], radius: 1.0 };
    let balls = [vec![empty_ball], create_balls(&points)].concat();
    let surface = PodSurface::new(&Pod::default(), &points).unwrap();
    let expected = surface.describe_with_simd_level(SimdLevel::supported()[0], &balls);
    assert!(expected.values.row(0).iter().all(|&value| value == 0.0));
    for level in SimdLevel::supported() {
        let actual = surface.describe_with_simd_level(level, &balls);
        assert!(actual.values == expected.values && actual.frames == expected.frames, "{level:?}");
    }
}
