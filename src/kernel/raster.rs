//! Rasterizes triangles into a depth buffer, one tile of 4 x 4 pixels at a time.

use std::ops::Range;

use super::lanes::{AlignedF32x16, LANES, Lanes, SimdKernel};
use super::level::SimdLevel;

/// The side of a tile in pixels. A tile fills one vector.
const TILE_SIZE: usize = 4;
/// For a triangle wider than this many tiles, computing its span in each row of tiles saves time.
const MAX_UNCLIPPED_TILES: usize = 6;
/// The column of each lane within a tile.
const LANE_COLUMNS: [f32; LANES] = [0., 1., 2., 3., 0., 1., 2., 3., 0., 1., 2., 3., 0., 1., 2., 3.];
/// The row of each lane within a tile.
const LANE_ROWS: [f32; LANES] = [0., 0., 0., 0., 1., 1., 1., 1., 2., 2., 2., 2., 3., 3., 3., 3.];

/// A square image with two planes: the minimum depth of each pixel, and an auxiliary value.
pub(crate) struct DepthBuffer {
    size: usize,
    /// The two planes of each tile, in row-major order of tiles.
    tiles: Vec<[AlignedF32x16; 2]>,
}

impl DepthBuffer {
    /// Draws both sides of each triangle. A vertex is `[column, row, depth]`, with pixel centers at
    /// integer coordinates.
    ///
    /// The auxiliary value is the shade of the nearest triangle or, without `shades`, the maximum
    /// depth. An uncovered pixel has depth infinity and auxiliary value minus infinity.
    pub(crate) fn rasterize(
        level: SimdLevel,
        size: usize,
        vertices: &[[f32; 3]],
        triangles: &[[u32; 3]],
        shades: Option<&[f32]>,
    ) -> Self {
        let empty_tile =
            [AlignedF32x16([f32::INFINITY; LANES]), AlignedF32x16([f32::NEG_INFINITY; LANES])];
        let mut buffer = Self { size, tiles: vec![empty_tile; size.div_ceil(TILE_SIZE).pow(2)] };
        level.run(Rasterizer { buffer: &mut buffer, vertices, triangles, shades });
        buffer
    }

    /// Returns the minimum depths (`plane_index` 0) or the auxiliary values (1), row by row.
    pub(crate) fn read_plane(&self, plane_index: usize) -> Vec<f32> {
        let mut pixels = Vec::with_capacity(self.size * self.size + TILE_SIZE);
        let tiles_per_row = self.size.div_ceil(TILE_SIZE);
        for row in 0..self.size {
            for tile in &self.tiles[row / TILE_SIZE * tiles_per_row..][..tiles_per_row] {
                pixels.extend(tile[plane_index].0.as_chunks::<TILE_SIZE>().0[row % TILE_SIZE]);
            }
            pixels.truncate((row + 1) * self.size);
        }
        pixels
    }
}

struct Rasterizer<'a> {
    buffer: &'a mut DepthBuffer,
    vertices: &'a [[f32; 3]],
    triangles: &'a [[u32; 3]],
    shades: Option<&'a [f32]>,
}

impl SimdKernel for Rasterizer<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self { buffer, vertices, triangles, shades } = self;
        let size = buffer.size;
        let tiles_per_row = size.div_ceil(TILE_SIZE);
        // Each vertex is rounded once, for the six or so triangles that share it.
        let next_pixels: Vec<_> = vertices
            .iter()
            .map(|&[x, y, _]| [find_next_pixel(x, size), find_next_pixel(y, size)])
            .collect();
        for (triangle_index, triangle) in triangles.iter().enumerate() {
            let [a, b, c] = triangle.map(|index| index as usize);
            let vertex_pixels = [next_pixels[a], next_pixels[b], next_pixels[c]];
            let columns = compute_pixel_range(vertex_pixels, 0, size);
            let rows = compute_pixel_range(vertex_pixels, 1, size);
            // `|` makes one branch of the two conditions.
            if columns.is_empty() | rows.is_empty() {
                continue;
            }
            let triangle = [vertices[a], vertices[b], vertices[c]];
            let shade = shades.map(|shades| shades[triangle_index]);
            for tile_row in rows.start / TILE_SIZE..rows.end.div_ceil(TILE_SIZE) {
                let mut first_tile = columns.start / TILE_SIZE;
                let mut end_tile = columns.end.div_ceil(TILE_SIZE);
                if end_tile - first_tile > MAX_UNCLIPPED_TILES {
                    let span = compute_span(&triangle, (tile_row * TILE_SIZE) as f32);
                    first_tile = first_tile.max((span.start - 1.0) as usize / TILE_SIZE);
                    end_tile = end_tile.min((span.end + 1.0) as usize / TILE_SIZE + 1);
                }
                for tile_column in first_tile..end_tile {
                    let tile = &mut buffer.tiles[tile_row * tiles_per_row + tile_column];
                    rasterize_tile::<L>(tile, [tile_column, tile_row], &triangle, shade);
                }
            }
        }
    }
}

/// Returns the index of the first pixel center after `coordinate`, clamped to `0..=size + 1`.
#[inline(always)]
fn find_next_pixel(coordinate: f32, size: usize) -> u16 {
    (coordinate + 1.0).clamp(0.0, size as f32 + 1.0) as u16
}

