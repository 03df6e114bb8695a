//! From real-valued features to sparse binary codes: whitening, a k-sparse autoencoder and
//! angular quantization (AQBC).
//!
//! The encoders SSB and fSSB are from Furuya and Ohbuchi, *Aggregating sparse binarized local
//! features by summing for efficient 3D model retrieval*. hSSB is SSB with its units in a
//! two-level tree.

mod aqbc;
mod bag;
mod encoding;
mod format;
mod landmarks;
mod model;
mod multi_probe;
mod options;
mod training;
mod tree;
mod whitening;

pub use model::Codebook;
pub use options::{Encoder, ProgressCallback, TrainOptions, Training};
pub use whitening::Whitening;
