//! One version of a database, to read and search.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Weak};

use bytes::Bytes;

use super::stored::StoredModel;
use crate::codes::{Attributes, Channel, Histogram, Region, SparseCodes};
use crate::error::{Error, Result};
use crate::search::{
    BallHit, Filter, Hit, RegionHit, ResolvedQuery, Search, rerank_by_diffusion, search_best_balls,
    search_top_k,
};
use crate::search::{CodeSelection, FeatureHit, find_feature_hits};
use crate::storage::{FileKind, RecordView, RowKind, Scope, ValueView, Version, VersionReader};

/// A view that no later commit changes. It holds no lock, and is cheap to clone.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) version: Arc<Version>,
    scope: Scope,
}

/// Equal only for snapshots that have the same contents. Unlike a [`Snapshot`], it keeps no file in
/// use, so it suits the key of a cache.
#[derive(Clone)]
pub struct SnapshotId(Weak<Version>, Scope);

impl PartialEq for SnapshotId {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0) && self.1 == other.1
    }
}

/// Totals over a database.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DatabaseStats {
    /// The number of models.
    pub models: usize,
    /// The features of all models in all channels.
    pub features: u64,
    /// The number of named regions.
    pub regions: usize,
    /// The number of segments that a search visits.
    pub segments: usize,
    /// What the disk space is used for.
    pub bytes: DiskUsage,
}

/// Bytes on disk, by what they hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiskUsage {
    /// The unpooled codes.
    pub codes: u64,
    /// Their anchors.
    pub anchors: u64,
    /// The sums of whole models and named regions, from which exact scores are computed.
    pub sums: u64,
    /// The inverted files.
    pub postings: u64,
    /// The models' blobs.
    pub blobs: u64,
    /// The channels' codebooks and weights.
    pub codebook: u64,
    /// The catalogue.
    pub catalogue: u64,
    /// All of these, with records, checksums and space that has not been reclaimed yet.
    pub total: u64,
}

impl DiskUsage {
    /// Each field with its name.
    pub fn by_name(&self) -> [(&'static str, u64); 8] {
        [
            ("codes", self.codes),
            ("anchors", self.anchors),
            ("sums", self.sums),
            ("postings", self.postings),
            ("blobs", self.blobs),
            ("codebook", self.codebook),
            ("catalogue", self.catalogue),
            ("total", self.total),
        ]
    }
}

impl Snapshot {
    pub(super) fn new(version: Arc<Version>) -> Self {
        Self { version, scope: Scope::default() }
    }

    /// Returns a view of the same version that counts, lists and searches the models of `scope`.
    pub fn with_scope(&self, scope: Scope) -> Self {
        Self { version: self.version.clone(), scope }
    }

    /// The number of models.
    pub fn len(&self) -> usize {
        self.version.model_count(self.scope)
    }

    /// Whether there are no models.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many commits led to this version.
    pub fn generation(&self) -> u64 {
        self.version.generation
    }

    /// Returns the ID that the snapshots of one handle share until the next commit.
    pub fn get_id(&self) -> SnapshotId {
        SnapshotId(Arc::downgrade(&self.version), self.scope)
    }

    /// The directory of the database.
    pub fn path(&self) -> &Path {
        &self.version.directory.path
    }

    /// Gives [`Error::Replaced`] unless `earlier` is a version of the same database. A job of
    /// several transactions compares their [bases](crate::Transaction::base_snapshot) to detect that the
    /// directory was replaced between two of them.
    pub fn check_same_database(&self, earlier: &Self) -> Result<()> {
        self.version.check_same_database(&earlier.version)
    }

    /// The channels. The first is used wherever none is named.
    pub fn channels(&self) -> &[Channel] {
        &self.version.channels
    }

    /// One channel.
    pub fn channel(&self, name: &str) -> Result<&Channel> {
        Ok(self.version.find_channel(Some(name))?.1)
    }

    /// What the application has stored about the database as a whole.
    pub fn properties(&self) -> &Attributes {
        &self.version.properties
    }

    /// A model, if there is one under the key.
    pub fn get(&self, key: &str) -> Result<Option<StoredModel>> {
        self.version.find_record(key)?.map(|record| self.decode_model(record)).transpose()
    }

