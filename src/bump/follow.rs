//! Tells a pinned commit or a digest on its own which branch or tag it follows.

use std::ops::Range;

use super::pin::{Follow, Pin, Spelling};
use super::request::Policy;
use super::version::{is_writable, names_a_commit};
use crate::registry::Catalog;

/// The keys with which a comment names it. Renovate's own comments use the last three.
const KEYS: [&str; 4] = ["follow=", "branch=", "tag=", "currentValue="];

/// Sets what the pin follows, if a comment or else the rules name something.
pub fn resolve(pin: &mut Pin, policy: &Policy) {
    let is_digest = pin.version.is_empty() && pin.digest.is_some();
    let Ok(catalog) = &pin.catalog else { return };
    if !is_digest && !names_a_commit(&pin.version) {
        return;
    }
    let (text, slot) = (&pin.location.source().text, in_comment(pin));
    let Some(name) = slot.clone().map(|bytes| &text[bytes]).or(policy.follow) else { return };
    let catalog = match (catalog, policy.repository) {
        (Catalog::Oci(_), _) if is_digest => catalog.clone(),
        (Catalog::Git(_), _) => catalog.clone(),
        (Catalog::GitHubReleases(_), _) => Catalog::Git(format!("https://{}", catalog.name())),
        (Catalog::Oci(_), Some(url)) => Catalog::Git(url.to_owned()),
        (Catalog::Oci(_), None) if slot.is_none() && pin.digest.is_none() => {
            return pin.hold("its tag holds a commit; give the rule the `repository` to follow");
        }
        _ => return,
    };
    pin.follows = Some(Follow { name: name.to_owned(), catalog, slot });
    pin.spelling = Spelling::Exact;
}

/// Finds the name in the comment on the pin's line, or in a comment that has the line above to itself.
/// Beside the pin, one word on its own is a name too.
fn in_comment(pin: &Pin) -> Option<Range<usize>> {
    let (text, at) = (&pin.location.source().text, pin.location.bytes().end);
    let rest = text.get(at..)?.lines().next()?;
    let beside = rest.find(" #").map(|mark| at + mark + 2..at + rest.len());
    let line_start = text.get(..at)?.rfind('\n').unwrap_or_default();
    let above_start = text[..line_start].rfind('\n').map_or(0, |end| end + 1);
    let is_comment = text[above_start..line_start].trim_start().starts_with('#');
    let above = is_comment.then_some(above_start..line_start);

    let keyed = beside.iter().chain(&above).flat_map(|it| words(text, it)).find_map(|word| {
        let key = KEYS.iter().find(|key| text[word.clone()].starts_with(**key))?;
        Some(word.start + key.len()..word.end)
    });
    let alone = beside.map(|it| words(text, &it)).filter(|words| words.len() == 1);
    keyed
        .or(alone.and_then(|mut words| words.pop()))
        .filter(|name| is_writable(&text[name.clone()]))
}

fn words(text: &str, within: &Range<usize>) -> Vec<Range<usize>> {
    let (mut words, mut start) = (Vec::new(), within.start);
    for word in text[within.clone()].split([' ', '\t', '\r', '#']) {
        words.extend((!word.is_empty()).then_some(start..start + word.len()));
        start += word.len() + 1;
    }
    words
}
