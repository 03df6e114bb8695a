//! An index of the instances that relate products and representations.

use std::collections::{BTreeMap, HashSet};

use super::entity::{Entity, list_entities};
use super::syntax::StepFile;
use crate::mesh::read::error::ParseResult;

/// Entities grouped by the id of another entity.
#[derive(Default)]
pub struct Multimap<'a>(BTreeMap<u64, Vec<Entity<'a>>>);

impl<'a> Multimap<'a> {
    fn insert(&mut self, key: Entity, value: Entity<'a>) {
        self.0.entry(key.id).or_default().push(value);
    }

    pub fn get(&self, key: Entity) -> &[Entity<'a>] {
        self.0.get(&key.id).map_or(&[], Vec::as_slice)
    }
}

/// One use of a product definition in an assembly.
#[derive(Clone, Copy)]
pub struct Occurrence<'a> {
    pub entity: Entity<'a>,
    pub parent: Entity<'a>,
    pub child: Entity<'a>,
}

#[derive(Default)]
pub struct Structure<'a> {
    pub products: Vec<Entity<'a>>,
    pub occurrences: Vec<Occurrence<'a>>,
    pub representations: Vec<Entity<'a>>,
    /// The representations of each product definition or occurrence.
    pub shapes: Multimap<'a>,
    /// The representations of the shape aspects of each product definition.
    pub aspect_shapes: Multimap<'a>,
    /// The representation relationships that position each occurrence.
    pub positions: Multimap<'a>,
    /// The representations that share a coordinate system with each representation.
    pub links: Multimap<'a>,
    /// Relationships with a transformation that belong to no occurrence.
    pub free_transforms: Vec<Entity<'a>>,
    pub has_external_references: bool,
}

fn is_shape_representation(entity: Entity) -> bool {
    entity.list_records().any(|record| record.kind.ends_with("SHAPE_REPRESENTATION"))
}

fn is_occurrence(entity: Entity) -> bool {
    const KINDS: [&str; 2] =
        ["NEXT_ASSEMBLY_USAGE_OCCURRENCE", "QUANTIFIED_ASSEMBLY_COMPONENT_USAGE"];
    entity.list_records().any(|record| KINDS.contains(&record.kind))
}

impl<'a> Structure<'a> {
    pub fn read(file: &'a StepFile) -> ParseResult<Self> {
        let mut structure = Self::default();
        let mut relationships = Vec::new();
        for entity in list_entities(file) {
            match entity.kind {
                "PRODUCT_DEFINITION" => structure.products.push(entity),
                "PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS" => {
                    structure.products.push(entity);
                    structure.has_external_references = true;
                }
                "DOCUMENT_FILE" => structure.has_external_references = true,
                "SHAPE_DEFINITION_REPRESENTATION" => structure.add_shape(entity)?,
                "CONTEXT_DEPENDENT_SHAPE_REPRESENTATION" => {
                    let occurrence = entity.get_entity(1)?.get_entity(2)?;
                    if is_occurrence(occurrence) {
                        structure.positions.insert(occurrence, entity.get_entity(0)?);
                    }
                }
                "REPRESENTATION_RELATIONSHIP"
                | "REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION"
                | "SHAPE_REPRESENTATION_RELATIONSHIP" => relationships.push(entity),
                _ if is_occurrence(entity) => {
                    let usage = entity.find_record("PRODUCT_DEFINITION_RELATIONSHIP");
                    let usage = usage.unwrap_or(entity);
                    let parent = usage.get_entity(3)?;
                    let child = usage.get_entity(4)?;
                    structure.occurrences.push(Occurrence { entity, parent, child });
                }
                _ if is_shape_representation(entity) => structure.representations.push(entity),
                _ => {}
            }
        }
        let positions = structure.positions.0.values().flatten();
        let position_ids: HashSet<u64> = positions.map(|relationship| relationship.id).collect();
        for relationship in relationships {
            if !position_ids.contains(&relationship.id) {
                structure.add_relationship(relationship)?;
            }
        }
        Ok(structure)
    }

    fn add_shape(&mut self, assignment: Entity<'a>) -> ParseResult<()> {
        if assignment.is_unset(0) || assignment.is_unset(1) {
            return Ok(());
        }
        let property = assignment.get_entity(0)?;
        if !property.kind.contains("_DEFINITION") || property.is_unset(2) {
            return Ok(());
        }
        let representation = assignment.get_entity(1)?;
        let owner = property.get_entity(2)?;
        if owner.kind == "SHAPE_ASPECT" {
            if let Ok(product) = owner.get_entity(2).and_then(|shape| shape.get_entity(2)) {
                self.aspect_shapes.insert(product, representation);
            }
        } else if property.kind == "PRODUCT_DEFINITION_SHAPE" {
            self.shapes.insert(owner, representation);
        }
        Ok(())
    }

    fn add_relationship(&mut self, relationship: Entity<'a>) -> ParseResult<()> {
        if relationship.is_unset(2) || relationship.is_unset(3) {
            return Ok(());
        }
        let first = relationship.get_entity(2)?;
        let second = relationship.get_entity(3)?;
        if !is_shape_representation(first) || !is_shape_representation(second) {
            return Ok(());
        }
        if relationship.is_reference(4) {
            self.free_transforms.push(relationship);
        } else {
            self.links.insert(first, second);
            self.links.insert(second, first);
        }
        Ok(())
    }
}
