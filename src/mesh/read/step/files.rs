//! Loading of a STEP file together with the files that it refers to.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use glam::DAffine3;
use memchr::memmem;

use super::assembly::read_assembly;
use super::body::triangulate_bodies;
use super::container::extract_text;
use super::references::read_external_files;
use super::structure::Structure;
use super::syntax::StepFile;
use crate::mesh::read::error::{ParseResult, describe_read_error};
use crate::mesh::read::external::FileLocator;
use crate::mesh::read::file::read_bytes;
use crate::mesh::read::graph::{Part, Placement, SceneGraph};
use crate::mesh::read::guard::WorkBudget;
use crate::mesh::read::text;

/// The work budget of an empty file. A small file can describe a long spring or thread.
const BASE_OPERATIONS: u64 = 2_000_000_000;
/// The work budget that each byte of text adds.
const OPERATIONS_PER_BYTE: u64 = 2_000;
/// Each level of references holds its parsed file in memory.
const MAX_FILE_DEPTH: usize = 32;
const MAX_FILE_COUNT: usize = 10_000;
/// A file that refers to others has one of these keywords.
const REFERENCE_KEYWORDS: [&str; 4] =
    ["DOCUMENT_FILE", "document_file", "ASSOCIATED_DOCUMENTS", "EXTERNAL_IDENTIFICATION"];

struct Loader {
    locator: FileLocator,
    graph: SceneGraph,
    /// The roots of each external file, or why it cannot be read.
    loaded_files: HashMap<PathBuf, ParseResult<Vec<Placement>>>,
    /// The files that are being read, the outermost first.
    open_files: Vec<PathBuf>,
    triangle_count: usize,
    /// A cycle or an exceeded limit, which rejects the whole assembly and not one part.
    fatal_error: Option<String>,
}

pub fn parse(bytes: &[u8], path: &Path) -> ParseResult<SceneGraph> {
    let mut loader = Loader {
        locator: FileLocator::new(path),
        graph: SceneGraph::default(),
        loaded_files: HashMap::new(),
        open_files: vec![path.to_owned()],
        triangle_count: 0,
        fatal_error: None,
    };
    let roots = loader.add_file(bytes, path)?;
    let mut graph = SceneGraph { roots, ..loader.graph };
    graph.missing_parts.sort();
    graph.missing_parts.dedup();
    if graph.parts.iter().all(|part| part.soup.triangles.is_empty()) {
        graph.check_complete()?;
    }
    Ok(graph)
}

impl Loader {
    /// Appends the parts of one file to the graph, and returns its roots.
    fn add_file(&mut self, bytes: &[u8], path: &Path) -> ParseResult<Vec<Placement>> {
        let bytes = extract_text(bytes)?;
        let budget = WorkBudget::new(BASE_OPERATIONS + OPERATIONS_PER_BYTE * bytes.len() as u64);
        let file = StepFile::parse(&text::decode(&bytes))?;
        drop(bytes);
        let assembly = read_assembly(&file, &budget)?;
        let first_index = self.graph.parts.len();
        let add_offset = |placements: &[Placement]| -> Vec<Placement> {
            let shifted = placements.iter().map(|placement| Placement {
                part_index: first_index + placement.part_index,
                ..*placement
            });
            shifted.collect()
        };
        let mut parts = Vec::new();
        for component in &assembly.components {
            let part = triangulate_bodies(&component.bodies, &mut self.triangle_count, &budget)?;
            let children = add_offset(&component.children);
            parts.push(Part { name: component.read_name(), children, ..part });
        }
        self.graph.parts.extend(parts);
        for external in &assembly.external_components {
            let part_index = first_index + external.component_index;
            let roots = match &external.file_name {
                Some(file_name) => self.load_external_file(file_name, path),
                None => Err("the assembly names no STEP file for it".to_owned()),
            };
            if let Some(cause) = &self.fatal_error {
                return Err(cause.clone());
            }
            let part = &mut self.graph.parts[part_index];
            match roots {
                Ok(roots) => part.children = roots,
                Err(cause) => {
                    let name = external.file_name.as_ref().unwrap_or(&part.name);
                    let message = format!("\"{}\": {cause}", text::sanitize_message(name));
                    self.graph.missing_parts.push(message);
                }
            }
        }
        Ok(add_offset(&assembly.roots))
    }

    fn load_external_file(
        &mut self,
        file_name: &str,
        referrer_path: &Path,
    ) -> ParseResult<Vec<Placement>> {
        let path = self.locator.locate_file(file_name, referrer_path)?;
        if let Some(roots) = self.loaded_files.get(&path) {
            return roots.clone();
        }
        self.check_limits(&path).inspect_err(|cause| self.fatal_error = Some(cause.clone()))?;
        self.open_files.push(path.clone());
        let bytes = read_bytes(&path).map_err(describe_read_error);
        let roots = bytes.and_then(|bytes| self.add_file(&bytes, &path));
        self.open_files.pop();
        debug_assert!(roots.iter().flatten().all(|root| root.transform == DAffine3::IDENTITY));
        self.loaded_files.insert(path, roots.clone());
        roots
    }

    fn check_limits(&self, path: &Path) -> ParseResult<()> {
        if self.open_files.iter().any(|open_file| open_file == path) {
            let name =
                text::sanitize_message(&path.file_name().unwrap_or_default().to_string_lossy());
            return Err(format!("the file references form a cycle through \"{name}\""));
        }
        if self.open_files.len() > MAX_FILE_DEPTH {
            return Err(format!("file references are nested over {MAX_FILE_DEPTH} levels deep"));
        }
        if self.loaded_files.len() >= MAX_FILE_COUNT {
            return Err(format!("the assembly refers to over {MAX_FILE_COUNT} files"));
        }
        Ok(())
    }
}

/// Returns the readable files that a model refers to, directly or through one another.
pub fn list_external_files(bytes: &[u8], path: &Path) -> Vec<PathBuf> {
    let mut locator = FileLocator::new(path);
    let mut files = BTreeSet::new();
    let mut pending = vec![(path.to_owned(), list_file_names(bytes).unwrap_or_default())];
    while let Some((referrer_path, file_names)) = pending.pop() {
        for file_name in file_names {
            if let Ok(file) = locator.locate_file(&file_name, &referrer_path)
                && files.len() < MAX_FILE_COUNT
                && !files.contains(&file)
                && let Ok(bytes) = read_bytes(&file)
            {
                files.insert(file.clone());
                pending.push((file, list_file_names(&bytes).unwrap_or_default()));
            }
        }
    }
    files.into_iter().collect()
}

/// Returns false if the result of reading `bytes` cannot depend on another file.
pub fn may_refer_to_files(bytes: &[u8]) -> bool {
    extract_text(bytes).is_ok_and(|text| has_reference_keyword(&text))
}

fn has_reference_keyword(text: &[u8]) -> bool {
    REFERENCE_KEYWORDS.iter().any(|keyword| memmem::find(text, keyword.as_bytes()).is_some())
}

fn list_file_names(bytes: &[u8]) -> ParseResult<Vec<String>> {
    let bytes = extract_text(bytes)?;
    if !has_reference_keyword(&bytes) {
        return Ok(Vec::new());
    }
    let file = StepFile::parse(&text::decode(&bytes))?;
    Ok(read_external_files(&file, &Structure::read(&file)?).into_values().collect())
}
