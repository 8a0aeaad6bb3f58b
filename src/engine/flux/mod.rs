//! Flux: a source, and a Kustomization per unit that waits for the units it depends on.
//!
//! Paths in comments are in fluxcd/kustomize-controller 1.9, or in fluxcd/pkg where they say so.

mod adopt;
mod artifact;
mod chart;
mod checks;
pub mod envsubst;
mod fate;
mod fleet;
pub(super) mod follow;
mod generator;
mod live;
mod native;
mod read;
pub(super) mod release;
mod resource_set;
mod settings;
pub(super) mod sources;
mod substitution;
pub(super) mod values;
mod write;

use serde_json::Value as Json;

use super::follow::{Followed, Site};
use super::native::ChartController;
use super::rule::Rule;
use super::{
    ApplyMode, Context, Controller, Deployment, Engine, Facts, Folders, HandWrittenSet, Output,
    Posture, ReadContext, Wait,
};
use crate::config::{Environment, Fields};
use crate::diagnostic::{Result, Severity};
use crate::graph::Target;
use crate::k8s::Object;
use crate::lock::handover::EngineObject;
use crate::model::{Deployer, Event, Fate, OwnerIndex, SyncPolicy, Unit};
use crate::tree::RepoPath;

/// The per-object switch against pruning and deletion.
const PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
/// The per-object switch for how an object is applied.
const SSA: &str = "kustomize.toolkit.fluxcd.io/ssa";
/// Our own mark for the folder of this repository that a path in an artifact stands for.
const FOLDER: &str = "stackbridge/folder";

pub struct Flux;

impl Engine for Flux {
    fn facts(&self) -> &'static Facts {
        &Facts {
            field_managers: &["kustomize-controller"],
            edits_after_build: true,
            unreadable_files: &["flux-symlink", "flux-excluded-file", "flux-submodule"],
            sync_settings: &["wait", "force", "ignoreFields"],
            without_namespace: (Severity::Error, "Flux refuses the whole unit"),
            decryption_fix: Some("set `flux.sops` for the environment"),
            own_revision: Some("Flux orders updates only between units that share a source"),
            ..Facts::USUAL
        }
    }

    fn write(&self, deployment: &Deployment) -> Result<Output> {
        write::files(deployment)
    }

    fn declare(&self, context: &Context, unit: &Unit) -> Deployer {
        let (source, kustomization) = write::unordered(context, unit);
        let sources = ReadContext { sources: &[&source], is_tag: &|_| false };
        let mut deployer = context.declared(unit, read::kustomization(&kustomization, &sources));
        fleet::widen(context.environment, &mut deployer);
        deployer
    }

    fn fate(&self, policy: &SyncPolicy, live: &Object, event: Event) -> Fate {
        fate::of(policy, live, event)
    }

    fn apply_mode(&self, policy: &SyncPolicy, object: &Object) -> Option<ApplyMode> {
        fate::apply_mode(policy, object)
    }

    fn keep_marks(&self, _: &Object) -> Vec<(&'static str, String)> {
        vec![(PRUNE, "disabled".to_owned())]
    }

    fn rules(&self) -> &'static [(&'static str, Rule)] {
        &[
            ("helm-chart", Rule::PerUnit(checks::helm_charts)),
            ("flux-symlink", Rule::PerUnit(artifact::symlinks)),
            ("flux-excluded-file", Rule::Once(artifact::excluded_files)),
            ("flux-submodule", Rule::Once(checks::unfetched_submodules)),
            ("flux-credentials", Rule::Once(checks::ssh_without_key)),
            ("flux-substitution", Rule::Once(substitution::unintended)),
            ("flux-variables", Rule::Once(substitution::unusable)),
            ("flux-pod-account", Rule::PerUnit(checks::pods_with_own_account)),
        ]
    }

    fn waits_for_claims(&self, _: &Environment) -> bool {
        true
    }

    fn provides(&self, environment: &Environment, target: &Target) -> bool {
        let settings = &environment.settings.flux;
        match target {
            Target::Kind { group, .. } => group.ends_with(".toolkit.fluxcd.io"),
            Target::Object(id) => {
                id.kind == "GitRepository"
                    && id.namespace == settings.namespace
                    && [write::branch_source(environment), "flux-system"].contains(&&*id.name)
            }
        }
    }

    fn controller(&self) -> Option<&dyn Controller> {
        Some(self)
    }
}

impl Controller for Flux {
    fn groups(&self) -> &'static [&'static str] {
        &["kustomize.toolkit.fluxcd.io", "source.toolkit.fluxcd.io"]
    }

    fn read(&self, object: &Json, context: &ReadContext) -> Vec<Deployer> {
        Vec::from_iter(read::kustomization(object, context))
    }

    fn keep_advice(&self, policy: &SyncPolicy) -> String {
        fate::keep_advice(policy)
    }

    fn is_deployer(&self, object: &Object) -> bool {
        follow::is_deployer(object)
    }

    fn is_release(&self, object: &Object) -> bool {
        release::is_release(object)
    }

    fn follow(&self, object: &Object, site: &dyn Site) -> Followed {
        follow::object(object, site)
    }

    fn branch(&self, object: &Object, site: &dyn Site, applies_entry: bool) -> Option<String> {
        follow::branch(applies_entry.then_some(object), site)
    }

    fn adopt(
        &self,
        object: &Object,
        context: &ReadContext,
        home: &RepoPath,
    ) -> Option<HandWrittenSet> {
        adopt::kustomization(object, context, home)
    }

    fn take_settings(&self, object: &mut Json, folders: Folders) -> Fields {
        settings::take_settings(object, folders)
    }

    fn environment_settings(&self, object: &Json) -> Json {
        settings::environment_settings(object)
    }

    fn cluster(&self, object: &Json) -> Json {
        settings::cluster(object)
    }

    fn scans_kustomizations(&self) -> bool {
        true
    }

    fn charts(&self) -> &dyn ChartController {
        self
    }

    fn canonical(&self, object: &Json) -> Json {
        settings::canonical(object)
    }

    fn wanted(&self, object: &Json, folder: &RepoPath) -> Json {
        settings::wanted(object, folder)
    }

    fn own_fields(&self) -> &'static [&'static str] {
        settings::OWN_FIELDS
    }

    fn particular_fields(&self) -> &'static [&'static str] {
        settings::PARTICULAR_FIELDS
    }

    fn shared_settings(&self) -> &'static [(&'static str, &'static str)] {
        adopt::SHARED_SETTINGS
    }

    fn settle_revisions(&self, environment: &mut Json, has_pinned_unit: bool) {
        adopt::settle_revisions(environment, has_pinned_unit);
    }

    fn skips(&self, manifest: &Object) -> bool {
        fate::is_skipped(manifest)
    }

    fn set_posture(&self, object: &mut Json, posture: Posture) {
        live::set_posture(object, posture);
    }

    fn armed(&self, _: &EngineObject, live: &Json) -> Option<String> {
        live::armed(live)
    }

    fn unadopted(&self, id: &EngineObject, live: &Json, owners: &OwnerIndex) -> Option<Wait> {
        live::unadopted(live, owners).map(|reason| Wait::new(id, reason))
    }

    fn marked_owner(&self, live: &Json, _: &Environment) -> Option<EngineObject> {
        live::marked_owner(live)
    }

    fn unmark(&self) -> Json {
        live::unmark()
    }
}
