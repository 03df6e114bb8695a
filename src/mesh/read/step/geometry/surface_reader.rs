//! Decodes surface entities.
//!
//! A surface that crosses its axis has several sheets. Decoding takes points of the face's boundary,
//! and restricts the domain to the sheet that contains them.

use std::f64::consts::FRAC_PI_2;

use glam::{DAffine3, DVec2, DVec3};

use super::Context;
use super::bounds::measure_extent;
use super::curve::{Curve, CurveShape};
use super::curve_reader::{
    DECODE_COST, MAX_EVALUATION_COST, get_parameter_scale, read_curve, read_radius, read_vector,
};
use super::interval::Interval;
use super::revolution::{MAX_SHEET_ERROR, revolve_profile};
use super::spline_reader::{is_spline, read_spline_surface};
use super::surface::{Surface, SurfaceShape, compute_torus_domain};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::step::entity::Entity;
use crate::mesh::read::step::placement::{build_frame, read_frame};

/// Reads the surface of a face with the given `boundary` points, of which there may be none.
pub fn read_surface(
    entity: Entity,
    boundary: &[DVec3],
    context: Context,
    depth: usize,
) -> ParseResult<Surface> {
    let depth = entity.increment_depth(depth)?;
    context.budget.consume(DECODE_COST + 10 * boundary.len())?;
    let read_basis = |context| read_surface(entity.get_entity(1)?, boundary, context, depth);
    match entity.kind {
        "RECTANGULAR_TRIMMED_SURFACE" => trim_surface(entity, read_basis(context)?, context),
        "CURVE_BOUNDED_SURFACE" => read_basis(context),
        "OFFSET_SURFACE" => {
            let boundary_offset = context.boundary_offset + entity.get_number(2)?;
            offset_surface(entity, read_basis(Context { boundary_offset, ..context })?)
        }
        "SURFACE_OF_REVOLUTION" => read_revolution(entity, boundary, context, depth),
        "SURFACE_OF_LINEAR_EXTRUSION" => read_extrusion(entity, boundary, context, depth),
        _ => read_primitive(entity, boundary, context),
    }
}

fn read_primitive(entity: Entity, boundary: &[DVec3], context: Context) -> ParseResult<Surface> {
    let read_position = || read_frame(entity.get_entity(1)?);
    match entity.kind {
        "PLANE" => Ok(Surface::new_plane(read_position()?)),
        "CYLINDRICAL_SURFACE" => {
            Ok(build_cone(read_position()?, read_radius(entity, 2)?, 0.0, &[]))
        }
        "CONICAL_SURFACE" => {
            let angle = entity.get_number(3)? * context.radians_per_unit;
            // A semi-angle above a right angle is in degrees, whichever unit the file declares.
            let angle = if angle.abs() > FRAC_PI_2 { angle.to_radians() } else { angle };
            Ok(build_cone(read_position()?, entity.get_number(2)?, angle.tan(), boundary))
        }
        "SPHERICAL_SURFACE" => {
            let frame = orient_sphere(read_position()?, boundary);
            Ok(build_torus(frame, 0.0, read_radius(entity, 2)?.abs()))
        }
        "TOROIDAL_SURFACE" | "DEGENERATE_TOROIDAL_SURFACE" => {
            read_torus(entity, read_position()?, boundary, context)
        }
        kind if is_spline(kind) => {
            let spline = read_spline_surface(entity, context.budget)?;
            let domain = [0, 1].map(|axis| spline.detect_domain(axis));
            Ok(Surface::new(SurfaceShape::Spline(spline), DAffine3::IDENTITY, domain))
        }
        _ => Err(entity.describe_unsupported()),
    }
}

fn build_cone(frame: DAffine3, radius: f64, slope: f64, boundary: &[DVec3]) -> Surface {
    let slope = if slope.abs() < 1e-12 { 0.0 } else { slope };
    let mut heights = Interval::UNBOUNDED;
    if slope != 0.0 {
        let apex = -radius / slope;
        let offsets =
            boundary.iter().map(|point| (point - frame.translation).dot(frame.z_axis) - apex);
        let side = if boundary.is_empty() { slope } else { offsets.sum() };
        heights = Interval::new(apex, f64::INFINITY.copysign(side));
    }
    Surface::new(SurfaceShape::Cone { radius, slope }, frame, [Interval::FULL_TURN, heights])
}

