//! Charts, a server that publishes them, and the objects that ask for them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wiremock::{Request, ResponseTemplate};

use super::forges::{Server, reply};
use super::{Outcome, files_below};

/// A packed chart.
#[derive(Clone)]
pub struct Packed {
    pub name: String,
    pub version: String,
    pub bytes: Vec<u8>,
}

/// The folder of the chart `shop`: a claim, a CRD, hooks, a random Secret and a schema.
pub fn shop_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/charts/shop")
}

/// `shop` in this version, with these files in place of its own.
pub fn shop(version: &str, replaced: &[(&str, &str)]) -> Packed {
    let mut files = files_below(&shop_folder());
    files.insert(
        "Chart.yaml".into(),
        format!("apiVersion: v2\nname: shop\nversion: {version}\n").into(),
    );
    files.extend(replaced.iter().map(|(path, text)| (path.to_string(), text.as_bytes().to_vec())));
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, format!("shop/{path}"), bytes.as_slice()).unwrap();
    }
    let bytes = archive.into_inner().unwrap().finish().unwrap();
    Packed { name: "shop".into(), version: version.into(), bytes }
}

/// Like [`shop`], but it asks for no retired API: under Argo CD, helm says that the cluster has those.
pub fn portable_shop(version: &str, replaced: &[(&str, &str)]) -> Packed {
    let path = "templates/settings.yaml";
    let text = std::fs::read_to_string(shop_folder().join(path)).unwrap();
    let text = text.replace("policy/v1beta1", "policy/v1");
    shop(version, &[&[(path, text.as_str())], replaced].concat())
}

/// The charts in the folder that `STACKBRIDGE_CHARTS` names.
pub fn public() -> Vec<Packed> {
    let folder =
        std::env::var_os("STACKBRIDGE_CHARTS").expect("STACKBRIDGE_CHARTS names the charts");
    let mut charts = Vec::new();
    for (file, bytes) in files_below(Path::new(&folder)) {
        if let Some((name, version)) =
            file.strip_suffix(".tgz").and_then(|stem| stem.rsplit_once('-'))
        {
            charts.push(Packed { name: name.into(), version: version.into(), bytes });
        }
    }
    charts
}

/// Values that make each public chart show more of itself.
pub fn values_for(chart: &str, has_hooks: bool) -> Value {
    let image = json!({"repository": "web", "tag": "1"});
    match chart {
        "app-template" => json!({
            "controllers": {"main": {"containers": {"app": {"image": image}}}},
            "service": {"main": {"controller": "main", "ports": {"http": {"port": 80}}}},
            "persistence": {"data": {"accessMode": "ReadWriteOnce", "size": "1Gi"}},
        }),
        "cert-manager" => {
            json!({"crds": {"enabled": true}, "startupapicheck": {"enabled": has_hooks}})
        }
        "ingress-nginx" => json!({"controller": {"admissionWebhooks": {"enabled": has_hooks}}}),
        "kube-prometheus-stack" => json!({
            "grafana": {"enabled": false},
            "prometheusOperator": {"admissionWebhooks": {"enabled": has_hooks}},
        }),
        "podinfo" => json!({"replicaCount": 2, "redis": {"enabled": true}}),
        _ => json!({}),
    }
}

impl Packed {
    pub fn file(&self) -> String {
        format!("{}-{}.tgz", self.name, self.version)
    }

    fn config(&self) -> Vec<u8> {
        json!({"apiVersion": "v2", "name": self.name, "version": self.version}).to_string().into()
    }

    pub fn manifest(&self) -> Vec<u8> {
        let part = |kind: &str, bytes: &[u8]| {
            let kind = format!("application/vnd.cncf.helm.{kind}");
            json!({"mediaType": kind, "digest": digest(bytes), "size": bytes.len()})
        };
        let layers = [part("chart.content.v1.tar+gzip", &self.bytes)];
        let config = part("config.v1+json", &self.config());
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
        manifest.to_string().into()
    }
}

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// Publishes the charts as a Helm repository, and in a registry under `charts/`.
pub fn serve(charts: Vec<Packed>) -> Server {
    Server::start(move |request| answer(&charts, request))
}

