//! The settings of an `index` run, and checking them against the archive.

use crate::archive::changed_settings::{check_descriptor_parameters, check_retrainable_settings};
use crate::archive::channel_spec::ChannelSpec;
use crate::archive::handle::Archive;
use crate::codebook::Encoder;
use crate::database::Snapshot;
use crate::error::{Error, Result};

/// The settings of [`Archive::index`]. The defaults suit most archives.
#[derive(Clone, Debug, Default)]
pub struct IndexOptions {
    /// The channels of a new archive; if empty, those of the default preset, `accurate`.
    pub channels: Vec<ChannelSpec>,
    /// The encoder of a new archive.
    pub encoder: Option<Encoder>,
    /// A new archive takes this one's codebooks and never retrains by itself, so the two can merge.
    pub codebook: Option<Snapshot>,
    /// Removes the models of deleted files, below the named directories that contain model files.
    pub prune: bool,
    /// Glob patterns of files and directories to skip. A relative pattern matches the end of a path,
    /// or a path from the working directory. `*` matches within a name, and `**` any directories.
    pub exclude: Vec<String>,
    /// Stores no meshes. An archive that is created so stays so.
    pub no_meshes: bool,
}

impl Archive {
    /// Settings of a new archive may be repeated later, but not changed.
    pub(super) fn check_options(&self, options: &IndexOptions) -> Result<()> {
        if options.codebook.is_some() && (!options.channels.is_empty() || options.encoder.is_some())
        {
            return Err(Error::invalid(
                "options",
                "descriptors and encoder cannot be set together with a copied codebook",
            ));
        }
        let Some(database) = self.open_if_exists()? else { return self.ensure_empty_directory() };
        let snapshot = database.snapshot()?;
        let stored = snapshot
            .channels()
            .iter()
            .map(ChannelSpec::from_channel)
            .collect::<Result<Vec<_>>>()?;
        let names: Vec<_> = stored.iter().map(|spec| spec.name.as_str()).collect();
        if options.channels.iter().any(|requested| !names.contains(&requested.name.as_str())) {
            return Err(changed_setting_error("descriptors", &names.join(", ")));
        }
        for spec in &stored {
            let mut requested = spec.clone();
            requested.set_encoder(options.encoder);
            if requested != *spec {
                return Err(changed_setting_error("encoder", spec.training.encoder.name()));
            }
            for requested in options.channels.iter().filter(|other| other.name == spec.name) {
                let mut requested = requested.clone();
                requested.set_encoder(options.encoder);
                check_descriptor_parameters(&requested, spec)?;
                check_retrainable_settings(&requested, spec)?;
            }
        }
        let mut copied = options.codebook.iter().flat_map(Snapshot::channels);
        match copied.find(|&channel| !snapshot.channels().contains(channel)) {
            Some(channel) => Err(Error::CodebookMismatch { channel: channel.name().into() }),
            None => Ok(()),
        }
    }
}

fn changed_setting_error(parameter: &'static str, stored_value: &str) -> Error {
    Error::invalid(parameter, format!("this archive has {stored_value}; `retrain` changes that"))
}
