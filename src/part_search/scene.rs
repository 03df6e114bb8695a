//! Which models appear in a scan?
//!
//! The scan is split into clusters, and each is searched for as a part. A model that is found is
//! verified against the whole scan, and its points are then removed.

use std::collections::{BTreeMap, HashSet};

use glam::Vec3;

use super::coarse::{Aligner, Constraint};
use super::host::Host;
use super::library::Library;
use super::locator::{Locator, NORMAL_EFFORT, THOROUGH_EFFORT};
use super::outcome::{HostMatch, Outcome};
use super::results::{Placement, UnplacedReason};
use super::scan::{CLUSTER_CELL_SIZE, Scan};
use super::segmentation::bisect_cluster;
use super::verify::{Evidence, Grade};
use crate::error::Result;
use crate::geometry::{OrientedPoint, Residual, Similarity};
use crate::mesh::Mesh;

/// A larger scan is subsampled to this many points, apart from those of its supports.
const MAX_SCENE_SIZE: usize = 200_000;
/// In point spacings. A depth camera sees one object as several clusters that are this close.
const GROUP_CELL_SIZE: f32 = 2.0 * CLUSTER_CELL_SIZE;
/// A cluster with fewer points is not searched for.
const MIN_CLUSTER_SIZE: usize = 150;
/// Fewer points on a model do not tell it from others of a similar outline.
const MIN_DETECTION_SIZE: usize = 400;
/// The search ends after this many clusters in which nothing was found.
const MAX_FAILURE_COUNT: usize = 48;
/// A cluster in which nothing is found is split this many times.
const MAX_SPLIT_DEPTH: usize = 3;
/// Other objects may hide this fraction of an object's outline.
const MAX_OCCLUDED_OVERHANG: f32 = 0.4;
/// This fraction of a model is within [`SEEN_DISTANCE`] of its points, in the model's local units.
/// A scan of one side of a ball has 0.6.
const MIN_SEEN_FRACTION: f32 = 0.35;
const SEEN_DISTANCE: f32 = 0.2;
/// At most this fraction of a model lies behind a support.
const MAX_BURIED_FRACTION: f32 = 0.04;
/// The scan continues beyond at most this fraction of a model's outline, where other objects touch it.
const MAX_CONTACT_FRACTION: f32 = 0.2;
/// The points of a model on which the seen and the buried fraction are measured.
const MODEL_POINT_COUNT: usize = 256;

/// Some of the scan's points, to be searched for together.
struct Cluster {
    positions: Vec<Vec3>,
    /// The number of splits that led to it.
    depth: usize,
}

/// A model that was found, and the scan's points on it.
struct Detection {
    model_index: usize,
    grade: Grade,
    score: f64,
    placement: Placement,
    positions: Vec<Vec3>,
}

struct SceneSearch<'a> {
    scan: &'a Scan,
    library: &'a Library<'a>,
    /// The points that no detection explains.
    remaining: Vec<Vec3>,
    /// Whether any cluster has had enough shape to identify a model.
    has_shape: bool,
}

pub(super) fn search_scene(mesh: &Mesh, library: &Library<'_>) -> Result<Outcome> {
    let sample = (!mesh.is_point_cloud()).then(|| mesh.sample(MAX_SCENE_SIZE / 4, 0).positions);
    let vertices = sample.as_deref().unwrap_or(mesh.local_vertices());
    let layers = Scan::list_layers(vertices, Similarity::to_model(mesh), MAX_SCENE_SIZE);
    let Some(scan) = layers.iter().take_while(|scan| scan.is_certain()).last() else {
        return Ok(Outcome {
            unplaced_reason: Some(UnplacedReason::TooPlain),
            ..Outcome::default()
        });
    };
    let mut search =
        SceneSearch { scan, library, remaining: scan.positions.clone(), has_shape: false };
    let mut hosts = BTreeMap::<usize, Vec<Detection>>::new();
    for detection in search.detect_all()? {
        hosts.entry(detection.model_index).or_default().push(detection);
    }
    let hosts = hosts.into_iter().map(|(model_index, mut detections)| {
        detections.sort_by(|a, b| b.score.total_cmp(&a.score));
        let placements = detections.iter().map(|detection| detection.placement).collect();
        HostMatch { model_index, score: detections[0].score, placements }
    });
    let mut hosts: Vec<_> = hosts.collect();
    hosts.sort_by(|a, b| b.score.total_cmp(&a.score));
    let unplaced_reason = hosts.is_empty().then_some(if search.has_shape {
        UnplacedReason::Absent
    } else {
        UnplacedReason::TooPlain
    });
    Ok(Outcome { hosts, similar: Vec::new(), unplaced_reason })
}

