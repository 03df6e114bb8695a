//! Conversion of a model file to a validated [`Mesh`].

use std::path::{Path, PathBuf};

use super::error::{ParseResult, to_file_error};
use super::file::{read_bytes, read_metadata};
use super::format::Format;
use super::graph::SceneGraph;
use super::soup::Soup;
use super::step;
use crate::error::{Error, Result};
use crate::mesh::Mesh;

/// Incremented whenever the result of a reader changes for some file, so that cached results expire.
pub const READER_VERSION: u32 = 2;

const NO_GEOMETRY_MESSAGE: &str = "the file contains no geometry";
const GZIP_SIGNATURE: &[u8] = b"\x1f\x8b";
/// The signature of the `._name` files in which macOS stores another file's metadata.
const APPLE_DOUBLE_SIGNATURE: &[u8] = b"\x00\x05\x16\x07";

impl Mesh {
    /// Reads a model file in the [`Format`] that its extension denotes. The path may lead into a ZIP
    /// file, as `parts.zip/bracket.stl` does.
    ///
    /// ```no_run
    /// let mesh = shapedb::Mesh::read("bracket.stl")?;
    /// println!("{} triangles", mesh.triangles().len());
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        load_file(path)?.into_mesh().map_err(to_file_error(path))
    }

    /// Parses the contents of a model file. `path` gives the format, the name in errors, and the
    /// directory of the files that it refers to.
    ///
    /// ```
    /// let text = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n";
    /// let mesh = shapedb::Mesh::parse(text.as_bytes(), "triangle.obj".as_ref())?;
    /// assert_eq!(mesh.triangles(), [[0, 1, 2]]);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        ParsedFile::parse(bytes, path)?.into_mesh().map_err(to_file_error(path))
    }
}

/// The output of a reader.
pub(super) struct ParsedFile {
    pub graph: SceneGraph,
    pub format: Format,
}

/// Reads and parses a file. Its bytes are freed before a mesh is allocated.
pub(super) fn load_file(path: &Path) -> Result<ParsedFile> {
    // A missing file is reported as missing whatever its extension, and a file with an unknown
    // extension is rejected before it is loaded.
    read_metadata(path).map_err(Error::io(path))?;
    detect_format(path)?;
    ParsedFile::parse(&read_bytes(path)?, path)
}

impl ParsedFile {
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let format = detect_format(path)?;
        Ok(Self { graph: parse_graph(bytes, path, format)?, format })
    }

    fn into_mesh(self) -> ParseResult<Mesh> {
        self.graph.check_complete()?;
        let size = self.graph.measure()?;
        build_mesh(self.graph.flatten(size)?, self.format.metres_per_unit())
    }
}

/// Returns false if the result of parsing `bytes`, the contents of `path`, depends on no other file.
pub fn may_refer_to_files(bytes: &[u8], path: &Path) -> bool {
    match Format::from_path(path) {
        Some(Format::Step) => step::may_refer_to_files(bytes),
        format => format == Some(Format::Gltf),
    }
}

/// Returns the external files on which the geometry of the model at `path` depends.
pub fn list_external_files(bytes: &[u8], path: &Path) -> Vec<PathBuf> {
    let Some(format) = Format::from_path(path) else { return Vec::new() };
    (format.get_reader().list_external_files)(bytes, path)
}

pub fn detect_format(path: &Path) -> Result<Format> {
    Format::from_path(path).ok_or_else(|| {
        let extension = path.extension().unwrap_or_default();
        let supported = Format::list_extensions().join(", ");
        to_file_error(path)(format!("the extension {extension:?} is none of {supported}"))
    })
}

fn parse_graph(bytes: &[u8], path: &Path, format: Format) -> Result<SceneGraph> {
    let mut cause = match format.get_reader().parse(bytes, path) {
        Ok(graph) if graph.parts.iter().any(|part| !part.soup.vertices.is_empty()) => {
            return Ok(graph);
        }
        Ok(graph) => graph.measure().err().unwrap_or_else(|| NO_GEOMETRY_MESSAGE.to_owned()),
        Err(cause) => cause,
    };
    if let Some(diagnosis) = detect_non_model_file(bytes, format) {
        log::debug!("{path:?} is not a model; the {} reader reported: {cause}", format.name());
        cause = diagnosis.to_owned();
    }
    Err(to_file_error(path)(cause))
}

/// Returns an error message for the kinds of file that often have a model's extension by mistake.
fn detect_non_model_file(bytes: &[u8], format: Format) -> Option<&'static str> {
    let content = bytes.trim_ascii_start();
    if content.is_empty() {
        Some("the file is empty")
    } else if has_prefix(content, b"version https://git-lfs") {
        Some("the file is a Git LFS pointer, not the model; run `git lfs pull`")
    } else if has_prefix(content, b"<!doctype html") || has_prefix(content, b"<html") {
        Some("the file is a saved web page, not a model; download the model again")
    } else if has_prefix(content, GZIP_SIGNATURE) && format != Format::Step {
        Some("the file is compressed with gzip; decompress it first")
    } else if has_prefix(content, APPLE_DOUBLE_SIGNATURE) {
        Some("the file contains macOS metadata about another file, not a model")
    } else {
        None
    }
}

/// Whether `bytes` starts with `prefix`, in any letter case.
fn has_prefix(bytes: &[u8], prefix: &[u8]) -> bool {
    bytes.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

pub(super) fn build_mesh(mut soup: Soup, metres_per_unit: Option<f64>) -> ParseResult<Mesh> {
    if soup.vertices.is_empty() {
        return Err(NO_GEOMETRY_MESSAGE.into());
    }
    let result = if soup.triangles.is_empty() {
        // Scanners write NaN where a ray did not return.
        soup.vertices.retain(|point| point.iter().all(|coordinate| coordinate.is_finite()));
        if soup.vertices.is_empty() {
            return Err("no point has finite coordinates".into());
        }
        Mesh::from_points(&soup.vertices)
    } else {
        Mesh::new(&soup.vertices, soup.triangles)
    };
    match result {
        Ok(mesh) => Ok(mesh.with_metres_per_unit(metres_per_unit)),
        Err(Error::InvalidMesh { cause }) => Err(cause),
        Err(error) => Err(error.to_string()),
    }
}
