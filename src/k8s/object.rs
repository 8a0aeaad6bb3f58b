//! Rendered Kubernetes objects and their identities.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;

use crate::diagnostic::{Diagnostic, Location, Source};
use crate::yaml::{Map, Node};

#[derive(Clone, Debug)]
pub struct Object {
    pub node: Node,
    /// Where it was first written. The `kustomize` program does not tell.
    pub origin: Option<Location>,
    /// The chart that made it, if one did. `origin` is then where the user asks for that.
    pub chart: Option<Arc<ChartOrigin>>,
}

/// What is known of the run of a chart that made an object.
#[derive(Clone)]
pub struct ChartOrigin {
    pub name: String,
    pub version: String,
    /// It differs between any two charts whose files do.
    pub digest: String,
    /// Whether a range of versions was resolved from the cache, and not by its repository.
    pub is_last_seen: bool,
    /// Whether the object is from the chart's `crds/`, and so no part of a Helm release.
    pub is_in_crds_folder: bool,
    /// Whether no schema of the chart had to be left out for want of a network.
    pub is_validated: bool,
    /// The secret values that the chart was given, and may have put anywhere.
    pub secrets: Vec<String>,
    /// Whether the engine may give it other values: a variable's, or some that git lacks.
    pub is_guess: bool,
    /// Each text among the values that it was given.
    pub given_words: BTreeSet<String>,
    /// The warnings about its values.
    pub remarks: Vec<Diagnostic>,
}

// The secrets stay out of debug output.
impl fmt::Debug for ChartOrigin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

impl From<&serde_json::Value> for Object {
    fn from(json: &serde_json::Value) -> Self {
        Self::new(json.into(), None)
    }
}

impl Object {
    /// Makes an object that no chart has made.
    pub fn new(node: Node, origin: Option<Location>) -> Self {
        Self { node, origin, chart: None }
    }

    /// Makes the object of a file's document.
    pub fn written(node: Node, source: &Arc<Source>) -> Self {
        let origin = source.locate(node.span.bytes());
        Self::new(node, Some(origin))
    }

    pub fn api_version(&self) -> &str {
        self.node["apiVersion"].text().unwrap_or_default()
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version().rsplit_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &str {
        self.api_version().rsplit('/').next().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.node["kind"].text().unwrap_or_default()
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    pub fn name(&self) -> &str {
        self.node["metadata"]["name"].text().unwrap_or_default()
    }

    /// As written, even on a cluster-scoped kind. Empty if there is none.
    pub fn namespace(&self) -> &str {
        self.node["metadata"]["namespace"].text().unwrap_or_default()
    }

    /// Whether it is one of Helm's hooks.
    pub fn is_helm_hook(&self) -> bool {
        self.annotation("helm.sh/hook").is_some()
    }

    /// Whether it is from a chart's `crds/`.
    pub fn is_in_crds_folder(&self) -> bool {
        self.chart.as_ref().is_some_and(|chart| chart.is_in_crds_folder)
    }

    /// Whether Helm leaves it out of a release's manifest, and so never deletes it with the rest.
    pub fn is_outside_release(&self) -> bool {
        self.is_helm_hook() || self.is_in_crds_folder()
    }

    pub fn labels(&self) -> &Node {
        &self.node["metadata"]["labels"]
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.node["metadata"]["annotations"][key].text()
    }

    /// Sets a label or annotation. `map` is `labels` or `annotations`.
    pub fn mark(&mut self, map: &str, key: &str, value: impl Into<Node>) {
        let Some(metadata) = self.metadata_mut() else { return };
        let mut marks = metadata.get(map).and_then(Node::as_map).cloned().unwrap_or_default();
        marks.insert(key, value);
        metadata.insert(map, marks);
    }

    /// Sets each of the `labels` and `annotations` that `metadata` has.
    pub fn mark_all(&mut self, metadata: &serde_json::Map<String, serde_json::Value>) {
        for (map, marks) in metadata {
            for (key, value) in marks.as_object().into_iter().flatten() {
                self.mark(map, key, value);
            }
        }
    }

    /// Returns the `metadata` for editing, if it is a mapping.
    pub fn metadata_mut(&mut self) -> Option<&mut Map> {
        self.node.as_map_mut()?.get_mut("metadata")?.as_map_mut()
    }

    /// The identity as written. `Kinds::id` gives the one that the cluster sees.
    pub fn id(&self) -> ObjectId {
        ObjectId::new(self.group(), self.kind(), self.namespace(), self.name())
    }
}

/// What makes an object the same object from one render to the next. The version is no part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId {
    pub kind: CompactString,
    pub group: CompactString,
    pub namespace: CompactString,
    pub name: CompactString,
}

/// The characters that kustomize writes in a generated name's hash.
const HASH_ALPHABET: &str = "2456789bcdfghkmt";
const HASH_LENGTH: usize = 10;

impl ObjectId {
    /// Returns a generated ConfigMap's or Secret's identity without the hash in its name.
    pub fn without_hash(&self) -> Option<Self> {
        let (stem, hash) = self.name.rsplit_once('-')?;
        let is_hash = hash.len() == HASH_LENGTH && hash.chars().all(|c| HASH_ALPHABET.contains(c));
        let is_generated =
            self.group.is_empty() && matches!(self.kind.as_str(), "ConfigMap" | "Secret");
        (is_hash && is_generated).then(|| Self { name: stem.into(), ..self.clone() })
    }

    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            kind: kind.into(),
            group: group.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

/// `Kind/namespace/name`, or `Kind/name`: the spelling that the configuration uses too.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{}/{}", self.kind, self.name),
            namespace => write!(f, "{}/{namespace}/{}", self.kind, self.name),
        }
    }
}

/// An image's reference without its tag and digest.
pub fn image_name(reference: &str) -> &str {
    let named = reference.split('@').next().unwrap_or(reference);
    named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(named, |(name, _)| name)
}