fn build_torus(frame: DAffine3, major: f64, minor: f64) -> Surface {
    let domain = [Interval::FULL_TURN, compute_torus_domain(major, minor)];
    Surface::new(SurfaceShape::Torus { major, minor }, frame, domain)
}

/// Any axis parametrizes a sphere. Returns a frame whose poles are far from `boundary`.
fn orient_sphere(frame: DAffine3, boundary: &[DVec3]) -> DAffine3 {
    const CANDIDATE_COUNT: usize = 48;
    /// Radians between consecutive points of a Fibonacci lattice.
    const GOLDEN_ANGLE: f64 = 2.399_963_229_728_653;
    let directions: Vec<DVec3> =
        boundary.iter().map(|point| (point - frame.translation).normalize_or_zero()).collect();
    let mut best_axis = frame.z_axis;
    let mut best_cosine = f64::INFINITY;
    for index in 0..CANDIDATE_COUNT {
        let height = 1.0 - index as f64 / CANDIDATE_COUNT as f64;
        let radial =
            DVec2::from_angle(index as f64 * GOLDEN_ANGLE) * (1.0 - height * height).sqrt();
        let axis = frame.transform_vector3(radial.extend(height));
        let cosine =
            directions.iter().map(|direction| direction.dot(axis).abs()).fold(0.0, f64::max);
        if cosine < best_cosine - 1e-6 {
            best_axis = axis;
            best_cosine = cosine;
        }
    }
    build_frame(frame.translation, best_axis, frame.x_axis)
}

fn read_torus(
    entity: Entity,
    frame: DAffine3,
    boundary: &[DVec3],
    context: Context,
) -> ParseResult<Surface> {
    let declared_major = entity.get_number(2)?;
    let major = declared_major.abs();
    let minor = read_radius(entity, 3)?.abs();
    if major == 0.0 {
        return Ok(build_torus(orient_sphere(frame, boundary), 0.0, minor));
    }
    if major >= minor {
        let mut torus = build_torus(frame, major, minor);
        torus.is_reversed = declared_major < 0.0;
        return Ok(torus);
    }
    let inverse = frame.inverse();
    let [outer_error, inner_error] = [major, -major].map(|major| {
        let points = boundary.iter().map(|&point| inverse.transform_point3(point));
        let distances = points.map(|point| (point.truncate().length() - major).hypot(point.z));
        distances.map(|distance| context.compute_fit_error((distance - minor).abs())).sum::<f64>()
    });
    let max_error = MAX_SHEET_ERROR * measure_extent(boundary.iter().copied());
    if outer_error.min(inner_error) > max_error * boundary.len() as f64 {
        // The face extends through the axis, onto both sheets.
        let centre = frame.translation + declared_major * frame.x_axis;
        let meridian = build_frame(centre, -frame.y_axis, frame.x_axis);
        let profile =
            Curve::new(CurveShape::Ellipse { frame: meridian, radii: DVec2::splat(minor) });
        return revolve_profile(profile, frame, boundary, context);
    }
    let is_inner = if (outer_error - inner_error).abs() > 1e-6 * minor {
        inner_error < outer_error
    } else {
        declared_major < 0.0 || entity.get_boolean(4) == Ok(false)
    };
    let mut torus = build_torus(frame, if is_inner { -major } else { major }, minor);
    // The file's parametrization has a negative radius on this sheet, which reverses the normal.
    torus.is_reversed = entity.kind == "TOROIDAL_SURFACE" && is_inner != (declared_major < 0.0);
    Ok(torus)
}

