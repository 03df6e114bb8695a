//! All file access of a database, so that tests can fail or tear any operation.

mod atomic_file;
mod disk;
mod interface;
mod os_file;
mod permissions;
#[cfg(unix)]
mod pinned;

pub use atomic_file::AtomicFile;
pub use disk::OsFileSystem;
pub use interface::{File, FileId, FileSystem, OpenMode};
pub use permissions::Permissions;
