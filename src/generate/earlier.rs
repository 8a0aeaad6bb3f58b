//! What a unit held before the change that is being generated.

use std::cell::OnceCell;
use std::sync::Arc;

use crate::git::CommitTree;
use crate::k8s::ObjectId;
use crate::k8s::kinds::{Kinds, holds_data};
use crate::tree::{RepoPath, Tree};
use crate::workspace::Workspace;

/// People commit a change before they generate, but seldom many.
const MOST_COMMITS_BACK: usize = 10;
const LONGEST_HANDOVER_STEP: usize = 200;

pub struct Earlier<'a> {
    workspace: &'a Workspace,
    /// How many commits before `HEAD` the search starts.
    start: usize,
    commits: [OnceCell<Option<Workspace>>; MOST_COMMITS_BACK],
}

pub struct Held {
    pub id: ObjectId,
    pub holds_data: bool,
}

impl<'a> Earlier<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, start: 0, commits: Default::default() }
    }

    /// From before the lock became what it is, which is before a handover's current step.
    pub fn than_the_lock(workspace: &'a Workspace) -> Self {
        let path = workspace.config.lock_path();
        let lock = workspace.tree().bytes(&path).unwrap_or_default();
        let has_lock = |back: &usize| {
            let then = tree_at(workspace, *back).and_then(|tree| tree.bytes(&path).ok());
            then.is_some_and(|then| crate::stack::generated::is_same(&then, &lock))
        };
        Self {
            start: (0..LONGEST_HANDOVER_STEP).take_while(has_lock).count(),
            ..Self::new(workspace)
        }
    }

    /// From the last commit in which the folder builds, or else from the working tree.
    pub fn objects(&self, folder: &RepoPath) -> Option<Vec<Held>> {
        let commits = self.commits.iter().enumerate().filter_map(|(back, cell)| {
            let open = || {
                self.workspace.with_tree(Arc::new(tree_at(self.workspace, self.start + back)?)).ok()
            };
            cell.get_or_init(open).as_ref()
        });
        let built =
            commits.chain([self.workspace]).find_map(|at| at.renderer.build(folder).ok())?;
        let kinds = Kinds::of(&built.objects);
        Some(
            built
                .objects
                .iter()
                .map(|o| Held { id: kinds.id(o), holds_data: holds_data(o) })
                .collect(),
        )
    }
}

fn tree_at(workspace: &Workspace, commits_back: usize) -> Option<CommitTree> {
    let repo = workspace.repo.as_ref()?;
    repo.tree(repo.commit(&format!("HEAD~{commits_back}"))?).ok()
}
