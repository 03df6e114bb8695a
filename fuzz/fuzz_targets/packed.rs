//! The stored form of a mesh.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(mesh) = shapedb::Mesh::from_bytes(bytes) {
        shapedb_fuzz::check_mesh(&mesh);
    }
});
