//! The options and limits of codebook training.

use serde::{Deserialize, Serialize};

use crate::device::Device;
use crate::error::{Error, Result};

/// The kernels store a unit index in 16 bits.
pub(super) const MAX_UNITS: usize = 1 << 16;
/// Codes longer than this are no longer sparse.
pub(super) const MAX_K: usize = 64;
/// Beyond this, 7-bit weights become too coarse.
pub(super) const MAX_DIMENSIONS: usize = 256;
/// The time to fit a whitening is cubic in the length of a feature.
pub(super) const MAX_INPUTS: usize = 4096;
/// Sixteen times the setting of Furuya and Ohbuchi.
pub(super) const MAX_LANDMARKS: usize = 1 << 22;

/// How a feature becomes a code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoder {
    /// The `k` strongest units, binarized by AQBC.
    #[default]
    Ssb,
    /// The SSB code of a nearby landmark: the same cost for any number of units.
    Fssb,
    /// A plain bag of features: one bit, for the nearest k-means word.
    Bag,
    /// Hierarchical SSB: the `k` strongest units in the nearest leaves of a two-level tree. It is
    /// the fastest to train and to encode, and the default of new archives.
    Hssb,
}

impl Encoder {
    /// The names that [`Encoder::from_name`] takes.
    pub const NAMES: &[&str] = &["ssb", "fssb", "bag", "hssb"];
    pub(super) const ALL: [Self; 4] = [Self::Ssb, Self::Fssb, Self::Bag, Self::Hssb];

    /// Returns the encoder with this name.
    pub fn from_name(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|encoder| encoder.name() == name).ok_or_else(|| {
            Error::invalid("encoder", format!("{name:?} is not one of {}", Self::NAMES.join(", ")))
        })
    }

    /// `ssb`, `fssb`, `bag` or `hssb`.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Fails for a bag on a GPU: its floating-point distances would not match the CPU's.
    pub(crate) fn check_device(self, device: &Device) -> Result<()> {
        if self == Self::Bag && device.is_gpu() {
            let reason = "encoder \"bag\" runs only on the CPU; the other encoders run on a GPU";
            return Err(Error::invalid("device", reason));
        }
        Ok(())
    }
}

/// How the units of SSB and fSSB are learned. hSSB always uses k-means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Training {
    /// By a k-sparse autoencoder, which reconstructs each feature from its `k` strongest units.
    #[default]
    Autoencoder,
    /// By spherical k-means, as a baseline.
    KMeans,
}

/// The settings of [`Codebook::train`](super::Codebook::train).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrainOptions {
    /// The number of bit positions in a code, up to 65,536.
    pub units: usize,
    /// The maximum number of bits that one feature sets, up to 64. A bag always sets one.
    pub k: usize,
    /// The number of principal components, up to 256; all of them if features are shorter.
    pub dimensions: usize,
    /// The whitening strength: from 0, which keeps the components' variances, to 1, which makes
    /// them equal.
    pub whitening: f64,
    /// How a feature becomes a code.
    pub encoder: Encoder,
    /// How the units are learned.
    pub training: Training,
    /// The maximum number of training features. A larger input is sampled at random.
    pub samples: usize,
    /// The number of passes over the training features.
    pub epochs: usize,
    /// The maximum number of landmarks of fSSB, which are taken from the training features.
    pub landmarks: usize,
    /// The seed of every random choice.
    pub seed: u64,
}

impl Default for TrainOptions {
    fn default() -> Self {
        Self {
            units: 8000,
            k: 3,
            dimensions: 64,
            whitening: 1.0,
            encoder: Encoder::Ssb,
            training: Training::Autoencoder,
            samples: 250_000,
            epochs: 6,
            landmarks: 250_000,
            seed: 0,
        }
    }
}

impl TrainOptions {
    pub(super) fn validate(&self) -> Result<()> {
        let limits = [
            ("units", self.units, MAX_UNITS),
            ("k", self.k, MAX_K.min(self.units)),
            ("dimensions", self.dimensions, MAX_DIMENSIONS),
            ("samples", self.samples, u32::MAX as usize),
            ("landmarks", self.landmarks, MAX_LANDMARKS),
        ];
        match limits.into_iter().find(|&(_, value, max_value)| !(1..=max_value).contains(&value)) {
            Some((name, value, max_value)) => Err(Error::invalid(
                "training options",
                format!("{name} is {value}, but must be from 1 to {max_value}"),
            )),
            None => Ok(()),
        }
    }
}

/// Receives the training steps done and their total, and returns false to stop training.
pub type ProgressCallback<'a> = dyn Fn(usize, usize) -> bool + Sync + 'a;
