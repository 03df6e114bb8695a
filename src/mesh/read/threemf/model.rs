//! One model document of a 3MF package, in millimetres.

use std::collections::HashMap;

use glam::DAffine3;

use super::extensions;
use super::package::{Package, normalize_part_name};
use super::xml::Element;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::soup::Soup;
use crate::mesh::read::text;

/// A build item or a component.
pub struct Reference {
    /// The document that defines the object, if it is another one.
    pub part_name: Option<String>,
    pub id: u32,
    pub transform: DAffine3,
    /// Whether a slicer marks this component as a helper volume.
    pub is_helper: bool,
}

#[derive(Default)]
pub struct Object {
    pub name: String,
    pub soup: Soup,
    pub components: Vec<Reference>,
    /// An extension that gives the object a shape other than its triangles.
    pub unsupported: Option<&'static str>,
    /// Whether its `type` declares a support structure, or other geometry that is not the product.
    pub is_auxiliary: bool,
    /// Whether a slicer marks the whole object as a helper volume.
    pub is_helper: bool,
    /// The first and last triangle index of each helper volume within its mesh.
    pub helper_ranges: Vec<[usize; 2]>,
}

/// Cura's per-object settings that turn a mesh into a helper volume.
const CURA_HELPER_SETTINGS: [&str; 4] =
    ["anti_overhang_mesh", "cutting_mesh", "infill_mesh", "support_mesh"];

pub struct Model {
    pub objects: HashMap<u32, Object>,
    pub build: Vec<Reference>,
    /// Millimetres in the document's unit.
    pub unit: f64,
}

impl Model {
    /// `default_unit` applies if the document states none.
    pub fn read(package: &mut Package, name: &str, default_unit: f64) -> ParseResult<Self> {
        let mut parser = Parser { unit: default_unit, ..Parser::default() };
        package.visit_elements(name, |element, depth| parser.visit_element(element, depth))?;
        let mut objects = HashMap::new();
        for (id, object) in parser.objects {
            if objects.insert(id, object).is_some() {
                return Err(format!("object {id} is defined twice"));
            }
        }
        Ok(Self { objects, build: parser.build, unit: parser.unit })
    }
}

#[derive(Default)]
struct Parser {
    /// Extensions reuse the core's element names, such as `vertex`, under other prefixes.
    core_prefix: String,
    requires_slices: bool,
    unit: f64,
    objects: Vec<(u32, Object)>,
    /// Whether the current element is inside the last of `objects`.
    is_in_object: bool,
    build: Vec<Reference>,
}

