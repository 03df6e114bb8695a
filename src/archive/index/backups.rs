//! Recognizing the paths that editors, backup tools and users give to an old version of a file.

use std::path::Path;

use crate::models::file_identity::InodeRecord;
use crate::models::file_status::is_in_trash;

const BACKUP_WORDS: &str = "archive archived autosave backup backups bak bck bkp copy daily \
    history hourly monthly old oldversions orig original prev previous rev snapshot snapshots v \
    version versions weekly";

pub(super) fn count_backup_words(text: &str) -> usize {
    let words = text.split(|character: char| !character.is_alphabetic());
    let is_backup_word =
        |word: &&str| BACKUP_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    words.filter(is_backup_word).count()
}

/// Returns whether the file with `inode`, which was replaced at `old_key` and is now at `new_key`,
/// is a backup of its replacement.
pub(super) fn is_backup(old_key: &str, new_key: &str, inode: &InodeRecord) -> bool {
    inode.has_hard_links || is_backup_path(Path::new(old_key), Path::new(new_key))
}

fn is_backup_path(old_path: &Path, new_path: &Path) -> bool {
    let old_stem = old_path.file_stem().unwrap_or_default().to_string_lossy();
    let new_stem = new_path.file_stem().unwrap_or_default().to_string_lossy();
    let affixes = new_stem.match_indices(&*old_stem).find_map(|(start, stem)| {
        let prefix = &new_stem[..start];
        let suffix = &new_stem[start + stem.len()..];
        let is_delimited =
            !prefix.ends_with(char::is_alphanumeric) && !suffix.starts_with(char::is_alphanumeric);
        is_delimited.then(|| format!("{prefix}{suffix}"))
    });
    let Some(affixes) = affixes else { return is_in_trash(new_path) };
    let is_numbered = !affixes.is_empty() && !affixes.contains(char::is_alphabetic);
    let shared_count = old_path.iter().zip(new_path).take_while(|(old, new)| old == new).count();
    let mut new_directories = new_path.parent().into_iter().flatten().skip(shared_count);
    is_numbered
        || count_backup_words(&affixes) > 0
        || new_directories.any(|name| count_backup_words(&name.to_string_lossy()) > 0)
        || is_in_trash(new_path)
}
