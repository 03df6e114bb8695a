//! Part search in an archive that has assemblies.
//!
//! A whole part is looked up among the components. Any other query is registered on files and
//! components alike, and a hit on a component is reported for each of its occurrences.

use std::collections::{BTreeMap, HashMap};

use glam::{DMat4, DVec3};

use crate::components::{
    Assembly, ComponentId, HAS_PART_INDEX, INSTANCE_COUNT, IS_COMPONENT, Occurrence,
};
use crate::components::{StoredAssembly, VariantTest, WholePartQuery};
use crate::components::{list_assemblies, load_component_mesh};
use crate::database::Snapshot;
use crate::error::Result;
use crate::models::file_status::is_missing;
use crate::models::meshes::{compute_unit_ratio, get_metres_per_unit, try_load_mesh};
use crate::part_search::{Instance, PartHit, PartQuery, PartResults, Placement};
use crate::search::{Comparison, Filter, Search};
use crate::storage::Scope;

/// A fragment determines its scale less precisely than a whole part does.
const MAX_FRAGMENT_SCALE_ERROR: f64 = 0.05;

/// Registers a query on the models of a snapshot.
type Register<'a> = &'a dyn Fn(&Snapshot, PartQuery<'_>) -> Result<PartResults>;

struct AssemblySearch<'a> {
    snapshot: &'a Snapshot,
    assemblies: Vec<StoredAssembly>,
    query: PartQuery<'a>,
    register: Register<'a>,
    /// Whether the archive has the channel that `register` needs.
    can_register: bool,
    variant_test: VariantTest<'a>,
}

pub(in crate::archive) fn search_part_with_components(
    snapshot: &Snapshot,
    query: PartQuery<'_>,
    register: Register<'_>,
    can_register: bool,
) -> Result<PartResults> {
    let assemblies = list_assemblies(snapshot, query.search.filter.as_ref())?;
    if assemblies.is_empty() {
        return register(snapshot, query);
    }
    let PartQuery { mesh, search, same_scale, .. } = query;
    let whole_part = WholePartQuery { snapshot, assemblies: &assemblies, mesh, search, same_scale };
    let assembly_hits = whole_part.run()?;
    let variant_test = VariantTest::new(mesh);
    let assembly_search =
        AssemblySearch { snapshot, assemblies, query, register, can_register, variant_test };
    match assembly_hits {
        Some(hits) => assembly_search.add_single_part_hits(hits),
        None => assembly_search.search_fragment(),
    }
}

