//! Reads a Kustomization. Its fields and their defaults are in api/v1/kustomization_types.go.

use serde_json::{Value as Json, json};

use super::{FOLDER, PRUNE, SSA, fleet};
use crate::config::{EngineKind, Fields, OnRemoval, Revision};
use crate::diagnostic::without_credentials;
use crate::engine::{ReadContext, UNIT_LABEL};
use crate::k8s::json::{self, items, text};
use crate::lock::handover::KUSTOMIZATION;
use crate::model::{
    BuildEdits, Deployer, DeployerId, Destination, Origin, Substitution, SyncPolicy, UnitSource,
    ValuesRef,
};
use crate::tree::RepoPath;

/// The fields that Flux writes into the kustomization at `path`, and kustomize's name for each
/// (pkg kustomize/kustomize_generator.go, `WriteFile`).
const KUSTOMIZATION_FIELDS: [(&str, &str); 6] = [
    ("targetNamespace", "namespace"),
    ("namePrefix", "namePrefix"),
    ("nameSuffix", "nameSuffix"),
    ("patches", "patches"),
    ("images", "images"),
    ("components", "components"),
];

/// Reads a Kustomization. Returns `None` for any other object, and for a path outside the source.
pub fn kustomization(object: &Json, context: &ReadContext) -> Option<Deployer> {
    let (metadata, spec) = (&object["metadata"], &object["spec"]);
    if object["kind"] != KUSTOMIZATION.name {
        return None;
    }
    let namespace = text(&metadata["namespace"]);
    let needs = items(&spec["dependsOn"])
        .filter(|need| need["namespace"].as_str().is_none_or(|other| other == namespace));
    let kube_config = &spec["kubeConfig"];
    let cluster =
        ["secretRef", "configMapRef"].iter().find_map(|k| kube_config[k]["name"].as_str());
    let mut deployer = Deployer {
        id: DeployerId {
            kind: KUSTOMIZATION.name.to_owned(),
            namespace: namespace.to_owned(),
            name: text(&metadata["name"]).to_owned(),
            ..DeployerId::default()
        },
        engine: EngineKind::Flux,
        unit: text(&metadata["labels"][UNIT_LABEL]).to_owned(),
        source: source(spec, namespace, context)?,
        destination: Destination {
            clusters: cluster.map(str::to_owned).into_iter().collect(),
            ..Destination::default()
        },
        needs: needs.map(|need| text(&need["name"]).to_owned()).collect(),
        wave: 0,
        policy: policy(spec),
    };
    if let Some(folder) = metadata["annotations"][FOLDER].as_str().and_then(RepoPath::new) {
        (deployer.source.path, deployer.source.opaque) = (folder, None);
    }
    fleet::fold(&metadata["labels"], &mut deployer);
    Some(deployer)
}

/// Reads what a Kustomization's `spec` lets it delete.
pub fn policy(spec: &Json) -> SyncPolicy {
    let prune = spec["prune"] == true;
    // internal/controller/kustomization_controller.go, `finalizerShouldDeleteResources`.
    let deletes = match spec["deletionPolicy"].as_str() {
        None | Some("MirrorPrune") => prune,
        Some(policy) => policy != "Orphan",
    };
    SyncPolicy {
        prune,
        on_removal: if deletes { OnRemoval::Delete } else { OnRemoval::Orphan },
        is_once: is_once(spec),
        is_suspended: spec["suspend"] == true,
        allows_empty: true,
        force: spec["force"] == true,
        is_server_side: true,
        ..SyncPolicy::default()
    }
}

/// Finds the GitRepository that a Kustomization's `spec` refers to.
pub fn git_repository<'a>(spec: &Json, context: &ReadContext<'a>) -> Option<&'a Json> {
    let wanted = &spec["sourceRef"];
    context.sources.iter().copied().find(|source| {
        source["kind"] == wanted["kind"] && source["metadata"]["name"] == wanted["name"]
    })
}

