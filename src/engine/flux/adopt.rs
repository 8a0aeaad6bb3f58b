//! Works out the settings that generate the like of a hand-written Kustomization.

use serde_json::{Value as Json, json};

use super::read;
use crate::config::EngineKind;
use crate::engine::{HandWritten, HandWrittenSet, ReadContext, Takeover};
use crate::k8s::Object;
use crate::k8s::json::{take, without_empty};

/// The fields of a Kustomization that have an environment's setting of their own, and then the rest.
pub const SHARED_SETTINGS: &[(&str, &str)] = &[
    ("/set/Kustomization/spec/interval", "/flux/interval"),
    ("/set/Kustomization/spec/retryInterval", "/flux/retryInterval"),
    ("/set/Kustomization/spec/serviceAccountName", "/flux/serviceAccountName"),
    ("/set/Kustomization/spec/postBuild/substitute", "/flux/substitute"),
    ("/set/Kustomization/spec/postBuild/substituteFrom", "/flux/substituteFrom"),
    ("/set/Kustomization/spec/kubeConfig/secretRef/name", "/flux/kubeConfigSecret"),
    ("/set/Kustomization", "/flux/set/Kustomization"),
];

/// Reads a hand-written Kustomization of a GitRepository.
pub fn kustomization(object: &Object, context: &ReadContext) -> Option<HandWrittenSet> {
    let mut whole = serde_json::to_value(&object.node).ok()?;
    let deployer = read::kustomization(&whole, context)?;
    let spec = whole.get_mut("spec")?.take();
    let source_name = spec["sourceRef"]["name"].as_str()?;
    if spec["sourceRef"]["kind"] != "GitRepository" {
        return None;
    }
    let shared = json!({"flux": {
        "namespace": Some(object.namespace()).filter(|name| !matches!(*name, "" | "flux-system")),
        "source": source_name,
        "secretName": read::git_repository(&spec, context).map(|s| &s["spec"]["secretRef"]["name"]),
    }});
    let found = HandWritten {
        deployer,
        location: object.origin.clone(),
        shared: without_empty(shared),
        unshared: json!({"Kustomization": {"spec": {"sourceRef": {"name": source_name}}}}),
        own: unit_settings(spec),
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

/// Turns a `spec` into a unit's settings. What has no setting of its own goes under `set`.
fn unit_settings(mut spec: Json) -> Json {
    let mut own = without_empty(json!({
        "prune": (take(&mut spec, "/prune") != true).then_some(false),
        "timeout": take(&mut spec, "/timeout"),
        "onRemoval": match take(&mut spec, "/deletionPolicy").as_str() {
            Some("Orphan") => Some("orphan"),
            Some("Delete" | "WaitForTermination") => Some("delete"),
            _ => None,
        },
    }));
    let waits = take(&mut spec, "/wait") == true;
    for generated in ["/dependsOn", "/path", "/sourceRef/kind", "/sourceRef/name"] {
        take(&mut spec, generated);
    }
    let mut rest = without_empty(spec);
    // Flux ignores `healthChecks` under `wait` (kustomization_controller.go, `checkHealth`).
    if rest.get("healthChecks").is_some() && !waits {
        rest["wait"] = Json::Null;
    }
    if !rest.is_null() {
        own["set"] = json!({"Kustomization": {"spec": rest}});
    }
    own
}
