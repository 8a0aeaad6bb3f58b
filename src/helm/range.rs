//! Version ranges as Helm, Flux and Argo CD read them, which is Masterminds' semver.

use semver::{Comparator, Prerelease, Version};

/// Returns the version that is spelled like `range`, or else the highest one in it.
pub fn highest<'a>(
    range: &str,
    versions: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    if let Some(exact) = versions.clone().find(|version| *version == range) {
        return Some(exact);
    }
    let choices: Vec<_> = range.split("||").map(conditions).collect::<Option<_>>()?;
    let parsed = versions.filter_map(|text| Some((parse(text)?, text)));
    let fitting = parsed.filter(|(version, _)| choices.iter().any(|all| allows(all, version)));
    fitting.max().map(|(_, text)| text)
}

/// Whether the text names one version, which a repository is taken never to replace.
pub fn is_exact(text: &str) -> bool {
    Version::parse(&plain(text)).is_ok()
}

/// Parses a version, in which the last numbers may be left out.
pub fn parse(text: &str) -> Option<Version> {
    let text = plain(text);
    let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let zeros = ".0".repeat(2_usize.saturating_sub(numbers.matches('.').count()));
    Version::parse(&format!("{numbers}{zeros}{rest}")).ok()
}

/// A registry's tag cannot hold a `+`, and has a `_` in its place.
fn plain(text: &str) -> String {
    text.trim_start_matches('v').replace('_', "+")
}

struct Condition {
    comparator: Comparator,
    is_negated: bool,
}

/// Parses conditions that must all hold, such as `>= 1.2, <2` or `1.2 - 1.4`.
fn conditions(text: &str) -> Option<Vec<Condition>> {
    let text = match text.split_once(" - ") {
        Some((from, to)) => format!(">={from} <={to}"),
        None => text.replace(',', " "),
    };
    let (mut found, mut operator) = (Vec::new(), String::new());
    for word in text.split_whitespace() {
        let version = word.trim_start_matches(['<', '>', '=', '!', '~', '^']);
        operator += word.strip_suffix(version)?;
        if version.is_empty() || ["*", "x", "X"].contains(&version) {
            continue;
        }
        let sign = match operator.as_str() {
            "" | "!=" => "=",
            "~>" => "~",
            "=>" => ">=",
            "=<" => "<=",
            other => other,
        };
        let comparator = Comparator::parse(&format!("{sign}{}", plain(version))).ok()?;
        found.push(Condition { comparator, is_negated: operator == "!=" });
        operator.clear();
    }
    Some(found)
}

/// A condition that names a pre-release lets in those of any version, not only of its own.
fn allows(conditions: &[Condition], version: &Version) -> bool {
    if !version.pre.is_empty() && conditions.iter().all(|each| each.comparator.pre.is_empty()) {
        return false;
    }
    let release = Version { pre: Prerelease::EMPTY, ..version.clone() };
    conditions.iter().all(|Condition { comparator, is_negated }| {
        let is_its_own = !comparator.pre.is_empty()
            && (comparator.major, comparator.minor, comparator.patch)
                == (version.major, Some(version.minor), Some(version.patch));
        comparator.matches(if is_its_own { version } else { &release }) != *is_negated
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_as_helm_does() {
        let all = ["0.9", "1.2.0", "v1.2.5", "1.3.0_b7", "1.4.0-rc.1", "2.0.0", "2.1.0-rc.1", "x"];
        for (range, expected) in [
            ("", Some("2.0.0")),
            ("*", Some("2.0.0")),
            ("1.2.5", Some("v1.2.5")),
            ("1.2", Some("v1.2.5")),
            ("1.x", Some("1.3.0_b7")),
            ("1.3.0+b7", Some("1.3.0_b7")),
            ("~1.2.0", Some("v1.2.5")),
            ("^1.0.0", Some("1.3.0_b7")),
            (">= 1.0.0 < 1.3", Some("v1.2.5")),
            (">=1.0.0, !=2.0.0", Some("1.3.0_b7")),
            (">=1.0.0-alpha", Some("2.1.0-rc.1")),
            ("1.4.0-rc.1", Some("1.4.0-rc.1")),
            ("1.0 - 1.2.1", Some("1.2.0")),
            ("<1 || 3.x", Some("0.9")),
            ("3.x", None),
            ("main", None),
        ] {
            assert_eq!(highest(range, all.into_iter()), expected, "{range}");
        }
    }
}
