//! What a handover does to the objects that an engine wrote. It works on the objects and not on
//! the settings, because the old ones' settings and units may be gone.

use serde_json::Value;

use super::controller_of;
use crate::k8s::json::set;
use crate::lock::handover::{EngineObject, Role};

const ANNOTATION: &str = "stackbridge/handover";

/// How a deployer is held back during a handover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Posture {
    /// It syncs nothing and deletes nothing.
    Disarmed,
    /// It syncs and deletes nothing, so that it can stop the releases that it applies.
    Holding,
    /// It syncs, and deletes nothing.
    Adopting,
}

impl Posture {
    /// Edits an engine's object. A source or a project stays as it is.
    pub fn put_on(self, object: &mut Value) {
        let id = EngineObject::of(object).filter(|id| id.kind.role != Role::Supports);
        if let Some(controller) = id.and_then(|id| controller_of(id.kind)) {
            controller.set_posture(object, self);
            self.mark(object);
        }
    }

    /// Whether a live object has reached this posture.
    pub fn is_on(self, live: &Value) -> bool {
        live["metadata"]["annotations"][ANNOTATION] == self.name()
    }

    fn name(self) -> &'static str {
        match self {
            Self::Disarmed => "disarmed",
            Self::Holding => "holding",
            Self::Adopting => "adopting",
        }
    }

    pub(super) fn mark(self, object: &mut Value) {
        set(object, &["metadata", "annotations", ANNOTATION], self.name());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_set_loses_each_units_finalizer_and_keeps_other_peoples() {
        let finalizers =
            ["resources-finalizer.argocd.argoproj.io/background", "example.test/audit"];
        let patch = json!({
            "metadata": {"finalizers": finalizers},
            "spec": {"syncPolicy": {"automated": {"prune": true}}},
        });
        let list = json!({"list": {"elements": [{"app": "a", "patch": patch}]}});
        let mut object = json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "ApplicationSet",
            "metadata": {"name": "dev", "namespace": "argocd"},
            "spec": {"generators": [{"matrix": {"generators": [list]}}], "template": {}},
        });
        Posture::Disarmed.put_on(&mut object);
        assert_eq!(
            object["spec"]["generators"][0]["matrix"]["generators"][0]["list"]["elements"][0]["patch"],
            json!({"metadata": {"finalizers": ["example.test/audit"]}})
        );
        let once = object.to_string();
        Posture::Disarmed.put_on(&mut object);
        assert_eq!(object.to_string(), once);
    }
}
