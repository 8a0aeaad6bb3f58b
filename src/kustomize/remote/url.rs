//! The URLs that kustomize accepts.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use crate::git::remote_cache::{is_commit_hash, is_full_version};
use crate::tree::RepoPath;

const SCHEMES: [&str; 4] = ["https://", "http://", "ssh://", "file://"];

/// A folder in a git repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteBase {
    /// The URL to clone.
    pub repository: String,
    /// The folder in it. Empty for its root.
    pub path: String,
    pub reference: Option<String>,
    /// Where the reference is in the parsed text.
    pub reference_bytes: Option<Range<usize>>,
    /// Whether the text can only mean a repository. Any other HTTP URL may be a plain file.
    pub surely_git: bool,
    /// Whether to try it as a file first. GitLab's API serves files at `.../raw?ref=main`.
    pub may_be_a_file: bool,
}

impl RemoteBase {
    /// Parses a remote base. Returns `None` for a local path, and for the HTTP URL of a YAML or
    /// JSON file.
    pub fn parse(text: &str) -> Option<Self> {
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let is_manifest = [".yaml", ".yml", ".json"].iter().any(|end| address.ends_with(end));
        if is_http(text) && is_manifest {
            return None;
        }
        let (host, rest) = split_host(strip_prefix(address, "git::").unwrap_or(address))?;
        let marked = split_at_marker(rest);
        let (repository, path) = match marked {
            Some(parts) => parts,
            None if host == "file://" => (rest, ""),
            None => split_after_segment(rest, rest.find('/')? + 1),
        };
        let path = path.strip_prefix('/').unwrap_or(path);
        if repository.is_empty() || RepoPath::new(path.trim_start_matches('/')).is_none() {
            return None;
        }
        let reference = reference_in(query, address.len() + 1);
        let surely_git = !is_http(text) || marked.is_some() || reference.is_some();
        Some(Self {
            repository: host + repository,
            path: path.to_owned(),
            surely_git,
            may_be_a_file: !surely_git || (is_http(text) && address.ends_with("/raw")),
            reference_bytes: reference.as_ref().map(|(_, bytes)| bytes.clone()),
            reference: reference.map(|(value, _)| value),
        })
    }
}

/// Whether `text` names a remote base or a file on a web server.
pub fn is_remote(text: &str) -> bool {
    is_http(text) || (text.contains([':', '@', '/']) && RemoteBase::parse(text).is_some())
}

/// Whether `text` is an HTTP or HTTPS URL.
pub fn is_http(text: &str) -> bool {
    strip_prefix(text, "https://").or(strip_prefix(text, "http://")).is_some()
}

/// Whether the URL names neither a commit nor something that looks like a release.
pub fn may_move(url: &str) -> bool {
    match RemoteBase::parse(url).filter(|base| base.surely_git) {
        Some(base) => !base.reference.is_some_and(|reference| is_fixed(&reference)),
        None => {
            let mut path = url.split('/').skip(3);
            path.clone().any(|segment| matches!(segment, "heads" | "latest" | "main" | "master"))
                || !path.any(is_fixed)
        }
    }
}

/// Whether `name` is a commit, a full version, or a version such as `v1.2`.
fn is_fixed(name: &str) -> bool {
    let numbers = name.strip_prefix('v').unwrap_or(name).split_once('.');
    is_commit_hash(name)
        || is_full_version(name)
        || numbers.is_some_and(|(major, minor)| is_number(major) && is_number(minor))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// Splits off everything before the repository's path, in the spelling that kustomize hands to git.
fn split_host(address: &str) -> Option<(String, &str)> {
    let schemed = SCHEMES.iter().find_map(|&scheme| Some((scheme, strip_prefix(address, scheme)?)));
    let (scheme, rest) = schemed.unwrap_or(("", address));
    if scheme == "file://" {
        return Some((scheme.to_owned(), rest));
    }
    let name_end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '-').unwrap_or(0);
    let has_user =
        rest.starts_with(|c: char| c.is_ascii_alphabetic()) && rest[name_end..].starts_with('@');
    let (user, rest) = rest.split_at(if has_user { name_end + 1 } else { 0 });
    let is_github = strip_prefix(rest, "github.com").is_some_and(|end| end.starts_with(['/', ':']));
    if scheme.is_empty() && !has_user && !is_github {
        return None;
    }
    // Without a scheme a colon ends the host, as for scp. With one, it starts the port.
    let (end, _) = rest
        .char_indices()
        .find(|&(at, c)| c == '/' || (c == ':' && scheme.is_empty() && at > 0))?;
    let (host, rest) = rest.split_at(end + 1);
    let host = match is_github {
        true if has_user || scheme == "ssh://" => format!("{user}github.com:"),
        true => "https://github.com/".to_owned(),
        false => format!("{scheme}{user}{host}"),
    };
    Some((host, rest))
}

