//! A guess, from names alone, at which objects a stack's patch or replacement reaches.

use crate::k8s::Object;
use crate::yaml::Node;

/// The kind, name and namespace that a patch or a replacement asks for.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    kind: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    /// It also asks for something that the guess does not look at.
    asks_more: bool,
}

/// How well an object fits a selector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// Only a trial build can tell.
    Perhaps,
    Yes,
}

impl Selector {
    /// Reads a patch's `target`, or a replacement's `source` or `select`.
    pub fn of_target(target: &Node) -> Self {
        let text = |key| target[key].text().filter(|text| !text.is_empty());
        let identity = ["kind", "name", "namespace"].map(text);
        let by_pattern = identity.into_iter().flatten().any(is_pattern);
        let by_metadata = text("labelSelector").or(text("annotationSelector")).is_some();
        let by_api = text("kind").is_none() && text("group").or(text("version")).is_some();
        let [kind, name, namespace] =
            identity.map(|text| text.filter(|text| !is_pattern(text)).map(str::to_owned));
        Self { kind, name, namespace, asks_more: by_pattern || by_metadata || by_api }
    }

    /// Reads the target that a strategic-merge patch names itself.
    pub fn of_patch(patch: &Node) -> Self {
        let metadata = &patch["metadata"];
        Self::named(patch["kind"].text(), &metadata["name"], &metadata["namespace"])
    }

    /// Selects the objects with this identity. A missing part matches anything.
    pub fn named(kind: Option<&str>, name: &Node, namespace: &Node) -> Self {
        Self {
            kind: kind.map(str::to_owned),
            name: name.text().map(str::to_owned),
            namespace: namespace.text().map(str::to_owned),
            asks_more: false,
        }
    }

    /// Returns the best match among `objects`.
    pub fn best<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) -> Match {
        objects.into_iter().map(|object| self.matches(object)).max().unwrap_or(Match::No)
    }

    fn matches(&self, object: &Object) -> Match {
        if self.kind.as_ref().is_some_and(|kind| kind != object.kind()) {
            return Match::No;
        }
        let elsewhere = self.namespace.as_ref().is_some_and(|own| own != object.namespace());
        match self.name.as_deref().filter(|name| *name != object.name()) {
            None if !self.asks_more && !elsewhere => Match::Yes,
            None => Match::Perhaps,
            // kustomize also matches the names that an object had before, or gets from, a prefix,
            // a suffix or a hash.
            Some(name) if name.contains(object.name()) || object.name().contains(name) => {
                Match::Perhaps
            }
            Some(_) => Match::No,
        }
    }
}

fn is_pattern(text: &str) -> bool {
    text.contains(|c| "*+?|()[]{}^$\\".contains(c))
}
