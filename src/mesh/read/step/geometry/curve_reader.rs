//! Decodes curve entities.

use glam::{DVec2, DVec3};

use super::Context;
use super::curve::{Curve, CurveShape};
use super::spline_reader::{build_polyline, is_spline, read_spline_curve};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::step::entity::Entity;
use crate::mesh::read::step::placement::read_frame;

/// Work units for decoding one entity, which also bound the memory of repeated references.
pub const DECODE_COST: usize = 1000;
/// Each level of offsetting multiplies the evaluation cost, which this limit keeps from overflowing.
pub const MAX_EVALUATION_COST: usize = 100_000;

/// Reads the `VECTOR` that attribute `index` references.
pub fn read_vector(entity: Entity, index: usize) -> ParseResult<DVec3> {
    let vector = entity.get_entity(index)?;
    let magnitude = vector.get_number(2)?;
    Ok(vector.get_point(1)?.normalize_or_zero() * if magnitude == 0.0 { 1.0 } else { magnitude })
}

/// Reads the radius or other length at `index`, which must not be zero.
pub fn read_radius(entity: Entity, index: usize) -> ParseResult<f64> {
    let radius = entity.get_number(index)?;
    if radius.abs() < 1e-60 { Err(entity.describe_error("the radius is 0")) } else { Ok(radius) }
}

/// Returns the factor that converts a parameter of `curve` in the file to the internal one.
pub fn get_parameter_scale(curve: &Curve, context: Context) -> f64 {
    if matches!(curve.shape, CurveShape::Ellipse { .. }) { context.radians_per_unit } else { 1.0 }
}

/// Reads a curve. `depth` counts the entities that are being read around it.
pub fn read_curve(entity: Entity, context: Context, depth: usize) -> ParseResult<Curve> {
    let depth = entity.increment_depth(depth)?;
    context.budget.consume(DECODE_COST)?;
    match entity.kind {
        "SURFACE_CURVE" | "SEAM_CURVE" | "INTERSECTION_CURVE" | "BOUNDED_SURFACE_CURVE" => {
            read_curve(entity.get_entity(1)?, context, depth)
        }
        "TRIMMED_CURVE" => {
            trim_curve(entity, read_curve(entity.get_entity(1)?, context, depth)?, context)
        }
        "COMPOSITE_CURVE" | "COMPOSITE_CURVE_ON_SURFACE" => {
            let segments = read_segments(entity, &|parent| read_curve(parent, context, depth))?;
            Ok(Curve::new(CurveShape::Composite(segments)))
        }
        "OFFSET_CURVE_3D" => {
            offset_curve(entity, read_curve(entity.get_entity(1)?, context, depth)?)
        }
        _ => Ok(Curve::new(read_primitive(entity, context)?)),
    }
}

fn read_primitive(entity: Entity, context: Context) -> ParseResult<CurveShape> {
    let read_position = || read_frame(entity.get_entity(1)?);
    let read_radii = |y_index| {
        ParseResult::Ok(DVec2::new(read_radius(entity, 2)?, read_radius(entity, y_index)?))
    };
    Ok(match entity.kind {
        "LINE" => {
            CurveShape::Line { origin: entity.get_point(1)?, direction: read_vector(entity, 2)? }
        }
        "CIRCLE" => CurveShape::Ellipse { frame: read_position()?, radii: read_radii(2)? },
        "ELLIPSE" => CurveShape::Ellipse { frame: read_position()?, radii: read_radii(3)? },
        "HYPERBOLA" => CurveShape::Hyperbola { frame: read_position()?, radii: read_radii(3)? },
        "PARABOLA" => {
            CurveShape::Parabola { frame: read_position()?, focal_length: read_radius(entity, 2)? }
        }
        "POLYLINE" => {
            let points = entity.map_list(1, Entity::get_point)?;
            CurveShape::Spline(build_polyline(entity, &points, context.budget)?)
        }
        kind if is_spline(kind) => CurveShape::Spline(read_spline_curve(entity, context.budget)?),
        _ => return Err(entity.describe_unsupported()),
    })
}

/// Reads the segments of a composite curve. There is at least one, and each is bounded.
pub fn read_segments(
    entity: Entity,
    read_parent: &dyn Fn(Entity) -> ParseResult<Curve>,
) -> ParseResult<Vec<Curve>> {
    let mut curves = Vec::new();
    for segment in entity.get_entities(1)? {
        let mut curve = read_parent(segment.get_entity(2)?)?;
        curve.is_reversed ^= !segment.get_boolean(1)?;
        if !curve.range.is_bounded() {
            return Err(segment.describe_error("the curve is unbounded"));
        }
        curves.push(curve);
    }
    if curves.is_empty() {
        Err(entity.describe_error("the curve has no segments"))
    } else {
        Ok(curves)
    }
}

fn offset_curve(entity: Entity, basis: Curve) -> ParseResult<Curve> {
    if basis.cost > MAX_EVALUATION_COST {
        return Err(entity.describe_error("the offset curves are nested too deeply"));
    }
    let Curve { range, is_reversed, .. } = basis;
    let distance = entity.get_number(2)? * if is_reversed { -1.0 } else { 1.0 };
    let axis = entity.get_point(4)?;
    let mut curve = Curve::new(CurveShape::Offset { basis: Box::new(basis), distance, axis });
    curve.range = range;
    curve.is_reversed = is_reversed;
    Ok(curve)
}

fn trim_curve(entity: Entity, mut curve: Curve, context: Context) -> ParseResult<Curve> {
    let start = read_trim_parameter(entity.get_list(2)?, &curve, context)?;
    let end = read_trim_parameter(entity.get_list(3)?, &curve, context)?;
    let is_reversed = curve.is_reversed ^ !entity.get_boolean(4)?;
    curve.is_reversed = is_reversed;
    curve.trim(start, end);
    curve.is_reversed = is_reversed;
    Ok(curve)
}

/// A trim is a point, a parameter or both. The point is preferred, since it has no unit to misstate.
fn read_trim_parameter(trim: Entity, curve: &Curve, context: Context) -> ParseResult<f64> {
    match (0..trim.count_values()).find(|&index| trim.is_reference(index)) {
        Some(index) => curve.project(trim.get_point(index)?, context.budget),
        None => Ok(trim.get_number(0)? * get_parameter_scale(curve, context)),
    }
}
