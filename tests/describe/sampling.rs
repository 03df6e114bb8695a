//! Surface samples are uniform, on meshes and on point clouds.

use glam::Vec3;
use shapedb::Mesh;
use shapedb::random::Random;

use crate::shapes::Shape;

fn sample_unit_sphere(random: &mut Random) -> [f64; 3] {
    glam::DVec3::from([0; 3].map(|_| random.normal())).normalize().to_array()
}

#[test]
fn every_prefix_of_a_sample_is_proportional_to_area() {
    // Two parallel triangles of areas 1 and 3, and one of area 0.
    let small = [[0., 0., 0.], [2., 0., 0.], [0., 1., 0.]];
    let large = [[0., 0., 1.], [2., 0., 1.], [0., 3., 1.]];
    let mesh = Shape {
        vertices: [small, large].concat(),
        triangles: vec![[0, 1, 2], [0, 0, 1], [3, 4, 5]],
    }
    .to_mesh();
    let points = mesh.sample(5000, 3);
    assert_eq!(points.normals, vec![[0.0, 0.0, 1.0]; 5000]);
    for count in [200, 1000, 5000] {
        let prefix = points.positions[..count].iter().map(|&point| mesh.to_model(point));
        let upper_points: Vec<_> = prefix.filter(|point| point[2] > 0.5).collect();
        assert!(
            upper_points.len().abs_diff(count * 3 / 4) <= 3,
            "{} of {count}",
            upper_points.len()
        );
        assert!(
            upper_points.iter().all(|[x, y, _]| x.min(*y) > -1e-6 && x / 2.0 + y / 3.0 < 1.000_001)
        );
        let centroid_y =
            upper_points.iter().map(|point| point[1]).sum::<f64>() / upper_points.len() as f64;
        assert!((centroid_y - 1.0).abs() < 0.05, "{centroid_y}");
    }
}

#[test]
fn nonuniform_point_cloud_is_resampled_uniformly_with_surface_normals() {
    let mut random = Random::new(1);
    let mut cloud: Vec<_> = (0..8000).map(|_| sample_unit_sphere(&mut random)).collect();
    // The cap above 0.5, a quarter of the sphere, becomes four times as dense.
    cloud.extend(
        (0..24_000).map(|_| sample_unit_sphere(&mut random)).filter(|point| point[2] > 0.5),
    );
    let points = Mesh::from_points(&cloud).unwrap().sample(4000, 0);
    let cap_count = points.positions.iter().filter(|point| point[2] > 0.5).count();
    assert_eq!(points.positions.len(), 4000);
    assert!((850..1250).contains(&cap_count), "{cap_count}");
    for (&position, &normal) in points.positions.iter().zip(&points.normals) {
        assert!(Vec3::from(position).dot(normal.into()).abs() > 0.98);
    }
}
