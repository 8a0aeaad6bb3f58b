//! Clears an engine's field managers and tracking marks from the stack's live objects.

use backon::{BlockingRetryable, ConstantBuilder};
use rayon::prelude::*;
use serde_json::Value;

use super::leftovers;
use super::observe::{resource_of, workload};
use crate::cluster::{Cluster, Failure, Resource};
use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine;
use crate::k8s::Object;
use crate::k8s::json::text;
use crate::model::{Unit, objects_of};

/// A controller may write to the object between our read and our patch.
const MAX_RETRIES: usize = 4;
const CONFLICT: Option<u16> = Some(409);

/// One environment's objects on a cluster, and the engine that had them.
pub struct CleanUp<'a> {
    pub cluster: &'a Cluster,
    pub environment: &'a Environment,
    pub old: EngineKind,
}

impl CleanUp<'_> {
    /// Cleans each of the units' objects, and returns how many changed. It is safe to repeat.
    pub fn run(&self, units: &[Unit]) -> Result<usize> {
        let objects: Vec<_> = objects_of(units).collect();
        let changed: Vec<_> = objects.into_par_iter().map(|object| self.clean(object)).collect();
        Ok(Diagnostic::collect(changed)?.into_iter().filter(|changed| *changed).count())
    }

    fn clean(&self, object: &Object) -> Result<bool> {
        let at_once =
            ConstantBuilder::new().with_delay(Default::default()).with_max_times(MAX_RETRIES);
        let attempt = (|| self.attempt(object)).retry(at_once);
        attempt.when(|failure| failure.status == CONFLICT).call().unwrap_or_else(|failure| {
            Err(Diagnostic::error(format!("cannot clean up {}: {failure}", object.id()))
                .fix("run the command again, as someone who may patch the stack's objects"))
        })
    }

    /// Reads the object and patches it. The outer error is the patch's, which may be tried again.
    fn attempt(&self, object: &Object) -> Result<Result<bool>, Failure> {
        match self.plan(object) {
            Ok(Some((resource, namespace, patch))) => {
                self.cluster.patch(&resource, &namespace, object.name(), &patch).map(|_| Ok(true))
            }
            nothing_to_do => Ok(nothing_to_do.map(|_| false)),
        }
    }

    /// Returns where the live object is and the patch for it, if it needs one.
    fn plan(&self, object: &Object) -> Result<Option<(Resource, String, Value)>> {
        let Some((resource, live)) = workload(self.cluster, object)? else { return Ok(None) };
        let controller = engine::of(self.old).controller();
        let owner = controller.and_then(|c| c.marked_owner(&live, self.environment));
        let unmark = owner.as_ref().and(controller).map(|controller| controller.unmark());
        let Some(patch) = leftovers::patch(&live, self.old, self.environment.engine, unmark) else {
            return Ok(None);
        };
        // The old engine may still apply the object for someone else, as with a shared Namespace.
        if let Some(owner) = owner
            && let Some(kind) = resource_of(self.cluster, &owner)?
            && self.cluster.get(&kind, &owner.namespace, &owner.name)?.is_some()
        {
            return Ok(None);
        }
        Ok(Some((resource, text(&live["metadata"]["namespace"]).to_owned(), patch)))
    }
}