/// Splits where the text says that the repository ends: Azure's `_git/name`, `//`, or `.git`.
fn split_at_marker(text: &str) -> Option<(&str, &str)> {
    match text.find("_git/") {
        Some(at) => Some(split_after_segment(text, at + "_git/".len())),
        None => text.split_once("//").or_else(|| Some(text.split_at(text.find(".git")? + 4))),
    }
}

fn split_after_segment(text: &str, start: usize) -> (&str, &str) {
    text[start..].find('/').map_or((text, ""), |length| text.split_at(start + length))
}

/// Finds the first `ref`, or else the first `version`. A query that Go cannot decode has neither.
fn reference_in(query: &str, offset: usize) -> Option<(String, Range<usize>)> {
    let mut escapes = query.split('%').skip(1).map(|after| after.bytes().take(2));
    if query.contains(';') || escapes.any(|hex| hex.filter(u8::is_ascii_hexdigit).count() < 2) {
        return None;
    }
    ["ref", "version"].into_iter().find_map(|wanted| {
        let mut start = offset;
        for pair in query.split('&') {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let end = start + pair.len();
            if decode(key) == wanted {
                return (!value.is_empty()).then(|| (decode(value), end - value.len()..end));
            }
            start = end + 1;
        }
        None
    })
}

fn decode(text: &str) -> String {
    percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn splits_every_form_into_repository_and_path() {
        for (text, repository, path) in [
            ("github.com/o/r/a/b?ref=v1", "https://github.com/o/r", "a/b"),
            ("GitHub.com:o/r", "https://github.com/o/r", ""),
            ("git::https://h.test/o/r.git/a", "https://h.test/o/r.git", "a"),
            ("https://h.test/group/sub/r//a", "https://h.test/group/sub/r", "a"),
            ("https://h.test/o/p/_git/r/a", "https://h.test/o/p/_git/r", "a"),
            ("git@h.test:o/r.git//a", "git@h.test:o/r.git", "a"),
            ("ssh://git@github.com/o/r//a", "git@github.com:o/r", "a"),
            ("ssh://git@h.test:2222/o/r.git//a?ref=1", "ssh://git@h.test:2222/o/r.git", "a"),
            ("file:///srv/git/r", "file:///srv/git/r", ""),
            ("file:///srv/git/r//a", "file:///srv/git/r", "a"),
        ] {
            let base = RemoteBase::parse(text).unwrap();
            assert_eq!((base.repository.as_str(), base.path.as_str()), (repository, path));
        }
    }

    #[test]
    fn paths_and_files_are_no_bases() {
        for text in ["../base", "h.test/o/r", "github.com/o", "github.com/o/r//../x", "/o/r.git"] {
            assert!(!is_remote(text), "{text}");
        }
        let file = "https://h.test/o/r/releases/download/v1/all.yaml";
        assert!(is_remote(file) && RemoteBase::parse(file).is_none());
    }

    #[test]
    fn finds_the_reference_among_other_parameters() {
        for query in
            ["ref=v1&timeout=9s", "submodules=false&ref=v1", "version=v1", "version=x&ref=v1"]
        {
            let text = format!("https://h.test/o/r//a?{query}");
            let base = RemoteBase::parse(&text).unwrap();
            assert_eq!(base.reference.as_deref(), Some("v1"));
            assert_eq!(&text[base.reference_bytes.unwrap()], "v1");
        }
        let base = RemoteBase::parse("github.com/o/r?ref=api%2Fv1").unwrap();
        assert_eq!(base.reference.as_deref(), Some("api/v1"));
    }

    #[test]
    fn branches_may_move_and_releases_do_not() {
        let at = |reference| may_move(&format!("github.com/o/r//a?ref={reference}"));
        assert!(["", "main", "v1", "v1.7-branch", "release-1.2"].into_iter().all(at));
        assert!(!["v1.2", "v1.2.3-rc.1", "api/v1.2.0", &"a1".repeat(20)].into_iter().any(at));
        assert!(may_move("https://h.test/o/r/refs/heads/master/v4.11.0/all.yaml"));
        assert!(!may_move("https://h.test/o/r/releases/download/v0.3.0/all.yaml"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_is_split_safely(
            text in "(git::|https://|ssh://|file://|git@|github.com)?(é|/|:|@|a|\\.git|_git/|\\.\\.|\\?|ref=|&|%2|F){0,10}"
        ) {
            if let Some(base) = RemoteBase::parse(&text) {
                prop_assert!(!base.repository.starts_with('-'));
                prop_assert!(base.reference_bytes.is_none_or(|bytes| text.get(bytes).is_some()));
            }
        }
    }
}
