//! Number parsing, and excerpts for error messages.

/// The longest excerpt of a file in an error message: about half a terminal line.
const MAX_EXCERPT_BYTES: usize = 40;
/// The longest message from another library that is passed on.
const MAX_MESSAGE_CHARS: usize = 200;
/// The longest number in a non-standard notation. An `f64` needs at most 24 bytes.
const MAX_NUMBER_BYTES: usize = 64;

/// Returns a short quoted excerpt of `bytes` that is safe to print in a terminal.
pub fn quote(bytes: &[u8]) -> String {
    let excerpt = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_EXCERPT_BYTES)]);
    let ellipsis = if bytes.len() > MAX_EXCERPT_BYTES { "..." } else { "" };
    format!("{excerpt:?}{ellipsis}")
}

/// Truncates `message` and replaces its control characters. Another library's message may repeat
/// any amount of the file.
pub fn sanitize_message(message: &str) -> String {
    let characters = message.chars().take(MAX_MESSAGE_CHARS);
    characters.map(|character| if character.is_control() { '?' } else { character }).collect()
}

/// Parses all of `token` as a number, in any notation that exporters use.
pub fn parse_number(token: &[u8]) -> Option<f64> {
    fast_float2::parse(token).ok().or_else(|| parse_nonstandard_number(token))
}

/// Accepts a trailing comma, a decimal comma, Fortran's exponent and Microsoft's NaN.
fn parse_nonstandard_number(token: &[u8]) -> Option<f64> {
    let token = token.strip_suffix(b",").unwrap_or(token);
    let mut buffer = [0; MAX_NUMBER_BYTES];
    let normalized = buffer.get_mut(..token.len())?;
    for (output, &byte) in normalized.iter_mut().zip(token) {
        *output = match byte {
            b',' => b'.',
            b'D' | b'd' => b'e',
            _ => byte,
        };
    }
    // Microsoft's C library prints NaN as `-nan(ind)` or `1.#QNAN`.
    let magnitude = token.strip_prefix(b"-").unwrap_or(token);
    let is_nan = magnitude.starts_with(b"nan(") || magnitude.starts_with(b"1.#");
    fast_float2::parse(normalized).ok().or(is_nan.then_some(f64::NAN))
}
