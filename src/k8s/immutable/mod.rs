//! Updates that the API server refuses although it would create the same object.
//!
//! The update is a server-side apply by the manager that wrote the live object. `built_in` has the
//! rules of Kubernetes' own kinds, which compare fields as `stored` gives them, and `custom` follows
//! a CRD's transition rules.

mod built_in;
mod custom;
mod pod;
mod stored;

use std::fmt;

use super::Object;
use crate::yaml::Node;

/// Why an update is refused. It prints as the phrase that follows the object's name, and never
/// holds a field's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal(Reason);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Reason {
    /// The paths of the fields that may not change as they do.
    Immutable(Vec<String>),
    /// A claim asks for less storage.
    Shrinks,
    /// The strategy at this path gets a type that forbids the `rollingUpdate` that the server added.
    KeptDefault(&'static str),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Reason::Immutable(paths) => write!(f, "changes the immutable `{}`", paths.join("`, `")),
            Reason::Shrinks => f.write_str("shrinks"),
            Reason::KeptDefault(path) => {
                write!(f, "changes `{path}.type` while the default `{path}.rollingUpdate` stays")
            }
        }
    }
}

/// Returns why the server refuses to update `live`, as it was last applied, to `manifest`. `crd` is
/// the definition of a custom resource, which is not judged without one.
pub fn refusal(live: &Object, manifest: &Object, crd: Option<&Object>) -> Option<Refusal> {
    let reason = match crd {
        _ if live.node == manifest.node => None,
        Some(crd) => immutable(custom::refused_fields(live, manifest, crd)),
        None => built_in::reason(live, manifest),
    };
    reason.map(Refusal)
}

fn immutable(paths: Vec<String>) -> Option<Reason> {
    (!paths.is_empty()).then_some(Reason::Immutable(paths))
}

/// Returns the node at a dotted path, or null.
fn at<'a>(node: &'a Node, path: &str) -> &'a Node {
    path.split('.').fold(node, |node, key| &node[key])
}

/// Returns a copy of `node` that lacks the field at a dotted path.
fn without(node: &Node, path: &str) -> Node {
    let mut copy = node.clone();
    match (copy.as_map_mut(), path.split_once('.')) {
        (Some(map), Some((key, rest))) => map.insert(key, without(&node[key], rest)),
        (Some(map), None) => drop(map.remove(path)),
        (None, _) => {}
    }
    copy
}

/// Whether each item of the list `part` is in the list `whole`.
fn is_subset(part: &Node, whole: &Node) -> bool {
    part.items().iter().all(|item| whole.items().contains(item))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::Source;

    fn phrase(template: &str, old: &str, new: &str, crd: Option<&Object>) -> Option<String> {
        let [live, manifest] = [old, new].map(|text| object(&template.replace('@', text)));
        refusal(&live, &manifest, crd).map(|refusal| refusal.to_string())
    }

    fn object(text: &str) -> Object {
        let node = crate::yaml::parse(&Source::new("a.yaml", text)).unwrap().remove(0);
        Object::new(node, None)
    }

    #[test]
    fn a_claim_may_grow_and_not_shrink() {
        let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, \
                     spec: {resources: {requests: {storage: @}}}}";
        assert_eq!(phrase(claim, "1Gi", "1G", None).unwrap(), "shrinks");
        assert_eq!(phrase(claim, "1G", "1e9", None), None);
        assert_eq!(phrase(claim, "1G", "1Gi", None), None);
        assert_eq!(phrase(claim, "1G", "'${SIZE}'", None), None);
    }

    #[test]
    fn a_kind_of_another_group_has_no_built_in_rules() {
        let job = "{apiVersion: a.test/v1, kind: Job, spec: {template: @}}";
        assert_eq!(phrase(job, "a", "b", None), None);
    }

    #[test]
    fn a_phrase_names_fields_and_no_key_or_value() {
        let secret = "{apiVersion: v1, kind: Secret, immutable: true, type: @, stringData: {@: @}}";
        assert_eq!(phrase(secret, "a", "b", None).unwrap(), "changes the immutable `type`, `data`");

        let crd = object(
            "spec: {versions: [{name: v1, schema: {openAPIV3Schema: {properties: {spec: \
             {additionalProperties: {x-kubernetes-validations: [{rule: self == oldSelf}]}}}}}}]}",
        );
        let thing = "{apiVersion: a.test/v1, kind: Thing, spec: {a: @, b: @}}";
        assert_eq!(phrase(thing, "a", "b", Some(&crd)).unwrap(), "changes the immutable `spec.*`");
    }
}
