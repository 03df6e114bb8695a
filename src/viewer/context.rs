//! The state that requests share, and what an endpoint receives of it.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::recent::RecentItems;
use crate::archive::{Archive, Progress, Query, SearchHit};
use crate::database::Snapshot;
use crate::mesh::Mesh;
use crate::report::QuerySamples;

/// Uploads are kept in memory, so only this many of them.
pub(super) const MAX_UPLOAD_COUNT: usize = 8;
/// Each kept search holds its query, and keeps the files of its snapshot mapped.
const MAX_SEARCH_COUNT: usize = 8;

pub(super) struct SharedState {
    pub archive: Archive,
    pub uploads: RecentItems<Upload>,
    pub searches: RecentItems<CompletedSearch>,
    /// The last report of a long-running request.
    progress: Mutex<Option<Progress>>,
}

/// A file that the user has dropped on the page.
pub(super) struct Upload {
    pub name: String,
    pub query: Query,
}

/// A search whose hits the page can still ask to have drawn.
pub(super) struct CompletedSearch {
    pub snapshot: Snapshot,
    pub hits: Vec<SearchHit>,
    /// Present if a hit is placed.
    pub query_mesh: Option<Arc<Mesh>>,
    pub query_samples: OnceLock<QuerySamples>,
}

pub(super) struct Context {
    /// Its long-running calls end early if the client disconnects.
    pub archive: Archive,
    pub state: Arc<SharedState>,
}

impl SharedState {
    pub fn new(archive: Archive) -> Self {
        Self {
            archive,
            uploads: RecentItems::new(MAX_UPLOAD_COUNT),
            searches: RecentItems::new(MAX_SEARCH_COUNT),
            progress: Mutex::default(),
        }
    }

    pub fn get_progress(&self) -> Option<Progress> {
        *self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_progress(&self, progress: Option<Progress>) {
        *self.progress.lock().unwrap_or_else(PoisonError::into_inner) = progress;
    }
}
