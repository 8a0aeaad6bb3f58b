//! A Service before the webhook configuration that calls it. `admission` has the other half.

use crate::graph::facts::Recorder;
use crate::graph::{Strength, Target, admission};
use crate::k8s::Object;

pub(super) fn describe(object: &Object, out: &mut Recorder) {
    if !admission::is_configuration(object) {
        return;
    }
    for webhook in object.node["webhooks"].items() {
        let service = &webhook["clientConfig"]["service"];
        let namespace = service["namespace"].text().unwrap_or_default();
        let service = Target::object("", "Service", namespace, service["name"].text());
        out.need(Strength::Preferred, "calls", service);
    }
}
