//! The command line that gives the same result as a request.

use std::fmt::Display;

use crate::archive::Archive;

pub(super) struct CommandLine {
    words: Vec<String>,
}

impl CommandLine {
    pub fn new(subcommand: &str) -> Self {
        Self { words: vec!["shapedb".to_owned(), subcommand.to_owned()] }
    }

    /// Starts a subcommand whose first argument is the directory of `archive`.
    pub fn for_archive(subcommand: &str, archive: &Archive) -> Self {
        let mut command = Self::new(subcommand);
        command.add_word(archive.path().display());
        command
    }

    pub fn add_word(&mut self, word: impl Display) {
        self.words.push(word.to_string());
    }

    /// Adds a path or a key, in a form that cannot be mistaken for an option.
    pub fn add_path(&mut self, path: &str) {
        let prefix = if path.starts_with('-') { "./" } else { "" };
        self.add_word(format_args!("{prefix}{path}"));
    }

    pub fn add_option(&mut self, name: &str, value: impl Display) {
        let value = value.to_string();
        if value.starts_with('-') {
            self.add_word(format_args!("{name}={value}"));
        } else {
            self.words.extend([name.to_owned(), value]);
        }
    }

    /// Adds an option whose value is comma-separated `numbers`.
    pub fn add_numbers(&mut self, name: &str, numbers: &[f64]) {
        let numbers: Vec<_> = numbers.iter().map(f64::to_string).collect();
        self.words.extend([name.to_owned(), numbers.join(",")]);
    }

    /// Adds `--where`, unless `expression` is absent.
    pub fn add_filter(&mut self, expression: Option<&str>) {
        if let Some(expression) = expression {
            self.add_option("--where", expression);
        }
    }

    /// Quotes the words for a POSIX shell. Returns `None` if one has a control character, which
    /// takes effect when it is pasted into a terminal, even between quotes.
    pub fn to_shell_text(&self) -> Option<String> {
        if self.words.iter().any(|word| word.contains(char::is_control)) {
            return None;
        }
        shlex::try_join(self.words.iter().map(String::as_str)).ok()
    }
}
