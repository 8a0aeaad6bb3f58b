//! Reads tags as people do: a family, and a place in its order.

use std::cmp::Ordering;

/// The words for pre-releases, earliest first. The single letters count only before a number, as in
/// `3.12.0b1`.
const STAGES: [&str; 14] = [
    "nightly", "snapshot", "canary", "dev", "next", "m", "a", "alpha", "b", "beta", "pre",
    "preview", "cr", "rc",
];
/// Words whose number counts rebuilds. In `-jdk17` or `-py311` the number is a choice.
const COUNTERS: [&str; 7] = ["r", "rev", "ls", "build", "eksbuild", "gke", "alpine"];
const FIRST_YEAR: u64 = 1000;

/// A tag that has a place in an order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub family: Family,
    pub numbers: Vec<u64>,
    /// The index in [`STAGES`], and the numbers after the word.
    stage: Option<(usize, Vec<u64>)>,
    counters: Vec<u64>,
    /// Whether a number is written like `04`, as months are.
    pub is_padded: bool,
}

/// What two tags must share for one to follow the other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Family {
    pub prefix: String,
    length: usize,
    /// What follows the numbers, with `#` for each counter.
    suffix: String,
}

impl Family {
    /// The family of a tag that is a version.
    pub fn of(tag: &str) -> Option<Self> {
        Some(Version::parse(tag)?.family)
    }
}

impl Version {
    /// Parses a tag. `None` for a word, a range or a commit.
    pub fn parse(text: &str) -> Option<Self> {
        if !is_writable(text) || text.contains(':') || names_a_commit(text) {
            return None;
        }
        let (prefix, rest) = text.split_at(start_of_numbers(text)?);
        let (dotted, suffix) = split_numbers(rest);
        if suffix.starts_with(".x") || suffix.starts_with(".X") {
            return None;
        }
        let numbers = numbers_in(dotted)?;
        let (stage, suffix) = split_stage(suffix);
        let is_date = matches!(numbers[..], [year] if year >= FIRST_YEAR);
        let (suffix, counters) = split_counters(suffix, is_date)?;
        let is_padded = dotted.split('.').any(|number| number.len() > 1 && number.starts_with('0'));
        let family = Family { prefix: prefix.to_owned(), length: numbers.len(), suffix };
        Some(Self { family, numbers, stage, counters, is_padded })
    }

    pub fn major(&self) -> u64 {
        self.numbers.first().copied().unwrap_or_default()
    }

    /// Whether both are the same kind of build, such as `-alpine`.
    pub fn is_same_variant(&self, other: &Self) -> bool {
        self.family.suffix == other.family.suffix
    }

    pub fn is_prerelease(&self) -> bool {
        self.stage.is_some()
    }

    /// Whether this is a new major version. A new year is none: it promises nothing about
    /// compatibility.
    pub fn is_major_step_from(&self, old: &Self) -> bool {
        self.major() != old.major() && old.major() < FIRST_YEAR
    }

    /// Orders two versions of one family.
    pub fn compare(&self, other: &Self) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }

    fn sort_key(&self) -> impl Ord {
        (&self.numbers, self.stage.is_none(), &self.stage, &self.counters)
    }

    /// Whether the first three numbers are in `range`.
    pub fn is_in(&self, range: &semver::VersionReq) -> bool {
        let [major, minor, patch] = [0, 1, 2].map(|at| self.numbers.get(at).copied().unwrap_or(0));
        range.matches(&semver::Version::new(major, minor, patch))
    }
}

/// Whether `text` starts with an ASCII digit.
pub fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether `text` can go into YAML, a URL or a title as it is. Tags come from strangers.
pub fn is_writable(text: &str) -> bool {
    const MAX_BYTES: usize = 200;
    text.len() <= MAX_BYTES
        && text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && !text.ends_with(':')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-+/@:".contains(c))
}

/// Whether any part of `text` looks like a commit's hash, which has no order.
pub fn names_a_commit(text: &str) -> bool {
    commit_in(text).is_some()
}

/// Finds the first part of `text` that looks like a commit's hash.
pub fn commit_in(text: &str) -> Option<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    words.map(|word| word.strip_prefix('g').unwrap_or(word)).find(|word| {
        let is_time = match word.len() {
            8 | 12 | 14 => word.starts_with("20"),
            10 => word.starts_with('1') || word.starts_with("20"),
            _ => false,
        };
        let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
        word.len() >= 7 && word.bytes().all(|b| b.is_ascii_hexdigit()) && !(is_number && is_time)
    })
}

