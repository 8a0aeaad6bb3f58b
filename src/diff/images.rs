//! The container images that a unit starts or stops using.

use std::collections::{BTreeMap, BTreeSet};

use crate::object::Object;

/// The versions of one image that went and came. A version is a tag, a digest or both.
#[derive(Debug, PartialEq)]
pub struct ImageChange {
    pub name: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
}

pub fn compare(before: &[Object], after: &[Object]) -> Vec<ImageChange> {
    let (before, after) = (images(before), images(after));
    let versions = |images: &BTreeMap<&str, BTreeSet<&str>>, name: &str| {
        images.get(name).into_iter().flatten().map(|&version| version.to_owned()).collect()
    };
    let names: BTreeSet<&str> = before.keys().chain(after.keys()).copied().collect();
    let change = |name: &str| ImageChange {
        name: name.to_owned(),
        before: versions(&before, name),
        after: versions(&after, name),
    };
    names.into_iter().filter(|name| before.get(name) != after.get(name)).map(change).collect()
}

/// Finds containers at any depth, so that a custom resource's pod template counts.
fn images(objects: &[Object]) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut images: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for object in objects.iter().filter(|object| object.kind() != "Secret") {
        object.node.walk(&mut |node| {
            let containers =
                node["containers"].items().iter().chain(node["initContainers"].items());
            for (name, version) in containers.filter_map(|it| it["image"].text()).map(split) {
                images.entry(name).or_default().insert(version);
            }
        });
    }
    images
}

fn split(image: &str) -> (&str, &str) {
    let untagged = image.split('@').next().unwrap_or(image);
    let name =
        untagged.rsplit_once(':').filter(|it| !it.1.contains('/')).map_or(untagged, |it| it.0);
    match image.strip_prefix(name).unwrap_or_default().trim_start_matches([':', '@']) {
        "" => (name, "latest"),
        version => (name, version),
    }
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn a_port_is_no_tag() {
        assert_eq!(split("reg:5000/web"), ("reg:5000/web", "latest"));
        assert_eq!(split("reg:5000/web:1@sha256:a"), ("reg:5000/web", "1@sha256:a"));
        assert_eq!(split("web@sha256:a"), ("web", "sha256:a"));
    }
}
