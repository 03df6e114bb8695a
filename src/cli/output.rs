//! Results on stdout as text, JSON Lines or CSV, messages on stderr, and the exit status.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Stdout, Write};
use std::path::Path;

use serde_json::Value;

use crate::error::Error;
use crate::report::HtmlReport;
use crate::storage::fs::AtomicFile;

const STDOUT_BUFFER_BYTES: usize = 1 << 16;
/// A CSV writer is created for each row, so its buffer is sized for one.
const CSV_ROW_BUFFER_BYTES: usize = 256;

/// How a command ended. The value is the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitStatus {
    Success = 0,
    /// Some inputs failed, and the rest were processed.
    PartialFailure = 1,
    Failure = 2,
    /// The code that a shell reports for a process that SIGINT has terminated.
    Interrupted = 130,
}

pub type CliError = Box<dyn std::error::Error + Send + Sync>;
pub type CliResult<T = ()> = Result<T, CliError>;
pub type CommandResult = CliResult<ExitStatus>;

impl ExitStatus {
    pub fn from_counts(success_count: usize, failure_count: usize) -> Self {
        match (success_count, failure_count) {
            (_, 0) => Self::Success,
            (0, _) => Self::Failure,
            _ => Self::PartialFailure,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    Text,
    Json,
    Csv,
}

/// Buffered stdout. Each `print_*` method writes only in its own format.
pub struct Output {
    format: OutputFormat,
    stdout: BufWriter<Stdout>,
}

impl Output {
    pub fn new(format: OutputFormat) -> Self {
        Self { format, stdout: BufWriter::with_capacity(STDOUT_BUFFER_BYTES, io::stdout()) }
    }

    pub fn format(&self) -> OutputFormat {
        self.format
    }

    /// Switches to CSV, for a subcommand's `--csv`. Fails if `--json` was given too.
    pub fn select_csv(&mut self) -> CliResult {
        if self.format == OutputFormat::Json {
            return Err("choose one of --csv and --json".into());
        }
        self.format = OutputFormat::Csv;
        Ok(())
    }

    pub fn stdout(&mut self) -> &mut impl Write {
        &mut self.stdout
    }

    /// Prints one result as `json` or as `text`, according to the format.
    pub fn print_result(&mut self, json: Value, text: impl Display) -> io::Result<()> {
        self.print_json(&json)?;
        self.print_text(text)
    }

    pub fn print_json(&mut self, value: &Value) -> io::Result<()> {
        if self.format != OutputFormat::Json {
            return Ok(());
        }
        serde_json::to_writer(&mut self.stdout, value)?;
        writeln!(self.stdout)
    }

    pub fn print_text(&mut self, line: impl Display) -> io::Result<()> {
        if self.format != OutputFormat::Text {
            return Ok(());
        }
        writeln!(self.stdout, "{}", escape_control_chars(&line.to_string()))
    }

    pub fn print_csv_row(&mut self, cells: impl IntoIterator<Item = Value>) -> CliResult {
        if self.format != OutputFormat::Csv {
            return Ok(());
        }
        let mut writer =
            csv::WriterBuilder::new().buffer_capacity(CSV_ROW_BUFFER_BYTES).from_writer(Vec::new());
        writer.write_record(cells.into_iter().map(format_csv_cell))?;
        Ok(self.stdout.write_all(&writer.into_inner()?)?)
    }

    /// Flushes stdout, reports any error on stderr, and returns the exit status. A closed pipe, as
    /// in `shapedb list DB | head`, is not an error.
    pub fn finish(mut self, result: CommandResult) -> ExitStatus {
        match (result, self.stdout.flush()) {
            (Ok(status), Ok(())) => status,
            (Ok(status), Err(error)) if error.kind() == ErrorKind::BrokenPipe => status,
            (Ok(_), Err(error)) => report_error(&error.into()),
            (Err(error), _) => report_error(&error),
        }
    }
}

fn report_error(error: &CliError) -> ExitStatus {
    if is_broken_pipe(error) {
        return ExitStatus::Success;
    }
    match error.downcast_ref() {
        Some(Error::Interrupted) => {
            print_message("interrupted; saved work is kept, and the same command resumes from it");
            return ExitStatus::Interrupted;
        }
        // The later lines of this message point at the syntax error, so the line breaks are kept.
        Some(Error::InvalidFilter { .. }) => {
            format!("error: {error}").lines().for_each(print_message);
        }
        _ => print_message(format_args!("error: {error}")),
    }
    ExitStatus::Failure
}

fn is_broken_pipe(error: &CliError) -> bool {
    let io_error = match error.downcast_ref() {
        Some(Error::Io { source, .. }) => Some(source),
        _ => error.downcast_ref::<io::Error>(),
    };
    io_error.is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

/// Text that a spreadsheet would evaluate as a formula gets a leading apostrophe.
fn format_csv_cell(cell: Value) -> String {
    match cell {
        Value::String(text) => {
            let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
            format!("{}{}", if is_formula { "'" } else { "" }, escape_control_chars(&text))
        }
        Value::Null => String::new(),
        value => value.to_string(),
    }
}

/// Prints a line on stderr.
pub fn print_message(message: impl Display) {
    // A failure to write to stderr cannot be reported anywhere.
    let _ = writeln!(io::stderr(), "{}", escape_control_chars(&message.to_string()));
}

/// Prints `label: message` on stderr for each of `messages`.
pub fn print_labelled_messages(label: &str, messages: &[impl Display]) {
    for message in messages {
        print_message(format_args!("{label}: {message}"));
    }
}

/// Reports the names in a user's table that match no model.
pub fn print_unmatched_names(names: &[String]) {
    for name in names {
        print_message(format_args!("no stored model matches {name:?}"));
    }
}

/// Escapes terminal control characters and Unicode bidirectional controls, which a file name or an
/// attribute may contain.
fn escape_control_chars(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        let is_bidi_control =
            matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || is_bidi_control {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Replaces the file at `path` with `contents` atomically.
pub fn write_file(path: &Path, contents: &str) -> CliResult {
    let mut file = AtomicFile::create(path)?;
    file.write_all(contents.as_bytes())?;
    Ok(file.commit()?)
}

pub fn write_html_report(path: &Path, report: &HtmlReport, title: &str) -> CliResult {
    write_file(path, &report.to_document(title))
}

/// Formats a count with its noun, as in "1 model" or "2 models".
pub fn pluralize(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
