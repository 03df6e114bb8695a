//! Generated parts, for trying an archive without any files.

use std::f64::consts::TAU;

use glam::DVec3;

use crate::error::Result;
use crate::mesh::Mesh;

/// The number of parts in each family.
const VARIANT_COUNT: usize = 4;
/// The resolution of a tube, along its path and around it.
const TUBE_SEGMENT_COUNT: usize = 120;
const TUBE_SIDE_COUNT: usize = 16;
/// The parameter step of the finite difference that gives the tangent of a tube's path.
const TANGENT_STEP: f64 = 1e-4;

/// Builds the part of one family from its variant index.
type PartGenerator = fn(f64) -> SurfaceBuilder;

const FAMILIES: [(&str, PartGenerator); 6] = [
    ("bolt", build_bolt),
    ("gear", build_gear),
    ("mug", build_mug),
    ("spring", build_spring),
    ("elbow", build_elbow),
    ("crank", build_crank),
];

/// Returns 24 named parts in six families, such as `gear-1`, in millimetres.
///
/// ```
/// let parts = shapedb::archive::sample_parts()?;
/// assert_eq!(parts[0].0, "bolt-1");
/// # Ok::<(), shapedb::Error>(())
/// ```
pub fn sample_parts() -> Result<Vec<(String, Mesh)>> {
    let mut parts = Vec::new();
    for (family, build_part) in FAMILIES {
        for variant in 0..VARIANT_COUNT {
            let SurfaceBuilder { vertices, triangles } = build_part(variant as f64);
            parts.push((format!("{family}-{}", variant + 1), Mesh::new(&vertices, triangles)?));
        }
    }
    Ok(parts)
}

#[derive(Default)]
struct SurfaceBuilder {
    vertices: Vec<[f64; 3]>,
    triangles: Vec<[u32; 3]>,
}

impl SurfaceBuilder {
    /// Adds a surface through `ring_count` closed rings of `side_count` vertices. `get_position`
    /// takes a ring index and an angle in radians.
    fn add_loft(
        mut self,
        ring_count: usize,
        side_count: usize,
        get_position: impl Fn(usize, f64) -> DVec3,
    ) -> Self {
        let first_index = self.vertices.len();
        let get_index =
            |ring: usize, side: usize| (first_index + ring * side_count + side % side_count) as u32;
        for ring in 0..ring_count {
            for side in 0..side_count {
                let angle = TAU * side as f64 / side_count as f64;
                self.vertices.push(get_position(ring, angle).into());
                if ring > 0 {
                    let a = get_index(ring - 1, side);
                    let b = get_index(ring - 1, side + 1);
                    let c = get_index(ring, side + 1);
                    let d = get_index(ring, side);
                    self.triangles.extend([[a, b, c], [a, c, d]]);
                }
            }
        }
        self
    }

    /// Adds the revolution of a `profile` of radii and heights about the line parallel to the z
    /// axis at `axis_x`.
    fn add_revolution(self, axis_x: f64, side_count: usize, profile: &[[f64; 2]]) -> Self {
        self.add_loft(profile.len(), side_count, |ring, angle| {
            let [radius, height] = profile[ring];
            DVec3::new(axis_x + radius * angle.cos(), radius * angle.sin(), height)
        })
    }

    /// Adds a tube along `path`, whose parameter runs from 0 to 1. The path must never be parallel
    /// to `reference_axis`.
    fn add_tube(self, radius: f64, reference_axis: DVec3, path: impl Fn(f64) -> DVec3) -> Self {
        self.add_loft(TUBE_SEGMENT_COUNT + 1, TUBE_SIDE_COUNT, |ring, angle| {
            let parameter = ring as f64 / TUBE_SEGMENT_COUNT as f64;
            let tangent = path(parameter + TANGENT_STEP) - path(parameter);
            let normal = tangent.cross(reference_axis).normalize();
            let binormal = tangent.cross(normal).normalize();
            path(parameter) + radius * (normal * angle.cos() + binormal * angle.sin())
        })
    }
}

fn build_bolt(variant: f64) -> SurfaceBuilder {
    let length = 24.0 + 7.0 * variant;
    let head = [[0.0, -5.0], [7.5, -5.0], [7.5, 0.0], [0.0, 0.0]];
    let shank = [[4.0, 0.0], [4.0, length], [0.0, length]];
    SurfaceBuilder::default().add_revolution(0.0, 6, &head).add_revolution(0.0, 32, &shank)
}

fn build_gear(variant: f64) -> SurfaceBuilder {
    let tooth_count = 9.0 + 2.0 * variant;
    let width = 6.0 + variant;
    SurfaceBuilder::default().add_loft(5, 240, |ring, angle| {
        let outer_radius = 20.0 + (5.0 * (tooth_count * angle).sin()).clamp(-2.5, 2.5);
        let profile = [[5.0, 0.0], [outer_radius, 0.0], [outer_radius, width], [5.0, width]];
        let [radius, height] = profile[ring % 4];
        DVec3::new(radius * angle.cos(), radius * angle.sin(), height)
    })
}

fn build_mug(variant: f64) -> SurfaceBuilder {
    let radius = 36.0 + 2.0 * variant;
    let height = 100.0 - 9.0 * variant;
    let wall = [
        [0.0, 0.0],
        [radius - 4.0, 0.0],
        [radius, height],
        [radius - 4.0, height],
        [radius - 8.0, 5.0],
        [0.0, 5.0],
    ];
    SurfaceBuilder::default().add_revolution(0.0, 48, &wall).add_tube(5.0, DVec3::Y, |parameter| {
        let (sin, cos) = (parameter * TAU / 2.0).sin_cos();
        DVec3::new(radius - 3.0 + (24.0 + 4.0 * variant) * sin, 0.0, height * (0.52 - 0.3 * cos))
    })
}

fn build_spring(variant: f64) -> SurfaceBuilder {
    SurfaceBuilder::default().add_tube(1.5, DVec3::Z, |parameter| {
        let (sin, cos) = (parameter * TAU * (3.5 + 0.5 * variant)).sin_cos();
        DVec3::new(10.0 * cos, 10.0 * sin, parameter * (30.0 + 5.0 * variant))
    })
}

fn build_elbow(variant: f64) -> SurfaceBuilder {
    let flange = [[9.0, 0.0], [18.0, 0.0], [18.0, -4.0], [9.0, -4.0], [9.0, 0.0]];
    let builder = SurfaceBuilder::default().add_revolution(0.0, 32, &flange);
    builder.add_tube(9.0, DVec3::Y, |parameter| {
        let (sin, cos) = (parameter * (1.2 + 0.25 * variant)).sin_cos();
        DVec3::new(1.0 - cos, 0.0, sin) * 40.0
    })
}

fn build_crank(variant: f64) -> SurfaceBuilder {
    let arm_length = 50.0 + 9.0 * variant;
    let hub = [[4.0, -8.0], [11.0, -8.0], [11.0, 8.0], [4.0, 8.0], [4.0, -8.0]];
    let grip = [
        [3.0, 6.0],
        [3.0, 16.0],
        [7.0 + variant, 30.0],
        [5.0, 44.0 + 3.0 * variant],
        [0.0, 47.0 + 3.0 * variant],
    ];
    SurfaceBuilder::default()
        .add_revolution(0.0, 32, &hub)
        .add_revolution(arm_length, 24, &grip)
        .add_tube(3.5, DVec3::Z, |parameter| {
            DVec3::new(
                9.0 + parameter * (arm_length - 9.0),
                (6.0 + 2.0 * variant) * (parameter * TAU).sin(),
                8.0 * parameter,
            )
        })
}
