//! Encoding a mesh in each channel of an archive.

use std::sync::Arc;

use super::channel_spec::ChannelSpec;
use super::handle::Archive;
use crate::codebook::Codebook;
use crate::codes::{Channel, Encoded};
use crate::database::{Snapshot, Transaction};
use crate::describe::{Descriptor, Features};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::mesh::Mesh;
use crate::models::metadata::KEEPS_CODEBOOK;

/// A channel with its descriptor and codebook loaded.
pub(super) struct ChannelEncoder {
    pub channel: Channel,
    pub descriptor: Arc<dyn Descriptor>,
    pub codebook: Codebook,
}

/// For each channel, a model's encoded features, or why that channel cannot describe the model.
pub(super) type ChannelEncodings = Vec<Result<Encoded, String>>;

impl ChannelEncoder {
    pub fn encode(&self, mesh: &Mesh) -> Result<Encoded> {
        self.encode_features(self.descriptor.describe(mesh)?)
    }

    pub fn encode_features(&self, features: Features) -> Result<Encoded> {
        Encoded::new(self.codebook.encode(features.values.view())?, features.anchors)
    }
}

/// Encodes `mesh` with each of `encoders`.
pub(super) fn encode_in_channels(
    encoders: &[ChannelEncoder],
    mesh: &Mesh,
) -> Result<ChannelEncodings> {
    encoders.iter().map(|encoder| separate_model_error(encoder.encode(mesh))).collect()
}

/// Moves an error that concerns only one model into the inner result, as its message. Any other
/// error stays in the outer result, and ends the whole call.
pub(super) fn separate_model_error<T>(result: Result<T>) -> Result<Result<T, String>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Error::InvalidMesh { cause }) => Ok(Err(cause)),
        Err(error) if error.is_invalid_argument() => Ok(Err(error.to_string())),
        Err(error) => Err(error),
    }
}

/// Copies the channels of `source` and disables automatic retraining, so that the two databases
/// can always be merged.
pub(super) fn adopt_channels(transaction: &mut Transaction, source: &Snapshot) -> Result<()> {
    for channel in source.channels() {
        transaction.add_channel(channel.clone())?;
    }
    transaction.update_properties(|properties| {
        properties.insert(KEEPS_CODEBOOK.into(), 1.0.into());
    })
}

impl Archive {
    /// Returns the built-in descriptor of `spec`, or else the one that the application supplied.
    pub(super) fn resolve_descriptor(&self, spec: &ChannelSpec) -> Result<Arc<dyn Descriptor>> {
        if let Some(recipe) = &spec.recipe {
            return Ok(Arc::new(recipe.clone()));
        }
        self.descriptors.get(&spec.name).cloned().ok_or_else(|| {
            let reason = format!(
                "channel {:?} needs a custom descriptor; supply it when opening the archive",
                spec.name
            );
            Error::invalid("descriptors", reason)
        })
    }

    /// Returns the device for one channel. A descriptor that always uses a bag, as HKS does for its
    /// 64 words, stays on the CPU, so that a GPU can serve the other channels of its preset.
    pub(super) fn select_device(&self, spec: &ChannelSpec) -> Device {
        if spec.requires_bag() { Device::cpu() } else { self.device.clone() }
    }

    /// Loads the descriptor and the codebook of `channel`.
    pub(super) fn load_encoder(&self, channel: &Channel) -> Result<ChannelEncoder> {
        let spec = ChannelSpec::parse_for_encoding(channel)?;
        let descriptor = self.resolve_descriptor(&spec)?;
        let codebook = Codebook::from_bytes(channel.codebook().clone())?
            .with_device(&self.select_device(&spec))?;
        Ok(ChannelEncoder { channel: channel.clone(), descriptor, codebook })
    }

    /// Loads the descriptor and the codebook of each of `channels`.
    pub(super) fn load_encoders(&self, channels: &[Channel]) -> Result<Vec<ChannelEncoder>> {
        channels.iter().map(|channel| self.load_encoder(channel)).collect()
    }
}
