//! What a handover does to the objects that an engine wrote. It works on the objects and not on
//! the settings, because the old ones' settings and units may be gone. Twice is the same as once.

use serde_json::Value;

use crate::k8s::json::{items, remove, set, text};
use crate::lock::handover::{APPLICATION, APPLICATION_SET, EngineObject, KUSTOMIZATION};

const ANNOTATION: &str = "stackbridge/handover";
pub const FINALIZER_PREFIX: &str = "resources-finalizer.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Posture {
    /// It syncs nothing and deletes nothing.
    Disarmed,
    /// It syncs, and deletes nothing.
    Adopting,
}

impl Posture {
    /// Leaves a source or a project as it is.
    pub fn put_on(self, object: &mut Value) {
        match EngineObject::of(object).map(|id| id.kind) {
            Some(KUSTOMIZATION) => self.on_kustomization(object),
            Some(APPLICATION) => self.on_application(object),
            Some(APPLICATION_SET) => self.on_set(object),
            _ => return,
        }
        self.mark(object);
    }

    pub(super) fn is_on(self, live: &Value) -> bool {
        live["metadata"]["annotations"][ANNOTATION] == self.name()
    }

    fn name(self) -> &'static str {
        match self {
            Self::Disarmed => "disarmed",
            Self::Adopting => "adopting",
        }
    }

    fn mark(self, object: &mut Value) {
        set(object, &["metadata", "annotations", ANNOTATION], self.name());
    }

    fn on_kustomization(self, object: &mut Value) {
        set(object, &["spec", "prune"], false);
        set(object, &["spec", "deletionPolicy"], "Orphan");
        if self == Self::Disarmed {
            set(object, &["spec", "suspend"], true);
        }
    }

    fn on_application(self, object: &mut Value) {
        let finalizers = items(&object["metadata"]["finalizers"]);
        let others: Vec<_> =
            finalizers.filter(|name| !text(name).starts_with(FINALIZER_PREFIX)).cloned().collect();
        if others.is_empty() {
            remove(object, &["metadata", "finalizers"]);
        } else {
            set(object, &["metadata", "finalizers"], others);
        }
        // A child that may not prune stays out of sync, and would hold back the later waves.
        remove(object, &["metadata", "annotations", "argocd.argoproj.io/sync-wave"]);
        if self == Self::Disarmed {
            remove(object, &["spec", "syncPolicy", "automated"]);
        } else if let Some(Value::Object(automated)) =
            object.pointer_mut("/spec/syncPolicy/automated")
        {
            automated.shift_remove("prune");
        }
    }

    fn on_set(self, object: &mut Value) {
        set(object, &["spec", "syncPolicy", "preserveResourcesOnDeletion"], true);
        // RollingSync syncs even without `automated`, and waits as waves do.
        remove(object, &["spec", "strategy"]);
        if let Some(template) = object.pointer_mut("/spec/template") {
            self.on_application(template);
            self.mark(template);
        }
        if let Some(generators) = object.pointer_mut("/spec/generators") {
            self.on_patches(generators);
        }
    }

    /// What only some units have is in their list element's `patch`.
    fn on_patches(self, generator: &mut Value) {
        match generator {
            Value::Array(items) => items.iter_mut().for_each(|item| self.on_patches(item)),
            Value::Object(fields) => match fields.get_mut("patch") {
                Some(patch) => self.on_application(patch),
                None => fields.values_mut().for_each(|field| self.on_patches(field)),
            },
            _ => {}
        }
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
