//! Laplace-Beltrami spectra against closed forms, and the invariances of heat kernel signatures.

use std::f64::consts::{PI, TAU};

use glam::{DVec3, Vec3};
use ndarray::{Array1, Array2, Axis};
use shapedb::describe::{Descriptor, Hks, HksTimeSelection, Spectrum};

use crate::grid_shapes::{compute_chamfer_distance, create_degenerate_meshes};
use crate::shapes::Shape;

/// Each eigenvalue is compared with the unit sphere's l(l + 1), of multiplicity 2l + 1.
#[test]
fn sphere_spectrum_matches_the_closed_form_in_every_representation() {
    let sphere = Shape::sphere(50);
    // A graph of sampled points estimates each second derivative from 12 random neighbors.
    let graph_error = 12f64.sqrt().recip();
    for (form, mesh, count, max_vertices, sampling_error) in [
        ("by Lanczos", sphere.to_mesh(), 100, 9000, 0.0),
        ("by the dense solver", Shape::sphere(10).to_mesh(), 9, 9000, 0.0),
        ("simplified", Shape::sphere(150).to_mesh(), 36, 2000, 0.0),
        ("as a triangle soup", sphere.to_triangle_soup().to_mesh(), 16, 9000, graph_error),
        ("as a point cloud", sphere.to_point_cloud(), 16, 9000, graph_error),
    ] {
        let spectrum = Spectrum::compute(&mesh, count, max_vertices).unwrap();
        assert!(spectrum.values[0] < 1e-9 && spectrum.values.len() == count);
        assert!(spectrum.areas.len() <= max_vertices);
        let compute_exact_value = |index: usize| (index.isqrt() * (index.isqrt() + 1)) as f64;
        // A second difference of step h has the relative error λh² / 12. The largest cell of these
        // meshes, at the equator, has less than twice the mean area.
        let max_squared_step = 2.0 * 4.0 * PI / spectrum.areas.len() as f64;
        let tolerance = compute_exact_value(count - 1) * max_squared_step / 12.0 + sampling_error;
        for (index, value) in spectrum.values.iter().enumerate().skip(1) {
            let error = (value / mesh.scale().powi(2) / compute_exact_value(index) - 1.0).abs();
            assert!(error < tolerance, "{form}, eigenvalue {index}: {error} exceeds {tolerance}");
        }
    }
}

/// Returns the eigenvalue of the 1D second difference for a wave that advances by `phase` a `step`.
fn compute_wave_eigenvalue(phase: f64, step: f64) -> f64 {
    (2.0 - 2.0 * phase.cos()) / (step * step)
}

#[test]
fn prism_spectrum_matches_its_discrete_eigenvalues() {
    // An open prism unrolls to a grid, whose operator is the sum of a cycle's and a path's.
    let side_count = 48;
    let row_count = 40;
    let prism = Shape::grid(side_count, row_count, |u, v| {
        DVec3::new((TAU * u).cos(), (TAU * u).sin(), 2.0 * v)
    });
    let side_count = f64::from(side_count);
    let row_count = f64::from(row_count);
    let mut expected: Vec<f64> = ndarray::indices((48, 41))
        .into_iter()
        .map(|(i, j)| {
            compute_wave_eigenvalue(TAU * i as f64 / side_count, 2.0 * (PI / side_count).sin())
                + compute_wave_eigenvalue(PI * j as f64 / row_count, 2.0 / row_count)
        })
        .collect();
    expected.sort_by(f64::total_cmp);
    let spectrum = Spectrum::compute(&prism.to_mesh(), 150, 9000).unwrap();
    for (actual, expected) in spectrum.values.iter().zip(expected) {
        assert!((actual - expected).abs() < 1e-5 * (1.0 + expected), "{actual} {expected}");
    }
    let weighted = &spectrum.functions * &Array1::from(spectrum.areas).insert_axis(Axis(1));
    let products = weighted.t().dot(&spectrum.functions) - Array2::<f64>::eye(150);
    assert!(products.iter().all(|product| product.abs() < 1e-9));
}

#[test]
fn sphere_signatures_match_the_closed_form() {
    let spectrum = Spectrum::compute(&Shape::sphere(40).to_mesh(), 100, 9000).unwrap();
    for (time, heat) in spectrum.times().iter().zip(spectrum.signatures().columns()) {
        let expected: f64 = (0..50)
            .map(f64::from)
            .map(|l| (2.0 * l + 1.0) * (-l * (l + 1.0) * time).exp() / (4.0 * PI))
            .sum();
        assert!(heat.iter().all(|heat| (heat / expected - 1.0).abs() < 0.04), "at {time}");
    }
}

#[test]
fn first_key_points_of_an_ellipsoid_are_its_tips() {
    let ellipsoid = Shape::sphere(20).map_vertices(|vertex| vertex * DVec3::new(0.3, 0.2, 1.0));
    let spectrum = Spectrum::compute(&ellipsoid.to_mesh(), 60, 9000).unwrap();
    let points = spectrum.key_points(&spectrum.signatures());
    let [a, b] = [points[0], points[1]].map(|point| Vec3::from(spectrum.positions[point]));
    assert!(a.distance(b) > 1.99, "{a} {b}");
}

#[test]
fn features_are_invariant_to_bending_and_pose() {
    let flat = Shape::grid(30, 12, |u, v| DVec3::new(3.0 * u, v * (0.4 + u * u), 0.0));
    let rolled = flat.map_vertices(|vertex| DVec3::new(vertex.x.cos(), vertex.y, vertex.x.sin()));
    let stretched = flat.map_vertices(|vertex| vertex * DVec3::new(0.6, 1.0, 1.0));
    for (selection, length) in [
        (HksTimeSelection::Statistics, 5),
        (HksTimeSelection::Every5, 19),
        (HksTimeSelection::Every10, 9),
        (HksTimeSelection::Every20, 4),
    ] {
        let hks = Hks { selection, eigenpairs: 60, ..Hks::default() };
        let reference = hks.describe(&flat.to_mesh()).unwrap().values;
        assert_eq!(reference.ncols(), length);
        let [bent_distance, stretched_distance] =
            [&rolled.to_transformed_copy(), &stretched].map(|shape| {
                compute_chamfer_distance(
                    &reference,
                    &hks.describe(&shape.to_mesh()).unwrap().values,
                )
            });
        assert!(bent_distance < 0.02 * stretched_distance, "{bent_distance} {stretched_distance}");
    }
}

#[test]
fn degenerate_meshes_give_finite_features_or_an_error() {
    let hks = Hks { eigenpairs: 50, max_vertices: 600, ..Hks::default() };
    for (name, mesh) in create_degenerate_meshes() {
        match hks.describe(&mesh) {
            Ok(features) => {
                assert_eq!(features.anchors.unwrap().len(), features.values.nrows());
                let sample = hks.describe_sample(&mesh, 10).unwrap();
                assert!((1..=10).contains(&sample.nrows()), "{name}");
                let mut values = features.values.iter().chain(&sample);
                assert!(values.all(|value| (0.0..=1.0).contains(value)), "{name}");
            }
            Err(error) => assert!(name == "two points" && error.to_string().contains("too few")),
        }
    }
}

#[test]
fn out_of_range_sizes_are_rejected() {
    let mesh = Shape::sphere(8).to_mesh();
    for (count, max_vertices) in [(1, 1000), (1001, 1000), (10, 99), (10, 200_001)] {
        assert!(Spectrum::compute(&mesh, count, max_vertices).is_err());
    }
    assert!(Hks { features: usize::MAX, ..Hks::default() }.describe(&mesh).is_err());
}
