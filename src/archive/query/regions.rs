//! Named regions, and the features that can be selected by position.

use std::path::Path;

use crate::archive::handle::Archive;
use crate::archive::lookup::find_model;
use crate::codes::{Encoded, Region};
use crate::database::StoredModel;
use crate::error::{Error, Result};

/// The features of a model in a channel that stores their positions.
pub(super) struct AnchoredFeatures<'a> {
    pub channel_name: &'a str,
    pub features: Encoded,
}

impl Archive {
    /// Stores `region` of `model` under `name`, replacing any region of that name. Returns the
    /// number of features in the region.
    pub fn put_region(
        &self,
        model: impl AsRef<Path>,
        name: &str,
        region: &Region,
    ) -> Result<usize> {
        let mut transaction = self.database()?.write()?;
        let model = find_model(transaction.base_snapshot(), model.as_ref())?;
        let anchored = read_anchored_features(&model)?;
        transaction.put_region_in(anchored.channel_name, model.key(), name, region)?;
        let feature_count = anchored.features.select(region)?.len();
        transaction.commit()?;
        Ok(feature_count)
    }
}

/// Reads the features of the first channel of `model` that has anchors.
pub(super) fn read_anchored_features(model: &StoredModel) -> Result<AnchoredFeatures<'_>> {
    for (channel, _) in model.channels() {
        let features = model.read_features(channel.name())?;
        if features.anchors().is_some() {
            return Ok(AnchoredFeatures { channel_name: channel.name(), features });
        }
    }
    Err(create_missing_anchors_error())
}

pub(super) fn create_missing_anchors_error() -> Error {
    Error::invalid_region("the model's features have no positions; add the pod descriptor")
}
