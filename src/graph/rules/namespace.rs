//! A Namespace before its contents.

use crate::graph::facts::Recorder;
use crate::graph::{Strength, Target};
use crate::k8s::Object;

pub(super) fn describe(object: &Object, out: &mut Recorder) {
    // OpenShift answers both with a Namespace of the same name.
    if ["Project", "ProjectRequest"].iter().any(|kind| object.is("project.openshift.io", kind)) {
        return out.creates(Target::object("", "Namespace", "", Some(object.name())));
    }
    out.need(Strength::Required, "is in", Target::object("", "Namespace", "", Some(out.namespace)));
}
