//! Decodes B-spline curves, B-spline surfaces and polylines.

use std::iter::repeat_n;

use glam::{DVec3, DVec4};

use super::spline::{Basis, MAX_DEGREE, Spline};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::guard::WorkBudget;
use crate::mesh::read::step::entity::Entity;

/// Work units for reading one control point.
const CONTROL_POINT_COST: usize = 30;

/// Returns whether `kind` names a B-spline curve or surface.
pub fn is_spline(kind: &str) -> bool {
    let prefixes = ["B_SPLINE_", "BEZIER_", "UNIFORM_", "QUASI_UNIFORM_"];
    prefixes.iter().any(|prefix| kind.starts_with(prefix))
}

/// Returns the spline of degree 1 through `points`. Errors name `entity`.
pub fn build_polyline(
    entity: Entity,
    points: &[DVec3],
    budget: &WorkBudget,
) -> ParseResult<Spline> {
    budget.consume(points.len() * CONTROL_POINT_COST)?;
    let bases = [read_basis(entity, 1, points.len(), [0, 0])?, Basis::new_constant()];
    Ok(Spline { bases, control_points: apply_weights(entity, points, None)? })
}

pub fn read_spline_curve(entity: Entity, budget: &WorkBudget) -> ParseResult<Spline> {
    let points = entity.map_list(2, Entity::get_point)?;
    budget.consume(points.len() * CONTROL_POINT_COST)?;
    let basis = read_basis(entity, entity.get_unsigned(1)?, points.len(), [6, 7])?;
    let rational = entity.find_record("RATIONAL_B_SPLINE_CURVE");
    let weights = rational.map(|record| record.map_list(0, Entity::get_number)).transpose()?;
    let control_points = apply_weights(entity, &points, weights)?;
    Ok(Spline { bases: [basis, Basis::new_constant()], control_points })
}

pub fn read_spline_surface(entity: Entity, budget: &WorkBudget) -> ParseResult<Spline> {
    let rows = entity.map_list(3, |rows, index| rows.map_list(index, Entity::get_point))?;
    let column_count = rows.first().map_or(0, Vec::len);
    if rows.iter().any(|row| row.len() != column_count) {
        return Err(entity.describe_error("the rows of control points differ in length"));
    }
    budget.consume(rows.len() * column_count * CONTROL_POINT_COST)?;
    let u_basis = read_basis(entity, entity.get_unsigned(1)?, rows.len(), [8, 10])?;
    let v_basis = read_basis(entity, entity.get_unsigned(2)?, column_count, [9, 11])?;
    let weights = entity
        .find_record("RATIONAL_B_SPLINE_SURFACE")
        .map(|record| record.map_list(0, |rows, index| rows.map_list(index, Entity::get_number)))
        .transpose()?;
    let control_points = apply_weights(entity, &rows.concat(), weights.map(|rows| rows.concat()))?;
    Ok(Spline { bases: [u_basis, v_basis], control_points })
}

fn apply_weights(
    entity: Entity,
    points: &[DVec3],
    weights: Option<Vec<f64>>,
) -> ParseResult<Vec<DVec4>> {
    let weights = weights.unwrap_or_else(|| vec![1.0; points.len()]);
    if weights.len() != points.len() || weights.iter().any(|&weight| weight <= 0.0) {
        return Err(entity.describe_error(&format!("expected {} positive weights", points.len())));
    }
    Ok(points.iter().zip(weights).map(|(point, weight)| point.extend(1.0) * weight).collect())
}

/// `knot_attributes` are the indices of the multiplicities and of the knots, if they are explicit.
fn read_basis(
    entity: Entity,
    degree: usize,
    point_count: usize,
    knot_attributes: [usize; 2],
) -> ParseResult<Basis> {
    if !(1..=MAX_DEGREE).contains(&degree) || point_count <= degree {
        return Err(entity.describe_error(&format!(
            "degree {degree} must be from 1 to {MAX_DEGREE}, and less than the control point \
             count {point_count}"
        )));
    }
    let knot_count = point_count + degree + 1;
    let has_form = |prefix| entity.list_records().any(|record| record.kind.starts_with(prefix));
    let indices = 0..knot_count;
    let knots: Vec<f64> = if entity.list_records().any(|record| record.kind.ends_with("_KNOTS")) {
        let multiplicities = entity.map_list(knot_attributes[0], Entity::get_unsigned)?;
        let values = entity.map_list(knot_attributes[1], Entity::get_number)?;
        let runs = values.into_iter().zip(multiplicities);
        runs.flat_map(|(value, count)| repeat_n(value, count)).take(knot_count + 1).collect()
    } else if has_form("UNIFORM_") {
        indices.map(|index| index as f64 - degree as f64).collect()
    } else if has_form("BEZIER_") {
        indices.map(|index| ((index.clamp(1, knot_count - 2) - 1) / degree) as f64).collect()
    } else {
        indices.map(|index| (index.clamp(degree, point_count) - degree) as f64).collect()
    };
    if knots.len() != knot_count || !knots.is_sorted() || knots[degree] == knots[point_count] {
        return Err(entity.describe_error(&format!("expected {knot_count} ascending knots")));
    }
    Ok(Basis { degree, knots })
}
