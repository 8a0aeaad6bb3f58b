//! What stays the same today, and works in another way from now on.

use std::collections::BTreeSet;

use super::settings::{Draft, manifest};
use crate::diagnostic::{Diagnostic, Severity, listed};
use crate::k8s::json::items;
use crate::model::Unit;
use crate::tree::{Edits, RepoPath};
use crate::yaml::edit;

/// Lists what a reviewer of the commit should know.
pub fn of(draft: &Draft, edits: &Edits) -> Vec<Diagnostic> {
    let (survey, mut remarks) = (draft.survey, Vec::new());
    let written = || draft.units.values().map(|unit| survey.written(unit));
    let names = |units: Vec<&Unit>| {
        Vec::from_iter(BTreeSet::from_iter(units.iter().map(|it| it.name.clone())))
    };

    let sets = names(written().filter(|unit| discovers(unit)).collect());
    if !sets.is_empty() {
        remarks.push(
            Diagnostic::warning(format!(
                "{} will list what the generators find today",
                listed(&sets)
            ))
            .note("a new folder or cluster is deployed once the stack lists it")
            .fix(
                "make sure that the cluster has no Application of these sets besides those \
                    above: it would be deleted",
            ),
        );
    }
    let parents = names(
        written().filter(|unit| is_patched(unit)).filter_map(|it| survey.parent(it)).collect(),
    );
    if !parents.is_empty() {
        remarks.push(
            Diagnostic::warning(format!("the patches of {} still override the generated objects", listed(&parents)))
                .fix("the settings now say the same, so remove those patches unless another object needs them"),
        );
    }
    let folders =
        draft.units.values().filter(|unit| unit.listing().is_some()).filter_map(|it| it.folder());
    let folders: Vec<_> = folders.map(ToString::to_string).collect();
    if !folders.is_empty() {
        let message = format!("a kustomization.yaml is added to {}", listed(&folders));
        remarks.push(
            Diagnostic::new(Severity::Note, message)
                .note("a new file there is deployed once that lists it"),
        );
    }
    let commented = written().filter(|unit| loses_comments(unit, edits));
    let commented = BTreeSet::from_iter(commented.filter_map(Unit::deployer_file));
    if !commented.is_empty() {
        let files: Vec<_> = commented.iter().map(RepoPath::as_str).collect();
        remarks.push(
            Diagnostic::warning(format!(
                "comments are deleted with the objects of {}",
                listed(&files)
            ))
            .fix("copy those that still hold to the units' settings"),
        );
    }
    for (key, value) in &draft.build {
        let message = format!(
            "`build.{key}: {}` is set, as the engine builds that way",
            value.to_string().replace('"', "")
        );
        remarks.push(Diagnostic::new(Severity::Note, message));
    }
    if let Some(name) = draft.wiring_name() {
        let message = format!("the environment `{name}` reads what stays written by hand");
        remarks.push(Diagnostic::new(Severity::Note, message));
    }
    remarks
}

/// Whether the edits take a comment out of the unit's file. One that names a schema does not count.
fn loses_comments(unit: &Unit, edits: &Edits) -> bool {
    let Some((origin, file)) = unit.location.as_ref().zip(unit.deployer_file()) else {
        return false;
    };
    let Some(edited) = edits.get(&file) else { return false };
    let left = String::from_utf8_lossy(edited.as_deref().unwrap_or_default());
    origin.source().text.lines().any(|line| {
        (line.starts_with('#') || line.contains(" # "))
            && !line.contains("yaml-language-server")
            && !left.contains(line)
    })
}

/// Whether the unit is a set that finds its Applications by itself.
fn discovers(unit: &Unit) -> bool {
    items(&manifest(unit)["spec"]["generators"]).any(|generator| generator["list"].is_null())
}

/// Whether the unit's object reaches the cluster with another `spec` or other finalizers than its file has.
fn is_patched(unit: &Unit) -> bool {
    let Some((applied, origin)) = unit.manifest().zip(unit.location.as_ref()) else { return false };
    let mut documents = edit::documents(&origin.source().text).unwrap_or_default().into_iter();
    let written = documents.find(|node| node.span.bytes().start == origin.bytes().start);
    written.is_some_and(|written| {
        written["spec"] != applied.node["spec"]
            || written["metadata"]["finalizers"] != applied.node["metadata"]["finalizers"]
    })
}
