//! Random asymmetric surfaces, shared with `benches/encode.rs`.

use std::f64::consts::{PI, TAU};

use glam::DVec3;
use shapedb::Mesh;
use shapedb::random::Random;

const RING_COUNT: u32 = 32;
const SECTOR_COUNT: u32 = 64;
const BUMP_COUNT: usize = 7;

/// The input of `Mesh::new`.
#[derive(Clone)]
pub struct Shape {
    pub vertices: Vec<[f64; 3]>,
    pub triangles: Vec<[u32; 3]>,
}

impl Shape {
    /// An ellipsoid with random bumps, which has no symmetry.
    pub fn random_blob(seed: u64) -> Self {
        let mut random = Random::new(seed);
        let bump_directions: Vec<_> = (0..BUMP_COUNT)
            .map(|_| DVec3::from(std::array::from_fn(|_| random.normal())).normalize())
            .collect();
        let mut vertices = Vec::new();
        let mut triangles = Vec::new();
        for ring in 0..=RING_COUNT {
            let (ring_radius, z) = (PI * f64::from(ring) / f64::from(RING_COUNT)).sin_cos();
            for sector in 0..SECTOR_COUNT {
                let (y, x) = (TAU * f64::from(sector) / f64::from(SECTOR_COUNT)).sin_cos();
                let direction = DVec3::new(x * ring_radius, y * ring_radius, z);
                let height: f64 = bump_directions
                    .iter()
                    .map(|bump| (12.0 * (bump.dot(direction) - 1.0)).exp())
                    .sum();
                vertices.push((direction * (1.0 + height) * DVec3::new(1.4, 1.0, 0.7)).to_array());
                if ring < RING_COUNT {
                    let a = ring * SECTOR_COUNT + sector;
                    let b = ring * SECTOR_COUNT + (sector + 1) % SECTOR_COUNT;
                    triangles.push([a, a + SECTOR_COUNT, b]);
                    triangles.push([b, a + SECTOR_COUNT, b + SECTOR_COUNT]);
                }
            }
        }
        Self { vertices, triangles }
    }

    pub fn to_mesh(&self) -> Mesh {
        Mesh::new(&self.vertices, self.triangles.clone())
            .expect("a generated shape is a valid mesh")
    }
}
