//! Paths as a kustomization writes them.

use std::sync::Arc;

use super::{File, Folder, View};
use crate::diagnostic::{Diagnostic, Location, Result};
use crate::tree::{Item, RepoPath, Tree, near_miss};
use crate::yaml::Node;

/// A kustomization, and the repository in which its paths are looked up.
#[derive(Clone)]
pub struct Place<'a> {
    pub view: View<'a>,
    pub folder: Arc<Folder>,
}

/// What a path leads to, after any links.
#[derive(Clone)]
pub enum Target {
    File(Arc<File>),
    Folder(RepoPath),
    Missing,
}

/// The result of looking up a path.
#[derive(Clone)]
pub struct Found {
    pub target: Target,
    /// The path as written, if a link is on the way.
    pub link: Option<RepoPath>,
}

impl Place<'_> {
    /// Returns the kustomization's fields.
    pub fn fields(&self) -> &Node {
        &self.folder.kustomization.fields
    }

    /// Returns where one of the kustomization's nodes is written.
    pub fn locate(&self, node: &Node) -> Location {
        self.folder.kustomization.locate(node)
    }

    /// Looks up a path as the kustomization writes it. Fails only for a path that leaves the
    /// repository.
    pub fn find(&self, text: &str) -> Result<Found> {
        let here = &self.folder.path;
        let is_shared = self.view.extra.is_empty()
            || !here.join(text).is_some_and(|path| self.view.overlays(&path));
        if is_shared && let Some(found) = self.folder.found.get(text) {
            return Ok(found);
        }
        let path = here.join(text).ok_or_else(|| {
            Diagnostic::error(format!("`{text}` is outside the repository"))
                .fix("use a relative path that stays inside it, or a remote base")
        })?;
        let known = here.ancestors().find(|above| path.is_within(above)).unwrap_or_default();
        let found = match self.view.resolve_below(&known, &path)? {
            None => Found { target: Target::Missing, link: None },
            Some((real, item)) => Found {
                link: (real != path).then_some(path),
                target: match item {
                    Item::File => Target::File(File::new(real)),
                    _ => Target::Folder(real),
                },
            },
        };
        Ok(if is_shared { self.folder.found.keep(text.into(), found) } else { found })
    }

    /// Returns the error for a path that leads nowhere.
    pub fn missing(&self, text: &str) -> Diagnostic {
        let path = self.folder.path.join(text).unwrap_or_default();
        let near_miss = near_miss(&self.view, &path);
        let message = match &self.view.repository.remote {
            Some((url, reference)) => format!("`{url}` has no `{path}` at `{reference}`"),
            None => format!("`{path}` does not exist"),
        };
        Diagnostic::error(message)
            .fix(near_miss.as_deref().unwrap_or("correct the path, or remove the entry"))
    }
}
