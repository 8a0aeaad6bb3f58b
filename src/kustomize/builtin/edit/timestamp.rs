//! Dates and times without quotes, which kustomize prints in RFC 3339 form.

use std::sync::LazyLock;

use regex::Regex;

static TIMESTAMP: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let time = r"(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d+))?";
    Regex::new(&format!(r"(?-u)^(\d{{4}})-(\d\d?)-(\d\d?)(?:([Tt]| +){time}(Z|[+-]\d\d:\d\d)?)?$"))
        .ok()
});

/// Returns a timestamp in RFC 3339 form, or `None` if `text` is none.
pub fn normalize(text: &str) -> Option<String> {
    let [year @ .., b'-'] = text.as_bytes().get(..5)? else { return None };
    if !year.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let found = TIMESTAMP.as_ref()?.captures(text)?;
    let part = |at| found.get(at).map_or("", |part| part.as_str());
    let [year, month, day, hour, minute, second] =
        [1, 2, 3, 5, 6, 7].map(|at| part(at).parse::<u32>().unwrap_or(0));
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let days = match month {
        2 => 28 + u32::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => return None,
    };
    let needs_zone = matches!(part(4), "T" | "t");
    if !(1..=days).contains(&day)
        || hour > 23
        || minute > 59
        || second > 59
        || needs_zone == part(9).is_empty()
    {
        return None;
    }
    let fraction = part(8).get(..9).unwrap_or(part(8)).trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    let zone = if matches!(part(9), "" | "+00:00" | "-00:00") { "Z" } else { part(9) };
    Some(format!(
        "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{point}{fraction}{zone}"
    ))
}
