//! Walks from a solid, a sheet or a bounded surface to its faces, and triangulates them.

use std::collections::HashSet;

use glam::DVec3;

use super::edges::{EdgeTable, EdgeUse};
use super::entity::Entity;
use super::face::{FaceMesh, OuterBoundary};
use super::geometry::bounds::compute_vector_area;

use super::geometry::surface_reader::read_surface;
use super::geometry::{Context, TriangleSink};
use super::mesher::{FaceRecord, triangulate_faces};
use crate::mesh::read::error::ParseResult;

/// The vector areas of a closed shell cancel. A larger fraction of its area means a missing face.
const MAX_RELATIVE_OPENING: f64 = 0.01;
/// Work units for reading one face or loop.
const FACE_COST: usize = 1000;

const SOLID_KINDS: [&str; 3] = ["MANIFOLD_SOLID_BREP", "FACETED_BREP", "BREP_WITH_VOIDS"];
const SHEET_KINDS: [&str; 2] = ["SHELL_BASED_SURFACE_MODEL", "FACE_BASED_SURFACE_MODEL"];
const SHELL_KINDS: [&str; 3] = ["CLOSED_SHELL", "OPEN_SHELL", "CONNECTED_FACE_SET"];
const FACE_KINDS: [&str; 3] = ["ADVANCED_FACE", "FACE_SURFACE", "FACE"];

pub fn is_topological(kind: &str) -> bool {
    let kind = kind.strip_prefix("ORIENTED_").unwrap_or(kind);
    [&SOLID_KINDS[..], &SHEET_KINDS, &SHELL_KINDS, &FACE_KINDS]
        .iter()
        .any(|kinds| kinds.contains(&kind))
}

/// A shell or face, with the orientation of the references that lead to it.
#[derive(Clone, Copy)]
struct Oriented<'a> {
    entity: Entity<'a>,
    is_reversed: bool,
}

impl Oriented<'_> {
    /// Follows `ORIENTED_*` wrappers to the shell or face.
    fn resolve(mut self) -> ParseResult<Self> {
        let mut depth = 0;
        while self.entity.kind.starts_with("ORIENTED_") {
            depth = self.entity.increment_depth(depth)?;
            self.is_reversed ^= !self.entity.get_boolean(3)?;
            self.entity = self.entity.get_entity(2)?;
        }
        Ok(self)
    }
}

fn list_shells(body: Entity<'_>) -> ParseResult<Vec<Entity<'_>>> {
    if SHEET_KINDS.contains(&body.kind) {
        body.get_entities(1)
    } else if let Some(solid) = body.find_record("MANIFOLD_SOLID_BREP") {
        // In a complex instance, the voids are in a record of their own.
        let voids = body.find_record("BREP_WITH_VOIDS").map(|record| record.get_entities(0));
        Ok([vec![solid.take_last(1).get_entity(0)?], voids.transpose()?.unwrap_or_default()]
            .concat())
    } else if body.kind == "BREP_WITH_VOIDS" {
        Ok([vec![body.get_entity(1)?], body.get_entities(2)?].concat())
    } else if body.kind == "FACETED_BREP" {
        Ok(vec![body.get_entity(1)?])
    } else {
        Ok(vec![body])
    }
}

fn reverse_loop(edge_loop: &mut [EdgeUse]) {
    edge_loop.reverse();
    edge_loop.iter_mut().for_each(|edge_use| *edge_use = edge_use.reverse());
}

fn read_face<'a>(
    face: Oriented<'a>,
    edges: &mut EdgeTable,
    context: Context,
) -> ParseResult<FaceRecord<'a>> {
    let Oriented { entity, is_reversed } = face.resolve()?;
    if !FACE_KINDS.contains(&entity.kind) {
        return Err(entity.describe_unsupported());
    }
    let has_surface = entity.count_values() > 2;
    let surface = has_surface.then(|| entity.get_entity(2)).transpose()?;
    let has_same_sense = !has_surface || entity.get_boolean(3)?;
    let mut loops = Vec::new();
    let mut apex = None;
    context.budget.consume(FACE_COST)?;
    for bound in entity.get_entities(1)? {
        context.budget.consume(FACE_COST)?;
        let loop_entity = bound.get_entity(1)?;
        if loop_entity.kind == "VERTEX_LOOP" {
            apex = Some(loop_entity.get_entity(1)?.get_point(1)?);
        }
        let mut edge_loop = edges.read_loop(loop_entity, context)?;
        if bound.get_boolean(2)? != has_same_sense {
            reverse_loop(&mut edge_loop);
        }
        loops.push(edge_loop);
    }
    let is_reversed = is_reversed == has_same_sense;
    Ok(FaceRecord {
        entity,
        surface,
        loops,
        outer_boundary: OuterBoundary::Explicit,
        apex,
        is_reversed,
    })
}

