//! The cluster generator, and the Secrets that it reads (applicationset/generators/cluster.go).

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use super::limits::NODE_SIZE;
use super::names::normalize;
use super::parameters::{Row, add_values};
use super::selectors::Selector;
use super::stop::Outcome;
use super::templates::Renderer;
use super::value::{Fields, Value, size_of_fields};
use crate::k8s::Object;
use crate::yaml::Node;

const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";
const LOCAL_NAME: &str = "in-cluster";
const LOCAL_SERVER: &str = "https://kubernetes.default.svc";

/// A cluster that Argo CD knows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RegisteredCluster {
    pub name: String,
    pub server: String,
    pub project: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

impl RegisteredCluster {
    /// Reads a Secret labelled `argocd.argoproj.io/secret-type: cluster`, but never its `config`.
    /// Returns `None` for any other object, and for one whose `data` cannot be decoded.
    pub fn from_secret(secret: &Object) -> Option<Self> {
        if !secret.is("", "Secret") || secret.labels()[SECRET_TYPE].text() != Some("cluster") {
            return None;
        }
        Some(Self {
            name: entry(secret, "name")?,
            server: entry(secret, "server")?,
            project: entry(secret, "project")?,
            labels: texts(secret.labels()),
            annotations: texts(&secret.node["metadata"]["annotations"]),
        })
    }
}

/// Returns a Secret's entry, which is empty if it is not there. `stringData` wins over `data`.
fn entry(secret: &Object, key: &str) -> Option<String> {
    if let Some(text) = secret.node["stringData"][key].text() {
        return Some(text.to_owned());
    }
    let encoded = secret.node["data"][key].text().unwrap_or_default().replace(['\r', '\n'], "");
    String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
}

fn texts(map: &Node) -> BTreeMap<String, String> {
    map.entries().map(|(key, value)| (key.into(), value.text().unwrap_or("").into())).collect()
}

/// Returns a row for each selected cluster, or one row of them all for `flatList`. Without a
/// selector, Argo CD's own cluster is among them even if it has no Secret.
pub fn generate(
    settings: &Json,
    clusters: &[RegisteredCluster],
    renderer: &Renderer,
) -> Outcome<Vec<Row>> {
    let selector = Selector::read(&settings["selector"])?;
    selector.check_label_values()?;
    let mut selected = BTreeMap::new();
    for cluster in clusters {
        let labels = labels(cluster);
        renderer.budget.spend(size_of_fields(&labels) + NODE_SIZE * selector.cost())?;
        if selector.matches(&labels) {
            selected.insert(&cluster.name, cluster);
        }
    }
    let mut rows: Vec<_> = selected.values().map(|c| row(c, renderer.is_go())).collect();
    if selector.is_empty() && selected.values().all(|cluster| cluster.server != LOCAL_SERVER) {
        rows.push(identity(LOCAL_NAME, LOCAL_SERVER, ""));
    }
    for row in &mut rows {
        add_values(row, &settings["values"], renderer)?;
        renderer.budget.keep(size_of_fields(row))?;
    }
    if settings["flatList"] == true {
        let all = Value::list_with(rows.into_iter().map(Value::map).collect(), true);
        return Ok(vec![Row::from([("clusters".into(), all)])]);
    }
    Ok(rows)
}

fn identity(name: &str, server: &str, project: &str) -> Row {
    Row::from([
        ("name".into(), name.into()),
        ("nameNormalized".into(), normalize(name).into()),
        ("server".into(), server.into()),
        ("project".into(), project.into()),
    ])
}

fn row(cluster: &RegisteredCluster, is_nested: bool) -> Row {
    let mut row = identity(&cluster.name, &cluster.server, &cluster.project);
    let mut metadata = Fields::new();
    for (map, marks) in [("labels", labels(cluster)), ("annotations", fields(&cluster.annotations))]
    {
        if !is_nested {
            row.extend(marks.into_iter().map(|(k, v)| (format!("metadata.{map}.{k}").into(), v)));
        } else if !marks.is_empty() {
            metadata.insert(map.into(), Value::map_with(marks, true));
        }
    }
    if is_nested {
        row.insert("metadata".into(), Value::map(metadata));
    }
    row
}

/// Returns a cluster's labels, with the one that every cluster's Secret has.
fn labels(cluster: &RegisteredCluster) -> Fields {
    let mut labels = fields(&cluster.labels);
    labels.insert(SECRET_TYPE.into(), "cluster".into());
    labels
}

fn fields(marks: &BTreeMap<String, String>) -> Fields {
    marks.iter().map(|(key, value)| (key.as_str().into(), value.as_str().into())).collect()
}
