//! Gives a unit's own edits to an engine that has no field for some of them.
//!
//! What the settings mean is the same everywhere: kustomize builds the unit with their fields, and then
//! the variables, the common metadata and the default namespace follow. A controller gets what it has
//! fields for. Where the rest would change an object, `generate` renders the unit for it.

use rayon::prelude::*;
use serde_json::json;

use super::edits::{Surroundings, edited_kustomization};
use super::{StackView, Workspace};
use crate::config::{Environment, Fields, SourceKind};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{self, Variables};
use crate::k8s::Object;
use crate::model::{BuildEdits, Substitution, Unit, ValuesRef};
use crate::yaml;

impl StackView<'_> {
    /// Leaves each unit with only the edits that its engine can make, and makes the others.
    pub(super) fn carry(&self, units: &mut [Unit]) {
        let environment = self.environment;
        check_clusters(environment, units);
        if units.iter().all(|unit| unit.settings.edits().is_null()) {
            return;
        }
        let builds: Vec<_> = units.par_iter_mut().map(|unit| self.edited(unit)).collect();
        let surroundings =
            self.workspace.surroundings(environment, builds.iter().flatten().flatten());
        units.par_iter_mut().zip(builds).for_each(|(unit, built)| {
            if unit.settings.edits().is_null() {
                return;
            }
            let carried = built.and_then(|objects| self.carry_one(unit, objects, &surroundings));
            if let Err(error) = carried {
                let at = self.workspace.config.locate_unit(&environment.name, &unit.name, &[]);
                unit.uncarried.get_or_insert(error.at(at.or(environment.location.clone())));
            }
        });
    }

    /// Builds the unit with the settings that go into its kustomization, and notes what they read.
    pub(super) fn edited(&self, unit: &mut Unit) -> Result<Vec<Object>> {
        let fields = unit.settings.kustomization_fields(&unit.path);
        if fields.is_empty() {
            return Ok(unit.objects.clone());
        }
        let renderer = self.workspace.renderer_at(&unit.origin)?;
        for folder in unit.settings.components() {
            unit.inputs.extend(&renderer.inputs(&folder));
        }
        if self.environment.settings.source == SourceKind::Rendered
            && !are_equal(&renderer.build_with(&unit.path, &unit.overlay)?.objects, &unit.objects)
        {
            let message = format!("other entries of the stack change the unit `{}`", unit.name);
            return Err(Diagnostic::error(message)
                .note("so it cannot be built by itself, with the edits of its settings")
                .fix("move those edits into the app's overlay"));
        }
        self.workspace.build_edited(unit, fields).map_err(|error| {
            Diagnostic::error(format!("the unit `{}` does not build with its settings", unit.name))
                .note(error.to_string())
                .fix("correct its `patches`, `images` or `components`")
        })
    }

    fn carry_one(&self, unit: &mut Unit, built: Vec<Object>, around: &Surroundings) -> Result<()> {
        let environment = self.environment;
        let facts = engine::of(environment.engine).facts();
        unit.may_hold_data |= built.iter().any(|object| environment.kinds.keeps_its_unit(object));
        let mut objects = built.clone();
        if !facts.edits_after_build {
            edit_after_build(environment, unit, &mut objects, &around.holders)?;
        }
        let namespace = unit.settings.default_namespace().map(str::to_owned);
        if let Some(namespace) = namespace.as_ref().filter(|_| !facts.has_default_namespace) {
            objects.iter_mut().for_each(|object| around.fill_namespace(object, namespace));
        }

        let is_controller = environment.engine.reads_git();
        if is_controller && !environment.is_hydrated() {
            if are_equal(&objects, &built) {
                return Ok(());
            }
            // Flux has a namespace for all objects, which will do if it moves no other.
            let mut fields = unit.settings.kustomization_fields(&unit.path);
            fields.insert("namespace".into(), json!(namespace));
            if facts.edits_after_build
                && self
                    .workspace
                    .build_edited(unit, fields)
                    .is_ok_and(|it| are_equal(&it, &objects))
            {
                unit.settings.target_namespace = namespace;
                return Ok(());
            }
        }
        check_renderable(environment, unit)?;
        let given = unit.settings.clone();
        unit.settings.forget_edits();
        if facts.has_default_namespace {
            unit.settings.default_namespace = given.default_namespace;
        }
        if facts.edits_after_build {
            (unit.settings.variables, unit.settings.variables_from) =
                (given.variables, given.variables_from);
            unit.settings.common_metadata = given.common_metadata;
        }
        (unit.objects, unit.is_rendered) = (objects, is_controller);
        Ok(())
    }
}

