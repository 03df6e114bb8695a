//! `shapedb serve`

use std::io::Write;
use std::path::PathBuf;

use serde_json::json;

use super::output::{CommandResult, ExitStatus, Output, print_message};
use crate::archive::Archive;
use crate::viewer::Viewer;

/// Browse, search and compare the models in a web browser
///
/// It prints a URL, and runs until Ctrl-C. The viewer is read-only, and listens on 127.0.0.1 only.
/// The URL contains a random token: anyone on this machine who has it can read the database.
#[derive(clap::Args)]
pub struct ServeArgs {
    /// The database's directory
    db: PathBuf,
    /// The TCP port to listen on [default: any free port]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

impl ServeArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        let port = self.port.unwrap_or(0);
        let viewer = Viewer::bind(Archive::open(&self.db)?, port)
            .map_err(|error| format!("cannot listen on port {port}: {error}"))?;
        let url = viewer.url();
        output.print_result(json!({"url": url}), &url)?;
        output.stdout().flush()?;
        print_message("open this URL in a browser; Ctrl-C stops the viewer");
        viewer.run()?;
        Ok(ExitStatus::Success)
    }
}
