//! From one entry of the lock to the next.

use std::collections::BTreeMap;

use crate::diagnostic::{Diagnostic, Result};
use crate::lock::LockedEnvironment;
use crate::lock::handover::{EngineObject, Handover, Route, Step};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Stay at the step, or start a handover if a change needs one.
    #[default]
    Keep,
    /// Start one although the lock shows no need: it does not know the objects.
    Start,
    Continue,
    Abort,
    /// Go straight to the end.
    Skip,
}

/// The entry to record, given the recorded one and the one that the settings ask for. `objects`
/// reads the engine's objects from the files of `before`.
pub fn next(
    name: &str,
    before: &LockedEnvironment,
    wanted: LockedEnvironment,
    order: Order,
    objects: impl FnOnce() -> Result<Vec<EngineObject>>,
) -> Result<LockedEnvironment> {
    let finish_first = format!("finish it with `stackbridge switch {name} --continue`");
    let Some(handover) = &before.handover else {
        return match order {
            Order::Continue | Order::Abort => Err(no_handover(name)),
            Order::Skip => Ok(wanted),
            Order::Keep if change(before, &wanted).is_none() => Ok(wanted),
            Order::Keep | Order::Start => start(name, before, wanted, objects),
        };
    };
    match order {
        Order::Skip => Ok(wanted),
        Order::Start => {
            Err(Diagnostic::error(format!("`{name}` has a handover under way")).fix(finish_first))
        }
        Order::Abort if handover.is_abort => {
            Err(Diagnostic::error(format!("`{name}` is going back already")).fix(finish_first))
        }
        Order::Abort => abort(name, before, handover, wanted, objects),
        // Nothing new exists yet, so the goal may still change.
        Order::Keep | Order::Continue if handover.step == Step::Disarm && !handover.is_abort => {
            let route = Route::between(&handover.from, &wanted);
            let handover = Handover { route, ..handover.clone() };
            Ok(match order {
                Order::Keep => at(before.clone(), handover),
                _ => advance(wanted, handover),
            })
        }
        _ if !before.has_root_of(&wanted) => {
            let change = change(before, &wanted).unwrap_or_default();
            let or_abort = if handover.is_abort { "" } else { ", or go back with `--abort`" };
            Err(Diagnostic::error(format!(
                "`{name}` would change {change} in the middle of a handover"
            ))
            .fix(format!("undo the change, then {finish_first}{or_abort}")))
        }
        Order::Continue => Ok(advance(wanted, handover.clone())),
        Order::Keep if handover.step == Step::Disarm => Ok(before.clone()),
        Order::Keep => Ok(at(wanted, handover.clone())),
    }
}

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
    let from = Box::new(LockedEnvironment { handover: None, ..from.clone() });
    Handover { step, route, is_abort: false, from, objects }
}

/// While disarming, the entry stays the old one. So that commit is the same with or without the
/// change that asked for it, and can go ahead of it.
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

/// Going back is a handover too, from whatever has been made so far.
fn abort(
    name: &str,
    before: &LockedEnvironment,
    handover: &Handover,
    wanted: LockedEnvironment,
    objects: impl FnOnce() -> Result<Vec<EngineObject>>,
) -> Result<LockedEnvironment> {
    let swapped = || {
        swapped_unit(&handover.from, &wanted)
            .map(|(old, new)| format!("the unit `{old}` into `{new}`"))
    };
    if let Some(change) = change(&handover.from, &wanted).or_else(swapped) {
        return Err(Diagnostic::error(format!("`{name}` still changes {change}"))
            .fix(format!("undo that change, then run `stackbridge switch {name} --abort` again")));
    }
    if handover.step == Step::Disarm {
        return Ok(wanted);
    }
    let mut back = first_step(before, Route::between(before, &wanted), objects()?);
    back.is_abort = true;
    // Nothing has to be stopped if the same root swaps the objects back, or if there are none.
    if back.route == Route::InPlace || !handover.has_new_files() {
        back.step = Step::Adopt;
    }
    Ok(at(wanted, back))
}

/// The first change that would make an engine delete live objects, to follow "would change".
fn change(before: &LockedEnvironment, after: &LockedEnvironment) -> Option<String> {
    let settings = |one: &LockedEnvironment| {
        [
            ("engine", one.engine.to_string()),
            ("output", one.output.to_string()),
            ("root name", one.root_name.clone()),
            ("name prefix", one.name_prefix.clone()),
            ("namespace", one.namespace.clone().unwrap_or_default()),
        ]
    };
    let setting = settings(before).into_iter().zip(settings(after)).find(|(old, new)| old != new);
    let setting =
        setting.map(|((what, old), (_, new))| format!("its {what} from `{old}` to `{new}`"));
    let is_renamed = |unit: &&String| {
        before.units.contains_key(*unit)
            && before.object_names.get(*unit) != after.object_names.get(*unit)
    };
    let renamed =
        || after.units.keys().find(is_renamed).map(|unit| format!("the object name of `{unit}`"));
    let regrouped = || {
        regroupings(before, after).next().map(|(old, new)| format!("the unit `{old}` into `{new}`"))
    };
    setting.or_else(renamed).or_else(regrouped)
}

/// The old and the new unit of each entry that changes its unit.
pub fn regroupings<'a>(
    before: &'a LockedEnvironment,
    after: &'a LockedEnvironment,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let entries = |one: &'a LockedEnvironment| {
        one.units.iter().flat_map(|(unit, keys)| keys.iter().map(move |key| (key, unit)))
    };
    let owners: BTreeMap<_, _> = entries(before).collect();
    entries(after)
        .filter(|(key, unit)| before.units.get(*unit).is_none_or(|old| !old.contains(key)))
        .filter_map(move |(key, unit)| Some((owners.get(key)?.as_str(), unit.as_str())))
}

/// A unit that goes and one that comes, which may be one app in a new folder.
pub fn swapped_unit<'a>(
    before: &'a LockedEnvironment,
    after: &'a LockedEnvironment,
) -> Option<(&'a str, &'a str)> {
    let only_in = |one: &'a LockedEnvironment, other: &LockedEnvironment| {
        one.units.keys().find(|name| !other.units.contains_key(*name)).map(String::as_str)
    };
    only_in(before, after).zip(only_in(after, before))
}