/// A source that is not at hand, as the bootstrap's is not, is taken to follow our own branch.
fn source(spec: &Json, namespace: &str, context: &ReadContext) -> Option<UnitSource> {
    let repository = git_repository(spec, context).map_or(&Json::Null, |source| &source["spec"]);
    let (revision, opaque) = match revision(&repository["ref"]) {
        _ if spec["sourceRef"]["kind"] != "GitRepository" => {
            (None, Some(format!("a source of the kind `{}`", text(&spec["sourceRef"]["kind"]))))
        }
        Ok(revision) => (revision, None),
        Err(field) => (None, Some(format!("a revision that `ref.{field}` chooses"))),
    };
    Some(UnitSource {
        origin: Origin {
            repository: repository["url"].as_str().map(without_credentials),
            revision,
        },
        path: RepoPath::new(text(&spec["path"]).trim_start_matches('/'))?,
        object: Some(text(&spec["sourceRef"]["name"]).to_owned()),
        edits: edits(spec, namespace),
        opaque,
        plugin: None,
    })
}

/// Reads a `ref`, whose fields win in this order (source-controller api/v1/gitrepository_types.go).
/// Fails with the name of a field that only the server can resolve.
pub fn revision(reference: &Json) -> Result<Option<Revision>, &'static str> {
    for field in ["commit", "name", "semver", "tag", "branch"] {
        let Some(name) = reference[field].as_str() else { continue };
        return Ok(Some(match (field, name.splitn(3, '/').collect::<Vec<_>>().as_slice()) {
            ("commit", _) => Revision::Commit(name.to_owned()),
            ("tag", _) => Revision::Tag(name.to_owned()),
            ("branch", _) => Revision::Branch(name.to_owned()),
            ("name", ["refs", "tags", tag]) => Revision::Tag((*tag).to_owned()),
            ("name", ["refs", "heads", branch]) => Revision::Branch((*branch).to_owned()),
            _ => return Err(field),
        }));
    }
    Ok(None)
}

fn edits(spec: &Json, namespace: &str) -> BuildEdits {
    let mut kustomization = Fields::new();
    for (field, key) in KUSTOMIZATION_FIELDS {
        if ![Json::Null, json!(""), json!([])].contains(&spec[field]) {
            kustomization.insert(key.to_owned(), spec[field].clone());
        }
    }
    let mut common_metadata = spec["commonMetadata"].clone();
    if is_once(spec) {
        // These two say how objects are synced, which the policy holds.
        json::remove(&mut common_metadata, &["annotations", SSA]);
        json::remove(&mut common_metadata, &["annotations", PRUNE]);
    }
    BuildEdits {
        kustomization,
        ignores_missing_components: spec["ignoreMissingComponents"] == true,
        common_metadata: common_metadata.as_object().cloned().unwrap_or_default(),
        substitution: substitution(&spec["postBuild"], namespace),
        decrypts: !spec["decryption"].is_null(),
    }
}

/// Without any variable Flux substitutes nothing (pkg kustomize/kustomize_varsub.go).
fn substitution(post_build: &Json, namespace: &str) -> Option<Substitution> {
    let mut found = Substitution::default();
    for (name, value) in post_build["substitute"].as_object().into_iter().flatten() {
        found.values.insert(name.clone(), value.as_str().map_or(value.to_string(), str::to_owned));
    }
    for from in items(&post_build["substituteFrom"]) {
        let [kind, name] = ["kind", "name"].map(|key| text(&from[key]).to_owned());
        let is_optional = from["optional"] == true;
        found.from.push(ValuesRef { kind, namespace: namespace.to_owned(), name, is_optional });
    }
    (found != Substitution::default() || post_build["substituteStrategy"] == "Always")
        .then_some(found)
}

fn is_once(spec: &Json) -> bool {
    let annotations = &spec["commonMetadata"]["annotations"];
    annotations[SSA] == "IfNotPresent" && annotations[PRUNE] == "disabled"
}
