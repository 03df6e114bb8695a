//! A point cloud query, and the surfaces in it that may be the object.

use glam::Vec3;

use super::probe::Probe;
use super::segmentation::{SupportPlane, find_clusters};
use crate::geometry::{CloudSurface, Similarity, find_quantile, subsample_positions};

/// A larger cloud is subsampled: more points add time and no accuracy.
pub(super) const MAX_POOL_SIZE: usize = 12_000;
/// The points of a probe whose normals are estimated.
const MAX_SURFACE_POINTS: usize = 4096;
/// The planes that are removed at most: a floor and two walls.
const MAX_SUPPORT_COUNT: usize = 3;
/// The points in which planes are looked for.
const PLANE_POINT_COUNT: usize = 1024;
/// In point spacings. A sensor samples a steep surface this sparsely.
pub(super) const CLUSTER_CELL_SIZE: f32 = 3.0;

/// A cloud, or what remains of it without some planes. Positions are in its local coordinates.
pub(super) struct Scan {
    /// From the coordinates of the positions to the query's own.
    to_query: Similarity,
    pub supports: Vec<SupportPlane>,
    /// Distinct, and in random order.
    pub positions: Vec<Vec3>,
    /// The surface at some of `positions`.
    pub surface: CloudSurface,
}

impl Scan {
    /// Returns `None` if there are too few points to form a surface.
    fn new(
        vertices: &[[f32; 3]],
        to_query: Similarity,
        supports: Vec<SupportPlane>,
        max_pool_size: usize,
    ) -> Option<Self> {
        let positions = vertices.iter().map(|&vertex| Vec3::from(vertex));
        let positions =
            positions.filter(|&position| supports.iter().all(|plane| plane.is_in_front(position)));
        let positions = subsample_positions(positions, max_pool_size);
        let surface = CloudSurface::estimate(&positions, PLANE_POINT_COUNT)?;
        Some(Self { to_query, supports, positions, surface })
    }

    /// Returns the scan, and then what remains of it after the removal of each supporting plane.
    pub fn list_layers(
        vertices: &[[f32; 3]],
        to_query: Similarity,
        max_pool_size: usize,
    ) -> Vec<Self> {
        let layers = std::iter::successors(
            Self::new(vertices, to_query, Vec::new(), max_pool_size),
            |scan| {
                let plane = SupportPlane::find(&scan.surface)
                    .filter(|_| scan.supports.len() < MAX_SUPPORT_COUNT && scan.is_certain())?;
                Self::new(
                    vertices,
                    to_query,
                    [&scan.supports[..], &[plane]].concat(),
                    max_pool_size,
                )
            },
        );
        layers.collect()
    }

    /// Returns whether all the planes that were removed are clearly supports.
    pub fn is_certain(&self) -> bool {
        self.supports.iter().all(|plane| plane.is_certain)
    }

    /// Returns the probe of some of the positions, or `None` if they are too few.
    pub fn create_probe(&self, positions: &[Vec3]) -> Option<Probe<'static>> {
        let mut surface = CloudSurface::estimate(
            &positions[..positions.len().min(MAX_POOL_SIZE)],
            MAX_SURFACE_POINTS,
        )?;
        // A plane shows the sensor's noise without the thickness of thin parts.
        if let Some(plane) = self.supports.first() {
            surface.noise = surface.noise.min(1.25 * plane.deviation);
        }
        Some(Probe::from_cloud(surface, self.to_query))
    }

    /// Returns the clusters of `positions`, largest first, without the bumps of a warped support.
    pub fn find_clusters(&self, positions: &[Vec3], cell_size_in_spacings: f32) -> Vec<Vec<Vec3>> {
        let mut clusters = find_clusters(positions, cell_size_in_spacings * self.surface.spacing);
        clusters.retain(|cluster| {
            self.supports.iter().all(|plane| {
                find_quantile(cluster.iter().map(|&position| plane.get_height(position)), 0.8)
                    > 1.5 * plane.thickness
            })
        });
        clusters
    }

    /// Returns the positions of the object: all but the clusters that are small and remote.
    pub fn select_object(&self) -> Vec<Vec3> {
        let clusters = self.find_clusters(&self.positions, CLUSTER_CELL_SIZE);
        let Some(largest) = clusters.first() else { return Vec::new() };
        let center = largest.iter().sum::<Vec3>() / largest.len() as f32;
        let radius = find_quantile(largest.iter().map(|position| position.distance(center)), 0.98);
        let kept = clusters.iter().filter(|cluster| {
            20 * cluster.len() >= largest.len()
                || cluster.len() >= 8 && cluster[0].distance(center) < 1.5 * radius
        });
        let positions: Vec<Vec3> = kept.flatten().copied().collect();
        subsample_positions(positions.into_iter(), usize::MAX)
    }
}
