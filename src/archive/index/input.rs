//! One file or mesh that is being indexed.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::archive::channels::ChannelEncodings;
use crate::archive::training::MemoryBudget;
use crate::codes::{Attributes, Value};
use crate::database::StoredModel;
use crate::error::Error;
use crate::mesh::{Mesh, ModelGeometry, may_refer_to_files};
use crate::models::file_identity::{FileIdentity, InodeRecord};
use crate::models::keys::key_to_path;
use crate::models::metadata::{self, FileTimes, HASH};

pub(super) struct Input {
    pub key: String,
    /// The other scanned paths that lead to the same file, as keys.
    pub aliases: Vec<String>,
    origin: Origin,
    /// What training has computed, so that nothing is computed twice.
    cache: Mutex<InputCache>,
}

pub(super) enum Origin {
    /// The file at the input's key.
    File(Box<InputFile>),
    Mesh(Arc<Mesh>),
}

/// A file as the scan saw it.
pub(super) struct InputFile {
    pub byte_count: u64,
    pub stamp: Option<String>,
    pub times: Option<FileTimes>,
    pub identity: FileIdentity,
    pub inode: InodeRecord,
    /// The caller gave the file itself, not its directory.
    pub is_named: bool,
    hash: OnceLock<Option<String>>,
}

impl InputFile {
    pub fn new(path: &Path, metadata: &Metadata) -> Self {
        Self {
            byte_count: metadata.len(),
            stamp: metadata::format_stamp(metadata),
            times: FileTimes::from_metadata(metadata),
            identity: FileIdentity::new(path, metadata),
            inode: InodeRecord::new(path, metadata),
            is_named: false,
            hash: OnceLock::new(),
        }
    }

    /// Returns whether `model` has this file's stamp and inode, so that the file is unchanged.
    pub fn is_recorded_by(&self, model: &StoredModel) -> bool {
        metadata::has_current_stamp(model, self.stamp.as_deref())
            && !metadata::get_inode_record(model.attributes()).contradicts(&self.inode)
    }
}

#[derive(Default)]
struct InputCache {
    loaded: Option<Result<LoadedInput, InputError>>,
    /// The hash of the content that `encodings` are for, since the file may change in between.
    hash: Option<Value>,
    encodings: Option<ChannelEncodings>,
}

/// Why an input cannot be used.
#[derive(Clone)]
pub(super) struct InputError {
    pub cause: String,
    /// The cause depends only on the file's bytes and on the version of the reader.
    pub is_permanent: bool,
}

#[derive(Clone)]
pub(super) struct LoadedInput {
    pub attributes: Attributes,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Bytes(PathBuf, Vec<u8>),
    Geometry(Arc<ModelGeometry>),
}

impl Input {
    pub fn new(key: String, origin: Origin) -> Self {
        Self { key, aliases: Vec::new(), origin, cache: Mutex::default() }
    }

    /// Returns the size of the file, or of the mesh in memory.
    pub fn get_byte_count(&self) -> u64 {
        match &self.origin {
            Origin::File(file) => file.byte_count,
            Origin::Mesh(mesh) => count_mesh_bytes(mesh) as u64,
        }
    }

    pub fn get_file(&self) -> Option<&InputFile> {
        if let Origin::File(file) = &self.origin { Some(file) } else { None }
    }

    /// Returns the key and the aliases.
    pub fn list_keys(&self) -> impl Iterator<Item = &str> {
        [&self.key].into_iter().chain(&self.aliases).map(String::as_str)
    }

    /// Makes `key`, another path to the same file, the key. The old key becomes an alias.
    pub fn set_key(&mut self, key: String) {
        self.aliases.push(std::mem::replace(&mut self.key, key));
        self.aliases.retain(|alias| *alias != self.key);
    }

    /// Returns the hash of a file, unless it cannot be read. Its bytes are not cached.
    pub fn compute_hash(&self) -> Option<String> {
        let hash = self.get_file()?.hash.get_or_init(|| {
            let (_, attributes) = metadata::read_file(&key_to_path(&self.key)).ok()?;
            metadata::get_text(&attributes, HASH).map(str::to_owned)
        });
        hash.clone()
    }

