//! Comparing two models.

use pyo3::prelude::*;
use shapedb::Snapshot;
use shapedb::archive::{DeviationMap, LoadedModel, MeshComparison};
use shapedb::report::{describe_comparison, render_comparison_fragment, render_comparison_page};

use super::search::NamedQuery;
use crate::arrays::{Object, to_array};
use crate::errors::Result;
use crate::results::record;
use crate::threads::run_without_gil;

/// Renders a `Comparison` as HTML, only on request.
#[pyclass(frozen, module = "shapedb._native")]
pub struct ComparisonRenderer {
    comparison: MeshComparison,
    names: [String; 2],
    models: [LoadedModel; 2],
}

#[pymethods]
impl ComparisonRenderer {
    /// Returns a complete page.
    fn render_page(&self, py: Python<'_>) -> Result<String> {
        let meshes = self.models.each_ref().map(|model| &*model.mesh);
        let names = self.names.each_ref().map(String::as_str);
        run_without_gil(py, || Ok(render_comparison_page(&self.comparison, names, meshes)?))
    }

    /// Returns HTML to embed in a notebook.
    fn render_fragment(&self, py: Python<'_>) -> Result<String> {
        let meshes = self.models.each_ref().map(|model| &*model.mesh);
        let names = self.names.each_ref().map(String::as_str);
        run_without_gil(py, || Ok(render_comparison_fragment(&self.comparison, names, meshes)?))
    }
}

/// Aligns `a` with `b`, each a path or a mesh, and measures how they differ.
#[pyfunction]
pub fn compare<'py>(a: &Object<'py>, b: &Object<'py>) -> Result<Object<'py>> {
    let [first, second] = [a, b].map(NamedQuery::load);
    compare_queries(a.py(), [first?, second?], None)
}

pub fn compare_queries<'py>(
    py: Python<'py>,
    [a, b]: [NamedQuery; 2],
    snapshot: Option<&Snapshot>,
) -> Result<Object<'py>> {
    let renderer = run_without_gil(py, || {
        let models = [a.query.load(snapshot)?, b.query.load(snapshot)?];
        let comparison = models[0].compare(&models[1])?;
        Ok(ComparisonRenderer { comparison, names: [a.name, b.name], models })
    })?;
    let comparison = &renderer.comparison;
    let relation = comparison.relation.name();
    let description = describe_comparison(comparison);
    let object = match &comparison.difference {
        None => record!(py, "Comparison", relation, description),
        Some(difference) => {
            let [a, b] = difference.surfaces.each_ref().map(|map| convert_surface(py, map));
            record!(
                py,
                "Comparison",
                relation,
                description,
                to_array(py, difference.transform.as_flattened().to_vec(), &[4, 4])?,
                difference.scale,
                difference.mirrored,
                difference.max_deviation,
                difference.rms_deviation,
                difference.added_area,
                difference.removed_area,
                difference.shared_fraction,
                (a?, b?)
            )
        }
    };
    object.setattr("_renderer", renderer)?;
    Ok(object)
}

fn convert_surface<'py>(py: Python<'py>, map: &DeviationMap) -> Result<Object<'py>> {
    Ok(record!(
        py,
        "DeviationMap",
        to_array(py, map.vertices.as_flattened().to_vec(), &[map.vertices.len(), 3])?,
        to_array(py, map.triangles.as_flattened().to_vec(), &[map.triangles.len(), 3])?,
        to_array(py, map.deviations.clone(), &[map.deviations.len()])?
    ))
}
