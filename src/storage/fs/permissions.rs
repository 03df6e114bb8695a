//! The access that a new file or directory may grant.

use std::fs;
use std::io;

const READ_BITS: u32 = 0o444;
const WRITE_BITS: u32 = 0o222;
#[cfg(unix)]
const GROUP_BITS: u32 = 0o070;
const OWNER_READ_WRITE: u32 = 0o600;

/// An upper limit on who may access a file or directory, in Unix terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permissions {
    /// The permission bits, at most `0o777`.
    pub mode: u32,
    /// The user who should own it, if that is not simply its creator.
    pub user_id: Option<u32>,
    /// The group that the group bits of `mode` are meant for.
    pub group_id: u32,
}

impl Permissions {
    /// Returns `None` on a platform where files inherit access control from their directory.
    pub(crate) fn from_metadata(metadata: &fs::Metadata) -> Option<Self> {
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let mode = metadata.mode() & 0o777;
            Some(Self { mode, user_id: Some(metadata.uid()), group_id: metadata.gid() })
        }
        #[cfg(not(unix))]
        {
            let _ = metadata;
            None
        }
    }

    pub(crate) fn to_read_only(self) -> Self {
        Self { mode: self.mode & !WRITE_BITS, ..self }
    }

    /// For a file that its owner can read and write, and nobody can execute.
    pub(crate) fn to_regular_file(self) -> Self {
        Self { mode: self.mode & (READ_BITS | WRITE_BITS) | OWNER_READ_WRITE, ..self }
    }

    /// For a directory that can be searched by those who can read these files.
    pub(crate) fn to_directory(self) -> Self {
        Self { mode: self.mode | (self.mode & READ_BITS) >> 2, ..self }
    }

    /// Removes all access from each class of users that cannot read `file`.
    pub(crate) fn limit_to_readers(self, file: Self) -> Self {
        self.limit_to_classes((file.mode & READ_BITS) >> 2)
    }

    /// Removes all access from each class of users that cannot search `directory`, and write
    /// access from each that cannot write to it.
    pub(crate) fn limit_to_directory(self, directory: Self) -> Self {
        let mode = self.mode & (directory.mode | !WRITE_BITS);
        let mut class_flags = directory.mode & 0o111;
        if directory.group_id != self.group_id && class_flags & 0o001 == 0 {
            // Members of the files' group may be "other" users to the directory.
            class_flags &= !0o010;
        }
        Self { mode, ..self }.limit_to_classes(class_flags)
    }

    /// `class_flags` has the execute bit of each class that keeps its access.
    fn limit_to_classes(self, class_flags: u32) -> Self {
        Self { mode: self.mode & (class_flags * 0o7), ..self }
    }
}

#[cfg(unix)]
impl Permissions {
    /// The mode that is safe whichever group owns the file: without the group bits, if they grant
    /// more than every user has.
    pub(super) fn get_creation_mode(self) -> u32 {
        let group_is_privileged = self.mode >> 3 & !self.mode & 0o7 != 0;
        if group_is_privileged { self.mode & !GROUP_BITS } else { self.mode }
    }

    /// Sets the owner and group of a file that was created with [`Self::get_creation_mode`].
    pub(super) fn apply_to_new_file(self, file: &fs::File) -> io::Result<()> {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
        let metadata = file.metadata()?;
        // Each call may be refused, which leaves the file with narrower access than is allowed.
        if self.user_id.is_some_and(|user_id| user_id != metadata.uid())
            && let Err(error) = fchown(file, self.user_id, None)
        {
            log::debug!("cannot set a new file's owner to {:?}: {error}", self.user_id);
        }
        if self.get_creation_mode() != self.mode && self.adopt_group(file, &metadata) {
            let mode = metadata.mode() & 0o777 | self.mode & GROUP_BITS;
            if let Err(error) = file.set_permissions(fs::Permissions::from_mode(mode)) {
                log::debug!("cannot set a new file's mode to {mode:o}: {error}");
            }
        }
        Ok(())
    }

    /// Removes from an existing file or directory the access that these permissions do not grant.
    pub(super) fn restrict(self, file: &fs::File) -> io::Result<()> {
        use std::os::unix::fs::{MetadataExt, PermissionsExt};
        let metadata = file.metadata()?;
        let mut allowed_mode = self.get_creation_mode();
        if allowed_mode != self.mode && self.adopt_group(file, &metadata) {
            allowed_mode = self.mode;
        }
        let excess_bits = metadata.mode() & 0o777 & !allowed_mode;
        if excess_bits == 0 {
            return Ok(());
        }
        file.set_permissions(fs::Permissions::from_mode(metadata.mode() & 0o7777 & !excess_bits))
    }

    /// Returns whether `file` belongs to `group_id` afterwards.
    fn adopt_group(self, file: &fs::File, metadata: &fs::Metadata) -> bool {
        use std::os::unix::fs::{MetadataExt, fchown};
        metadata.gid() == self.group_id
            || fchown(file, None, Some(self.group_id))
                .inspect_err(|error| log::debug!("cannot set group {}: {error}", self.group_id))
                .is_ok()
    }
}

#[cfg(not(unix))]
impl Permissions {
    pub(super) fn apply_to_new_file(self, _file: &fs::File) -> io::Result<()> {
        Ok(())
    }

    pub(super) fn restrict(self, _file: &fs::File) -> io::Result<()> {
        Ok(())
    }
}
