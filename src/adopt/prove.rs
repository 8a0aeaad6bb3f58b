//! Follows every entry again with the edits in place, and compares.

use std::collections::{BTreeMap, BTreeSet};

use super::settings::Draft;
use super::survey::Survey;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::k8s::{Kinds, Object};
use crate::model::{Unit, index_by_name, objects_of};
use crate::safety::proof;
use crate::tree::Edits;
use crate::workspace::{ChartDepth, Resolved, Wired, Workspace};

const WAY_OUT: &str = "take out what causes this, such as a parent's `namePrefix`, a patch that adds to a list, \
                       or a `directory.include` that misses `*.generated.yaml`; or leave the unit out with `--only`";

/// How much was found to be the same.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub objects: usize,
    pub clusters: usize,
}

/// Fails unless each entry deploys after the edits what it does before them.
pub fn same_deployment(survey: &Survey, after: &Workspace, edits: &Edits) -> Result<Extent> {
    let before = &survey.wired;
    let mut errors = differences(before, &after.wire(&survey.subject.entry, ChartDepth::Applied)?);
    for (entry, was) in &survey.others {
        // A set's generator may match any new folder.
        let files = was.files();
        let is_reached = was.units.iter().any(|unit| unit.deployer.policy.is_set)
            || edits.keys().any(|path| {
                files.contains(path)
                    || was.units.iter().filter_map(Unit::folder).any(|it| path.is_within(it))
            });
        if is_reached {
            let found = differences(was, &after.wire(entry, ChartDepth::Wiring)?).into_iter();
            errors.extend(
                found.map(|error| error.note(format!("this is below the entry `{}`", entry.stack))),
            );
        }
    }
    Diagnostic::fail_on(errors)?;
    let clusters: BTreeSet<_> = before.units.iter().map(Unit::cluster).collect();
    Ok(Extent { objects: objects_of(&before.units).count(), clusters: clusters.len() })
}

/// Compares each unit. A deployer that comes or goes shows among the objects of its parent.
fn differences(before: &Wired, after: &Wired) -> Vec<Diagnostic> {
    let kinds = Kinds::of(objects_of(&before.units));
    let later: BTreeMap<_, _> = after.units.iter().map(|unit| (&unit.deployer.id, unit)).collect();
    let (mut errors, mut in_between) = (Vec::new(), Vec::new());
    for was in &before.units {
        let Some(is) = later.get(&was.deployer.id) else { continue };
        let [old_cause, new_cause] =
            [was, is].map(|unit| unit.caveat.as_ref().map(|it| &it.message));
        if old_cause != new_cause {
            let cause = is.caveat.as_ref().or(was.caveat.as_ref()).map(ToString::to_string);
            let error =
                Diagnostic::error(format!("what `{}` would deploy cannot be compared", was.name));
            errors
                .push(error.at(was.location.clone()).note(cause.unwrap_or_default()).fix(WAY_OUT));
            continue;
        }
        errors.extend(explained(was, &was.objects, &is.objects, &kinds));
        // A deployer and its files arrive apart, so each spec may meet the files of the other side.
        if was.manifest().map(|it| &it.node["spec"]) != is.manifest().map(|it| &it.node["spec"]) {
            let Some(old) = before.rebuild(was) else { continue };
            for interim in [after.rebuild(was), before.rebuild(is)].into_iter().flatten() {
                let found = explained(was, &old, &interim, &kinds).into_iter();
                in_between.extend(
                    found.map(|error| {
                        error.note("this happens while the commit reaches the cluster")
                    }),
                );
            }
        }
    }
    if errors.is_empty() { in_between } else { errors }
}

fn explained(unit: &Unit, was: &[Object], is: &[Object], kinds: &Kinds) -> Vec<Diagnostic> {
    let found = proof::compare(was, is, kinds).into_iter();
    found.map(|difference| difference.diagnostic(&unit.name).fix(WAY_OUT)).collect()
}

/// Fails unless the stack's units are what the hand-written deployers apply, so that `render`, `diff`
/// and `switch` tell the truth from now on. Variables and charts depend on the rest of the cluster,
/// which only an entry shows.
pub fn same_model(draft: &Draft, resolved: &Resolved) -> Result<()> {
    let (by_name, mut errors) = (index_by_name(&resolved.units), Vec::new());
    for (name, was) in &draft.units {
        let is = by_name.get(name.as_str()).map(|&at| &resolved.units[at]);
        errors.extend(
            is.and_then(|is| is.caveat.clone()).map(|it| it.with_severity(Severity::Error)),
        );
        if !was.deployer.reads_other_units() && was.inputs.helm_charts.is_empty() {
            let objects = is.map_or(&[][..], |is| &is.objects);
            errors.extend(explained(was, &was.objects, objects, &draft.survey.kinds));
        }
    }
    Diagnostic::fail_on(errors)
}
