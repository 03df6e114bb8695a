//! Finding every occurrence of a whole part. The stored proportions select the candidates, and the
//! two surfaces must then coincide in both directions.

use std::collections::{BTreeMap, HashMap};

use glam::Vec3;
use rayon::prelude::*;

use super::assembly::{Assembly, ComponentId, Group};
use super::bodies::WeldedSurface;
use super::radial_profile::RadialProfile;
use super::store::{StoredAssembly, load_component_mesh};
use crate::database::Snapshot;
use crate::duplicates::{Aligner, Alignment, Form};
use crate::error::Result;
use crate::geometry::{Moments, Similarity};
use crate::mesh::Mesh;
use crate::models::file_status::is_missing;
use crate::models::meshes::{compute_unit_ratio, get_metres_per_unit};
use crate::part_search::{BallRegion, Instance, PartHit, Placement};
use crate::search::Search;

/// The score of a match within the query's noise. An exact one scores 1.
const APPROXIMATE_SCORE: f64 = 0.99;
/// The factor on the score of an assembly that has the part only scaled or mirrored.
const TRANSFORMED_SCORE_FACTOR: f64 = 0.9999;
/// Coarse tessellation and the sampling of a point cloud change a fitted scale by less than this.
const MAX_SAME_SIZE_ERROR: f64 = 0.01;
/// Sampling and resampling change the logarithms of the proportions by less than this.
const MAX_APPROXIMATE_DISTANCE: f64 = 0.1;
/// Noise and rounded edges change the logarithm of a mesh's area by less than this.
const MAX_AREA_DISTANCE: f64 = 0.2;
/// The shapes, the most similar first, that are aligned approximately.
const MAX_APPROXIMATE_CANDIDATES: usize = 24;
/// Two groups are one shape if their members agree within this fraction of the RMS radius.
const GROUP_TOLERANCE: f64 = 1e-4;

/// Returns whether a ratio of sizes is 1 within the precision of an alignment.
pub(crate) fn is_same_size(scale: f64) -> bool {
    scale.ln().abs() <= MAX_SAME_SIZE_ERROR
}

/// A search for a whole part among `assemblies`.
pub(crate) struct WholePartQuery<'a> {
    pub snapshot: &'a Snapshot,
    pub assemblies: &'a [StoredAssembly],
    pub mesh: &'a Mesh,
    pub search: &'a Search,
    pub same_scale: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Precision {
    Exact,
    Approximate,
}

/// Components, each with its pose. A single component has the identity.
type PosedComponents = Vec<(ComponentId, Similarity)>;

/// A distinct shape that may be the query.
struct Candidate {
    shape: PosedComponents,
    form: Form,
    uses: Vec<CandidateUse>,
}

#[derive(Clone, Copy)]
struct CandidateUse {
    assembly_index: usize,
    /// For a group: its node, and the transform from the candidate's shape to the assembly.
    group: Option<(usize, Similarity)>,
}

/// A verified use of a candidate, whose first component is `id`.
struct Match {
    id: ComponentId,
    group: Option<(usize, Similarity)>,
    alignment: Alignment,
}

