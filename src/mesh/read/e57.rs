//! ASTM E57 laser scans. The `e57` crate decodes the container.

use std::io::Cursor;

use e57::{CartesianCoordinate, E57Reader, PointCloud, RecordName};
use glam::{DAffine3, DQuat, DVec3, DVec4};

use super::error::ParseResult;
use super::soup::Soup;
use super::text::sanitize_message;
use crate::mesh::shape::MAX_ELEMENTS;

/// Far above the 20 standard fields. A constant field occupies no bytes, but takes time to decode.
const MAX_FIELD_COUNT: usize = 256;

pub fn parse(bytes: &[u8]) -> ParseResult<Soup> {
    let mut reader = E57Reader::new(Cursor::new(bytes)).map_err(format_error)?;
    let scans = reader.pointclouds();
    check_sizes(&scans, bytes.len())?;
    let mut vertices = Vec::new();
    for mut scan in scans.into_iter().filter(|scan| scan.records > 0) {
        let pose = compute_pose(&scan);
        ignore_appearance_fields(&mut scan);
        let mut points = reader.pointcloud_simple(&scan).map_err(format_error)?;
        points.apply_pose(false);
        for point in points {
            // The reader converts spherical coordinates, and marks points without a range.
            if let CartesianCoordinate::Valid { x, y, z } = point.map_err(format_error)?.cartesian {
                vertices.push(pose.transform_point3(DVec3::new(x, y, z)).into());
            }
        }
    }
    Ok(Soup { vertices, triangles: Vec::new() })
}

fn format_error(error: e57::Error) -> String {
    sanitize_message(&error.to_string())
}

/// Bounds memory and time by `file_size`. A real point occupies several bytes, but one whose fields
/// are all constant occupies none.
fn check_sizes(scans: &[PointCloud], file_size: usize) -> ParseResult<()> {
    let point_count = scans.iter().map(|scan| scan.records).fold(0, u64::saturating_add);
    let field_count = scans.iter().map(|scan| scan.prototype.len()).max().unwrap_or(0);
    if point_count > MAX_ELEMENTS as u64 {
        Err(format!("point count {point_count} exceeds the maximum of {MAX_ELEMENTS}"))
    } else if point_count > file_size as u64 {
        Err(format!("the scans declare {point_count} points, but the file has {file_size} bytes"))
    } else if field_count > MAX_FIELD_COUNT {
        Err(format!("field count {field_count} exceeds the maximum of {MAX_FIELD_COUNT}"))
    } else {
        Ok(())
    }
}

/// Returns the transform from the coordinates of `scan` to the file's. A rounded quaternion would
/// scale the scan, so it is normalized; one that is zero stands for no rotation.
fn compute_pose(scan: &PointCloud) -> DAffine3 {
    let e57::Transform { rotation, translation } = scan.transform.clone().unwrap_or_default();
    let quaternion = DVec4::new(rotation.x, rotation.y, rotation.z, rotation.w);
    DAffine3::from_rotation_translation(
        DQuat::from_vec4(quaternion.normalize_or(DVec4::W)),
        DVec3::new(translation.x, translation.y, translation.z),
    )
}

/// Marks the colours and intensities as unknown fields. The reader then neither converts them nor
/// rejects the scan for their limits.
fn ignore_appearance_fields(scan: &mut PointCloud) {
    use RecordName::{ColorBlue, ColorGreen, ColorRed, Intensity};
    use RecordName::{IsColorInvalid, IsIntensityInvalid};

    scan.color_limits = None;
    scan.intensity_limits = None;
    for field in &mut scan.prototype {
        let names =
            [ColorRed, ColorGreen, ColorBlue, IsColorInvalid, Intensity, IsIntensityInvalid];
        if names.contains(&field.name) {
            field.name = RecordName::Unknown { namespace: String::new(), name: String::new() };
        }
    }
}