    /// A model that must exist.
    pub fn get_model(&self, key: &str) -> Result<StoredModel> {
        self.get(key)?.ok_or_else(|| Error::not_found("model", key))
    }

    /// Every key, in order.
    pub fn keys(&self) -> Result<Vec<&str>> {
        self.keys_where(None)
    }

    /// The keys of the models that match a filter, in order.
    pub fn keys_where(&self, filter: Option<&Filter>) -> Result<Vec<&str>> {
        Ok(self.select_records(filter)?.iter().map(|record| record.key).collect())
    }

    /// Returns the key of each model that matches `filter`, in order, with its blob `name` if it has
    /// one. This is much quicker than getting each model.
    pub fn read_blobs(
        &self,
        name: &str,
        filter: Option<&Filter>,
    ) -> Result<Vec<(&str, Option<Bytes>)>> {
        let blobs = self.select_records(filter)?.into_iter().map(|record| {
            let blob = record.find_blob(name)?.map(|extent| self.version.read_bytes(extent));
            Ok((record.key, blob.transpose()?))
        });
        blobs.collect()
    }

    fn select_records(&self, filter: Option<&Filter>) -> Result<Vec<RecordView<'_>>> {
        let mut records = Vec::new();
        for record in self.version.records(self.scope) {
            let record = record?;
            if filter.map_or(Ok(true), |filter| filter.matches_record(&record))? {
                records.push(record);
            }
        }
        // Each segment is a sorted run, which the stable sort merges.
        records.sort_by_key(|record| record.key);
        Ok(records)
    }

    /// Whether any model matches a filter.
    pub fn any_matches(&self, filter: &Filter) -> Result<bool> {
        let mut matches =
            self.version.records(self.scope).map(|record| filter.matches_record(&record?));
        matches.find(|result| !matches!(result, Ok(false))).unwrap_or(Ok(false))
    }

    /// Returns whether there is a model under `key` that matches `filter`.
    pub fn matches_filter(&self, key: &str, filter: &Filter) -> Result<bool> {
        self.version.find_record(key)?.map_or(Ok(false), |record| filter.matches_record(&record))
    }

