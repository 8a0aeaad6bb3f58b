//! Works out the settings that generate the like of a hand-written Application or ApplicationSet.

use serde_json::{Value as Json, json};

use super::read;
use super::settings::take_settings;
use crate::config::argo::OWN_CLUSTER_NAMES;
use crate::config::{EngineKind, Fields};
use crate::engine::taking::unusual;
use crate::engine::{Folders, HandWritten, HandWrittenSet, ReadContext, Takeover};
use crate::k8s::Object;
use crate::k8s::json::{self, items, take, without_empty};
use crate::lock::handover::{APPLICATION, APPLICATION_SET};
use crate::model::Deployer;
use crate::tree::RepoPath;

/// What all Applications have under `set` can be said once.
pub const SHARED_SETTINGS: &[(&str, &str)] = &[("/set/Application", "/argo/set/Application")];

/// Reads a hand-written Application, or the elements of an ApplicationSet's lists.
pub fn object(object: &Object, context: &ReadContext, home: &RepoPath) -> Option<HandWrittenSet> {
    let whole = serde_json::to_value(&object.node).ok()?;
    if object.kind() == APPLICATION_SET.name {
        return Some(set(object, &whole, context, home));
    }
    let deployer =
        read::application(&whole, context).filter(|_| object.kind() == APPLICATION.name)?;
    Some(HandWrittenSet {
        engine: EngineKind::ArgoAppOfApps,
        deployers: vec![HandWritten {
            location: object.origin.clone(),
            ..settings(whole, deployer, home)?
        }],
        set_name: None,
        is_partial: false,
        settings: Json::Null,
        takeover: Takeover::Repoint,
    })
}

/// Only a list generator with plain `{{ key }}` placeholders can be read without Argo CD.
fn set(object: &Object, whole: &Json, context: &ReadContext, home: &RepoPath) -> HandWrittenSet {
    let generators = object.node["spec"]["generators"].items();
    let mut deployers = Vec::new();
    for element in generators.iter().flat_map(|generator| generator["list"]["elements"].items()) {
        let generated = read::generated(whole, &json!(element), context);
        let Some(found) = generated.and_then(|(app, deployer)| settings(app, deployer, home))
        else {
            continue;
        };
        if !found.deployer.source.path.as_str().contains("{{") {
            let location =
                object.origin.as_ref().map(|at| at.source().locate(element.span.bytes()));
            deployers.push(HandWritten { location, ..found });
        }
    }
    let spec = &whole["spec"];
    let lists =
        items(&spec["generators"]).map(|generator| generator["list"]["elements"].as_array());
    let listed: Option<usize> = lists.map(|elements| elements.map(Vec::len)).sum();
    let policy =
        json!({"syncPolicy": {"applicationsSync": spec["syncPolicy"]["applicationsSync"]}});
    HandWrittenSet {
        engine: EngineKind::ArgoApplicationset,
        set_name: Some(object.name().to_owned()),
        is_partial: listed != Some(deployers.len()) || !spec["templatePatch"].is_null(),
        deployers,
        settings: without_empty(json!({"argo": {"set": {"ApplicationSet": {"spec": policy}}}})),
        takeover: Takeover::Beside,
    }
}

/// Splits an Application into the environment's settings and the unit's. Returns `None` unless it
/// deploys a folder.
fn settings(mut application: Json, deployer: Deployer, home: &RepoPath) -> Option<HandWritten> {
    let taken = take_settings(&mut application, Folders { unit: &deployer.source.path, home });
    let mut spec = application.get_mut("spec").filter(|spec| spec.is_object())?.take();
    take(&mut spec, "/source/path").as_str()?;
    take(&mut spec, "/source/repoURL");
    take(&mut spec, "/source/targetRevision");
    let [project, server, name] =
        ["/project", "/destination/server", "/destination/name"].map(|at| take(&mut spec, at));
    let shared = json!({"argo": {
        "namespace": Some(&deployer.id.namespace).filter(|n| !matches!(n.as_str(), "" | "argocd")),
        "project": project,
        "destination": {"server": Some(&server).filter(|url| *url != OWN_CLUSTER_NAMES[0]), "name": name},
    }});
    let cluster = json!({"server": server, "name": name});
    Some(HandWritten {
        location: None,
        shared: without_empty(shared),
        unshared: json!({"Application": {"spec": {"project": project, "destination": cluster}}}),
        own: unit_settings(spec, taken),
        deployer,
    })
}

/// Adds the rest of a `spec` to a unit's settings, under `set`.
fn unit_settings(mut spec: Json, taken: Fields) -> Json {
    let mut own = Json::from(unusual(taken));
    let automated = take(&mut spec, "/syncPolicy/automated");
    let mut rest = without_empty(spec);
    if !automated.is_object() || automated["enabled"] == false {
        json::set(&mut rest, &["syncPolicy", "automated"], Json::Null);
    } else if automated["selfHeal"] != true {
        json::set(&mut rest, &["syncPolicy", "automated", "selfHeal"], Json::Null);
    }
    if !rest.is_null() {
        own["set"] = json!({"Application": {"spec": rest}});
    }
    own
}
