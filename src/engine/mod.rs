//! All that depends on the engine, behind one trait. Nothing here does I/O.
//!
//! An [`Engine`] writes an environment's files, declares what applies each unit, and decides the
//! fate of an object. Flux and Argo CD are also a [`Controller`]: they have objects of their own,
//! which can be read, disarmed and watched. Each has a folder, and each other engine has a file.

mod argo;
mod controller;
mod deployment;
mod entry;
mod fields;
mod flux;
pub mod follow;
mod generated;
mod k0s;
mod kluctl;
mod kpt;
pub mod native;
mod placing;
mod plain;
mod posture;
pub mod rendered;
pub mod rule;
mod standalone;
mod taking;
mod template;
#[cfg(test)]
mod tests;

#[cfg(any(test, fuzzing))]
pub use argo::expand::{GeneratorInputs, expand, render_go_template};
pub use controller::{
    Controller, Folders, HandWritten, HandWrittenSet, Nudge, ReadContext, Takeover, Wait,
};
pub use deployment::{Connect, Context, Deployment, Output, bootstrap_units};
pub use entry::{cluster_values, root};
pub use flux::envsubst::Variables;
pub use generated::{GeneratedFiles, unit_of_file};
pub use placing::{empty_listings, parent_folder};
pub use posture::Posture;
pub use taking::usual_settings;
pub use template::Templates;

use std::collections::BTreeSet;

use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Result, Severity};
use crate::graph::Target;
use crate::k8s::kinds::is_crd;
use crate::k8s::{Object, ObjectId};
use crate::lock::charts::CHART_KINDS;
use crate::lock::handover::{EngineObjectKind, KINDS, Role};
use crate::model::{Deployer, Event, Fate, SyncPolicy, Unit};
use crate::tree::RepoPath;
use rule::Rule;

pub const ENVIRONMENT_LABEL: &str = "stackbridge/environment";
pub const UNIT_LABEL: &str = "stackbridge/unit";
/// The file with the object that is applied once by hand.
pub const ROOT_FILE: &str = "root.yaml";
/// The file that marks an output as ours in its place, where hand-written objects apply that.
pub const NO_ROOT_FILE: &str = "no-root.txt";
/// The root, and what it needs first. An environment has only some of them.
pub const BY_HAND_FILES: [&str; 4] =
    ["health-check.yaml", "source.yaml", "project.yaml", ROOT_FILE];

/// Every controller, for finding the one that an object belongs to.
pub const CONTROLLERS: [&dyn Controller; 2] = [&flux::Flux, &argo::Argo::AppOfApps];

/// The engine whose rules `stackbridge apply` follows.
pub const APPLY: &dyn Engine = &plain::Plain;

/// Returns the engine of this kind.
pub fn of(kind: EngineKind) -> &'static dyn Engine {
    match kind {
        EngineKind::Flux => &flux::Flux,
        EngineKind::ArgoAppOfApps => &argo::Argo::AppOfApps,
        EngineKind::ArgoApplicationset => &argo::Argo::ApplicationSet,
        EngineKind::Plain => &plain::Plain,
        EngineKind::Kluctl => &kluctl::Kluctl,
        EngineKind::Kpt => &kpt::Kpt,
        EngineKind::K0s => &k0s::K0s,
        EngineKind::Template => &template::Template,
    }
}

/// Returns the controller that serves this kind, by its API group.
pub fn controller_of(kind: &EngineObjectKind) -> Option<&'static dyn Controller> {
    CONTROLLERS.into_iter().find(|controller| controller.groups().contains(&kind.group))
}

/// Returns the controller that has objects of this kind install charts.
pub fn installer_of(kind: &EngineObjectKind) -> &'static dyn native::ChartController {
    controller_of(kind).unwrap_or(&flux::Flux).charts()
}

/// Whether the object only says where Flux finds a chart, or may do so.
pub fn is_chart_source(object: &Object) -> bool {
    CHART_KINDS.iter().any(|kind| kind.role == Role::Supports && object.is(kind.group, kind.name))
}

/// Lists the sources that one of Flux's objects refers to.
pub fn sources_of(object: &Object) -> Vec<ObjectId> {
    let spec = &object.node["spec"];
    let references = [&spec["sourceRef"], &spec["chartRef"], &spec["chart"]["spec"]["sourceRef"]];
    let references =
        references.into_iter().chain(spec["sources"].items()).filter(|it| !it["kind"].is_null());
    references.map(|reference| flux::sources::id(reference, object.namespace())).collect()
}

/// Whether the object is a controller's that deploys, or generates others that do.
pub fn deploys(object: &Object) -> bool {
    KINDS.iter().any(|kind| kind.role != Role::Supports && object.is(kind.group, kind.name))
}