    /// Reads and hashes the input, without parsing it.
    pub fn load(&self) -> Result<LoadedInput, InputError> {
        if let Some(loaded) = self.lock_cache().loaded.take() {
            return loaded;
        }
        Ok(match &self.origin {
            Origin::File(_) => {
                let path = key_to_path(&self.key);
                let (bytes, attributes) = metadata::read_file(&path).map_err(|error| {
                    InputError { cause: describe_error(&error, &path), is_permanent: false }
                })?;
                LoadedInput { attributes, content: Content::Bytes(path, bytes) }
            }
            Origin::Mesh(mesh) => {
                let hash = blake3::hash(&mesh.to_bytes()).to_hex().as_str().into();
                LoadedInput {
                    attributes: [(HASH.to_owned(), hash)].into(),
                    content: Content::Geometry(Arc::new(mesh.clone().into())),
                }
            }
        })
    }

    /// Returns the mesh to train on. Caches it if `budget` allows, and always caches an error.
    pub fn load_training_mesh(&self, budget: &MemoryBudget) -> Option<Arc<Mesh>> {
        let was_cached = self.lock_cache().loaded.is_some();
        let parsed = self.load().and_then(|mut loaded| Ok((loaded.parse()?, loaded)));
        let mut cache = self.lock_cache();
        match parsed {
            Ok((geometry, loaded)) => {
                cache.hash = loaded.attributes.get(HASH).cloned();
                let scene_meshes = geometry.scene.iter().flat_map(|scene| scene.meshes());
                let byte_count = scene_meshes.chain([&*geometry.mesh]).map(count_mesh_bytes).sum();
                if was_cached || budget.try_reserve(byte_count) {
                    cache.loaded = Some(Ok(loaded));
                }
                Some(geometry.mesh.clone())
            }
            Err(error) => {
                cache.loaded = Some(Err(error));
                None
            }
        }
    }

    /// Returns whether loading the input for training failed.
    pub fn has_failed(&self) -> bool {
        matches!(self.lock_cache().loaded, Some(Err(_)))
    }

    /// Caches the encodings of the mesh that [`Input::load_training_mesh`] last returned.
    pub fn cache_encodings(&self, encodings: Option<ChannelEncodings>) {
        self.lock_cache().encodings = encodings;
    }

    /// Removes and returns the cached encodings, if they are for the content of `loaded`.
    pub fn take_encodings(&self, loaded: &LoadedInput) -> Option<ChannelEncodings> {
        let mut cache = self.lock_cache();
        cache.encodings.take().filter(|_| cache.hash.as_ref() == loaded.attributes.get(HASH))
    }

    fn lock_cache(&self) -> MutexGuard<'_, InputCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LoadedInput {
    pub fn parse(&mut self) -> Result<Arc<ModelGeometry>, InputError> {
        let geometry = match &self.content {
            Content::Geometry(geometry) => geometry.clone(),
            Content::Bytes(path, bytes) => {
                let geometry = ModelGeometry::parse(bytes, path).map_err(|error| {
                    let is_permanent = matches!(error, Error::InvalidFile { .. })
                        && !may_refer_to_files(bytes, path);
                    InputError { cause: describe_error(&error, path), is_permanent }
                })?;
                Arc::new(geometry)
            }
        };
        self.content = Content::Geometry(geometry.clone());
        Ok(geometry)
    }
}

/// Returns the message of `error`, without its path if that is `input_path`.
fn describe_error(error: &Error, input_path: &Path) -> String {
    match error {
        Error::InvalidFile { path, cause } if path == input_path => cause.clone(),
        Error::Io { path, source } if path == input_path => source.to_string(),
        other => other.to_string(),
    }
}

fn count_mesh_bytes(mesh: &Mesh) -> usize {
    size_of_val(mesh.local_vertices()) + size_of_val(mesh.triangles())
}
