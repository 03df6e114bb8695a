//! The sets of occurrences that a whole-part query may consist of: the nodes of the hierarchy, and
//! clusters of bodies that lie closer to one another than to the rest.

use std::collections::HashSet;

use glam::{DMat3, DVec3};

use super::assembly::{Assembly, Group};
use super::bodies::Bounds;
use crate::duplicates::Form;
use crate::geometry::{Moments, Similarity};
use crate::mesh::{Mesh, list_ancestors};

/// Clustering sorts all pairs of occurrences.
pub(super) const MAX_CLUSTERED_COUNT: usize = 1000;
/// A cluster is a group if its distance to the rest is this many times the widest gap inside it.
const MIN_SEPARATION_RATIO: f64 = 1.2;
/// A group's mesh is built to compare it with a query.
const MAX_GROUP_TRIANGLE_COUNT: usize = 2_000_000;

/// The area, the centroid and the covariance of a surface, in model coordinates.
#[derive(Clone, Copy)]
struct SurfaceMoments {
    area: f64,
    center: DVec3,
    covariance: DMat3,
}

impl SurfaceMoments {
    fn compute(mesh: &Mesh) -> Self {
        let Moments { center, axes, standard_deviations } = Moments::compute(mesh);
        let scaled_axes =
            axes.as_dmat3() * DMat3::from_diagonal(standard_deviations * mesh.scale());
        Self {
            area: mesh.area(),
            center: mesh.to_model(center.into()).into(),
            covariance: scaled_axes * scaled_axes.transpose(),
        }
    }

    fn transform(self, transform: &Similarity) -> Self {
        let matrix = transform.rotation * transform.scale;
        Self {
            area: self.area * transform.scale.powi(2),
            center: transform.transform_point(self.center),
            covariance: matrix * self.covariance * matrix.transpose(),
        }
    }

    /// Combines two surfaces by the parallel axis theorem.
    fn combine(self, other: Self) -> Self {
        let area = self.area + other.area;
        let weight = other.area / area;
        let offset = other.center - self.center;
        let offset_product =
            DMat3::from_cols(offset * offset.x, offset * offset.y, offset * offset.z);
        Self {
            area,
            center: self.center + weight * offset,
            covariance: self.covariance * (1.0 - weight)
                + other.covariance * weight
                + offset_product * (weight * (1.0 - weight)),
        }
    }
}

/// Returns the groups of `assembly`, whose parts are `meshes`. `bounds` are those of each
/// occurrence, or empty if there are over [`MAX_CLUSTERED_COUNT`].
pub(super) fn find_groups(
    assembly: &Assembly,
    meshes: &[impl AsRef<Mesh>],
    bounds: &[Bounds],
) -> Vec<Group> {
    let occurrences = &assembly.occurrences;
    let mut node_members = vec![Vec::new(); assembly.nodes.len()];
    let mut node_triangle_counts = vec![0; assembly.nodes.len()];
    let count_triangles =
        |member: u32| meshes[occurrences[member as usize].part_index].as_ref().triangles().len();
    for (occurrence, member) in occurrences.iter().zip(0..) {
        for node_index in list_ancestors(&assembly.nodes, occurrence.node_index) {
            // The ancestors of a node that is too large are too large as well.
            if node_triangle_counts[node_index] > MAX_GROUP_TRIANGLE_COUNT {
                node_members[node_index] = Vec::new();
                continue;
            }
            node_triangle_counts[node_index] += count_triangles(member);
            node_members[node_index].push(member);
        }
    }
    let clusters = find_clusters(bounds).into_iter();
    let clusters = clusters.map(|members| (occurrences[members[0] as usize].node_index, members));
    let mut member_sets: Vec<_> = node_members.into_iter().enumerate().chain(clusters).collect();
    let mut visited = HashSet::new();
    member_sets.retain(|(_, members)| {
        members.len() > 1
            && members.iter().copied().map(count_triangles).sum::<usize>()
                <= MAX_GROUP_TRIANGLE_COUNT
            && visited.insert(members.clone())
    });

    let moments: Vec<_> =
        meshes.iter().map(|mesh| SurfaceMoments::compute(mesh.as_ref())).collect();
    let groups = member_sets.into_iter().filter_map(|(node_index, members)| {
        let occurrences = members.iter().map(|&member| &occurrences[member as usize]);
        let total = occurrences
            .clone()
            .map(|occurrence| moments[occurrence.part_index].transform(&occurrence.transform))
            .reduce(SurfaceMoments::combine)?;
        let part_forms = occurrences.map(|occurrence| assembly.parts[occurrence.part_index].form);
        let form = Form::from_union(total.covariance, total.area, part_forms);
        Some(Group { form, node_index, members })
    });
    groups.collect()
}

/// Returns the well-separated clusters of single-linkage clustering, and the set of all `bounds`.
fn find_clusters(bounds: &[Bounds]) -> Vec<Vec<u32>> {
    let pairs = (0..bounds.len()).flat_map(|first| (0..first).map(move |second| (first, second)));
    let mut links: Vec<_> = pairs
        .map(|(first, second)| (bounds[first].compute_gap(&bounds[second]), first, second))
        .collect();
    links.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut labels: Vec<usize> = (0..bounds.len()).collect();
    let mut widest_gaps = vec![0.0; bounds.len()];
    let mut clusters = Vec::new();
    for (gap, first, second) in links {
        let [kept_label, merged_label] = [labels[first], labels[second]];
        if kept_label == merged_label {
            continue;
        }
        for label in [kept_label, merged_label] {
            if gap > MIN_SEPARATION_RATIO * widest_gaps[label] {
                let members = labels.iter().zip(0..).filter(|&(&other, _)| other == label);
                clusters.push(members.map(|(_, member)| member).collect());
            }
        }
        labels
            .iter_mut()
            .filter(|label| **label == merged_label)
            .for_each(|label| *label = kept_label);
        widest_gaps[kept_label] = gap;
    }
    clusters.extend((!bounds.is_empty()).then(|| (0..bounds.len() as u32).collect()));
    clusters
}
