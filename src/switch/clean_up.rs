//! Clears an engine's field managers and tracking marks from the stack's live objects.

use backon::{BlockingRetryable, ConstantBuilder};
use rayon::prelude::*;
use serde_json::Value;

use super::leftovers;
use super::observe::{resource_of, workload};
use crate::cluster::{Cluster, Failure, Resource};
use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::native::ChartController;
use crate::engine::{self, CONTROLLERS};
use crate::k8s::Object;
use crate::k8s::json::text;
use crate::lock::handover::EngineObject;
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

/// What has applied an object: an engine's deployer, or a controller as the installer of a chart.
#[derive(Clone, Copy)]
enum Applier {
    Deployer(EngineKind),
    Installer(&'static dyn ChartController),
}

impl Applier {
    fn managers(self) -> &'static [&'static str] {
        match self {
            Self::Deployer(kind) => leftovers::managers(kind),
            Self::Installer(controller) => controller.field_managers(),
        }
    }

    /// Returns its object that a live workload's marks name, and the patch that removes them.
    fn marks(
        self,
        live: &Value,
        wanted: &Object,
        environment: &Environment,
    ) -> Option<(EngineObject, Value)> {
        match self {
            Self::Deployer(kind) => {
                let controller = engine::of(kind).controller()?;
                Some((controller.marked_owner(live, environment)?, controller.unmark()))
            }
            Self::Installer(controller) => controller.marks(live, wanted, environment),
        }
    }
}

impl CleanUp<'_> {
    /// Cleans the objects of the stack's `units`, and those of the `charts` that they install. Returns how
    /// many changed. It is safe to repeat.
    pub fn run(&self, units: &[Unit], charts: &[Unit]) -> Result<usize> {
        let own = Applier::Deployer(self.environment.engine);
        let mut objects: Vec<_> = objects_of(units).map(|object| (object, own)).collect();
        for chart in charts {
            let Some(controller) = engine::of(chart.deployer.engine).controller() else { continue };
            let installed = chart.objects.iter().filter(|object| !object.is_helm_hook());
            objects
                .extend(installed.map(|object| (object, Applier::Installer(controller.charts()))));
        }
        let changed: Vec<_> =
            objects.into_par_iter().map(|(object, new)| self.clean(object, new)).collect();
        Ok(Diagnostic::collect(changed)?.into_iter().filter(|changed| *changed).count())
    }

    /// Clears what each applier but the `new` one may have left on the object.
    fn clean(&self, object: &Object, new: Applier) -> Result<bool> {
        let installers = CONTROLLERS.iter().filter(|_| object.chart.is_some());
        let installers = installers.map(|controller| Applier::Installer(controller.charts()));
        let mut is_changed = false;
        for old in installers.chain([Applier::Deployer(self.old)]) {
            if old.managers() == new.managers() {
                continue;
            }
            let at_once =
                ConstantBuilder::new().with_delay(Default::default()).with_max_times(MAX_RETRIES);
            let attempt = (|| self.attempt(object, old, new)).retry(at_once);
            is_changed |= attempt
                .when(|failure| failure.status == CONFLICT)
                .call()
                .unwrap_or_else(|failure| {
                    Err(Diagnostic::error(format!("cannot clean up {}: {failure}", object.id()))
                        .fix("run the command again, as someone who may patch the stack's objects"))
                })?;
        }
        Ok(is_changed)
    }

    /// Reads the object and patches it. The outer error is the patch's, which may be tried again.
    fn attempt(
        &self,
        object: &Object,
        old: Applier,
        new: Applier,
    ) -> Result<Result<bool>, Failure> {
        match self.plan(object, old, new) {
            Ok(Some((resource, namespace, patch))) => {
                self.cluster.patch(&resource, &namespace, object.name(), &patch).map(|_| Ok(true))
            }
            nothing_to_do => Ok(nothing_to_do.map(|_| false)),
        }
    }

    /// Returns where the live object is and the patch for it, if it needs one.
    fn plan(
        &self,
        object: &Object,
        old: Applier,
        new: Applier,
    ) -> Result<Option<(Resource, String, Value)>> {
        let Some((resource, live)) = workload(self.cluster, object)? else { return Ok(None) };
        let (owner, unmark) = old.marks(&live, object, self.environment).unzip();
        let Some(patch) = leftovers::patch(&live, old.managers(), new.managers(), unmark) else {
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
