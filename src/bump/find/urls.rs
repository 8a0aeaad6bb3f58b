//! Remote bases, release assets and raw files.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::scan::Scan;
use crate::bump::pin::{Form, Kind, Pin, Skip, Slot, without_prefix};
use crate::bump::version::Version;
use crate::kustomize::{RemoteBase, is_remote};
use crate::registry::Catalog;
use crate::yaml::Node;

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
    if node.text().and_then(|text| text.get(bytes.clone())).is_some_and(|it| it.starts_with(TAGS)) {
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
    let is_version = |segment: &&str| segment.contains('.') && Version::parse(segment).is_some();
    let index = match &known {
        Some((_, index)) => *index,
        None => 3 + segments.get(3..segments.len() - 1)?.iter().position(is_version)?,
    };
    let start: usize = segments.iter().take(index).map(|segment| segment.len() + 1).sum();
    let tag = start..start + segments.get(index)?.len();
    let site = || Catalog::Git(segments[..index].join("/"));
    let catalog = known.as_ref().map_or_else(site, |(catalog, _)| catalog.clone());
    let whole = scan.bytes(node, 0..url.len()).unwrap_or_default();
    let mut pin = scan.part(Kind::Download { url: whole.clone() }, catalog, node, tag.clone());
    pin.version = percent_decode_str(&pin.version).decode_utf8_lossy().into_owned();
    if pin.catalog.is_err() {
        return Some(pin);
    }
    pin.slots.iter_mut().for_each(|slot| slot.form = Form::Encoded);
    let repeats = occurrences(&address[tag.end..], without_prefix(&pin.version));
    let rest = whole.start + tag.end;
    let slot = |at: Range<usize>| Slot { bytes: rest + at.start..rest + at.end, form: Form::Bare };
    pin.slots.extend(repeats.map(slot));
    if known.is_none() {
        pin.catalog = Err(Skip::new("no known source; add a `# renovate:` comment"));
    } else if !is_version(&pin.version.as_str()) && segments[index + 1..].iter().any(is_version) {
        pin.hold("follows a branch; the version is a folder, not a tag");
    }
    Some(pin)
}

/// The repository that a URL belongs to, and which of the URL's segments is the tag.
fn origin_of(segments: &[&str]) -> Option<(Catalog, usize)> {
    let after_refs = |at: usize| match segments.get(at..) {
        Some(["refs", "tags" | "heads", ..]) => at + 2,
        Some(["tag" | "branch" | "commit", ..]) => at + 1,
        _ => at,
    };
    let git = |end: usize| Catalog::Git(segments[..end].join("/"));
    let github = |owner, name| Catalog::Git(format!("https://github.com/{owner}/{name}"));
    let (catalog, index) = match segments {
        [_, _, "raw.githubusercontent.com", owner, name, ..] => {
            (github(owner, name), after_refs(5))
        }
        [_, _, "github.com", owner, name, "releases", "download", ..] => {
            (Catalog::GitHubReleases(format!("{owner}/{name}")), 7)
        }
        [_, _, _, _, _, "releases", "download", ..] => (git(5), 7),
        [_, _, _, _, _, "releases", "latest", ..] => (git(5), 6),
        [_, _, _, _, _, "raw", ..] => (git(5), after_refs(6)),
        // GitLab, where groups nest.
        _ => segments.windows(2).position(|it| it == ["-", "raw"]).map(|at| (git(at), at + 2))?,
    };
    (index + 1 < segments.len()).then_some((catalog, index))
}

/// Where `version` stands in `text` on its own, and not as a part of a longer number.
pub fn occurrences<'a>(text: &'a str, version: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let is_digit = |c: char| c.is_ascii_digit();
    let ranges = text.match_indices(version).map(|(at, _)| at..at + version.len());
    ranges.filter(move |range| {
        let (before, after) = (&text[..range.start], &text[range.end..]);
        version.contains('.')
            && !before.strip_suffix('.').unwrap_or(before).ends_with(is_digit)
            && !after.strip_prefix('.').unwrap_or(after).starts_with(is_digit)
    })
}
