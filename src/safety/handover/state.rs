//! From one entry of the lock to the next.

use std::collections::BTreeMap;

use crate::diagnostic::{Diagnostic, Result};
use crate::lock::LockedEnvironment;
use crate::lock::charts::{ChartMoves, Installers};
use crate::lock::handover::{EngineObject, Handover, Route, Step};

/// What to do about a handover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HandoverAction {
    /// Stay at the step, or start a handover if a change needs one.
    #[default]
    Keep,
    /// Start one although the lock shows no need: it does not know the objects.
    Start,
    Continue,
    Abort,
    /// Go straight to the end.
    Finish,
}

/// Returns the entry to record, given the recorded one and the one that the settings ask for. `objects`
/// reads the engine's objects from the files of `before`. `may_miss_changes` is that of the wanted engine.
pub fn next(
    name: &str,
    before: &LockedEnvironment,
    wanted: LockedEnvironment,
    action: HandoverAction,
    may_miss_changes: bool,
    objects: impl FnOnce() -> Result<Vec<EngineObject>>,
) -> Result<LockedEnvironment> {
    let finish_first = format!("finish it with `stackbridge switch {name} --continue`");
    let Some(handover) = &before.handover else {
        return match action {
            HandoverAction::Continue | HandoverAction::Abort => Err(no_handover(name)),
            HandoverAction::Finish => Ok(wanted),
            HandoverAction::Keep if change(before, &wanted).is_none() => Ok(wanted),
            HandoverAction::Keep | HandoverAction::Start => start(name, before, wanted, objects),
        };
    };
    match action {
        HandoverAction::Finish => Ok(wanted),
        HandoverAction::Start => {
            Err(Diagnostic::error(format!("`{name}` has a handover under way")).fix(finish_first))
        }
        HandoverAction::Abort if handover.is_abort => {
            Err(Diagnostic::error(format!("`{name}` is going back already")).fix(finish_first))
        }
        HandoverAction::Abort => abort(name, before, handover, wanted, may_miss_changes, objects),
        // Nothing new exists yet, so the goal may still change.
        HandoverAction::Keep | HandoverAction::Continue
            if handover.step == Step::Disarm && !handover.is_abort =>
        {
            let route = Route::between(&handover.from, &wanted);
            let handover = Handover { route, ..handover.clone() };
            Ok(match action {
                HandoverAction::Keep => at(before.clone(), handover),
                _ => advance(wanted, handover),
            })
        }
        _ if !before.has_root_of(&wanted) || before.native_charts != wanted.native_charts => {
            let change = change(before, &wanted).unwrap_or_default();
            let or_abort = if handover.is_abort { "" } else { ", or go back with `--abort`" };
            Err(Diagnostic::error(format!(
                "`{name}` would change {change} in the middle of a handover"
            ))
            .fix(format!("undo the change, then {finish_first}{or_abort}")))
        }
        HandoverAction::Continue => Ok(advance(wanted, handover.clone())),
        HandoverAction::Keep if handover.step == Step::Disarm => Ok(before.clone()),
        HandoverAction::Keep => Ok(at(wanted, handover.clone())),
    }
}

/// Whether going from one entry to the other takes a handover.
pub fn is_needed(before: &LockedEnvironment, wanted: &LockedEnvironment) -> bool {
    change(before, wanted).is_some() && (before.engine.reads_git() || wanted.engine.reads_git())
}

/// Returns the error for a step that has no handover to belong to.
pub fn no_handover(name: &str) -> Diagnostic {
    Diagnostic::error(format!("`{name}` has no handover under way"))
        .fix(format!("start one with `stackbridge switch {name} --to ENGINE`"))
}

fn at(entry: LockedEnvironment, handover: Handover) -> LockedEnvironment {
    LockedEnvironment { handover: Some(handover), ..entry }
}

fn advance(wanted: LockedEnvironment, handover: Handover) -> LockedEnvironment {
    match handover.route.after(handover.step) {
        Step::Arm => wanted,
        step => at(wanted, Handover { step, ..handover }),
    }
}

fn first_step(from: &LockedEnvironment, route: Route, objects: Vec<EngineObject>) -> Handover {
    let step = route.steps().first().copied().unwrap_or(Step::Disarm);
    let from = Box::new(LockedEnvironment { handover: None, next_switch: None, ..from.clone() });
    Handover { step, route, is_abort: false, from, objects, charts: ChartMoves::default() }
}

