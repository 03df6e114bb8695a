//! The model that a request refers to: a stored one, or an upload.

use std::sync::Arc;

use serde::Deserialize;

use super::context::{Context, MAX_UPLOAD_COUNT, Upload};
use super::error::{ApiError, ApiResult};
use crate::archive::Query;
use crate::database::{Snapshot, StoredModel};
use crate::mesh::Mesh;
use crate::models::meshes::MESH_BLOB;

/// Exactly one field is expected.
#[derive(Deserialize)]
pub(super) struct SourceId {
    key: Option<String>,
    upload: Option<u64>,
}

pub(super) enum Source {
    Stored(StoredModel),
    Upload(Arc<Upload>),
}

impl SourceId {
    /// Unlike the command, this never interprets a key as a path, so it reads no file.
    pub fn resolve(&self, context: &Context, snapshot: &Snapshot) -> ApiResult<Source> {
        match (&self.key, self.upload) {
            (Some(key), None) => Ok(Source::Stored(snapshot.get_model(key)?)),
            (None, Some(id)) => context.state.uploads.get(id).map(Source::Upload).ok_or_else(|| {
                ApiError::not_found(format!(
                    "only the last {MAX_UPLOAD_COUNT} uploaded files are kept; open this one again"
                ))
            }),
            _ => Err(ApiError::bad_request("expected exactly one of `key` and `upload`")),
        }
    }
}

impl Source {
    /// Returns the key, or the name of the uploaded file.
    pub fn name(&self) -> &str {
        match self {
            Self::Stored(model) => model.key(),
            Self::Upload(upload) => &upload.name,
        }
    }

    pub fn to_query(&self) -> Query {
        match self {
            Self::Stored(model) => Query::stored(model.key()),
            Self::Upload(upload) => upload.query.clone(),
        }
    }

    pub fn has_mesh(&self) -> bool {
        match self {
            Self::Stored(model) => model.get_blob_size(MESH_BLOB).is_some(),
            Self::Upload(_) => true,
        }
    }

    /// Fails for a model without a stored mesh. The library would read the model's file instead,
    /// but the viewer serves nothing from outside the database.
    pub fn check_has_mesh(&self) -> ApiResult<()> {
        if self.has_mesh() {
            return Ok(());
        }
        Err(ApiError::not_found(
            "this model is stored without its mesh, so it cannot be drawn; index the files into a \
             new archive without --no-meshes",
        ))
    }

    pub fn load_mesh(&self, snapshot: &Snapshot) -> ApiResult<Arc<Mesh>> {
        self.check_has_mesh()?;
        Ok(self.to_query().mesh(snapshot)?)
    }
}