/// Whether objects of a kind of this name deploy, or generate others that do.
pub fn is_deployer_kind(name: &str) -> bool {
    KINDS.iter().any(|kind| kind.role != Role::Supports && kind.name == name)
}

/// Returns the controller that acts on the object, if it is a deployer or a release.
pub fn controller_for(object: &Object) -> Option<&'static dyn Controller> {
    CONTROLLERS.into_iter().find(|each| each.is_deployer(object) || each.is_release(object))
}

/// Whether the object is one with which a controller applies others.
pub fn is_deployer(object: &Object) -> bool {
    CONTROLLERS.iter().any(|controller| controller.is_deployer(object))
}

/// Whether the deployer of a unit that was followed from an entry is one that this environment generates.
pub fn is_generated_for(unit: &Unit, environment: &Environment) -> bool {
    let label = unit.manifest().and_then(|object| object.labels()[ENVIRONMENT_LABEL].text());
    label == Some(&environment.name)
}

/// Whether the object is one with which a controller has Helm install a chart.
pub fn is_release(object: &Object) -> bool {
    CONTROLLERS.iter().any(|controller| controller.is_release(object))
}

/// Whether a controller may read the object to work out what a deployer or a release applies.
pub fn is_input(object: &Object) -> bool {
    let group = object.group();
    object.is("", "ConfigMap")
        || object.is("", "Secret")
        || is_crd(object)
        || flux::values::SECRET_MAKERS.contains(&object.kind())
        || group.starts_with("source.") && group.ends_with(".fluxcd.io")
        || group == "fluxcd.controlplane.io"
}

/// Whether the text holds the API group of a release.
pub fn names_release(text: &str) -> bool {
    text.contains(flux::release::GROUP)
}

/// Whether the object is of a controller's kinds, or a part of the Flux that a bootstrap installs.
pub fn is_own_object(object: &Object) -> bool {
    names_controller(object.api_version())
        || object.labels()["app.kubernetes.io/part-of"].text() == Some("flux")
}

/// Whether a unit that was followed from an entry may deploy more than the engine's own objects.
pub fn has_workloads(unit: &Unit) -> bool {
    unit.is_unknown() || !unit.objects.iter().all(is_own_object)
}

/// Whether the text holds an API version of a controller.
pub fn names_controller(text: &str) -> bool {
    let mut groups = CONTROLLERS.iter().flat_map(|controller| controller.groups());
    groups.any(|group| text.contains(&format!("{group}/v1")))
}

/// Whether we can tell the engine's entries in an object's `managedFields`.
pub fn has_known_manager(kind: EngineKind) -> bool {
    !of(kind).facts().field_managers.is_empty()
}

/// Lists the settings of the unit that the environment's engine cannot follow exactly.
pub fn shortfalls(environment: &Environment, unit: &Unit) -> Vec<Shortfall> {
    let (engine, settings) = (of(environment.engine), &unit.settings);
    let asked = [
        (settings.wait == Some(false), "wait", "what depends on the unit waits for its health"),
        (settings.force == Some(true), "force", "an update of an immutable field fails"),
        (settings.server_side_apply == Some(false), "serverSideApply", "it applies in its own way"),
        (
            settings.ignore_fields.iter().any(|fields| !fields.is_empty()),
            "ignoreFields",
            "the fields are set back on each apply",
        ),
    ];
    let mut all = Vec::from_iter(engine.shortfall(environment, unit));
    for (is_asked, key, behaviour) in asked {
        if is_asked && !engine.facts().sync_settings.contains(&key) {
            all.push(Shortfall::note(key, behaviour));
        }
    }
    all
}

/// Something that deploys a stack.
pub trait Engine: Sync {
    /// Returns what is always true of it.
    fn facts(&self) -> &'static Facts;

    /// Writes the files of an environment.
    fn write(&self, deployment: &Deployment) -> Result<Output>;

    /// Says what applies the unit, without its place in the order. A controller writes the unit's
    /// object, with `set`, and reads it back.
    fn declare(&self, context: &Context, unit: &Unit) -> Deployer {
        context.deployer_from_settings(unit)
    }

    /// Decides what becomes of a `live` object that was applied under `policy`. Nothing else in the
    /// program decides whether an object is deleted.
    fn fate(&self, policy: &SyncPolicy, live: &Object, event: Event) -> Fate;

    /// Says how it sends the object to the API server under `policy`. Returns `None` if it never does.
    fn apply_mode(&self, _policy: &SyncPolicy, _object: &Object) -> Option<ApplyMode> {
        Some(ApplyMode::ServerSide)
    }

