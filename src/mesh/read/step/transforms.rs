//! The transform that a relationship defines between two representations.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use glam::DAffine3;

use super::entity::Entity;
use super::placement::read_scaled_frame;
use super::units::read_units;
use crate::mesh::read::error::ParseResult;

#[derive(Default)]
pub struct TransformReader {
    /// The items of each representation that has been tested for membership.
    item_ids: HashMap<u64, HashSet<u64>>,
}

impl TransformReader {
    fn contains_item(&mut self, representation: Entity, item: Entity) -> ParseResult<bool> {
        let ids = match self.item_ids.entry(representation.id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(representation.get_entities(1)?.iter().map(|item| item.id).collect())
            }
        };
        Ok(ids.contains(&item.id))
    }

    /// Returns the transform from the first representation of `relationship` to the second.
    pub fn read_transform(&mut self, relationship: Entity) -> ParseResult<DAffine3> {
        if !relationship.is_reference(4) {
            return Ok(DAffine3::IDENTITY);
        }
        let source = relationship.get_entity(2)?;
        let target = relationship.get_entity(3)?;
        let transformation = relationship.get_entity(4)?;
        let target_scale = read_units(target)?.millimetres;
        if transformation.kind != "ITEM_DEFINED_TRANSFORMATION" {
            return read_scaled_frame(transformation, target_scale);
        }
        let mut source_item = transformation.get_entity(2)?;
        let mut target_item = transformation.get_entity(3)?;
        // Some writers swap the items. The representation that lists an item identifies its role.
        let is_in_order =
            self.contains_item(source, source_item)? && self.contains_item(target, target_item)?;
        let is_swapped =
            self.contains_item(source, target_item)? && self.contains_item(target, source_item)?;
        if is_swapped && !is_in_order {
            std::mem::swap(&mut source_item, &mut target_item);
        }
        let source_frame = read_scaled_frame(source_item, read_units(source)?.millimetres)?;
        Ok(read_scaled_frame(target_item, target_scale)? * source_frame.inverse())
    }
}
