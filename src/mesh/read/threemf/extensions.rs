//! The 3MF extensions that a document may require.

use super::xml::Element;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::text;

/// Slices restate an object's mesh, unless the object declares its mesh a low-resolution preview.
pub const SLICE: &str = "http://schemas.microsoft.com/3dmanufacturing/slice/";

/// Prefixes of the namespaces that are implemented or do not affect geometry. A version follows.
const ACCEPTED_NAMESPACES: [&str; 9] = [
    "http://schemas.microsoft.com/3dmanufacturing/core/",
    "http://schemas.microsoft.com/3dmanufacturing/material/",
    "http://schemas.microsoft.com/3dmanufacturing/production/",
    "http://schemas.microsoft.com/3dmanufacturing/production/alternatives/",
    "http://schemas.microsoft.com/3dmanufacturing/trianglesets/",
    SLICE,
    "http://schemas.slic3r.org/3mf/",
    "http://schemas.bambulab.com/package/",
    "http://software.ultimaker.com/xml/cura/3mf/",
];

/// Checks the `requiredextensions` of a `model` element, and returns their unversioned namespaces.
pub fn check_required(model: &Element) -> ParseResult<Vec<&'static str>> {
    /// Each prefix costs a scan of the element's attributes. The standard defines about a dozen.
    const MAX_EXTENSION_COUNT: usize = 64;
    let prefixes = model.get_attribute("requiredextensions").unwrap_or_default();
    let mut namespaces = Vec::new();
    for prefix in prefixes.split_ascii_whitespace() {
        if namespaces.len() == MAX_EXTENSION_COUNT {
            return Err(format!("the model requires more than {MAX_EXTENSION_COUNT} extensions"));
        }
        let namespace =
            model.get_attribute(&format!("xmlns:{prefix}")).unwrap_or_else(|| prefix.to_owned());
        let unversioned = namespace.trim_end_matches(|c: char| c.is_ascii_digit() || c == '/');
        let accepted = ACCEPTED_NAMESPACES
            .into_iter()
            .find(|accepted| accepted.strip_suffix('/') == Some(unversioned));
        namespaces.push(accepted.ok_or_else(|| {
            let namespace = text::sanitize_message(&namespace);
            format!("the model requires the unsupported extension {namespace}; export it as a plain mesh")
        })?);
    }
    Ok(namespaces)
}

/// Describes the geometry that an extension's element adds to an object, if it adds any.
pub fn describe_geometry(element_name: &str) -> Option<&'static str> {
    match element_name {
        "beamlattice" => Some("a beam lattice"),
        "booleanshape" => Some("a boolean shape"),
        "displacementmesh" => Some("a displacement mesh"),
        "levelset" => Some("a level set"),
        _ => None,
    }
}
