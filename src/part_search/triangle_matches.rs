//! Exact poses from triangles of equal shape.

use super::library::Library;
use super::triangles::{SHAPE_COUNT, ShapeMap, Triangle, sample_triangles};
use crate::geometry::Similarity;
use crate::mesh::Mesh;

/// A larger query is represented by a sample of its triangles.
const MAX_QUERY_TRIANGLES: usize = 1 << 16;
/// The triangles of the query, each of another shape, that are looked for under a pose.
const CHECKED_TRIANGLE_COUNT: usize = 32;
/// The first of those, which propose the poses.
const ANCHOR_COUNT: usize = 6;
/// A shape that a model has more often than this is too common to locate anything.
const MAX_OCCURRENCES: usize = 4096;
/// Corresponding triangles coincide within this fraction of their size, and of their distance from
/// the anchor. That covers the rounding of the anchor's corners.
const RELATIVE_TOLERANCE: f32 = 0.01;

/// The triangles of a query, in its local coordinates.
pub(super) struct QueryTriangles {
    /// The largest triangle of each shape.
    triangles: ShapeMap<Triangle>,
    /// One bit for each shape.
    shape_bits: Vec<u64>,
}

/// A pose, from the local coordinates of the query to those of a model.
pub(super) struct TrianglePose {
    pub pose: Similarity,
    /// The number of distinct shapes whose triangles coincide under it.
    pub shape_count: usize,
}

impl QueryTriangles {
    pub fn new(mesh: &Mesh) -> Self {
        let mut triangles = ShapeMap::<Triangle>::default();
        let mut shape_bits = vec![0; SHAPE_COUNT / 64];
        let sample = if mesh.triangles().len() > MAX_QUERY_TRIANGLES {
            sample_triangles(mesh, MAX_QUERY_TRIANGLES)
        } else {
            mesh.triangle_vertices().filter_map(Triangle::new).collect()
        };
        for triangle in sample {
            shape_bits[triangle.shape as usize / 64] |= 1 << (triangle.shape % 64);
            let largest = triangles.entry(triangle.shape).or_insert(triangle);
            if triangle.frame.size > largest.frame.size {
                *largest = triangle;
            }
        }
        Self { triangles, shape_bits }
    }

    fn has_shape(&self, shape: u32) -> bool {
        self.shape_bits.get(shape as usize / 64).is_some_and(|bits| bits >> (shape % 64) & 1 == 1)
    }

    /// Returns the models that share shapes with the query, each with its evidence, best first.
    pub fn rank_models(&self, library: &Library<'_>) -> Vec<(usize, f32)> {
        let mut model_counts = ShapeMap::<u32>::default();
        let mut matches = Vec::new();
        for (model_index, model) in library.models.iter().enumerate() {
            for shape in model.index.triangle_shapes.iter().copied().map(u32::from_le_bytes) {
                if self.has_shape(shape) {
                    *model_counts.entry(shape).or_default() += 1;
                    matches.push((model_index, shape));
                }
            }
        }
        let ranking = matches.chunk_by(|a, b| a.0 == b.0).map(|shared| {
            let weights =
                shared.iter().map(|(_, shape)| (model_counts[shape] as f32).sqrt().recip());
            (shared[0].0, weights.sum::<f32>())
        });
        let mut ranking: Vec<_> = ranking.collect();
        ranking.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranking
    }

    /// Returns the poses under which triangles of two or more shapes coincide with those of `mesh`.
    pub fn find_poses(&self, mesh: &Mesh) -> Vec<TrianglePose> {
        let mut occurrences = ShapeMap::<Vec<Triangle>>::default();
        for triangle in mesh.triangle_vertices().filter_map(Triangle::new) {
            if self.has_shape(triangle.shape) {
                occurrences.entry(triangle.shape).or_default().push(triangle);
            }
        }
        occurrences.retain(|_, triangles| triangles.len() <= MAX_OCCURRENCES);
        // Chance matches have any scale, and true ones share theirs.
        let get_scale_bin = |shape: &u32, target: &Triangle| {
            ((target.frame.size / self.triangles[shape].frame.size).ln() / RELATIVE_TOLERANCE)
                .round() as i32
        };
        let mut bins: Vec<_> =
            occurrences.iter().map(|(shape, targets)| get_scale_bin(shape, &targets[0])).collect();
        bins.sort_unstable();
        if let Some(mode) = bins
            .chunk_by(PartialEq::eq)
            .max_by_key(|run| run.len())
            .filter(|run| run.len() >= ANCHOR_COUNT)
        {
            occurrences.retain(|shape, targets| {
                targets.iter().any(|target| get_scale_bin(shape, target).abs_diff(mode[0]) <= 1)
            });
        }
        // Large triangles give precise poses, and rare ones give few.
        let mut checked: Vec<_> = occurrences
            .iter_mut()
            .map(|(shape, targets)| (self.triangles[shape], targets))
            .collect();
        let get_priority = |(source, targets): &(Triangle, &mut Vec<Triangle>)| {
            source.frame.size / targets.len() as f32
        };
        checked.sort_by(|a, b| {
            get_priority(b).total_cmp(&get_priority(a)).then(a.0.shape.cmp(&b.0.shape))
        });
        checked.truncate(CHECKED_TRIANGLE_COUNT);
        for (_, targets) in &mut checked {
            targets.sort_by(|a, b| a.frame.center.x.total_cmp(&b.frame.center.x));
        }

        let mut poses = Vec::new();
        for (anchor, targets) in checked.iter().take(ANCHOR_COUNT) {
            // A triangle cannot tell a pose from its mirror image, nor an isosceles one its two ends.
            for (target, axis_mask) in
                targets.iter().flat_map(|target| [0, 4, 1, 5].map(|mask| (target, mask)))
            {
                let pose = anchor.frame.compute_pose(&target.frame, axis_mask);
                let matching = checked
                    .iter()
                    .filter(|(source, targets)| has_counterpart(source, anchor, &pose, targets));
                let shape_count = matching.count();
                if shape_count >= 2 {
                    poses.push(TrianglePose { pose, shape_count });
                }
            }
        }
        poses
    }
}

/// Returns whether `pose` maps `source` onto one of `targets`, which are sorted along x.
fn has_counterpart(
    source: &Triangle,
    anchor: &Triangle,
    pose: &Similarity,
    targets: &[Triangle],
) -> bool {
    let center = pose.transform_point(source.frame.center.into()).as_vec3();
    let scale = pose.scale as f32;
    let lever_arm = source.frame.center.distance(anchor.frame.center);
    let tolerance = RELATIVE_TOLERANCE * scale * (source.frame.size + lever_arm);
    let start = targets.partition_point(|target| target.frame.center.x < center.x - tolerance);
    let mut nearby =
        targets[start..].iter().take_while(|target| target.frame.center.x < center.x + tolerance);
    nearby.any(|target| {
        target.frame.center.distance(center) < tolerance
            && (target.frame.size / (scale * source.frame.size) - 1.0).abs() < RELATIVE_TOLERANCE
    })
}