/// Triangulates a solid, a sheet, a shell or a face.
pub fn triangulate_shells(
    body: Entity,
    context: Context,
    emit_triangle: TriangleSink,
) -> ParseResult<()> {
    let mut edges = EdgeTable::default();
    let mut shells = Vec::new();
    let mut records = Vec::new();
    for entity in list_shells(body)? {
        let shell = Oriented { entity, is_reversed: false }.resolve()?;
        let is_shell = SHELL_KINDS.contains(&shell.entity.kind);
        let faces = if is_shell { shell.entity.get_entities(1)? } else { vec![shell.entity] };
        shells.push((shell.entity, faces.len()));
        for entity in faces {
            records.push(read_face(Oriented { entity, ..shell }, &mut edges, context)?);
        }
    }
    let mut body_meshes = triangulate_faces(&edges, &records, context)?.into_iter();
    for (shell, face_count) in shells {
        let mut meshes: Vec<FaceMesh> = body_meshes.by_ref().take(face_count).collect();
        if shell.kind == "CLOSED_SHELL" {
            orient_closed_shell(shell, &mut meshes)?;
        }
        meshes.into_iter().flat_map(|mesh| mesh.triangles).try_for_each(&mut *emit_triangle)?;
    }
    Ok(())
}

/// Triangulates a surface without topology. An unbounded one is construction geometry, and is skipped.
pub fn triangulate_surface(
    entity: Entity,
    context: Context,
    emit_triangle: TriangleSink,
) -> ParseResult<()> {
    let mut edges = EdgeTable::default();
    let mut loops = Vec::new();
    let mut outer_boundary = OuterBoundary::Natural;
    if entity.kind == "CURVE_BOUNDED_SURFACE" {
        loops = entity
            .map_list(2, |curves, index| edges.read_loop(curves.get_entity(index)?, context))?;
        if !entity.get_boolean(3)? {
            outer_boundary = OuterBoundary::Explicit;
        }
    } else if !read_surface(entity, &[], context, 0)?.range.iter().all(|axis| axis.is_bounded()) {
        return Ok(());
    }
    let record = FaceRecord {
        entity,
        surface: Some(entity),
        loops,
        outer_boundary,
        apex: None,
        is_reversed: false,
    };
    let meshes = triangulate_faces(&edges, &[record], context)?;
    meshes.into_iter().flat_map(|mesh| mesh.triangles).try_for_each(emit_triangle)
}

/// Where a face's loops contradict its sense flag, follows whichever closes the shell better.
fn orient_closed_shell(shell: Entity, meshes: &mut [FaceMesh]) -> ParseResult<()> {
    let mut consistent_sum = DVec3::ZERO;
    let mut contradictory_sum = DVec3::ZERO;
    let mut area = 0.0;
    for mesh in meshes.iter() {
        let sum = if mesh.contradicts_loops { &mut contradictory_sum } else { &mut consistent_sum };
        for vector_area in mesh.triangles.iter().map(|corners| compute_vector_area(corners)) {
            *sum += vector_area;
            area += vector_area.length();
        }
    }
    let declared_opening = (consistent_sum + contradictory_sum).length();
    let flipped_opening = (consistent_sum - contradictory_sum).length();
    if flipped_opening < declared_opening / 2.0 {
        meshes.iter_mut().filter(|mesh| mesh.contradicts_loops).for_each(FaceMesh::flip);
    }
    if declared_opening.min(flipped_opening) > MAX_RELATIVE_OPENING * area && !is_watertight(meshes)
    {
        return Err(format!("the faces of shell #{} do not close", shell.id));
    }
    Ok(())
}

/// Returns whether every triangle side is used an even number of times, in either direction.
fn is_watertight(meshes: &[FaceMesh]) -> bool {
    let mut unmatched_sides = HashSet::new();
    for corners in meshes.iter().flat_map(|mesh| &mesh.triangles) {
        let [a, b, c] = corners.map(|corner| (corner + 0.0).to_array().map(f64::to_bits));
        for (start, end) in [(a, b), (b, c), (c, a)] {
            let side = (start.min(end), start.max(end));
            if start != end && !unmatched_sides.insert(side) {
                unmatched_sides.remove(&side);
            }
        }
    }
    unmatched_sides.is_empty()
}
