//! Stops a unit that keeps its name from losing data when one of its entries is swapped or dropped.
//!
//! To the engine that is an update, so it prunes, whatever `onRemoval` says.

use super::earlier::Earlier;
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::handover::{Folder, Homes};
use crate::lock::LockedEnvironment;
use crate::stack::is_same_app;
use crate::tree::Tree;

/// The units that stay and lose an app, each with that app's entry.
pub fn losers<'a>(
    tree: &dyn Tree,
    before: &'a LockedEnvironment,
    after: &LockedEnvironment,
) -> Vec<(&'a str, &'a str)> {
    let lost = |(unit, old): (&'a String, &'a Vec<String>)| {
        let new = after.units.get(unit).filter(|new| *new != old)?;
        let gone = old.iter().find(|key| !new.iter().any(|other| is_same_app(tree, key, other)))?;
        Some((unit.as_str(), gone.as_str()))
    };
    before.units.iter().filter_map(lost).collect()
}

/// Fails if data would be pruned. Warns where the unit's earlier objects cannot be built any more.
pub fn check(
    environment: &Environment,
    losers: &[(&str, &str)],
    old: &Folder,
    earlier: &Earlier,
    homes: &Homes,
) -> Result<Vec<Diagnostic>> {
    let mut warnings = Vec::new();
    let keeps_all = |unit| environment.units.get(unit).is_some_and(|settings| !settings.prunes());
    for &(unit, entry) in losers.iter().filter(|(unit, _)| !keeps_all(*unit)) {
        let Some((path, _)) = old.unit(unit) else { continue };
        let what = format!("the unit `{unit}` of `{}` no longer holds `{entry}`", environment.name);
        let Some(objects) = earlier.objects(&path) else {
            warnings.push(
                Diagnostic::warning(what).note("the engine will prune what only that entry held"),
            );
            continue;
        };
        if let Some(lost) =
            objects.iter().find(|one| one.holds_data && homes.get(&one.id).is_none())
        {
            return Err(Diagnostic::error(what)
                .at(environment.location.clone())
                .note(format!("the engine would delete {}, which may hold data", lost.id))
                .fix(format!("set `prune: false` for `{unit}` and see that live first, or pass `--allow-removal`")));
        }
    }
    Ok(warnings)
}

/// An abort arms all units at once, so one could prune an object before its new unit has taken it.
pub fn check_unmoved(
    environment: &Environment,
    before: &LockedEnvironment,
    old: &Folder,
    earlier: &Earlier,
    homes: &Homes,
) -> Result<()> {
    // A pinned unit's folder in this history is not what it deploys.
    let is_pinned = |unit: &String| {
        environment.revision.is_some()
            || environment.units.get(unit).is_some_and(|one| one.revision.is_some())
    };
    for unit in before.units.keys().filter(|unit| !is_pinned(unit)) {
        let held = old.unit(unit).and_then(|(path, _)| earlier.objects(&path)).unwrap_or_default();
        let mut moves = held.iter().filter_map(|one| Some((&one.id, homes.get(&one.id)?)));
        if let Some((id, home)) = moves.find(|(_, home)| home != unit) {
            let name = &environment.name;
            return Err(Diagnostic::error(format!("{id} has moved from `{unit}` to `{home}`"))
                .at(environment.location.clone())
                .note(format!("going back now would let `{unit}` delete it"))
                .fix(format!(
                    "undo the move, or go on with `stackbridge switch {name} --continue`"
                )));
        }
    }
    Ok(())
}
