//! Advice that accompanies search results.

use std::path::Path;

use crate::archive::Searcher;
use crate::error::Result;

/// Returns the advice to upgrade the archive at `path`, if that would improve the results of
/// `searcher`. It reads every model's record, so call it once for many queries.
pub fn format_upgrade_note(searcher: &Searcher<'_>, path: &Path) -> Result<Option<String>> {
    let outdated_count = searcher.count_outdated_models()?;
    Ok((outdated_count > 0).then(|| {
        format!(
            "{outdated_count} of {} models lack the index for this search; \
             `shapedb upgrade {}` makes it faster and more accurate",
            searcher.snapshot().len(),
            path.display()
        )
    }))
}
