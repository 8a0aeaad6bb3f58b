//! What a unit held before the change that is being generated.

use std::sync::Arc;

use crate::kinds::{Kinds, holds_data};
use crate::object::ObjectId;
use crate::tree::RepoPath;
use crate::workspace::Workspace;

/// People commit a change before they generate, but seldom many.
const MOST_COMMITS_BACK: usize = 10;

pub struct Earlier<'a>(pub &'a Workspace);

pub struct Held {
    pub id: ObjectId,
    pub holds_data: bool,
}

impl Earlier<'_> {
    /// From the last commit in which the folder builds, or else from the working tree.
    pub fn objects(&self, folder: &RepoPath) -> Option<Vec<Held>> {
        let workspace = self.0;
        let at_commit = |back| {
            let repo = workspace.repo.as_ref()?;
            let tree = repo.tree(repo.commit(&format!("HEAD~{back}"))?).ok()?;
            workspace.with_tree(Arc::new(tree)).ok()?.renderer.build(folder).ok()
        };
        let built = (0..MOST_COMMITS_BACK).find_map(at_commit);
        let objects = built.or_else(|| workspace.renderer.build(folder).ok())?.objects;
        let kinds = Kinds::of(&objects);
        Some(objects.iter().map(|o| Held { id: kinds.id(o), holds_data: holds_data(o) }).collect())
    }
}
