//! The serialized form of a mesh.

use shapedb::random::Random;

use super::*;

#[test]
fn packing_round_trips_surfaces_and_point_clouds() {
    let mut random = Random::new(2);
    for point_count in [3, 10, 300, 70_000] {
        let points: Vec<[f64; 3]> = (0..point_count)
            .map(|_| [1e9, 0.0, -4.0].map(|center| center + random.normal()))
            .collect();
        let triangles =
            (0..point_count).map(|_| [(); 3].map(|()| random.next_below(point_count) as u32));
        let surface = Mesh::new(&points, triangles.chain([[0, 1, 2]]).collect());
        for mesh in [surface.unwrap(), Mesh::from_points(&points).unwrap()] {
            assert!(Mesh::from_bytes(&mesh.to_bytes()).unwrap() == mesh);
        }
    }
    // The midpoint of these two points cannot be represented.
    let narrow = Mesh::from_points(&[[1e16, 0.0, 0.0], [1e16 + 2.0, 0.0, 0.0]]).unwrap();
    assert_eq!(Mesh::from_bytes(&narrow.to_bytes()).unwrap(), narrow);
}

#[test]
fn packed_bytes_match_the_format_specification() {
    let points = [[0.0, 0.0, 7.0], [4.0, 0.0, 7.0], [0.0, 2.0, 7.0]];
    let bytes = Mesh::new(&points, vec![[1, 2, 0], [0, 2, 1]]).unwrap().to_bytes();
    let origin_and_scale = [2.0, 1.0, 7.0, 2.0].map(f64::to_le_bytes);
    assert_eq!(
        bytes[..44],
        [b"SDM1\x03\0\0\0\x02\0\0\0", origin_and_scale.as_flattened()].concat()
    );
    let local = [-1.0, -0.5, 0.0, 1.0, -0.5, 0.0, -1.0, 0.5, 0.0].map(f32::to_le_bytes);
    let body = [local.as_flattened(), &[2, 2, 1, 1, 4, 2], &[0; 18]].concat();
    assert_eq!(zstd::decode_all(&bytes[44..]).unwrap(), body);
}

#[test]
fn corrupted_bytes_give_an_error_or_a_valid_mesh() {
    let bytes = Mesh::new(&CORNERS, box_triangles()).unwrap().to_bytes();
    for offset in 0..bytes.len() {
        assert!(Mesh::from_bytes(&bytes[..offset]).is_err());
        for bit in 0..8 {
            let mut bytes = bytes.clone();
            bytes[offset] ^= 1 << bit;
            if let Ok(mesh) = Mesh::from_bytes(&bytes) {
                assert!(mesh.area().is_finite() && mesh.area() > 0.0);
            }
        }
    }
}
