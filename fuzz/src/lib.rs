//! The properties that the fuzz targets check.

use std::path::Path;

use shapedb::Mesh;

/// Readers quote only short excerpts, so a longer error message has copied the input unbounded.
const MAX_MESSAGE_BYTES: usize = 2000;

/// Checks that parsing `bytes` gives a valid mesh, or a short error message that is safe to print.
pub fn check_reader(bytes: &[u8], extension: &str) {
    // The directory does not exist, so a glTF file cannot load external buffers.
    let path = Path::new("missing-directory/model").with_extension(extension);
    match Mesh::parse(bytes, &path) {
        Ok(mesh) => check_mesh(&mesh),
        Err(error) => {
            let message = error.to_string();
            assert!(message.len() < MAX_MESSAGE_BYTES, "{message:?}");
            assert!(!message.contains(char::is_control), "{message:?}");
            // The library converts a decoder's panic to an error, but the panic is still a bug.
            assert!(!message.contains("decoder panicked"), "{message}");
        }
    }
}

/// Checks that `mesh` has a finite area and extents, and that serialization preserves it.
pub fn check_mesh(mesh: &Mesh) {
    assert!(mesh.area().is_finite());
    assert!(mesh.extents().iter().all(|extent| extent.is_finite()));
    assert_eq!(Mesh::from_bytes(&mesh.to_bytes()).ok().as_ref(), Some(mesh));
}
