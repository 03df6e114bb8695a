//! Reading and encoding one input, with no more work than its change needs.

use super::input::{Input, InputError};
use crate::archive::channels::{ChannelEncoder, ChannelEncodings, encode_in_channels};
use crate::archive::failure::Failure;
use crate::codes::Attributes;
use crate::components::{ExtractedAssembly, INSTANCE_COUNT, extract_assembly};
use crate::database::{Model, Snapshot, StoredModel};
use crate::duplicates::Form;
use crate::error::Result;
use crate::mesh::{Mesh, ModelGeometry};
use crate::models::meshes::MESH_BLOB;
use crate::models::metadata::{self, HASH};
use crate::part_search::build_blobs;

/// What must be written for an input.
pub(super) enum Change {
    Failed(InputError),
    /// The stored model's geometry and codes are kept, and these attributes replace its file's.
    Unchanged(Attributes),
    Encoded {
        model: Model,
        attributes: Attributes,
        /// The channels, and the components, that the model lacks.
        errors: Vec<Failure>,
        assembly: Option<Box<ExtractedAssembly>>,
    },
}

pub(super) struct InputEncoder<'a> {
    pub encoders: &'a [ChannelEncoder],
    /// The archive before the run's first write.
    pub snapshot: Snapshot,
    pub stores_meshes: bool,
    pub stores_part_index: bool,
}

impl InputEncoder<'_> {
    pub fn prepare_change(&self, input: &Input) -> Result<Change> {
        let mut loaded = match input.load() {
            Ok(loaded) => loaded,
            Err(error) => return Ok(Change::Failed(error)),
        };
        let old_model = self.snapshot.get(&input.key)?;
        let same_file =
            old_model.filter(|old| old.attributes().get(HASH) == loaded.attributes.get(HASH));
        if same_file.as_ref().is_some_and(|model| !metadata::has_outdated_reader(model)) {
            return Ok(Change::Unchanged(loaded.attributes));
        }

        let geometry = match loaded.parse() {
            Ok(geometry) => geometry,
            Err(error) => return Ok(Change::Failed(error)),
        };
        let mesh = &*geometry.mesh;
        let cached_encodings = input.take_encodings(&loaded);
        let mut attributes = loaded.attributes;
        attributes.extend(describe_geometry(&geometry));
        let old_mesh = same_file.as_ref().map(read_stored_mesh).transpose()?.flatten();
        if old_mesh.as_ref().is_some_and(|old_mesh| has_same_geometry(old_mesh, mesh)) {
            return Ok(Change::Unchanged(attributes));
        }

        let codes = cached_encodings.map_or_else(|| encode_in_channels(self.encoders, mesh), Ok)?;
        let channel_errors = Failure::collect_channel_errors(&input.key, self.encoders, &codes);
        if channel_errors.len() == codes.len() {
            let causes: Vec<_> = channel_errors.into_iter().map(|failure| failure.cause).collect();
            return Ok(Change::Failed(InputError {
                cause: causes.join("; "),
                is_permanent: false,
            }));
        }
        if let Some(old_model) = same_file.filter(|_| old_mesh.is_none())
            && self.has_same_codes(&old_model, &codes)?
        {
            return Ok(Change::Unchanged(attributes));
        }
        let mut model = Model::new();
        for (encoder, encoded) in self.encoders.iter().zip(codes) {
            if let Ok(encoded) = encoded {
                model = model.with_codes(encoder.channel.name(), encoded);
            }
        }
        if self.stores_meshes {
            model = model.with_blob(MESH_BLOB, mesh.to_bytes());
        }
        if self.stores_part_index {
            for (name, bytes) in build_blobs(mesh) {
                model = model.with_blob(name, bytes);
            }
        }
        let mut errors = channel_errors;
        let mut assembly = None;
        // Components are verified against their meshes.
        if self.stores_meshes {
            attributes.insert(INSTANCE_COUNT.to_owned(), 0.0.into());
            assembly = extract_assembly(&geometry).unwrap_or_else(|cause| {
                errors.push(Failure {
                    key: input.key.clone(),
                    cause: format!("no components: {cause}"),
                });
                None
            });
        }
        Ok(Change::Encoded { model, attributes, errors, assembly: assembly.map(Box::new) })
    }

    fn has_same_codes(&self, model: &StoredModel, codes: &ChannelEncodings) -> Result<bool> {
        for (encoder, encoded) in self.encoders.iter().zip(codes) {
            if model.read_features(encoder.channel.name())? != encoded.clone().unwrap_or_default() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Returns the attributes that are computed from `geometry`.
fn describe_geometry(geometry: &ModelGeometry) -> Attributes {
    let mut attributes = metadata::compute_geometry_attributes(geometry);
    // Without a form, an incomplete assembly is never a candidate copy.
    if geometry.missing_parts.is_empty() {
        for (name, value) in Form::compute(&geometry.mesh).attributes() {
            attributes.insert(name.to_owned(), value.into());
        }
    }
    attributes
}

fn read_stored_mesh(model: &StoredModel) -> Result<Option<Mesh>> {
    model.blob(MESH_BLOB)?.map(|bytes| Mesh::from_bytes(&bytes)).transpose()
}

/// Ignores the declared unit, which the first release did not store.
fn has_same_geometry(first: &Mesh, second: &Mesh) -> bool {
    first.scale() == second.scale()
        && first.to_model([0.0; 3]) == second.to_model([0.0; 3])
        && first.local_vertices() == second.local_vertices()
        && first.triangles() == second.triangles()
}
