//! Parametric surfaces, their transformations, and a distance between sets of features.

use std::f64::consts::{PI, TAU};

use glam::{DQuat, DVec3};
use ndarray::{Array2, Axis};
use shapedb::Mesh;

use crate::shapes::Shape;

impl Shape {
    /// Triangulates the image of the unit square under `evaluate`.
    pub fn grid(column_count: u32, row_count: u32, evaluate: impl Fn(f64, f64) -> DVec3) -> Self {
        let stride = column_count + 1;
        let mut vertices = Vec::new();
        let mut triangles = Vec::new();
        for row in 0..=row_count {
            for column in 0..=column_count {
                let u = f64::from(column) / f64::from(column_count);
                let v = f64::from(row) / f64::from(row_count);
                // Rounding makes the vertices on both sides of a seam equal.
                vertices.push(((evaluate(u, v) * 1e9).round() / 1e9).to_array());
                if row < row_count && column < column_count {
                    let vertex = row * stride + column;
                    triangles.push([vertex, vertex + 1, vertex + stride + 1]);
                    triangles.push([vertex, vertex + stride + 1, vertex + stride]);
                }
            }
        }
        Self { vertices, triangles }
    }

    /// A unit sphere with `row_count` bands of latitude.
    pub fn sphere(row_count: u32) -> Self {
        Self::grid(2 * row_count, row_count, |u, v| {
            let (sin, cos) = (TAU * u).sin_cos();
            let (ring_radius, height) = (PI * v).sin_cos();
            DVec3::new(ring_radius * cos, ring_radius * sin, height)
        })
    }

    /// A closed asymmetric surface. Each `frequency` gives a different one.
    pub fn wavy_ellipsoid(frequency: f64, row_count: u32) -> Self {
        Self::sphere(row_count).map_vertices(|vertex| {
            let displacement = (frequency * vertex.x + 1.0).sin()
                * (3.0 * vertex.y + frequency).sin()
                + (2.0 * vertex.z).sin();
            vertex * (1.0 + 0.3 * displacement) * DVec3::new(1.6, 1.0, 0.6)
        })
    }

    pub fn map_vertices(&self, transform: impl Fn(DVec3) -> DVec3) -> Self {
        let vertices =
            self.vertices.iter().map(|&vertex| transform(vertex.into()).to_array()).collect();
        Self { vertices, triangles: self.triangles.clone() }
    }

    /// Rotates, translates, scales and reflects the shape, and reverses every second triangle.
    pub fn to_transformed_copy(&self) -> Self {
        let rotation = DQuat::from_xyzw(0.3, -0.5, 0.7, 0.4).normalize();
        let mut shape =
            self.map_vertices(|vertex| rotation * vertex * -37.0 + DVec3::new(500.0, -20.0, 3.0));
        shape.triangles.iter_mut().step_by(2).for_each(|triangle| triangle.reverse());
        shape
    }

    /// Shrinks every triangle slightly, so that no two are connected.
    pub fn to_triangle_soup(&self) -> Self {
        let vertices = self.triangles.iter().flat_map(|triangle| {
            let positions = triangle.map(|vertex| DVec3::from(self.vertices[vertex as usize]));
            let centroid = positions.iter().sum::<DVec3>() / 3.0;
            positions.map(|position| position.lerp(centroid, 0.02).to_array())
        });
        let triangles =
            (0..self.triangles.len() as u32).map(|index| [3 * index, 3 * index + 1, 3 * index + 2]);
        Self { vertices: vertices.collect(), triangles: triangles.collect() }
    }

    pub fn to_point_cloud(&self) -> Mesh {
        let mesh = self.to_mesh();
        let points = mesh.sample(12_000, 5).positions;
        let points: Vec<_> = points.into_iter().map(|point| mesh.to_model(point)).collect();
        Mesh::from_points(&points).unwrap()
    }
}

/// Returns named meshes and point clouds that are degenerate, non-manifold or disconnected.
pub fn create_degenerate_meshes() -> Vec<(&'static str, Mesh)> {
    let sheet = Shape::grid(12, 12, |u, v| DVec3::new(u, v, 0.0));
    let triangle = Shape { triangles: vec![[0, 1, 13]], ..sheet.clone() };
    let slivers = sheet.map_vertices(|vertex| vertex * DVec3::new(1.0, 1e-7, 1.0));
    let fins = Shape::grid(60, 8, |u, v| {
        let (sin, cos) = (TAU * (u * 5.0).floor() / 5.0).sin_cos();
        DVec3::new(cos, sin, 0.0) * (5.0 * PI * u).sin().abs() + DVec3::Z * v
    });
    let fragments =
        sheet.to_triangle_soup().map_vertices(|vertex| vertex + (vertex * 2.0).floor() * 1e4);
    let line: Vec<_> = (0..300).map(|x| [f64::from(x), 0.0, 0.0]).collect();
    vec![
        ("one triangle", triangle.to_mesh()),
        ("flat sheet", sheet.to_mesh()),
        ("slivers", slivers.to_mesh()),
        ("five fins on one edge", fins.to_mesh()),
        ("distant fragments", fragments.to_mesh()),
        ("collinear points", Mesh::from_points(&line).unwrap()),
        ("two points", Mesh::from_points(&line[..2]).unwrap()),
    ]
}

/// Returns the mean distance from about 200 rows of `source` to their nearest rows of `target`.
pub fn compute_chamfer_distance(source: &Array2<f32>, target: &Array2<f32>) -> f32 {
    let source = source.slice(ndarray::s![..;source.nrows().div_ceil(200), ..]).mapv(f64::from);
    let target = target.mapv(f64::from);
    let squared_distances = source.dot(&target.t()) * -2.0
        + target.pow2().sum_axis(Axis(1))
        + source.pow2().sum_axis(Axis(1)).insert_axis(Axis(1));
    let minima =
        squared_distances.fold_axis(Axis(1), f64::MAX, |min, value| min.min(value.max(0.0)));
    (minima.sqrt().sum() / source.nrows() as f64) as f32
}
