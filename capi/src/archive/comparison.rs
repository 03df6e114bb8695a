//! Comparing two models.

use shapedb::archive::{DeviationMap, Difference};
use shapedb::run_fork_safe;

use super::handle::shapedb_archive;
use super::mesh::shapedb_geometry;
use super::query::{read_query, shapedb_query};
use super::search::convert_relation;
use crate::hits::shapedb_relation;
use crate::object::{Arena, return_struct};
use crate::status::shapedb_status;

/// A surface for drawing, subdivided where it differs from the other model.
#[repr(C)]
pub struct shapedb_deviation_map {
    /// In B's coordinates.
    pub geometry: *const shapedb_geometry,
    /// For each triangle, or each point of a cloud: 0 where the surface is shared, or else its
    /// distance from the other model.
    pub deviations: *const f32,
}

/// How model B differs from model A. Lengths and areas are in B's coordinates.
#[repr(C)]
pub struct shapedb_difference {
    /// From A's coordinates to B's: transform[row][column], for column vectors.
    pub transform: [[f64; 4]; 4],
    /// B's size over A's, in declared units if both have one.
    pub scale: f64,
    /// The largest distance of a point of either surface from the other.
    pub max_deviation: f64,
    /// The root mean square of that distance.
    pub rms_deviation: f64,
    /// The area of B that A lacks.
    pub added_area: f64,
    /// The area of A that B lacks.
    pub removed_area: f64,
    /// The fraction of the combined area that is neither added nor removed.
    pub shared_fraction: f64,
    /// The surface of A. Where it deviates, it was removed.
    pub surface_a: *const shapedb_deviation_map,
    /// The surface of B. Where it deviates, it was added.
    pub surface_b: *const shapedb_deviation_map,
    /// Whether the transform mirrors A.
    pub is_mirrored: bool,
}

/// The result of comparing two models.
#[repr(C)]
pub struct shapedb_comparison {
    /// SHAPEDB_RELATION_NONE if they are unrelated.
    pub relation: shapedb_relation,
    /// NULL if they are unrelated.
    pub difference: *const shapedb_difference,
}

fn store_surface(arena: &mut Arena, surface: DeviationMap) -> *const shapedb_deviation_map {
    let geometry = shapedb_geometry::new(arena, surface.vertices, surface.triangles);
    let map = shapedb_deviation_map {
        geometry: arena.store_array(vec![geometry]),
        deviations: arena.store_array(surface.deviations),
    };
    arena.store_array(vec![map])
}

fn convert_difference(arena: &mut Arena, difference: Difference) -> shapedb_difference {
    let [surface_a, surface_b] = difference.surfaces.map(|surface| store_surface(arena, surface));
    shapedb_difference {
        transform: difference.transform,
        scale: difference.scale,
        max_deviation: difference.max_deviation,
        rms_deviation: difference.rms_deviation,
        added_area: difference.added_area,
        removed_area: difference.removed_area,
        shared_fraction: difference.shared_fraction,
        surface_a,
        surface_b,
        is_mirrored: difference.mirrored,
    }
}

/// Aligns `a` with `b` on the surface that they share, and measures how they differ. `archive` is
/// optional unless one of them is a stored model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_compare(
    archive: Option<&shapedb_archive>,
    a: *const shapedb_query,
    b: *const shapedb_query,
    comparison: *mut *mut shapedb_comparison,
) -> shapedb_status {
    return_struct(comparison, |arena| {
        let a = read_query("a", a)?;
        let b = read_query("b", b)?;
        let comparison = run_fork_safe(|| match archive {
            Some(archive) => archive.0.compare(&a, &b),
            None => a.load(None)?.compare(&b.load(None)?),
        })?;
        let difference =
            comparison.difference.map(|difference| convert_difference(arena, difference));
        Ok(shapedb_comparison {
            relation: convert_relation(Some(comparison.relation)),
            difference: arena.store_array(Vec::from_iter(difference)),
        })
    })
}
