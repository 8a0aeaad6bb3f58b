//! The order that hand-written objects declare, as `dependsOn` settings.

use std::collections::BTreeMap;

use super::Pair;
use crate::diagnostic::Diagnostic;
use crate::model::Unit;
use crate::workspace::Resolved;

/// Returns, by unit, the declared dependencies that the manifests neither imply nor contradict.
pub fn declared<'a>(
    resolved: &Resolved,
    pairs: &[Pair<'a>],
    drift: &mut Vec<Diagnostic>,
) -> BTreeMap<&'a str, Vec<&'a str>> {
    let mut declared: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (unit, old) in pairs {
        let waves = pairs.iter().map(|(_, other)| other.deployer.wave);
        let wave_before = waves.filter(|wave| *wave < old.deployer.wave).max();
        let needs = &old.deployer.needs;
        for (needed, other) in pairs {
            if Some(other.deployer.wave) != wave_before && !needs.contains(&other.deployer.id.name)
            {
                continue;
            }
            if waits_for(resolved, needed, unit) {
                let message =
                    format!("`{}` waits for `{}`, which needs it", unit.name, needed.name);
                let warning = Diagnostic::warning(message).at(old.location.clone());
                drift.push(warning.note("the order that the manifests need is kept"));
            } else if !waits_for(resolved, unit, needed) {
                declared.entry(&unit.name).or_default().push(&needed.name);
            }
        }
        for name in
            needs.iter().filter(|name| !pairs.iter().any(|(_, other)| other.name() == *name))
        {
            let message = format!("`{}` waits for `{name}`, which is not in the stack", unit.name);
            let warning = Diagnostic::warning(message).at(old.location.clone());
            drift.push(warning.note("it will no longer wait for it"));
        }
    }
    declared
}

fn waits_for(resolved: &Resolved, unit: &Unit, other: &Unit) -> bool {
    let [from, to] =
        [unit, other].map(|end| resolved.units.iter().position(|u| u.name == end.name));
    from.zip(to).is_some_and(|(from, to)| resolved.graph.path(from, to).is_some())
}
