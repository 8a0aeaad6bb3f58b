//! Argo CD: an Application per unit, under a root Application or from one ApplicationSet.
//!
//! Paths in comments are in argoproj/argo-cd 3.5.

mod adopt;
mod application_set;
mod chart;
mod checks;
pub(super) mod directory;
pub(super) mod expand;
mod fate;
mod fleet;
mod follow;
mod follow_set;
mod ignored;
mod live;
mod native;
mod paths;
mod read;
mod settings;
mod stack;
mod write;

use serde_json::Value as Json;

use super::follow::{Followed, Site};
use super::native::ChartController;
use super::rule::Rule;
use super::{
    ApplyMode, Context, Controller, Deployment, Engine, Facts, Folders, HandWrittenSet, Output,
    Posture, ReadContext, Shortfall, Wait,
};
use crate::config::{Environment, Fields, Revision};
use crate::diagnostic::Result;
use crate::graph::Target;
use crate::k8s::Object;
use crate::lock::handover::{APPLICATION, EngineObject};
use crate::model::{Deployer, Event, Fate, OwnerIndex, SyncPolicy, Unit};
use crate::tree::RepoPath;
use write::Derived;

/// With this finalizer, deleting an Application deletes its objects. It has longer forms too.
const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";

/// The two ways to have Argo CD deploy a stack.
#[derive(PartialEq)]
pub enum Argo {
    AppOfApps,
    ApplicationSet,
}

impl Argo {
    /// Whether a later wave waits for an earlier one.
    fn waits_for_waves(&self, environment: &Environment) -> bool {
        *self == Self::AppOfApps || application_set::is_rolling(environment)
    }
}

impl Engine for Argo {
    fn facts(&self) -> &'static Facts {
        &Facts {
            field_managers: &["argocd-controller"],
            tracks_leftovers: true,
            runs_plugins: true,
            has_default_namespace: true,
            runs_hooks: true,
            sync_settings: &["serverSideApply", "ignoreFields"],
            ..Facts::USUAL
        }
    }

    fn write(&self, deployment: &Deployment) -> Result<Output> {
        let mut output = stack::write(deployment)?;
        let environment = deployment.context.environment;
        let has_children =
            *self == Self::AppOfApps || native::charts_of(deployment.units).next().is_some();
        if has_children && !environment.is_rootless() {
            stack::add_health_check(&deployment.context, &mut output)?;
        }
        Ok(output)
    }

    fn declare(&self, context: &Context, unit: &Unit) -> Deployer {
        let mut object = write::application(context, unit, &Derived::default());
        if let Some(name) = context.environment.set_of(&unit.settings) {
            object = application_set::set(context, name, vec![object], &[]);
        }
        let tag = |name: &str| match &unit.origin.revision {
            Some(own) if own.name() == name => matches!(own, Revision::Tag(_)),
            _ => name != context.branch && context.repo.is_some_and(|repo| repo.has_tag(name)),
        };
        let read = read::deployers(&object, &ReadContext { sources: &[], is_tag: &tag }).pop();
        context.declared(unit, read)
    }

    fn fate(&self, policy: &SyncPolicy, live: &Object, event: Event) -> Fate {
        fate::of(policy, live, event)
    }

    fn apply_mode(&self, policy: &SyncPolicy, object: &Object) -> Option<ApplyMode> {
        fate::apply_mode(policy, object)
    }

    fn keep_marks(&self, object: &Object) -> Vec<(&'static str, String)> {
        fate::keep_marks(object)
    }

    fn rules(&self) -> &'static [(&'static str, Rule)] {
        &[
            ("helm-chart", Rule::PerUnit(checks::helm_charts)),
            ("helm-hook", Rule::PerObject(checks::helm_hook)),
            ("argo-load-restrictor", Rule::Once(checks::outside_files)),
            ("argo-excluded-kind", Rule::Once(checks::excluded_kinds)),
            ("argo-symlink", Rule::Once(checks::leaving_links)),
            ("argo-revision", Rule::Once(checks::branches_read_as_ranges)),
            ("argo-default-project", Rule::Once(checks::default_project)),
        ]
    }

    fn shortfall(&self, environment: &Environment, unit: &Unit) -> Option<Shortfall> {
        if unit.is_once() {
            let behaviour = "Argo CD is told to ignore all but metadata, and never to prune";
            return Some(Shortfall::note("lifecycle", behaviour));
        }
        let is_rolling = *self == Self::ApplicationSet && self.waits_for_waves(environment);
        (is_rolling && !unit.prunes()).then_some(Shortfall::note(
            "prune",
            "an object that leaves the unit keeps it out of sync, which holds back later waves \
             until someone deletes the object",
        ))
    }

    fn waits_for_claims(&self, environment: &Environment) -> bool {
        self.waits_for_waves(environment)
    }

    /// RollingSync judges a changed Application by its status from before the change, and so takes it
    /// for synced (applicationset/progressivesync/progressive_sync.go).
    fn may_miss_own_changes(&self, environment: &Environment) -> bool {
        *self == Self::ApplicationSet && application_set::is_rolling(environment)
    }

    fn provides(&self, _: &Environment, target: &Target) -> bool {
        matches!(target, Target::Kind { group, kind } if group == "argoproj.io" && kind.starts_with("App"))
    }

    fn override_files(&self, deployer: &Deployer) -> Vec<RepoPath> {
        follow::override_files(&deployer.source.path, &deployer.id.name).into()
    }

    fn controller(&self) -> Option<&dyn Controller> {
        Some(self)
    }
}

