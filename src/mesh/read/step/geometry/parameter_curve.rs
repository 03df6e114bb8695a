//! Curves in the parameters of a surface (`PCURVE`).

use glam::{DVec2, DVec3};

use super::Context;
use super::bounds::measure_extent;
use super::curve::{Curve, CurveShape};
use super::curve_reader::read_curve;
use super::sampling::{RELATIVE_DEFLECTION, Sampler, Tolerance};
use super::spline_reader::build_polyline;
use super::surface_reader::{get_parameter_scales, read_surface};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::step::entity::Entity;

/// Converts a bounded curve to a polyline in space. Its deflection follows from its own extent, and
/// so is no larger than its body's.
pub fn read_parameter_curve(entity: Entity, context: Context) -> ParseResult<Curve> {
    let surface = read_surface(entity.get_entity(1)?, &[], context, 0)?;
    let curve = read_planar_curve(entity, context)?;
    if !curve.range.is_bounded() {
        return Err(entity.describe_error("the curve is unbounded"));
    }
    let scales = DVec2::from(get_parameter_scales(&surface, context));
    let get_position = |t| surface.get_position(curve.evaluate(t).position.truncate() * scales);
    let extent = measure_extent(curve.range.sample_uniformly(13).map(get_position));
    // A curve along a pole has only rounding error for its extent.
    let deflection =
        (RELATIVE_DEFLECTION * extent).max(1e-9 * get_position(curve.range.min).length());
    let sampler = Sampler {
        evaluate: &|_, t| get_position(t),
        curve_count: 1,
        evaluation_cost: curve.cost + surface.cost,
        knots: &curve.list_knots(curve.range),
        tolerance: Tolerance::for_edges(deflection),
        budget: context.budget,
    };
    let points: Vec<DVec3> =
        sampler.subdivide(curve.range)?.into_iter().map(get_position).collect();
    let mut polyline =
        Curve::new(CurveShape::Spline(build_polyline(entity, &points, context.budget)?));
    polyline.is_reversed = curve.is_reversed;
    Ok(polyline)
}

fn read_planar_curve(pcurve: Entity, context: Context) -> ParseResult<Curve> {
    read_curve(pcurve.get_entity(2)?.get_list(1)?.get_entity(0)?, context, 0)
}

/// Returns a value of v on the boundary of `face`, from the parameter curves of its edges.
pub fn find_boundary_parameter(
    face: Entity,
    surface: Entity,
    context: Context,
) -> ParseResult<Option<f64>> {
    for bound in face.get_entities(1)? {
        for edge_use in bound.get_entity(1)?.get_entities(1)? {
            let edge_curve = edge_use.get_entity(3)?.get_entity(3)?;
            if !matches!(edge_curve.kind, "SURFACE_CURVE" | "SEAM_CURVE") {
                continue;
            }
            for pcurve in edge_curve.get_entities(2)? {
                if pcurve.kind != "PCURVE" || pcurve.get_entity(1)?.id != surface.id {
                    continue;
                }
                let curve = read_planar_curve(pcurve, context)?;
                if curve.range.is_bounded() {
                    return Ok(Some(curve.evaluate(curve.range.interpolate(0.5)).position.y));
                }
                // An untrimmed line gives v only if v is constant along it.
                let origin = curve.evaluate(0.0);
                if origin.tangents[0].y.abs() < 1e-9 * origin.tangents[0].x.abs() {
                    return Ok(Some(origin.position.y));
                }
            }
        }
    }
    Ok(None)
}
