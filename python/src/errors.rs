//! The library's errors as Python exceptions.

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError};
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(shapedb.errors, Error);
import_exception!(shapedb.errors, BusyError);
import_exception!(shapedb.errors, ClosedError);
import_exception!(shapedb.errors, CodebookMismatchError);
import_exception!(shapedb.errors, DamagedError);
import_exception!(shapedb.errors, DeviceError);
import_exception!(shapedb.errors, ForkedError);
import_exception!(shapedb.errors, InvalidError);
import_exception!(shapedb.errors, NewerFormatError);
import_exception!(shapedb.errors, NoDatabaseError);
import_exception!(shapedb.errors, NotFoundError);
import_exception!(shapedb.errors, OccupiedError);
import_exception!(shapedb.errors, ReplacedError);
import_exception!(shapedb.errors, UnreadableError);

/// A Python exception. The `?` operator converts both library errors and `PyErr` to this type.
pub struct BindingError(pub PyErr);

pub type Result<T> = std::result::Result<T, BindingError>;

impl From<shapedb::Error> for BindingError {
    fn from(error: shapedb::Error) -> Self {
        use shapedb::Error::*;
        let message = error.to_string();
        Self(match error {
            Io { path, source } => {
                let code = source.raw_os_error();
                // On Windows the code is a Win32 error, from which Python derives `errno`.
                match code.filter(|_| cfg!(windows)) {
                    Some(winerror) => {
                        PyOSError::new_err((0, source.to_string(), path.into_os_string(), winerror))
                    }
                    None => PyOSError::new_err((code, source.to_string(), path.into_os_string())),
                }
            }
            InvalidArgument { .. }
            | InvalidMesh { .. }
            | InvalidQuery { .. }
            | InvalidRegion { .. }
            | InvalidFilter { .. } => InvalidError::new_err(message),
            NotFound { .. } => NotFoundError::new_err(message),
            InvalidFile { .. } => UnreadableError::new_err(message),
            NoDatabase { .. } => NoDatabaseError::new_err(message),
            DirectoryNotEmpty { .. } => OccupiedError::new_err(message),
            NewerFormat { .. } => NewerFormatError::new_err(message),
            Corrupted { .. } => DamagedError::new_err(message),
            LockTimeout { .. } => BusyError::new_err(message),
            Replaced { .. } => ReplacedError::new_err(message),
            Device { .. } => DeviceError::new_err(message),
            Forked { .. } => ForkedError::new_err(message),
            CodebookMismatch { .. } => CodebookMismatchError::new_err(message),
            Interrupted => PyKeyboardInterrupt::new_err(()),
            _ => Error::new_err(message),
        })
    }
}

impl From<PyErr> for BindingError {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<BindingError> for PyErr {
    fn from(failure: BindingError) -> Self {
        failure.0
    }
}

/// Creates an `InvalidError` for `argument`.
pub fn invalid_argument_error(argument: &str, cause: impl std::fmt::Display) -> BindingError {
    BindingError(InvalidError::new_err(format!("invalid {argument}: {cause}")))
}

/// Creates a `TypeError` for `argument`.
pub fn wrong_type_error(
    argument: &str,
    expected: &str,
    actual: impl std::fmt::Display,
) -> BindingError {
    let message = format!("{argument} must be {expected}, not {actual}");
    BindingError(pyo3::exceptions::PyTypeError::new_err(message))
}

/// Creates a `ClosedError` for a handle, such as a "transaction".
pub fn closed_handle_error(handle_kind: &str) -> BindingError {
    BindingError(ClosedError::new_err(format!("this {handle_kind} is closed")))
}

/// Converts a count or an index, so that a negative `value` raises an error that names `argument`.
pub fn convert_to_unsigned<T: TryFrom<i128>>(argument: &str, value: i128) -> Result<T> {
    T::try_from(value)
        .map_err(|_| invalid_argument_error(argument, format!("{value} is out of range")))
}
