//! Builds a unit as its deployer does: with the deployer's own edits, before and after kustomize.

use std::sync::Arc;

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::charts::renders_helm_charts;
use super::{ChartDepth, Workspace};
use crate::config::{Environment, Protect};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{self, Context, Variables, rendered};
use crate::k8s::json::{combine, items, text};
use crate::k8s::{Kinds, Object};
use crate::kustomize::Kustomization;
use crate::model::{BuildEdits, Deployer, Unit, UnitSource, objects_of};
use crate::stack::no_kustomization;
use crate::tree::{EditedTree, Files, RepoPath, Tree};
use crate::yaml::{self, Node};

/// What a deployer's edits after the build depend on, beyond its own unit.
pub(super) struct Surroundings {
    pub kinds: Kinds,
    /// The ConfigMaps and Secrets that variables may come from.
    pub holders: Vec<Object>,
}

impl Surroundings {
    /// Takes note of these objects.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let objects = Vec::from_iter(objects);
        let holders = objects.iter().filter(|o| o.is("", "ConfigMap") || o.is("", "Secret"));
        Self { holders: holders.map(|&o| o.clone()).collect(), kinds: Kinds::of(objects) }
    }

    /// Gives an object that names no namespace this one. Only the cluster knows the scope of an unknown
    /// kind, and most are namespaced.
    pub fn fill_namespace(&self, object: &mut Object, namespace: &str) {
        if object.namespace().is_empty()
            && self.kinds.is_namespaced(object) != Some(false)
            && let Some(metadata) = object.metadata_mut()
        {
            metadata.insert("namespace", namespace);
        }
    }

    /// Makes the edits that come after the build: variables, common metadata, and the namespace.
    pub fn finish(&self, deployer: &Deployer, objects: &mut [Object]) {
        let edits = &deployer.source.edits;
        let variables =
            edits.substitution.as_ref().map(|values| Variables::of(values, &self.holders));
        for object in objects {
            if let Some(variables) = &variables {
                variables.apply(object);
            }
            object.mark_all(&edits.common_metadata);
            if let Some(namespace) = deployer.default_namespace() {
                self.fill_namespace(object, namespace);
            }
        }
    }
}

impl Workspace {
    /// Takes note of an environment's objects, and of the variables that hand-written deployers beside
    /// it apply.
    pub(super) fn surroundings<'a>(
        &self,
        environment: &Environment,
        objects: impl IntoIterator<Item = &'a Object>,
    ) -> Surroundings {
        let mut surroundings = Surroundings::of(objects);
        if let Some(entry) = environment.entry_with_variables()
            && let Ok(wired) = self.wire(&entry, ChartDepth::Wiring)
        {
            let beside =
                wired.units.iter().filter(|unit| !engine::is_generated_for(unit, environment));
            surroundings
                .holders
                .extend(Surroundings::of(beside.flat_map(|unit| &unit.objects)).holders);
        }
        surroundings
    }

    /// Turns each unit's objects into those that its deployer applies. A unit whose deployer has no
    /// edits keeps its build.
    pub(super) fn apply_deployers(&self, context: &Context, units: &mut [Unit]) {
        let protects = context.environment.settings.protect == Protect::Data;
        if !protects && !units.iter().any(|unit| edits_build(context, unit)) {
            return;
        }
        units.par_iter_mut().filter(|unit| edits_build(context, unit)).for_each(|unit| {
            unit.unedited = Some(unit.objects.clone());
            match self.build_as(context, &unit.deployer.source, Some(unit)) {
                _ if unit.deployer.source.opaque.is_some() => unit.caveat = opaque(unit),
                Ok(objects) => unit.objects = objects,
                Err(error) => unit.caveat = Some(failed_edit(unit, error)),
            }
        });
        let surroundings = self.surroundings(context.environment, objects_of(units));
        units.par_iter_mut().for_each(|unit| {
            surroundings.finish(&unit.deployer, &mut unit.objects);
            if protects && let Err(error) = self.protect(context, &surroundings, unit) {
                unit.unprotected = Some(error);
            }
        });
    }

    /// Runs kustomize as a deployer with this source does. If the source is where `generate` puts
    /// `unit`, the unit's files stand in for those on disk, which may be stale.
    pub(super) fn build_as(
        &self,
        context: &Context,
        source: &UnitSource,
        unit: Option<&Unit>,
    ) -> Result<Vec<Object>> {
        let unit = unit.filter(|unit| is_source_of(context, source, unit));
        let is_as_built = source.edits.kustomization.is_empty();
        if let Some(unit) = unit.filter(|unit| is_as_built && !has_engine_charts(context, unit)) {
            return Ok(unit.built().to_vec());
        }
        let mut files =
            unit.map(|unit| generated_files(context, unit)).transpose()?.unwrap_or_default();
        if !source.edits.kustomization.is_empty() {
            let (path, fields) = self.edited_kustomization(source, &files)?;
            files.insert(path, yaml::to_string(&fields)?.into_bytes());
        }
        Ok(self.engine_renderer(context, source, &files)?.build_with(&source.path, &files)?.objects)
    }

    /// Returns the source's kustomization file, and its fields once the deployer has edited it.
    pub(super) fn edited_kustomization(
        &self,
        source: &UnitSource,
        files: &Files,
    ) -> Result<(RepoPath, Node)> {
        edited_kustomization(
            self.renderer_at(&source.origin)?.tree(),
            &source.path,
            &source.edits,
            files,
        )
    }
}

