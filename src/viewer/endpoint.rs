//! Running blocking functions as HTTP endpoints.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::context::{Context, SharedState};
use super::drawing::Drawing;
use super::error::{ApiError, ApiResult};
use crate::error::Error;

/// The page adds the model's version to a thumbnail's URL, so a cached one is never outdated.
const THUMBNAIL_CACHE_CONTROL: &str = "private, max-age=3600";

pub(super) enum Reply {
    Json(Value),
    Png(Vec<u8>),
    Drawing(Drawing),
}

type Endpoint<P> = fn(&Context, P) -> ApiResult<Reply>;

/// Routes POST requests to `endpoint`, with their JSON body as its parameters.
pub(super) fn create_json_endpoint<P: DeserializeOwned + 'static>(
    endpoint: Endpoint<P>,
) -> MethodRouter<Arc<SharedState>> {
    post(move |State(state), body: Bytes| {
        run_blocking(state, move |context| {
            let parameters = serde_json::from_slice(&body)
                .map_err(|error| ApiError::bad_request(format!("invalid request body: {error}")))?;
            endpoint(context, parameters)
        })
    })
}

/// Routes GET requests to `endpoint`, with their query string as its parameters.
pub(super) fn create_query_endpoint<P: DeserializeOwned + Send + 'static>(
    endpoint: Endpoint<P>,
) -> MethodRouter<Arc<SharedState>> {
    get(move |State(state), Query(parameters)| {
        run_blocking(state, move |context| endpoint(context, parameters))
    })
}

/// Runs `task` on a worker thread. If the client disconnects, a task that has not started is
/// skipped, and a running one is interrupted at its next progress report.
pub(super) async fn run_blocking(
    state: Arc<SharedState>,
    task: impl FnOnce(&Context) -> ApiResult<Reply> + Send + 'static,
) -> ApiResult<Response> {
    // The server drops this future, and with it `connection`, when the client disconnects.
    let connection = Arc::new(());
    let weak_connection = Arc::downgrade(&connection);
    let worker = tokio::task::spawn_blocking(move || {
        if weak_connection.strong_count() == 0 {
            return Err(Error::Interrupted.into());
        }
        let progress_state = state.clone();
        let archive = state.archive.clone().with_progress(move |progress| {
            progress_state.set_progress(Some(progress));
            weak_connection.strong_count() > 0
        });
        task(&Context { archive, state }).map(Reply::into_response)
    });
    worker.await.map_err(ApiError::internal)?
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        match self {
            Self::Json(value) => {
                ([(header::CONTENT_TYPE, "application/json")], value.to_string()).into_response()
            }
            Self::Png(bytes) => {
                let cache_control = (header::CACHE_CONTROL, THUMBNAIL_CACHE_CONTROL);
                ([(header::CONTENT_TYPE, "image/png"), cache_control], bytes).into_response()
            }
            Self::Drawing(drawing) => drawing.encode().into_response(),
        }
    }
}
