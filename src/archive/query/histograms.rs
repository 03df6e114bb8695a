//! Computing the histograms that a query is searched with.

use super::regions::{create_missing_anchors_error, read_anchored_features};
use super::source::{Query, QuerySource, Selection};
use crate::archive::channels::{encode_in_channels, separate_model_error};
use crate::archive::failure::Failure;
use crate::archive::handle::Archive;
use crate::archive::lookup::find_model;
use crate::codes::{Channel, Encoded, Histogram};
use crate::database::Snapshot;
use crate::error::{Error, Result};
use crate::mesh::Mesh;

impl Archive {
    /// Returns the query's histograms, which can search any database that has this archive's
    /// codebooks: one for each channel, or a single one for a region.
    pub fn compute_histograms(&self, query: &Query) -> Result<Vec<Histogram>> {
        self.compute_query_histograms(&self.snapshot()?, query)
    }

    pub(super) fn compute_query_histograms(
        &self,
        snapshot: &Snapshot,
        query: &Query,
    ) -> Result<Vec<Histogram>> {
        match (&query.source, &query.selection) {
            (QuerySource::Mesh(mesh), Selection::EntireModel) => {
                self.compute_global_histograms(snapshot, mesh)
            }
            (QuerySource::Stored(name), Selection::EntireModel) => {
                find_model(snapshot, name)?.read_histograms()
            }
            _ => Ok(vec![self.compute_region_histogram(snapshot, query)?]),
        }
    }

    /// Returns the histogram of all features in the query's region, in the first channel that has
    /// anchors.
    pub(super) fn compute_region_histogram(
        &self,
        snapshot: &Snapshot,
        query: &Query,
    ) -> Result<Histogram> {
        let region = match &query.selection {
            Selection::EntireModel => None,
            Selection::Region(region) => Some(region),
            Selection::NamedRegion(name) => {
                return query.find_region_model(snapshot, name)?.region_sum(name);
            }
        };
        let (channel, features) = match &query.source {
            QuerySource::Mesh(mesh) => self.encode_anchored_features(snapshot, mesh)?,
            QuerySource::Stored(name) => {
                let model = find_model(snapshot, name)?;
                let anchored = read_anchored_features(&model)?;
                (snapshot.channel(anchored.channel_name)?, anchored.features)
            }
        };
        let histogram = match region {
            Some(region) => features.sum(region)?,
            None => Histogram::of(features.codes()),
        };
        Ok(channel.tag_histogram(histogram))
    }

    /// Returns a whole-model histogram for each channel that can describe `mesh`. Fails if none can.
    fn compute_global_histograms(
        &self,
        snapshot: &Snapshot,
        mesh: &Mesh,
    ) -> Result<Vec<Histogram>> {
        let encoders = self.load_encoders(snapshot.channels())?;
        let encodings = encode_in_channels(&encoders, mesh)?;
        let errors = Failure::collect_channel_errors("", &encoders, &encodings);
        let all_channels_failed = errors.len() == encodings.len();
        if all_channels_failed && let Some(error) = errors.last() {
            return Err(Error::invalid_query(&error.cause));
        }
        let histograms = encoders
            .iter()
            .zip(&encodings)
            .filter_map(|(encoder, encoding)| Some(encoder.channel.sum(encoding.as_ref().ok()?)));
        Ok(histograms.collect())
    }

    /// Encodes `mesh` in the first channel that gives its features anchors.
    fn encode_anchored_features<'a>(
        &self,
        snapshot: &'a Snapshot,
        mesh: &Mesh,
    ) -> Result<(&'a Channel, Encoded)> {
        for channel in snapshot.channels() {
            match separate_model_error(self.load_encoder(channel)?.encode(mesh))? {
                Ok(features) if features.anchors().is_some() => return Ok((channel, features)),
                Ok(_) => {}
                Err(reason) => {
                    log::debug!("channel {:?} cannot describe the query: {reason}", channel.name());
                }
            }
        }
        Err(create_missing_anchors_error())
    }
}
