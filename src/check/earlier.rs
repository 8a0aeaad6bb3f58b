//! Tells the findings that a change brings in from those that were there before it.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use super::Finding;
use crate::diagnostic::Location;

type Findings = Vec<(&'static str, Finding)>;

/// The parts of a message that an unrelated edit moves: a list's index, and a generated name's hash.
static UNSTABLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\[[0-9]+\]|-[2456789bcdfghkmt]{10}\b").ok());

/// Removes from `now` what `earlier` has too, wherever its line has gone. Of findings that read alike,
/// those in the same file are paired first.
pub(super) fn subtract(now: Findings, earlier: &Findings) -> Findings {
    let mut files: FxHashMap<String, Vec<Option<String>>> = FxHashMap::default();
    for (id, finding) in earlier {
        files.entry(identity(id, finding)).or_default().push(file(finding));
    }
    let mut now: Vec<_> = now.into_iter().map(|(id, it)| (identity(id, &it), id, it)).collect();
    now.retain(|(identity, _, finding)| {
        let Some(files) = files.get_mut(identity) else { return true };
        let same = files.iter().position(|other| *other == file(finding));
        same.map(|at| files.swap_remove(at)).is_none()
    });
    now.retain(|(identity, ..)| files.get_mut(identity).and_then(Vec::pop).is_none());
    now.into_iter().map(|(_, id, finding)| (id, finding)).collect()
}

fn identity(id: &str, finding: &Finding) -> String {
    let found = &finding.diagnostic;
    let text = format!("{id} {:?} {}", found.severity, found.message);
    let text = UNSTABLE.as_ref().map_or(text.clone(), |it| it.replace_all(&text, "").into_owned());
    // Without its index, only its line tells one item of a list from the next.
    let place = found.location.as_ref().filter(|_| found.message.contains('['));
    text + place.map_or("", |place| place.written_line().trim())
}

fn file(finding: &Finding) -> Option<String> {
    finding.diagnostic.location.as_ref().map(Location::file)
}
