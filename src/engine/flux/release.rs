//! What a HelmRelease installs. Paths in comments are in fluxcd/helm-controller.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::chart::{self, Chart};
use super::{follow, values};
use crate::config::{EngineKind, Fields};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::engine::follow::{ChartRun, Followed, Part, PostRender, Site, capabilities, id_of};
use crate::helm::{self, Request};
use crate::k8s::Object;
use crate::model::{Deployer, Destination, Release, SyncPolicy};
use crate::yaml::Node;

pub const GROUP: &str = "helm.toolkit.fluxcd.io";
/// The longest name that Helm allows a release.
const MAX_NAME_LENGTH: usize = 53;

/// Whether the object is a HelmRelease.
pub fn is_release(object: &Object) -> bool {
    object.is(GROUP, "HelmRelease")
}

/// Follows a HelmRelease.
pub fn follow(object: &Object, site: &dyn Site) -> Followed {
    let (spec, release) = (&object.node["spec"], Release::of(object));
    let kube_config = ["secretRef", "configMapRef"].map(|key| &spec["kubeConfig"][key]["name"]);
    let cluster = kube_config.into_iter().find_map(Node::text);
    let deployer = Deployer {
        id: id_of(object),
        engine: EngineKind::Flux,
        destination: Destination {
            clusters: cluster.iter().map(|name| format!("{}/{name}", object.namespace())).collect(),
            namespace: Some(release.namespace.clone()).filter(|name| !name.is_empty()),
            creates_namespace: false,
        },
        policy: SyncPolicy {
            is_release: true,
            is_suspended: spec["suspend"].is_true(),
            skips_crd_updates: spec["upgrade"]["crds"].text() == Some("Skip"),
            ..SyncPolicy::pruning()
        },
        ..Deployer::default()
    };
    let mut followed = Followed::new(deployer, Vec::new());
    (followed.depends_on, followed.release) = (follow::depends_on(object), Some(release.clone()));
    followed.unresolved = [chart::inputs(object, site), values::inputs(object, site)].concat();
    let chart = chart::of(object, site, &mut followed);
    if let Some((release, chart)) = followed.release.as_mut().zip(chart.as_ref().ok()) {
        release.chart = chart.source.name();
    }
    let part = chart.and_then(|chart| run(object, &release, chart, site, &followed.deployer));
    followed.parts.push(part.map_err(as_unknown_chart));
    followed
}

/// Whatever keeps a release from being known is said in the one note on charts.
fn as_unknown_chart(cause: Diagnostic) -> Diagnostic {
    match cause.severity {
        Severity::Warning => cause.with_severity(Severity::Note),
        _ => cause,
    }
}

fn run(
    object: &Object,
    release: &Release,
    chart: Chart,
    site: &dyn Site,
    deployer: &Deployer,
) -> Result<Part> {
    let spec = &object.node["spec"];
    if [&release.name, &release.namespace].iter().any(|name| name.contains("${")) {
        return Err(unknown_variable());
    }
    // An install does not yet see the CRDs that its own templates make.
    let mut crds = site.crds(deployer.destination.clusters.first().map(String::as_str));
    crds.retain(|crd| {
        crd.chart.is_none() || crd.is_in_crds_folder() || crd.origin != object.origin
    });
    let (install, upgrade) = (&spec["install"], &spec["upgrade"]);
    let mut request = Request {
        defaults: chart.defaults,
        version_suffix: chart.version_suffix,
        capabilities: capabilities(site.environment(), &crds),
        includes_crds: install["crds"].text() != Some("Skip")
            || upgrade["crds"].text().is_some_and(|policy| policy != "Skip"),
        skips_tests: !spec["test"]["enable"].is_true(),
        skips_hooks: install["disableHooks"].is_true() && upgrade["disableHooks"].is_true(),
        skips_schema: [install, upgrade].iter().any(|how| how["disableSchemaValidation"].is_true()),
        is_installed: true,
        location: object.origin.clone(),
        ..Request::new(chart.source, &shortened(&release.name), &release.namespace)
    };
    values::add(object, site, &mut request)?;
    let mut values_files = chart.values_files;
    values_files.extend(values::files(object, site));
    Ok(ChartRun { request, values_files, post_render: post_render(spec) }.into())
}

/// Says that a variable decides which chart is installed, or as what.
pub fn unknown_variable() -> Diagnostic {
    helm::unknown("a release's chart or name holds a variable with no known value")
        .fix("give the variable's value under the environment's `variables`")
}

/// internal/release/name.go.
fn shortened(name: &str) -> String {
    match name.get(..40).filter(|_| name.len() > MAX_NAME_LENGTH) {
        Some(start) => format!("{start}-{}", hex::encode(&Sha256::digest(name)[..6])),
        None => name.to_owned(),
    }
}

/// internal/postrender/build.go. The labels that name the HelmRelease are tracking labels, and are
/// left out. Before 1.6, hooks are never post-rendered.
fn post_render(spec: &Node) -> PostRender {
    let mut kustomizations = Vec::new();
    for renderer in spec["postRenderers"].items() {
        let mut fields = Fields::new();
        for key in ["patches", "patchesStrategicMerge", "patchesJson6902", "images"] {
            let list = renderer["kustomize"][key].items().iter();
            fields.insert(key.to_owned(), list.map(|item| as_kustomize(key, item)).collect());
        }
        kustomizations.push(fields);
    }
    PostRender {
        kustomizations,
        common_metadata: json!(spec["commonMetadata"]).as_object().cloned().unwrap_or_default(),
        includes_hooks: matches!(spec["postRenderStrategy"].text(), Some("combined" | "separate")),
    }
}

/// The beta APIs hold two kinds of patch as objects, which kustomize takes as text.
fn as_kustomize(key: &str, item: &Node) -> serde_json::Value {
    match key {
        "patchesStrategicMerge" => json!(item).to_string().into(),
        "patchesJson6902" => {
            json!({"target": item["target"], "patch": json!(item["patch"]).to_string()})
        }
        _ => json!(item),
    }
}
