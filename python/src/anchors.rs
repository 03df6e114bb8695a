//! Anchors, which locate features on a model, from their array arguments.

use shapedb::{Anchor, Anchors};

use crate::arrays::{Object, extract_floats, extract_points};
use crate::errors::{Result, invalid_argument_error};

/// Returns one anchor for each row of `positions`, or `None` if no argument is given.
pub fn extract_anchors(
    positions: Option<&Object<'_>>,
    radii: Option<&Object<'_>>,
    normals: Option<&Object<'_>>,
    frames: Option<&Object<'_>>,
) -> Result<Option<Anchors>> {
    let has_optional_fields = radii.or(normals).or(frames).is_some();
    let positions = match positions {
        Some(positions) => extract_points("positions", positions)?,
        None if has_optional_fields => {
            return Err(invalid_argument_error(
                "positions",
                "None, but radii, normals and frames require them",
            ));
        }
        None => return Ok(None),
    };
    let count = positions.len();
    if !has_optional_fields || count == 0 {
        let anchors = Anchors::from_positions(&positions);
        return anchors.map(Some).map_err(|error| invalid_argument_error("positions", error));
    }
    let radii = radii.map(|radii| extract_floats("radii", radii, &[count])).transpose()?;
    let normals =
        normals.map(|normals| extract_floats("normals", normals, &[count, 3])).transpose()?;
    let frames =
        frames.map(|frames| extract_floats("frames", frames, &[count, 3, 3])).transpose()?;
    let anchors = positions.into_iter().enumerate().map(|(index, position)| Anchor {
        position,
        radius: radii.as_ref().map(|radii| radii[index]),
        normal: normals.as_ref().map(|normals| normals.as_chunks().0[index]),
        frame: frames.as_ref().map(|frames| frames.as_chunks().0.as_chunks().0[index]),
    });
    Ok(Some(Anchors::new(&anchors.collect::<Vec<_>>())?))
}