impl WholePartQuery<'_> {
    /// Returns the best assemblies that have the query as a part or a group, with all its
    /// occurrences. Returns `None` if no assembly has it at any size.
    pub fn run(&self) -> Result<Option<Vec<PartHit>>> {
        let form = Form::compute(self.mesh);
        for precision in [Precision::Exact, Precision::Approximate] {
            let mut candidates = self.collect_candidates(form, precision)?;
            if precision == Precision::Approximate && !candidates.is_empty() {
                candidates = self.select_by_radial_profile(candidates)?;
            }
            if candidates.is_empty() {
                continue;
            }
            let Some(aligner) = Aligner::new(self.mesh, form) else { break };
            let alignments = candidates.par_iter().with_max_len(1).map(|candidate| {
                Ok(self.build_mesh(&candidate.shape)?.and_then(|mesh| {
                    // A group's stored form is an estimate.
                    let form = if candidate.shape.len() > 1 {
                        Form::compute(&mesh)
                    } else {
                        candidate.form
                    };
                    match precision {
                        Precision::Exact => aligner.align_copy(&mesh, form),
                        Precision::Approximate => aligner.align_approximately(&mesh, form),
                    }
                }))
            });
            let alignments = alignments.collect::<Result<Vec<_>>>()?;
            log::debug!(
                "{} of {} components and groups match the whole query",
                alignments.iter().flatten().count(),
                alignments.len()
            );
            let mut matches = BTreeMap::<usize, Vec<Match>>::new();
            for (candidate, alignment) in candidates.iter().zip(alignments) {
                let Some(alignment) = alignment else { continue };
                for &CandidateUse { assembly_index, group } in &candidate.uses {
                    let id = candidate.shape[0].0;
                    matches.entry(assembly_index).or_default().push(Match { id, group, alignment });
                }
            }
            if !matches.is_empty() {
                return self.build_hits(matches, precision).map(Some);
            }
        }
        Ok(None)
    }

    fn select_by_radial_profile(&self, candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
        let profile = RadialProfile::compute(self.mesh);
        let selected = candidates.into_par_iter().map(|candidate| {
            let mesh = self.build_mesh(&candidate.shape)?;
            Ok(mesh
                .is_some_and(|mesh| profile.matches(&RadialProfile::compute(&mesh)))
                .then_some(candidate))
        });
        selected.filter_map(Result::transpose).collect()
    }

    fn collect_candidates(&self, form: Form, precision: Precision) -> Result<Vec<Candidate>> {
        let is_point_cloud = self.mesh.is_point_cloud();
        if is_point_cloud && precision == Precision::Exact {
            return Ok(Vec::new());
        }
        let is_candidate = |other: &Form| match precision {
            Precision::Exact => form.is_near(other) && form.matches_proportions(other),
            Precision::Approximate => {
                form.compute_spread_distance(other) <= MAX_APPROXIMATE_DISTANCE
                    && (is_point_cloud || form.compute_distance(other) <= MAX_AREA_DISTANCE)
            }
        };
        let mut candidates = Vec::<Candidate>::new();
        let mut indices_by_ids = HashMap::<Vec<ComponentId>, Vec<usize>>::new();
        let mut add_use =
            |shape: PosedComponents, form: Form, assembly_index, node_index: Option<usize>| {
                let indices = indices_by_ids
                    .entry(shape.iter().map(|member| member.0).collect())
                    .or_default();
                let known = indices.iter().find_map(|&index| {
                    Some((index, match_shapes(&candidates[index].shape, &shape, form.length)?))
                });
                let (index, transform) = known.unwrap_or_else(|| {
                    indices.push(candidates.len());
                    candidates.push(Candidate { shape, form, uses: Vec::new() });
                    (candidates.len() - 1, Similarity::IDENTITY)
                });
                let group = node_index.map(|node_index| (node_index, transform));
                candidates[index].uses.push(CandidateUse { assembly_index, group });
            };
        for (assembly_index, stored) in self.assemblies.iter().enumerate() {
            for part in stored.summary.parts.iter().filter(|part| is_candidate(&part.form)) {
                add_use(vec![(part.id, Similarity::IDENTITY)], part.form, assembly_index, None);
            }
            if stored.summary.group_forms.iter().any(is_candidate) {
                let assembly = stored.read_instances()?;
                for group in assembly.groups.iter().filter(|group| is_candidate(&group.form)) {
                    add_use(
                        get_shape(&assembly, group),
                        group.form,
                        assembly_index,
                        Some(group.node_index),
                    );
                }
            }
        }
        if precision == Precision::Approximate {
            // Of a family of similar parts, those of the query's size come first.
            let compute_distance = |candidate: &Candidate| {
                let size_error = (candidate.form.length / form.length).ln().abs();
                form.compute_spread_distance(&candidate.form)
                    + size_error.min(MAX_APPROXIMATE_DISTANCE)
            };
            candidates.sort_by(|a, b| compute_distance(a).total_cmp(&compute_distance(b)));
            candidates.truncate(MAX_APPROXIMATE_CANDIDATES);
        }
        Ok(candidates)
    }

    /// Returns `None` if a component is absent.
    fn build_mesh(&self, shape: &PosedComponents) -> Result<Option<Mesh>> {
        if let [(id, _)] = shape[..] {
            return load_component_mesh(self.snapshot, id);
        }
        let mut surface = WeldedSurface::default();
        for (id, transform) in shape {
            let Some(mesh) = load_component_mesh(self.snapshot, *id)? else { return Ok(None) };
            surface.append_mesh(&mesh, |point| transform.transform_point(point));
        }
        Ok(surface.to_mesh())
    }

    /// Reads the instances of assemblies, in key order, until `k` have the highest possible score.
    fn build_hits(
        &self,
        matches: BTreeMap<usize, Vec<Match>>,
        precision: Precision,
    ) -> Result<Vec<PartHit>> {
        let max_score = if precision == Precision::Exact { 1.0 } else { APPROXIMATE_SCORE };
        let ball = compute_bounding_ball(self.mesh);
        let mut hits = Vec::new();
        let mut best_count = 0;
        for (assembly_index, matches) in matches {
            if best_count >= self.search.k {
                break;
            }
            let stored = &self.assemblies[assembly_index];
            let instances = self.list_instances(stored, &matches, ball)?;
            let Some(&Instance { placement, .. }) = instances.first() else { continue };
            let is_unchanged = is_same_size(placement.scale) && !placement.mirrored;
            best_count += usize::from(is_unchanged);
            hits.push(PartHit {
                key: stored.model.key().to_owned(),
                score: if is_unchanged { max_score } else { max_score * TRANSFORMED_SCORE_FACTOR },
                placed: true,
                placement: Some(placement),
                instances,
                region: Some(placement.region()),
                is_missing: is_missing(&stored.model),
            });
        }
        Ok(hits)
    }

    /// If the assembly has the part at the query's size, its scaled copies are other parts, and are
    /// omitted. Mirror images come last.
    fn list_instances(
        &self,
        stored: &StoredAssembly,
        matches: &[Match],
        ball: BallRegion,
    ) -> Result<Vec<Instance>> {
        let assembly = stored.read_instances()?;
        let model_unit = get_metres_per_unit(stored.model.attributes());
        let unit_ratio = compute_unit_ratio(self.mesh.metres_per_unit(), model_unit);
        let mut instances = Vec::new();
        for Match { id, group, alignment } in matches {
            let occurrences = assembly.list_occurrences(*id).filter(|_| group.is_none());
            let poses = occurrences.map(|occurrence| (occurrence.node_index, occurrence.transform));
            for (node_index, pose) in poses.chain(*group) {
                let transform = alignment.transform.then(&pose);
                let placement = Placement {
                    scale: transform.scale / unit_ratio,
                    max_deviation: alignment.max_deviation * pose.scale,
                    ..create_placement(transform, ball)
                };
                let name_path = assembly.format_name_path(node_index);
                instances.push(Instance {
                    placement,
                    component: Some(name_path).filter(|path| !path.is_empty()),
                });
            }
        }
        let has_query_size = |instance: &Instance| is_same_size(instance.placement.scale);
        if self.same_scale || instances.iter().any(has_query_size) {
            instances.retain(has_query_size);
        }
        instances.sort_by(|a, b| {
            let by_handedness = a.placement.mirrored.cmp(&b.placement.mirrored);
            by_handedness.then(a.placement.max_deviation.total_cmp(&b.placement.max_deviation))
        });
        Ok(instances)
    }
}

