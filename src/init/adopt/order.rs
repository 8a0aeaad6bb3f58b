//! The order that hand-written objects declare, as `dependsOn` settings.

use std::collections::BTreeMap;

use super::Deployer;
use crate::diagnostic::Diagnostic;
use crate::stack::Unit;
use crate::workspace::Resolved;

/// By unit, the declared dependencies that the manifests neither imply nor contradict.
pub fn declared<'a>(
    resolved: &Resolved,
    pairs: &[(&'a Unit, &Deployer)],
    drift: &mut Vec<Diagnostic>,
) -> BTreeMap<&'a str, Vec<&'a str>> {
    let index = |unit: &Unit| resolved.units.iter().position(|other| other.name == unit.name);
    let waits_for = |unit: &Unit, other: &Unit| {
        index(unit).zip(index(other)).is_some_and(|(a, b)| resolved.graph.path(a, b).is_some())
    };
    let mut declared: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (unit, deployer) in pairs {
        let waves = pairs.iter().map(|(_, other)| other.wave);
        let wave_before = waves.filter(|wave| *wave < deployer.wave).max();
        let is_needed = |other: &Deployer| {
            Some(other.wave) == wave_before || deployer.depends_on.contains(&other.name)
        };
        for (needed, _) in pairs.iter().filter(|(_, other)| is_needed(other)) {
            if waits_for(needed, unit) {
                let message =
                    format!("`{}` waits for `{}`, which needs it", unit.name, needed.name);
                let warning = Diagnostic::warning(message).at(deployer.location.clone());
                drift.push(warning.note("the order that the manifests need is kept"));
            } else if !waits_for(unit, needed) {
                declared.entry(&unit.name).or_default().push(&needed.name);
            }
        }
        let is_unknown = |name: &&String| !pairs.iter().any(|(_, other)| other.name == **name);
        drift.extend(deployer.depends_on.iter().filter(is_unknown).map(|name| {
            Diagnostic::warning(format!(
                "`{}` waits for `{name}`, which is no unit of the stack",
                unit.name
            ))
            .at(deployer.location.clone())
            .note("it will no longer wait for it")
        }));
    }
    declared
}
