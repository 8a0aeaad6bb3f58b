//! Catches a unit's name that is misspelt in the configuration.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::Workspace;
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::stack::Layout;

impl Workspace {
    /// Shared settings may name a unit that only another environment has.
    pub(super) fn check_unit_names(
        &self,
        environment: &Environment,
        layout: &Layout,
    ) -> Result<()> {
        if environment.location.is_none() {
            return Ok(());
        }
        let here: BTreeSet<&str> = layout.names().collect();
        // `None` if another environment is broken, and so nobody can tell.
        let anywhere = LazyCell::new(|| {
            let mut names = BTreeSet::new();
            for other in &self.config.environments {
                names.extend(self.layout(other).ok()?.names().map(str::to_owned));
            }
            Some(names)
        });
        let is_unknown = |name: &str, is_own: bool| {
            !here.contains(name)
                && (is_own || anywhere.as_ref().is_some_and(|names| !names.contains(name)))
        };
        let mut errors = Vec::new();
        for (unit, settings) in &environment.units {
            let mut report = |name: &str, keys: &[&str]| {
                let error = Diagnostic::error(format!("there is no unit `{name}`"))
                    .at(self.config.locate_unit(&environment.name, unit, keys));
                errors.push(match settings.paths.is_empty() || !keys.is_empty() {
                    true => error.fix(suggest(name, here.iter().copied())),
                    false => error.fix("correct its `paths`: the stack lists nothing below them"),
                });
            };
            if is_unknown(unit, environment.settings.units.contains_key(unit)) {
                report(unit, &[]);
            }
            for (key, names) in [
                ("dependsOn", &settings.depends_on),
                ("ignoreDependencies", &settings.ignore_dependencies),
            ] {
                for name in names.iter().filter(|name| is_unknown(name, false)) {
                    report(name, &[key, name]);
                }
            }
        }
        Diagnostic::fail_on(errors)
    }
}
