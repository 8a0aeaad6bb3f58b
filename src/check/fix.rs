//! The edits that have one safe answer: adding a missing `dependsOn` where it is written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::json;

use super::wiring::{Uncovered, can_depend_on, uncovered};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::k8s::Object;
use crate::model::{DeployerId, Unit};
use crate::tree::{Edits, RepoPath};
use crate::workspace::Workspace;
use crate::yaml::{self, Node};

/// What `check --fix` changes, and what it leaves.
#[derive(Default)]
pub struct Fixes {
    pub edits: Edits,
    /// Each edit, in words.
    pub made: Vec<String>,
    pub skipped: Vec<Diagnostic>,
}

/// Works out the edits for the environments. Each is tried against every entry of the repository
/// first, since a file that another cluster applies must not wait there for what that one lacks.
pub fn fixes(workspace: &Workspace, environments: &[Environment]) -> Result<Fixes> {
    let mut fixes = Fixes::default();
    let others = workspace.all_entries()?;
    for environment in environments {
        let resolved = workspace.with_edits(fixes.edits.clone())?.resolve_all(environment)?;
        for Uncovered { edge, .. } in uncovered(&resolved.units, &resolved.graph) {
            let (unit, other) = (&resolved.units[edge.unit], &resolved.units[edge.dependency]);
            // An edge that another implies is covered once that one is declared.
            let is_implied =
                resolved.graph.needs(edge.unit).binary_search(&edge.dependency).is_err();
            if !edge.is_kept()
                || !can_depend_on(unit, other)
                || is_implied && covers(workspace, &fixes, environment, [unit, other])?
            {
                continue;
            }
            let what =
                format!("`{}` to the `dependsOn` of `{}`", other.deployer.id.name, unit.name);
            let current = workspace.with_edits(fixes.edits.clone())?;
            let mut edits = fixes.edits.clone();
            edits.extend(edit(&current, unit, &other.deployer.id));
            let all: Vec<_> = others.iter().chain([environment]).collect();
            if edits != fixes.edits
                && is_sound(&current, &workspace.with_edits(edits.clone())?, &all, [unit, other])?
            {
                fixes.edits = edits;
                fixes.made.push(what);
            } else {
                let note = "a patch sets the field, or the file also makes a deployer that cannot wait for it";
                fixes.skipped.push(
                    Diagnostic::warning(format!("cannot add {what}"))
                        .at(unit.location.clone())
                        .note(note),
                );
            }
        }
    }
    Ok(fixes)
}

/// Whether the edits so far make the first unit wait for the second.
fn covers(
    workspace: &Workspace,
    fixes: &Fixes,
    environment: &Environment,
    pair: [&Unit; 2],
) -> Result<bool> {
    let resolved = workspace.with_edits(fixes.edits.clone())?.resolve_all(environment)?;
    let left = uncovered(&resolved.units, &resolved.graph);
    let names = |need: &Uncovered| {
        [need.edge.unit, need.edge.dependency].map(|at| &resolved.units[at].name)
    };
    Ok(left.iter().all(|need| names(need) != pair.map(|unit| &unit.name)))
}

/// Whether the edit takes effect, adds nothing but that dependency, and only where it can be met.
fn is_sound(
    before: &Workspace,
    after: &Workspace,
    environments: &[&Environment],
    [unit, other]: [&Unit; 2],
) -> Result<bool> {
    let wanted = (unit.deployer.id.clone(), other.deployer.id.clone());
    let mut has_effect = false;
    for environment in environments {
        let Ok(was) = before.resolve_all(environment) else { continue };
        let is = after.resolve_all(environment)?;
        let (old, new) = (dependencies(&was.units), dependencies(&is.units));
        if old == new {
            continue;
        }
        let at = |id: &DeployerId| is.units.iter().position(|unit| unit.deployer.id == *id);
        let is_met = at(&wanted.0).zip(at(&wanted.1)).is_some_and(|(unit, other)| {
            is.graph.edge(unit, other).is_some_and(|edge| edge.is_kept())
                && is.graph.edges().iter().all(|edge| edge.is_kept() || !edge.is_declared())
        });
        if !is_met || new.symmetric_difference(&old).ne([&wanted]) {
            return Ok(false);
        }
        has_effect = true;
    }
    Ok(has_effect)
}

fn dependencies(units: &[Unit]) -> BTreeSet<(DeployerId, DeployerId)> {
    let mut all = BTreeSet::new();
    for unit in units {
        let needs = unit.wiring.iter().flat_map(|wiring| &wiring.depends_on);
        all.extend(needs.map(|need| (unit.deployer.id.clone(), need.clone())));
    }
    all
}

/// Adds the dependency to the document that the unit's deployer comes from.
fn edit(
    workspace: &Workspace,
    unit: &Unit,
    dependency: &DeployerId,
) -> Option<(RepoPath, Option<Vec<u8>>)> {
    let origin = unit.location.as_ref()?;
    let path = RepoPath::new(&origin.source().name)?;
    // Earlier edits may have moved the document, but not changed its turn in the file.
    let documents = yaml::parse(origin.source()).ok()?;
    let turn = documents.iter().position(|it| it.span.bytes().contains(&origin.bytes().start))?;
    let source = workspace.tree().source(&path).ok()??;
    let document = Object { node: yaml::parse(&source).ok()?.into_iter().nth(turn)?, origin: None };
    let mut entry = BTreeMap::from([("name", &dependency.name)]);
    entry.extend(
        (dependency.namespace != unit.deployer.id.namespace)
            .then_some(("namespace", &dependency.namespace)),
    );
    let lines: Vec<_> = yaml::to_string(&json!(entry)).ok()?.lines().map(str::to_owned).collect();
    let (at, text) = insertion(
        &source,
        document.node.get("spec").filter(|_| document.kind() == "Kustomization")?,
        &lines,
    )?;

    // The source has no byte-order mark, and the file may.
    let mut bytes = workspace.tree().bytes(&path).ok()?;
    let at = at + bytes.len().checked_sub(source.text.len())?;
    bytes.splice(at..at, text.into_bytes());
    Some((path, Some(bytes)))
}

/// Finds where an item with these `lines` goes, and spells it in the style that is there.
fn insertion(source: &Arc<Source>, spec: &Node, lines: &[String]) -> Option<(usize, String)> {
    let text = &source.text;
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let flow = format!("{{{}}}", lines.join(", "));
    let block = |indent: &str| {
        format!("- {}{line_end}{indent}", lines.join(&format!("{line_end}{indent}  ")))
    };
    let start = spec.get("dependsOn").unwrap_or(spec).span.bytes().start;
    let line_start = text.get(..start)?.rfind('\n').map_or(0, |at| at + 1);
    let indent: String = text.get(line_start..)?.chars().take_while(|c| *c == ' ').collect();
    let first = line_start + indent.len();
    match (spec.get("dependsOn"), text.get(start..)?.chars().next()?) {
        (None, '{') => Some((start + 1, format!("dependsOn: [{flow}], "))),
        (None, _) => Some((
            first,
            format!(
                "dependsOn:{line_end}{indent}  {}",
                block(&format!("{indent}  ")).strip_suffix("  ")?
            ),
        )),
        (Some(list), '[') => {
            Some((start + 1, if list.items().is_empty() { flow } else { format!("{flow}, ") }))
        }
        (Some(_), _) => text.get(first..)?.starts_with('-').then(|| (first, block(&indent))),
    }
}
