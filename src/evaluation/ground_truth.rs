//! The class of each labelled model, which decides whether a result is relevant to a query.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};

use super::metrics::RetrievalMetrics;
use crate::error::{Error, Result};

/// A class for a model that is named as in the user's file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    pub model_name: String,
    pub class: String,
}

impl From<(String, String)> for Label {
    fn from((model_name, class): (String, String)) -> Self {
        Self { model_name, class }
    }
}

/// The classes of stored models, by key.
#[derive(Default)]
pub(crate) struct GroundTruth<'a> {
    class_by_key: BTreeMap<&'a str, &'a str>,
    class_sizes: HashMap<&'a str, usize>,
}

impl<'a> GroundTruth<'a> {
    /// Assigns `class` to the model `key`. Fails if the model has a different class already.
    pub fn insert(&mut self, key: &'a str, class: &'a str) -> Result<()> {
        match self.class_by_key.entry(key) {
            Entry::Vacant(entry) => {
                entry.insert(class);
                *self.class_sizes.entry(class).or_default() += 1;
                Ok(())
            }
            Entry::Occupied(entry) if *entry.get() == class => Ok(()),
            Entry::Occupied(entry) => {
                let reason =
                    format!("model {key:?} has two labels: {:?} and {class:?}", entry.get());
                Err(Error::invalid("classes", reason))
            }
        }
    }

    pub fn model_count(&self) -> usize {
        self.class_by_key.len()
    }

    /// Returns the keys of the models whose class has other members, in ascending order.
    pub fn list_query_keys(&self) -> Vec<&'a str> {
        let queries = self.class_by_key.iter().filter(|(_, class)| self.class_sizes[*class] > 1);
        queries.map(|(&key, _)| key).collect()
    }

    /// Returns the class of `key`, which must be labelled.
    pub fn get_class(&self, key: &str) -> &'a str {
        self.class_by_key[key]
    }

    /// Measures the ranking for the labelled model `query_key`, ignoring the query itself and all
    /// unlabelled models.
    pub fn measure_ranking<'b>(
        &self,
        query_key: &str,
        ranked_keys: impl Iterator<Item = &'b str>,
    ) -> RetrievalMetrics {
        let query_class = self.get_class(query_key);
        let relevance = ranked_keys
            .filter(|&key| key != query_key)
            .filter_map(|key| self.class_by_key.get(key))
            .map(|&class| class == query_class);
        RetrievalMetrics::from_ranking(relevance, self.class_sizes[query_class] - 1)
    }
}
