//! The invariances, discrimination and input validation of the point-set descriptors.

use glam::{DAffine3, DQuat, DVec3, Vec3};
use ndarray::{Array1, Axis};
use shapedb::codebook::{Codebook, TrainOptions};
use shapedb::describe::{Descriptor, Lsf, NeighborhoodSampling, Pod, Recipe, Rops, Spin};
use shapedb::{Histogram, Mesh};

use crate::shapes::Shape;

const FEATURE_COUNT: usize = 300;
const SCALE: f64 = 37.0;

fn create_fast_sampling() -> NeighborhoodSampling {
    NeighborhoodSampling {
        feature_count: FEATURE_COUNT,
        radius_range: [0.2, 1.0],
        sample_count: 4096,
        ..NeighborhoodSampling::default()
    }
}

fn create_recipes(balls: &NeighborhoodSampling) -> [Recipe; 4] {
    [
        Recipe::Pod(Pod { balls: balls.clone(), ..Pod::default() }),
        Recipe::Spin(Spin { balls: balls.clone() }),
        Recipe::Lsf(Lsf { balls: balls.clone() }),
        Recipe::Rops(Rops { balls: balls.clone() }),
    ]
}

fn create_fast_recipes() -> [Recipe; 4] {
    create_recipes(&create_fast_sampling())
}

fn create_similarity_transform() -> DAffine3 {
    let rotation = DQuat::from_axis_angle(DVec3::new(1.0, 2.0, 3.0).normalize(), 2.0);
    let translation = DVec3::new(1e6, -2e5, 9.0);
    DAffine3::from_scale_rotation_translation(DVec3::splat(SCALE), rotation, translation)
}

fn create_transformed_mesh(shape: &Shape) -> Mesh {
    let transform = create_similarity_transform();
    shape.map_vertices(|vertex| transform.transform_point3(vertex)).to_mesh()
}

/// A box with sides of 3, 5 and 7.
fn create_box() -> Shape {
    let vertices = (0..8u8)
        .map(|bits| [0, 1, 2].map(|axis| f64::from((bits >> axis & 1) * (2 * axis + 3))))
        .collect();
    let faces =
        [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]];
    let triangles = faces.into_iter().flat_map(|[a, b, c, d]| [[a, b, c], [a, c, d]]).collect();
    Shape { vertices, triangles }
}

/// Returns the fraction of rows that are nearly equal in the two meshes' features. It can be below
/// 1 for equal shapes, because rounding can move a point across the boundary of a ball or a bin.
fn compute_match_fraction(recipe: &Recipe, first_mesh: &Mesh, second_mesh: &Mesh) -> f64 {
    let first_values = recipe.describe(first_mesh).unwrap().values;
    let second_values = recipe.describe(second_mesh).unwrap().values;
    let errors = (&first_values - &second_values).mapv(f32::abs).sum_axis(Axis(1))
        / first_values.mapv(f32::abs).sum_axis(Axis(1));
    errors.iter().filter(|&&error| error < 2e-3).count() as f64 / errors.len() as f64
}

#[test]
fn features_are_invariant_to_similarity_transforms_and_distinguish_shapes() {
    let shape = Shape::random_blob(1);
    let mesh = shape.to_mesh();
    for recipe in create_fast_recipes() {
        let same_shape = compute_match_fraction(&recipe, &mesh, &create_transformed_mesh(&shape));
        let different_shape =
            compute_match_fraction(&recipe, &mesh, &Shape::random_blob(2).to_mesh());
        assert!(same_shape > 0.97, "{}: {same_shape}", recipe.name());
        assert!(different_shape < 0.01, "{}: {different_shape}", recipe.name());
    }
}

#[test]
fn spin_and_lsf_are_stable_on_right_angles() {
    let shape = create_box();
    let [_, spin, lsf, _] = create_fast_recipes();
    for recipe in [spin, lsf] {
        let fraction =
            compute_match_fraction(&recipe, &shape.to_mesh(), &create_transformed_mesh(&shape));
        assert!(fraction > 0.9, "{}: {fraction}", recipe.name());
    }
}