    /// Returns the key and the attributes `names` of each model in which all of them are numbers,
    /// in no particular order. It decodes nothing else, so it is faster than [`Snapshot::models`].
    pub fn read_numeric_attributes<const N: usize>(
        &self,
        names: [&str; N],
    ) -> Result<Vec<(&str, [f64; N])>> {
        let mut rows = Vec::with_capacity(self.len());
        'records: for record in self.version.records(self.scope) {
            let record = record?;
            let mut numbers = [0.0; N];
            for (number, name) in numbers.iter_mut().zip(names) {
                match record.find_attribute(name)? {
                    Some(ValueView::Number(value)) => *number = value,
                    _ => continue 'records,
                }
            }
            rows.push((record.key, numbers));
        }
        Ok(rows)
    }

    /// Every model, in no particular order.
    pub fn models(&self) -> impl Iterator<Item = Result<StoredModel>> {
        self.version.records(self.scope).map(|record| self.decode_model(record?))
    }

    /// The sum of a model's codes over a region, in the first channel.
    pub fn sum(&self, key: &str, region: &Region) -> Result<Histogram> {
        self.get_model(key)?.sum(region)
    }

    /// The models most similar to a query: one sum, or one for each of several channels.
    ///
    /// Without re-ranking the result is exact: the best `k` by score, ties by key.
    ///
    /// ```no_run
    /// let snapshot = shapedb::Database::open("parts.db")?.snapshot()?;
    /// let query = snapshot.get_model("bolt")?.read_histograms()?;
    /// for hit in snapshot.search(&query, 10)? {
    ///     println!("{} {}", hit.key, hit.score);
    /// }
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn search(
        &self,
        query: &(impl AsRef<[Histogram]> + ?Sized),
        search: impl Into<Search>,
    ) -> Result<Vec<Hit>> {
        let query = ResolvedQuery::new(self.get_reader(), query.as_ref())?;
        let search = search.into();
        let rows = match search.rerank {
            true => rerank_by_diffusion(&query, &search)?,
            false => search_top_k(&query, RowKind::Models, &search)?,
        };
        Ok(rows.iter().map(Hit::from).collect())
    }

    /// The named regions most similar to a query, exactly; ties by key, then by name.
    /// `search.rerank` is refused.
    pub fn search_regions(
        &self,
        query: &Histogram,
        search: impl Into<Search>,
    ) -> Result<Vec<RegionHit>> {
        let query = ResolvedQuery::new(self.get_reader(), query.as_ref())?;
        let search = search.into();
        search.reject_rerank("region")?;
        let hits = search_top_k(&query, RowKind::Regions, &search)?.into_iter().map(|row| {
            let key = row.record.key.to_owned();
            let region = row.region.to_owned();
            RegionHit { key, region, score: row.score }
        });
        Ok(hits.collect())
    }

    /// For the models most similar to a query as a whole, the ball of each that is most similar to
    /// it.
    ///
    /// Approximate: it tries a family of balls, on `2 k` models or at least 40. Each score is exact
    /// for its ball. `search.rerank` is refused.
    pub fn search_balls(
        &self,
        query: &Histogram,
        search: impl Into<Search>,
    ) -> Result<Vec<BallHit>> {
        search_best_balls(&ResolvedQuery::new(self.get_reader(), query.as_ref())?, &search.into())
    }

    /// The models with features whose codes equal some of these, and which features those are:
    /// the first stage of finding a part. The channel needs [`Channel::with_feature_postings`].
    ///
    /// Every occurrence of each code is visited, and rare codes count for more. `search.min_score`
    /// is the minimum score, and `search.rerank` is refused. Codes are compared by a 30-bit
    /// hash, and removed models count toward a code's frequency until their space is reclaimed.
    pub fn search_features(
        &self,
        channel: &str,
        codes: &SparseCodes,
        search: impl Into<Search>,
    ) -> Result<Vec<FeatureHit>> {
        find_feature_hits(self.get_reader(), channel, codes, &search.into(), CodeSelection::All)
    }

    /// [`Snapshot::search_features`] with only the rarest codes, up to 400,000 occurrences in the
    /// models that match the filter, so that its time hardly grows with the database. If those
    /// codes find no model, all are used.
    pub fn search_rare_features(
        &self,
        channel: &str,
        codes: &SparseCodes,
        search: impl Into<Search>,
    ) -> Result<Vec<FeatureHit>> {
        find_feature_hits(self.get_reader(), channel, codes, &search.into(), CodeSelection::Rarest)
    }

    /// Counts models, features and bytes. It reads every record.
    pub fn compute_stats(&self) -> Result<DatabaseStats> {
        let version = &self.version;
        let mut info = DatabaseStats {
            models: self.len(),
            segments: version.segments.len(),
            ..DatabaseStats::default()
        };
        let bytes = &mut info.bytes;
        let accumulate = |total: &mut u64, amount| *total = total.saturating_add(amount);
        for record in version.records(Scope::All) {
            let record = record?.decode()?;
            for entry in &record.codes {
                accumulate(&mut info.features, entry.feature_count);
                accumulate(&mut bytes.codes, entry.codes.length);
                accumulate(&mut bytes.anchors, entry.anchors.length);
                accumulate(&mut bytes.sums, entry.histogram.length);
            }
            info.regions += record.regions.len();
            record
                .regions
                .values()
                .for_each(|region| accumulate(&mut bytes.sums, region.histogram.length));
            record.blobs.values().for_each(|blob| accumulate(&mut bytes.blobs, blob.length));
        }
        bytes.postings = version.file_bytes(FileKind::Postings);
        bytes.codebook = version.channel_bytes();
        bytes.catalogue = version.catalogue_bytes()?;
        let data = version.file_bytes(FileKind::Segment) + version.file_bytes(FileKind::Blobs);
        bytes.total = data + bytes.postings + bytes.catalogue;
        Ok(info)
    }

    pub(super) fn get_reader(&self) -> VersionReader<'_> {
        VersionReader::new(&self.version, self.scope)
    }

    pub(super) fn decode_model(&self, record: RecordView<'_>) -> Result<StoredModel> {
        Ok(StoredModel { version: self.version.clone(), record: record.decode()? })
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut formatter = formatter.debug_struct("Snapshot");
        formatter.field("generation", &self.generation()).field("models", &self.len()).finish()
    }
}
