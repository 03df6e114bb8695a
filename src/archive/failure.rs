//! An error that concerns one input and does not end the call.

use std::fmt;

use super::channels::{ChannelEncoder, ChannelEncodings};

/// An input, and the reason why it was not fully processed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Failure {
    /// The key that the input has or would have: for a file, its path.
    pub key: String,
    /// The error message.
    pub cause: String,
}

impl Failure {
    /// Returns a failure for each channel that could not describe the model `key`.
    pub(super) fn collect_channel_errors(
        key: &str,
        encoders: &[ChannelEncoder],
        encodings: &ChannelEncodings,
    ) -> Vec<Self> {
        let failures = encoders.iter().zip(encodings).filter_map(|(encoder, encoding)| {
            let reason = encoding.as_ref().err()?;
            let cause = format!("no {} features: {reason}", encoder.channel.name());
            Some(Self { key: key.to_owned(), cause })
        });
        failures.collect()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.key, self.cause)
    }
}
