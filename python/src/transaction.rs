//! Write transactions.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use shapedb::{Attributes, Encoded};

use crate::arrays::Object;
use crate::channel::Channel;
use crate::codes::Codes;
use crate::errors::{Result, closed_handle_error, invalid_argument_error};
use crate::region::Region;
use crate::results::AttributeChanges;
use crate::stored::Model;
use crate::threads::{lock_ignoring_poison, run_interruptible, run_without_gil};

/// Small models are stored this many features at a time, since releasing the GIL has a cost.
const MIN_BATCH_FEATURES: usize = 2048;

type ObjectsByName<'py> = BTreeMap<String, Object<'py>>;

/// An atomic set of changes. Nothing is visible or durable before the commit.
#[pyclass(frozen, module = "shapedb")]
pub struct Transaction {
    /// `None` once committed or rolled back. A forked child never touches it: a thread of the
    /// parent may have been changing it at the fork.
    inner: Mutex<Option<shapedb::Transaction>>,
    path: PathBuf,
    process_id: u32,
}

impl Transaction {
    pub fn new(transaction: shapedb::Transaction) -> Self {
        let path = transaction.base_snapshot().path().to_owned();
        Self { inner: Mutex::new(Some(transaction)), path, process_id: std::process::id() }
    }

    fn is_inherited(&self) -> bool {
        self.process_id != std::process::id()
    }

    fn get_inner(&self) -> Result<&Mutex<Option<shapedb::Transaction>>> {
        if self.is_inherited() {
            return Err(shapedb::Error::Forked { path: self.path.clone() }.into());
        }
        Ok(&self.inner)
    }

    /// Runs `operation` on the open transaction, without the GIL.
    fn run_operation<T: Send>(
        &self,
        py: Python<'_>,
        operation: impl FnOnce(&mut shapedb::Transaction) -> shapedb::Result<T> + Send,
    ) -> Result<T> {
        let inner = self.get_inner()?;
        run_without_gil(py, || {
            Ok(operation(
                lock_ignoring_poison(inner)
                    .as_mut()
                    .ok_or_else(|| closed_handle_error("transaction"))?,
            )?)
        })
    }

    /// Removes the transaction from this handle, which is then closed.
    fn take_inner(&self, py: Python<'_>) -> Result<Option<shapedb::Transaction>> {
        let inner = self.get_inner()?;
        Ok(py.detach(|| lock_ignoring_poison(inner).take()))
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(std::mem::take(&mut self.inner));
        }
    }
}

fn extract_encoded(codes: &Object<'_>) -> Result<Encoded> {
    Ok(Codes::new(codes, None, None, None, None)?.0)
}

/// A model to store, and the number of features in all its channels.
struct NewModel {
    model: shapedb::Model,
    feature_count: usize,
}

/// Converts the `codes` and `positions` arguments of `put`.
fn extract_model(codes: &Object<'_>, positions: Option<&Object<'_>>) -> Result<NewModel> {
    if !codes.is_instance_of::<PyDict>() {
        let Codes(encoded) = Codes::new(codes, positions, None, None, None)?;
        let feature_count = encoded.codes().len();
        return Ok(NewModel { model: encoded.into(), feature_count });
    }
    if positions.is_some() {
        return Err(invalid_argument_error(
            "positions",
            "codes is a dict, so give positions in each Codes",
        ));
    }
    let mut model = shapedb::Model::new();
    let mut feature_count = 0;
    for (channel, codes) in codes.extract::<ObjectsByName<'_>>()? {
        let encoded = extract_encoded(&codes)?;
        feature_count += encoded.codes().len();
        model = model.with_codes(&channel, encoded);
    }
    Ok(NewModel { model, feature_count })
}

/// Checks that argument `name` has one entry for each key.
fn check_entry_count(name: &str, entries: &Object<'_>, key_count: usize) -> Result<()> {
    let entry_count = entries.len()?;
    if entry_count != key_count {
        return Err(invalid_argument_error(
            name,
            format!("{entry_count} entries for {key_count} keys"),
        ));
    }
    Ok(())
}

/// Calls the `function` argument of `reencode`, and converts its result.
fn call_recode_function(function: &Object<'_>, model: Model) -> Result<Option<Encoded>> {
    let codes = function.call1((model,))?;
    if codes.is_none() { Ok(None) } else { extract_encoded(&codes).map(Some) }
}

#[pymethods]
impl Transaction {
    /// Stores a model, replacing any under the key.
    ///
    /// `codes` is an array as `Codes` takes it, a `Codes`, or a dict of those by channel.
    /// `attributes` holds text and numbers, and `blobs` holds bytes.
    #[pyo3(signature = (key, codes, positions=None, *, attributes=None, blobs=None))]
    fn put(
        &self,
        key: &str,
        codes: &Object<'_>,
        positions: Option<&Object<'_>>,
        attributes: Option<ObjectsByName<'_>>,
        blobs: Option<BTreeMap<String, PyBackedBytes>>,
    ) -> Result<()> {
        let mut model = extract_model(codes, positions)?.model;
        let mut model_attributes = Attributes::new();
        AttributeChanges::new("attributes", attributes.unwrap_or_default())?
            .apply(&mut model_attributes);
        for (name, bytes) in blobs.unwrap_or_default() {
            model = model.with_blob(&name, bytes.to_vec());
        }
        self.run_operation(codes.py(), |transaction| {
            transaction.put(key, model.with_attributes(model_attributes))
        })
    }

