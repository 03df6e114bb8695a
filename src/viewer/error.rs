//! The failure of a request, as a status code and a message that the page shows.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use crate::error::Error;

pub(super) type ApiResult<T> = Result<T, ApiError>;

pub(super) struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn internal(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        match error {
            Error::NotFound { .. } => Self::not_found(error),
            Error::InvalidFile { .. } => Self::bad_request(error),
            _ if error.is_invalid_argument() => Self::bad_request(error),
            _ => Self::internal(error),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        log::debug!("answering {}: {}", self.status, self.message);
        (self.status, self.message).into_response()
    }
}
