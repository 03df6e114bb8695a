use glam::{DVec3, Vec3};

use super::{Camera, Renderer, Viewpoints};
use crate::mesh::Mesh;
use crate::random::Random;

const UP: [f32; 3] = [0.0, 1.0, 0.0];
const FRONT: [f32; 3] = [0.0, 0.0, 1.0];

#[test]
fn inclined_plane_is_rendered_upright_without_holes() {
    // The upper right quarter of the view, coming nearer toward the right.
    let vertices = [[0.0, 0.0, 0.0], [2.0, 0.0, 2.0], [2.0, 2.0, 2.0], [0.0, 2.0, 0.0]];
    let mesh = Mesh::new(&vertices, vec![[0, 1, 2], [0, 3, 2]]).unwrap();
    let camera = Camera::new([-1.0; 3], 2.0, FRONT, UP, 64).unwrap();
    assert_eq!(camera.project([1.0; 3]), [64.0, 0.0, 0.0]);
    assert_eq!(camera.pixels_per_unit(), 16.0);
    let renderer = Renderer::new(&mesh);
    let shaded = renderer.shaded(&camera);
    for ((row, column), &depth) in renderer.depth(&camera).indexed_iter() {
        if row < 32 && column >= 32 {
            assert!((depth - (63.5 - column as f32) / 64.0).abs() < 1e-6);
            assert_eq!(shaded[[row, column]], shaded[[0, 63]], "winding changes the shade");
            assert_ne!(shaded[[row, column]], Renderer::BACKGROUND);
        } else {
            assert_eq!((depth, shaded[[row, column]]), (f32::INFINITY, Renderer::BACKGROUND));
        }
    }
}

#[test]
fn splats_of_a_sampled_sphere_have_the_depth_of_the_sphere() {
    let mut random = Random::new(1);
    let points: Vec<_> = (0..8000)
        .map(|_| DVec3::from_array(std::array::from_fn(|_| random.normal())).normalize().to_array())
        .collect();
    let cloud = Mesh::from_points(&points).unwrap();
    let camera = Camera::new([0.0; 3], 1.0, [1.0, 2.0, 3.0], UP, 50).unwrap();
    let mut interior_count = 0;
    let mut correct_count = 0;
    for ((row, column), depth) in Renderer::new(&cloud).depth(&camera).indexed_iter() {
        let radius = (row as f32 - 24.5).hypot(column as f32 - 24.5) / 25.0;
        assert!(radius < 1.05 || depth.is_infinite());
        if radius < 0.95 {
            let expected_height = radius.acos().sin();
            interior_count += 1;
            correct_count += usize::from((1.0 - 2.0 * depth - expected_height).abs() < 0.03);
        }
    }
    assert!(correct_count * 100 > interior_count * 97, "{correct_count} of {interior_count}");
}

#[test]
fn viewpoints_are_evenly_distributed() {
    for (count, min_angle) in [(12, 63.435), (42, 31.717)] {
        let directions = Viewpoints::with_count(count).unwrap().directions();
        assert_eq!(directions.len(), count);
        for (index, &direction) in directions.iter().enumerate() {
            let direction = Vec3::from(direction);
            assert_eq!(-direction, directions[(index + count / 2) % count].into());
            let others =
                directions.iter().enumerate().filter(|&(other_index, _)| other_index != index);
            let angles = others.map(|(_, &other)| direction.angle_between(other.into()));
            assert!((angles.fold(9.0, f32::min).to_degrees() - min_angle).abs() < 0.05);
        }
    }
}

#[test]
fn invalid_camera_parameters_are_rejected() {
    for (radius, eye_direction, size) in [
        (1.0, FRONT, 0),
        (1.0, FRONT, 9000),
        (0.0, FRONT, 8),
        (f32::NAN, FRONT, 8),
        (1.0, [0.0; 3], 8),
    ] {
        assert!(Camera::new([0.0; 3], radius, eye_direction, UP, size).is_err());
    }
}

#[test]
fn degenerate_views_render_without_nan() {
    let cloud = Mesh::from_points(&[[0.0; 3], [1.0; 3]]).unwrap();
    let renderer = Renderer::new(&cloud);
    let from_above = renderer.camera(UP, UP, 200).unwrap();
    assert!(renderer.depth(&from_above).iter().all(|depth| !depth.is_nan()));
    let close_up = Camera::new([1.0; 3], 1e-6, FRONT, UP, 200).unwrap();
    assert!(renderer.depth(&close_up).iter().all(|depth| !depth.is_nan()));
}
