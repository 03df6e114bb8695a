//! The thumbnails of a `Results` list, rendered only on request.

use pyo3::prelude::*;
use rayon::prelude::*;
use shapedb::Snapshot;
use shapedb::archive::{ClusterMember, DuplicateEntry, Query, SearchHit};
use shapedb::report::{
    DetailFormatter, HtmlReport, ReportItem, render_cluster_row, render_group_row,
    render_search_row,
};

use crate::arrays::Object;
use crate::errors::Result;
use crate::results::record;
use crate::threads::run_without_gil;

pub enum GalleryContent {
    Search { query_name: String, query: Box<Query>, hits: Vec<SearchHit> },
    Duplicates { groups: Vec<Vec<DuplicateEntry>> },
    Clusters { clusters: Vec<Vec<ClusterMember>> },
}

/// Renders the items of a `Results` list as HTML.
#[pyclass(frozen, module = "shapedb._native")]
pub struct Gallery {
    pub snapshot: Snapshot,
    pub content: GalleryContent,
}

impl Gallery {
    /// Returns a `Results` list of `items` that this gallery renders.
    pub fn into_results<'py>(
        self,
        py: Python<'py>,
        items: Vec<Object<'py>>,
    ) -> Result<Object<'py>> {
        Ok(record!(py, "Results", items, self))
    }

    fn render_rows(&self, max_count: usize) -> shapedb::Result<Vec<Vec<ReportItem>>> {
        match &self.content {
            GalleryContent::Search { query_name, query, hits } => {
                let hits = truncate(hits, max_count);
                Ok(vec![render_search_row(&self.snapshot, query_name, query, hits)?])
            }
            GalleryContent::Duplicates { groups } => truncate(groups, max_count)
                .par_iter()
                .map(|group| render_group_row(&self.snapshot, truncate(group, max_count)))
                .collect(),
            GalleryContent::Clusters { clusters } => truncate(clusters, max_count)
                .par_iter()
                .map(|cluster| render_cluster_row(&self.snapshot, truncate(cluster, max_count)))
                .collect(),
        }
    }
}

fn truncate<T>(items: &[T], max_count: usize) -> &[T] {
    &items[..items.len().min(max_count)]
}

#[pymethods]
impl Gallery {
    /// Returns a complete page if `title` is given, and a fragment otherwise. It has at most
    /// `max_count` rows, each with at most `max_count` models.
    fn html(&self, py: Python<'_>, title: Option<&str>, max_count: usize) -> Result<String> {
        run_without_gil(py, || {
            let mut report = HtmlReport { rows: self.render_rows(max_count)? };
            let formatter = DetailFormatter { snapshot: &self.snapshot, shown_names: &[] };
            report.rows.iter_mut().try_for_each(|row| formatter.annotate_items(row))?;
            Ok(title.map_or_else(|| report.to_fragment(), |title| report.to_document(title)))
        })
    }
}
