//! A perspective depth camera. It is at the origin and looks along the negative z axis, and its
//! unit of length is the distance to the center of the scene.

use glam::{DVec2, DVec3};
use shapedb::random::Random;

use super::surface::Triangle;

/// The tangent of half the field of view, which is about 33 degrees.
pub const HALF_WIDTH: f64 = 0.3;
/// The standard deviation of the depth at distance 1. It grows with the square of the depth, as in
/// triangulation.
const DEPTH_NOISE: f64 = 0.0006;
/// Between these cosines of the angle of incidence, the probability of a return rises from 0 to 1.
const GRAZING_COSINES: [f64; 2] = [0.15, 0.35];
/// A pixel is at an edge if a neighbor's depth differs by more than this.
const EDGE_DEPTH_STEP: f64 = 0.02;
/// The probability that an edge pixel is a flying pixel, with a depth between the two surfaces.
const FLYING_PROBABILITY: f64 = 0.25;

/// The first intersection of a pixel's ray.
#[derive(Clone, Copy)]
struct Intersection {
    depth: f64,
    incidence_cosine: f64,
    object_index: usize,
}

/// A pixel that has a depth.
pub struct Return {
    pub measured: DVec3,
    /// The point without noise.
    pub exact: DVec3,
    pub object_index: usize,
}

pub struct DepthCamera {
    /// The side of the square image, in pixels.
    pub resolution: usize,
}

impl DepthCamera {
    /// Returns the pixels of a scan of `objects`, which must be in front of the camera.
    pub fn scan(&self, objects: &[Vec<Triangle>], random: &mut Random) -> Vec<Option<Return>> {
        let mut image = vec![None; self.resolution.pow(2)];
        for (object_index, triangles) in objects.iter().enumerate() {
            for &triangle in triangles {
                self.draw_triangle(&mut image, triangle, object_index);
            }
        }
        (0..image.len()).map(|pixel| self.measure_pixel(&image, pixel, random)).collect()
    }

    /// Returns the point of the ray through `pixel` that has depth 1.
    fn get_ray(&self, pixel: usize) -> DVec3 {
        let center = DVec2::new((pixel % self.resolution) as f64, (pixel / self.resolution) as f64);
        (HALF_WIDTH * (2.0 * (center + 0.5) / self.resolution as f64 - 1.0)).extend(-1.0)
    }

    fn draw_triangle(
        &self,
        image: &mut [Option<Intersection>],
        [a, b, c]: Triangle,
        object_index: usize,
    ) {
        let Some(normal) = (b - a).cross(c - a).try_normalize() else { return };
        let [first, second, third] = [a, b, c].map(|vertex| {
            (vertex.truncate() / -vertex.z / HALF_WIDTH + 1.0) * self.resolution as f64 / 2.0
        });
        let min = first.min(second).min(third).as_usizevec2();
        let max = first.max(second).max(third).ceil().as_usizevec2();
        for row in min.y..max.y.min(self.resolution) {
            for column in min.x..max.x.min(self.resolution) {
                let pixel = row * self.resolution + column;
                let ray = self.get_ray(pixel);
                let sides = [a.cross(b), b.cross(c), c.cross(a)].map(|plane| plane.dot(ray));
                let is_inside =
                    sides.iter().all(|&side| side >= 0.0) || sides.iter().all(|&side| side <= 0.0);
                let depth = normal.dot(a) / normal.dot(ray);
                if is_inside && depth < image[pixel].map_or(f64::INFINITY, |other| other.depth) {
                    let incidence_cosine = normal.dot(ray.normalize()).abs();
                    image[pixel] = Some(Intersection { depth, incidence_cosine, object_index });
                }
            }
        }
    }

    fn measure_pixel(
        &self,
        image: &[Option<Intersection>],
        pixel: usize,
        random: &mut Random,
    ) -> Option<Return> {
        let Intersection { depth, incidence_cosine, object_index } = image[pixel]?;
        let [min_cosine, max_cosine] = GRAZING_COSINES;
        if random.next_f64() >= (incidence_cosine - min_cosine) / (max_cosine - min_cosine) {
            return None;
        }
        let mut measured_depth = depth + DEPTH_NOISE * depth * depth * random.normal();
        let neighbors = [pixel + 1, pixel + self.resolution].into_iter();
        let mut steps = neighbors.filter_map(|other| Some((*image.get(other)?)?.depth - depth));
        if let Some(step) = steps.find(|step| step.abs() > EDGE_DEPTH_STEP)
            && random.next_f64() < FLYING_PROBABILITY
        {
            measured_depth += step * random.next_f64();
        }
        let ray = self.get_ray(pixel);
        Some(Return { measured: measured_depth * ray, exact: depth * ray, object_index })
    }
}
