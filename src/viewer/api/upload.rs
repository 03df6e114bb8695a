//! Receiving a file to search with.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{self, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use crate::archive::Query;
use crate::error::{Error, Result};
use crate::mesh::detect_format;
use crate::viewer::context::{SharedState, Upload};
use crate::viewer::endpoint::{Reply, run_blocking};
use crate::viewer::error::{ApiError, ApiResult};

/// Five million triangles of binary STL.
pub(super) const MAX_UPLOAD_BYTES: usize = 256 << 20;

#[derive(Deserialize)]
pub struct UploadParameters {
    /// The file's name. Its extension selects the reader.
    name: String,
}

pub async fn receive_upload(
    State(state): State<Arc<SharedState>>,
    extract::Query(UploadParameters { name }): extract::Query<UploadParameters>,
    body: Body,
) -> ApiResult<Response> {
    let create_size_error = || {
        let message = format!("{name}: the upload limit is {} MiB", MAX_UPLOAD_BYTES >> 20);
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > MAX_UPLOAD_BYTES as u64 {
        return Err(create_size_error());
    }
    // The other cause of a failure is a lost connection, to which no reply can be sent.
    let bytes = to_bytes(body, MAX_UPLOAD_BYTES).await.map_err(|_| create_size_error())?;
    run_blocking(state, move |context| {
        let query = parse_upload(Path::new(&name), &bytes)?;
        Ok(Reply::Json(json!({"upload": context.state.uploads.insert(Upload { name, query })})))
    })
    .await
}

/// Readers confine a file's references to its directory, so the upload is parsed alone in a new
/// one. Of `name`, only a supported extension reaches the file system.
fn parse_upload(name: &Path, bytes: &[u8]) -> Result<Query> {
    detect_format(name)?;
    let suffix = format!(".{}", name.extension().unwrap_or_default().display());
    let write_and_parse = || -> io::Result<Result<Query>> {
        let directory = tempfile::tempdir()?;
        let mut file = tempfile::Builder::new().suffix(&suffix).tempfile_in(&directory)?;
        file.write_all(bytes)?;
        Ok(Query::file(file.path()))
    };
    write_and_parse().map_err(Error::io(name))?.map_err(|error| {
        let cause = match error {
            Error::InvalidFile { cause, .. } => cause,
            Error::Io { path, source } => {
                let file_name = path.file_name().unwrap_or_default();
                format!("it refers to the file {file_name:?}, which was not uploaded: {source}")
            }
            other => return other,
        };
        Error::InvalidFile { path: name.to_owned(), cause }
    })
}
