//! The smallest eigenpairs of a model's Laplace-Beltrami operator.

use std::f64::consts::PI;

use faer::sparse::{SparseColMat, Triplet};
use ndarray::{Array2, ShapeBuilder};

use super::lanczos::find_smallest_eigenpairs;
use super::laplacian::{Laplacian, WeightedEdge};
use super::surface::Surface;
use crate::error::{Error, Result};
use crate::mesh::Mesh;

/// A mesh with fewer vertices resolves too few eigenfunctions, so its surface is sampled instead.
const MIN_VERTICES: usize = 100;
/// The minimum number of distinct points for a nearest-neighbor graph.
const MIN_POINTS: usize = 16;
/// The sample size for a point cloud or a triangle soup: several points in each wavelength of the
/// 300th eigenfunction.
const SAMPLE_COUNT: usize = 2000;
/// The spectral shift, as a fraction of the last eigenvalue. A larger shift converges more slowly,
/// and with a smaller one the last eigenvalues are lost to rounding.
const SHIFT_RATIO: f64 = 0.3;
/// At this limit and [`MAX_VERTICES`] together, the solver's basis takes a few gigabytes.
const MAX_EIGENPAIRS: usize = 1000;
const MAX_VERTICES: usize = 200_000;

/// The first eigenpairs of a model's Laplace-Beltrami operator, in its mesh's local coordinates.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Spectrum {
    /// The eigenvalues, ascending from 0.
    pub values: Vec<f64>,
    /// One eigenfunction in each column, and one vertex in each row. The columns are orthonormal
    /// when the rows are weighted by `areas`.
    pub functions: Array2<f64>,
    /// The position of each vertex.
    pub positions: Vec<[f32; 3]>,
    /// The lumped area of each vertex.
    pub areas: Vec<f64>,
    /// The neighbors of each vertex.
    pub(super) adjacency: Vec<Vec<usize>>,
}

impl Spectrum {
    /// Computes `count` eigenpairs (2 to 1,000), or four for every five vertices if that is fewer,
    /// on the calling thread.
    ///
    /// A mesh with more than `max_vertices` (100 to 200,000) is simplified first. A point cloud, a
    /// mesh with no dominant connected component and a mesh with very few vertices are replaced by
    /// a graph of sampled points.
    ///
    /// ```no_run
    /// let mesh = shapedb::Mesh::read("hand.off")?;
    /// let spectrum = shapedb::describe::Spectrum::compute(&mesh, 50, 3000)?;
    /// println!("the first non-zero eigenvalue is {}", spectrum.values[1]);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn compute(mesh: &Mesh, count: usize, max_vertices: usize) -> Result<Self> {
        validate_sizes(count, max_vertices)?;
        if let Some(surface) = Surface::from_mesh(mesh, max_vertices)
            && surface.positions.len() >= MIN_VERTICES
        {
            if let Some(spectrum) = Self::solve(Laplacian::from_surface(surface), count) {
                return Ok(spectrum);
            }
            log::debug!(
                "the cotangent Laplacian gave no spectrum; using a graph of sampled points"
            );
        }
        let points = mesh.sample(SAMPLE_COUNT.min(max_vertices), 0).positions;
        let point_count = points.len();
        if point_count < MIN_POINTS {
            let reason = format!(
                "too few points for a spectrum: {point_count}, but the minimum is {MIN_POINTS}"
            );
            return Err(Error::invalid_mesh(reason));
        }
        Self::solve(Laplacian::from_points(points), count).ok_or_else(|| {
            let reason = format!("{count} eigenpairs did not converge on {point_count} points");
            Error::invalid_mesh(reason)
        })
    }

    /// Returns `None` if the solver fails or the second eigenvalue is zero.
    fn solve(laplacian: Laplacian, count: usize) -> Option<Self> {
        let adjacency = laplacian.build_adjacency();
        let Laplacian { positions, areas, edges } = laplacian;
        let vertex_count = areas.len();
        let count = count.min(vertex_count * 4 / 5);
        // Weyl's law estimates the last eigenvalue.
        let shift = SHIFT_RATIO * 4.0 * PI * count as f64 / areas.iter().sum::<f64>();
        let inverse_root_areas: Vec<f64> = areas.iter().map(|area| area.sqrt().recip()).collect();
        let matrix = build_shifted_matrix(edges, &areas, &inverse_root_areas, shift)?;
        let eigenpairs = find_smallest_eigenpairs(&matrix, count)?;
        let values: Vec<f64> =
            eigenpairs.values.iter().map(|value| (value - 1.0).max(0.0) * shift).collect();
        let functions = Array2::from_shape_fn((vertex_count, count).f(), |(vertex, eigenpair)| {
            eigenpairs.vectors[(vertex, eigenpair)] * inverse_root_areas[vertex]
        });
        (values[1] > 0.0).then_some(Self { values, functions, positions, areas, adjacency })
    }
}

fn validate_sizes(eigenpair_count: usize, max_vertices: usize) -> Result<()> {
    if !(2..=MAX_EIGENPAIRS).contains(&eigenpair_count) {
        let reason = format!(
            "the number of eigenpairs is {eigenpair_count}, but must be from 2 to {MAX_EIGENPAIRS}"
        );
        return Err(Error::invalid("spectrum", reason));
    }
    if !(MIN_VERTICES..=MAX_VERTICES).contains(&max_vertices) {
        let reason = format!(
            "the vertex limit is {max_vertices}, but must be from {MIN_VERTICES} to {MAX_VERTICES}"
        );
        return Err(Error::invalid("spectrum", reason));
    }
    Ok(())
}

/// Returns the upper triangle of the positive definite matrix `I + M^-1/2 K M^-1/2 / shift`, for
/// stiffness `K` and mass `M`, or `None` if an entry is not finite.
fn build_shifted_matrix(
    edges: Vec<WeightedEdge>,
    areas: &[f64],
    inverse_root_areas: &[f64],
    shift: f64,
) -> Option<SparseColMat<u32, f64>> {
    let mut diagonal = vec![1.0; areas.len()];
    let mut entries = Vec::new();
    for WeightedEdge { vertices: [a, b], weight } in edges {
        diagonal[a] += weight / shift / areas[a];
        diagonal[b] += weight / shift / areas[b];
        let value = -weight / shift * inverse_root_areas[a] * inverse_root_areas[b];
        entries.push(Triplet::new(a.min(b) as u32, a.max(b) as u32, value));
    }
    entries.extend((0..).zip(diagonal).map(|(index, value)| Triplet::new(index, index, value)));
    if !entries.iter().all(|entry| entry.val.is_finite()) {
        return None;
    }
    SparseColMat::try_new_from_triplets(areas.len(), areas.len(), &entries).ok()
}
