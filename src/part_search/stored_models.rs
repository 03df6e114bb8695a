//! Searching the models of a snapshot.

use std::collections::HashSet;

use bytes::Bytes;
use rayon::prelude::*;

use super::index::{INDEX_BLOB, build_index};
use super::index_layout::PartIndex;
use super::library::{Library, LibraryModel};
use super::outcome::Outcome;
use super::part::search_part;
use super::results::{Instance, MAX_SIMILAR_SCORE, PartHit, PartResults};
use super::scene::search_scene;
use super::shortlist::{FeatureEncoder, QueryCodes};
use super::similar::Ranking;
use crate::database::{Snapshot, StoredModel};
use crate::error::Result;
use crate::mesh::Mesh;
use crate::models::file_status::is_missing;
use crate::models::meshes::{compute_unit_ratio, get_metres_per_unit, try_load_mesh};
use crate::search::Search;
use crate::storage::INTERNAL_KEY_PREFIX;

/// The models without a part index for which one is built, in a first attempt and in a second.
const SHORTLIST_LENGTHS: [usize; 2] = [24, 160];

/// The question that a [`PartQuery`] asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    /// Which models contain the query, and where?
    Part,
    /// Which models appear in the query, and where?
    Scene,
    /// Which models have a region that resembles the query?
    SimilarRegion,
}

/// The arguments of one part search.
#[derive(Clone, Copy)]
pub(crate) struct PartQuery<'a> {
    pub mesh: &'a Mesh,
    pub search: &'a Search,
    pub same_scale: bool,
    pub goal: Goal,
}

/// A model's key and its part index.
struct IndexedModel {
    key: String,
    index: Bytes,
}

impl PartQuery<'_> {
    /// Searches the models of `snapshot` that pass the filter. The caller applies `k` and `min_score`.
    ///
    /// The part index of a model that lacks one is built for this search. If there are many such
    /// models, and `load_encoder` returns the encoder of their features, those select the likely ones.
    pub fn run(
        &self,
        snapshot: &Snapshot,
        load_encoder: impl FnOnce() -> Result<Option<FeatureEncoder>>,
    ) -> Result<PartResults> {
        let mut models = Vec::new();
        let mut outdated_models = Vec::new();
        for (key, index) in snapshot.read_blobs(INDEX_BLOB, self.search.filter.as_ref())? {
            match index {
                Some(index) => models.push(IndexedModel { key: key.to_owned(), index }),
                None => outdated_models.push(snapshot.get_model(key)?),
            }
        }
        log::debug!(
            "{:?} search of {} models, and {} without a part index",
            self.goal,
            models.len(),
            outdated_models.len()
        );
        let encoder =
            if outdated_models.len() > SHORTLIST_LENGTHS[0] { load_encoder()? } else { None };
        let Some(encoder) = encoder else {
            add_outdated_models(&mut models, outdated_models)?;
            return convert_outcome(snapshot, &models, self.search_models(snapshot, &models)?);
        };
        let codes = QueryCodes::new(self.mesh, &encoder)?;
        let mut outcome = Outcome::default();
        for length in SHORTLIST_LENGTHS {
            let keys: HashSet<_> = codes
                .find_keys(snapshot, self.search, length.max(self.search.k))?
                .into_iter()
                .collect();
            let selects_all = outdated_models.len() <= length;
            let selected =
                outdated_models.extract_if(.., |model| selects_all || keys.contains(model.key()));
            add_outdated_models(&mut models, selected.collect())?;
            outcome = self.search_models(snapshot, &models)?;
            if !outcome.hosts.is_empty() && self.goal != Goal::Scene {
                break;
            }
        }
        convert_outcome(snapshot, &models, outcome)
    }

    /// `models` are in the order of their keys.
    fn search_models(&self, snapshot: &Snapshot, models: &[IndexedModel]) -> Result<Outcome> {
        let query_unit = self.mesh.metres_per_unit();
        let library_models = models.iter().map(|IndexedModel { key, index }| {
            let model_unit = match query_unit {
                Some(_) => get_metres_per_unit(snapshot.get_model(key)?.attributes()),
                None => None,
            };
            let unit_ratio = compute_unit_ratio(query_unit, model_unit);
            let is_component = key.starts_with(INTERNAL_KEY_PREFIX);
            Ok(LibraryModel { index: PartIndex::parse(index)?, unit_ratio, is_component })
        });
        let get_model = |model_index: usize| snapshot.get_model(&models[model_index].key);
        let find_related = |model_index: usize, count: usize| {
            let histograms = get_model(model_index)?.read_histograms()?;
            if histograms.iter().all(|histogram| histogram.is_empty()) {
                return Ok(Vec::new());
            }
            // The first hit is the model itself.
            let hits = snapshot.search(&histograms, self.search.shortlist(count + 1))?;
            let find_index =
                |key: &str| models.binary_search_by(|other| other.key.as_str().cmp(key)).ok();
            Ok(hits.iter().filter_map(|hit| Some((find_index(&hit.key)?, hit.score))).collect())
        };
        let library = Library {
            models: &library_models.collect::<Result<Vec<_>>>()?,
            load_mesh: &|model_index| Ok(try_load_mesh(&get_model(model_index)?)?.ok()),
            find_related: &find_related,
            same_scale: self.same_scale,
            max_hit_count: self.search.k,
        };
        match self.goal {
            Goal::Part => search_part(self.mesh, &library, Ranking::Coarse),
            Goal::SimilarRegion => search_part(self.mesh, &library, Ranking::Fine),
            Goal::Scene => search_scene(self.mesh, &library),
        }
    }
}