/// Finds where the version starts. In `14-alpine3.17` it comes first; in `k8s-1.30` and `s3/v2` it
/// does not.
fn start_of_numbers(text: &str) -> Option<usize> {
    let name = text.rfind(['/', '@']).map_or(0, |at| at + 1);
    // Where each run of digits starts, and what precedes it, less a `v`.
    let mut runs = Vec::new();
    for (at, _) in text.match_indices(|c: char| c.is_ascii_digit()) {
        if at >= name && !text[name..at].ends_with(|c: char| c.is_ascii_digit()) {
            runs.push((at, text[name..at].trim_end_matches(['v', 'V'])));
        }
    }
    let run = (runs.iter().find(|(_, lead)| lead.is_empty()))
        .or_else(|| runs.iter().find(|(at, _)| split_numbers(&text[*at..]).0.contains('.')))
        .or_else(|| runs.iter().find(|(_, lead)| lead.ends_with(['-', '_', '.'])));
    run.map(|(at, _)| *at)
}

/// Splits after the numbers and dots that `text` starts with.
fn split_numbers(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let dotted = text[..end].split("..").next().unwrap_or_default();
    text.split_at(dotted.trim_end_matches('.').len())
}

fn numbers_in(dotted: &str) -> Option<Vec<u64>> {
    dotted.split('.').filter(|part| !part.is_empty()).map(|part| part.parse().ok()).collect()
}

fn split_stage(suffix: &str) -> (Option<(usize, Vec<u64>)>, &str) {
    let bare = suffix.strip_prefix(['-', '.']).unwrap_or(suffix);
    let (word, rest) =
        bare.split_at(bare.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(bare.len()));
    let numbered = rest.strip_prefix('-').filter(|tail| starts_with_digit(tail));
    let (dotted, rest) = split_numbers(numbered.unwrap_or(rest));
    let stage = STAGES.iter().position(|stage| stage.eq_ignore_ascii_case(word));
    match stage.zip(numbers_in(dotted)) {
        Some((stage, numbers)) if word.len() > 1 || !numbers.is_empty() => {
            (Some((stage, numbers)), rest)
        }
        _ => (None, suffix),
    }
}

/// Takes out of the suffix the numbers that may grow.
fn split_counters(suffix: &str, is_date: bool) -> Option<(String, Vec<u64>)> {
    let (mut shape, mut counters, mut rest) = (String::new(), Vec::new(), suffix);
    while let Some(at) = rest.find(|c: char| c.is_ascii_digit()) {
        shape.push_str(&rest[..at]);
        let (dotted, after) = split_numbers(&rest[at..]);
        let word = shape.trim_end_matches('.').rsplit(['-', '.']).next().unwrap_or_default();
        // Registries store the `+` of build metadata as `_`.
        let is_build = shape.contains(['+', '_']);
        let has_no_word = !shape.contains(|c: char| c.is_ascii_alphabetic());
        if is_date || is_build || has_no_word || COUNTERS.contains(&word) {
            counters.extend(numbers_in(dotted)?);
            shape.push_str(&"#".repeat(dotted.split('.').count()));
        } else {
            shape.push_str(dotted);
        }
        rest = after;
    }
    Some((shape + rest, counters))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        Version::parse(text).unwrap_or_else(|| panic!("{text}"))
    }

    #[test]
    fn each_line_is_one_family_in_rising_order() {
        for line in [
            "1.9 1.10 2.0",
            "2.0.0-alpha.3 2.0.0-beta 2.0.0-rc9 2.0.0-rc10 2.0.0 2.0.1",
            "3.12.0b1-slim 3.12.0rc1-slim 3.12.0-slim",
            "14.7-alpine3.17 14.7-alpine3.18 14.12-alpine3.18",
            "7.0.5-debian-11-r9 7.0.5-debian-11-r10",
            "v1.30.2+k3s1 v1.30.2+k3s2 v1.31.0+k3s1",
            "k8s-1.9.0 k8s-1.10.0",
            "RELEASE.2019-08-14T20-37-41Z RELEASE.2019-10-02T21-19-38Z",
            "20231101 20240115",
        ] {
            let versions: Vec<_> = line.split(' ').map(version).collect();
            for pair in versions.windows(2) {
                assert_eq!(pair[0].family, pair[1].family, "{line}");
                assert!(pair[0].compare(&pair[1]).is_lt(), "{line}");
            }
        }
    }

    #[test]
    fn shape_prefix_and_variant_part_families() {
        for (a, b) in [
            ("1.2", "1.2.3"),
            ("v1.2", "1.2"),
            ("api/v1.2", "api-gw/v1.2"),
            ("1.2-alpine", "1.2"),
            ("2.44.1-py311-cpu", "2.44.1-py312-cpu"),
            ("9.0-jdk17", "9.0-jdk21"),
        ] {
            assert_ne!(version(a).family, version(b).family, "{a} {b}");
        }
    }

    #[test]
    fn words_ranges_and_commits_are_no_versions() {
        let long = "9".repeat(30);
        for text in ["latest", "", "1.x", ">=1.0", "v1-e1434f6", "7654321", "proxyv2", "1.é", &long]
        {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }
}
