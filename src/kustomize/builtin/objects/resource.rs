//! An object while it is being built.

use compact_str::CompactString;

use super::Id;
use crate::diagnostic::Location;
use crate::kustomize::builtin::edit;
use crate::kustomize::builtin::stop::{Outcome, Stop};
use crate::yaml::Node;

/// Stands in for the annotations in which kustomize keeps the history.
const HISTORY_ANNOTATION: &str = "internal.config.kubernetes.io/history";

/// An object while it is being built.
#[derive(Clone)]
pub struct Resource {
    pub node: Node,
    /// Read from `node` after each change.
    pub id: Id,
    pub origin: Location,
    pub history: History,
    /// The vars that read this object.
    pub vars: Vec<CompactString>,
    /// The highest number that [`edit::twins`] in this object have.
    pub last_twin: u16,
}

/// What has been done to an object's identity.
#[derive(Clone, Default)]
pub struct History {
    /// Oldest first.
    formers: Vec<Former>,
    pub prefixes: Vec<CompactString>,
    pub suffixes: Vec<CompactString>,
    pub is_generated: bool,
    pub needs_hash: bool,
}

#[derive(Clone)]
struct Former {
    kind: CompactString,
    name: CompactString,
    scope: CompactString,
}

/// A present or former identity. The group and version are always the present ones.
#[derive(Clone, Copy)]
pub struct Alias<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    pub scope: &'a str,
}

impl Resource {
    /// Creates an object with no history.
    pub fn new(node: Node, origin: Location) -> Self {
        let id = Id::of(&node);
        Self { id, node, origin, history: History::default(), vars: Vec::new(), last_twin: 0 }
    }

    /// Records the present identity. Call it before a change that may rename or move the object.
    pub fn remember_id(&mut self) {
        let Alias { kind, name, scope } = self.current();
        let former = Former { kind: kind.into(), name: name.into(), scope: scope.into() };
        self.history.formers.reserve_exact(1);
        self.history.formers.push(former);
    }

    /// Returns the present identity.
    pub fn current(&self) -> Alias<'_> {
        Alias { kind: &self.id.gvk.kind, name: &self.id.name, scope: self.id.scope() }
    }

    /// Returns the former identities, oldest first.
    pub fn formers(&self) -> impl Iterator<Item = Alias<'_>> {
        self.history.formers.iter().map(|Former { kind, name, scope }| Alias { kind, name, scope })
    }

    /// Returns the former identities, and then the present one.
    pub fn aliases(&self) -> impl Iterator<Item = Alias<'_>> {
        self.formers().chain([self.current()])
    }

    /// Like `aliases`, but the present namespace is as written, even if that is none.
    pub fn written_aliases(&self) -> impl Iterator<Item = Alias<'_>> {
        self.formers().chain([Alias { scope: &self.id.namespace, ..self.current() }])
    }

    /// Returns the first identity that the object had.
    pub fn original(&self) -> Alias<'_> {
        self.formers().next().unwrap_or_else(|| self.current())
    }

    /// Brings `id` and the twins up to date with `node`.
    pub fn refresh(&mut self) -> Outcome<()> {
        if self.last_twin != 0
            && let Some(aligned) = edit::twins::align(&self.node)?
        {
            self.node = aligned;
        }
        self.id = Id::of(&self.node);
        Ok(())
    }

    /// Runs `change` on the node as kustomize has it, with the history among its annotations. So
    /// `annotations` exists even if the user wrote none, and replacing it loses the history.
    pub fn with_history_exposed(
        &mut self,
        change: impl FnOnce(&mut Node) -> Outcome<()>,
    ) -> Outcome<()> {
        if self.history.formers.is_empty() && !self.history.is_generated {
            return change(&mut self.node);
        }
        let metadata = edit::metadata_mut(&mut self.node)?;
        if metadata.get("annotations").is_some_and(edit::is_empty) {
            metadata.remove("annotations");
        }
        edit::child_map(metadata, "annotations")?.insert(HISTORY_ANNOTATION, "");
        change(&mut self.node)?;
        if self.node["metadata"]["annotations"].get(HISTORY_ANNOTATION).is_none() {
            self.history = History::default();
            return Ok(());
        }
        let metadata = edit::metadata_mut(&mut self.node)?;
        edit::child_map(metadata, "annotations")?.remove(HISTORY_ANNOTATION);
        Ok(())
    }

    /// Says which object a failure is about.
    pub fn explain(&self, stop: Stop) -> Stop {
        stop.note(format!("in {}, written at {}", self.id, self.origin))
    }
}
