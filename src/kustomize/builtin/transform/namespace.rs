//! `namespace`. It also renames Namespace objects, and is set on every kind that is not known.

use crate::kustomize::builtin::edit::{self, Edit};
use crate::kustomize::builtin::error::Result;
use crate::kustomize::builtin::fields::{Create, FieldSpec};
use crate::kustomize::builtin::objects::{ResMap, Resource};
use crate::kustomize::builtin::setting::Setting;
use crate::yaml::Node;

/// The options of a `NamespaceTransformer`.
#[derive(Clone, Copy)]
pub struct Options {
    unset_only: bool,
    /// The subjects of role bindings that move too: those with this field and value.
    subjects: Option<(&'static str, &'static str)>,
}

impl Default for Options {
    fn default() -> Self {
        Self { unset_only: false, subjects: Some(("name", "default")) }
    }
}

impl Options {
    /// Reads the options from the transformer's configuration.
    pub fn of(config: Setting) -> Result<Self> {
        let mode = config.get("setRoleBindingSubjects");
        let subjects = match mode.as_str() {
            "" | "defaultOnly" => Self::default().subjects,
            "allServiceAccounts" => Some(("kind", "ServiceAccount")),
            "none" => None,
            other => {
                return Err(mode.invalid(
                    format!("unknown value `{other}`"),
                    "use `defaultOnly`, `allServiceAccounts` or `none`",
                ));
            }
        };
        Ok(Self { unset_only: config.flag("unsetOnly"), subjects })
    }
}

/// Moves every object into `namespace`.
pub fn apply(
    set: &mut ResMap,
    namespace: &str,
    specs: &[FieldSpec],
    options: Options,
) -> Result<()> {
    if namespace.is_empty() {
        return Ok(());
    }
    for at in 0..set.end() {
        set.update(at, |resource| {
            if resource.history.is_from_helm {
                return Ok(());
            }
            resource.remember_id();
            move_one(resource, namespace, specs, options)
        })?;
    }
    set.check_unique()
}

/// Moves one object into `namespace`.
pub fn move_one(
    resource: &mut Resource,
    namespace: &str,
    specs: &[FieldSpec],
    options: Options,
) -> Result<()> {
    let Resource { node, id, .. } = resource;
    if !id.is_cluster_scoped
        && let Some(metadata) = with_namespace(&node["metadata"], namespace, options)?
    {
        *node = edit::with(node, "metadata", metadata);
    }
    if let Some((field, value)) = options.subjects.filter(|_| is_binding(&id.gvk.kind)) {
        let subjects = &node["subjects"];
        if !subjects.is_null() && subjects.as_list().is_none() {
            return Err(edit::expected("a list of subjects", subjects));
        }
        let moved = edit::children(subjects, |_, subject| match subject.as_map() {
            None if !subject.is_null() => Err(edit::expected("a subject", subject)),
            _ if subject[field].text() == Some(value) => {
                with_namespace(subject, namespace, options)
            }
            _ => Ok(None),
        })?;
        if let Some(subjects) = moved {
            *node = edit::with(node, "subjects", subjects);
        }
    }
    for spec in specs.iter().filter(|spec| spec.gvk.selects(&id.gvk)) {
        let is_skipped = match &*spec.path {
            "metadata/namespace" => true,
            "metadata/name" => node["apiVersion"].text() != Some("v1"),
            "subjects/namespace" => is_binding(&spec.gvk.kind),
            _ => false,
        };
        if !is_skipped {
            spec.apply(node, Create::Scalar, &mut |field| fill(field, namespace, options))?;
        }
    }
    Ok(())
}

fn is_binding(kind: &str) -> bool {
    matches!(kind, "RoleBinding" | "ClusterRoleBinding")
}

/// Sets a field to the namespace, unless it has one that `unsetOnly` protects.
fn fill(field: &Node, namespace: &str, options: Options) -> Edit {
    let is_kept = options.unset_only && field.text().is_some_and(|text| !text.is_empty());
    if is_kept { Ok(None) } else { edit::overwrite(field, edit::string(namespace)) }
}

fn with_namespace(map: &Node, namespace: &str, options: Options) -> Edit {
    Ok(fill(&map["namespace"], namespace, options)?.map(|new| edit::with(map, "namespace", new)))
}
