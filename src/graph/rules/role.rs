//! A Role before its bindings. Only an account that may not `bind` is refused otherwise.

use crate::graph::facts::Recorder;
use crate::graph::{Strength, Target};
use crate::k8s::Object;

const GROUP: &str = "rbac.authorization.k8s.io";

pub(super) fn describe(object: &Object, out: &mut Recorder) {
    let role = &object.node["roleRef"];
    if let Some(kind) = role["kind"].text().filter(|_| object.group() == GROUP) {
        let namespace = if kind == "Role" { out.namespace } else { "" };
        let role = Target::object(GROUP, kind, namespace, role["name"].text());
        out.need(Strength::Preferred, "binds", role);
    }
}
