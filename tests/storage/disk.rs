//! A disk in memory that can fail any operation and lose power.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use shapedb::fs::{File, FileSystem, OpenMode};
use shapedb::random::Random;
use shapedb::{Bytes, OpenOptions};

/// The unit in which a write is kept or lost.
const SECTOR_BYTES: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct MemoryDisk(Arc<Mutex<DiskState>>);

#[derive(Clone, Debug, Default)]
pub struct DiskState {
    /// The number of operations so far.
    pub operation_index: usize,
    /// The operations that fail.
    pub failing_operations: std::ops::Range<usize>,
    /// Syncs of paths with this suffix do nothing, which the tests must detect.
    pub ignored_sync_suffix: Option<&'static str>,
    directories: BTreeSet<PathBuf>,
    files: Vec<FileContents>,
    names: BTreeMap<PathBuf, usize>,
    durable_names: BTreeMap<PathBuf, usize>,
    unsynced_names: Vec<NameChange>,
}

/// An atomic change to the directory: a creation, a removal, or both for a rename.
#[derive(Clone, Debug)]
struct NameChange {
    removed: Option<PathBuf>,
    /// The new path, and the index of its file.
    added: Option<(PathBuf, usize)>,
}

impl NameChange {
    fn apply(&self, names: &mut BTreeMap<PathBuf, usize>) {
        names.retain(|name, _| Some(name) != self.removed.as_ref());
        names.extend(self.added.clone());
    }

    fn is_in_directory(&self, directory: &Path) -> bool {
        let path = self.removed.as_ref().or(self.added.as_ref().map(|(path, _)| path));
        path.unwrap().parent() == Some(directory)
    }
}

#[derive(Clone, Debug, Default)]
struct FileContents {
    current: Vec<u8>,
    durable: Vec<u8>,
}

impl DiskState {
    fn change_name(&mut self, change: NameChange) {
        change.apply(&mut self.names);
        self.unsynced_names.push(change);
    }

    fn find_file_index(&self, path: &Path) -> io::Result<usize> {
        self.names.get(path).copied().ok_or(ErrorKind::NotFound.into())
    }

    fn honors_sync(&self, path: &Path) -> bool {
        !self.ignored_sync_suffix.is_some_and(|end| path.to_string_lossy().ends_with(end))
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.names.keys().cloned().collect()
    }

    pub fn bytes(&mut self, path: &Path) -> &mut Vec<u8> {
        &mut self.files[self.names[path]].current
    }
}

impl MemoryDisk {
    pub fn state(&self) -> MutexGuard<'_, DiskState> {
        self.0.lock().unwrap()
    }

    pub fn options(&self) -> OpenOptions {
        OpenOptions { file_system: Arc::new(self.clone()), ..OpenOptions::default() }
    }

    /// A separate disk with the same contents, which does not fail.
    pub fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(DiskState {
            operation_index: 0,
            failing_operations: 0..0,
            ..self.state().clone()
        })))
    }

    /// The disk after a power loss. Each unsynced name, length and sector is persisted with the
    /// given probability, and a sector that was being appended may hold anything.
    pub fn after_power_loss(&self, probability: f64, random: &mut Random) -> Self {
        let disk = self.copy();
        let state = &mut *disk.state();
        for change in state.unsynced_names.drain(..).filter(|_| random.next_f64() < probability) {
            change.apply(&mut state.durable_names);
        }
        state.names = state.durable_names.clone();
        for FileContents { current, durable } in &mut state.files {
            let length =
                if random.next_f64() < probability { current.len() } else { durable.len() };
            durable.resize_with(length, || random.next_u64() as u8);
            for (old, new) in durable.chunks_mut(SECTOR_BYTES).zip(current.chunks(SECTOR_BYTES)) {
                if random.next_f64() < probability {
                    old.iter_mut().zip(new).for_each(|(old, new)| *old = *new);
                }
            }
            current.clone_from(durable);
        }
        Self(Arc::new(Mutex::new(state.clone())))
    }

    fn begin_operation(&self) -> io::Result<MutexGuard<'_, DiskState>> {
        let mut state = self.state();
        state.operation_index += 1;
        match state.failing_operations.contains(&(state.operation_index - 1)) {
            true => Err(ErrorKind::StorageFull.into()),
            false => Ok(state),
        }
    }
}

