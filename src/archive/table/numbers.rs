//! Numbers as spreadsheets show them.

const GROUP_SEPARATORS: [char; 7] = ['.', ',', ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}'];
/// An `f64` holds every integer of this many digits.
const MAX_INTEGER_DIGITS: usize = 15;

/// Parses a number with optional thousands separators. Codes such as 0042 or 12E3 are not numbers.
pub(super) fn parse_number(cell: &str, decimal_mark: char) -> Option<f64> {
    let cell = fold_to_ascii(cell);
    let unsigned = cell.strip_prefix(['-', '+']).unwrap_or(&cell);
    let exponent_offset = unsigned.find(['e', 'E']).unwrap_or(unsigned.len());
    let (mantissa, exponent) = unsigned.split_at(exponent_offset);
    let (integer, fraction) = mantissa.split_once(decimal_mark).unwrap_or((mantissa, ""));
    let groups: Vec<_> = integer.split(GROUP_SEPARATORS).collect();
    let has_valid_groups = groups.len() == 1
        || (1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3);
    let digits = groups.concat();
    let has_only_digits =
        digits.chars().chain(fraction.chars()).all(|digit| digit.is_ascii_digit());
    let is_code = digits.len() > MAX_INTEGER_DIGITS
        || digits.len() > 1 && digits.starts_with('0')
        || !exponent.is_empty() && fraction.is_empty() && !exponent.contains(['+', '-']);
    if !has_only_digits || !has_valid_groups || is_code {
        return None;
    }
    let sign = if cell.starts_with('-') { "-" } else { "" };
    let value: f64 = format!("{sign}{digits}.{fraction}{exponent}").parse().ok()?;
    value.is_finite().then_some(value)
}

/// Parses a negative number in an accounting format: `(1.5)` or `1.5-`.
pub(super) fn parse_accounting_number(cell: &str, decimal_mark: char) -> Option<f64> {
    let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let magnitude = bracketed.or_else(|| cell.strip_suffix('-'))?;
    parse_number(&format!("-{magnitude}"), decimal_mark)
}

/// Replaces the typographic minus sign, and the full-width forms that East Asian keyboards type.
pub(super) fn fold_to_ascii(text: &str) -> String {
    let characters = text.chars().map(|character| match character {
        '\u{2212}' => '-',
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(character) - 0xfee0) as u8),
        _ => character,
    });
    characters.collect()
}
