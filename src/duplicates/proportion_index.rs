//! The proportions of all models of a snapshot, in which a search finds its candidate copies.

use std::sync::{Arc, Mutex};

use super::form::{Form, MAX_LOG_DIFFERENCE, MOMENT_NAMES, MomentVector};
use crate::database::{Snapshot, SnapshotId};
use crate::error::Result;

pub(crate) struct ProportionIndex {
    snapshot_id: SnapshotId,
    /// In ascending order of the first proportion.
    entries: Vec<Entry>,
}

struct Entry {
    proportions: [f64; 3],
    moments: MomentVector,
    key: Box<str>,
}

impl ProportionIndex {
    fn build(snapshot: &Snapshot) -> Result<Self> {
        let rows = snapshot.read_numeric_attributes(MOMENT_NAMES)?.into_iter();
        let entries = rows.map(|(key, values @ [width, depth, area, _])| Entry {
            proportions: [width, depth, area],
            moments: MomentVector::from_values(values),
            key: key.into(),
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_unstable_by(|a, b| a.proportions[0].total_cmp(&b.proportions[0]));
        Ok(Self { snapshot_id: snapshot.get_id(), entries })
    }

    /// Returns, in order, the keys whose proportions a copy of `form` can have in any tessellation.
    pub(super) fn find_keys(&self, form: &Form) -> Vec<&str> {
        let ranges =
            form.proportions.map(|value| value - MAX_LOG_DIFFERENCE..=value + MAX_LOG_DIFFERENCE);
        let start = self.entries.partition_point(|entry| entry.proportions[0] < *ranges[0].start());
        let mut keys: Vec<_> = self.entries[start..]
            .iter()
            .take_while(|entry| ranges[0].contains(&entry.proportions[0]))
            .filter(|entry| (1..3).all(|axis| ranges[axis].contains(&entry.proportions[axis])))
            .map(|entry| &*entry.key)
            .collect();
        keys.sort_unstable();
        keys
    }

    /// Returns the keys whose moments are within `max_distance` of those of `form`, the nearest
    /// first. If `form` has a unit, they include models that may be in metres or in millimetres.
    pub(super) fn find_nearest_keys(&self, form: &Form, max_distance: f32) -> Vec<&str> {
        let factors: &[f64] = if form.has_unit() { &[1.0, 1e3, 1e-3] } else { &[1.0] };
        let mut matches = Vec::new();
        for &factor in factors {
            let moments = form.to_moment_vector().scale_by(factor);
            matches.extend(self.entries.iter().filter_map(|entry| {
                let distance = moments.compute_distance(&entry.moments);
                // The bits of non-negative floats have the order of their values.
                (distance <= max_distance).then(|| (distance.to_bits(), &*entry.key))
            }));
        }
        matches.sort_unstable();
        matches.into_iter().map(|(_, key)| key).collect()
    }
}

/// Keeps the index of the last snapshot that was searched.
#[derive(Default)]
pub(crate) struct ProportionIndexCache(Mutex<Option<Arc<ProportionIndex>>>);

impl ProportionIndexCache {
    /// Never waits for the mutex: in a forked child, the thread that holds it may not exist.
    pub fn get_or_build(&self, snapshot: &Snapshot) -> Result<Arc<ProportionIndex>> {
        let cached = self.0.try_lock().ok().and_then(|cached| cached.clone());
        if let Some(index) = cached.filter(|index| index.snapshot_id == snapshot.get_id()) {
            return Ok(index);
        }
        let index = Arc::new(ProportionIndex::build(snapshot)?);
        if let Ok(mut cached) = self.0.try_lock() {
            *cached = Some(index.clone());
        }
        Ok(index)
    }
}