    /// Returns the annotations that keep it from pruning or deleting the object.
    fn keep_marks(&self, _object: &Object) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Returns its own rules for `check`, by finding id. One takes the place of a shared rule.
    fn rules(&self) -> &'static [(&'static str, Rule)] {
        &[]
    }

    /// Names a setting of the unit that it cannot follow exactly.
    fn shortfall(&self, _environment: &Environment, _unit: &Unit) -> Option<Shortfall> {
        None
    }

    /// Whether a unit is ready only once its claims are bound.
    fn waits_for_claims(&self, _environment: &Environment) -> bool {
        false
    }

    /// Whether a change to a deployer alone, with none to its files, may wait for the next commit. Then
    /// the patches of a handover must come off before its last step.
    fn may_miss_own_changes(&self, _environment: &Environment) -> bool {
        false
    }

    /// Whether `target` is on the engine's own cluster because the engine is.
    fn provides(&self, _environment: &Environment, _target: &Target) -> bool {
        false
    }

    /// Names what a person must look after, given the units and files that are no longer written.
    fn dropped(&self, units: BTreeSet<String>, _files: &[String]) -> BTreeSet<String> {
        units
    }

    /// Lists the files, besides those that kustomize reads, with which a folder changes its own build.
    fn override_files(&self, _deployer: &Deployer) -> Vec<RepoPath> {
        Vec::new()
    }

    /// Returns it as a controller, if it has objects of its own.
    fn controller(&self) -> Option<&dyn Controller> {
        None
    }
}

/// How an object reaches the API server, which decides what becomes of a field that is wrong.
#[derive(Clone, Copy, PartialEq)]
pub enum ApplyMode {
    ServerSide,
    /// By server-side apply, after Flux has passed it through its Go type.
    Normalized,
    /// By a create or a patch, with no strict validation.
    ClientSide,
    /// Either way, depending on the versions of Helm and Flux with which the release began.
    Helm,
}

/// What is true of an engine whatever its settings, mostly as words for messages.
pub struct Facts {
    /// The field managers that it writes under, its usual one first. Empty if they are not known.
    pub field_managers: &'static [&'static str],
    /// Whether a setting or a mark can keep it from deleting an object.
    pub has_keep_marks: bool,
    /// Whether each unit prunes by itself, so that it may delete an object that has moved to another.
    pub prunes_by_unit: bool,
    /// Whether it still tracks an object that left a unit while pruning was off, and so prunes it
    /// once pruning is on.
    pub tracks_leftovers: bool,
    /// Whether it can be set up to run kustomize with Helm and with plugins.
    pub runs_plugins: bool,
    /// Whether it replaces `${name}` and adds `commonMetadata` after a build.
    pub edits_after_build: bool,
    /// Whether it puts an object that names no namespace into one that it is given.
    pub has_default_namespace: bool,
    /// Whether it runs an object with a hook's annotation as a hook.
    pub runs_hooks: bool,
    /// The ids of its rules that find a file which it does not get from git.
    pub unreadable_files: &'static [&'static str],
    /// Which of `wait`, `force`, `serverSideApply` and `ignoreFields` it follows.
    pub sync_settings: &'static [&'static str],
    /// How bad an object without a namespace is, and what the engine does with it.
    pub without_namespace: (Severity, &'static str),
    /// What the engine deletes once an environment has left it.
    pub when_left: &'static str,
    /// What it deletes once a unit is no longer written, if only a person's run does that.
    pub when_dropped: Option<&'static str>,
    /// How to have it decrypt SOPS files, if it can.
    pub decryption_fix: Option<&'static str>,
    /// What a unit loses by having a revision of its own.
    pub own_revision: Option<&'static str>,
}

impl Facts {
    /// What holds unless an engine says otherwise.
    const USUAL: Self = Self {
        field_managers: &[],
        has_keep_marks: true,
        prunes_by_unit: true,
        tracks_leftovers: false,
        runs_plugins: false,
        edits_after_build: false,
        has_default_namespace: false,
        runs_hooks: false,
        unreadable_files: &[],
        sync_settings: &[],
        without_namespace: (Severity::Warning, "`default` will be used"),
        when_left: "unless it is disarmed first, the old engine deletes every `onRemoval: delete` \
            unit; nothing checks that the new one has deployed, so run it before the handover's \
            last steps",
        when_dropped: None,
        decryption_fix: None,
        own_revision: None,
    };
}

/// A unit's setting that an engine honours only in part.
pub struct Shortfall {
    pub key: &'static str,
    pub severity: Severity,
    /// What the engine does instead.
    pub behaviour: &'static str,
}

impl Shortfall {
    /// The shortfall of an engine that has no way to create an object and then leave it.
    const UPDATES_ONCE_UNITS: Self =
        Self::warning("lifecycle", "applying the files again updates the objects");

    const fn warning(key: &'static str, behaviour: &'static str) -> Self {
        Self { key, severity: Severity::Warning, behaviour }
    }

    const fn note(key: &'static str, behaviour: &'static str) -> Self {
        Self { key, severity: Severity::Note, behaviour }
    }
}
