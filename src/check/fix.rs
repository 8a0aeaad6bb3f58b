//! The edits that have one safe answer: adding a missing `dependsOn` where it is written.

use std::collections::BTreeSet;

use super::depends_on;
use super::wiring::{Uncovered, can_depend_on, uncovered};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{DeployerId, Unit};
use crate::tree::Edits;
use crate::workspace::{ChartDepth, Resolved, Workspace};

const DEPTH: ChartDepth = ChartDepth::Releases;

/// What `check --fix` changes, and what it leaves.
#[derive(Default)]
pub struct Fixes {
    pub edits: Edits,
    /// Each edit, in words.
    pub made: Vec<String>,
    pub skipped: Vec<Diagnostic>,
}

/// One deployer that is to wait for another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Dependency {
    unit: DeployerId,
    on: DeployerId,
}

/// Works out the edits for the environments. Each is tried against every entry of the repository
/// first, since a file that another cluster applies must not wait there for what that one lacks.
pub fn fixes(workspace: &Workspace, environments: &[Environment]) -> Result<Fixes> {
    let mut fixes = Fixes::default();
    let entries = workspace.all_entries()?;
    for environment in environments {
        let affected: Vec<_> = entries.iter().chain([environment]).collect();
        let resolved =
            workspace.with_edits(fixes.edits.clone())?.resolve_all(environment, DEPTH)?;
        let mut needs = uncovered(&resolved.units, &resolved.graph);
        // An edge that others imply comes last, since it is covered once those are declared.
        needs.sort_by_key(|need| is_implied(&resolved, need));
        for need in needs {
            let [unit, other] =
                [need.edge.unit, need.edge.dependency].map(|at| &resolved.units[at]);
            if !need.edge.is_kept() || !can_depend_on(unit, other) {
                continue;
            }
            let current = workspace.with_edits(fixes.edits.clone())?;
            let wanted = Dependency::between(unit, other);
            if is_implied(&resolved, &need)
                && !wanted.is_uncovered(&current.resolve_all(environment, DEPTH)?)
            {
                continue;
            }
            let what = format!("`{}` to the `dependsOn` of `{}`", wanted.on.name, unit.name);
            let mut edits = fixes.edits.clone();
            edits.extend(depends_on::add(&**current.tree(), unit, &wanted.on));
            if is_sound(&current, &workspace.with_edits(edits.clone())?, &affected, &wanted)? {
                fixes.edits = edits;
                fixes.made.push(what);
            } else {
                let skipped = Diagnostic::warning(format!("cannot add {what}"))
                    .at(unit.location.clone())
                    .note("a patch sets the field, the file also serves a cluster that lacks the dependency, \
                         or the object is not plainly written out");
                fixes.skipped.push(skipped);
            }
        }
    }
    Ok(fixes)
}

fn is_implied(resolved: &Resolved, need: &Uncovered) -> bool {
    !resolved.graph.needs(need.edge.unit).contains(&need.edge.dependency)
}

/// Whether the edit takes effect, adds nothing but that dependency, and only where it can be met.
fn is_sound(
    before: &Workspace,
    after: &Workspace,
    environments: &[&Environment],
    wanted: &Dependency,
) -> Result<bool> {
    let mut has_effect = false;
    for environment in environments {
        let Ok(was) = before.resolve_all(environment, DEPTH) else { continue };
        let is = after.resolve_all(environment, DEPTH)?;
        let (old, new) = (declared(&was.units), declared(&is.units));
        if old == new {
            continue;
        }
        if !wanted.can_be_met(&is) || new.symmetric_difference(&old).ne([wanted]) {
            return Ok(false);
        }
        has_effect = true;
    }
    Ok(has_effect)
}

/// Lists what the `dependsOn` of all the units name.
fn declared(units: &[Unit]) -> BTreeSet<Dependency> {
    let mut all = BTreeSet::new();
    for unit in units {
        for on in unit.depends_on() {
            all.insert(Dependency { unit: unit.deployer.id.clone(), on: on.clone() });
        }
    }
    all
}

impl Dependency {
    fn between(unit: &Unit, other: &Unit) -> Self {
        Self { unit: unit.deployer.id.clone(), on: other.deployer.id.clone() }
    }

    fn is_uncovered(&self, resolved: &Resolved) -> bool {
        let units = &resolved.units;
        uncovered(units, &resolved.graph).iter().any(|need| {
            Self::between(&units[need.edge.unit], &units[need.edge.dependency]) == *self
        })
    }

    /// Whether both deployers exist, and nothing that is declared makes a cycle.
    fn can_be_met(&self, resolved: &Resolved) -> bool {
        let exists = |id: &DeployerId| resolved.units.iter().any(|unit| unit.deployer.id == *id);
        exists(&self.unit)
            && exists(&self.on)
            && resolved.graph.edges().iter().all(|edge| edge.is_kept() || !edge.is_declared())
    }
}
