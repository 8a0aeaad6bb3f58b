//! `protect: data`: gives each object that may cost data its engine's marks against deletion.
//!
//! A controller builds the user's own folders, so the marks are patches in its deployer. Any other
//! engine gets YAML from us, with the marks in it.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json, json};

use super::Workspace;
use super::edits::{Surroundings, generated_files};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{self, Context};
use crate::k8s::Object;
use crate::model::Unit;
use crate::yaml::{self, Node};

type Marks = Vec<(&'static str, String)>;

impl Workspace {
    /// Marks the unit's objects. Fails if one would reach the cluster without its marks.
    pub(super) fn protect(
        &self,
        context: &Context,
        surroundings: &Surroundings,
        unit: &mut Unit,
    ) -> Result<()> {
        let engine = engine::of(context.environment.engine);
        let wanted = |object: &Object| wanted_marks(context, surroundings, object);
        let mut data =
            unit.objects.iter().filter(|object| is_covered(context, surroundings, object));
        if data.any(|object| engine.keep_marks(object).is_empty()) {
            let note = format!("`{}` has no keep marks that we know", context.environment.engine);
            return Err(unprotected(unit, "its objects").note(note).fix("set `protect: none`"));
        }
        if unit.objects.iter().all(|object| wanted(object).is_empty()) {
            return Ok(());
        }
        if engine.controller().is_none() {
            for object in &mut unit.objects {
                for (key, value) in wanted(object) {
                    object.mark("annotations", key, value.as_str());
                }
            }
            return Ok(());
        }
        if let Some(caveat) = &unit.caveat {
            return Err(unprotected(unit, "its objects").note(&caveat.message));
        }
        let files = generated_files(context, unit)?;
        let (_, kustomization) = self.edited_kustomization(&unit.deployer.source, &files)?;
        // A patch meets each object before any variable in its name is replaced.
        let built = self.build_as(context, &unit.deployer.source, Some(unit))?;
        unit.keep_patches =
            patches(built.iter().zip(unit.objects.iter().map(wanted)), &kustomization)?;
        unit.deployer = engine.declare(context, unit);
        let mut objects = self.build_as(context, &unit.deployer.source, Some(unit))?;
        surroundings.finish(&unit.deployer, &mut objects);
        let unmarked = std::mem::replace(&mut unit.objects, objects);
        unit.unedited.get_or_insert(unmarked);

        // A patch's target is a guess at the names that kustomize has when it runs the patch.
        for object in &unit.objects {
            if wanted(object).iter().any(|(key, value)| object.annotation(key) != Some(value)) {
                let id = surroundings.kinds.id(object);
                return Err(unprotected(unit, &format!("`{id}`")).at(object.origin.clone()));
            }
        }
        Ok(())
    }
}

/// Whether the object may cost data, and its loss has not been accepted.
fn is_covered(context: &Context, surroundings: &Surroundings, object: &Object) -> bool {
    let environment = context.environment;
    environment.kinds.of(object).is_data() && {
        let id = surroundings.kinds.id(object);
        !environment.settings.accept_loss.iter().any(|name| name.names(&id))
    }
}

fn wanted_marks(context: &Context, surroundings: &Surroundings, object: &Object) -> Marks {
    let engine = engine::of(context.environment.engine);
    if is_covered(context, surroundings, object) { engine.keep_marks(object) } else { Vec::new() }
}

/// Makes one patch for each kind whose objects all get the same marks, so that a new claim changes
/// no generated file. Any other object gets a patch of its own.
fn patches<'a>(
    objects: impl Iterator<Item = (&'a Object, Marks)>,
    kustomization: &Node,
) -> Result<Vec<Json>> {
    let mut by_kind: BTreeMap<_, Vec<(&Object, Marks)>> = BTreeMap::new();
    for (object, marks) in objects {
        by_kind.entry((object.kind(), object.group())).or_default().push((object, marks));
    }
    let mut patches = Vec::new();
    for ((kind, group), mut members) in by_kind {
        members.sort_by_key(|(object, _)| (object.namespace(), object.name()));
        let is_uniform = members.windows(2).all(|pair| pair[0].1 == pair[1].1);
        members.truncate(if is_uniform { 1 } else { members.len() });
        for (object, marks) in members.iter().filter(|(_, marks)| !marks.is_empty()) {
            // An empty `group` would match every group, and `^$` matches only the core one.
            let mut target =
                json!({"group": if group.is_empty() { "^$" } else { group }, "kind": kind});
            if !is_uniform {
                let namesakes = members.iter().filter(|(other, _)| other.name() == object.name());
                narrow(&mut target, object, namesakes.count() > 1, kustomization);
            }
            let annotations: Map<_, _> =
                marks.iter().map(|(k, v)| (k.to_string(), json!(v))).collect();
            let patch = json!({
                "apiVersion": object.api_version(),
                "kind": kind,
                "metadata": {"name": "any", "annotations": annotations},
            });
            patches.push(json!({"target": target, "patch": yaml::to_string(&patch)?}));
        }
    }
    Ok(patches)
}

/// Narrows a target to one object. Patches run before their kustomization's own namespace, prefix
/// and suffix and before a generated name gets its hash, and a target's fields are regular expressions.
fn narrow(target: &mut Json, object: &Object, has_namesake: bool, kustomization: &Node) {
    let [prefix, suffix] =
        ["namePrefix", "nameSuffix"].map(|k| kustomization[k].text().unwrap_or(""));
    let unhashed = object.id().without_hash();
    let name = unhashed.as_ref().map_or(object.name(), |id| &id.name);
    let bare = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
    // kustomize leaves the name of a Namespace or a CRD as it is.
    let is_renamed = !matches!(object.kind(), "Namespace" | "CustomResourceDefinition");
    target["name"] = literal(bare.filter(|_| is_renamed).unwrap_or(name)).into();
    if has_namesake && kustomization["namespace"].is_null() && !object.namespace().is_empty() {
        target["namespace"] = literal(object.namespace()).into();
    }
}

/// Spells a regular expression that matches just this text, and that holds no `${`.
fn literal(text: &str) -> String {
    text.chars()
        .map(|c| if ".${}*+?()|".contains(c) { format!("[{c}]") } else { c.to_string() })
        .collect()
}

fn unprotected(unit: &Unit, what: &str) -> Diagnostic {
    Diagnostic::error(format!("`protect: data` cannot mark {what} in the unit `{}`", unit.name))
        .at(unit.location.clone())
        .fix("write the engine's keep marks into the manifest, or set `protect: none`")
}
