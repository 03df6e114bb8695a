//! A set of literals, with the equality of the `=` operator.

use std::collections::HashSet;

use crate::storage::ValueView;

/// Text equals a literal that is spelled the same, and a number equals one that parses to it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ValueSet {
    texts: HashSet<String>,
    number_bits: HashSet<u64>,
}

impl ValueSet {
    /// Adds a literal, given as its `text` and the `number` that it parses to.
    pub fn insert(&mut self, text: &str, number: Option<f64>) {
        self.texts.insert(text.to_owned());
        self.number_bits.extend(number.map(to_canonical_bits));
    }

    pub fn iter_texts(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().map(String::as_str)
    }

    pub fn contains(&self, value: ValueView<'_>) -> bool {
        match value {
            ValueView::Text(text) => {
                self.texts.contains(text)
                    || iterate_periods(text).any(|period| self.texts.contains(period))
            }
            ValueView::Number(number) => self.number_bits.contains(&to_canonical_bits(number)),
        }
    }
}

/// Returns the month and the day of a timestamp such as `2024-05-31T12:00:00Z`, and nothing for
/// other text. A timestamp equals each period that contains it.
pub(super) fn iterate_periods(text: &str) -> impl Iterator<Item = &str> {
    const PATTERN: &[u8] = b"0000-00-00T00:";
    let matches_pattern = |(byte, &expected): (u8, &u8)| {
        if expected == b'0' { byte.is_ascii_digit() } else { byte == expected }
    };
    let is_timestamp = text.len() > PATTERN.len() && text.bytes().zip(PATTERN).all(matches_pattern);
    let lengths = ["0000-00".len(), "0000-00-00".len()];
    lengths.into_iter().filter(move |_| is_timestamp).map(|length| &text[..length])
}

/// Adding zero turns -0 into 0, which it equals.
fn to_canonical_bits(number: f64) -> u64 {
    (number + 0.0).to_bits()
}