#[test]
fn only_lsf_distinguishes_mirror_images() {
    let shape = Shape::random_blob(3);
    let mirrored = shape.map_vertices(|vertex| vertex * DVec3::new(-1.0, 1.0, 1.0)).to_mesh();
    for recipe in create_fast_recipes() {
        let fraction = compute_match_fraction(&recipe, &shape.to_mesh(), &mirrored);
        let expected = if recipe.name() == "lsf" { 0.0..0.1 } else { 0.97..1.1 };
        assert!(expected.contains(&fraction), "{}: {fraction}", recipe.name());
    }
}

/// Returns a unit vector whose dot products are the cosine scores of whole models.
fn compute_unit_histogram(recipe: &Recipe, codebook: &Codebook, mesh: &Mesh) -> Array1<f64> {
    let codes = codebook.encode(recipe.describe(mesh).unwrap().values.view()).unwrap();
    let counts = Histogram::of(&codes).to_dense(codebook.bits());
    counts.iter().map(|&count| (f64::from(count) / codes.flat().len() as f64).sqrt()).collect()
}

fn train_codebook(recipe: &Recipe, meshes: &[Mesh]) -> Codebook {
    let mut samples = recipe.describe_sample(&meshes[0], 600).unwrap();
    for mesh in &meshes[1..] {
        samples.append(Axis(0), recipe.describe_sample(mesh, 600).unwrap().view()).unwrap();
    }
    let options = TrainOptions { units: 400, dimensions: 32, ..TrainOptions::default() };
    Codebook::train(samples.view(), &options).unwrap()
}

#[test]
fn mixed_winding_and_point_cloud_queries_retrieve_their_source() {
    const SOURCE_INDEX: usize = 2;
    const MIN_SCORE_MARGIN: f64 = 0.03;
    let meshes: Vec<_> = (0..5).map(|seed| Shape::random_blob(seed).to_mesh()).collect();
    let mut soup = Shape::random_blob(SOURCE_INDEX as u64);
    soup.triangles.reverse();
    soup.triangles.iter_mut().step_by(3).for_each(|triangle| triangle.swap(0, 1));
    let points = meshes[SOURCE_INDEX].sample(6000, 9).positions;
    let points: Vec<_> = points.iter().map(|point| point.map(f64::from)).collect();
    let queries = [create_transformed_mesh(&soup), Mesh::from_points(&points).unwrap()];
    for recipe in
        create_recipes(&NeighborhoodSampling { feature_count: 600, ..create_fast_sampling() })
    {
        let codebook = train_codebook(&recipe, &meshes);
        let histograms: Vec<_> =
            meshes.iter().map(|mesh| compute_unit_histogram(&recipe, &codebook, mesh)).collect();
        for query in &queries {
            let query = compute_unit_histogram(&recipe, &codebook, query);
            let scores: Vec<f64> =
                histograms.iter().map(|histogram| histogram.dot(&query)).collect();
            let top_count = scores
                .iter()
                .filter(|&&score| score + MIN_SCORE_MARGIN > scores[SOURCE_INDEX])
                .count();
            assert_eq!(top_count, 1, "{}: {scores:?}", recipe.name());
        }
    }
}

fn maps_direction(transform: DAffine3, source: [f32; 3], target: [f32; 3]) -> bool {
    let rotated = transform.transform_vector3(Vec3::from(source).as_dvec3()).normalize();
    rotated.dot(Vec3::from(target).as_dvec3()) > 0.99
}

#[test]
fn anchors_transform_with_the_model() {
    let transform = create_similarity_transform();
    let shape = Shape::random_blob(4);
    for recipe in create_fast_recipes() {
        let sources = recipe.describe(&shape.to_mesh()).unwrap().anchors.unwrap();
        let targets = recipe.describe(&create_transformed_mesh(&shape)).unwrap().anchors.unwrap();
        assert_eq!(sources.len(), FEATURE_COUNT);
        let mut matching_frame_count = 0;
        for (source, target) in sources.iter().zip(targets.iter()) {
            let expected_position = transform.transform_point3(source.position.into());
            assert!(expected_position.distance(target.position.into()) < 0.1);
            assert!((target.radius.unwrap() / source.radius.unwrap() - SCALE).abs() < 0.1);
            assert!(maps_direction(transform, source.normal.unwrap(), target.normal.unwrap()));
            if let Some((source_frame, target_frame)) = source.frame.zip(target.frame)
                && (0..3)
                    .all(|axis| maps_direction(transform, source_frame[axis], target_frame[axis]))
            {
                matching_frame_count += 1;
            }
        }
        let has_frames = ["pod", "rops"].contains(&recipe.name());
        let expected = if has_frames { 291..=FEATURE_COUNT } else { 0..=0 };
        assert!(expected.contains(&matching_frame_count), "{matching_frame_count}");
    }
}