    /// `put` for each of some keys. `codes` and `positions` hold one entry for each.
    #[pyo3(signature = (keys, codes, positions=None))]
    fn put_many(
        &self,
        keys: Vec<String>,
        codes: &Object<'_>,
        positions: Option<&Object<'_>>,
    ) -> Result<()> {
        check_entry_count("codes", codes, keys.len())?;
        if let Some(positions) = positions {
            check_entry_count("positions", positions, keys.len())?;
        }
        let py = codes.py();
        let mut batch = Vec::new();
        let mut batch_feature_count = 0;
        for (index, key) in keys.iter().enumerate() {
            let model_positions =
                positions.map(|positions| positions.get_item(index)).transpose()?;
            let new_model = extract_model(&codes.get_item(index)?, model_positions.as_ref())?;
            batch.push((key, new_model.model));
            // The 1 bounds a batch of models that have no features.
            batch_feature_count += new_model.feature_count + 1;
            if batch_feature_count >= MIN_BATCH_FEATURES || index + 1 == keys.len() {
                py.check_signals()?;
                self.run_operation(py, |transaction| {
                    batch.drain(..).try_for_each(|(key, model)| transaction.put(key, model))
                })?;
                batch_feature_count = 0;
            }
        }
        Ok(())
    }

    /// Removes a model with its regions, and returns whether it existed.
    fn remove(&self, py: Python<'_>, key: &str) -> Result<bool> {
        self.run_operation(py, |transaction| transaction.remove(key))
    }

    /// Gives a model a key that is not in use.
    fn rename(&self, py: Python<'_>, key: &str, new_key: &str) -> Result<()> {
        self.run_operation(py, |transaction| transaction.rename(key, new_key))
    }

    /// Copies a model of any database with the same codebooks, with its regions.
    fn copy(&self, py: Python<'_>, model: &Model) -> Result<()> {
        self.run_operation(py, |transaction| transaction.copy(&model.stored))
    }

    /// Sets some of a model's attributes. None removes one.
    fn set_attributes(
        &self,
        py: Python<'_>,
        key: &str,
        attributes: ObjectsByName<'_>,
    ) -> Result<()> {
        let changes = AttributeChanges::new("attributes", attributes)?;
        self.run_operation(py, |transaction| {
            transaction.update_attributes(key, |values| changes.apply(values))
        })
    }

    /// Sets some properties of the database as a whole. None removes one.
    fn set_properties(&self, py: Python<'_>, properties: ObjectsByName<'_>) -> Result<()> {
        let changes = AttributeChanges::new("properties", properties)?;
        self.run_operation(py, |transaction| {
            transaction.update_properties(|values| changes.apply(values))
        })
    }

    /// Stores a named region of a model, replacing any of that name.
    #[pyo3(signature = (key, name, region, *, channel=None))]
    fn put_region(
        &self,
        py: Python<'_>,
        key: &str,
        name: &str,
        region: &Region,
        channel: Option<&str>,
    ) -> Result<()> {
        self.run_operation(py, |transaction| match channel {
            Some(channel) => transaction.put_region_in(channel, key, name, &region.0),
            None => transaction.put_region(key, name, &region.0),
        })
    }

    /// Removes a named region.
    fn remove_region(&self, py: Python<'_>, key: &str, name: &str) -> Result<()> {
        self.run_operation(py, |transaction| transaction.remove_region(key, name))
    }

    /// Adds a channel that no model has codes in yet.
    fn add_channel(&self, py: Python<'_>, channel: &Channel) -> Result<()> {
        self.run_operation(py, |transaction| transaction.add_channel(channel.0.clone()))
    }

    /// Removes a channel with its codes and named regions.
    fn remove_channel(&self, py: Python<'_>, name: &str) -> Result<()> {
        self.run_operation(py, |transaction| transaction.remove_channel(name))
    }

    /// Adds or replaces a channel, and gives each model the codes that `function(model)` returns,
    /// or none if it returns None.
    fn reencode(&self, py: Python<'_>, channel: &Channel, function: Py<PyAny>) -> Result<()> {
        // Taken out meanwhile, so that a function which uses this transaction gets an error.
        let mut transaction =
            self.take_inner(py)?.ok_or_else(|| closed_handle_error("transaction"))?;
        let function = Arc::new(function);
        let base_snapshot = transaction.base_snapshot().clone();
        let result = run_interruptible(py, None, |caller| {
            Ok(transaction.reencode(
                std::slice::from_ref(&channel.0),
                |stored: &shapedb::StoredModel| {
                    let model = Model { stored: stored.clone(), snapshot: base_snapshot.clone() };
                    let function = function.clone();
                    caller.run_callback(move |py| {
                        Ok(vec![call_recode_function(function.bind(py), model)?])
                    })
                },
            )?)
        });
        *lock_ignoring_poison(&self.inner) = Some(transaction);
        result
    }

    /// Makes the changes durable and visible.
    fn commit(&self, py: Python<'_>) -> Result<()> {
        let transaction = self.take_inner(py)?.ok_or_else(|| closed_handle_error("transaction"))?;
        run_without_gil(py, || Ok(transaction.commit()?))
    }

    /// Discards the changes. In a forked child it does nothing, since they are the parent's.
    fn rollback(&self, py: Python<'_>) {
        drop(self.take_inner(py));
    }

    fn __contains__(&self, py: Python<'_>, key: &str) -> Result<bool> {
        self.run_operation(py, |transaction| transaction.contains(key))
    }

    fn __enter__(slf: Bound<'_, Self>) -> Bound<'_, Self> {
        slf
    }

    #[pyo3(signature = (*exception))]
    fn __exit__(&self, exception: &Object<'_>) -> Result<()> {
        let py = exception.py();
        if !exception.get_item(0)?.is_none() {
            self.rollback(py);
            return Ok(());
        }
        let transaction = self.take_inner(py)?;
        run_without_gil(py, || Ok(transaction.map_or(Ok(()), shapedb::Transaction::commit)?))
    }
}