impl Controller for Argo {
    fn groups(&self) -> &'static [&'static str] {
        &["argoproj.io"]
    }

    fn read(&self, object: &Json, context: &ReadContext) -> Vec<Deployer> {
        read::deployers(object, context)
    }

    fn keep_advice(&self, policy: &SyncPolicy) -> String {
        fate::keep_advice(policy)
    }

    fn is_deployer(&self, object: &Object) -> bool {
        follow::is_deployer(object)
    }

    fn follow(&self, object: &Object, site: &dyn Site) -> Followed {
        follow::object(object, site)
    }

    fn wave(&self, parent: Option<&Object>, deployer: &Object) -> i64 {
        follow::wave(parent, deployer)
    }

    fn branch(&self, object: &Object, _: &dyn Site, applies_entry: bool) -> Option<String> {
        follow::branch(object).filter(|_| applies_entry)
    }

    fn adopt(
        &self,
        object: &Object,
        context: &ReadContext,
        home: &RepoPath,
    ) -> Option<HandWrittenSet> {
        adopt::object(object, context, home)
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

    fn reads_only_own_files(&self, object: &Json) -> bool {
        settings::reads_only_own_files(object)
    }

    fn charts(&self) -> &dyn ChartController {
        self
    }

    fn canonical(&self, object: &Json) -> Json {
        settings::canonical(object)
    }

    fn own_fields(&self) -> &'static [&'static str] {
        settings::OWN_FIELDS
    }

    fn particular_fields(&self) -> &'static [&'static str] {
        settings::PARTICULAR_FIELDS
    }

    fn obstacle(&self, object: &Json) -> Option<&'static str> {
        settings::obstacle(object)
    }

    fn members(&self, object: &Json) -> Vec<Json> {
        read::members(object)
    }

    fn shared_settings(&self) -> &'static [(&'static str, &'static str)] {
        adopt::SHARED_SETTINGS
    }

    fn set_posture(&self, object: &mut Json, posture: Posture) {
        live::set_posture(object, posture);
    }

    fn armed(&self, id: &EngineObject, live: &Json) -> Option<String> {
        if id.kind == APPLICATION { live::armed(live) } else { live::armed_set(live) }
    }

    fn is_syncing(&self, live: &Json) -> bool {
        live::is_syncing(live)
    }

    fn unadopted(&self, id: &EngineObject, live: &Json, owners: &OwnerIndex) -> Option<Wait> {
        (id.kind == APPLICATION).then(|| live::unadopted(id, live, owners))?
    }

    fn marked_owner(&self, live: &Json, environment: &Environment) -> Option<EngineObject> {
        live::marked_owner(live, &environment.settings.argo.namespace)
    }

    fn unmark(&self) -> Json {
        live::unmark()
    }
}
