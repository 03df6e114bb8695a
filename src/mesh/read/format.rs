//! The table of file formats and their readers.

use std::path::{Path, PathBuf};

use super::error::ParseResult;
use super::graph::SceneGraph;
use super::guard::catch_panic;
use super::soup::Soup;
use super::{e57, gltf, obj, off, pcd, ply, step, stl, threemf, xyz};

/// Generates the [`Format`] enum and its mapping to readers from rows of `Variant => reader`.
macro_rules! define_formats {
    ($($(#[$documentation:meta])* $variant:ident => $reader:expr,)*) => {
        /// A model file format.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Format {
            $($(#[$documentation])* $variant,)*
        }

        impl Format {
            const ALL: &[Self] = &[$(Self::$variant,)*];

            pub(super) fn get_reader(self) -> Reader {
                match self {
                    $(Self::$variant => $reader,)*
                }
            }
        }
    };
}

define_formats! {
    /// Geomview's Object File Format: `.off`.
    Off => Reader::new(&["off"], |bytes, _| off::parse(bytes)),
    /// Wavefront OBJ: `.obj`.
    Obj => Reader::for_scenes(&["obj"], |bytes, _| obj::parse(bytes)),
    /// Stereolithography, text or binary: `.stl`.
    Stl => Reader::new(&["stl"], |bytes, _| stl::parse(bytes)),
    /// The Stanford polygon format, text or binary: `.ply`.
    Ply => Reader::new(&["ply"], |bytes, _| ply::parse(bytes)),
    /// A text list of points: `.xyz`.
    Xyz => Reader::new(&["xyz"], |bytes, _| xyz::parse(bytes)),
    /// glTF 2: `.gltf` and `.glb`.
    Gltf => Reader::for_scenes(&["gltf", "glb"], gltf::parse)
        .with_unit(METRE)
        .with_external_files(gltf::list_external_files),
    /// The 3D Manufacturing Format: `.3mf`.
    ThreeMf => Reader::for_scenes(&["3mf"], |bytes, _| catch_panic("3MF", || threemf::parse(bytes)))
        .with_unit(MILLIMETRE),
    /// ISO 10303-21 models: `.step`, `.stp` and the compressed `.stpZ`.
    Step => Reader::for_scenes(step::EXTENSIONS, |bytes, path| catch_panic("STEP", || step::parse(bytes, path)))
        .with_external_files(step::list_external_files)
        .with_unit(MILLIMETRE),
    /// The Point Cloud Library's format, text, binary or compressed: `.pcd`.
    Pcd => Reader::new(&["pcd"], |bytes, _| pcd::parse(bytes)),
    /// ASTM E57 laser scans: `.e57`.
    E57 => Reader::new(&["e57"], |bytes, _| catch_panic("E57", || e57::parse(bytes)))
        .with_unit(METRE),
}

// Units of length, in metres.
const METRE: f64 = 1.0;
const MILLIMETRE: f64 = 0.001;

/// Parses a file, given its contents and its path.
type ParseFn<T> = fn(&[u8], &Path) -> ParseResult<T>;
/// Lists the other files that a model depends on, given its contents and its path.
type ListFilesFn = fn(&[u8], &Path) -> Vec<PathBuf>;

#[derive(Clone, Copy)]
enum Parser {
    Soup(ParseFn<Soup>),
    Graph(ParseFn<SceneGraph>),
}

/// One row of the format table.
pub(super) struct Reader {
    /// In lower case. The first is also the format's name, which archives store.
    extensions: &'static [&'static str],
    metres_per_unit: Option<f64>,
    parser: Parser,
    pub list_external_files: ListFilesFn,
}

impl Reader {
    /// Describes a format that has no structure, no unit and no external files.
    fn new(extensions: &'static [&'static str], parse: ParseFn<Soup>) -> Self {
        Self::from_parser(extensions, Parser::Soup(parse))
    }

    /// Describes a format that has named parts.
    fn for_scenes(extensions: &'static [&'static str], parse: ParseFn<SceneGraph>) -> Self {
        Self::from_parser(extensions, Parser::Graph(parse))
    }

    fn from_parser(extensions: &'static [&'static str], parser: Parser) -> Self {
        debug_assert!(!extensions.is_empty());
        Self { extensions, metres_per_unit: None, parser, list_external_files: |_, _| Vec::new() }
    }

    pub fn parse(&self, bytes: &[u8], path: &Path) -> ParseResult<SceneGraph> {
        match self.parser {
            Parser::Soup(parse) => Ok(SceneGraph::from_soup(parse(bytes, path)?, Vec::new())),
            Parser::Graph(parse) => parse(bytes, path),
        }
    }

    fn with_unit(self, metres_per_unit: f64) -> Self {
        Self { metres_per_unit: Some(metres_per_unit), ..self }
    }

    fn with_external_files(self, list_external_files: ListFilesFn) -> Self {
        Self { list_external_files, ..self }
    }
}

impl Format {
    /// Returns the format that the extension of `path` denotes, in any letter case.
    ///
    /// ```
    /// use shapedb::mesh::Format;
    ///
    /// assert_eq!(Format::from_path("bracket.STP".as_ref()), Some(Format::Step));
    /// assert_eq!(Format::from_path("notes.txt".as_ref()), None);
    /// ```
    pub fn from_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        Self::ALL.iter().copied().find(|format| {
            let mut candidates = format.get_reader().extensions.iter();
            candidates.any(|candidate| extension.eq_ignore_ascii_case(candidate))
        })
    }

    /// The length in metres of one unit of the reader's coordinates, if the format defines one.
    pub fn metres_per_unit(self) -> Option<f64> {
        self.get_reader().metres_per_unit
    }

    /// The format's name in lower case, such as `stl` or `3mf`.
    pub fn name(self) -> &'static str {
        self.get_reader().extensions[0]
    }

    /// Returns whether a file can declare named parts.
    pub(crate) fn has_structure(self) -> bool {
        matches!(self.get_reader().parser, Parser::Graph(_))
    }

    /// Returns the extensions of all formats.
    pub(crate) fn list_extensions() -> Vec<&'static str> {
        Self::ALL.iter().flat_map(|format| format.get_reader().extensions).copied().collect()
    }
}
