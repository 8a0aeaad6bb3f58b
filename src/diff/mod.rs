//! What a change does to each environment, object by object.
//!
//! `command` finds the two trees, `environment` gathers a transition for the units that the changed
//! files reach, `objects` and `edges` compare its sides, and `view` writes the report down.

mod charts;
mod command;
mod edges;
mod environment;
mod fields;
mod images;
mod objects;
mod report;
mod secrets;
mod view;

pub use command::{Baseline, Comparison, Selection};
pub use images::images;
pub use report::{Report, UnitDiff};
pub use view::{Detail, html, json, markdown, text};

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::config::Environment;
use crate::tree::RepoPath;
use crate::workspace::{ChangedFiles, History, Workspace};
use environment::EnvironmentChange;

/// The repository on one side of a change, and those of its environments that are to be compared.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub workspace: &'a Workspace,
    pub environments: &'a [Environment],
}

/// Compares each environment. `changed` must hold every path at which the two trees differ. Whatever
/// does not build is a problem in the report, and no reason to stop.
pub fn compare(before: Version, after: Version, changed: &BTreeSet<RepoPath>) -> Report {
    let changed =
        &ChangedFiles::new(changed, &**before.workspace.tree(), &**after.workspace.tree());
    let history = &History::new(before.workspace);
    let all = before.environments.iter().chain(after.environments);
    let names: BTreeSet<_> = all.map(|environment| environment.name.as_str()).collect();
    let environments = names.into_par_iter().map(|name| {
        let [old, new] = [before, after].map(|side| side.find(name));
        let change = EnvironmentChange { history, workspace: after.workspace, changed, old, new };
        let mut diff = change.compare(name);
        // The objects of a renamed environment stay in the stack, and that decides what harms them.
        if let Some(old) = old.filter(|old| new.is_none() && !old.is_entry()) {
            let mut added =
                after.environments.iter().filter(|env| before.find(&env.name).is_none());
            if let Some(heir) = added.find(|env| env.stack == old.stack || env.output == old.output)
            {
                diff.dangers =
                    EnvironmentChange { new: Some(heir), ..change }.compare(&heir.name).dangers;
            }
        }
        diff
    });
    Report { environments: environments.collect() }
}

impl<'a> Version<'a> {
    fn find(self, name: &str) -> Option<&'a Environment> {
        self.environments.iter().find(|environment| environment.name == name)
    }
}