fn create_triangle(height: f64) -> Mesh {
    let vertices = vec![[0.0; 3], [1.0, 0.0, 0.0], [0.5, height, 0.0]];
    Shape { vertices, triangles: vec![[0, 1, 2]] }.to_mesh()
}

#[test]
fn degenerate_shapes_give_finite_features_that_train_and_encode() {
    let mut box_with_outlier = create_box();
    box_with_outlier.vertices.push([1e6; 3]);
    box_with_outlier.triangles.push([8, 8, 0]);
    let line: Vec<_> = (0..50).map(|step| [f64::from(step), 0.0, 0.0]).collect();
    let meshes = [
        create_triangle(1.0),
        create_triangle(1e-9),
        create_triangle(1e-30),
        box_with_outlier.to_mesh(),
        Mesh::from_points(&line[..2]).unwrap(),
        Mesh::from_points(&line).unwrap(),
    ];
    let options = TrainOptions { units: 32, epochs: 2, ..TrainOptions::default() };
    for recipe in create_fast_recipes() {
        for (index, mesh) in meshes.iter().enumerate() {
            let values = recipe.describe(mesh).unwrap().values;
            assert!(values.iter().all(|value| value.is_finite()), "{} {index}", recipe.name());
            if recipe.name() == "pod" {
                let codebook = Codebook::train(values.view(), &options).unwrap();
                assert!(
                    codebook.encode(values.view()).unwrap().iter().all(|code| !code.is_empty())
                );
            }
        }
    }
}

#[test]
fn out_of_range_parameters_are_rejected_by_name() {
    let mesh = create_box().to_mesh();
    for (balls, expected) in [
        (
            NeighborhoodSampling { feature_count: 0, ..NeighborhoodSampling::default() },
            "balls.features is 0",
        ),
        (
            NeighborhoodSampling { sample_count: usize::MAX, ..NeighborhoodSampling::default() },
            "balls.points is",
        ),
        (
            NeighborhoodSampling { radius_range: [1.0, 0.5], ..NeighborhoodSampling::default() },
            "balls.radii is [1, 0.5]",
        ),
        (
            NeighborhoodSampling {
                radius_range: [f64::NAN, 0.5],
                ..NeighborhoodSampling::default()
            },
            "balls.radii is [NaN, 0.5]",
        ),
        (
            NeighborhoodSampling {
                feature_count: 1 << 20,
                min_neighbors: 1 << 20,
                ..NeighborhoodSampling::default()
            },
            "balls.neighbours",
        ),
    ] {
        for recipe in create_recipes(&balls) {
            let error = recipe.describe(&mesh).unwrap_err().to_string();
            assert!(error.contains("recipe") && error.contains(expected), "{error}");
        }
    }
    let error = Pod { cells: [4, 0, 2], ..Pod::default() }.describe(&mesh).unwrap_err().to_string();
    assert!(error.contains("recipe") && error.contains("cells is [4, 0, 2]"), "{error}");
}

#[test]
fn training_sample_is_a_prefix_of_the_features() {
    let mesh = Shape::random_blob(5).to_mesh();
    for recipe in create_fast_recipes() {
        let json = serde_json::to_string(&recipe).unwrap();
        let values = serde_json::from_str::<Recipe>(&json).unwrap().describe(&mesh).unwrap().values;
        assert_eq!(recipe.describe_sample(&mesh, 37).unwrap(), values.slice(ndarray::s![..37, ..]));
        assert_eq!(recipe.describe_sample(&mesh, usize::MAX).unwrap(), values);
    }
}
