//! Remote bases, release assets and raw files.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::scan::Scan;
use crate::bump::pin::{Form, Kind, Pin, Skip, Slot, without_prefix};
use crate::bump::version::{Version, starts_with_digit};
use crate::kustomize::{RemoteBase, is_remote};
use crate::registry::Catalog;
use crate::yaml::Node;

/// Reads the pin of a remote base or a download, if `node` is one.
pub fn pin(scan: &Scan, node: &Node) -> Option<Pin> {
    let text = node.text().filter(|text| !text.contains('\n') && is_remote(text))?;
    match RemoteBase::parse(text).filter(|base| base.surely_git) {
        Some(base) => Some(remote_base(scan, node, base)),
        None => download(scan, node, text),
    }
}

fn remote_base(scan: &Scan, node: &Node, base: RemoteBase) -> Pin {
    let (kind, catalog) = (Kind::Base { path: base.path }, Catalog::Git(base.repository));
    let mut bytes = base.reference_bytes.unwrap_or_default();
    let mut version = base.reference.unwrap_or_default();
    const TAGS: &str = "refs/tags/";
    if node.text().and_then(|text| text.get(bytes.clone())).is_some_and(|raw| raw.starts_with(TAGS))
    {
        bytes.start += TAGS.len();
        version = version.trim_start_matches(TAGS).to_owned();
    }
    let mut pin = Pin { version, ..scan.part(kind, catalog, node, bytes) };
    pin.slots.iter_mut().for_each(|slot| slot.form = Form::Encoded);
    if pin.version.is_empty() {
        pin.hold("has no `ref`");
    }
    pin
}

fn download(scan: &Scan, node: &Node, url: &str) -> Option<Pin> {
    let address = url.split(['?', '#']).next()?;
    let segments: Vec<&str> = address.split('/').collect();
    let known = origin_of(&segments);
    let index = match &known {
        Some((_, index)) => *index,
        None => 3 + segments.get(3..segments.len() - 1)?.iter().position(is_version)?,
    };
    let start: usize = segments.iter().take(index).map(|segment| segment.len() + 1).sum();
    let tag = start..start + segments.get(index)?.len();
    let catalog =
        known.as_ref().map_or_else(|| git(&segments[..index]), |(known, _)| known.clone());
    let whole = scan.bytes(node, 0..url.len()).unwrap_or_default();
    let mut pin = scan.part(Kind::Download { url: whole.clone() }, catalog, node, tag.clone());
    match percent_decode_str(&pin.version).decode_utf8() {
        Ok(version) => pin.version = version.into_owned(),
        Err(_) => pin.hold("its version is not UTF-8 text"),
    }
    if pin.catalog.is_err() {
        return Some(pin);
    }
    pin.slots.iter_mut().for_each(|slot| slot.form = Form::Encoded);
    let repeats = occurrences(&address[tag.end..], without_prefix(&pin.version));
    let rest = whole.start + tag.end;
    for at in repeats {
        pin.slots.push(Slot { bytes: rest + at.start..rest + at.end, form: Form::Bare });
    }
    if known.is_none() {
        pin.catalog = Err(Skip::new("no known source; add a `# renovate:` comment"));
    } else if !is_version(&pin.version.as_str()) && segments[index + 1..].iter().any(is_version) {
        pin.hold("follows a branch; the version is a folder, not a tag");
    }
    Some(pin)
}

/// The repository that a URL belongs to, and which of the URL's segments is the tag.
fn origin_of(segments: &[&str]) -> Option<(Catalog, usize)> {
    let (catalog, index) = match segments {
        [_, _, "raw.githubusercontent.com", owner, name, rest @ ..] => {
            (git(&["https://github.com", owner, name]), 5 + ref_prefix_len(rest))
        }
        [_, _, "github.com", owner, name, "releases", "download", ..] => {
            (Catalog::GitHubReleases(format!("{owner}/{name}")), 7)
        }
        [_, _, _, _, _, "releases", "download", ..] => (git(&segments[..5]), 7),
        [_, _, _, _, _, "releases", "latest", ..] => (git(&segments[..5]), 6),
        [_, _, _, _, _, "raw", rest @ ..] => (git(&segments[..5]), 6 + ref_prefix_len(rest)),
        // GitLab, where groups nest.
        _ => {
            let at = segments.windows(2).position(|pair| pair == ["-", "raw"])?;
            (git(&segments[..at]), at + 2)
        }
    };
    (index + 1 < segments.len()).then_some((catalog, index))
}

/// Counts the leading segments that say which kind of ref follows.
fn ref_prefix_len(segments: &[&str]) -> usize {
    match segments {
        ["refs", "tags" | "heads", ..] => 2,
        ["tag" | "branch" | "commit", ..] => 1,
        _ => 0,
    }
}

fn git(segments: &[&str]) -> Catalog {
    Catalog::Git(segments.join("/"))
}

fn is_version(segment: &&str) -> bool {
    segment.contains('.') && Version::parse(segment).is_some()
}

/// Where `version` stands in `text` on its own, and not as a part of a longer number.
pub fn occurrences<'a>(text: &'a str, version: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let ranges = text.match_indices(version).map(|(at, _)| at..at + version.len());
    ranges.filter(move |range| {
        let (before, after) = (&text[..range.start], &text[range.end..]);
        version.contains('.')
            && !before.strip_suffix('.').unwrap_or(before).ends_with(|c: char| c.is_ascii_digit())
            && !starts_with_digit(after.strip_prefix('.').unwrap_or(after))
    })
}
