//! Placing a probe by its triangles.

use std::rc::Rc;

use super::coarse::Constraint;
use super::host::Host;
use super::hypotheses::{Hypothesis, merge_hypotheses};
use super::locator::Locator;
use super::placed::Placed;
use super::probe::Source;
use super::triangle_matches::QueryTriangles;
use super::verify::Evidence;
use crate::error::Result;

/// The models without coinciding triangles after which the search ends.
const MAX_TRIANGLE_FAILURES: usize = 2;
/// Triangles of this many shapes do not coincide by chance, even on a plain surface.
const MIN_CERTAIN_SHAPE_COUNT: usize = 3;
/// A model with less than this fraction of a host's evidence is left to the search by regions.
const MIN_RELATIVE_EVIDENCE: f32 = 0.25;
/// The poses that different triangles give for one occurrence are within this distance.
const EXACT_POSE_DISTANCE: f32 = 0.02;

impl Locator<'_> {
    /// Places the probe on the models that have its triangles.
    pub fn search_triangles(&mut self) -> Result<()> {
        let Source::Mesh(mesh) = self.probe.source else { return Ok(()) };
        let triangles = QueryTriangles::new(mesh);
        let mut failure_count = 0;
        let mut min_evidence = 0.0;
        let ranking = triangles.rank_models(self.library);
        let max_evidence = ranking.first().map_or(1.0, |&(_, evidence)| evidence);
        self.triangle_evidence =
            ranking.iter().map(|&(index, evidence)| (index, evidence / max_evidence)).collect();
        for (model_index, evidence) in
            ranking.into_iter().take(self.library.get_max_host_count().saturating_mul(2))
        {
            if failure_count == MAX_TRIANGLE_FAILURES || evidence < min_evidence {
                break;
            }
            let host = Rc::new(Host::load(self.library, model_index)?);
            let proposals =
                host.mesh.as_ref().map(|mesh| triangles.find_poses(mesh)).unwrap_or_default();
            let max_shape_count =
                proposals.iter().map(|proposal| proposal.shape_count).max().unwrap_or(0);
            let proposals = proposals
                .iter()
                .filter(|proposal| 2 * proposal.shape_count >= max_shape_count)
                .filter_map(|proposal| {
                    let pose = self.library.constrain_scale(
                        self.probe,
                        model_index,
                        self.probe.to_local.then(&proposal.pose),
                    )?;
                    Some(Hypothesis { model_index, pose, votes: proposal.shape_count as f32 })
                });
            let hypotheses = merge_hypotheses(proposals.collect(), EXACT_POSE_DISTANCE);
            let aligner = self.create_aligner(Constraint::Surface);
            // The triangles of a regular pattern coincide in many poses, of which few suit the rest.
            let poses = aligner.rank_on_host(&host, &hypotheses, 0).into_iter().map(|fit| fit.pose);
            log::debug!(
                "model {model_index}: {} poses from triangles of {max_shape_count} shapes",
                poses.len()
            );
            let is_certain = max_shape_count >= MIN_CERTAIN_SHAPE_COUNT;
            let mut placed = Placed { host, fits: Vec::new() };
            let rejected = aligner.add_occurrences(
                &mut placed,
                poses,
                if is_certain { Evidence::Triangles } else { Evidence::Regions },
            );
            self.rejected_fits.extend(rejected.map(|fit| (model_index, fit)));
            failure_count += usize::from(placed.fits.is_empty() && !is_certain);
            if !placed.fits.is_empty() {
                min_evidence = f32::max(min_evidence, MIN_RELATIVE_EVIDENCE * evidence);
                self.has_triangle_match = true;
                self.placed.insert(model_index, placed);
            }
        }
        Ok(())
    }
}
