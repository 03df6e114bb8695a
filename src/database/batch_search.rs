//! Searching a snapshot with many queries at once.

use rayon::prelude::*;

use super::snapshot::Snapshot;
use crate::codes::Histogram;
use crate::error::Result;
use crate::fork::run_fork_safe;
use crate::search::{Hit, Search};

impl Snapshot {
    /// [`Snapshot::search`] for each of `queries`, on every core.
    pub fn search_many(
        &self,
        queries: &[impl AsRef<[Histogram]> + Sync],
        search: impl Into<Search>,
    ) -> Result<Vec<Vec<Hit>>> {
        let search = search.into();
        search.validate()?;
        run_fork_safe(|| queries.par_iter().map(|query| self.search(query, &search)).collect())
    }

    /// [`Snapshot::search_many`] on a chosen device, with identical results. A GPU ignores
    /// `approximate`, and returns the exact hits.
    ///
    /// The first call on a GPU uploads the stored histograms. They stay there until the device
    /// searches another version or another database.
    ///
    /// ```no_run
    /// # fn example(snapshot: shapedb::Snapshot, queries: Vec<shapedb::Histogram>) -> shapedb::Result<()> {
    /// let device = shapedb::Device::gpu()?;
    /// let hits_by_query = snapshot.search_many_on_device(&device, &queries, 10)?;
    /// # Ok(()) }
    /// ```
    #[cfg(feature = "codebook")]
    pub fn search_many_on_device(
        &self,
        device: &crate::device::Device,
        queries: &[impl AsRef<[Histogram]> + Sync],
        search: impl Into<Search>,
    ) -> Result<Vec<Vec<Hit>>> {
        use crate::search::{ResolvedQuery, search_batch};

        /// Each prepared query holds a table of up to 512 KiB.
        const MAX_PREPARED_QUERIES: usize = 1024;

        let Some(scorer) = device.backend().bound_scorer() else {
            return self.search_many(queries, search);
        };
        let search = search.into();
        search.validate()?;
        let mut hits = Vec::with_capacity(queries.len());
        for queries in queries.chunks(MAX_PREPARED_QUERIES) {
            let rankings = run_fork_safe(|| {
                let prepared = queries
                    .par_iter()
                    .map(|query| ResolvedQuery::new(self.get_reader(), query.as_ref()));
                search_batch(
                    self.get_reader(),
                    scorer,
                    &prepared.collect::<Result<Vec<_>>>()?,
                    &search,
                )
            })?;
            hits.extend(rankings.iter().map(|rows| rows.iter().map(Hit::from).collect()));
        }
        Ok(hits)
    }
}
