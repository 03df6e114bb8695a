//! Aligning one surface with others, for callers that need the pose of a copy.

use super::approximate::ApproximateTest;
use super::candidates::Invariants;
use super::congruence::CongruenceTest;
use super::form::Form;
use super::poses::Handedness;
use super::relation::classify_pair;
use super::surface::{AnalyzedMesh, PreparedSurface};
use crate::geometry::{Scaling, Similarity};
use crate::mesh::Mesh;

/// How a reference surface coincides with another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alignment {
    /// From the reference's model coordinates to the other's. It mirrors only if it has to.
    pub transform: Similarity,
    /// The largest distance between the aligned surfaces, in the other's model coordinates.
    pub max_deviation: f64,
}

/// A reference surface, prepared once for many comparisons.
pub(crate) struct Aligner<'a> {
    reference: PreparedSurface<'a>,
    invariants: Invariants,
}

impl<'a> Aligner<'a> {
    /// Returns `None` if `mesh` cannot be compared. Declared units are ignored.
    pub fn new(mesh: &'a Mesh, form: Form) -> Option<Self> {
        let form = form.without_unit();
        let analyzed = AnalyzedMesh::new(mesh, form);
        let invariants = Invariants { form, signature: analyzed.compute_signature() };
        Some(Self { reference: analyzed.prepare().ok()?, invariants })
    }

    /// Returns the alignment if `mesh` is a copy, at any size, mirrored or not.
    pub fn align_copy(&self, mesh: &Mesh, form: Form) -> Option<Alignment> {
        let copy = classify_pair(&self.reference, &self.prepare_candidate(mesh, form)?)?;
        Some(self.create_alignment(mesh, copy.pose, copy.max_deviation))
    }

    /// Returns the alignment if `mesh` is a copy that is only moved, rotated or meshed again.
    pub fn align_rigid_copy(&self, mesh: &Mesh, form: Form) -> Option<Alignment> {
        let fixed = &self.prepare_candidate(mesh, form)?;
        let test = CongruenceTest { moving: &self.reference, fixed };
        let congruence = test.run(Handedness::Same, Scaling::Fixed)?;
        Some(self.create_alignment(
            mesh,
            congruence.pose,
            congruence.relative_deviation * form.length,
        ))
    }

    /// Returns the alignment if `mesh` agrees with the reference within the reference's own noise.
    /// This accepts a point cloud or a resampled surface, whose vertices are off the true surface.
    pub fn align_approximately(&self, mesh: &Mesh, form: Form) -> Option<Alignment> {
        let fixed = &AnalyzedMesh::new(mesh, form.without_unit()).prepare().ok()?;
        let fit = ApproximateTest::new(&self.reference, fixed).run()?;
        let max_deviation = f64::from(fit.max_deviation) * fit.pose.scale * mesh.scale();
        Some(self.create_alignment(mesh, fit.pose, max_deviation))
    }

    fn prepare_candidate<'b>(&self, mesh: &'b Mesh, form: Form) -> Option<PreparedSurface<'b>> {
        let form = form.without_unit();
        let analyzed = AnalyzedMesh::new(mesh, form);
        let invariants = Invariants { form, signature: analyzed.compute_signature() };
        self.invariants.may_match(&invariants).then(|| analyzed.prepare().ok())?
    }

    /// `pose` maps local coordinates to local coordinates.
    fn create_alignment(&self, mesh: &Mesh, pose: Similarity, max_deviation: f64) -> Alignment {
        let to_local = Similarity::to_model(self.reference.mesh).inverse();
        Alignment {
            transform: to_local.then(&pose).then(&Similarity::to_model(mesh)),
            max_deviation,
        }
    }
}
