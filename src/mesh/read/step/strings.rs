//! The escape sequences of strings (ISO 10303-21, 6.4.3).

/// Decodes the text between a string's apostrophes. A backslash that starts no escape sequence is
/// kept, since writers do not escape those of Windows paths.
pub fn decode_string(encoded: &str) -> String {
    let mut decoded = String::new();
    let mut remaining = encoded;
    while let Some(character) = remaining.chars().next() {
        let (text, byte_count) = decode_escape_sequence(remaining)
            .unwrap_or_else(|| (character.to_string(), character.len_utf8()));
        decoded += &text;
        remaining = &remaining[byte_count..];
    }
    decoded
}

/// Returns the text of the escape sequence that `encoded` starts with, and the sequence's length.
fn decode_escape_sequence(encoded: &str) -> Option<(String, usize)> {
    match encoded.as_bytes() {
        [b'\'', b'\'', ..] | [b'\\', b'\\', ..] => Some((encoded[..1].to_owned(), 2)),
        [b'\\', b'S', b'\\', byte @ ..0x80, ..] => Some((char::from(byte + 0x80).to_string(), 4)),
        [b'\\', b'X', b'\\', ..] => {
            let byte = u8::from_str_radix(encoded.get(3..5)?, 16).ok()?;
            Some((char::from(byte).to_string(), 5))
        }
        [b'\\', b'X', width @ (b'2' | b'4'), b'\\', rest @ ..] => {
            let digit_count = rest.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
            rest[digit_count..].strip_prefix(br"\X0\")?;
            let codes = rest[..digit_count].chunks(2 * usize::from(width - b'0'));
            let codes =
                codes.filter_map(|code| u32::from_str_radix(str::from_utf8(code).ok()?, 16).ok());
            let text = if *width == b'2' {
                String::from_utf16_lossy(&codes.map(|code| code as u16).collect::<Vec<_>>())
            } else {
                codes.filter_map(char::from_u32).collect()
            };
            Some((text, digit_count + 8))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_decoded_and_other_backslashes_are_kept() {
        let encoded = r"it''s \X\E4\S\D \X2\03B1D83DDE00\X0\ \X4\0001F600\X0\ a\\b\Xmas\c.stp";
        assert_eq!(decode_string(encoded), r"it's äÄ α😀 😀 a\b\Xmas\c.stp");
    }
}
