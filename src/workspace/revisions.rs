//! Reads a pinned revision from git, as the engine will read it.

use std::sync::{Arc, PoisonError};

use super::Workspace;
use crate::config::{Environment, Revision};
use crate::diagnostic::{Diagnostic, Result};
use crate::git::{CommitTree, remote_cache};
use crate::kustomize::Renderer;
use crate::model::Origin;

impl Workspace {
    /// Returns a renderer over the files that the environment deploys.
    pub fn renderer_of(&self, environment: &Environment) -> Result<Arc<Renderer>> {
        let keys = ["environments", &environment.name, "revision"];
        self.renderer_at(&Origin::of(environment)).map_err(|e| e.at(self.config.locate(&keys)))
    }

    /// Returns a renderer over the files at an origin.
    pub fn renderer_at(&self, origin: &Origin) -> Result<Arc<Renderer>> {
        let Some(revision) = &origin.revision else { return Ok(Arc::clone(&self.renderer)) };
        let pinned = || self.pinned.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(renderer) = pinned().get(origin) {
            return Ok(Arc::clone(renderer));
        }
        if matches!(revision, Revision::Commit(hash) if !remote_cache::is_commit_hash(hash)) {
            return Err(Diagnostic::error(format!("{revision} is not a full commit hash"))
                .fix("write all 40 characters, which `git rev-parse` prints"));
        }
        let tree = match &origin.repository {
            Some(url) => remote_cache::fetch(url, Some(revision.name()), self.is_offline())?,
            None => self.local_tree(revision)?,
        };
        let renderer = Renderer::new(Arc::new(tree), self.renderer.options().clone());
        Ok(Arc::clone(pinned().entry(origin.clone()).or_insert(Arc::new(renderer))))
    }

    fn local_tree(&self, revision: &Revision) -> Result<CommitTree> {
        let name = revision.name();
        // The engine sees the remote's branch, so that one comes first.
        let (places, fetch) = match revision {
            Revision::Branch(_) => (
                &["refs/remotes/origin/", "refs/heads/"][..],
                format!("{name}:refs/remotes/origin/{name}"),
            ),
            Revision::Tag(_) => (&["refs/tags/"][..], format!("refs/tags/{name}:refs/tags/{name}")),
            Revision::Commit(_) => (&[""][..], name.to_owned()),
        };
        let is_ref = !name.contains(['~', '^', ':', '{', ' ']);
        let found = self.repo.as_ref().filter(|_| is_ref).and_then(|repo| {
            Some((repo, places.iter().find_map(|place| repo.commit(&format!("{place}{name}")))?))
        });
        let (repo, commit) = found.ok_or_else(|| {
            let fetch = shlex::try_quote(&fetch).unwrap_or_default();
            Diagnostic::error(format!("this clone has no {revision}"))
                .fix(format!("correct the name, or run `git fetch origin {fetch}`"))
        })?;
        repo.ensure_files(commit, None, self.is_offline())?;
        repo.tree(commit)
    }

    /// Returns the warnings about the kustomize program, from whichever renderer ran it.
    pub fn notices(&self) -> Vec<Diagnostic> {
        let pinned = self.pinned.lock().unwrap_or_else(PoisonError::into_inner);
        let mut notices =
            pinned.values().chain([&self.renderer]).map(|renderer| renderer.notices());
        notices.find(|notices| !notices.is_empty()).unwrap_or_default()
    }
}
