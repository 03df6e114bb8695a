//! A recursive-descent parser for the text of a condition.
//!
//! ```text
//! any        = all {"or" all}
//! all        = condition {"and" condition}
//! condition  = "not" condition | "(" any ")" | "has" name
//!            | name operator value | name ["not"] "in" "(" value {"," value} ")"
//! ```

use super::expression::{Comparison, Filter, Quoting, parse_number};
use crate::error::{Error, Result};

/// Longer operators come before their prefixes.
const OPERATORS: [(&str, Comparison); 9] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<>", Comparison::NotEqual),
    ("<=", Comparison::LessOrEqual),
    (">=", Comparison::GreaterOrEqual),
    ("=", Comparison::Equal),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
    ("~", Comparison::Contains),
];
const QUOTES: [char; 3] = ['\'', '"', '`'];
/// Characters shown on each side of a syntax error.
const ERROR_CONTEXT_CHARS: usize = 60;

impl Filter {
    /// Parses a condition. A syntax error gives its column.
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Parser { text, remaining: text.trim_start() };
        let filter = parser.parse_or(0)?;
        if parser.remaining.is_empty() {
            return Ok(filter);
        }
        Err(parser.syntax_error("expected `and`, `or` or the end; quote a value that has spaces"))
    }
}

struct Parser<'a> {
    text: &'a str,
    /// Never starts with a space.
    remaining: &'a str,
}

impl<'a> Parser<'a> {
    fn parse_or(&mut self, depth: usize) -> Result<Filter> {
        let mut members = vec![self.parse_and(depth)?];
        while self.accept_keyword("or") || self.accept_token("||") {
            members.push(self.parse_and(depth)?);
        }
        if members.len() == 1 { Ok(members.remove(0)) } else { Filter::any(members) }
    }

    fn parse_and(&mut self, depth: usize) -> Result<Filter> {
        let mut members = vec![self.parse_condition(depth)?];
        while self.accept_keyword("and") || self.accept_token("&&") {
            members.push(self.parse_condition(depth)?);
        }
        if members.len() == 1 { Ok(members.remove(0)) } else { Filter::all(members) }
    }

    fn parse_condition(&mut self, depth: usize) -> Result<Filter> {
        if depth >= Filter::MAX_DEPTH {
            Err(self.syntax_error(&format!(
                "the condition nests more than {} levels",
                Filter::MAX_DEPTH
            )))
        } else if self.accept_keyword("not") {
            self.parse_condition(depth + 1)?.negated()
        } else if self.accept_token("(") {
            let inner = self.parse_or(depth + 1)?;
            self.expect_token(")").map(|()| inner)
        } else if self.accept_keyword("has") {
            Ok(Filter::has(&self.parse_atom("an attribute name")?.0))
        } else {
            let (name, _) = self.parse_atom("an attribute name")?;
            self.parse_comparison(&name)
        }
    }

    fn parse_comparison(&mut self, name: &str) -> Result<Filter> {
        if self.accept_keyword("not") {
            if !self.accept_keyword("in") {
                return Err(self.syntax_error("expected `in`"));
            }
            return Filter::all([Filter::has(name), self.parse_list(name)?.negated()?]);
        } else if self.accept_keyword("in") {
            return self.parse_list(name);
        }
        let operator = OPERATORS
            .into_iter()
            .find(|(token, _)| self.accept_token(token))
            .map(|(_, comparison)| comparison);
        match operator.or_else(|| self.accept_keyword("contains").then_some(Comparison::Contains)) {
            Some(comparison) => self.parse_value(name, comparison),
            None => Err(self.syntax_error("expected =, !=, <, <=, >, >=, `contains` or `in`")),
        }
    }

    fn parse_list(&mut self, name: &str) -> Result<Filter> {
        self.expect_token("(")?;
        let mut members = vec![self.parse_value(name, Comparison::Equal)?];
        while self.accept_token(",") {
            members.push(self.parse_value(name, Comparison::Equal)?);
        }
        self.expect_token(")")?;
        Filter::any(members)
    }

    fn parse_value(&mut self, name: &str, comparison: Comparison) -> Result<Filter> {
        let start = self.remaining;
        let (text, quoting) = self.parse_atom("a value")?;
        let is_ordering =
            !matches!(comparison, Comparison::Equal | Comparison::NotEqual | Comparison::Contains);
        // `size > 10mm` would otherwise compare text and quietly match nothing.
        if is_ordering
            && quoting == Quoting::Bare
            && parse_number(&text).is_none()
            && !is_date(&text)
        {
            self.remaining = start;
            return Err(
                self.syntax_error("expected a number, a date such as 2024-05-31, or quoted text")
            );
        }
        Ok(Filter::from_literal(name, comparison, text, quoting))
    }

    /// A word or quoted text, and whether it was quoted. A doubled quote stands for itself.
    fn parse_atom(&mut self, expected: &str) -> Result<(String, Quoting)> {
        let Some(quote) = QUOTES.into_iter().find(|&quote| self.remaining.starts_with(quote))
        else {
            return match self.peek_word() {
                "" => Err(self.syntax_error(&format!("expected {expected}"))),
                word => {
                    self.advance(word.len());
                    Ok((word.to_owned(), Quoting::Bare))
                }
            };
        };
        let mut chunks = Vec::new();
        let mut remaining = self.remaining;
        while let Some(inside) = remaining.strip_prefix(quote) {
            let unclosed_error = || self.syntax_error("this quote is never closed");
            let (chunk, after) = inside.split_once(quote).ok_or_else(unclosed_error)?;
            chunks.push(chunk);
            remaining = after;
        }
        self.remaining = remaining.trim_start();
        Ok((chunks.join(&quote.to_string()), Quoting::Quoted))
    }

    fn peek_word(&self) -> &'a str {
        let is_delimiter = |character: char| {
            character.is_whitespace()
                || QUOTES.contains(&character)
                || "()=!<>~,&|".contains(character)
        };
        self.remaining.split(is_delimiter).next().unwrap_or("")
    }

    fn accept_keyword(&mut self, keyword: &str) -> bool {
        self.peek_word().eq_ignore_ascii_case(keyword) && self.advance(keyword.len())
    }

    fn accept_token(&mut self, token: &str) -> bool {
        self.remaining.starts_with(token) && self.advance(token.len())
    }

    fn advance(&mut self, bytes: usize) -> bool {
        self.remaining = self.remaining[bytes..].trim_start();
        true
    }

    fn expect_token(&mut self, token: &str) -> Result<()> {
        if self.accept_token(token) {
            Ok(())
        } else {
            Err(self.syntax_error(&format!("expected `{token}`")))
        }
    }

    fn syntax_error(&self, cause: &str) -> Error {
        let before = &self.text[..self.text.len() - self.remaining.len()];
        let column = before.chars().count();
        let excerpt = self
            .text
            .chars()
            .skip(column.saturating_sub(ERROR_CONTEXT_CHARS))
            .take(2 * ERROR_CONTEXT_CHARS);
        let excerpt: String =
            excerpt.map(|character| if character.is_control() { ' ' } else { character }).collect();
        let indent = " ".repeat(column.min(ERROR_CONTEXT_CHARS));
        Error::invalid_filter(format!("{cause} at column {}\n  {excerpt}\n  {indent}^", column + 1))
    }
}

/// Dates are compared as text, which orders them only if they start as `2024-05` does.
fn is_date(text: &str) -> bool {
    let mut fields = text.split(['-', 'T']).take(3).zip([4, 2, 2]);
    fields.all(|(field, digits)| {
        field.len() == digits && field.bytes().all(|byte| byte.is_ascii_digit())
    })
}
