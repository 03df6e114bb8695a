//! The names of products, and the external files that hold their shapes, as the CAx Implementor
//! Forum's "Recommended Practices for External References" define them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::entity::{Entity, list_entities};
use super::structure::Structure;
use super::syntax::StepFile;
use crate::mesh::read::error::ParseResult;

/// In lower case. A product can also refer to documents that are not models, such as drawings.
pub const EXTENSIONS: &[&str] = &["step", "stp", "stpz"];

/// The STEP file that each product definition refers to, by the definition's id.
pub type ExternalFiles = BTreeMap<u64, String>;

/// Returns the name of the product that `definition` defines, or else its id.
pub fn read_product_name(definition: Entity) -> String {
    let product = definition.get_entity(2).and_then(|formation| formation.get_entity(2));
    let names = [1, 0].map(|index| read_name(product.as_ref().ok().copied()?, index));
    names.into_iter().flatten().next().unwrap_or_default()
}

/// Returns the string at `index`, unless it is blank or a writer's placeholder.
pub fn read_name(entity: Entity, index: usize) -> Option<String> {
    let name = entity.get_text(index).ok()?;
    let is_placeholder = ["", "NONE"].iter().any(|text| name.trim().eq_ignore_ascii_case(text));
    (!is_placeholder).then_some(name)
}

/// Documents are not part of the shape, so an invalid reference to one is ignored.
pub fn read_external_files(file: &StepFile, structure: &Structure) -> ExternalFiles {
    if !structure.has_external_references {
        return ExternalFiles::new();
    }
    let mut index = DocumentIndex::default();
    for entity in list_entities(file) {
        if let Err(cause) = index.add_entity(entity) {
            log::debug!("ignoring a document reference: {cause}");
        }
    }
    let files = structure.products.iter().filter_map(|&product| {
        let owners = [product].into_iter().chain(structure.shapes.get(product).iter().copied());
        let mut documents = owners.flat_map(|owner| index.documents.get(&owner.id)).flatten();
        Some((product.id, documents.find_map(|&document| index.find_file_name(document))?))
    });
    files.collect()
}

#[derive(Default)]
struct DocumentIndex<'a> {
    /// By the id of a product definition or a representation.
    documents: HashMap<u64, Vec<Entity<'a>>>,
    /// The assignment that gives the location of each document, by the document's id.
    locations: HashMap<u64, Entity<'a>>,
}

impl<'a> DocumentIndex<'a> {
    fn add_entity(&mut self, entity: Entity<'a>) -> ParseResult<()> {
        match entity.kind {
            "APPLIED_DOCUMENT_REFERENCE" | "CC_DESIGN_SPECIFICATION_REFERENCE" => {
                let document = entity.get_entity(0)?;
                for owner in entity.get_entities(2)? {
                    self.documents.entry(owner.id).or_default().push(document);
                }
            }
            "PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS" => {
                self.documents.entry(entity.id).or_default().extend(entity.get_entities(4)?);
            }
            "PROPERTY_DEFINITION_REPRESENTATION" => {
                let owner = entity.get_entity(0)?.get_entity(2)?;
                if owner.kind == "DOCUMENT_FILE" {
                    self.documents.entry(entity.get_entity(1)?.id).or_default().push(owner);
                }
            }
            "APPLIED_EXTERNAL_IDENTIFICATION_ASSIGNMENT" => {
                let documents = entity.get_entities(3)?;
                self.locations.extend(documents.iter().map(|document| (document.id, entity)));
            }
            _ => {}
        }
        Ok(())
    }

    /// Writers put the file's name in the assignment's id, in its source, or in the document.
    fn find_file_name(&self, document: Entity) -> Option<String> {
        let location = self.locations.get(&document.id).copied();
        let assigned_id = location.and_then(|location| read_name(location, 0));
        let source = location.and_then(|location| read_name(location.get_entity(2).ok()?, 0));
        let directory = source.as_ref().filter(|source| !has_step_extension(source));
        let full_path = directory.zip(assigned_id.as_ref());
        let full_path = full_path.map(|(directory, name)| format!("{directory}/{name}"));
        let candidates =
            [full_path, assigned_id, source, read_name(document, 0), read_name(document, 1)];
        let mut candidates = candidates.into_iter().flatten().map(|name| name.trim().to_owned());
        candidates.find(|name| has_step_extension(name))
    }
}

fn has_step_extension(name: &str) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    EXTENSIONS.iter().any(|candidate| extension.eq_ignore_ascii_case(candidate))
}
