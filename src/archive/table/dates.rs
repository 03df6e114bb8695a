//! Dates as spreadsheets show them. They are stored in ISO 8601 form, which filters can order.

use std::ops::RangeInclusive;

use jiff::civil::Date;
use jiff::fmt::strtime;

/// Numbers outside this range are more likely part of a code than a year.
const YEARS: RangeInclusive<i16> = 1900..=2199;
const NAMED_MONTH_FORMATS: [&str; 8] = [
    "%d %b %Y",
    "%d %B %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%Y %b %d",
    "%Y %B %d",
    "%A %B %d %Y",
    "%A %d %B %Y",
];
const TIME_FORMATS: [&str; 8] = [
    "%H:%M",
    "%H:%M:%S%.f",
    "%I:%M %p",
    "%I:%M:%S%.f %p",
    "%H:%M %:z",
    "%H:%M %z",
    "%H:%M:%S%.f %:z",
    "%H:%M:%S%.f %z",
];

/// How to read a date such as 01/02/2024.
#[derive(Clone, Copy)]
pub(super) enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// Converts a cell that holds a valid date, and optionally a time, to ISO 8601. A time with an
/// offset is converted to UTC.
pub(super) fn normalize_date(cell: &str, order: DateOrder) -> Option<String> {
    let Some(colon_offset) = cell.find(':') else {
        return parse_date(cell, order).map(|date| date.to_string());
    };
    let (date, _) = cell[..colon_offset].rsplit_once([' ', 'T'])?;
    let time = cell[date.len() + 1..].replace('\u{202f}', " ").replace('Z', "+00:00");
    let date = parse_date(date, order)?;
    let time = TIME_FORMATS.iter().find_map(|format| strtime::parse(format, &time).ok())?;
    let datetime = date.to_datetime(time.to_time().ok()?);
    Some(match time.offset() {
        Some(offset) => offset.to_timestamp(datetime).ok()?.to_string(),
        None => datetime.to_string(),
    })
}

fn parse_date(text: &str, order: DateOrder) -> Option<Date> {
    let fields = text.split(['/', '.', '-', ',', ' ', '\u{a0}']).filter(|field| !field.is_empty());
    let fields: Vec<&str> = fields
        .map(|field| if field.eq_ignore_ascii_case("sept") { "Sep" } else { field })
        .collect();
    let has_year = fields.iter().any(|field| field.len() == 4 && field.parse::<u16>().is_ok());
    if !has_year || !(3..=4).contains(&fields.len()) {
        return None;
    }
    let separator = ['/', '.', '-'].into_iter().find(|&mark| text.matches(mark).count() >= 2);
    let formats: &[&str] = match (separator, order) {
        _ if text.contains(char::is_alphabetic) => &NAMED_MONTH_FORMATS,
        // Numbers separated by spaces or commas are a list.
        (None, _) => return None,
        _ if fields[0].len() == 4 => &["%Y %m %d"],
        (Some('.'), _) | (_, DateOrder::DayFirst) => &["%d %m %Y"],
        (_, DateOrder::MonthFirst) => &["%m %d %Y"],
    };
    let text = fields.join(" ");
    let mut dates = formats.iter().filter_map(|format| Date::strptime(format, &text).ok());
    dates.find(|date| YEARS.contains(&date.year()))
}