/// Returns a folder's kustomization file, and its fields with `edits`. `files` lie over the tree.
pub(super) fn edited_kustomization(
    tree: &Arc<dyn Tree>,
    folder: &RepoPath,
    edits: &BuildEdits,
    files: &Files,
) -> Result<(RepoPath, Node)> {
    let laid_over = files.iter().map(|(path, content)| (path.clone(), Some(content.clone())));
    let tree = EditedTree::new(Arc::clone(tree), laid_over.collect());
    let file = Kustomization::load(&tree, folder)?;
    let Kustomization { path, mut fields, .. } =
        file.ok_or_else(|| no_kustomization(&tree, folder))?;
    for (key, value) in &edits.kustomization {
        let mut value = value.clone();
        if key == "components" && edits.ignores_missing_components {
            let existing = items(&value).filter(|component| {
                folder.join(text(component)).is_some_and(|path| tree.item(&path).is_some())
            });
            value = existing.cloned().collect();
        }
        let edited = edited_field(key, &fields[key.as_str()], value);
        fields.as_map_mut().into_iter().for_each(|fields| fields.insert(key, edited.clone()));
    }
    Ok((path, fields))
}

/// Lays a deployer's field over the kustomization's own. A text replaces it, a map adds to it, and a
/// list is appended, but an image or a replica count replaces the one of the same name.
fn edited_field(key: &str, own: &Node, edit: Json) -> Node {
    match edit {
        Json::Array(added) => {
            let mut list = own.items().to_vec();
            if matches!(key, "images" | "replicas") {
                list.retain(|item| {
                    !added.iter().any(|new| new["name"].as_str() == item["name"].text())
                });
            }
            list.extend(added.iter().map(Node::from));
            list.into()
        }
        Json::Object(added) => {
            let mut map = json!(own).as_object().cloned().unwrap_or_default();
            combine(&mut map, added);
            Node::from(&Json::Object(map))
        }
        other => Node::from(&other),
    }
}

/// Returns the files that `generate` writes for the unit's deployer to build.
pub(super) fn generated_files(context: &Context, unit: &Unit) -> Result<Files> {
    if !context.is_rendered(unit) {
        return Ok(unit.overlay.clone());
    }
    let (_, folder) = context.source_of(unit);
    let texts = rendered::folder(unit.built())?.into_iter();
    Ok(texts.map(|(name, text)| (folder.child(&name), text.into_bytes())).collect())
}

pub(super) fn is_source_of(context: &Context, source: &UnitSource, unit: &Unit) -> bool {
    let (origin, path) = context.source_of(unit);
    source.origin == origin && source.path == path
}

fn edits_build(context: &Context, unit: &Unit) -> bool {
    let source = &unit.deployer.source;
    source.edits != BuildEdits { decrypts: source.edits.decrypts, ..BuildEdits::default() }
        || source.opaque.is_some()
        || unit.deployer.default_namespace().is_some()
        || !is_source_of(context, source, unit)
        || has_engine_charts(context, unit)
}

fn has_engine_charts(context: &Context, unit: &Unit) -> bool {
    !unit.inputs.helm_charts.is_empty()
        && !unit.is_rendered
        && renders_helm_charts(context.environment)
}

fn opaque(unit: &Unit) -> Option<Diagnostic> {
    let reason = unit.deployer.source.opaque.as_ref()?;
    let message = format!("what the engine makes of `{}` is not known: it has {reason}", unit.name);
    Some(
        Diagnostic::warning(message)
            .note("the stack's own objects stand in for it")
            .fix("move what that does into the app's kustomization"),
    )
}

fn failed_edit(unit: &Unit, error: Diagnostic) -> Diagnostic {
    let is_set =
        unit.deployer.source.edits != BuildEdits::default() || unit.inputs.helm_charts.is_empty();
    let how = if is_set { "the fields of its `set`" } else { "the cluster's version and APIs" };
    Diagnostic::error(format!("the unit `{}` does not build with {how}", unit.name))
        .note(error.to_string())
        .fix("correct them: the engine applies nothing of a unit that does not build")
}
