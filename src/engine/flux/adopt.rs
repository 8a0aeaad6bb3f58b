//! Works out the settings that generate the like of a hand-written Kustomization.

use serde_json::{Value as Json, json};

use super::{read, settings};
use crate::config::EngineKind;
use crate::engine::taking::unusual;
use crate::engine::{Folders, HandWritten, HandWrittenSet, ReadContext, Takeover};
use crate::k8s::Object;
use crate::k8s::json::{take, without_empty};
use crate::tree::RepoPath;

/// The fields of a Kustomization that have an environment's setting of their own, and then the rest.
pub const SHARED_SETTINGS: &[(&str, &str)] = &[
    ("/set/Kustomization/spec/interval", "/flux/interval"),
    ("/set/Kustomization/spec/retryInterval", "/flux/retryInterval"),
    ("/set/Kustomization/spec/serviceAccountName", "/flux/serviceAccountName"),
    ("/set/Kustomization/spec/kubeConfig/secretRef/name", "/flux/kubeConfigSecret"),
    ("/set/Kustomization", "/flux/set/Kustomization"),
];

/// Reads a hand-written Kustomization of a GitRepository.
pub fn kustomization(
    object: &Object,
    context: &ReadContext,
    home: &RepoPath,
) -> Option<HandWrittenSet> {
    let whole = serde_json::to_value(&object.node).ok()?;
    let deployer = read::kustomization(&whole, context)?;
    let spec = whole.get("spec")?;
    let source_name = spec["sourceRef"]["name"].as_str()?;
    if spec["sourceRef"]["kind"] != "GitRepository" {
        return None;
    }
    let shared = json!({"flux": {
        "namespace": Some(object.namespace()).filter(|name| !matches!(*name, "" | "flux-system")),
        "source": source_name,
        "secretName": read::git_repository(spec, context).map(|s| &s["spec"]["secretRef"]["name"]),
    }});
    let found = HandWritten {
        own: unit_settings(whole.clone(), Folders { unit: &deployer.source.path, home }),
        deployer,
        location: object.origin.clone(),
        shared: without_empty(shared),
        unshared: json!({"Kustomization": {"spec": {"sourceRef": {"name": source_name}}}}),
    };
    Some(HandWrittenSet {
        engine: EngineKind::Flux,
        deployers: vec![found],
        set_name: None,
        is_partial: false,
        settings: Json::Null,
        takeover: Takeover::Below("/flux/output"),
    })
}

/// Drops the settings for a source that the environment will not have.
pub fn settle_revisions(environment: &mut Json, has_pinned_unit: bool) {
    if environment.get("revision").is_some() {
        // That source follows the revision, and the root needs one that follows the branch.
        take(environment, "/flux/source");
    } else if !has_pinned_unit {
        // No source is generated, so none needs credentials.
        take(environment, "/flux/secretName");
    }
}

/// Turns a Kustomization into a unit's settings. What has no setting of its own goes under `set`.
fn unit_settings(mut object: Json, folders: Folders) -> Json {
    let mut own = Json::from(unusual(settings::take_settings(&mut object, folders)));
    let mut spec = take(&mut object, "/spec");
    for generated in ["/dependsOn", "/path", "/sourceRef/kind", "/sourceRef/name"] {
        take(&mut spec, generated);
    }
    let rest = without_empty(spec);
    if !rest.is_null() {
        own["set"] = json!({"Kustomization": {"spec": rest}});
    }
    own
}
