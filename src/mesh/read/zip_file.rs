//! Files inside ZIP files. The path of a *member* is that of its ZIP file followed by its name
//! there, as if the ZIP file were a directory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use zip::ZipArchive;

use super::text;

/// Each member is listed in memory, and becomes an input of `index`.
const MAX_MEMBER_COUNT: usize = 100_000;
/// About 20 million triangles of binary STL.
const MAX_MEMBER_BYTES: u64 = 1 << 30;
/// Meshes compress 2 to 30 times; a decompression bomb compresses 1,000 times.
const MAX_EXPANSION_RATIO: u64 = 200;
/// Any member or ZIP file may expand to this size, whatever its compression ratio.
const MIN_EXPANSION_LIMIT: u64 = 16 << 20;
/// With the ZIP file's own path, a name of this length still fits in a key.
const MAX_NAME_BYTES: usize = 4096;

/// A file in a ZIP file, as its central directory describes it.
#[derive(Clone)]
pub struct ZipMember {
    /// Relative to the ZIP file.
    pub name: PathBuf,
    pub byte_count: u64,
    /// Why the member is not read. If its name is the cause, `name` is a printable form of it.
    pub rejection: Option<String>,
    entry_index: usize,
}

/// The parsed central directory of one version of a ZIP file.
struct Listing {
    path: PathBuf,
    version: FileVersion,
    /// Holds no open file.
    archive: ZipArchive<LazyFile>,
    members: BTreeMap<PathBuf, ZipMember>,
}

/// The size, the time of modification and, on Unix, the inode and the time of status change.
type FileVersion = (u64, Option<SystemTime>, Option<(u64, i64, i64)>);

thread_local! {
    /// Members are read one after another. Parsing the directory for each would take quadratic time.
    static LAST_LISTING: RefCell<Option<Rc<Listing>>> = const { RefCell::new(None) };
}

/// Returns whether the extension of `path` is `zip`, in any letter case.
pub fn has_zip_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
}

/// Returns the ZIP file that `path` leads into, and the rest of `path`. The member need not exist.
pub fn split_member_path(path: &Path) -> Option<(&Path, &Path)> {
    let mut ancestors = path.ancestors().skip(1);
    let zip_path = ancestors.find(|ancestor| has_zip_extension(ancestor) && ancestor.is_file())?;
    Some((zip_path, path.strip_prefix(zip_path).ok()?))
}

/// Returns the files in the ZIP file at `zip_path`, by name.
pub fn list_members(zip_path: &Path) -> io::Result<Vec<ZipMember>> {
    Ok(load_listing(zip_path)?.members.values().cloned().collect())
}

/// Fails with [`ErrorKind::NotFound`] if the ZIP file has no member `name`.
pub fn find_member(zip_path: &Path, name: &Path) -> io::Result<ZipMember> {
    let member = load_listing(zip_path)?.members.get(name).cloned();
    member.ok_or_else(|| io::Error::new(ErrorKind::NotFound, "the ZIP file has no such member"))
}

/// Decompresses the member `name` in memory, and verifies its checksum.
pub fn read_member(zip_path: &Path, name: &Path) -> io::Result<Vec<u8>> {
    let member = find_member(zip_path, name)?;
    if let Some(cause) = member.rejection {
        return Err(io::Error::other(cause));
    }
    let mut archive = load_listing(zip_path)?.archive.clone();
    let entry = archive.by_index(member.entry_index).map_err(describe_corruption)?;
    let mut bytes = Vec::new();
    // Requesting one extra byte reaches the end of the entry, where its checksum is verified.
    entry.take(member.byte_count + 1).read_to_end(&mut bytes).map_err(describe_corruption)?;
    if bytes.len() as u64 != member.byte_count {
        return Err(describe_corruption("the member does not have its declared size"));
    }
    Ok(bytes)
}

fn describe_corruption(error: impl ToString) -> io::Error {
    let cause = text::sanitize_message(&error.to_string());
    io::Error::other(format!("the ZIP file cannot be read: {cause}"))
}

fn get_file_version(metadata: &Metadata) -> FileVersion {
    #[cfg(unix)]
    let status = {
        use std::os::unix::fs::MetadataExt;
        Some((metadata.ino(), metadata.ctime(), metadata.ctime_nsec()))
    };
    #[cfg(not(unix))]
    let status = None;
    (metadata.len(), metadata.modified().ok(), status)
}

