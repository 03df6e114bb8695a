//! AP242 tessellated geometry: triangle lists, strips and fans.

use super::entity::Entity;
use super::geometry::TriangleSink;
use super::placement::read_frame;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::guard::WorkBudget;

/// Work units for reading one item or triangle.
const READ_COST: usize = 50;

const GROUP_KINDS: [&str; 3] =
    ["TESSELLATED_SOLID", "TESSELLATED_SHELL", "TESSELLATED_GEOMETRIC_SET"];

pub fn is_tessellated(kind: &str) -> bool {
    GROUP_KINDS.contains(&kind)
        || kind.contains("TRIANGULATED_")
        || kind == "REPOSITIONED_TESSELLATED_ITEM"
}

/// Returns whether `item` links to the exact solid, shell or face that it approximates.
pub fn has_exact_counterpart(item: Entity) -> bool {
    let has_face_link = |face: &Entity| face.kind.ends_with("_FACE") && face.is_reference(4);
    if !GROUP_KINDS.contains(&item.kind) {
        return has_face_link(&item);
    }
    item.is_reference(2) || item.get_entities(1).is_ok_and(|faces| faces.iter().any(has_face_link))
}

pub fn read_triangles(
    item: Entity,
    depth: usize,
    budget: &WorkBudget,
    emit_triangle: TriangleSink,
) -> ParseResult<()> {
    budget.consume(READ_COST)?;
    let depth = item.increment_depth(depth)?;
    if GROUP_KINDS.contains(&item.kind) {
        for child in item.get_entities(1)? {
            read_triangles(child, depth, budget, emit_triangle)?;
        }
    } else if item.kind == "REPOSITIONED_TESSELLATED_ITEM" {
        let frame = read_frame(item.get_entity(1)?)?;
        let group = item.list_records().find(|record| GROUP_KINDS.contains(&record.kind));
        for child in group.ok_or_else(|| item.describe_unsupported())?.get_entities(0)? {
            read_triangles(child, depth, budget, &mut |corners| {
                emit_triangle(corners.map(|corner| frame.transform_point3(corner)))
            })?;
        }
    } else if is_tessellated(item.kind) {
        read_face(item, budget, emit_triangle)?;
    }
    Ok(())
}

/// Converts the one-based `index` to a zero-based index into `list`.
fn convert_index(list: Entity, index: usize) -> ParseResult<usize> {
    let count = list.count_values();
    if (1..=count).contains(&index) {
        return Ok(index - 1);
    }
    Err(list.describe_error(&format!("point index {index} is outside 1 to {count}")))
}

fn read_face(face: Entity, budget: &WorkBudget, emit_triangle: TriangleSink) -> ParseResult<()> {
    // The last attributes are the index map, and either the triangles or the strips and fans.
    let attributes = match face.kind {
        "TRIANGULATED_FACE" | "TRIANGULATED_SURFACE_SET" => face.take_last(2),
        "COMPLEX_TRIANGULATED_FACE" | "COMPLEX_TRIANGULATED_SURFACE_SET" => face.take_last(3),
        _ => return Err(face.describe_unsupported()),
    };
    let coordinates = face.get_entity(1)?.get_list(2)?;
    let index_map = attributes.get_list(0)?;
    let read_point = |list: Entity, position: usize| {
        budget.consume(READ_COST)?;
        let mut index = list.get_unsigned(position)?;
        if index_map.count_values() > 0 {
            index = index_map.get_unsigned(convert_index(index_map, index)?)?;
        }
        coordinates.get_coordinates(convert_index(coordinates, index)?)
    };
    // A triangle is a strip of three points.
    let strips = attributes.get_list(1)?;
    for strip_index in 0..strips.count_values() {
        for (index, window) in strips.map_list(strip_index, read_point)?.windows(3).enumerate() {
            let parity = index % 2;
            emit_triangle([window[parity], window[1 - parity], window[2]])?;
        }
    }
    if attributes.count_values() == 3 {
        for fan in attributes.map_list(2, |fans, index| fans.map_list(index, read_point))? {
            for window in fan.windows(2).skip(1) {
                emit_triangle([fan[0], window[0], window[1]])?;
            }
        }
    }
    Ok(())
}
