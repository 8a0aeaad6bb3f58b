//! An OLM Subscription before the users of its operator's APIs.

use crate::graph::Target;
use crate::graph::facts::{Product, Recorder};
use crate::k8s::Object;

pub const GROUP: &str = "operators.coreos.com";

/// Each line has the names of an operator's package, a colon, and the API groups that it brings, also
/// through the operands that it installs. A word without a dot is a namespace that it creates.
const PACKAGES: &str = include_str!("olm.txt");

/// Whether the object has OLM install an operator.
pub fn is_subscription(object: &Object) -> bool {
    object.is(GROUP, "Subscription")
}

/// Whether the object has a controller install things that git does not show and no table lists.
pub fn installs_unknown(object: &Object) -> bool {
    match (object.group(), object.kind()) {
        (GROUP, "Subscription") => products(object).is_empty(),
        ("olm.operatorframework.io", "ClusterExtension")
        | ("pkg.crossplane.io", "Provider" | "Configuration")
        | ("helm.cattle.io", "HelmChart") => true,
        _ => false,
    }
}

pub(super) fn describe(object: &Object, out: &mut Recorder) {
    if !is_subscription(object) {
        return;
    }
    for word in products(object) {
        if word.contains('.') {
            out.provides(Product::ApiGroup(word.into()));
        } else {
            out.creates(Target::object("", "Namespace", "", Some(word)));
        }
    }
}

/// Lists what a Subscription's package brings.
fn products(subscription: &Object) -> Vec<&'static str> {
    let package = subscription.node["spec"]["name"].text().unwrap_or_default();
    let mut lines = PACKAGES.lines().filter_map(|line| line.split_once(':'));
    let line = lines.find(|(names, _)| names.split_whitespace().any(|name| name == package));
    line.into_iter().flat_map(|(_, products)| products.split_whitespace()).collect()
}
