//! Random parts, in millimetres: plates with holes, which are known by their outlines, and smooth
//! solids.

use std::f64::consts::{PI, TAU};

use glam::{DVec2, DVec3};
use shapedb::random::Random;
use shapedb::{Mesh, Result};

use super::surface::{draw_normal_vector, draw_uniform};

const HOLE_SIDE_COUNT: usize = 24;
const LATITUDE_COUNT: usize = 32;
const LONGITUDE_COUNT: usize = 48;
const BUMP_COUNT: usize = 14;

/// Returns `count` named parts: plates and smooth solids in turn.
pub fn generate_parts(count: usize, seed: u64) -> Result<Vec<(String, Mesh)>> {
    let mut random = Random::new(seed);
    let parts = (0..count).map(|index| match index % 2 {
        0 => Ok((format!("plate-{index}"), generate_plate(&mut random)?)),
        _ => Ok((format!("solid-{index}"), generate_solid(&mut random)?)),
    });
    parts.collect()
}

/// Extrudes a polygon of 7 to 11 corners that has two to four round holes.
pub fn generate_plate(random: &mut Random) -> Result<Mesh> {
    let corner_count = 7 + random.next_below(5);
    let outline = (0..corner_count).map(|index| {
        let angle_turns = (index as f64 + draw_uniform(random, -0.2, 0.2)) / corner_count as f64;
        DVec2::from_angle(TAU * angle_turns) * draw_uniform(random, 28.0, 50.0)
    });
    let mut rings: Vec<Vec<DVec2>> = vec![outline.collect()];
    // Each hole has its own quadrant, and ends inside the outline's inscribed circle.
    for quadrant in 0..2 + random.next_below(3) {
        let angle_turns = (quadrant as f64 + draw_uniform(random, -0.1, 0.1)) / 4.0;
        let center = DVec2::from_angle(TAU * angle_turns) * draw_uniform(random, 11.0, 16.0);
        let radius = draw_uniform(random, 2.5, 5.5);
        let angles = (0..HOLE_SIDE_COUNT).map(|side| -TAU * side as f64 / HOLE_SIDE_COUNT as f64);
        rings.push(angles.map(|angle| center + radius * DVec2::from_angle(angle)).collect());
    }
    extrude_rings(&rings, draw_uniform(random, 5.0, 14.0))
}

/// The first of `rings` is a counterclockwise outline, and the others are clockwise holes.
fn extrude_rings(rings: &[Vec<DVec2>], thickness: f64) -> Result<Mesh> {
    let points = rings.concat();
    let top_offset = points.len() as u32;
    let mut triangles = Vec::new();
    let mut ring_starts = Vec::new();
    let mut start = 0;
    for ring in rings {
        let length = ring.len() as u32;
        for index in 0..length {
            let [a, b] = [start + index, start + (index + 1) % length];
            triangles.extend([[a, b, b + top_offset], [a, b + top_offset, a + top_offset]]);
        }
        ring_starts.push(start);
        start += length;
    }
    let mut cap: Vec<u32> = Vec::new();
    earcut::Earcut::new().earcut(points.iter().map(DVec2::to_array), &ring_starts[1..], &mut cap);
    for &[a, b, c] in cap.as_chunks().0 {
        triangles.extend([[a, c, b], [a, b, c].map(|index| index + top_offset)]);
    }
    let layers = [0.0, thickness].into_iter();
    let vertices = layers.flat_map(|z| points.iter().map(move |point| [point.x, point.y, z]));
    Mesh::new(&vertices.collect::<Vec<_>>(), triangles)
}

/// A Gaussian displacement of a unit sphere's radius.
struct Bump {
    direction: DVec3,
    height: f64,
    width: f64,
}

/// Returns an ellipsoid with bumps and dents.
pub fn generate_solid(random: &mut Random) -> Result<Mesh> {
    let radii = DVec3::from([(); 3].map(|()| draw_uniform(random, 18.0, 36.0)));
    let bumps = [(); BUMP_COUNT].map(|()| Bump {
        direction: draw_normal_vector(random).normalize(),
        height: draw_uniform(random, -0.35, 0.5),
        width: draw_uniform(random, 0.25, 0.5),
    });
    let mut vertices = Vec::new();
    let mut triangles = Vec::new();
    for row in 0..=LATITUDE_COUNT {
        let (sin, cos) = (PI * row as f64 / LATITUDE_COUNT as f64).sin_cos();
        for column in 0..LONGITUDE_COUNT {
            let longitude = TAU * column as f64 / LONGITUDE_COUNT as f64;
            let direction = (sin * DVec2::from_angle(longitude)).extend(cos);
            let heights = bumps.iter().map(|bump| {
                bump.height * (-(direction.distance(bump.direction) / bump.width).powi(2)).exp()
            });
            vertices.push((radii * direction * heights.sum::<f64>().exp()).to_array());
            if row > 0 {
                let columns = [column, (column + 1) % LONGITUDE_COUNT];
                let [a, b] = columns.map(|column| (row * LONGITUDE_COUNT + column) as u32);
                let [c, d] = [b, a].map(|index| index - LONGITUDE_COUNT as u32);
                triangles.extend([[a, b, c], [a, c, d]]);
            }
        }
    }
    Mesh::new(&vertices, triangles)
}
