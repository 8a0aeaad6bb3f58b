//! What a change does to each environment, object by object.
//!
//! `reach` picks the units that changed files can affect, `environment` renders those on both
//! sides, `objects` compares them, `dangers` judges the result, and `view` writes it down.

mod command;
mod dangers;
mod edges;
mod environment;
mod fields;
mod images;
mod objects;
mod pairs;
mod pruning;
mod reach;
mod report;
mod secrets;
mod side;
mod view;

pub use command::{Baseline, Comparison, Selection};
pub use images::images;
pub use report::Report;
pub use view::{Detail, json, markdown, text};

use std::collections::BTreeSet;

use crate::config::Environment;
use crate::tree::RepoPath;
use crate::workspace::Workspace;

/// The repository on one side of a change, and those of its environments that are to be compared.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub workspace: &'a Workspace,
    pub environments: &'a [Environment],
}

impl<'a> Version<'a> {
    fn find(self, name: &str) -> environment::Placed<'a> {
        Some((self.workspace, self.environments.iter().find(|it| it.name == name)?))
    }
}

/// `changed` must hold every path at which the two trees differ. Whatever does not build is a
/// problem in the report, and no reason to stop.
pub fn compare(before: Version, after: Version, changed: &BTreeSet<RepoPath>) -> Report {
    let changed =
        reach::ChangedFiles::new(changed, &**before.workspace.tree(), &**after.workspace.tree());
    let all = before.environments.iter().chain(after.environments);
    let names: BTreeSet<&str> = all.map(|environment| environment.name.as_str()).collect();
    let compare = |name| environment::compare(name, before.find(name), after.find(name), &changed);
    Report { environments: names.into_iter().map(compare).collect() }
}
