//! The `target` of a patch, and the `select` and `reject` of a replacement.

use super::label_selector::LabelSelector;
use super::{Pattern, ResMap, Resource};
use crate::kustomize::builtin::error::Result;
use crate::kustomize::builtin::setting::Setting;

const IDENTITY: [&str; 5] = ["group", "version", "kind", "name", "namespace"];

/// A filter for objects by type, name, namespace, labels and annotations.
pub struct Selector<'a> {
    group: Pattern<'a>,
    version: Pattern<'a>,
    kind: Pattern<'a>,
    name: Pattern<'a>,
    namespace: Pattern<'a>,
    labels: LabelSelector<'a>,
    annotations: LabelSelector<'a>,
    has_identity: bool,
}

impl<'a> Selector<'a> {
    /// Reads a selector, and compiles its patterns.
    pub fn of(setting: Setting<'a>) -> Result<Self> {
        let pattern = |key| setting.get(key).blame(Pattern::whole(setting.text(key)));
        let terms = |key| setting.get(key).blame(LabelSelector::parse(setting.text(key)));
        Ok(Self {
            group: pattern("group")?,
            version: pattern("version")?,
            kind: pattern("kind")?,
            name: pattern("name")?,
            namespace: pattern("namespace")?,
            labels: terms("labelSelector")?,
            annotations: terms("annotationSelector")?,
            has_identity: IDENTITY.iter().any(|key| !setting.text(key).is_empty()),
        })
    }

    /// Formats a selector for a message, such as `kind: Deployment, name: web`.
    pub fn describe(setting: Setting) -> String {
        let keys = IDENTITY.into_iter().chain(["labelSelector", "annotationSelector"]);
        let given = keys.filter(|key| !setting.text(key).is_empty());
        given.map(|key| format!("{key}: {}", setting.text(key))).collect::<Vec<_>>().join(", ")
    }

    /// Finds a patch's targets, by their first or their present name and namespace.
    pub fn patch_targets(&self, set: &ResMap) -> Vec<usize> {
        set.find(self.name.exact(), |resource| {
            let both = [resource.original(), resource.current()];
            self.fits_type(resource, &resource.id.gvk.kind)
                && both.iter().any(|alias| self.name.matches(alias.name))
                && both.iter().any(|alias| self.namespace.matches(alias.scope))
                && self.fits_metadata(resource)
        })
    }

    /// Finds a replacement's targets, by any identity that they have had.
    pub fn replacement_targets(&self, set: &ResMap, rejects: &[Self]) -> Vec<usize> {
        set.find(self.name.exact(), |resource| {
            self.fits_an_identity(resource)
                && self.fits_metadata(resource)
                && !rejects.iter().any(|reject| reject.rejects(resource))
        })
    }

    /// Whether the identity or the metadata matches: either is enough to reject.
    fn rejects(&self, resource: &Resource) -> bool {
        let has_terms = !self.labels.is_empty() || !self.annotations.is_empty();
        (self.has_identity && self.fits_an_identity(resource))
            || (has_terms && self.fits_metadata(resource))
    }

    fn fits_an_identity(&self, resource: &Resource) -> bool {
        resource.written_aliases().any(|alias| {
            self.fits_type(resource, alias.kind)
                && self.name.matches(alias.name)
                && self.namespace.matches(alias.scope)
        })
    }

    fn fits_type(&self, resource: &Resource, kind: &str) -> bool {
        let gvk = &resource.id.gvk;
        self.kind.matches(kind)
            && self.group.matches(&gvk.group)
            && self.version.matches(&gvk.version)
    }

    fn fits_metadata(&self, resource: &Resource) -> bool {
        let metadata = &resource.node["metadata"];
        self.labels.matches(&metadata["labels"])
            && self.annotations.matches(&metadata["annotations"])
    }
}
