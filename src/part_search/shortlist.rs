//! Choosing among the models that have no part index, by the features that the first release stored.
//!
//! Its POD channel has postings of single features, which include 256 triangles of each model.

use super::balls::BallPlan;
use super::probe::Probe;
use super::scan::{MAX_POOL_SIZE, Scan};
use super::triangles::{COORDINATE_BITS, sample_triangles};
use crate::codebook::Codebook;
use crate::codes::SparseCodes;
use crate::database::Snapshot;
use crate::describe::{Pod, PodSurface};
use crate::error::Result;
use crate::geometry::Similarity;
use crate::mesh::{Mesh, SurfacePoints};
use crate::random::Random;
use crate::search::Search;

/// The name of that channel.
pub(crate) const CHANNEL: &str = "pod";
/// The stored balls lie at random, so only a dense cover of the query comes close to some of them.
const BALL_PLAN: BallPlan = BallPlan { count: 4096, min_mass: 0.01, max_mass: 0.5, exponent: 0.1 };
const MAX_TRIANGLE_COUNT: usize = 1 << 16;

/// What is needed to encode a query as the features of [`CHANNEL`] were.
pub(crate) struct FeatureEncoder {
    pub pod: Pod,
    pub codebook: Codebook,
}

/// The codes that a query looks up.
pub(super) struct QueryCodes {
    triangles: SparseCodes,
    balls: SparseCodes,
}

impl QueryCodes {
    pub fn new(mesh: &Mesh, FeatureEncoder { pod, codebook }: &FeatureEncoder) -> Result<Self> {
        let triangles = sample_triangles(mesh, MAX_TRIANGLE_COUNT);
        let triangles = SparseCodes::from_rows(
            triangles.iter().map(|triangle| encode_shape(triangle.shape, codebook.bits())),
        )?;
        let probe = if mesh.is_point_cloud() {
            let layers =
                Scan::list_layers(mesh.local_vertices(), Similarity::IDENTITY, MAX_POOL_SIZE);
            layers
                .iter()
                .rfind(|scan| scan.is_certain())
                .and_then(|scan| scan.create_probe(&scan.select_object()))
        } else {
            Some(Probe::from_mesh(mesh))
        };
        let Some(probe) = probe else {
            return Ok(Self { triangles, balls: SparseCodes::default() });
        };
        let sample = SurfacePoints::from_oriented_points(&probe.points);
        let features =
            PodSurface::new(pod, &sample)?.describe(&BALL_PLAN.select_balls(&sample.positions, 0));
        Ok(Self { triangles, balls: codebook.encode_multi_probe(features.values.view())? })
    }

    /// Returns the keys of about `count` models that pass the filter of `search`.
    pub fn find_keys(
        &self,
        snapshot: &Snapshot,
        search: &Search,
        count: usize,
    ) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        for (codes, count) in [(&self.triangles, count / 4), (&self.balls, count)] {
            let hits = snapshot.search_rare_features(CHANNEL, codes, search.shortlist(count))?;
            keys.extend(hits.into_iter().map(|hit| hit.key));
        }
        Ok(keys)
    }
}

/// Hashes a shape to three bytes, each of which selects one of its own 256 bits from `first_bit` on.
fn encode_shape(shape: u32, first_bit: u32) -> [u32; 3] {
    let foot = u64::from(shape >> COORDINATE_BITS);
    let height = u64::from(shape % (1 << COORDINATE_BITS));
    let hash = Random::new(foot << 16 | height).next_u64().to_le_bytes();
    [0, 1, 2].map(|index| first_bit + 256 * index as u32 + u32::from(hash[index]))
}
