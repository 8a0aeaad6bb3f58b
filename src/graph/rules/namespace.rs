//! A Namespace before its contents.

use crate::graph::facts::Recorder;
use crate::graph::{Strength, Target};
use crate::k8s::Object;

pub(super) fn describe(_: &Object, out: &mut Recorder) {
    out.need(Strength::Required, "is in", Target::object("", "Namespace", "", Some(out.namespace)));
}