/// Reads the profile of a swept surface. A line or open conic is given a range that includes all
/// its points that can sweep to `boundary`; `origin` is a point that the sweep leaves fixed.
fn read_profile(
    entity: Entity,
    origin: Option<DVec3>,
    boundary: &[DVec3],
    context: Context,
    depth: usize,
) -> ParseResult<Curve> {
    let mut profile = read_curve(entity.get_entity(1)?, context, depth)?;
    if profile.domain.is_bounded() || boundary.is_empty() {
        return Ok(profile);
    }
    let start = profile.evaluate(0.0).position;
    let origin = origin.unwrap_or(start);
    let radius = boundary.iter().map(|point| point.distance(origin)).fold(0.0, f64::max);
    let radius = 4.0 * (radius + start.distance(origin));
    let mut limits = (-40..100).map(|exponent| 2f64.powi(exponent));
    let limit = limits.find(|&limit| profile.evaluate(limit).position.distance(start) > radius);
    let limit = limit.ok_or_else(|| entity.describe_error("the profile has zero length"))?;
    profile.range = Interval::new(-limit, limit);
    Ok(profile)
}

fn read_extrusion(
    entity: Entity,
    boundary: &[DVec3],
    context: Context,
    depth: usize,
) -> ParseResult<Surface> {
    let mut profile = read_profile(entity, None, boundary, context, depth)?;
    let direction = read_vector(entity, 2)?;
    if direction == DVec3::ZERO {
        return Err(entity.describe_error("the direction has zero length"));
    }
    if profile.domain.is_bounded() && !boundary.is_empty() {
        profile.range = profile.domain;
    }
    let Curve { range, is_reversed, .. } = profile;
    let shape = SurfaceShape::Extrusion { profile, direction };
    let mut surface = Surface::new(shape, DAffine3::IDENTITY, [range, Interval::UNBOUNDED]);
    surface.is_reversed = is_reversed;
    Ok(surface)
}

fn read_revolution(
    entity: Entity,
    boundary: &[DVec3],
    context: Context,
    depth: usize,
) -> ParseResult<Surface> {
    let frame = read_frame(entity.get_entity(2)?)?;
    let profile = read_profile(entity, Some(frame.translation), boundary, context, depth)?;
    revolve_profile(profile, frame, boundary, context)
}

fn offset_surface(entity: Entity, basis: Surface) -> ParseResult<Surface> {
    if basis.cost > MAX_EVALUATION_COST {
        return Err(entity.describe_error("the offset surfaces are nested too deeply"));
    }
    let Surface { domain, range, is_reversed, .. } = basis;
    let distance = entity.get_number(2)? * if is_reversed { -1.0 } else { 1.0 };
    let shape = SurfaceShape::Offset { basis: Box::new(basis), distance };
    let mut surface = Surface::new(shape, DAffine3::IDENTITY, domain);
    surface.range = range;
    surface.is_reversed = is_reversed;
    Ok(surface)
}

/// Returns the factors that convert the parameters of `surface` in the file to the internal ones.
pub fn get_parameter_scales(surface: &Surface, context: Context) -> [f64; 2] {
    let angle = context.radians_per_unit;
    match &surface.shape {
        SurfaceShape::Plane | SurfaceShape::Spline(_) => [1.0, 1.0],
        SurfaceShape::Cone { .. } => [angle, 1.0],
        SurfaceShape::Torus { .. } => [angle, angle],
        SurfaceShape::Revolution(profile) => [angle, get_parameter_scale(profile, context)],
        SurfaceShape::Extrusion { profile, .. } => [get_parameter_scale(profile, context), 1.0],
        SurfaceShape::Offset { basis, .. } => get_parameter_scales(basis, context),
    }
}

fn trim_surface(entity: Entity, mut surface: Surface, context: Context) -> ParseResult<Surface> {
    for (axis, scale) in get_parameter_scales(&surface, context).into_iter().enumerate() {
        let mut start = entity.get_number(2 + 2 * axis)? * scale;
        let mut end = entity.get_number(3 + 2 * axis)? * scale;
        if !entity.get_boolean(6 + axis)? {
            std::mem::swap(&mut start, &mut end);
            surface.is_reversed ^= true;
        }
        surface.range[axis] = surface.domain[axis].select_arc(start, end);
    }
    Ok(surface)
}
