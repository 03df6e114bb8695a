//! The error type of the readers.

use std::path::Path;

use crate::error::Error;

/// A parsed value, or a message that tells the user what is wrong with the file.
pub type ParseResult<T> = Result<T, String>;

/// Returns a function that attaches `path` to a reader's message.
pub fn to_file_error(path: &Path) -> impl FnOnce(String) -> Error {
    move |cause| Error::InvalidFile { path: path.to_owned(), cause }
}

/// Returns the message of an error in reading a referenced file, without that file's path.
pub fn describe_read_error(error: Error) -> String {
    match error {
        Error::Io { source, .. } => source.to_string(),
        Error::InvalidFile { cause, .. } => cause,
        error => error.to_string(),
    }
}