/// Starts a handover. While disarming, the entry stays the old one. So that commit is the same with
/// or without the change that asked for it, and can go ahead of it.
fn start(
    name: &str,
    before: &LockedEnvironment,
    wanted: LockedEnvironment,
    objects: impl FnOnce() -> Result<Vec<EngineObject>>,
) -> Result<LockedEnvironment> {
    if !before.engine.reads_git() && !wanted.engine.reads_git() {
        return Ok(wanted);
    }
    let handover = first_step(before, Route::between(before, &wanted), objects()?);
    if handover.step != Step::Disarm {
        return Ok(at(wanted, handover));
    }
    if handover.objects.is_empty() {
        return Err(Diagnostic::error(format!("the files in `{}` are gone, so `{name}` cannot be disarmed", before.output))
            .fix(format!("restore them from git, or run `stackbridge switch {name} --now` if they were never deployed")));
    }
    Ok(at(before.clone(), handover))
}

/// Turns back. That is a handover too, from whatever has been made so far.
fn abort(
    name: &str,
    before: &LockedEnvironment,
    handover: &Handover,
    wanted: LockedEnvironment,
    may_miss_changes: bool,
    objects: impl FnOnce() -> Result<Vec<EngineObject>>,
) -> Result<LockedEnvironment> {
    let swapped = swapped_unit(&handover.from, &wanted).map(unit_change);
    if let Some(change) = change(&handover.from, &wanted).or(swapped) {
        return Err(Diagnostic::error(format!("`{name}` still changes {change}"))
            .fix(format!("undo that change, then run `stackbridge switch {name} --abort` again")));
    }
    // If the engine may not notice that the releases are no longer held, a step has to wait for that.
    if handover.step == Step::Disarm && (handover.charts.is_empty() || !may_miss_changes) {
        return Ok(wanted);
    }
    let mut back = first_step(before, Route::between(before, &wanted), objects()?);
    (back.is_abort, back.charts) = (true, handover.charts.reversed());
    if handover.step == Step::Disarm {
        back.charts.from = Installers::default();
    }
    // Nothing has to be stopped if the same root swaps the objects back, or if there are none. A
    // release always has to be.
    if back.route == Route::InPlace && back.charts.is_empty() || !handover.has_new_files() {
        back.step = Step::Adopt;
    }
    Ok(at(wanted, back))
}

/// Names the first change that would make an engine delete live objects, to follow "would change".
fn change(before: &LockedEnvironment, after: &LockedEnvironment) -> Option<String> {
    for ((what, old), (_, new)) in identity(before).into_iter().zip(identity(after)) {
        if old != new {
            return Some(format!("its {what} from `{old}` to `{new}`"));
        }
    }
    if before.native_charts != after.native_charts {
        return Some("its `charts` or `chartsAsWritten`".to_owned());
    }
    if before.is_rootless != after.is_rootless {
        return Some("its `appliedFrom`".to_owned());
    }
    if let Some(unit) = before.moved_object(after) {
        return Some(format!("the place of the object of `{unit}`"));
    }
    match before.renamed_object(after) {
        Some(unit) => Some(format!("the object name of `{unit}`")),
        None => regroupings(before, after).next().map(unit_change),
    }
}

/// Lists the settings that the identities of an engine's objects depend on.
fn identity(entry: &LockedEnvironment) -> [(&'static str, String); 5] {
    [
        ("engine", entry.engine.to_string()),
        ("output", entry.output.to_string()),
        ("root name", entry.root_name.clone()),
        ("name prefix", entry.name_prefix.clone()),
        ("namespace", entry.namespace.clone().unwrap_or_default()),
    ]
}

fn unit_change((old, new): (&str, &str)) -> String {
    format!("the unit `{old}` into `{new}`")
}

/// Lists the old and the new unit of each entry that changes its unit.
pub fn regroupings<'a>(
    before: &'a LockedEnvironment,
    after: &'a LockedEnvironment,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let owners: BTreeMap<_, _> = before.entries().collect();
    after
        .entries()
        .filter(|(key, unit)| before.units.get(*unit).is_none_or(|old| !old.contains(key)))
        .filter_map(move |(key, unit)| Some((owners.get(key)?.as_str(), unit.as_str())))
}

/// Finds a unit that goes and one that comes, which may be one app in a new folder.
pub fn swapped_unit<'a>(
    before: &'a LockedEnvironment,
    after: &'a LockedEnvironment,
) -> Option<(&'a str, &'a str)> {
    before.units_not_in(after).next().zip(after.units_not_in(before).next())
}
