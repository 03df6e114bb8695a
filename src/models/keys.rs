//! Conversion between a file's path and its key, which is the absolute path as text.

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};

use crate::error::{Error, Result};

/// Returns the key under which an archive stores `path`: the absolute path, links not resolved.
///
/// A byte that is not UTF-8 is written `\xNN`, and so is a backslash that would be read as the
/// start of such an escape sequence.
///
/// ```
/// use shapedb::archive::{path_to_key, key_to_path};
///
/// assert!(key_to_path(&path_to_key("models/bolt.stl")?).is_absolute());
/// # Ok::<(), shapedb::Error>(())
/// ```
pub fn path_to_key(path: impl AsRef<Path>) -> Result<String> {
    Ok(escape_path(&normalize_path(path.as_ref())?))
}

/// Returns the path that `key` encodes. This is the inverse of [`path_to_key`].
pub fn key_to_path(key: &str) -> PathBuf {
    #[cfg(unix)]
    {
        use std::os::unix::ffi::OsStringExt;

        let mut bytes = Vec::new();
        let mut remaining = key.as_bytes();
        while let Some(&literal_byte) = remaining.first() {
            let escaped_byte = parse_escape_sequence(remaining);
            bytes.push(escaped_byte.unwrap_or(literal_byte));
            remaining = &remaining[if escaped_byte.is_some() { r"\xNN".len() } else { 1 }..];
        }
        OsString::from_vec(bytes).into()
    }
    #[cfg(not(unix))]
    key.into()
}

/// Returns the last component of `key`.
pub(crate) fn get_file_name(key: &str) -> &str {
    key.rsplit(std::path::is_separator).next().unwrap_or(key)
}

/// Returns the absolute form of `path` without `.` and `..`, so that a file has the same key from
/// every working directory.
pub(crate) fn normalize_path(path: &Path) -> Result<PathBuf> {
    let mut normalized = PathBuf::new();
    for component in std::path::absolute(path).map_err(Error::io(path))?.components() {
        if let Component::Prefix(prefix) = component {
            normalized.push(normalize_prefix(prefix.kind()).unwrap_or(prefix.as_os_str().into()));
            continue;
        }
        if component != Component::ParentDir {
            normalized.push(component);
            continue;
        }
        // The parent of a link is the parent of its target.
        if normalized.is_symlink() {
            normalized = canonicalize_path(&normalized).map_err(Error::io(path))?;
        }
        normalized.pop();
    }
    Ok(normalized)
}

/// [`Path::canonicalize`] in the form of [`normalize_path`]. On Windows, that of the standard
/// library starts with `\\?\`, and so equals no key.
pub(crate) fn canonicalize_path(path: &Path) -> io::Result<PathBuf> {
    let canonical = path.canonicalize()?;
    if cfg!(windows) { normalize_path(&canonical).map_err(io::Error::other) } else { Ok(canonical) }
}

/// Returns the one spelling of a Windows drive or network share: `C:` or `\\server\share`.
fn normalize_prefix(prefix: Prefix<'_>) -> Option<OsString> {
    match prefix {
        Prefix::Disk(letter) | Prefix::VerbatimDisk(letter) => {
            Some(format!("{}:", letter.to_ascii_uppercase() as char).into())
        }
        Prefix::UNC(server, share) | Prefix::VerbatimUNC(server, share) => {
            Some([r"\\".as_ref(), server, r"\".as_ref(), share].into_iter().collect())
        }
        _ => None,
    }
}

/// Returns the key of the absolute `path`.
pub(crate) fn escape_path(path: &Path) -> String {
    if cfg!(not(unix)) {
        return path.to_string_lossy().into_owned();
    }
    let mut key = String::with_capacity(path.as_os_str().len());
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        let mut remaining = chunk.valid();
        while let Some(index) = remaining.find('\\') {
            key += &remaining[..index];
            key += if parse_escape_sequence(&remaining.as_bytes()[index..]).is_some() {
                r"\x5c"
            } else {
                r"\"
            };
            remaining = &remaining[index + 1..];
        }
        key += remaining;
        key.extend(chunk.invalid().iter().map(|byte| format!(r"\x{byte:02x}")));
    }
    key
}

/// Returns the byte of the escape sequence at the start of `text`, if there is one.
fn parse_escape_sequence(text: &[u8]) -> Option<u8> {
    let digits = std::str::from_utf8(text.strip_prefix(br"\x")?.get(..2)?).ok()?;
    u8::from_str_radix(digits, 16).ok().filter(|&byte| !byte.is_ascii() || byte == b'\\')
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;
    use crate::random::Random;

    #[test]
    fn arbitrary_bytes_round_trip_through_a_key() {
        let mut random = Random::new(1);
        let alphabet = b"\\\\xx5cCe9a\xe9\xc3\xa9\xff";
        for _ in 0..20_000 {
            let name: Vec<u8> =
                (0..9).map(|_| alphabet[random.next_below(alphabet.len())]).collect();
            let path = Path::new(std::ffi::OsStr::from_bytes(&name));
            assert_eq!(key_to_path(&escape_path(path)), path);
        }
    }

    #[test]
    fn each_windows_drive_and_share_has_one_spelling() {
        let [server, share] = ["nas", "parts"].map(std::ffi::OsStr::new);
        for prefix in [Prefix::Disk(b'c'), Prefix::Disk(b'C'), Prefix::VerbatimDisk(b'C')] {
            assert_eq!(normalize_prefix(prefix), Some("C:".into()));
        }
        for prefix in [Prefix::UNC(server, share), Prefix::VerbatimUNC(server, share)] {
            assert_eq!(normalize_prefix(prefix), Some(r"\\nas\parts".into()));
        }
    }

    #[test]
    fn key_of_a_utf8_path_is_the_normalized_path() -> Result<()> {
        assert_eq!(path_to_key(r"/parts/./old/../Träger\x 100%.stl")?, r"/parts/Träger\x 100%.stl");
        Ok(())
    }
}
