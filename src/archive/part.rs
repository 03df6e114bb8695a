//! Part and scene search in an archive. `docs/part-search.md` describes the method.

use super::channel_spec::ChannelSpec;
use super::components::search_part_with_components;
use super::handle::Archive;
use crate::codebook::Codebook;
use crate::codes::Channel;
use crate::database::{Snapshot, StoredModel};
use crate::describe::Recipe;
use crate::error::{Error, Result};
use crate::mesh::Mesh;
use crate::part_search::{
    self, BLOB_NAMES, FeatureEncoder, Goal, PartHit, PartQuery, PartResults, UnplacedReason,
};
use crate::search::Search;
use crate::storage::Scope;

impl Archive {
    /// Returns the models that contain `piece`, each with every pose of the piece on it, followed
    /// by the models that only have a similar region.
    ///
    /// The piece is a mesh or a point cloud, in any pose, mirrored or not, and at any scale unless
    /// `same_scale` is set. The search is approximate: it can miss a model, but it verifies every
    /// placement against the model's surface. `search.rerank` must be false.
    /// [`Searcher::search`](super::Searcher::search) also tells why nothing was placed.
    ///
    /// ```no_run
    /// use shapedb::{Archive, Mesh, Search};
    ///
    /// let archive = Archive::open("parts.shapedb")?;
    /// let piece = Mesh::read("fragment.stl")?;
    /// for hit in archive.search_part(&piece, &Search::default(), false)? {
    ///     println!("{} {:?}", hit.key, hit.placement);
    /// }
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn search_part(
        &self,
        piece: &Mesh,
        search: &Search,
        same_scale: bool,
    ) -> Result<Vec<PartHit>> {
        let (snapshot, search) = self.begin_search(search)?;
        let query = PartQuery { mesh: piece, search: &search, same_scale, goal: Goal::Part };
        Ok(run_part_query(&snapshot, query)?.hits)
    }

    /// Returns the models that appear in `scan`, each with the pose of every occurrence. The
    /// transforms map the scan's coordinates to the model's.
    ///
    /// The other arguments are those of [`Archive::search_part`].
    ///
    /// ```no_run
    /// use shapedb::{Archive, Mesh, Search};
    ///
    /// let archive = Archive::open("parts.shapedb")?;
    /// for hit in archive.search_scene(&Mesh::read("bin.ply")?, &Search::default(), false)? {
    ///     for instance in hit.instances {
    ///         println!("{} at {:?}", hit.key, instance.placement.compute_query_region().center);
    ///     }
    /// }
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn search_scene(
        &self,
        scan: &Mesh,
        search: &Search,
        same_scale: bool,
    ) -> Result<Vec<PartHit>> {
        let (snapshot, search) = self.begin_search(search)?;
        let query = PartQuery { mesh: scan, search: &search, same_scale, goal: Goal::Scene };
        Ok(run_part_query(&snapshot, query)?.hits)
    }
}

/// Runs `query`, whose search options have been validated, on `snapshot`.
pub(super) fn run_part_query(snapshot: &Snapshot, query: PartQuery<'_>) -> Result<PartResults> {
    if query.search.rerank {
        let reason = "re-ranking applies to whole models, not to part search";
        return Err(Error::invalid("rerank", reason));
    }
    let PartResults { mut hits, unplaced_reason } = if query.goal == Goal::Part {
        let can_register = has_part_channel(snapshot.channels());
        search_part_with_components(snapshot, query, &register_query, can_register)?
    } else {
        register_query(snapshot, query)?
    };
    let is_placed = hits.iter().any(|hit| hit.placed);
    hits.retain(|hit| hit.score >= query.search.min_score);
    hits.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.key.cmp(&b.key)));
    hits.truncate(query.search.k);
    let unplaced_reason = (!is_placed).then(|| unplaced_reason.unwrap_or(UnplacedReason::Absent));
    Ok(PartResults { hits, unplaced_reason })
}

/// Registers `query` on the surfaces of the models of `snapshot`.
fn register_query(snapshot: &Snapshot, query: PartQuery<'_>) -> Result<PartResults> {
    if !has_part_channel(snapshot.channels()) {
        return Err(Error::invalid("archive", "part search needs the pod descriptor; add it"));
    }
    query.run(snapshot, || load_feature_encoder(snapshot))
}

/// Returns the encoder of the single features that an archive of the first release can look up.
fn load_feature_encoder(snapshot: &Snapshot) -> Result<Option<FeatureEncoder>> {
    let channels = snapshot.channels();
    let Some(channel) = channels
        .iter()
        .find(|channel| channel.name() == part_search::CHANNEL && channel.has_feature_postings())
    else {
        return Ok(None);
    };
    let Some(Recipe::Pod(pod)) = ChannelSpec::parse_for_encoding(channel)?.recipe else {
        return Ok(None);
    };
    Ok(Some(FeatureEncoder { pod, codebook: Codebook::from_bytes(channel.codebook().clone())? }))
}

/// Returns whether any of `channels` supports part search, so that models store its blobs.
pub(super) fn has_part_channel(channels: &[Channel]) -> bool {
    channels
        .iter()
        .any(|channel| ChannelSpec::from_channel(channel).is_ok_and(|spec| spec.has_part_index))
}

/// Returns whether `model` lacks any blob of part search.
pub(super) fn lacks_part_index(model: &StoredModel) -> bool {
    BLOB_NAMES.iter().any(|name| model.get_blob_size(name).is_none())
}

/// Returns the total size of the blobs of part search, in bytes.
pub fn compute_part_index_size(snapshot: &Snapshot) -> Result<u64> {
    let snapshot = snapshot.with_scope(Scope::All);
    let sizes = snapshot.models().map(|model| {
        let model = model?;
        Ok(BLOB_NAMES.iter().filter_map(|name| model.get_blob_size(name)).sum::<u64>())
    });
    sizes.sum()
}
