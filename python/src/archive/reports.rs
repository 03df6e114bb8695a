//! Converting the reports of an archive's operations to the named tuples of `shapedb.results`.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use shapedb::Snapshot;
use shapedb::archive::{
    BillOfMaterials, Clusters, DuplicateEntry, Duplicates, Evaluation, Failure, IndexReport,
    RetrievalMetrics,
};
use shapedb::report::describe_group_member;

use crate::arrays::Object;
use crate::errors::Result;
use crate::gallery::{Gallery, GalleryContent};
use crate::results::{record, set_model_details};

pub fn convert_failures<'py>(py: Python<'py>, failures: &[Failure]) -> Result<Vec<Object<'py>>> {
    failures
        .iter()
        .map(|failure| Ok(record!(py, "Failure", &failure.key, &failure.cause)))
        .collect()
}

pub fn convert_index_report(py: Python<'_>, report: IndexReport) -> Result<Object<'_>> {
    // The fields are passed by keyword, since `record!` takes at most 12.
    let fields = PyDict::new(py);
    fields.set_item("added", report.added)?;
    fields.set_item("updated", report.updated)?;
    fields.set_item("unchanged", report.unchanged)?;
    fields.set_item("moved", report.moved)?;
    fields.set_item("removed", report.removed)?;
    fields.set_item("skipped", report.skipped)?;
    fields.set_item("failed", convert_failures(py, &report.failed)?)?;
    fields.set_item("partial", convert_failures(py, &report.partial)?)?;
    fields.set_item("trained_on", report.trained_on)?;
    fields.set_item("retrained", report.retrained)?;
    fields.set_item("not_retrained", report.not_retrained)?;
    fields.set_item("offline", convert_failures(py, &report.offline)?)?;
    fields.set_item("kept", convert_failures(py, &report.kept)?)?;
    Ok(py.import("shapedb.results")?.call_method("IndexReport", (), Some(&fields))?)
}

/// Returns the groups as a `Results` list, and issues a warning for each model that was skipped.
pub fn convert_duplicates(
    py: Python<'_>,
    duplicates: Duplicates,
    snapshot: Snapshot,
) -> Result<Object<'_>> {
    for failure in &duplicates.failed {
        py.import("warnings")?.call_method1("warn", (format!("not compared: {failure}"),))?;
    }
    let groups = duplicates.groups;
    let items =
        groups.iter().map(|group| convert_group(py, group, &snapshot)).collect::<Result<_>>()?;
    Gallery { snapshot, content: GalleryContent::Duplicates { groups } }.into_results(py, items)
}

fn convert_group<'py>(
    py: Python<'py>,
    group: &[DuplicateEntry],
    snapshot: &Snapshot,
) -> Result<Object<'py>> {
    let mut members = Vec::with_capacity(group.len());
    for (index, member) in group.iter().enumerate() {
        let object =
            record!(py, "DuplicateEntry", &member.key, member.relation.name(), member.scale);
        object.setattr("max_deviation", member.max_deviation)?;
        object.setattr("is_missing", member.is_missing)?;
        object.setattr("description", describe_group_member(index, member))?;
        set_model_details(&object, snapshot, &member.key)?;
        members.push(object);
    }
    Ok(members.into_pyobject(py)?)
}

pub fn convert_clusters(
    py: Python<'_>,
    result: Clusters,
    snapshot: Snapshot,
) -> Result<Object<'_>> {
    let clusters = result.clusters;
    let mut items = Vec::with_capacity(clusters.len());
    for cluster in &clusters {
        let mut members = Vec::with_capacity(cluster.len());
        for member in cluster {
            let object = record!(py, "ClusterMember", &member.key, member.score);
            object.setattr("is_missing", member.is_missing)?;
            set_model_details(&object, &snapshot, &member.key)?;
            members.push(object);
        }
        items.push(members.into_pyobject(py)?);
    }
    Gallery { snapshot, content: GalleryContent::Clusters { clusters } }.into_results(py, items)
}

pub fn convert_bill_of_materials(py: Python<'_>, bill: BillOfMaterials) -> Result<Object<'_>> {
    let rows = bill.rows.iter().map(|row| {
        Ok(record!(
            py,
            "ComponentRow",
            &row.component,
            row.instance_count,
            row.size,
            row.area,
            &row.matching_files
        ))
    });
    Ok(record!(py, "BillOfMaterials", rows.collect::<Result<Vec<_>>>()?, &bill.missing_parts))
}

pub fn convert_evaluation(py: Python<'_>, evaluation: Evaluation) -> Result<Object<'_>> {
    let overall = convert_measures(py, &evaluation.overall)?;
    let mut by_class = BTreeMap::new();
    for (class, measures) in &evaluation.by_class {
        by_class.insert(class, convert_measures(py, measures)?);
    }
    Ok(record!(py, "Evaluation", overall, by_class, &evaluation.unmatched, evaluation.unlabelled))
}

fn convert_measures<'py>(py: Python<'py>, measures: &RetrievalMetrics) -> Result<Object<'py>> {
    Ok(record!(
        py,
        "RetrievalMetrics",
        measures.queries,
        measures.nearest_neighbour,
        measures.first_tier,
        measures.second_tier,
        measures.e_measure,
        measures.dcg,
        measures.map,
        measures.precision
    ))
}
