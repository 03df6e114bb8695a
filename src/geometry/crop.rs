//! Cropping a mesh to a region.

use glam::DVec3;

use crate::codes::{Anchor, Anchors, Encoded, Region, SparseCodes};
use crate::error::{Error, Result};
use crate::mesh::Mesh;

/// Triangles on the region's boundary are bisected until there are this many, for a smooth cut.
const MIN_BOUNDARY_TRIANGLES: usize = 8192;
/// Enough bisections to cut the smallest region out of the largest triangle.
const MAX_BISECTION_DEPTH: usize = 64;
/// The number of balls in one membership test, which bounds its memory.
const BATCH_LENGTH: usize = 1 << 16;
/// The radius, in local units, of a ball that contains the bounding ball of every triangle.
const ENCLOSING_RADIUS: f64 = 8.0;

type Triangle = [DVec3; 3];

#[derive(Clone, Copy)]
struct Ball {
    center: DVec3,
    radius: f64,
}

/// Returns the part of `mesh` that lies in `region`, with the same declared unit.
pub(crate) fn crop(mesh: &Mesh, region: &Region) -> Result<Mesh> {
    if region.has_feature_sets() {
        return Err(Error::invalid_region("a set of features has no surface to align"));
    }
    let vertices: Vec<DVec3> =
        mesh.local_vertices().iter().map(|&vertex| mesh.to_model(vertex).into()).collect();
    let cropped = if mesh.is_point_cloud() {
        let points = select_by_center(region, &vertices, |&point| point)?;
        Mesh::from_points(&points.map(DVec3::to_array).collect::<Vec<_>>())
    } else {
        build_soup(&crop_triangles(mesh, &vertices, region)?)
    };
    let cropped =
        cropped.map_err(|_| Error::invalid_region("the region contains no part of the model"))?;
    Ok(cropped.with_metres_per_unit(mesh.metres_per_unit()))
}

/// Returns the triangles inside `region`, after bisecting those that cross its boundary.
/// `vertices` are those of `mesh`, in model coordinates.
fn crop_triangles(mesh: &Mesh, vertices: &[DVec3], region: &Region) -> Result<Vec<Triangle>> {
    let enclosing_ball = Region::ball(mesh.to_model([0.0; 3]), ENCLOSING_RADIUS * mesh.scale())?;
    let interior = region.clone().whole_support();
    let exterior = (enclosing_ball - region.clone()).whole_support();
    let mut undecided: Vec<Triangle> = mesh
        .triangles()
        .iter()
        .map(|indices| indices.map(|index| vertices[index as usize]))
        .collect();
    let mut selected = Vec::new();
    for _ in 0..MAX_BISECTION_DEPTH {
        let is_inside = compute_membership_mask(&interior, &undecided, compute_bounding_ball)?;
        let is_outside = compute_membership_mask(&exterior, &undecided, compute_bounding_ball)?;
        for (index, triangle) in std::mem::take(&mut undecided).into_iter().enumerate() {
            if is_inside[index] {
                selected.push(triangle);
            } else if !is_outside[index] {
                undecided.extend(bisect_longest_edge(triangle));
            }
        }
        if undecided.len() >= MIN_BOUNDARY_TRIANGLES {
            break;
        }
    }
    selected.extend(select_by_center(region, &undecided, compute_centroid)?);
    Ok(selected)
}

fn build_soup(triangles: &[Triangle]) -> Result<Mesh> {
    let vertices: Vec<_> = triangles.as_flattened().iter().map(DVec3::to_array).collect();
    let indices =
        (0..triangles.len() as u32).map(|index| [3 * index, 3 * index + 1, 3 * index + 2]);
    Mesh::new(&vertices, indices.collect())
}

fn compute_centroid(triangle: &Triangle) -> DVec3 {
    triangle.iter().sum::<DVec3>() / 3.0
}

fn compute_bounding_ball(triangle: &Triangle) -> Ball {
    let center = compute_centroid(triangle);
    let radius = triangle.iter().fold(0.0, |radius, vertex| vertex.distance(center).max(radius));
    Ball { center, radius }
}

pub(crate) fn bisect_longest_edge([a, b, c]: Triangle) -> [Triangle; 2] {
    // Rotates the vertices so that the first two span the longest edge.
    let mut best = [a, b, c];
    for rotated in [[b, c, a], [c, a, b]] {
        if rotated[0].distance_squared(rotated[1]) > best[0].distance_squared(best[1]) {
            best = rotated;
        }
    }
    let [a, b, c] = best;
    let midpoint = a.midpoint(b);
    [[a, midpoint, c], [midpoint, b, c]]
}

/// Returns the `items` whose centers are in `region`.
fn select_by_center<'a, T>(
    region: &Region,
    items: &'a [T],
    get_center: fn(&T) -> DVec3,
) -> Result<impl Iterator<Item = &'a T> + use<'a, T>> {
    let mask = compute_membership_mask(region, items, |item| Ball {
        center: get_center(item),
        radius: 0.0,
    })?;
    Ok(items.iter().zip(mask).filter_map(|(item, is_member)| is_member.then_some(item)))
}

/// Returns whether the ball of each of `items` is in `region`. Each ball is tested as the anchor of
/// a feature, so that membership is defined exactly as in the database.
fn compute_membership_mask<T>(
    region: &Region,
    items: &[T],
    get_ball: impl Fn(&T) -> Ball,
) -> Result<Vec<bool>> {
    let mut mask = vec![false; items.len()];
    for (batch, batch_mask) in items.chunks(BATCH_LENGTH).zip(mask.chunks_mut(BATCH_LENGTH)) {
        let anchors = batch.iter().map(&get_ball).map(|Ball { center, radius }| Anchor {
            position: center.into(),
            radius: Some(radius),
            ..Anchor::default()
        });
        let anchors = Anchors::new(&anchors.collect::<Vec<_>>())?;
        let empty_codes = SparseCodes::from_rows(batch.iter().map(|_| []))?;
        for index in Encoded::new(empty_codes, Some(anchors))?.select(region)? {
            batch_mask[index as usize] = true;
        }
    }
    Ok(mask)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_ball_cuts_a_disc_from_two_large_triangles() -> Result<()> {
        let vertices = [[0.0, 0.0, 0.0], [900.0, 0.0, 0.0], [900.0, 500.0, 0.0], [0.0, 500.0, 0.0]];
        let rectangle = Mesh::new(&vertices, vec![[0, 1, 2], [0, 2, 3]])?;
        let disc = crop(&rectangle, &Region::ball([300.0, 100.0, 3.0], 5.0)?)?;
        assert!((disc.area() / (16.0 * std::f64::consts::PI) - 1.0).abs() < 1e-3);
        assert!(crop(&rectangle, &Region::ball([300.0, 100.0, 6.0], 5.0)?).is_err());
        Ok(())
    }
}
