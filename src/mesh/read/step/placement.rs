//! Coordinate frames.

use glam::{DAffine3, DVec3};

use super::entity::Entity;
use crate::mesh::read::error::ParseResult;

/// Builds a right-handed frame whose x axis is as close to `reference` as the unit `z_axis` allows.
pub fn build_frame(origin: DVec3, z_axis: DVec3, reference: DVec3) -> DAffine3 {
    let candidates = [reference, DVec3::X, DVec3::Y].map(|axis| axis - z_axis * axis.dot(z_axis));
    let x_axis = candidates.into_iter().find(|axis| axis.length() > 1e-9).unwrap_or(DVec3::X);
    let x_axis = x_axis.normalize();
    DAffine3::from_cols(x_axis, z_axis.cross(x_axis), z_axis, origin)
}

/// Reads the optional direction at `index` as a unit vector.
fn read_direction(entity: Entity, index: usize, default: DVec3) -> ParseResult<DVec3> {
    if !entity.is_reference(index) {
        return Ok(default);
    }
    Ok(entity.get_point(index)?.normalize_or(default))
}

/// Reads an axis placement or a Cartesian transformation operator, in the file's length unit.
pub fn read_frame(entity: Entity) -> ParseResult<DAffine3> {
    match entity.kind {
        "AXIS1_PLACEMENT" | "AXIS2_PLACEMENT_3D" => {
            let z_axis = read_direction(entity, 2, DVec3::Z)?;
            Ok(build_frame(entity.get_point(1)?, z_axis, read_direction(entity, 3, DVec3::X)?))
        }
        "AXIS2_PLACEMENT_2D" => {
            Ok(build_frame(entity.get_point(1)?, DVec3::Z, read_direction(entity, 2, DVec3::X)?))
        }
        "CARTESIAN_TRANSFORMATION_OPERATOR_3D" => read_operator(entity.take_last(5)),
        _ => Err(entity.describe_unsupported()),
    }
}

/// The attributes are the x axis, y axis, origin, scale and z axis. The y axis can mirror.
fn read_operator(operator: Entity) -> ParseResult<DAffine3> {
    let z_axis = read_direction(operator, 4, DVec3::Z)?;
    let reference = read_direction(operator, 0, DVec3::X)?;
    let mut frame = build_frame(operator.get_point(2)?, z_axis, reference);
    if read_direction(operator, 1, frame.y_axis)?.dot(frame.y_axis) < 0.0 {
        frame.y_axis = -frame.y_axis;
    }
    let scale = if operator.is_unset(3) { 1.0 } else { operator.get_number(3)? };
    if scale <= 0.0 {
        return Err(operator.describe_error(&format!("scale {scale:e} is not positive")));
    }
    frame.matrix3 *= scale;
    Ok(frame)
}

/// As [`read_frame`], with the origin converted to millimetres.
pub fn read_scaled_frame(entity: Entity, millimetres_per_unit: f64) -> ParseResult<DAffine3> {
    let mut frame = read_frame(entity)?;
    frame.translation *= millimetres_per_unit;
    Ok(frame)
}
