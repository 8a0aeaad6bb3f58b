//! How Kubernetes wants names, labels, quantities and addresses spelt (apimachinery pkg/util/validation).

use std::net::IpAddr;

/// Whether the text starts and ends with one of `outer`, and has only those and `inner` between.
fn is_word(text: &str, outer: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(outer)
        && text.ends_with(outer)
        && text.chars().all(|c| outer(c) || inner.contains(c))
}

fn is_lower(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_word(text, is_lower, "-")
}

pub fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_word(part, is_lower, "-"))
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("a", text));
    is_subdomain(prefix) && !name.is_empty() && is_label_value(name)
}

pub fn is_data_key(text: &str) -> bool {
    (1..=253).contains(&text.len())
        && text != "."
        && !text.starts_with("..")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

pub fn is_port_name(text: &str) -> bool {
    text.len() <= 15
        && is_dns_label(text)
        && !text.contains("--")
        && text.contains(char::is_alphabetic)
}

/// Go reads an IPv4 address with leading zeros too.
pub fn is_address(text: &str) -> bool {
    let parts: Vec<_> = text.split('.').collect();
    text.parse::<IpAddr>().is_ok()
        || parts.len() == 4 && parts.iter().all(|it| it.parse::<u8>().is_ok())
}

pub fn is_network(text: &str) -> bool {
    text.split_once('/').is_some_and(|(address, bits)| {
        let most = if address.contains(':') { 128 } else { 32 };
        is_address(address) && bits.parse::<u8>().is_ok_and(|bits| bits <= most)
    })
}

/// Whether the text starts as a time of RFC 3339 does.
pub fn is_time(text: &str) -> bool {
    let form = "0000-00-00T00:00:00";
    let fits = |(have, want): (char, char)| {
        if want == '0' { have.is_ascii_digit() } else { have.eq_ignore_ascii_case(&want) }
    };
    text.len() > form.len() && text.chars().zip(form.chars()).all(fits)
}

/// Reads a quantity such as `100m` or `1.5Gi` (apimachinery pkg/api/resource/quantity.go).
pub fn quantity(text: &str) -> Option<f64> {
    let text = text.trim();
    let end = text.find(|c: char| !c.is_ascii_digit() && !"+-.".contains(c)).unwrap_or(text.len());
    let (digits, suffix) = text.split_at(end);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|it| *it == suffix);
    let decimal =
        ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|it| *it == suffix);
    let factor = match (binary, decimal) {
        (Some(power), _) => 1024_f64.powi(power as i32 + 1),
        (_, Some(power)) => 1000_f64.powi(power as i32 - 3),
        _ => 10_f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    let is_bare = !text.is_empty() && matches!(digits, "" | "+" | "-" | ".");
    Some(if is_bare { 0.0 } else { digits.parse::<f64>().ok()? * factor })
}

/// Whether a CronJob's schedule has five fields of the right kind, or is a word such as `@daily`.
pub fn is_schedule(text: &str) -> bool {
    const LIMITS: [(u32, u32); 5] = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 6)];
    let fields: Vec<_> = text.split_whitespace().collect();
    let is_field = |(at, field): (usize, &&str)| {
        field.split(',').flat_map(|part| part.split('/').next().unwrap_or_default().split('-')).all(
            |word| {
                let is_name = at >= 3 && word.len() == 3 && word.chars().all(char::is_alphabetic);
                let (least, most) = LIMITS[at];
                is_name
                    || matches!(word, "*" | "?" | "")
                    || word.parse().is_ok_and(|it| (least..=most).contains(&it))
            },
        )
    };
    // An older server takes a time zone in front.
    text.starts_with('@')
        || text.contains("TZ=")
        || fields.len() == 5 && fields.iter().enumerate().all(is_field)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_quantities() {
        let read = ["1Ki", "500m", "1e3", "2E", "1GB", "1mi", "", "1.2.3"].map(quantity);
        assert_eq!(read, [Some(1024.0), Some(0.5), Some(1e3), Some(2e18), None, None, None, None]);
    }

    #[test]
    fn reads_schedules() {
        assert!(["*/5 0-6 1,15 * MON-FRI", "@daily"].into_iter().all(is_schedule));
        assert!(
            !["* * * *", "0 0 0 * * *", "60 * * * *", "0 0 * * 7"].into_iter().any(is_schedule)
        );
    }
}
