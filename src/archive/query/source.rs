//! The model, or region of a model, to search with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::archive::lookup::find_model;
use crate::codes::Region;
use crate::database::{Snapshot, StoredModel};
use crate::error::{Error, Result};
use crate::geometry::crop;
use crate::mesh::{Format, Mesh, ModelGeometry, is_file};
use crate::models::meshes::load_mesh;
use crate::models::metadata::{self, HASH};

/// The model, or region of a model, to search with.
///
/// ```no_run
/// use shapedb::Region;
/// use shapedb::archive::Query;
///
/// let file = Query::file("bracket.stl")?;
/// let handle = Query::stored("models/mug.obj").within(Region::ball([58.0, 0.0, 47.0], 35.0)?);
/// # Ok::<(), shapedb::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Query {
    pub(super) source: QuerySource,
    pub(super) selection: Selection,
    /// The hash of the file that the mesh was read from.
    pub(super) file_hash: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) enum QuerySource {
    Mesh(Arc<Mesh>),
    /// A stored model's key, or a path to its file.
    Stored(PathBuf),
}

/// The part of the source that the query consists of.
#[derive(Clone, Debug)]
pub(super) enum Selection {
    EntireModel,
    Region(Region),
    NamedRegion(String),
}

/// The geometry of a [`Query`], ready to be compared or drawn.
#[derive(Clone, Debug)]
pub struct LoadedModel {
    /// The model, cropped to the query's region.
    pub mesh: Arc<Mesh>,
    /// The hash of its file, if the query is the whole model.
    pub(in crate::archive) file_hash: Option<String>,
}

impl From<Mesh> for Query {
    fn from(mesh: Mesh) -> Self {
        Arc::new(mesh).into()
    }
}

impl From<Arc<Mesh>> for Query {
    fn from(mesh: Arc<Mesh>) -> Self {
        Self::new(QuerySource::Mesh(mesh))
    }
}

impl Query {
    /// Returns whether `error` is caused by one query, so that other queries can still succeed.
    pub(crate) fn is_cause_of(error: &Error) -> bool {
        matches!(
            error,
            Error::InvalidFile { .. }
                | Error::NotFound { .. }
                | Error::InvalidQuery { .. }
                | Error::InvalidRegion { .. }
                | Error::InvalidMesh { .. }
        )
    }

    fn new(source: QuerySource) -> Self {
        Self { source, selection: Selection::EntireModel, file_hash: None }
    }

    /// Reads the model in the file at `path`.
    pub fn file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        // `Mesh::read` reports a missing file or an unknown format without loading anything.
        if Format::from_path(path).is_none() || !is_file(path) {
            return Mesh::read(path).map(Self::from);
        }
        let (bytes, attributes) = metadata::read_file(path)?;
        let file_hash = metadata::get_text(&attributes, HASH).map(str::to_owned);
        Ok(Self { file_hash, ..ModelGeometry::parse_complete(&bytes, path)?.mesh.into() })
    }

    /// Refers to a stored model, by its key or by any path to its file. The search uses the stored
    /// features, and does not compute them again.
    pub fn stored(name: impl AsRef<Path>) -> Self {
        Self::new(QuerySource::Stored(name.as_ref().to_owned()))
    }

    /// Restricts the query to `region`, which is in the model's coordinates.
    pub fn within(self, region: Region) -> Self {
        Self { selection: Selection::Region(region), ..self }
    }

    /// Restricts the query to the stored model's region called `name`.
    pub fn region(self, name: &str) -> Self {
        Self { selection: Selection::NamedRegion(name.to_owned()), ..self }
    }

    /// Returns the query's geometry, cropped to its region, as part search takes it.
    pub fn mesh(&self, snapshot: &Snapshot) -> Result<Arc<Mesh>> {
        self.load(Some(snapshot)).map(|model| model.mesh)
    }

    /// Loads the query's geometry. Only a stored model needs the `snapshot`.
    pub fn load(&self, snapshot: Option<&Snapshot>) -> Result<LoadedModel> {
        let get_snapshot = || {
            snapshot.ok_or_else(|| Error::invalid_query("a stored model needs a database snapshot"))
        };
        let (mesh, file_hash) = match &self.source {
            QuerySource::Mesh(mesh) => (mesh.clone(), self.file_hash.clone()),
            QuerySource::Stored(name) => {
                let model = find_model(get_snapshot()?, name)?;
                let file_hash = metadata::get_text(model.attributes(), HASH).map(str::to_owned);
                (Arc::new(load_mesh(&model)?), file_hash)
            }
        };
        let mesh = match &self.selection {
            Selection::EntireModel => return Ok(LoadedModel { mesh, file_hash }),
            Selection::Region(region) => crop(&mesh, region)?,
            Selection::NamedRegion(name) => {
                let model = self.find_region_model(get_snapshot()?, name)?;
                crop(&mesh, &model.read_region(name)?.region)?
            }
        };
        Ok(LoadedModel { mesh: Arc::new(mesh), file_hash: None })
    }

    /// Returns the stored model in which `region_name` is to be looked up.
    pub(super) fn find_region_model(
        &self,
        snapshot: &Snapshot,
        region_name: &str,
    ) -> Result<StoredModel> {
        match &self.source {
            QuerySource::Stored(name) => find_model(snapshot, name),
            QuerySource::Mesh(_) => Err(Error::invalid_query(format!(
                "region {region_name:?} was given with a mesh, but only a stored model has named \
                 regions"
            ))),
        }
    }
}
