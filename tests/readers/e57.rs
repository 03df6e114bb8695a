//! E57 files, as generated here and as libE57Format writes them.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, SQRT_2};
use std::fs;
use std::io::Cursor;

use ::e57::RecordValue::{Double, Integer};
use ::e57::{E57Writer, Quaternion, Record, Transform, Translation};

use super::*;

/// Writes a Cartesian scan and a spherical one, whose last two points are invalid. `edit_xml`
/// changes the description before the checksums are computed.
pub fn encode_scans(edit_xml: impl Fn(String) -> String) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let mut writer = E57Writer::new(&mut file, "file").unwrap();
    let cartesian = [Record::CARTESIAN_X_F64, Record::CARTESIAN_Y_F64, Record::CARTESIAN_Z_F64];
    let spherical = [
        Record::SPHERICAL_RANGE_F64,
        Record::SPHERICAL_AZIMUTH_F64,
        Record::SPHERICAL_ELEVATION_F64,
    ];
    // A quarter turn about z, not normalized.
    let pose = Transform {
        rotation: Quaternion { w: 0.71, x: 0.0, y: 0.0, z: 0.71 },
        translation: Translation { x: 0.0, y: 0.0, z: 5.0 },
    };
    for (coordinates, state, pose, points) in [
        (cartesian, Record::CARTESIAN_INVALID_STATE, None, [[1.0, 2.0, 3.0], [4.0, 0.0, 0.0]]),
        (
            spherical,
            Record::SPHERICAL_INVALID_STATE,
            Some(pose),
            [[2.0, 0.0, 0.0], [SQRT_2, FRAC_PI_2, FRAC_PI_4]],
        ),
    ] {
        let mut scan =
            writer.add_pointcloud("scan", [&coordinates[..], &[state]].concat()).unwrap();
        scan.set_transform(pose);
        for (point, state) in points.into_iter().chain([[1.0; 3]; 2]).zip([0, 0, 1, 2]) {
            scan.add_point(point.map(Double).into_iter().chain([Integer(state)]).collect())
                .unwrap();
        }
        scan.finalize().unwrap();
    }
    writer.finalize_customized_xml(|xml| Ok(edit_xml(xml))).unwrap();
    drop(writer);
    file.into_inner()
}

#[test]
fn valid_points_of_all_scans_are_read_in_their_poses() {
    let mesh = parse_mesh("e57", encode_scans(|xml| xml));
    assert_points(
        &mesh,
        [[1.0, 2.0, 3.0], [4.0, 0.0, 0.0], [0.0, 2.0, 5.0], [-1.0, 0.0, 6.0]],
        1e-6,
    );
    assert_eq!(mesh.metres_per_unit(), Some(1.0));
}

/// The file has two scans with intensities and colours, each of half of [`list_helix_points`]. The
/// second is stored in a rotated and translated frame.
#[test]
fn file_of_libe57format_is_read() {
    let mesh = parse_mesh("e57", fs::read(get_sample_path("libe57format.e57")).unwrap());
    assert_points(&mesh, list_helix_points(), 1e-5);
}

#[test]
fn corruption_and_excessive_counts_are_refused() {
    for (count, expected) in
        [("5", "E57"), ("9000000", "but the file has"), ("9000000000", "exceeds the maximum")]
    {
        let attribute = format!("recordCount=\"{count}\"");
        let bytes = encode_scans(|xml| xml.replace("recordCount=\"4\"", &attribute));
        assert_error_contains(try_parse_mesh("e57", bytes), expected);
    }
    let mut bytes = encode_scans(|xml| xml);
    assert_error_contains(try_parse_mesh("e57", &bytes[..1500]), "truncated");
    bytes[100] ^= 1;
    assert_error_contains(try_parse_mesh("e57", bytes), "checksum");
}
