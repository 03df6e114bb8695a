//! The invariances and input validation of the view-based descriptors.

use ndarray::Array2;
use shapedb::Mesh;
use shapedb::describe::{DenseSift, Descriptor, Mo1Sift, Preset, Sift, Views};

use crate::grid_shapes::{compute_chamfer_distance, create_degenerate_meshes};
use crate::shapes::Shape;

fn create_descriptors() -> [Box<dyn Descriptor>; 3] {
    let (preset_recipe, _) = Preset::Accurate.channels().remove(1);
    [Box::new(Mo1Sift::default()), Box::new(DenseSift::default()), Box::new(preset_recipe)]
}

fn compute_features(descriptor: &dyn Descriptor, mesh: &Mesh) -> Array2<f32> {
    descriptor.describe(mesh).unwrap().values
}

#[test]
fn pose_reflection_and_tessellation_change_features_less_than_shape() {
    let shape = Shape::wavy_ellipsoid(2.0, 30);
    // Dense windows have different positions in a flipped view, so they never match exactly.
    for (descriptor, [feature_count, max_percent]) in
        create_descriptors().iter().zip([[672, 5], [12_600, 75], [672, 10]])
    {
        let reference = compute_features(descriptor.as_ref(), &shape.to_mesh());
        assert_eq!(reference.dim(), (feature_count, 128));
        assert_eq!(reference, compute_features(descriptor.as_ref(), &shape.to_mesh()));
        let different_distance = compute_chamfer_distance(
            &reference,
            &compute_features(descriptor.as_ref(), &Shape::wavy_ellipsoid(5.0, 30).to_mesh()),
        );
        let transformed_distance = compute_chamfer_distance(
            &reference,
            &compute_features(descriptor.as_ref(), &shape.to_transformed_copy().to_mesh()),
        );
        assert!(
            transformed_distance < different_distance * max_percent as f32 / 100.0,
            "{transformed_distance} {different_distance}"
        );
        let remeshed_distance = compute_chamfer_distance(
            &reference,
            &compute_features(descriptor.as_ref(), &Shape::wavy_ellipsoid(2.0, 45).to_mesh()),
        );
        assert!(
            remeshed_distance < 0.8 * different_distance,
            "{remeshed_distance} {different_distance}"
        );
    }
}

#[test]
fn pooled_gradients_give_nearly_the_descriptors_of_single_pixels() {
    let mesh = Shape::wavy_ellipsoid(3.0, 20).to_mesh();
    let expected = compute_features(&Mo1Sift::default(), &mesh);
    for (block_size, max_distance) in [(1, 0.005), (4, 0.05)] {
        let pooled = Mo1Sift { block_size: Some(block_size), ..Mo1Sift::default() };
        let distance = compute_chamfer_distance(&compute_features(&pooled, &mesh), &expected);
        assert!(distance < max_distance, "block size {block_size}: {distance}");
    }
}

#[test]
fn full_stretch_removes_the_proportions_of_a_model() {
    let mesh = Shape::wavy_ellipsoid(3.0, 20).to_mesh();
    let vertices = mesh.local_vertices().iter().map(|&[x, y, z]| [3.0 * x, y, z].map(f64::from));
    let elongated = Mesh::new(&vertices.collect::<Vec<_>>(), mesh.triangles().to_vec()).unwrap();
    let [plain_distance, stretched_distance] = [0.0, 1.0].map(|stretch| {
        let views = Views { stretch, size: 64, ..Views::default() };
        let descriptor = Mo1Sift { views, ..Mo1Sift::default() };
        let features = [&mesh, &elongated].map(|mesh| compute_features(&descriptor, mesh));
        compute_chamfer_distance(&features[0], &features[1])
    });
    assert!(stretched_distance < 0.7 * plain_distance, "{stretched_distance} {plain_distance}");
}

#[test]
fn point_cloud_is_nearest_to_its_source_mesh() {
    let shapes = [2.0, 3.5, 5.0].map(|frequency| Shape::wavy_ellipsoid(frequency, 24));
    for descriptor in create_descriptors() {
        let cloud_features = compute_features(
            descriptor.as_ref(),
            &shapes[0].to_transformed_copy().to_point_cloud(),
        );
        let distances = shapes.each_ref().map(|shape| {
            compute_chamfer_distance(
                &cloud_features,
                &compute_features(descriptor.as_ref(), &shape.to_mesh()),
            )
        });
        assert!(distances[0] < distances[1].min(distances[2]), "{distances:?}");
    }
}

#[test]
fn degenerate_meshes_give_unit_features_or_an_error() {
    for (name, mesh) in create_degenerate_meshes() {
        for descriptor in create_descriptors() {
            match descriptor.describe_sample(&mesh, 100) {
                Ok(values) => {
                    assert!((1..=126).contains(&values.nrows()), "{name}");
                    assert!(values.outer_iter().all(|row| (row.dot(&row) - 1.0).abs() < 1e-4));
                }
                Err(error) => assert!(error.to_string().contains("too thin"), "{name}: {error}"),
            }
        }
    }
}

#[test]
fn out_of_range_parameters_are_rejected() {
    let mesh = Shape::sphere(4).to_mesh();
    let recipes: [&dyn Descriptor; 10] = [
        &Mo1Sift { block_size: Some(0), ..Default::default() },
        &Mo1Sift { block_size: Some(4), rotation_count: 12, ..Default::default() },
        &Mo1Sift { views: Views { stretch: f32::NAN, ..Default::default() }, ..Default::default() },
        &Mo1Sift { rotation_count: 6, ..Default::default() },
        &Mo1Sift { window: f32::NAN, ..Default::default() },
        &Mo1Sift { views: Views { count: 7, ..Default::default() }, ..Default::default() },
        &Mo1Sift { views: Views { size: 1, ..Default::default() }, ..Default::default() },
        &DenseSift { sift: Sift { blur: -1.0, ..Default::default() }, ..Default::default() },
        &DenseSift { per_view: 0, ..Default::default() },
        &DenseSift { windows: [0.5, 0.1], ..Default::default() },
    ];
    assert!(recipes.iter().all(|recipe| recipe.describe(&mesh).is_err()));
}