impl FileSystem for MemoryDisk {
    fn create_directory(&self, directory: &Path) -> io::Result<()> {
        self.begin_operation()?.directories.insert(directory.to_owned());
        Ok(())
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        let state = self.begin_operation()?;
        state.directories.get(directory).ok_or(ErrorKind::NotFound)?;
        let children = state.names.keys().filter(|path| path.parent() == Some(directory));
        Ok(children.map(|path| path.file_name().unwrap().to_owned()).collect())
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        let state = &mut *self.begin_operation()?;
        let is_honored = state.honors_sync(directory);
        let is_synced = |change: &mut NameChange| is_honored && change.is_in_directory(directory);
        for change in state.unsynced_names.extract_if(.., is_synced) {
            change.apply(&mut state.durable_names);
        }
        Ok(())
    }

    fn open(&self, path: &Path, access: OpenMode) -> io::Result<Box<dyn File>> {
        let mut state = self.begin_operation()?;
        let file_index = match (state.find_file_index(path), access) {
            (Ok(_), OpenMode::CreateNew) => return Err(ErrorKind::AlreadyExists.into()),
            (Err(_), OpenMode::CreateNew | OpenMode::Write) => {
                let file_index = state.files.len();
                state.files.push(FileContents::default());
                state.change_name(NameChange {
                    removed: None,
                    added: Some((path.to_owned(), file_index)),
                });
                file_index
            }
            (result, _) => result?,
        };
        Ok(Box::new(MemoryFile { disk: self.clone(), file_index, path: path.to_owned() }))
    }

    fn map(&self, path: &Path) -> io::Result<Bytes> {
        let state = self.begin_operation()?;
        let bytes = &state.files[state.find_file_index(path)?].current;
        let mut buffer = vec![0; bytes.len() + 64];
        let start = buffer.as_ptr().align_offset(64);
        buffer[start..][..bytes.len()].copy_from_slice(bytes);
        Ok(Bytes::from_owner(buffer).slice(start..start + bytes.len()))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.begin_operation()?;
        let file_index = state.find_file_index(from)?;
        state.change_name(NameChange {
            removed: Some(from.to_owned()),
            added: Some((to.to_owned(), file_index)),
        });
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.begin_operation()?;
        state.find_file_index(path)?;
        state.change_name(NameChange { removed: Some(path.to_owned()), added: None });
        Ok(())
    }
}

#[derive(Debug)]
struct MemoryFile {
    disk: MemoryDisk,
    file_index: usize,
    path: PathBuf,
}

impl File for MemoryFile {
    fn size(&mut self) -> io::Result<u64> {
        Ok(self.disk.begin_operation()?.files[self.file_index].current.len() as u64)
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let state = self.disk.begin_operation()?;
        let stored =
            state.files[self.file_index].current.get(offset as usize..).unwrap_or_default();
        bytes.copy_from_slice(stored.get(..bytes.len()).ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    /// A write that fails still leaves its first half.
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let result = self.disk.begin_operation().map(drop);
        let state = &mut self.disk.state();
        let bytes = match result {
            Ok(()) => bytes,
            Err(_) if state.operation_index - 1 == state.failing_operations.start => {
                &bytes[..bytes.len() / 2 / SECTOR_BYTES * SECTOR_BYTES]
            }
            Err(_) => return result,
        };
        let current = &mut state.files[self.file_index].current;
        let end = offset as usize + bytes.len();
        current.resize(current.len().max(end), 0);
        current[offset as usize..end].copy_from_slice(bytes);
        result
    }

    fn resize(&mut self, size: u64) -> io::Result<()> {
        self.disk.begin_operation()?.files[self.file_index].current.resize(size as usize, 0);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        let mut state = self.disk.begin_operation()?;
        if state.honors_sync(&self.path) {
            let FileContents { current, durable } = &mut state.files[self.file_index];
            durable.clone_from(current);
        }
        Ok(())
    }

    /// These tests have one user at a time; `processes` tests real locks.
    fn try_lock(&mut self, _exclusive: bool) -> io::Result<bool> {
        self.disk.begin_operation().map(|_| true)
    }

    fn unlock(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Makes the page checksums of a numbered file match the current contents of its pages.
pub fn forge_checksums(file: &mut [u8]) {
    let Some((rest, footer)) = file.split_last_chunk_mut::<32>() else { return };
    let length = u64::from_le_bytes(*footer.first_chunk().unwrap()) as usize;
    if let Some((data, table)) = rest.split_at_mut_checked(length).filter(|_| footer[16] == b's') {
        for (page, checksum) in data.chunks(4096).zip(table.as_chunks_mut().0) {
            *checksum = crc32fast::hash(page).to_le_bytes();
        }
    }
}