impl Parser {
    /// Returns whether to visit the element's children.
    fn visit_element(&mut self, element: &Element, depth: usize) -> ParseResult<bool> {
        let prefix = element.prefix();
        let is_core = prefix == self.core_prefix;
        self.is_in_object &= depth > 2;
        if self.is_in_object
            && let Some((_, object)) = self.objects.last_mut()
        {
            return if is_core {
                object.visit_core_element(element, depth, self.unit)
            } else {
                object.visit_extension_element(element, depth)
            };
        }
        match (depth, element.local_name()) {
            (0, "model") => {
                prefix.clone_into(&mut self.core_prefix);
                let required_namespaces = extensions::check_required(element)?;
                self.requires_slices = required_namespaces.contains(&extensions::SLICE);
                if let Some(unit) = element.get_attribute("unit") {
                    self.unit = parse_unit(&unit)?;
                }
            }
            (1, "resources" | "build") if is_core => {}
            (2, "item") if is_core => self.build.push(Reference::read(element, self.unit)?),
            (2, "object") if is_core => self.begin_object(element)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn begin_object(&mut self, element: &Element) -> ParseResult<()> {
        let object_type = element.get_attribute("type").unwrap_or_default();
        let is_preview = self.requires_slices
            && element.get_attribute(":meshresolution").as_deref() == Some("lowres");
        let object = Object {
            name: element.get_attribute("name").unwrap_or_default(),
            is_auxiliary: matches!(&*object_type, "support" | "solidsupport" | "other"),
            unsupported: is_preview.then_some("a slice stack with a low-resolution mesh"),
            ..Object::default()
        };
        self.objects.push((element.parse_integer("id")?, object));
        self.is_in_object = true;
        Ok(())
    }
}

impl Object {
    fn visit_core_element(
        &mut self,
        element: &Element,
        depth: usize,
        unit: f64,
    ) -> ParseResult<bool> {
        match (depth, element.local_name()) {
            (5, "vertex") => {
                let point = element.parse_attributes(["x", "y", "z"], |value| {
                    text::parse_number(value.as_bytes())
                })?;
                self.soup.vertices.push(point.map(|value| value * unit));
            }
            (5, "triangle") => {
                let indices =
                    element.parse_attributes(["v1", "v2", "v3"], |value| value.parse().ok())?;
                self.soup.triangles.push(indices);
            }
            (4, "component") => self.components.push(Reference::read(element, unit)?),
            (3, "mesh" | "components") | (4, "vertices" | "triangles") => {}
            _ => return self.visit_slicer_element(element, depth),
        }
        Ok(true)
    }

    fn visit_extension_element(&mut self, element: &Element, depth: usize) -> ParseResult<bool> {
        self.unsupported = self.unsupported.or(extensions::describe_geometry(element.local_name()));
        self.visit_slicer_element(element, depth)
    }

    /// Reads the helper volume markers that Cura and Slic3r 1.3 store inside an object.
    fn visit_slicer_element(&mut self, element: &Element, depth: usize) -> ParseResult<bool> {
        match (depth, element.local_name()) {
            (3, "metadatagroup" | "settings") | (4, "volumes") => return Ok(true),
            (4, "metadata" | "setting") => {
                let key = element
                    .get_attribute("name")
                    .or_else(|| element.get_attribute("key"))
                    .unwrap_or_default();
                let setting = key.strip_prefix("cura:").unwrap_or(&key);
                self.is_helper |=
                    CURA_HELPER_SETTINGS.contains(&setting) && is_true(element.get_content());
            }
            (5, "volume")
                if element.get_attribute("modifier").is_some_and(|value| is_true(&value)) =>
            {
                self.helper_ranges
                    .push(element.parse_attributes(["ts", "te"], |value| value.parse().ok())?);
            }
            _ => {}
        }
        Ok(false)
    }
}

/// Parses a boolean as XML Schema and Python write it.
pub fn is_true(value: &str) -> bool {
    value == "1" || value.eq_ignore_ascii_case("true")
}

/// Returns the length of `unit` in millimetres.
fn parse_unit(unit: &str) -> ParseResult<f64> {
    Ok(match &*unit.to_ascii_lowercase() {
        "micron" => 0.001,
        "millimeter" => 1.0,
        "centimeter" => 10.0,
        "inch" => 25.4,
        "foot" => 304.8,
        "meter" => 1000.0,
        _ => return Err(format!("the unit {} is unknown", text::quote(unit.as_bytes()))),
    })
}

impl Reference {
    fn read(element: &Element, unit: f64) -> ParseResult<Self> {
        let mut transform = DAffine3::IDENTITY;
        if let Some(text) = element.get_attribute("transform").filter(|text| !text.is_empty()) {
            let numbers =
                text.split_ascii_whitespace().map(|token| text::parse_number(token.as_bytes()));
            let numbers =
                numbers.collect::<Option<Vec<_>>>().and_then(|numbers| numbers.try_into().ok());
            // The rows of a matrix for row vectors are the columns of one for column vectors.
            transform = DAffine3::from_cols_array(&numbers.ok_or("a transform is not 12 numbers")?);
            transform.translation *= unit;
        }
        let part_name = element
            .get_attribute(":path")
            .map(|name| normalize_part_name(&name))
            .filter(|name| !name.is_empty());
        Ok(Self { part_name, id: element.parse_integer("objectid")?, transform, is_helper: false })
    }
}
