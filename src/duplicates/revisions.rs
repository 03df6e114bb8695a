//! Verifying the near copies of a reference model.

use std::sync::OnceLock;

use super::difference::{Measurement, SampledSurface, Screen, find_near_copy};
use super::form::Form;
use super::relation::{Relation, VerifiedCopy};
use super::surface::AnalyzedMesh;
use crate::mesh::Mesh;

pub(super) struct NearCopy {
    pub copy: VerifiedCopy,
    /// From 0 to 1: about half the fraction of the area that has changed.
    pub dissimilarity: f64,
}

pub(super) struct NearCopyVerifier<'a> {
    mesh: &'a Mesh,
    form: Form,
    screen: Screen<'a>,
    /// Prepared when the first candidate passes `screen`.
    reference: OnceLock<Option<SampledSurface<'a>>>,
}

impl<'a> NearCopyVerifier<'a> {
    /// Returns `None` for a point cloud, whose noise would hide a small change.
    pub fn new(mesh: &'a Mesh, form: Form) -> Option<Self> {
        let screen = (!mesh.is_point_cloud()).then(|| Screen::new(mesh, form))??;
        Some(Self { mesh, form, screen, reference: OnceLock::new() })
    }

    /// Returns how `mesh` differs from the reference if it is a near copy of the same size.
    pub fn verify(&self, mesh: &Mesh, form: Form) -> Option<NearCopy> {
        self.measure(mesh, form, 0.0, |measurement, surfaces| {
            measurement.classify(surfaces) == Relation::NearCopy
        })
    }

    /// Returns how `mesh` differs from the reference if that is nowhere by more than `tolerance`,
    /// in the coordinates of `mesh`.
    pub fn verify_within(&self, mesh: &Mesh, form: Form, tolerance: f64) -> Option<NearCopy> {
        self.measure(mesh, form, tolerance, |measurement, surfaces| {
            let max_deviation = measurement.max_deviation * mesh.scale();
            // A part that is longer by exactly `tolerance` passes, despite rounding.
            let rounding_error = f64::from(surfaces[1].get_rounding_error()) * mesh.scale();
            max_deviation <= tolerance + rounding_error.min(tolerance / 100.0)
                && measurement.is_related_within_tolerance(surfaces)
        })
    }

    fn measure(
        &self,
        mesh: &Mesh,
        form: Form,
        tolerance: f64,
        is_accepted: impl Fn(&Measurement, [&SampledSurface<'_>; 2]) -> bool,
    ) -> Option<NearCopy> {
        if mesh.is_point_cloud() || !self.screen.admits(mesh, form, tolerance) {
            return None;
        }
        let reference = self.reference.get_or_init(|| prepare(self.mesh, self.form)).as_ref()?;
        let candidate = prepare(mesh, form)?;
        let measurement = find_near_copy(reference, &candidate, tolerance / mesh.scale())?;
        let max_deviation = measurement.max_deviation * mesh.scale();
        is_accepted(&measurement, [reference, &candidate]).then_some(NearCopy {
            copy: VerifiedCopy {
                relation: Relation::NearCopy,
                scale: 1.0,
                max_deviation,
                relative_deviation: max_deviation / form.length,
                pose: measurement.pose,
            },
            dissimilarity: measurement.dissimilarity,
        })
    }
}

fn prepare(mesh: &Mesh, form: Form) -> Option<SampledSurface<'_>> {
    AnalyzedMesh::new(mesh, form).prepare().ok().map(SampledSurface::new)
}