impl SceneSearch<'_> {
    fn detect_all(&mut self) -> Result<Vec<Detection>> {
        let mut queue: Vec<_> = self.list_clusters(&self.remaining, GROUP_CELL_SIZE, 0).collect();
        let mut detections = Vec::new();
        let mut failure_count = 0;
        // Large clusters come first, since their models also explain small ones.
        while let Some(index) = (0..queue.len()).max_by_key(|&index| queue[index].positions.len())
            && failure_count < MAX_FAILURE_COUNT
        {
            let cluster = queue.swap_remove(index);
            log::debug!("searching a cluster of {} points", cluster.positions.len());
            let Some(detection) = self.detect(&cluster)? else {
                failure_count += 1;
                queue.extend(self.split_cluster(&cluster));
                continue;
            };
            let explained: HashSet<_> = detection
                .positions
                .iter()
                .map(|position| position.to_array().map(f32::to_bits))
                .collect();
            let is_unexplained =
                |position: &Vec3| !explained.contains(&position.to_array().map(f32::to_bits));
            self.remaining.retain(is_unexplained);
            // What is left of the clusters that the model overlaps may have fallen apart.
            let mut next_queue = Vec::new();
            for mut other in std::iter::once(cluster).chain(queue) {
                let old_length = other.positions.len();
                other.positions.retain(is_unexplained);
                if other.positions.len() == old_length {
                    next_queue.push(other);
                } else {
                    next_queue.extend(self.list_clusters(
                        &other.positions,
                        CLUSTER_CELL_SIZE,
                        other.depth,
                    ));
                }
            }
            queue = next_queue;
            detections.push(detection);
        }
        // An exact fit shows that the sensor is accurate.
        let grade = detections.iter().map(|detection| detection.grade).max();
        detections.retain(|detection| Some(detection.grade) == grade);
        Ok(detections)
    }

    fn list_clusters(
        &self,
        positions: &[Vec3],
        cell_size: f32,
        depth: usize,
    ) -> impl Iterator<Item = Cluster> + use<> {
        let clusters = self.scan.find_clusters(positions, cell_size).into_iter();
        clusters
            .filter(|positions| positions.len() >= MIN_CLUSTER_SIZE)
            .map(move |positions| Cluster { positions, depth })
    }

    /// Splits a cluster that may hold several objects: at its narrowest links, or else in half.
    fn split_cluster(&self, cluster: &Cluster) -> Vec<Cluster> {
        let Cluster { positions, depth } = cluster;
        let members: Vec<_> = self.list_clusters(positions, CLUSTER_CELL_SIZE, *depth).collect();
        if members.len() > 1 {
            return members;
        }
        if *depth == MAX_SPLIT_DEPTH || positions.len() < 4 * MIN_CLUSTER_SIZE {
            return Vec::new();
        }
        for cell_size in [0.67, 0.43].map(|factor| factor * CLUSTER_CELL_SIZE) {
            let parts: Vec<_> = self.list_clusters(positions, cell_size, depth + 1).collect();
            if parts.len() > 1 && 20 * parts[0].positions.len() < 19 * positions.len() {
                return parts;
            }
        }
        let halves = bisect_cluster(positions);
        halves
            .iter()
            .flat_map(|half| self.list_clusters(half, CLUSTER_CELL_SIZE, depth + 1))
            .collect()
    }

    fn detect(&mut self, cluster: &Cluster) -> Result<Option<Detection>> {
        let Some(probe) = self.scan.create_probe(&cluster.positions) else { return Ok(None) };
        let mut locator = Locator::new(&probe, self.library);
        // The cut edges of a split cluster are no shape of its own.
        if cluster.depth > 0 && probe.is_flat() && probe.is_convex() {
            return Ok(None);
        }
        self.has_shape |= cluster.depth == 0 && !locator.is_plain();
        locator.search_regions(NORMAL_EFFORT)?;
        if locator.get_grade() < Grade::Exact && cluster.depth == 0 {
            locator.search_regions(THOROUGH_EFFORT)?;
        }
        locator.drop_inferior_fits();
        if locator.placed.values().any(|placed| placed.fits[0].pose.is_mirrored()) {
            // This replaces a mirrored pose by a counterpart that fits as well.
            locator.find_all_occurrences()?;
        }
        let detections = locator.placed.values().filter_map(|placed| {
            let fit = &placed.fits[0];
            let pose = probe.to_local.inverse().then(&fit.pose);
            self.confirm(
                &placed.host,
                pose,
                fit.tolerance * probe.to_local.scale as f32,
                fit.constraint,
            )
        });
        let get_support =
            |detection: &Detection| detection.score * detection.positions.len() as f64;
        Ok(detections
            .max_by(|a, b| a.grade.cmp(&b.grade).then(get_support(a).total_cmp(&get_support(b)))))
    }

    /// Verifies a model against all the scan's points on it. `pose` and `tolerance` are in the
    /// scan's local coordinates.
    fn confirm(
        &self,
        host: &Host<'_>,
        pose: Similarity,
        tolerance: f32,
        constraint: Constraint,
    ) -> Option<Detection> {
        let surface = host.get_whole_surface()?;
        let select_points = |pose: &Similarity, tolerance: f32| {
            let nearby = self.remaining.iter().filter(|&&position| {
                pose.transform_point(position.into()).abs().max_element() < 1.1
            });
            let points: Vec<_> =
                nearby.map(|&position| OrientedPoint { position, normal: Vec3::X }).collect();
            let residuals = Residual::compute_all(&points, &surface, pose, 0.0);
            let inliers =
                points.iter().zip(residuals).filter(|(_, residual)| residual.distance < tolerance);
            inliers.map(|(point, _)| point.position).collect::<Vec<_>>()
        };
        let probe = self.scan.create_probe(&select_points(&pose, 2.0 * tolerance))?;
        let aligner = Aligner { probe: &probe, library: self.library, constraint };
        let fit = aligner.verify(host, probe.to_local.then(&pose), Evidence::Regions)?;
        let pose = probe.to_local.inverse().then(&fit.pose);
        let positions = select_points(
            &pose,
            (fit.tolerance * probe.to_local.scale as f32).max(self.scan.surface.spacing),
        );
        let samples = host.index.select_points(Vec3::ZERO, f32::INFINITY, MODEL_POINT_COUNT);
        let is_buried = |point: &&OrientedPoint| {
            self.scan
                .supports
                .iter()
                .any(|plane| plane.get_height(point.position) < -2.0 * plane.thickness - tolerance)
        };
        let buried_count =
            pose.inverse().transform_points(&samples).iter().filter(is_buried).count();
        let residuals =
            Residual::compute_all(&samples, probe.get_sample_surface()?, &fit.pose.inverse(), 0.0);
        let seen_count =
            residuals.iter().filter(|residual| residual.distance < SEEN_DISTANCE).count();
        let band_width = CLUSTER_CELL_SIZE * self.scan.surface.spacing;
        let [inner_count, outer_count] =
            [0.0, band_width].map(|margin| select_points(&pose, 2.0 * tolerance + margin).len());
        // The outline of a square of n points is 4 * sqrt(n) spacings long.
        let band_count = CLUSTER_CELL_SIZE * 4.0 * (positions.len() as f32).sqrt();
        let is_whole_object = fit.overhang < MAX_OCCLUDED_OVERHANG
            && ((outer_count - inner_count) as f32) < MAX_CONTACT_FRACTION * band_count
            && seen_count as f32 > MIN_SEEN_FRACTION * samples.len() as f32
            && buried_count as f32 <= MAX_BURIED_FRACTION * samples.len() as f32;
        if fit.grade == Grade::Rejected || !is_whole_object || positions.len() < MIN_DETECTION_SIZE
        {
            return None;
        }
        let model_index = host.model_index;
        let score = aligner.compute_score(&fit, model_index);
        Some(Detection {
            model_index,
            grade: fit.grade,
            score,
            placement: aligner.build_placement(&fit, model_index),
            positions,
        })
    }
}
