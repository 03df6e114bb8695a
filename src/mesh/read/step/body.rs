//! The representation items that have a surface, and their conversion to triangles.

use glam::DVec3;

use super::entity::Entity;
use super::geometry::Context;
use super::geometry::bounds::Bounds;
use super::geometry::sampling::check_triangle_count;
use super::references::read_name;
use super::units::Units;
use super::{shell, tessellated};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::graph::Part;
use crate::mesh::read::guard::WorkBudget;
use crate::mesh::read::soup::{Section, Soup};
use crate::mesh::read::weld::Welder;

/// A tessellation whose bounds match those of the exact bodies within this fraction of the
/// diagonal is an alternative representation of them. Coarse tessellations deviate by about 2%.
const MAX_ALTERNATIVE_MISMATCH: f64 = 0.05;

#[derive(Clone, Copy, PartialEq)]
pub enum BodyKind {
    /// A solid, a sheet, a shell or a single face.
    Topological,
    /// A surface without topology.
    Surface,
    /// An AP242 tessellation.
    Tessellated,
}

#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub item: Entity<'a>,
    pub kind: BodyKind,
    pub units: Units,
}

/// Returns `None` for an item without area, such as a curve, a placement or an unbounded datum
/// plane. A solid that cannot be converted is an error, since omitting it would change the shape.
pub fn classify_item(item: Entity) -> ParseResult<Option<BodyKind>> {
    const CSG_PRIMITIVES: [&str; 7] = [
        "BLOCK",
        "BOOLEAN_RESULT",
        "RIGHT_ANGULAR_WEDGE",
        "RIGHT_CIRCULAR_CONE",
        "RIGHT_CIRCULAR_CYLINDER",
        "SPHERE",
        "TORUS",
    ];
    match item.kind {
        kind if shell::is_topological(kind) => Ok(Some(BodyKind::Topological)),
        kind if tessellated::is_tessellated(kind) => Ok(Some(BodyKind::Tessellated)),
        kind if kind.ends_with("_ON_SURFACE") => Ok(None),
        kind if kind.ends_with("_SURFACE") || kind.starts_with("SURFACE_OF_") => {
            Ok(Some(BodyKind::Surface))
        }
        "B_SPLINE_SURFACE_WITH_KNOTS" => Ok(Some(BodyKind::Surface)),
        kind if kind.contains("SOLID")
            || kind.contains("BREP")
            || CSG_PRIMITIVES.contains(&kind) =>
        {
            Err(item.describe_unsupported())
        }
        _ => Ok(None),
    }
}

/// Triangulates the bodies of one component, in millimetres, and adds their triangles to
/// `triangle_count`. Tessellations that duplicate exact bodies are omitted.
pub fn triangulate_bodies(
    bodies: &[Body],
    triangle_count: &mut usize,
    budget: &WorkBudget,
) -> ParseResult<Part> {
    let mut exact = Part::default();
    for body in bodies.iter().filter(|body| body.kind != BodyKind::Tessellated) {
        append_body(&mut exact, body, triangulate_body(body, triangle_count, budget)?);
    }
    let mut faceted = Part::default();
    for body in bodies.iter().filter(|body| body.kind == BodyKind::Tessellated) {
        if exact.soup.triangles.is_empty() || !tessellated::has_exact_counterpart(body.item) {
            append_body(&mut faceted, body, triangulate_body(body, triangle_count, budget)?);
        }
    }
    if !faceted.soup.triangles.is_empty() && !have_same_bounds(&exact.soup, &faceted.soup) {
        for section in &mut faceted.sections {
            section.first_triangle += exact.soup.triangles.len();
        }
        exact.sections.extend(faceted.sections);
        exact.soup.append(faceted.soup);
    }
    Ok(exact)
}

fn append_body(part: &mut Part, body: &Body, soup: Soup) {
    let name = read_name(body.item, 0).unwrap_or_default();
    part.sections.push(Section { name, first_triangle: part.soup.triangles.len() });
    part.soup.append(soup);
}

fn have_same_bounds(first: &Soup, second: &Soup) -> bool {
    let [first, second] = [first, second]
        .map(|soup| Bounds::from_points(soup.vertices.iter().map(|&point| DVec3::from(point))));
    let mismatch = first.min.distance(second.min).max(first.max.distance(second.max));
    mismatch <= MAX_ALTERNATIVE_MISMATCH * second.compute_diagonal()
}

fn triangulate_body(
    body: &Body,
    triangle_count: &mut usize,
    budget: &WorkBudget,
) -> ParseResult<Soup> {
    let context = Context {
        radians_per_unit: body.units.radians,
        profile_parameter: None,
        boundary_offset: 0.0,
        budget,
    };
    let mut welder = Welder::default();
    let mut triangles = Vec::new();
    let mut emit_triangle = |corners: [DVec3; 3]| {
        let [a, b, c] = corners;
        if a != b && b != c && a != c {
            *triangle_count += 1;
            check_triangle_count(*triangle_count)?;
            triangles.push(corners.map(|corner| {
                welder.get_or_insert_index((corner * body.units.millimetres).into())
            }));
        }
        Ok(())
    };
    match body.kind {
        BodyKind::Topological => shell::triangulate_shells(body.item, context, &mut emit_triangle)?,
        BodyKind::Surface => shell::triangulate_surface(body.item, context, &mut emit_triangle)?,
        BodyKind::Tessellated => {
            tessellated::read_triangles(body.item, 0, budget, &mut emit_triangle)?;
        }
    }
    Ok(Soup { vertices: welder.vertices, triangles })
}
