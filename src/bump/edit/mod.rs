//! Replaces a version's bytes, then reads the file again to be sure that nothing else changed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::find::is_yaml;
use super::fragment::Fragment;
use super::pin::Move;
use super::version::is_writable;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::tree::{Edits, RepoPath};
use crate::yaml::{Entry, Kind, Node, Scalar, Style, Value};

/// New text for a range of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    pub bytes: Range<usize>,
    pub text: String,
}

/// Rewrites the files that `moves` change.
pub fn edits<'a>(moves: impl IntoIterator<Item = &'a Move>) -> Result<Edits> {
    let mut by_file: BTreeMap<&RepoPath, (&Arc<Source>, Vec<Replacement>)> = BTreeMap::new();
    let mut edits = Edits::new();
    for Move { pin, to } in moves {
        if let Some(text) = &to.file {
            edits.insert(pin.file.clone(), Some(text.as_bytes().to_vec()));
            continue;
        }
        let version = [&to.version].into_iter().filter(|text| **text != pin.version);
        let mut texts = version.chain(&to.digest).chain(&to.followed);
        if let Some(text) = texts.find(|text| !is_writable(text)) {
            return Err(Diagnostic::error(format!("{text:?} cannot be written as a version"))
                .at(pin.location.clone())
                .fix("use letters, digits and `._-+/`"));
        }
        let entry = by_file.entry(&pin.file).or_insert((pin.location.source(), Vec::new()));
        entry.1.extend(pin.replacements(to));
    }
    for (file, (source, replacements)) in by_file {
        let text = rewrite(source, replacements, is_yaml(file))?;
        edits.insert(file.clone(), Some(text.into_bytes()));
    }
    Ok(edits)
}

/// Makes the replacements in a file, with quotes where YAML needs them.
pub fn rewrite(
    source: &Arc<Source>,
    mut changes: Vec<Replacement>,
    is_yaml: bool,
) -> Result<String> {
    changes.sort_by_key(|change| change.bytes.start);
    changes.dedup();
    let at = changes.first().map(|change| source.locate(change.bytes.clone()));
    let unsafe_edit = Diagnostic::error("changing this version would change something else too")
        .at(at)
        .fix("write the version as a plain or quoted value of its own");
    let whole = 0..source.text.len();
    // A template that does not parse can still hold an annotated value.
    let Some(before) = is_yaml.then(|| Fragment::parse(source, whole.clone()).ok()).flatten()
    else {
        return splice(&source.text, whole, &changes).ok_or(unsafe_edit);
    };
    for change in &mut changes {
        if !reads_as_text(&change.text) && is_whole_plain_scalar(&before, &change.bytes) {
            change.text = format!("\"{}\"", change.text);
        }
    }
    let Some(edited) = splice(&source.text, whole, &changes) else { return Err(unsafe_edit) };
    let after = Fragment::parse(&Source::new(&source.name, &edited), 0..edited.len());
    match after {
        Ok(after) if all_match(&before.nodes, &after.nodes, &changes) => Ok(edited),
        _ => Err(unsafe_edit),
    }
}

/// Makes ordered replacements in the part `within` of `text`. `None` if any overlap.
pub fn splice(text: &str, within: Range<usize>, changes: &[Replacement]) -> Option<String> {
    let (mut result, mut done) = (String::new(), within.start);
    for change in changes {
        result.extend([text.get(done..change.bytes.start)?, &change.text]);
        done = change.bytes.end;
    }
    Some(result + text.get(done..within.end)?)
}

/// Whether every YAML reader takes it for a string. Kubernetes and Helm follow YAML 1.1.
fn reads_as_text(text: &str) -> bool {
    const BOOLEANS: [&str; 6] = ["y", "n", "yes", "no", "on", "off"];
    let is_date_or_time = text.chars().all(|c| c.is_ascii_digit() || c == '-' || c == ':');
    // `1234e567` overflows our floats, but not every reader's.
    let is_float = text.replace('_', "").parse::<f64>().is_ok();
    Scalar::plain(text).kind == Kind::String
        && !(is_date_or_time || is_float || BOOLEANS.contains(&text.to_lowercase().as_str()))
}

fn is_whole_plain_scalar(fragment: &Fragment, bytes: &Range<usize>) -> bool {
    let mut found = false;
    for document in &fragment.nodes {
        document.walk(&mut |node| {
            let Some((scalar, span)) = node.as_scalar().zip(fragment.span(node)) else { return };
            if scalar.style == Style::Plain {
                found |= span == *bytes;
            } else if span.contains(&bytes.start) {
                found |= fragment.inside(node).iter().any(|inner| {
                    inner.nodes.iter().all(|root| root.as_scalar().is_none())
                        && is_whole_plain_scalar(inner, bytes)
                });
            }
        });
    }
    found
}

fn all_match(before: &[Node], after: &[Node], changes: &[Replacement]) -> bool {
    before.len() == after.len() && before.iter().zip(after).all(|(a, b)| matches(a, b, changes))
}

/// Whether the nodes are equal, except that a scalar with a replacement in it is now text that
/// holds the replacement.
fn matches(before: &Node, after: &Node, changes: &[Replacement]) -> bool {
    match (&before.value, &after.value) {
        (Value::List(a), Value::List(b)) => all_match(a, b, changes),
        (Value::Map(a), Value::Map(b)) => {
            a.0.len() == b.0.len()
                && (a.0.iter().zip(&b.0))
                    .all(|(a, b)| keys_match(a, b, changes) && matches(&a.value, &b.value, changes))
        }
        (Value::Scalar(a), Value::Scalar(b)) => {
            let mut inside = starting_in(changes, before.span.bytes()).iter().peekable();
            match inside.peek() {
                None => a.text == b.text && a.kind == b.kind,
                Some(_) => {
                    b.kind == Kind::String
                        && inside.all(|change| b.text.contains(change.text.trim_matches('"')))
                }
            }
        }
        _ => false,
    }
}

fn keys_match(before: &Entry, after: &Entry, changes: &[Replacement]) -> bool {
    let renamed = Replacement { bytes: before.key_span.bytes(), text: after.key.to_string() };
    before.key == after.key || starting_in(changes, before.key_span.bytes()).contains(&renamed)
}

/// Returns those of the ordered `changes` that start in `bytes`.
fn starting_in(changes: &[Replacement], bytes: Range<usize>) -> &[Replacement] {
    let before = |at: usize| changes.partition_point(|change| change.bytes.start < at);
    changes.get(before(bytes.start)..before(bytes.end)).unwrap_or_default()
}

#[cfg(test)]
mod tests;