/// Returns the pixels along `axis` in a triangle's bounding box, from each vertex's next pixel.
#[inline(always)]
fn compute_pixel_range(vertex_pixels: [[u16; 2]; 3], axis: usize, size: usize) -> Range<usize> {
    let [a, b, c] = vertex_pixels;
    let start = a[axis].min(b[axis]).min(c[axis]);
    let end = a[axis].max(b[axis]).max(c[axis]);
    usize::from(start)..usize::from(end).min(size)
}

/// Returns the x coordinates that a triangle covers in the row of tiles that starts at `first_row`.
#[inline(always)]
fn compute_span(&[a, b, c]: &[[f32; 3]; 3], first_row: f32) -> Range<f32> {
    let mut min_x = f32::MAX;
    let mut max_x = 0f32;
    let top = first_row - 0.5;
    let bottom = first_row + TILE_SIZE as f32 - 0.5;
    for (start, end) in [(a, b), (b, c), (c, a)] {
        if start[1].max(end[1]) >= top && start[1].min(end[1]) <= bottom {
            let slope = (end[0] - start[0]) / (end[1] - start[1]);
            for vertex in [start, end] {
                let delta_y = vertex[1].clamp(top, bottom) - vertex[1];
                let x = if delta_y == 0.0 { vertex[0] } else { vertex[0] + slope * delta_y };
                min_x = min_x.min(x);
                max_x = max_x.max(x);
            }
        }
    }
    min_x..max_x
}

#[inline(always)]
fn rasterize_tile<L: Lanes>(
    [min_depth, auxiliary]: &mut [AlignedF32x16; 2],
    [tile_column, tile_row]: [usize; 2],
    [a, b, c]: &[[f32; 3]; 3],
    shade: Option<f32>,
) {
    let x = L::splat((tile_column * TILE_SIZE) as i32 as f32) + L::load(&LANE_COLUMNS);
    let y = L::splat((tile_row * TILE_SIZE) as i32 as f32) + L::load(&LANE_ROWS);
    let ax = L::splat(a[0]) - x;
    let bx = L::splat(b[0]) - x;
    let cx = L::splat(c[0]) - x;
    let ay = L::splat(a[1]) - y;
    let by = L::splat(b[1]) - y;
    let cy = L::splat(c[1]) - y;
    // Two triangles get exactly opposite values for a shared edge, so no pixel falls between them.
    let edge_functions = [bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx];
    let [u, v, w] = edge_functions;
    // Negative outside the triangle, where the edge functions differ in sign.
    let sign_product = u.min(v).min(w) * u.max(v).max(w);
    let depth = L::dot(edge_functions, L::splat3([a[2], b[2], c[2]])) / (u + v + w);
    // NaN, which a degenerate triangle also gives, fails every comparison below.
    let depth = sign_product.select_if_less(L::splat(0.0), L::splat(f32::NAN), depth);
    let old_depth = L::load(&min_depth.0);
    let old_auxiliary = L::load(&auxiliary.0);
    min_depth.0 = depth.min(old_depth).to_array();
    auxiliary.0 = match shade {
        Some(shade) => depth.select_if_less(old_depth, L::splat(shade), old_auxiliary).to_array(),
        None => depth.max(old_auxiliary).to_array(),
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    /// Returns the depth at which a pixel's ray intersects a triangle, by Cramer's rule.
    fn intersect_ray([a, b, c]: [[f64; 3]; 3], x: f64, y: f64) -> Option<f64> {
        let area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]);
        let s = ((x - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (y - a[1])) / area;
        let t = ((b[0] - a[0]) * (y - a[1]) - (x - a[0]) * (b[1] - a[1])) / area;
        (s >= 0.0 && t >= 0.0 && s + t <= 1.0).then(|| a[2] + s * (b[2] - a[2]) + t * (c[2] - a[2]))
    }

    #[test]
    fn every_level_matches_ray_casting() {
        let mut random = Random::new(3);
        for size in [1, 7, 30, 101] {
            let mut generate_coordinate =
                |_| ((random.next_f64() * 1.6 - 0.3) * size as f64) as f32;
            let vertices: Vec<[f32; 3]> =
                (0..24).map(|_| std::array::from_fn(&mut generate_coordinate)).collect();
            let mut triangles: Vec<_> = (0..8).map(|i| [3 * i, 3 * i + 1, 3 * i + 2]).collect();
            triangles.push([0, 0, 0]);
            let draw_planes = |level| {
                let buffer = DepthBuffer::rasterize(level, size, &vertices, &triangles, None);
                [buffer.read_plane(0), buffer.read_plane(1)]
            };
            let [near, far] = draw_planes(SimdLevel::supported()[0]);
            for pixel in 0..size * size {
                let depths = triangles.iter().filter_map(|triangle| {
                    let triangle = triangle.map(|index| vertices[index as usize].map(f64::from));
                    intersect_ray(triangle, (pixel % size) as f64, (pixel / size) as f64)
                });
                let min_depth = depths.clone().fold(f64::INFINITY, f64::min) as f32;
                let max_depth = depths.fold(f64::NEG_INFINITY, f64::max) as f32;
                for (actual, expected) in [(near[pixel], min_depth), (far[pixel], max_depth)] {
                    assert!(
                        actual == expected || (actual - expected).abs() < 1e-2,
                        "{actual} {expected}"
                    );
                }
            }
            for level in SimdLevel::supported() {
                assert_eq!(draw_planes(level), [near.clone(), far.clone()]);
            }
        }
    }
}
