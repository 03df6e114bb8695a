//! The `.cla` classification format of the Princeton Shape Benchmark.
//!
//! A file is a sequence of whitespace-separated tokens: `PSB`, a version, the class count and the
//! model count. Each class then has its name, its parent's name, its size and its model identifiers.

use std::str::SplitWhitespace;

use super::ground_truth::Label;

/// Returns a label for each model. The model with identifier 12 is named `m12`, as its file is.
pub(crate) fn parse_cla(text: &str) -> Result<Vec<Label>, String> {
    let mut tokens = Tokenizer(text.split_whitespace());
    tokens.read_token("format name")?;
    tokens.read_token("format version")?;
    let class_count = tokens.read_count("class count")?;
    let model_count = tokens.read_count("model count")?;
    let mut labels = Vec::new();
    for _ in 0..class_count {
        let class = tokens.read_token("class name")?;
        tokens.read_token("parent class name")?;
        for _ in 0..tokens.read_count("class size")? {
            let model_name = format!("m{}", tokens.read_token("model identifier")?);
            labels.push(Label { model_name, class: class.to_owned() });
        }
    }
    if labels.len() != model_count {
        let actual_count = labels.len();
        return Err(format!(
            "the header declares {model_count} models, but the classes list {actual_count}"
        ));
    }
    Ok(labels)
}

/// In each method, `field` names the expected token for the error message.
struct Tokenizer<'a>(SplitWhitespace<'a>);

impl<'a> Tokenizer<'a> {
    fn read_token(&mut self, field: &str) -> Result<&'a str, String> {
        self.0.next().ok_or_else(|| format!("expected a {field}, but the file ends"))
    }

    fn read_count(&mut self, field: &str) -> Result<usize, String> {
        let token = self.read_token(field)?;
        token.parse().map_err(|_| format!("{field} {token:?} is not a non-negative integer"))
    }
}