pub fn answer(charts: &[Packed], request: &Request) -> ResponseTemplate {
    let path = request.url.path();
    if path == "/index.yaml" {
        let mut entries: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for chart in charts {
            let hash = hex::encode(Sha256::digest(&chart.bytes));
            entries.entry(&chart.name).or_default().push(json!({
                "apiVersion": "v2", "name": chart.name, "version": chart.version,
                "urls": [chart.file()], "digest": hash,
            }));
        }
        return reply(200, json!({"apiVersion": "v1", "entries": entries}));
    }
    if let Some(chart) = charts.iter().find(|chart| path[1..] == chart.file()) {
        return ResponseTemplate::new(200).set_body_bytes(chart.bytes.clone());
    }
    let ["", "v2", "charts", name, kind, reference] = Vec::from_iter(path.split('/'))[..] else {
        return ResponseTemplate::new(if path == "/v2/" { 200 } else { 404 });
    };
    let mut versions = charts.iter().filter(|chart| chart.name == name);
    let found = match kind {
        "tags" => return reply(200, json!({"tags": Vec::from_iter(versions.map(|c| &c.version))})),
        "manifests" => versions
            .find(|chart| chart.version == reference || digest(&chart.manifest()) == reference)
            .map(|chart| (chart.manifest(), MANIFEST)),
        _ => (versions.flat_map(|chart| [chart.config(), chart.bytes.clone()]))
            .find(|bytes| digest(bytes) == reference)
            .map(|bytes| (bytes, "application/octet-stream")),
    };
    found.map_or(ResponseTemplate::new(404), |(bytes, kind)| {
        let response =
            ResponseTemplate::new(200).insert_header("docker-content-digest", digest(&bytes));
        response.insert_header("content-length", bytes.len()).set_body_raw(bytes, kind)
    })
}

/// A Flux source in `flux-system`. `spec` is its fields in flow style.
pub fn source(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: {kind}\n\
         metadata: {{name: {name}, namespace: flux-system}}\nspec: {{interval: 1h, {spec}}}\n"
    )
}

/// The HelmRepository `charts`.
pub fn repository(url: &str) -> String {
    source("HelmRepository", "charts", &format!("url: '{url}'"))
}

/// The line of a HelmRelease that names a chart of the HelmRepository `charts`.
pub fn chart(name: &str, version: &str) -> String {
    let source = "{kind: HelmRepository, name: charts, namespace: flux-system}";
    format!("chart: {{spec: {{chart: {name}, version: '{version}', sourceRef: {source}}}}}\n")
}

/// A HelmRelease with these lines in its `spec`.
pub fn release(namespace: &str, name: &str, spec: &str) -> String {
    let spec: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n\
         metadata: {{name: {name}, namespace: {namespace}}}\nspec:\n  interval: 1h\n{spec}"
    )
}

pub fn namespace(name: &str) -> String {
    format!("---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n")
}

/// Indexes objects by `Kind/namespace/name`, or `Kind/name`.
pub fn by_id(objects: impl IntoIterator<Item = Value>) -> BTreeMap<String, Value> {
    let named = objects.into_iter().filter(|object| !object.is_null()).map(|object| {
        let parts =
            [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]];
        (Vec::from_iter(parts.iter().filter_map(|part| part.as_str())).join("/"), object)
    });
    named.collect()
}

impl Outcome {
    /// The objects of a `render --format json`.
    #[track_caller]
    pub fn objects(self) -> BTreeMap<String, Value> {
        by_id(self.ok().json()["items"].as_array().unwrap().clone())
    }

    /// Each finding of a `check --format json`, as its severity, id and place.
    pub fn findings(&self) -> Vec<String> {
        let report = self.json();
        let lines = report["findings"].as_array().unwrap().iter().map(|found| {
            format!("{} {} {}:{}", found["severity"], found["id"], found["file"], found["line"])
        });
        lines.map(|line| line.replace('"', "")).collect()
    }

    /// Each danger of a `diff --format json`, as its id and its object.
    pub fn dangers(&self) -> Vec<String> {
        let (report, mut lines) = (self.json(), Vec::new());
        for environment in report["environments"].as_array().unwrap() {
            for danger in environment["dangers"].as_array().unwrap() {
                let parts = ["kind", "namespace", "name"]
                    .map(|key| danger["object"][key].as_str().unwrap());
                lines.push(format!(
                    "{} {}",
                    danger["id"].as_str().unwrap(),
                    parts.join("/").replace("//", "/")
                ));
            }
        }
        lines.sort();
        lines
    }
}
