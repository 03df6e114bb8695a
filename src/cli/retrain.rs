//! `shapedb retrain`

use std::path::PathBuf;

use serde_json::json;

use super::index::failures_to_json;
use super::options::{DescriptorArgs, DeviceArgs};
use super::output::{CommandResult, ExitStatus, Output, pluralize, print_labelled_messages};
use super::progress::run_with_progress;
use crate::archive::{Archive, RetrainOptions};

/// Train again on the current models, or change how shapes are compared
///
/// Every model is encoded again, so search scores change. --descriptors adds methods to those that
/// the database has, and --preset replaces them.
#[derive(clap::Args)]
pub struct RetrainArgs {
    /// The database's directory
    db: PathBuf,
    #[command(flatten)]
    descriptors: DescriptorArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

impl RetrainArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        let options = RetrainOptions {
            channels: self.descriptors.parse_channels()?,
            remove_other_channels: self.descriptors.preset.is_some(),
            encoder: self.descriptors.parse_encoder()?,
        };
        let archive = Archive::open(self.db)?.with_device(self.device.open_device()?);
        let report = run_with_progress(&archive, |archive| archive.retrain(&options))?;
        print_labelled_messages("note", &report.partial);
        let snapshot = archive.snapshot()?;
        let channel_names: Vec<_> =
            snapshot.channels().iter().map(|channel| channel.name()).collect();
        let json = json!({
            "models": report.models,
            "channels": channel_names,
            "partial": failures_to_json(&report.partial),
        });
        let models = pluralize(report.models, "model");
        output
            .print_result(json, format!("retrained {} for {models}", channel_names.join(", ")))?;
        Ok(ExitStatus::Success)
    }
}
