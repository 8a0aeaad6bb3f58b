//! An object while it is being built.

use std::sync::{Arc, OnceLock};

use compact_str::CompactString;

use super::ResId;
use crate::diagnostic::Location;
use crate::k8s::ChartOrigin;
use crate::kustomize::builtin::edit;
use crate::kustomize::builtin::error::{BuildError, Result};
use crate::yaml::Node;

/// Stands in for the annotations in which kustomize keeps the history.
const HISTORY_ANNOTATION: &str = "internal.config.kubernetes.io/history";

/// An object while it is being built.
#[derive(Clone)]
pub struct Resource {
    pub node: Node,
    /// Read from `node` after each change.
    pub id: ResId,
    pub origin: Location,
    pub chart: Option<Arc<ChartOrigin>>,
    pub history: History,
    /// The vars that read this object.
    pub vars: Vec<CompactString>,
    /// The highest number that [`edit::twins`] in this object have.
    pub last_twin: u16,
    pub printed: Printed,
}

/// The object as kustomize prints it, which a unit's build works out and the stack's build reuses.
#[derive(Default)]
pub struct Printed(pub OnceLock<Node>);

/// A resource is copied in order to change it, so the copy starts with nothing.
impl Clone for Printed {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// What has been done to an object's identity.
#[derive(Clone, Default)]
pub struct History {
    /// Oldest first.
    previous_ids: Vec<PreviousId>,
    pub prefixes: Vec<CompactString>,
    pub suffixes: Vec<CompactString>,
    pub is_generated: bool,
    pub needs_hash: bool,
    /// Whether `helmCharts` made it, so that `namespace` leaves it alone.
    pub is_from_helm: bool,
}

#[derive(Clone)]
struct PreviousId {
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
        let id = ResId::of(&node);
        Self {
            id,
            node,
            origin,
            chart: None,
            history: History::default(),
            vars: Vec::new(),
            last_twin: 0,
            printed: Printed::default(),
        }
    }

    /// Records the present identity. Call it before a change that may rename or move the object.
    pub fn remember_id(&mut self) {
        let Alias { kind, name, scope } = self.current();
        let previous = PreviousId { kind: kind.into(), name: name.into(), scope: scope.into() };
        self.history.previous_ids.reserve_exact(1);
        self.history.previous_ids.push(previous);
    }

    /// Returns the present identity.
    pub fn current(&self) -> Alias<'_> {
        Alias { kind: &self.id.gvk.kind, name: &self.id.name, scope: self.id.scope() }
    }

    /// Returns the former identities, oldest first.
    pub fn previous_ids(&self) -> impl Iterator<Item = Alias<'_>> {
        self.history.previous_ids.iter().map(|PreviousId { kind, name, scope }| Alias {
            kind,
            name,
            scope,
        })
    }

    /// Returns the former identities, and then the present one.
    pub fn aliases(&self) -> impl Iterator<Item = Alias<'_>> {
        self.previous_ids().chain([self.current()])
    }

    /// Like `aliases`, but the present namespace is as written, even if that is none.
    pub fn written_aliases(&self) -> impl Iterator<Item = Alias<'_>> {
        self.previous_ids().chain([Alias { scope: &self.id.namespace, ..self.current() }])
    }

    /// Returns the first identity that the object had.
    pub fn original(&self) -> Alias<'_> {
        self.previous_ids().next().unwrap_or_else(|| self.current())
    }

    /// Brings all that is derived from `node` up to date.
    pub fn refresh(&mut self) -> Result<()> {
        if self.last_twin != 0
            && let Some(aligned) = edit::twins::align(&self.node)?
        {
            self.node = aligned;
        }
        self.id = ResId::of(&self.node);
        self.printed = Printed::default();
        Ok(())
    }

    /// Runs `change` on the node as kustomize has it, with the history among its annotations. So
    /// `annotations` exists even if the user wrote none, and replacing it loses the history.
    pub fn with_history_exposed(
        &mut self,
        change: impl FnOnce(&mut Node) -> Result<()>,
    ) -> Result<()> {
        let History { previous_ids, is_generated, is_from_helm, .. } = &self.history;
        if previous_ids.is_empty() && !is_generated && !is_from_helm {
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
    pub fn explain(&self, error: BuildError) -> BuildError {
        error.note(format!("in {}, written at {}", self.id, self.origin))
    }
}
