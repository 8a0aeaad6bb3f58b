//! Why a deployer cannot become a unit, whatever becomes of the others.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;
use serde_json::json;

use super::files;
use super::survey::{Survey, is_generated};
use crate::diagnostic::{Diagnostic, Location, Result, Severity};
use crate::engine;
use crate::kustomize::{BuildOptions, Kustomization, Renderer};
use crate::model::{Origin, Unit};

/// Makes the note that says why a deployer stays written by hand.
pub fn stays(reason: impl AsRef<str>, fix: impl AsRef<str>) -> Diagnostic {
    Diagnostic::new(Severity::Note, reason).fix(fix)
}

/// Finds the obstacles, by the name of the unit.
pub fn all(survey: &Survey) -> BTreeMap<String, Diagnostic> {
    let lenient = lenient_renderer(survey);
    let units =
        survey.wired.units.par_iter().filter(|it| it.parent().is_some() && !is_generated(it));
    let own =
        units.filter_map(|unit| Some((unit.name.clone(), check(survey, &lenient, unit).err()?)));
    let mut found: BTreeMap<_, _> = own.collect();
    for (name, reason) in shared_objects(survey) {
        found.entry(name).or_insert(reason);
    }
    found
}

/// Returns a renderer with every option that `adopt` may turn on for the stack.
fn lenient_renderer(survey: &Survey) -> Renderer {
    let renderer = &survey.workspace.renderer;
    let given = renderer.options().clone();
    renderer.with_options(BuildOptions { enable_helm: true, unrestricted_loading: true, ..given })
}

fn check(survey: &Survey, lenient: &Renderer, unit: &Unit) -> Result<()> {
    let keep = "leave it as it is";
    if let Some(cause) = &unit.caveat {
        let fix = cause.fix.as_deref().unwrap_or(keep);
        return Err(stays(format!("its objects are not known: {}", cause.message), fix));
    }
    if unit.deployer.engine.family() != survey.wired.engine().family() {
        return Err(stays(
            "it belongs to another engine than the entry",
            "give its folder an `entry` environment of its own",
        ));
    }
    if !unit.deployer.id.cluster.is_empty() {
        return Err(stays(
            "it lives on another cluster",
            "give its folder an `entry` environment of its own",
        ));
    }
    let manifest = unit.manifest().filter(|object| engine::deploys(object));
    let manifest =
        manifest.ok_or_else(|| stays("nothing generates an object of its kind", keep))?;
    if manifest.namespace().is_empty() {
        return Err(stays(
            "git does not say which namespace it is in",
            "give it the `namespace` that it has on the cluster",
        ));
    }
    if !manifest.node["sops"]["mac"].is_null() {
        return Err(stays("it is encrypted with SOPS", "move its secret values into a Secret"));
    }
    if unit.location.as_ref().is_some_and(has_image_marker) {
        let fix = "move the marked field into the app's kustomization";
        return Err(stays("Flux's image automation edits it, and would not find it again", fix));
    }
    if unit.deployer.policy.is_set {
        return Ok(());
    }
    if let Some(reason) = survey.controller.obstacle(&json!(manifest.node)) {
        return Err(stays(reason, "give it one `source`, or leave it as it is"));
    }
    if unit.origin != Origin::default() {
        let fix = "if that is this branch of this repository, list its URL under the environment's `sources`";
        return Err(stays("it deploys another repository or revision", fix));
    }
    check_folder(survey, lenient, unit)
}

/// Whether the document that starts here has a comment by which Flux finds a field to update.
fn has_image_marker(document: &Location) -> bool {
    let rest = document.source().text.get(document.bytes().start..).unwrap_or_default();
    rest.lines().take_while(|line| !line.starts_with("---")).any(|it| it.contains("$imagepolicy"))
}

/// Fails if a folder of plain files has one that is only on this machine, which no list may name.
pub fn check_tracked(survey: &Survey, unit: &Unit) -> Result<()> {
    let (repo, mut files) = (survey.workspace.repo.as_ref(), unit.listing().into_iter().flatten());
    match files.find(|file| repo.is_some_and(|repo| repo.ignores(file))) {
        Some(file) => Err(stays(
            format!("git ignores `{file}`, so the cluster does not get it"),
            "move that file away, or adopt in a fresh clone",
        )),
        None => Ok(()),
    }
}

/// Fails unless a stack can list the unit's folder.
fn check_folder(survey: &Survey, lenient: &Renderer, unit: &Unit) -> Result<()> {
    let folder = unit.folder().filter(|folder| !folder.is_root());
    let folder = folder.ok_or_else(|| {
        stays(
            "it deploys a chart or the whole repository, and no app's folder",
            "leave it as it is",
        )
    })?;
    let overrides = engine::of(unit.deployer.engine).override_files(&unit.deployer);
    if let Some(file) = overrides.iter().find(|file| survey.tree().item(file).is_some()) {
        let fix = "move what it sets into the Application or the kustomization, and delete it";
        return Err(stays(format!("`{file}` overrides its source"), fix));
    }
    if let Some(listing) = unit.listing() {
        check_tracked(survey, unit)?;
        // An Application that lost `recurse` before it saw the new kustomization would prune the rest.
        let is_deep = listing.iter().any(|file| file.parent() != *folder);
        if is_deep && !survey.controller.scans_kustomizations()
            || !matches!(Kustomization::load(survey.tree(), folder), Ok(None))
        {
            let fix =
                "have it build a kustomization that lists those files, and see that live first";
            return Err(stays("it reads a tree of plain files", fix));
        }
    }
    match lenient.build_with(folder, &files::new_kustomization(unit)?) {
        Ok(built) if built.objects.is_empty() => {
            Err(stays("its folder holds no objects", "add one, or remove the deployer"))
        }
        Ok(_) => Ok(()),
        Err(error) => {
            let fix = error.fix.as_deref().unwrap_or("correct its kustomization");
            Err(stays(format!("its folder does not build by itself: {}", error.message), fix))
        }
    }
}

/// Whether some unit's folder builds only if it may read files outside itself.
pub fn needs_unrestricted_loading(survey: &Survey, units: &[&Unit]) -> bool {
    let renderer = &survey.workspace.renderer;
    let strict =
        renderer.with_options(BuildOptions { enable_helm: true, ..renderer.options().clone() });
    units.par_iter().any(|unit| {
        let files = files::new_kustomization(unit).unwrap_or_default();
        unit.folder().is_some_and(|folder| strict.build_with(folder, &files).is_err())
    })
}

/// Finds each unit that applies an object which another applies to the same cluster.
fn shared_objects(survey: &Survey) -> Vec<(String, Diagnostic)> {
    let (mut owners, mut found) = (HashMap::new(), Vec::new());
    for unit in &survey.wired.units {
        for id in unit.objects.iter().map(|object| survey.kinds.id(object)) {
            let first: &Unit = owners.entry((unit.cluster(), id.clone())).or_insert(unit);
            for (own, other) in [(first, unit), (unit, first)] {
                if own.name != other.name {
                    let reason = format!("`{}` deploys {id} too", other.name);
                    found
                        .push((own.name.clone(), stays(reason, "leave the object in one of them")));
                }
            }
        }
    }
    found
}