impl Workspace {
    /// Builds a unit with these fields laid over its kustomization.
    fn build_edited(&self, unit: &Unit, fields: Fields) -> Result<Vec<Object>> {
        let renderer = self.renderer_at(&unit.origin)?;
        let edits = BuildEdits { kustomization: fields, ..BuildEdits::default() };
        let mut files = unit.overlay.clone();
        let (path, fields) = edited_kustomization(renderer.tree(), &unit.path, &edits, &files)?;
        files.insert(path, yaml::to_string(&fields)?.into_bytes());
        Ok(renderer.build_with(&unit.path, &files)?.objects)
    }
}

fn are_equal(ours: &[Object], theirs: &[Object]) -> bool {
    let [ours, theirs] = [ours, theirs].map(|objects| {
        let mut sorted: Vec<_> = objects.iter().collect();
        sorted.sort_by_cached_key(|object| object.id());
        sorted.into_iter().map(|object| &object.node).collect::<Vec<_>>()
    });
    ours == theirs
}

/// Replaces the variables and adds the common metadata. Fails if a variable's value is not in git.
pub(super) fn edit_after_build(
    environment: &Environment,
    unit: &Unit,
    objects: &mut [Object],
    holders: &[Object],
) -> Result<()> {
    let settings = &unit.settings;
    let variables = settings.has_variables().then(|| variables(environment, unit, holders));
    let metadata = json!(settings.common_metadata).as_object().cloned().unwrap_or_default();
    for object in objects {
        if let Some(variables) = &variables {
            if let Some(name) = variables.first_unknown(object) {
                return Err(unknown_variable(environment, unit, object, &name));
            }
            variables.apply(object);
        }
        object.mark_all(&metadata);
    }
    Ok(())
}

/// Gathers the unit's variables. A source that is not in git may replace any value of those before it.
fn variables(environment: &Environment, unit: &Unit, holders: &[Object]) -> Variables {
    let own = unit.settings.object_namespace.as_deref().filter(|name| !name.is_empty());
    let namespace = own.unwrap_or(&environment.settings.flux.namespace);
    let mut from = Vec::new();
    for source in unit.settings.variables_from.iter().flatten() {
        let (kind, name) = (format!("{:?}", source.kind), source.name.clone());
        let is_its =
            |it: &Object| it.is("", &kind) && it.name() == name && it.namespace() == namespace;
        if !holders.iter().any(is_its) {
            from.clear();
        }
        from.push(ValuesRef {
            kind,
            namespace: namespace.to_owned(),
            name,
            is_optional: source.optional,
        });
    }
    let (values, given) = (unit.settings.variables.clone(), environment.settings.variables.clone());
    Variables::of(&Substitution { values, from, given }, holders)
}

fn unknown_variable(
    environment: &Environment,
    unit: &Unit,
    object: &Object,
    name: &str,
) -> Diagnostic {
    // The name may be a piece of the secret.
    let variable =
        if object.is("", "Secret") { "a variable".into() } else { format!("`${{{name}}}`") };
    let message = format!(
        "{} in the unit `{}` uses {variable}, whose value is not in git",
        object.id(),
        unit.name
    );
    Diagnostic::error(message)
        .at(object.origin.clone())
        .note(format!("`{}` replaces no variables, so `generate` has to write their values into git", environment.engine))
        .note("it never does that with the values of a Secret")
        .fix("give the value under the unit's `variables`, or have the workload read the Secret itself")
}

/// Fails if the engine cannot be given YAML in place of the unit's folder.
pub(super) fn check_renderable(environment: &Environment, unit: &Unit) -> Result<()> {
    let fix = if environment.placement().is_flat {
        "Argo CD may apply any file below a `flat` output: move the edits into the app's overlay"
    } else if environment.uses_template() && environment.builds_kustomizations() {
        "set `source: rendered`"
    } else {
        return Ok(());
    };
    let message =
        format!("`{}` cannot make the edits of the unit `{}`", environment.engine, unit.name);
    Err(Diagnostic::error(message).fix(fix))
}

/// Marks each unit whose cluster the engine cannot reach.
fn check_clusters(environment: &Environment, units: &mut [Unit]) {
    let first = units.first().map(|unit| unit.cluster().to_owned()).unwrap_or_default();
    for unit in units {
        let (engine, cluster) = (environment.engine, unit.cluster());
        let fix = if !engine.reads_git() && cluster != first {
            "it deploys to one cluster: make an environment for each".to_owned()
        } else if environment.lacks_credentials(&unit.settings) {
            format!(
                "give `{cluster}` a `kubeConfigSecret` under the environment's `clusters`, or set \
                 `flux.runsOn: {cluster}` if Flux runs there"
            )
        } else {
            continue;
        };
        let message = format!("`{engine}` cannot reach the cluster of the unit `{}`", unit.name);
        unit.uncarried = Some(Diagnostic::error(message).at(environment.location.clone()).fix(fix));
    }
}
