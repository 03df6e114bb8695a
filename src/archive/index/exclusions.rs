//! The glob patterns of [`IndexOptions::exclude`](super::IndexOptions::exclude).

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::error::{Error, Result};
use crate::models::keys::normalize_path;

pub(super) struct Exclusions {
    /// Matched against the end of a path, from the name of the indexed directory on.
    suffix_patterns: GlobSet,
    /// Matched against a whole absolute path.
    absolute_patterns: GlobSet,
}

impl Exclusions {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut suffix_patterns = GlobSetBuilder::new();
        let mut absolute_patterns = GlobSetBuilder::new();
        for pattern in patterns {
            let trimmed = pattern.trim_end_matches('/');
            if trimmed.is_empty() {
                return Err(Error::invalid("exclude", format!("pattern {pattern:?} is empty")));
            }
            let compile = |glob: &str| {
                compile_glob(glob).map_err(|error| {
                    Error::invalid("exclude", format!("pattern {pattern:?}: {}", error.kind()))
                })
            };
            if Path::new(trimmed).is_absolute() {
                absolute_patterns.add(compile(trimmed)?);
                continue;
            }
            suffix_patterns.add(compile(&format!("**/{trimmed}"))?);
            if trimmed.contains('/') {
                absolute_patterns.add(compile(&anchor_at_working_directory(trimmed)?)?);
            }
        }
        let build = |builder: GlobSetBuilder| {
            builder.build().map_err(|error| Error::invalid("exclude", error))
        };
        Ok(Self {
            suffix_patterns: build(suffix_patterns)?,
            absolute_patterns: build(absolute_patterns)?,
        })
    }

    /// Returns whether the entry at `path`, found by walking `root`, is excluded.
    pub fn matches(&self, root: &Path, path: &Path) -> bool {
        let suffix = root.parent().and_then(|parent| path.strip_prefix(parent).ok());
        self.suffix_patterns.is_match(suffix.unwrap_or(path))
            || self.absolute_patterns.is_match(path)
    }
}

fn compile_glob(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).build()
}

/// Makes a relative `pattern` absolute, as a shell would read it.
fn anchor_at_working_directory(pattern: &str) -> Result<String> {
    let components: Vec<_> = pattern.split('/').collect();
    let dot_count = components.iter().take_while(|name| matches!(**name, "." | "..")).count();
    let directory = normalize_path(&Path::new(".").join(components[..dot_count].join("/")))?;
    let directory = globset::escape(&directory.to_string_lossy());
    Ok(format!("{}/{}", directory.trim_end_matches('/'), components[dot_count..].join("/")))
}
