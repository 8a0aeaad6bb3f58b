//! The container images that a unit starts or stops using.

use std::collections::{BTreeMap, BTreeSet};

use super::secrets::Secrets;
use crate::k8s::{Object, ObjectId, image_name};

/// One image in place of another, or one that is new to the unit or gone from it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageChange {
    pub after: Option<String>,
    pub before: Option<String>,
}

impl ImageChange {
    /// The image's name, and its versions before and after. A version is a tag or a digest, and
    /// the earlier one has the earlier name too if that differs.
    pub fn parts(&self) -> (&str, Option<&str>, Option<&str>) {
        let (before, after) = (self.before.as_deref(), self.after.as_deref());
        let name = split(after.or(before).unwrap_or_default()).0;
        let version = |image| match split(image) {
            (own, version) if own == name => version,
            _ => image,
        };
        (name, before.map(version), after.map(version))
    }
}

pub fn compare(before: &[Object], after: &[Object], secrets: &Secrets) -> Vec<ImageChange> {
    let (before, after) = (images(before), images(after));
    let mut changes = BTreeSet::new();
    for (container, new) in &after {
        let old = before.get(container);
        if old.map_or_else(|| !before.values().any(|it| it == new), |old| old != new) {
            changes.insert((old.copied(), Some(*new)));
        }
    }
    for (container, old) in &before {
        if !after.contains_key(container) && !after.values().any(|it| it == old) {
            changes.insert((Some(*old), None));
        }
    }
    let owned = |image: Option<&str>| image.map(|it| secrets.scrub(it));
    let mut changes: Vec<_> = (changes.into_iter())
        .map(|(before, after)| ImageChange { before: owned(before), after: owned(after) })
        .collect();
    changes.sort();
    changes
}

/// By object, container name, and which container of that name it is. They are found at any
/// depth, so that a custom resource's pod templates count.
pub fn images(objects: &[Object]) -> BTreeMap<(ObjectId, &str, usize), &str> {
    let mut images = BTreeMap::new();
    for object in objects.iter().filter(|object| object.kind() != "Secret") {
        let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
        object.node.walk(&mut |node| {
            for container in ["containers", "initContainers"].iter().flat_map(|it| node[it].items())
            {
                let name = container["name"].text().unwrap_or_default();
                let count = seen.entry(name).or_default();
                *count += 1;
                images
                    .extend(container["image"].text().map(|it| ((object.id(), name, *count), it)));
            }
        });
    }
    images
}

fn split(image: &str) -> (&str, &str) {
    let name = image_name(image);
    match image.strip_prefix(name).unwrap_or_default().trim_start_matches([':', '@']) {
        "" => (name, "latest"),
        version => (name, version),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(containers: &[(&str, &str)]) -> [Object; 1] {
        let all: Value = containers.iter().map(|it| json!({"name": it.0, "image": it.1})).collect();
        [Object::new((&json!({"containers": all})).into(), None)]
    }

    #[test]
    fn images_are_paired_by_their_container() {
        let before = pod(&[("a", "reg:5000/a"), ("b", "old/b:1"), ("c", "c:1"), ("d", "d:1")]);
        let after = pod(&[("a", "reg:5000/a:2@sha256:f"), ("b", "new/x:2"), ("renamed", "c:1")]);
        let changes = compare(&before, &after, &Secrets::default());
        assert_eq!(
            changes.iter().map(ImageChange::parts).collect::<Vec<_>>(),
            [
                ("d", Some("1"), None),
                ("new/x", Some("old/b:1"), Some("2")),
                ("reg:5000/a", Some("latest"), Some("2@sha256:f")),
            ]
        );
    }
}
