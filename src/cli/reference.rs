//! The command reference, generated from the argument parser.

use clap::{Arg, Command, CommandFactory};

use super::arguments::Arguments;

const PREAMBLE: &str = "# Command reference

This page is generated from the argument parser, and has the same text as `shapedb COMMAND --help`.
To regenerate it, run `SHAPEDB_UPDATE_DOCS=1 cargo test --test archive command_reference`.
";

/// Renders every subcommand and option as the Markdown page `docs/commands.md`.
pub fn render_command_reference() -> String {
    let mut root = Arguments::command().disable_help_subcommand(true);
    root.build();
    let mut markdown = PREAMBLE.to_owned();
    markdown += &render_section(&root, root.get_arguments());
    markdown += &render_subcommand_table(&root);
    markdown += &render_subcommands(&root);
    markdown
}

/// Renders a section for each subcommand of `parent`, recursively.
fn render_subcommands(parent: &Command) -> String {
    let mut markdown = String::new();
    for command in parent.get_subcommands() {
        let arguments = command.get_arguments();
        let arguments = arguments.filter(|arg| !arg.is_global_set() && arg.get_id() != "help");
        markdown += &render_section(command, arguments);
        markdown += &render_subcommands(command);
    }
    markdown
}

fn render_section<'a>(command: &Command, arguments: impl Iterator<Item = &'a Arg>) -> String {
    let mut markdown = format!("\n## {}\n", get_full_name(command));
    if let Some(description) = command.get_long_about().or(command.get_about()) {
        markdown += &format!("\n{}.\n", description.to_string().trim_end_matches('.'));
    }
    markdown += &format!("\n```text\n{}\n```\n", command.clone().render_usage());
    let rows: String = arguments.map(render_argument_row).collect();
    if !rows.is_empty() {
        markdown += &format!("\n| Argument | Description |\n|---|---|\n{rows}");
    }
    if let Some(epilogue) = command.get_after_help() {
        markdown += &format!("\n{epilogue}\n");
    }
    markdown
}

fn render_subcommand_table(parent: &Command) -> String {
    let mut markdown = "\n| Command | Description |\n|---|---|\n".to_owned();
    for command in parent.get_subcommands() {
        let anchor = get_full_name(command).replace(' ', "-");
        let summary = command.get_about().map(ToString::to_string).unwrap_or_default();
        let name = command.get_name();
        markdown += &format!("| [`{name}`](#{anchor}) | {} |\n", escape_cell(&summary));
    }
    markdown
}

fn render_argument_row(argument: &Arg) -> String {
    let mut description = argument.get_help().map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let possible_values = argument.get_possible_values();
        let names: Vec<_> = possible_values.iter().map(|value| value.get_name()).collect();
        if !names.is_empty() {
            description += &format!(" [possible values: {}]", names.join(", "));
        }
        if let Some(default) = argument.get_default_values().first() {
            description += &format!(" [default: {}]", default.display());
        }
    }
    // An argument displays its short flag only if it has no long one.
    let syntax = match argument.get_short().filter(|_| argument.get_long().is_some()) {
        Some(short) => format!("-{short}, {argument}"),
        None => argument.to_string(),
    };
    format!("| `{}` | {} |\n", escape_cell(&syntax), escape_cell(&description))
}

fn get_full_name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

fn escape_cell(text: &str) -> String {
    text.replace('|', "\\|").replace('\n', " ")
}
