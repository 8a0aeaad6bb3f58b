//! The hand-written deployers that apply an adopted environment's objects, and that stay as they are.

use serde_json::json;

use super::stage::Job;
use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result, listed};
use crate::engine::{self, Posture};
use crate::lock::LockedEnvironment;
use crate::lock::handover::EngineObject;
use crate::model::Unit;
use crate::stack::generated::{self, Owner};
use crate::workspace::{ChartDepth, Wired, Workspace};

/// Says what it means to them that the environment leaves the `old` engine.
pub fn when_left(
    workspace: &Workspace,
    environment: &Environment,
    old: EngineKind,
) -> Result<Vec<Diagnostic>> {
    let entry = environment.entry_of(old).filter(|_| old.family() != environment.engine.family());
    let Some(entry) = entry else { return Ok(Vec::new()) };
    let wired = workspace.wire(&entry, ChartDepth::Wiring)?;
    let (ours, others): (Vec<_>, Vec<_>) =
        wired.units.iter().partition(|unit| engine::is_generated_for(unit, environment));
    let mut found = Vec::from_iter(other_branch(workspace, environment, &wired, &ours));
    for unit in &others {
        if let Some(needed) = ours.iter().find(|own| unit.depends_on().contains(&own.deployer.id)) {
            let message = format!(
                "the hand-written `{}` waits for `{}`, which would be gone",
                unit.name, needed.name
            );
            found.push(Diagnostic::error(message).at(unit.location.clone()).fix(format!(
                "remove that from its `dependsOn`, or take it over with `stackbridge adopt {}`",
                environment.name
            )));
        }
    }
    let staying = others.iter().filter(|unit| engine::has_workloads(unit));
    let staying: Vec<_> = staying.map(|unit| unit.name.as_str()).collect();
    if !staying.is_empty() {
        let message =
            format!("what is written by hand stays with `{old}`, which has to keep running");
        let note = format!("that is the objects of {}", listed(&staying));
        found.push(Diagnostic::warning(message).note(note));
    }
    Ok(found)
}

/// Fails if a hand-written source has these units follow another branch than the new engine would.
fn other_branch(
    workspace: &Workspace,
    environment: &Environment,
    wired: &Wired,
    units: &[&Unit],
) -> Option<Diagnostic> {
    if !environment.engine.reads_git() || environment.revision.is_some() {
        return None;
    }
    let (config, new) = (&workspace.config, environment.engine);
    let own = &config.settings.branch;
    let usual = workspace.repo.as_ref().filter(|_| config.written()["branch"].is_null());
    let usual = usual.and_then(|repo| repo.default_branch());
    let here = units.iter().filter(|unit| unit.folder().is_some());
    let mut followed = here.filter_map(|unit| wired.branch_of(unit).or(usual.clone()));
    let other = followed.find(|branch| branch != own)?;
    let message = format!(
        "`{}` is deployed from the branch `{other}`, and `{new}` would follow `{own}`",
        environment.name
    );
    let fix = format!("set `branch: {other}` at the top of `{}`", config.path);
    Some(Diagnostic::error(message).at(environment.location.clone()).fix(fix))
}

/// Fails if a parent would undo the disarm step of the lock's entry `from`.
pub fn check_disarming(job: &Job, from: &LockedEnvironment) -> Result<()> {
    let Job { workspace, environment, .. } = *job;
    let Some(entry) = environment.entry_of(from.engine) else { return Ok(()) };
    let mut files = job.files_of(from)?;
    files.set_posture(Posture::Disarmed, &[], Posture::Disarmed)?;
    let owner = Owner::Environment(environment.name.clone());
    let texts = files.texts.iter();
    let edits =
        texts.map(|(name, text)| (from.output.child(name), Some(generated::file(&owner, text))));
    let disarmed = workspace.with_edits(edits.collect())?;
    let mut errors = Vec::new();
    for object in disarmed.wire(&entry, ChartDepth::Wiring)?.units.iter().filter_map(Unit::manifest)
    {
        let applied = json!(object.node);
        let id = EngineObject::of(&applied).filter(|_| Posture::Disarmed.is_on(&applied));
        let Some((id, controller)) = id.zip(engine::controller_for(object)) else { continue };
        errors.extend(controller.armed(&id, &applied).map(|reason| {
            Diagnostic::error(format!("a parent's patch would undo the disarming of {}", id.id()))
                .at(environment.location.clone())
                .note(format!("with that patch it {reason}"))
                .fix("once the environment is adopted, its settings say the same: then remove the patch")
        }));
    }
    Diagnostic::fail_on(errors)
}
