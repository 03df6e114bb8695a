//! Helper volumes: modifiers, negative volumes, and support blockers and enforcers.
//!
//! Slicers save them as ordinary meshes. Cura and Slic3r 1.3 mark them in the model document;
//! the others in the configuration parts that this module reads.

use std::collections::{HashMap, VecDeque};

use serde::Deserialize;

use super::model::{Object, is_true};
use super::package::Package;
use crate::mesh::read::error::ParseResult;

enum Extent {
    /// The first and last index of a range of the object's own triangles.
    Triangles([usize; 2]),
    /// The id of the object that one of its components references.
    Component(u32),
}

struct Volume {
    extent: Extent,
    is_helper: bool,
}

/// The volumes of each object of the root model, by object id.
type Volumes = HashMap<u32, Vec<Volume>>;

/// Marks the helper volumes in the `objects` of the root model.
pub fn mark_helper_volumes(
    package: &mut Package,
    objects: &mut HashMap<u32, Object>,
) -> ParseResult<()> {
    for part_name in package.list_parts() {
        let volumes = match part_name.strip_prefix("metadata/") {
            Some("prusaslicer3_project.json") => read_json_volumes(package, &part_name)?,
            // Bambu Studio, OrcaSlicer and their forks.
            Some("model_settings.config") => read_xml_volumes(package, &part_name)?,
            // PrusaSlicer 2 writes `Slic3r_PE_model.config`; its forks may use their own name.
            Some(name) if name.ends_with("_model.config") => read_xml_volumes(package, &part_name)?,
            _ => continue,
        };
        for (id, volumes) in volumes {
            if let Some(object) = objects.get_mut(&id) {
                mark_object(object, &volumes);
            }
        }
    }
    Ok(())
}

fn is_helper_type(volume_type: &str) -> bool {
    !matches!(volume_type, "ModelPart" | "normal_part")
}

fn read_xml_volumes(package: &mut Package, part_name: &str) -> ParseResult<Volumes> {
    let mut volumes = Volumes::new();
    let mut object_id = 0;
    package.visit_elements(part_name, |element, depth| {
        match (depth, element.local_name()) {
            (0, _) => {}
            (1, "object") => object_id = element.parse_integer("id")?,
            (2, "volume" | "part") => {
                let extent = match element
                    .parse_attributes(["firstid", "lastid"], |value| value.parse().ok())
                {
                    Ok(range) => Extent::Triangles(range),
                    Err(_) => Extent::Component(element.parse_integer("id")?),
                };
                let is_helper =
                    element.get_attribute("subtype").is_some_and(|name| is_helper_type(&name));
                volumes.entry(object_id).or_default().push(Volume { extent, is_helper });
            }
            (3, "metadata") => {
                let value = element.get_attribute("value").unwrap_or_default();
                if let Some(volume) = volumes.entry(object_id).or_default().last_mut() {
                    volume.is_helper |= match element.get_attribute("key").as_deref() {
                        Some("volume_type" | "part_type") => is_helper_type(&value),
                        Some("modifier") => is_true(&value),
                        _ => false,
                    };
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    Ok(volumes)
}

#[derive(Deserialize)]
struct ProjectJson {
    objects: Option<Vec<ObjectJson>>,
}

#[derive(Deserialize)]
struct ObjectJson {
    id: u32,
    volumes: Option<Vec<VolumeJson>>,
}

#[derive(Deserialize)]
struct VolumeJson {
    id: u32,
    #[serde(rename = "type")]
    volume_type: Option<String>,
}

fn read_json_volumes(package: &mut Package, part_name: &str) -> ParseResult<Volumes> {
    let project: ProjectJson = package.read_json(part_name)?;
    let mut volumes = Volumes::new();
    for object in project.objects.into_iter().flatten() {
        let object_volumes = object.volumes.into_iter().flatten().map(|volume| Volume {
            extent: Extent::Component(volume.id),
            is_helper: volume.volume_type.is_some_and(|name| is_helper_type(&name)),
        });
        volumes.insert(object.id, object_volumes.collect());
    }
    Ok(volumes)
}

fn mark_object(object: &mut Object, volumes: &[Volume]) {
    // One mesh can be referenced twice, as a part and as a modifier. Volumes keep that order.
    let mut flags_by_id = HashMap::<u32, VecDeque<bool>>::new();
    for volume in volumes {
        match volume.extent {
            Extent::Component(id) => flags_by_id.entry(id).or_default().push_back(volume.is_helper),
            Extent::Triangles(range) if volume.is_helper => object.helper_ranges.push(range),
            Extent::Triangles(_) => {}
        }
    }
    for component in &mut object.components {
        let flag = flags_by_id.get_mut(&component.id).and_then(VecDeque::pop_front);
        component.is_helper |= flag == Some(true);
    }
}

/// Removes the marked helper volumes from `object`, and returns whether it had any.
pub fn remove_helper_volumes(object: &mut Object) -> bool {
    if object.is_helper {
        *object = Object::default();
        return true;
    }
    let had_helpers = !object.helper_ranges.is_empty()
        || object.components.iter().any(|component| component.is_helper);
    object.components.retain(|component| !component.is_helper);
    object.helper_ranges.sort_unstable();
    let mut ranges = object.helper_ranges.iter().peekable();
    let mut next_index = 0;
    object.soup.triangles.retain(|_| {
        let index = next_index;
        next_index += 1;
        while ranges.next_if(|&&[_, last]| last < index).is_some() {}
        ranges.peek().is_none_or(|&&[first, _]| index < first)
    });
    had_helpers
}
