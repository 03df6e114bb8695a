//! Grouping an archive's models into families.

use super::handle::{Archive, Stage};
use crate::clusters::{Clusters, find_clusters};
use crate::error::Result;
use crate::fork::run_fork_safe;
use crate::search::Filter;

impl Archive {
    /// Groups the models that a filter admits into families of similar shape, such as all lengths
    /// of one screw. The number of families follows from the data.
    ///
    /// ```no_run
    /// for members in shapedb::Archive::open("parts.shapedb")?.clusters(None)?.clusters {
    ///     println!("{} models like {}", members.len(), members[0].key);
    /// }
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn clusters(&self, filter: Option<&Filter>) -> Result<Clusters> {
        let snapshot = self.snapshot()?;
        let filter = self.resolve_filter(&snapshot, filter)?;
        let report_progress = |done, total| self.report_progress(Stage::Comparing, done, total);
        run_fork_safe(|| find_clusters(&snapshot, filter.as_ref(), &report_progress))
    }
}
