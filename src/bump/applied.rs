//! A workspace as it is after some moves, with its generated files.

use std::collections::BTreeSet;

use super::chart_lock;
use super::edit::edits;
use super::pin::Move;
use super::reach::Reach;
use crate::diagnostic::{Diagnostic, Result};
use crate::generate::{self, Request};
use crate::tree::Edits;
use crate::workspace::Workspace;

/// The result of some moves, in memory.
pub struct Applied {
    /// The workspace with the new pins, and the old generated files.
    pub workspace: Workspace,
    /// The pins, and the generated files unless `stale` has a reason.
    pub edits: Edits,
    pub environments: BTreeSet<String>,
    /// Why the files could not be generated.
    pub stale: Option<Diagnostic>,
}

impl Applied {
    /// Edits the pins, and regenerates the environments that they reach.
    pub fn of(before: &Workspace, reach: &Reach, moves: &[Move]) -> Result<Self> {
        let mut edits = edits(moves)?;
        chart_lock::add_edits(&**before.tree(), &mut edits)?;
        let workspace = before.with_edits(edits.clone())?;
        let reached = moves.iter().flat_map(|moved| reach.environments(&moved.pin));
        let environments: BTreeSet<String> = reached.map(str::to_owned).collect();
        // An environment that was never generated is not ours to start.
        let mut generated = workspace.config.environments.clone();
        generated.retain(|environment| {
            environments.contains(&environment.name) && workspace.locked(environment).is_some()
        });
        let mut stale = None;
        if !generated.is_empty() {
            let request = Request { environments: generated, is_check: true, ..Request::default() };
            match generate::plan(&workspace, &request) {
                Ok(plan) => edits.extend(plan.edits),
                Err(error) => stale = Some(error),
            }
        }
        Ok(Self { workspace, edits, environments, stale })
    }
}
