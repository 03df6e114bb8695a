//! Searching the components of assemblies by similarity.

use crate::archive::query::matches::Match;
use crate::components::{ComponentId, StoredAssembly, is_same_size, list_assemblies};
use crate::components::{
    compute_bounding_ball, create_placement, load_component_mesh, read_assembly,
};
use crate::database::Snapshot;
use crate::duplicates::Relation;
use crate::error::Result;
use crate::mesh::Mesh;
use crate::models::file_status::is_missing;
use crate::part_search::Placement;
use crate::search::Search;
use crate::storage::Scope;

/// The factor by which the ranking is lengthened while a filter leaves too few of its components.
const GROWTH_FACTOR: usize = 8;

/// A component that resembles the query, in one assembly.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ComponentMatch {
    /// The assembly's key.
    pub key: String,
    /// The path of names of the component's first instance.
    pub component: String,
    /// The number of its instances in the assembly.
    pub instance_count: usize,
    /// The similarity to the query, from 0 to 1.
    pub score: f64,
    /// The component's size over the query's; in declared units if both have one.
    pub size_ratio: Option<f64>,
    /// How the component relates to the query, if it is a verified copy.
    pub relation: Option<Relation>,
    /// For a verified copy, the largest distance between it and the aligned query, in the assembly's
    /// coordinates.
    pub max_deviation: Option<f64>,
    /// Whether the assembly's file no longer exists.
    pub is_missing: bool,
    id: ComponentId,
}

impl ComponentMatch {
    /// Returns the component's mesh, and the placement of each of its instances in the assembly.
    pub(crate) fn locate_instances(
        &self,
        snapshot: &Snapshot,
    ) -> Result<Option<(Mesh, Vec<Placement>)>> {
        let assembly = read_assembly(&snapshot.get_model(&self.key)?)?.unwrap_or_default();
        Ok(load_component_mesh(snapshot, self.id)?.map(|mesh| {
            let ball = compute_bounding_ball(&mesh);
            let occurrences = assembly.list_occurrences(self.id);
            (
                mesh,
                occurrences
                    .map(|occurrence| create_placement(occurrence.transform, ball))
                    .collect(),
            )
        }))
    }
}

/// Returns the best `search.k` uses of components in the assemblies that `search.filter` admits.
/// `rank_components` is a whole-model search, whose hits have the keys of internal models.
pub(in crate::archive) fn search_similar_components(
    snapshot: &Snapshot,
    search: &Search,
    rank_components: impl Fn(Snapshot, Search) -> Result<Vec<Match>>,
) -> Result<Vec<ComponentMatch>> {
    let assemblies = list_assemblies(snapshot, search.filter.as_ref())?;
    let components = snapshot.with_scope(Scope::Internal);
    let mut component_count = search.k.min(components.len());
    loop {
        let options = Search { k: component_count, filter: None, ..search.clone() };
        let ranking = rank_components(components.clone(), options)?;
        let mut matches = Vec::new();
        for hit in &ranking {
            let Some(id) = ComponentId::from_key(&hit.key) else { continue };
            for stored in assemblies.iter().filter(|stored| stored.has_part(id)) {
                if matches.len() < search.k {
                    matches.extend(list_uses(stored, id, hit)?);
                }
            }
        }
        let is_exhausted = ranking.len() < component_count || component_count == components.len();
        if matches.len() >= search.k || is_exhausted || assemblies.is_empty() {
            matches.truncate(search.k);
            return Ok(matches);
        }
        component_count = component_count.saturating_mul(GROWTH_FACTOR).min(components.len());
    }
}

/// Returns `hit` for each size at which an assembly has the component `id`.
fn list_uses(stored: &StoredAssembly, id: ComponentId, hit: &Match) -> Result<Vec<ComponentMatch>> {
    let assembly = stored.read_instances()?;
    let uses = assembly.count_by_scale(id).into_iter().map(|(first, instance_count)| {
        let scale = first.transform.scale;
        let size_ratio = hit.size_ratio.map(|ratio| ratio * scale);
        let relation = hit.relation.map(|relation| match relation {
            Relation::Mirrored | Relation::NearCopy => relation,
            _ if is_same_size(scale) => relation,
            _ if size_ratio.is_some_and(is_same_size) => Relation::SameShape,
            _ => Relation::Scaled,
        });
        ComponentMatch {
            key: stored.model.key().to_owned(),
            component: assembly.format_name_path(first.node_index),
            instance_count,
            score: hit.score,
            size_ratio,
            relation,
            max_deviation: hit.max_deviation.map(|deviation| deviation * scale),
            is_missing: is_missing(&stored.model),
            id,
        }
    });
    Ok(uses.collect())
}
