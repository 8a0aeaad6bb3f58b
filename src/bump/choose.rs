//! Picks the next version from a list.

use std::collections::BTreeSet;

use super::version::Version;

/// The newest tags that a pin may move to.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Choice {
    /// The newest tag within the pin's major version.
    pub minor: Option<String>,
    pub major: Option<String>,
    /// A higher tag that seems to be numbered in another way.
    pub other_scheme: Option<String>,
    /// A higher tag that the range rules out.
    pub out_of_range: Option<String>,
}

/// Picks the newest of `tags` for each kind of step. `None` if no tag is of the pin's family, so
/// that nothing can be said about it.
pub fn choose<'a>(
    current: &Version,
    tags: impl IntoIterator<Item = &'a str>,
    range: Option<&semver::VersionReq>,
) -> Option<Choice> {
    let parsed = tags.into_iter().filter_map(|tag| Some((Version::parse(tag)?, tag)));
    let mut family: Vec<_> =
        parsed.filter(|(version, _)| version.family == current.family).collect();
    if family.is_empty() {
        return None;
    }
    family.retain(|(version, _)| {
        version.compare(current).is_gt()
            && (!version.is_prerelease() || version.numbers == current.numbers)
    });
    family.sort_by(|(a, a_tag), (b, b_tag)| a.compare(b).then(a_tag.cmp(b_tag)));
    let (mut choice, mut last_major) = (Choice::default(), current.major());
    let majors: BTreeSet<u64> = family.iter().map(|(version, _)| version.major()).collect();
    for (version, tag) in family {
        let is_lone = !majors.contains(&version.major().saturating_add(1));
        let slot =
            if choice.other_scheme.is_some() || is_leap(current, last_major, &version, is_lone) {
                &mut choice.other_scheme
            } else if range.is_some_and(|range| !version.is_in(range)) {
                &mut choice.out_of_range
            } else if version.is_major_step_from(current) {
                &mut choice.major
            } else {
                &mut choice.minor
            };
        *slot = Some(tag.to_owned());
        last_major = version.major();
    }
    Some(choice)
}

/// Whether `next` seems to be numbered in another way. Projects count their major versions one by
/// one: a far higher number is a year or a build. One that no further major follows is doubted sooner.
fn is_leap(current: &Version, last_major: u64, next: &Version, is_lone: bool) -> bool {
    let max_step: u64 = if is_lone { 4 } else { 9 };
    let step = next.major().saturating_sub(last_major);
    let starts_months = next.is_padded && !current.is_padded && current.major() < 1000;
    step > max_step.max(last_major) || (starts_months && step > 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(current: &str, tags: &str) -> Choice {
        choose(&Version::parse(current).unwrap(), tags.split(' '), None).unwrap()
    }

    fn minor(tag: &str) -> Choice {
        Choice { minor: Some(tag.into()), ..Choice::default() }
    }

    #[test]
    fn majors_are_offered_apart_and_nothing_goes_down() {
        let expected = Choice { major: Some("3.0.0".into()), ..minor("1.10.0") };
        assert_eq!(pick("1.5.0", "1.2.0 1.10.0 1.9.0 2.1.0 3.0.0 3.1"), expected);
        assert_eq!(pick("1.5.0", "1.2.0 1.5.0"), Choice::default());
    }

    #[test]
    fn a_prefix_follows_one_component() {
        assert_eq!(pick("api/v1.2.0", "api/v1.3.0 api-gw/v4.0.0 v9.0.0"), minor("api/v1.3.0"));
    }

    #[test]
    fn a_calendar_tag_does_not_beat_real_releases() {
        let expected = Choice { other_scheme: Some("19.04.2".into()), ..minor("3.2.0") };
        assert_eq!(pick("3.1.0", "3.2.0 19.04.2"), expected);
        assert_eq!(pick("5.2.3", "5.2.4 14.3.9 20.04.1").major, None);
        assert_eq!(pick("5.2.3", "14.3.9 15.0.0").major.unwrap(), "15.0.0");
        assert_eq!(pick("12.1.0", "19.04.2").major, None);
        assert_eq!(pick("2025.09.1", "2025.10.0"), minor("2025.10.0"));
        assert_eq!(pick("23.10", "24.01").major.unwrap(), "24.01");
    }

    #[test]
    fn prereleases_count_up_and_only_for_a_prerelease_pin() {
        let tags = "2.0.0-rc2 2.0.0-rc9 2.0.0-rc10 2.1.0-rc1";
        assert_eq!(pick("2.0.0-rc9", tags), minor("2.0.0-rc10"));
        assert_eq!(pick("2.0.0-rc10", tags), Choice::default());
        assert_eq!(pick("1.9.0", tags), Choice::default());
        assert_eq!(pick("2.0.0-rc9", "2.0.0-rc10 2.0.0"), minor("2.0.0"));
    }

    #[test]
    fn a_range_holds_back_and_says_what() {
        let (current, range) = (Version::parse("1.1-alpine").unwrap(), "<1.3".parse().unwrap());
        let choice = choose(&current, ["1.2-alpine", "1.3-alpine"], Some(&range)).unwrap();
        assert_eq!(
            choice,
            Choice { out_of_range: Some("1.3-alpine".into()), ..minor("1.2-alpine") }
        );
    }
}
