//! `shapedb info`

use std::path::PathBuf;

use indicatif::DecimalBytes;
use serde_json::{Value, json};

use super::output::{CliResult, CommandResult, ExitStatus, Output};
use crate::archive::{Archive, ChannelSpec, compute_part_index_size};
use crate::codes::Channel;
use crate::database::DatabaseStats;
use crate::kernel::SimdLevel;

/// Show what a database contains and its size on disk
#[derive(clap::Args)]
pub struct InfoArgs {
    /// The database's directory
    db: PathBuf,
}

/// The totals of the storage layer, and those that only an archive has.
struct Totals {
    stats: DatabaseStats,
    outdated_model_count: usize,
    part_index_bytes: u64,
}

/// The size on disk of one kind of data.
struct SizeEntry {
    /// The field of `bytes` in JSON.
    name: &'static str,
    byte_count: u64,
    description: &'static str,
}

impl InfoArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        let archive = Archive::open(self.db)?;
        let snapshot = archive.snapshot()?;
        let totals = Totals {
            stats: snapshot.compute_stats()?,
            outdated_model_count: archive.count_outdated_models()?,
            part_index_bytes: compute_part_index_size(&snapshot)?,
        };
        output.print_json(&info_to_json(&totals, snapshot.channels()))?;
        print_info_text(&totals, snapshot.channels(), output)?;
        Ok(ExitStatus::Success)
    }
}

fn info_to_json(totals: &Totals, channels: &[Channel]) -> Value {
    let info = &totals.stats;
    let sizes = list_sizes(totals).map(|entry| (entry.name, entry.byte_count));
    let channels = channels.iter().map(|channel| {
        json!({
            "name": channel.name(),
            "bits": channel.bits(),
            "weight": channel.weight(),
            "encoder": get_encoder_name(channel),
        })
    });
    json!({
        "models": info.models,
        "outdated_models": totals.outdated_model_count,
        "features": info.features,
        "regions": info.regions,
        "segments": info.segments,
        "bytes": Value::from_iter(sizes),
        "channels": Value::from_iter(channels),
        "kernels": SimdLevel::current().name(),
    })
}

fn print_info_text(totals: &Totals, channels: &[Channel], output: &mut Output) -> CliResult {
    let info = &totals.stats;
    output.print_text(format_row("models", info.models, ""))?;
    if totals.outdated_model_count > 0 {
        let description = "models to which `shapedb upgrade` adds search data";
        output.print_text(format_row("outdated", totals.outdated_model_count, description))?;
    }
    output.print_text(format_row("features", info.features, "local shape measurements"))?;
    output.print_text(format_row("regions", info.regions, "saved by `region add`"))?;
    for channel in channels {
        let settings = format!(
            "{}: {}, {} bits, weight {}",
            channel.name(),
            get_encoder_name(channel).unwrap_or("application-defined codes"),
            channel.bits(),
            channel.weight()
        );
        output.print_text(format_row("channel", settings, "(a method of measuring shape)"))?;
    }
    output.print_text(format_row(
        "kernels",
        SimdLevel::current().name(),
        "CPU instructions in use",
    ))?;
    for entry in list_sizes(totals) {
        let size = DecimalBytes(entry.byte_count);
        output.print_text(format_row(entry.name, size, entry.description))?;
    }
    Ok(())
}

fn format_row(name: &str, value: impl ToString, description: &str) -> String {
    format!("{name:12}{:11} {description}", value.to_string()).trim_end().to_owned()
}

fn list_sizes(totals: &Totals) -> [SizeEntry; 9] {
    let bytes = &totals.stats.bytes;
    let entries = [
        ("codes", bytes.codes, "the compressed features"),
        ("anchors", bytes.anchors, "the features' positions"),
        ("sums", bytes.sums, "one feature histogram per model and region"),
        ("postings", bytes.postings, "the search index"),
        ("part_index", totals.part_index_bytes, "the regions that part search compares"),
        ("meshes", bytes.blobs.saturating_sub(totals.part_index_bytes), "the stored geometry"),
        ("codebook", bytes.codebook, "the trained parameters that compress features"),
        ("catalogue", bytes.catalogue, "the list of data files"),
        ("total", bytes.total, "including attributes, checksums and unreclaimed space"),
    ];
    entries.map(|(name, byte_count, description)| SizeEntry { name, byte_count, description })
}

/// Returns `None` for a channel whose codes an application supplies.
fn get_encoder_name(channel: &Channel) -> Option<&'static str> {
    Some(ChannelSpec::from_channel(channel).ok()?.training.encoder.name())
}
