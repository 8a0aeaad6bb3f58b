//! Compares the units of hand-written deployers.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::diagnostic::Diagnostic;
use crate::helm;
use crate::model::{DeployerId, Unit, objects_of};
use crate::safety::{KeptRelease, Transition};
use crate::tree::RepoPath;
use crate::workspace::{ChangedFiles, Wired};
use crate::yaml::Node;

/// Adds the units of both sides to the transition, and returns what could not be compared.
pub fn add(
    transition: &mut Transition,
    old: Option<&Wired>,
    new: Option<&Wired>,
    changed: &ChangedFiles,
) -> Vec<Diagnostic> {
    let [before, after] = [old, new].map(|side| side.map_or(&[][..], |wired| &wired.units));
    let earlier: BTreeMap<_, _> = before.iter().map(|unit| (&unit.deployer.id, unit)).collect();
    let later: BTreeMap<_, _> = after.iter().map(|unit| (&unit.deployer.id, unit)).collect();
    let read: BTreeSet<_> =
        before.iter().chain(after).flat_map(|unit| &unit.inputs.files).collect();
    let (mut problems, mut left_out, mut unsure) = (Vec::new(), BTreeSet::new(), Vec::new());
    let mut causes = BTreeSet::new();
    for is in after {
        let was = earlier.get(&is.deployer.id).copied();
        let [old_cause, new_cause] =
            [was, Some(is)].map(|unit| Some(&unit?.caveat.as_ref()?.message));
        let kept = was.and_then(|was| KeptRelease::of(was, is));
        transition.releases.extend(kept.map(|release| (release.manifest.id(), release)));
        problems.extend(was.and_then(|was| unshipped_edit(was, is)));
        if old_cause != new_cause {
            problems.extend(problem(was, is));
            if let Some(was) = was {
                left_out.extend([was.name.as_str(), is.name.as_str()]);
            }
        } else if is.is_unknown() && may_have_changed(was, is, changed, &read)
            || was.is_some_and(|was| was.origin == is.origin && unresolved(was) != unresolved(is))
        {
            unsure.push(format!("`{}`", is.name));
            causes.extend(
                is.caveat.iter().filter(|cause| helm::is_unknown(cause)).map(|c| &c.message),
            );
        }
    }
    if !unsure.is_empty() {
        let warning =
            Diagnostic::warning(format!("the objects of {} may have changed", unsure.join(", ")));
        let note =
            "they come from a source, a chart, a variable or a program that is not read here";
        let warning = causes.into_iter().fold(warning.note(note), Diagnostic::note);
        problems.push(warning.fix("`stackbridge check` says more, and what would supply it"));
    }

    // A unit's name grows when another takes the same one, and that is no change to its deployer.
    let mut names = HashMap::new();
    for was in before {
        names.extend(later.get(&was.deployer.id).map(|is| (was.name.as_str(), &is.name)));
    }
    for was in compared(before, &later, &left_out) {
        let is = later.get(&was.deployer.id);
        let mut unit = renamed(was, &names);
        // Its objects pair with those on the new cluster, and are then found to stay behind.
        if let Some((wiring, is)) = unit.wiring.as_mut().zip(is) {
            is.cluster().clone_into(&mut wiring.cluster);
        }
        if was.release().is_some() {
            // A release has its spec and its values from the same apply, and so no interim.
            transition.interim.insert(unit.name.clone(), Vec::new());
        } else if was.manifest().is_some() && is.is_none_or(|is| !has_same_spec(was, is)) {
            let interim = new.and_then(|new| new.rebuild(was));
            transition.interim.insert(unit.name.clone(), Vec::from_iter(interim));
        }
        transition.before.push(unit);
    }
    transition.after.extend(compared(after, &earlier, &left_out).into_iter().cloned());
    transition.kinds.add(objects_of(&transition.before).chain(objects_of(&transition.after)));
    problems.into_iter().flat_map(Diagnostic::flatten).collect()
}

/// Copies a unit, with the new names for it and for its parent.
fn renamed(unit: &Unit, names: &HashMap<&str, &String>) -> Unit {
    let mut copy = unit.clone();
    let parent = copy.wiring.as_mut().and_then(|wiring| wiring.parent.as_mut());
    for name in [&mut copy.name, &mut copy.deployer.unit].into_iter().chain(parent) {
        if let Some(new) = names.get(name.as_str()) {
            name.clone_from(new);
        }
    }
    copy
}

/// Says why a unit that is known on only one side is not compared.
fn problem(was: Option<&Unit>, is: &Unit) -> Option<Diagnostic> {
    if let Some(error) = is.failure() {
        return Some(error.clone().note(format!("the {} `{}` does not build", is.noun(), is.name)));
    }
    let (when, cause) = match (&is.caveat, was.and_then(|was| was.caveat.as_ref())) {
        (Some(cause), _) => ("after", cause),
        (None, cause) => ("before", cause?),
    };
    let message = format!("the objects of `{}` are not known {when} this change", is.name);
    Some(Diagnostic::warning(message).at(is.location.clone()).note(&cause.message))
}

/// Warns of an edit to a chart in git that Flux does not deploy until the chart's version changes.
fn unshipped_edit(was: &Unit, is: &Unit) -> Option<Diagnostic> {
    let (old, new) = (was.chart()?, is.chart()?);
    let is_held_back = is.release()?.waits_for_version
        && (&old.name, &old.version) == (&new.name, &new.version)
        && old.digest != new.digest;
    is_held_back.then(|| {
        Diagnostic::warning(format!("the chart `{}` changes, but keeps its version", new.name))
            .at(is.location.clone())
            .note("Flux goes on with the chart as it was, until that has a new version")
            .fix("raise `version` in its Chart.yaml, or set `reconcileStrategy: Revision`")
    })
}

fn unresolved(unit: &Unit) -> Option<&[Node]> {
    Some(&unit.wiring.as_ref()?.unresolved)
}

fn has_same_spec(was: &Unit, is: &Unit) -> bool {
    let [old, new] = [was, is].map(|unit| unit.manifest().map(|object| &object.node["spec"]));
    old == new
}

/// Whether the change touches what an unknown unit may read. One that may read anything is not
/// blamed for the files that a known unit reads, nor for those that are no manifests.
fn may_have_changed(
    was: Option<&Unit>,
    is: &Unit,
    changed: &ChangedFiles,
    read: &BTreeSet<&RepoPath>,
) -> bool {
    was.is_some_and(|was| !has_same_spec(was, is))
        || changed.paths().any(|path| is.inputs.files.contains(path))
        || is.unread().iter().any(|folder| match folder.is_root() {
            true => changed.manifests().any(|path| !read.contains(path)),
            false => changed.is_any_within(folder),
        })
}

/// Lists the units of one side that can be compared. One below a unit that is left out can be only if
/// the other side has it too, since its objects would read as added or as deleted.
fn compared<'a>(
    units: &'a [Unit],
    other_side: &BTreeMap<&DeployerId, &Unit>,
    left_out: &BTreeSet<&str>,
) -> Vec<&'a Unit> {
    let parents: HashMap<_, _> =
        units.iter().map(|unit| (unit.name.as_str(), unit.parent())).collect();
    let mut kept = Vec::new();
    for unit in units.iter().filter(|unit| !left_out.contains(unit.name.as_str())) {
        let mut above = std::iter::successors(unit.parent(), |name| *parents.get(name)?);
        if other_side.contains_key(&unit.deployer.id) || !above.any(|name| left_out.contains(name))
        {
            kept.push(unit);
        }
    }
    kept
}