impl AssemblySearch<'_> {
    fn register_on(&self, scope: Scope, filter: Filter) -> Result<PartResults> {
        let search = Search { filter: Some(filter), ..self.query.search.clone() };
        (self.register)(
            &self.snapshot.with_scope(scope),
            PartQuery { search: &search, ..self.query },
        )
    }

    /// Adds to `hits` those on the models that are not assemblies, for a query that is a whole part.
    fn add_single_part_hits(&self, mut hits: Vec<PartHit>) -> Result<PartResults> {
        let is_single_part =
            Filter::compare(INSTANCE_COUNT, Comparison::GreaterOrEqual, 1.0).negated()?;
        let filter =
            Filter::all([is_single_part].into_iter().chain(self.query.search.filter.clone()))?;
        if self.can_register && self.snapshot.any_matches(&filter)? {
            for mut hit in self.register_on(Scope::Public, filter)?.hits {
                if hit.placed
                    && self.variant_test.may_be_whole()
                    && let Ok(mesh) = try_load_mesh(&self.snapshot.get_model(&hit.key)?)?
                {
                    self.variant_test.reject_variants(&mut hit, &mesh);
                }
                hits.push(hit);
            }
        }
        Ok(PartResults { hits, unplaced_reason: None })
    }

    fn search_fragment(&self) -> Result<PartResults> {
        let is_file = Filter::has(IS_COMPONENT).negated()?;
        let files = Filter::all([is_file].into_iter().chain(self.query.search.filter.clone()))?;
        let results =
            self.register_on(Scope::All, Filter::any([files, Filter::has(HAS_PART_INDEX)])?)?;
        let mut file_hits = BTreeMap::new();
        let mut component_hits = Vec::new();
        for mut hit in results.hits {
            let Some(id) = ComponentId::from_key(&hit.key) else {
                file_hits.insert(hit.key.clone(), hit);
                continue;
            };
            if hit.placed
                && self.variant_test.may_be_whole()
                && let Some(mesh) = load_component_mesh(self.snapshot, id)?
            {
                self.variant_test.reject_variants(&mut hit, &mesh);
            }
            if !hit.instances.is_empty() {
                component_hits.push((id, hit));
            }
        }
        let mut hits = Vec::new();
        for stored in self.select_assemblies(&file_hits, &component_hits) {
            let own_hit = file_hits.remove(stored.model.key());
            hits.extend(self.build_assembly_hit(stored, own_hit, &component_hits)?);
        }
        hits.extend(file_hits.into_values());
        Ok(PartResults { hits, ..results })
    }

    /// Returns the assemblies that have a hit of their own, and the `k` with the best components.
    fn select_assemblies(
        &self,
        file_hits: &BTreeMap<String, PartHit>,
        component_hits: &[(ComponentId, PartHit)],
    ) -> Vec<&StoredAssembly> {
        let ranks: HashMap<_, _> = component_hits.iter().map(|(id, _)| *id).zip(1..).collect();
        let ranked = self.assemblies.iter().filter_map(|stored| {
            let has_own_hit = file_hits.get(stored.model.key()).is_some_and(|hit| hit.placed);
            let part_ranks =
                stored.summary.parts.iter().filter_map(|part| ranks.get(&part.id).copied());
            Some((part_ranks.chain(has_own_hit.then_some(0usize)).min()?, stored))
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        let own_hit_count = ranked.partition_point(|&(rank, _)| rank == 0);
        let count = own_hit_count.saturating_add(self.query.search.k);
        ranked.into_iter().take(count).map(|(_, stored)| stored).collect()
    }

    /// Combines the hits on an assembly's components with `own_hit`, the one on its whole surface.
    fn build_assembly_hit(
        &self,
        stored: &StoredAssembly,
        own_hit: Option<PartHit>,
        component_hits: &[(ComponentId, PartHit)],
    ) -> Result<Option<PartHit>> {
        let assembly = stored.read_instances()?;
        let model_unit = get_metres_per_unit(stored.model.attributes());
        let unit_ratio = compute_unit_ratio(self.query.mesh.metres_per_unit(), model_unit);
        let mut scored_instances = Vec::new();
        for (id, hit) in component_hits.iter().filter(|(id, _)| stored.has_part(*id)) {
            for occurrence in assembly.list_occurrences(*id) {
                let name_path = assembly.format_name_path(occurrence.node_index);
                let placements = hit.instances.iter().map(|instance| {
                    transform_placement(instance.placement, occurrence, unit_ratio)
                });
                let placements = placements.filter(|placement| {
                    !self.query.same_scale || placement.scale.ln().abs() <= MAX_FRAGMENT_SCALE_ERROR
                });
                let component = Some(name_path).filter(|path| !path.is_empty());
                scored_instances.extend(placements.map(|placement| {
                    (hit.score, Instance { placement, component: component.clone() })
                }));
            }
        }
        let component_instance_count = scored_instances.len();
        for (score, instance) in own_hit
            .iter()
            .flat_map(|hit| hit.instances.iter().map(|instance| (hit.score, instance)))
        {
            let placement = instance.placement;
            let is_known = scored_instances[..component_instance_count].iter().any(|(_, known)| {
                DVec3::from(known.placement.center).distance(placement.center.into())
                    < placement.radius
            });
            if !is_known && !self.is_variant_in(&assembly, placement)? {
                scored_instances.push((score, instance.clone()));
            }
        }
        scored_instances.sort_by(|a, b| b.0.total_cmp(&a.0));
        let Some(&(score, Instance { placement, .. })) = scored_instances.first() else {
            return Ok(own_hit.map(|mut hit| {
                hit.retain_instances(|_| false);
                hit
            }));
        };
        Ok(Some(PartHit {
            key: stored.model.key().to_owned(),
            score,
            placed: true,
            placement: Some(placement),
            instances: scored_instances.into_iter().map(|(_, instance)| instance).collect(),
            region: Some(placement.region()),
            is_missing: is_missing(&stored.model),
        }))
    }

    /// Returns whether `placement` puts the query on a part of `assembly` that is a variant of it.
    fn is_variant_in(&self, assembly: &Assembly, placement: Placement) -> Result<bool> {
        let test = &self.variant_test;
        if !test.may_be_whole() {
            return Ok(false);
        }
        for part in &assembly.parts {
            let mut mesh = None;
            for occurrence in assembly.list_occurrences(part.id) {
                let transform = DMat4::from(occurrence.transform.inverse()) * placement.to_matrix();
                if !test.has_comparable_size(transform.x_axis.length(), part.form.length) {
                    continue;
                }
                if mesh.is_none() {
                    mesh = load_component_mesh(self.snapshot, part.id)?;
                }
                if mesh.as_ref().is_some_and(|mesh| {
                    test.lies_on(mesh, transform) && test.is_variant_of(mesh, transform)
                }) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Converts a placement on a component to one on the assembly that has `occurrence`.
fn transform_placement(
    placement: Placement,
    occurrence: &Occurrence,
    unit_ratio: f64,
) -> Placement {
    let pose = occurrence.transform;
    let matrix = DMat4::from(pose) * placement.to_matrix();
    Placement {
        transform: matrix.transpose().to_cols_array_2d(),
        scale: matrix.x_axis.length() / unit_ratio,
        max_deviation: placement.max_deviation * pose.scale,
        center: pose.transform_point(placement.center.into()).into(),
        radius: placement.radius * pose.scale,
        ..placement
    }
}