fn load_listing(zip_path: &Path) -> io::Result<Rc<Listing>> {
    let metadata = zip_path.metadata()?;
    let version = get_file_version(&metadata);
    let cached = LAST_LISTING.with_borrow(Clone::clone);
    if let Some(listing) = cached.filter(|last| last.path == zip_path && last.version == version) {
        return Ok(listing);
    }
    if !metadata.is_file() {
        return Err(io::Error::other("the path is not a regular file"));
    }
    let file = LazyFile { path: zip_path.to_owned(), reader: None };
    let archive = ZipArchive::new(file).map_err(describe_corruption)?;
    let members = read_members(&archive, metadata.len())?;
    // The clone has no open file.
    let archive = archive.clone();
    let listing = Rc::new(Listing { path: zip_path.to_owned(), version, archive, members });
    LAST_LISTING.set(Some(listing.clone()));
    Ok(listing)
}

fn read_members(
    archive: &ZipArchive<LazyFile>,
    zip_byte_count: u64,
) -> io::Result<BTreeMap<PathBuf, ZipMember>> {
    if archive.len() > MAX_MEMBER_COUNT {
        let count = archive.len();
        let cause = format!("the ZIP file has {count} members; the limit is {MAX_MEMBER_COUNT}");
        return Err(io::Error::other(cause));
    }
    let mut members = BTreeMap::new();
    let mut accepted_byte_count = 0u64;
    for entry_index in 0..archive.len() {
        let entry = archive.by_index_data(entry_index).map_err(describe_corruption)?;
        if entry.is_dir() || entry.is_symlink() {
            continue;
        }
        let declared_name =
            entry.name().unwrap_or_else(|_| String::from_utf8_lossy(entry.name_raw()));
        let name = parse_member_name(&declared_name);
        let rejection = if name.is_none() {
            Some("the member's path is absolute, or contains `..` or a control character".into())
        } else if entry.encrypted() {
            Some("the member is encrypted; extract it first".into())
        } else if name.as_deref().is_some_and(has_zip_extension) {
            Some("a ZIP file inside a ZIP file is not read; extract it first".into())
        } else {
            check_expansion(entry.size(), entry.compressed_size()).err()
        };
        if rejection.is_none() {
            accepted_byte_count += entry.size();
        }
        let name = name.unwrap_or_else(|| {
            text::sanitize_message(&declared_name).replace(['/', '\\', ':'], "_").into()
        });
        let member = ZipMember { name, byte_count: entry.size(), rejection, entry_index };
        members.insert(member.name.clone(), member);
    }
    // Members can overlap, so that each is within the limit but their total is not.
    if exceeds_expansion_ratio(accepted_byte_count, zip_byte_count) {
        return Err(io::Error::other(format!(
            "the ZIP file expands to {accepted_byte_count} bytes, over {MAX_EXPANSION_RATIO} times \
             its size"
        )));
    }
    Ok(members)
}

/// Returns `None` for a name that could lead out of the ZIP file, or that cannot be printed.
fn parse_member_name(declared_name: &str) -> Option<PathBuf> {
    let name = declared_name.replace('\\', "/");
    let components = Path::new(&name).components().filter(|part| *part != Component::CurDir);
    let path: PathBuf = components.collect();
    let is_valid = path.components().all(|component| matches!(component, Component::Normal(_)))
        && path.file_name().is_some()
        && name.len() <= MAX_NAME_BYTES
        && !name.contains(char::is_control);
    is_valid.then_some(path)
}

fn exceeds_expansion_ratio(byte_count: u64, compressed_byte_count: u64) -> bool {
    byte_count > compressed_byte_count.saturating_mul(MAX_EXPANSION_RATIO).max(MIN_EXPANSION_LIMIT)
}

fn check_expansion(byte_count: u64, compressed_byte_count: u64) -> Result<(), String> {
    if byte_count > MAX_MEMBER_BYTES || exceeds_expansion_ratio(byte_count, compressed_byte_count) {
        return Err(format!(
            "the member expands from {compressed_byte_count} to {byte_count} bytes; the limits are \
             {MAX_EXPANSION_RATIO} times its compressed size and {} GiB",
            MAX_MEMBER_BYTES >> 30
        ));
    }
    Ok(())
}

/// A file that is opened on first use. Each clone opens it again.
struct LazyFile {
    path: PathBuf,
    reader: Option<BufReader<File>>,
}

impl LazyFile {
    fn get_reader(&mut self) -> io::Result<&mut BufReader<File>> {
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => BufReader::new(File::open(&self.path)?),
        };
        Ok(self.reader.insert(reader))
    }
}

impl Clone for LazyFile {
    fn clone(&self) -> Self {
        Self { path: self.path.clone(), reader: None }
    }
}

impl Read for LazyFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.get_reader()?.read(buffer)
    }
}

impl Seek for LazyFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.get_reader()?.seek(position)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.get_reader()?.stream_position()
    }
}