fn convert_outcome(
    snapshot: &Snapshot,
    models: &[IndexedModel],
    outcome: Outcome,
) -> Result<PartResults> {
    let create_hit = |model_index: usize, score: f64, region, instances: Vec<Instance>| {
        let key = models[model_index].key.clone();
        let placement = instances.first().map(|instance| instance.placement);
        Ok(PartHit {
            is_missing: is_missing(&snapshot.get_model(&key)?),
            key,
            score,
            placed: placement.is_some(),
            placement,
            instances,
            region: Some(region),
        })
    };
    let hosts = outcome.hosts.iter().map(|host| {
        let instances =
            host.placements.iter().map(|&placement| Instance { placement, component: None });
        create_hit(host.model_index, host.score, host.placements[0].region(), instances.collect())
    });
    let similar = outcome.similar.iter().map(|similar| {
        create_hit(
            similar.model_index,
            similar.score * MAX_SIMILAR_SCORE,
            similar.region,
            Vec::new(),
        )
    });
    let hits = hosts.chain(similar).collect::<Result<_>>()?;
    Ok(PartResults { hits, unplaced_reason: outcome.unplaced_reason })
}

/// Builds the part index of each of `outdated_models`, and adds them in the order of their keys.
fn add_outdated_models(
    models: &mut Vec<IndexedModel>,
    outdated_models: Vec<StoredModel>,
) -> Result<()> {
    let indexed = outdated_models.into_par_iter().map(|model| {
        let mesh = match try_load_mesh(&model)? {
            Ok(mesh) => Some(mesh),
            Err(_) => read_anchor_cloud(&model)?,
        };
        Ok(mesh.map(|mesh| IndexedModel {
            index: build_index(&mesh).into(),
            key: model.key().to_owned(),
        }))
    });
    models.extend(indexed.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?);
    models.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(())
}

/// Returns the positions of a model's features, which stand for a mesh that is not available.
fn read_anchor_cloud(model: &StoredModel) -> Result<Option<Mesh>> {
    for (channel, _) in model.channels() {
        if let Some(anchors) = model.anchors_in(channel.name())? {
            let positions: Vec<_> = anchors.iter().map(|anchor| anchor.position).collect();
            return Ok(Mesh::from_points(&positions).ok());
        }
    }
    Ok(None)
}
