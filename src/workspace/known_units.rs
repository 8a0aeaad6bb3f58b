//! Catches a unit's name that is misspelt in the configuration.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::{ChartDepth, Workspace};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Location, Result, suggest};
use crate::stack::Layout;

impl Workspace {
    /// Fails on a name that is no unit's. Shared settings may name a unit that only another environment has.
    pub(super) fn check_unit_names(
        &self,
        environment: &Environment,
        layout: &Layout,
    ) -> Result<()> {
        if !environment.is_configured() {
            return Ok(());
        }
        let here: BTreeSet<&str> = layout.names().collect();
        // `None` if another environment is broken, and so nobody can tell.
        let anywhere = LazyCell::new(|| {
            let mut names = BTreeSet::new();
            for other in &self.config.environments {
                if other.is_entry() {
                    names.extend(
                        self.wire(other, ChartDepth::Wiring)
                            .ok()?
                            .units
                            .into_iter()
                            .map(|unit| unit.name),
                    );
                    continue;
                }
                names.extend(self.layout(other).ok()?.names().map(str::to_owned));
            }
            Some(names)
        });
        let is_nowhere = |name: &str| anywhere.as_ref().is_some_and(|names| !names.contains(name));
        let mut errors = Vec::new();
        for (unit, settings) in &environment.units {
            let is_own = environment.settings.units.contains_key(unit);
            if !here.contains(unit.as_str()) && (is_own || is_nowhere(unit)) {
                let error =
                    no_unit(unit, self.config.locate_unit(&environment.name, unit, &[]), &here);
                errors.push(match settings.paths.is_empty() {
                    true => error,
                    false => error.fix("correct its `paths`: the stack lists nothing below them"),
                });
            }
            for (key, names) in [
                ("dependsOn", &settings.depends_on),
                ("ignoreDependencies", &settings.ignore_dependencies),
            ] {
                for name in names.iter().filter(|n| !here.contains(n.as_str()) && is_nowhere(n)) {
                    let at = self.config.locate_unit(&environment.name, unit, &[key, name]);
                    errors.push(no_unit(name, at, &here));
                }
            }
        }
        Diagnostic::fail_on(errors)
    }
}

fn no_unit(name: &str, at: Option<Location>, known: &BTreeSet<&str>) -> Diagnostic {
    let error = Diagnostic::error(format!("there is no unit `{name}`"));
    error.at(at).fix(suggest(name, known.iter().copied()))
}
