//! The global options and the table of subcommands.

use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use super::attributes::AttributesArgs;
use super::clusters::ClustersArgs;
use super::compare::CompareArgs;
use super::components::ComponentsArgs;
use super::demo::DemoArgs;
use super::duplicates::DuplicatesArgs;
use super::eval::EvalArgs;
use super::index::IndexArgs;
use super::info::InfoArgs;
use super::inspect::InspectArgs;
use super::list::ListArgs;
use super::maintenance::MaintenanceCommand;
use super::output::{CommandResult, ExitStatus, Output};
use super::region::RegionArgs;
use super::relocate::RelocateArgs;
use super::remove::RemoveArgs;
use super::retrain::RetrainArgs;
use super::search::SearchArgs;
#[cfg(feature = "viewer")]
use super::serve::ServeArgs;
use super::upgrade::UpgradeArgs;
use super::verify::VerifyArgs;

const EXIT_CODE_HELP: &str = "Exit codes: 0 on success, 1 if some inputs failed and the rest were \
processed,\n2 if nothing could be done or the database is damaged, 130 if interrupted.";

/// Search 3D models by shape: find similar models, duplicates, and the models that contain a part
#[derive(Parser)]
#[command(name = "shapedb", bin_name = "shapedb", version, after_help = EXIT_CODE_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print results as JSON, one object per line
    #[arg(long, global = true)]
    pub json: bool,
    /// The maximum number of threads [default: one per CPU core]
    #[arg(long, global = true, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Print diagnostic log messages to stderr
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    Demo(DemoArgs),
    Index(IndexArgs),
    Search(Box<SearchArgs>),
    #[cfg(feature = "viewer")]
    Serve(ServeArgs),
    Components(ComponentsArgs),
    Compare(CompareArgs),
    Duplicates(DuplicatesArgs),
    Clusters(ClustersArgs),
    Eval(EvalArgs),
    Inspect(InspectArgs),
    Info(InfoArgs),
    List(ListArgs),
    Attributes(AttributesArgs),
    Region(RegionArgs),
    Relocate(RelocateArgs),
    Remove(RemoveArgs),
    Retrain(RetrainArgs),
    Upgrade(UpgradeArgs),
    Verify(VerifyArgs),
    #[command(flatten)]
    Maintenance(MaintenanceCommand),
    /// Print a tab-completion script for a shell
    Completions {
        /// The shell to generate the script for
        shell: Shell,
    },
}

impl Command {
    pub fn run(self, output: &mut Output) -> CommandResult {
        match self {
            Self::Demo(command) => command.run(output),
            Self::Index(command) => command.run(output),
            Self::Search(command) => command.run(output),
            #[cfg(feature = "viewer")]
            Self::Serve(command) => command.run(output),
            Self::Components(command) => command.run(output),
            Self::Compare(command) => command.run(output),
            Self::Duplicates(command) => command.run(output),
            Self::Clusters(command) => command.run(output),
            Self::Eval(command) => command.run(output),
            Self::Inspect(command) => command.run(output),
            Self::Info(command) => command.run(output),
            Self::List(command) => command.run(output),
            Self::Attributes(command) => command.run(output),
            Self::Region(command) => command.run(output),
            Self::Relocate(command) => command.run(output),
            Self::Remove(command) => command.run(output),
            Self::Retrain(command) => command.run(output),
            Self::Upgrade(command) => command.run(output),
            Self::Verify(command) => command.run(output),
            Self::Maintenance(command) => command.run(output),
            Self::Completions { shell } => print_completions(shell, output),
        }
    }
}

fn print_completions(shell: Shell, output: &mut Output) -> CommandResult {
    // The generator panics on a write error, such as a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "shapedb", &mut script);
    output.stdout().write_all(&script)?;
    Ok(ExitStatus::Success)
}