fn get_shape(assembly: &Assembly, group: &Group) -> PosedComponents {
    let occurrences = group.members.iter().map(|&member| &assembly.occurrences[member as usize]);
    occurrences
        .map(|occurrence| (assembly.parts[occurrence.part_index].id, occurrence.transform))
        .collect()
}

/// Returns the transform that maps each member of `source` to the same member of `target`, if there
/// is one. `radius` is the RMS radius of `target`.
fn match_shapes(
    source: &PosedComponents,
    target: &PosedComponents,
    radius: f64,
) -> Option<Similarity> {
    let transform = source[0].1.inverse().then(&target[0].1);
    let is_match = source.iter().zip(target).all(|((_, source_pose), (_, target_pose))| {
        let pose = source_pose.then(&transform);
        let linear_error = pose.rotation * (pose.scale / target_pose.scale) - target_pose.rotation;
        linear_error.to_cols_array().iter().all(|error| error.abs() <= GROUP_TOLERANCE)
            && pose.translation.distance(target_pose.translation) <= GROUP_TOLERANCE * radius
    });
    is_match.then_some(transform)
}

/// Returns the centroid of `mesh` and its largest distance from a vertex, in model coordinates.
pub(crate) fn compute_bounding_ball(mesh: &Mesh) -> BallRegion {
    let center = Moments::compute(mesh).center;
    let distances = mesh.local_vertices().iter().map(|&vertex| center.distance(Vec3::from(vertex)));
    let radius = f64::from(distances.fold(0.0, f32::max)) * mesh.scale();
    BallRegion { center: mesh.to_model(center.into()), radius }
}

/// Returns the exact placement by `transform` of a whole surface that lies within `ball`.
pub(crate) fn create_placement(transform: Similarity, ball: BallRegion) -> Placement {
    Placement {
        transform: transform.to_matrix(),
        scale: transform.scale,
        mirrored: transform.is_mirrored(),
        coverage: 1.0,
        max_deviation: 0.0,
        center: transform.transform_point(ball.center.into()).into(),
        radius: ball.radius * transform.scale,
    }
}
