//! Measuring the retrieval accuracy of an archive against known classes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::handle::{Archive, Stage};
use super::query::{SearchKind, SearchRequest, Searcher};
use super::table::{Names, Sheet, read_labels, read_text, to_file_error};
use crate::error::{Error, Result};
pub use crate::evaluation::{Evaluation, RetrievalMetrics};
use crate::evaluation::{GroundTruth, Label, parse_cla};
use crate::fork::run_fork_safe;
use crate::search::Search;

/// The hits that a batch may keep in memory, at about 300 bytes each. Every query ranks all models,
/// so the batches of a larger archive have fewer queries.
const MAX_HITS_PER_BATCH: usize = 1 << 20;
/// Progress is reported, and an interruption noticed, between batches of at most this many queries.
const MAX_QUERIES_PER_BATCH: usize = 256;

/// The class labels of some models. Read them from a file, or collect `(model, class)` pairs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClassLabels {
    source: LabelSource,
    /// Relative model names are resolved against this file's directory.
    file: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum LabelSource {
    Labels(Vec<Label>),
    /// Which column names the models depends on the archive, so it is selected on evaluation.
    Table(Sheet),
}

impl Default for LabelSource {
    fn default() -> Self {
        Self::Labels(Vec::new())
    }
}

impl FromIterator<(String, String)> for ClassLabels {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        let labels = pairs.into_iter().map(Label::from).collect();
        Self { source: LabelSource::Labels(labels), file: PathBuf::new() }
    }
}

impl ClassLabels {
    /// Reads a Princeton `.cla` file, or a table with a column of models and a column of classes.
    /// A table of more than two columns needs a header that names one `class`;
    /// [`Archive::evaluate`] fails otherwise.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = read_text(path)?;
        let source = match text.split_whitespace().next() {
            Some("PSB") => parse_cla(&text).map(LabelSource::Labels),
            _ => Sheet::parse(&text).map(LabelSource::Table),
        };
        Ok(Self { source: source.map_err(to_file_error(path))?, file: path.to_owned() })
    }

    fn resolve_labels(&self, names: &Names<'_>) -> Result<Vec<Label>> {
        match &self.source {
            LabelSource::Labels(labels) => Ok(labels.clone()),
            LabelSource::Table(sheet) => {
                let pairs = read_labels(sheet, names).map_err(to_file_error(&self.file))?;
                Ok(pairs.into_iter().map(Label::from).collect())
            }
        }
    }
}

impl Archive {
    /// Searches with each labelled model whose class has other members, and measures the ranking of
    /// all other labelled models. The queries are scored on the device of [`Archive::with_device`].
    ///
    /// ```no_run
    /// use shapedb::archive::{Archive, ClassLabels};
    ///
    /// let archive = Archive::open("parts.shapedb")?;
    /// let evaluation = archive.evaluate(&ClassLabels::read("classes.csv")?, false)?;
    /// println!("mean average precision: {:.3}", evaluation.overall.map);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn evaluate(&self, classes: &ClassLabels, rerank: bool) -> Result<Evaluation> {
        let options = Search { rerank, ..Search::default() };
        let request = SearchRequest::new(SearchKind::Models, options);
        let searcher = self.create_searcher(request)?.with_full_ranking();
        let names = Names::new(searcher.snapshot(), &classes.file)?;
        let labels = classes.resolve_labels(&names)?;
        let mut ground_truth = GroundTruth::default();
        let mut unmatched = Vec::new();
        for label in &labels {
            match names.find(&label.model_name)? {
                Some(key) => ground_truth.insert(key, &label.class)?,
                None => unmatched.push(label.model_name.clone()),
            }
        }
        let query_keys = ground_truth.list_query_keys();
        if query_keys.is_empty() {
            let reason = format!(
                "{} of {} labels name a stored model, and no class has two models",
                ground_truth.model_count(),
                labels.len()
            );
            return Err(Error::invalid("classes", reason));
        }

        let model_count = searcher.snapshot().len();
        let mut measures_by_class = BTreeMap::<&str, Vec<RetrievalMetrics>>::new();
        let batch_size = compute_batch_size(model_count);
        for (batch_index, batch_keys) in query_keys.chunks(batch_size).enumerate() {
            self.report_progress(Stage::Comparing, batch_index * batch_size, query_keys.len())?;
            let batch_measures = measure_batch(&searcher, &ground_truth, batch_keys)?;
            for (key, measures) in batch_keys.iter().zip(batch_measures) {
                measures_by_class.entry(ground_truth.get_class(key)).or_default().push(measures);
            }
        }
        let by_class: BTreeMap<_, _> = measures_by_class
            .into_iter()
            .map(|(class, measures)| (class.to_owned(), RetrievalMetrics::mean(&measures)))
            .collect();
        Ok(Evaluation {
            overall: RetrievalMetrics::mean(by_class.values()),
            by_class,
            unmatched,
            unlabelled: model_count - ground_truth.model_count(),
        })
    }
}

/// Returns the number of queries in a batch, which is at least one for each thread.
fn compute_batch_size(model_count: usize) -> usize {
    let query_count = (MAX_HITS_PER_BATCH / model_count).min(MAX_QUERIES_PER_BATCH);
    query_count.max(rayon::current_num_threads())
}

/// Returns the metrics of each of `query_keys`, in order.
fn measure_batch(
    searcher: &Searcher<'_>,
    ground_truth: &GroundTruth<'_>,
    query_keys: &[&str],
) -> Result<Vec<RetrievalMetrics>> {
    let rankings = searcher.rank_stored_models(query_keys)?;
    run_fork_safe(|| {
        let measures = query_keys.par_iter().zip(rankings).map(|(key, ranking)| {
            ground_truth.measure_ranking(key, ranking.iter().map(String::as_str))
        });
        Ok(measures.collect())
    })
}
