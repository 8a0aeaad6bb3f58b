//! Reads from the cluster whether a step has taken effect.

use rayon::prelude::*;
use serde_json::Value;

use super::leftovers;
use super::live::{Homes, Live, Wait};
use crate::cluster::{Cluster, Resource};
use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Object, ObjectId};
use crate::lock::LockedEnvironment;
use crate::lock::handover::{
    APPLICATION, APPLICATION_SET, EngineObject, Handover, KUSTOMIZATION, Step,
};
use crate::stack::Unit;

/// What the cluster looks like once a step is live.
#[derive(Default)]
pub struct Expected {
    disarmed: Vec<EngineObject>,
    may_be_absent: bool,
    adopted: Vec<EngineObject>,
    homes: Homes,
    pub(super) gone: Vec<EngineObject>,
    /// No controller reports on a plain apply, so the workloads themselves have to show it.
    pub needs_workloads: bool,
}

impl Expected {
    /// `new` are the engine's objects for `entry`, the root first.
    pub fn at(
        handover: &Handover,
        entry: &LockedEnvironment,
        new: &[EngineObject],
        homes: Homes,
    ) -> Self {
        let owners = |objects: &[EngineObject], root: &str| {
            let is_owner = |object: &&EngineObject| match object.kind {
                KUSTOMIZATION | APPLICATION => object.name != root,
                kind => kind == APPLICATION_SET,
            };
            objects.iter().filter(is_owner).cloned().collect()
        };
        let mut expected = Self { may_be_absent: handover.is_abort, homes, ..Self::default() };
        if handover.step == Step::Disarm {
            expected.disarmed = owners(&handover.objects, &handover.from.root_name);
        }
        if handover.has_new_files() {
            expected.adopted = owners(new, &entry.root_name);
            expected.needs_workloads =
                entry.engine == EngineKind::Plain && handover.step == Step::Adopt;
        }
        if !handover.keeps_old_files() {
            let stays = |old: &EngineObject| handover.has_new_files() && new.contains(old);
            expected.gone = handover.objects.iter().filter(|old| !stays(old)).cloned().collect();
        }
        expected
    }

    /// What is not yet so. Asks Argo CD for a sync where nothing else would bring it about.
    pub fn waits(&self, cluster: &Cluster) -> Result<Vec<Wait>> {
        let live = read(cluster, self.disarmed.iter().chain(&self.adopted).chain(&self.gone))?;
        let mut waits = live.until_disarmed(&self.disarmed, self.may_be_absent);
        if !self.adopted.is_empty() {
            waits.extend(live.until_adopted(&self.adopted, &self.homes));
        }
        waits.extend(live.until_gone(&self.gone, &self.adopted));
        for (object, patch) in waits.iter().filter_map(|wait| wait.nudge.as_ref()) {
            let Some(resource) = resource_of(cluster, object)? else { continue };
            cluster.patch(&resource, &object.namespace, &object.name, patch).map_err(
                |failure| {
                    Diagnostic::error(format!("cannot ask {object} to sync: {failure}"))
                        .fix(format!("have someone run `argocd app sync {}`", object.name))
                },
            )?;
        }
        Ok(waits)
    }

    /// The objects that a plain apply has not reached.
    pub fn unapplied(
        cluster: &Cluster,
        environment: &Environment,
        units: &[Unit],
    ) -> Result<Vec<Wait>> {
        // `apply` does not send an object that is right already, so only its inventory shows that
        // it has run. Someone who applies the files with kubectl may not be allowed to read that.
        let installed = std::sync::LazyLock::new(|| {
            crate::apply::installed_units(cluster, &environment.name).unwrap_or_default()
        });
        let wait = |(unit, object): (&Unit, &Object)| {
            let live = workload(cluster, environment, object)?;
            let is_applied = live.is_some_and(|(_, live)| {
                unit.is_once()
                    || leftovers::is_managed_by(&live, EngineKind::Plain)
                    || installed.contains(&unit.name)
            });
            Ok((!is_applied).then(|| Wait::new(object.id(), "has not been applied")))
        };
        let objects: Vec<_> =
            units.iter().flat_map(|u| u.objects.iter().map(move |o| (u, o))).collect();
        let waits: Result<Vec<_>> = objects.into_par_iter().map(wait).collect();
        Ok(waits?.into_iter().flatten().collect())
    }
}

/// Whether `engine` deploys to another cluster than the one that it runs on.
pub fn is_remote(environment: &Environment, engine: EngineKind) -> bool {
    let settings = &environment.settings;
    let destination = &settings.argo.destination;
    let is_other = |value: &Option<String>, own| value.as_ref().is_some_and(|value| value != own);
    match engine {
        EngineKind::Flux => settings.flux.kube_config_secret.is_some(),
        _ if engine.is_argo() => {
            is_other(&destination.name, "in-cluster")
                || is_other(&destination.server, "https://kubernetes.default.svc")
        }
        _ => false,
    }
}

/// Every object of these objects' kinds in their namespaces, and a set's Applications.
fn read<'a>(cluster: &Cluster, objects: impl Iterator<Item = &'a EngineObject>) -> Result<Live> {
    let mut lists = Vec::new();
    for object in objects {
        let generated = (object.kind == APPLICATION_SET).then_some(APPLICATION);
        for kind in generated.into_iter().chain([object.kind]) {
            let list =
                EngineObject { kind, namespace: object.namespace.clone(), name: String::new() };
            if !lists.contains(&list) {
                lists.push(list);
            }
        }
    }
    let mut live = Live::default();
    for list in lists {
        let Some(resource) = resource_of(cluster, &list)? else { continue };
        let found = cluster.list(&resource, &list.namespace, "")?.into_iter();
        live.0.extend(found.filter_map(|object| Some((EngineObject::of(&object)?, object))));
    }
    Ok(live)
}

pub(super) fn resource_of(cluster: &Cluster, object: &EngineObject) -> Result<Option<Resource>> {
    Ok(cluster.preferred_resource(object.kind.group, object.kind.name)?)
}

/// One of the stack's objects as the cluster has it.
pub(super) fn workload(
    cluster: &Cluster,
    environment: &Environment,
    object: &Object,
) -> Result<Option<(Resource, Value)>> {
    let Some(resource) = cluster.resource(object.api_version(), object.kind())? else {
        return Ok(None);
    };
    let ObjectId { namespace, name, .. } = object.id();
    let default = environment.settings.argo.destination.namespace.as_deref().unwrap_or("default");
    let namespace = if namespace.is_empty() { default } else { &namespace };
    Ok(cluster.get(&resource, namespace, &name)?.map(|live| (resource, live)))
}
