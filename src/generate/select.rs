//! Picks an environment's files for the step that its handover is at.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::Summary;
use super::environment::Planned;
use super::stage::Job;
use super::wanted::Wanted;
use crate::diagnostic::Result;
use crate::engine::{
    self, Connect, GeneratedFiles, Posture, ROOT_FILE, empty_listings, installer_of,
};
use crate::lock::LockedEnvironment;
use crate::lock::charts::{ChartMoves, Installer};
use crate::lock::handover::{Handover, Route, Step};
use crate::model::{OwnerIndex, Unit, objects_of};
use crate::safety::handover::{Expected, HandoverAction, Progress};
use crate::stack::generated::{self, Owner};
use crate::stack::overlay_folder;
use crate::tree::RepoPath;

/// Adds the files that go with the lock's new `entry` to `wanted`, and sums them up.
pub fn files(
    job: &Job,
    planned: Planned,
    entry: &LockedEnvironment,
    wanted: &mut Wanted,
) -> Result<Summary> {
    wanted.sweep(&job.environment.output, Owner::Environment(job.environment.name.clone()));
    if let Some(previous) = job.previous {
        let from = previous.entry.handover.iter().map(|handover| &*handover.from);
        for old in from.chain([previous.entry]) {
            wanted.sweep(&old.output, Owner::Environment(previous.name.to_owned()));
        }
    }
    let summary = match &entry.handover {
        Some(handover) => at_step(job, planned, entry, handover, wanted)?,
        None => armed(job, planned, entry, wanted)?,
    };
    keep_listings(job, wanted)?;
    Ok(summary)
}

/// Keeps the kustomizations that hand-written parents list, also while their engine has no objects.
fn keep_listings(job: &Job, wanted: &mut Wanted) -> Result<()> {
    let Job { workspace, environment, .. } = *job;
    let owner = Owner::Environment(environment.name.clone());
    for engine in environment.adopted_engines() {
        let output = workspace.config.output(&environment.name, &environment.settings, engine)?;
        for (name, text) in empty_listings(environment, engine)? {
            wanted.add_if_absent(output.child(&name), generated::file(&owner, &text));
        }
        wanted.sweep(&output, owner.clone());
    }
    Ok(())
}

/// Picks the files as they are with no handover, which are also those of a handover's last step.
fn armed(
    job: &Job,
    planned: Planned,
    entry: &LockedEnvironment,
    wanted: &mut Wanted,
) -> Result<Summary> {
    let Planned { mut summary, texts, overlays, units, .. } = planned;
    let connect = std::mem::take(&mut summary.connect);
    summary.connect = still_to_run(job, entry, texts.get(ROOT_FILE), &connect);
    let under_way = job.previous.and_then(|previous| previous.entry.handover.clone());
    if let Some(handover) = under_way.filter(|_| job.request.action == HandoverAction::Continue) {
        let last = Handover { step: Step::Arm, ..handover };
        summary.handover = Some(Progress::new(last, entry.engine, Expected::default(), connect));
    }
    add(job, wanted, &entry.output, texts)?;
    wanted.add_all(overlays)?;
    // Freeing a large stack takes long enough to be worth another thread.
    rayon::spawn(move || drop(units));
    Ok(summary)
}

fn at_step(
    job: &Job,
    planned: Planned,
    entry: &LockedEnvironment,
    handover: &Handover,
    wanted: &mut Wanted,
) -> Result<Summary> {
    let Planned { mut summary, entry: goal, texts, overlays, units, kinds, .. } = planned;
    let mut new = GeneratedFiles::read_for(&goal, texts)?;
    let mut expected =
        Expected::at(handover, entry, &new.objects(), OwnerIndex::of(&units, &kinds));
    let ChartMoves { from, to } = &handover.charts;
    let holds = from.releases.iter().map(|it| (it, installer_of(it.object.kind).hold()));
    let holds: Vec<_> = holds.collect();
    if handover.has_new_files() {
        // In place, a new deployer may yet meet the old files, and must not wake their releases.
        let mut patches = if handover.route == Route::InPlace { holds.clone() } else { Vec::new() };
        let softened = to.releases.iter().filter_map(|it| Some((it, softening(it, &units)?)));
        let is_last_chance = handover.route.after(handover.step) == Step::Arm
            && engine::of(goal.engine).may_miss_own_changes(job.environment);
        if is_last_chance {
            expected.releases.armed = softened.map(|(it, _)| it.object.clone()).collect();
        } else {
            patches.extend(softened);
        }
        new.set_posture(Posture::Adopting, &patches, Posture::Adopting)?;
        add(job, wanted, &entry.output, new.texts)?;
    }
    if handover.keeps_old_files() {
        let mut old = job.files_of(&handover.from)?;
        // A suspended deployer would never deliver the patch, so it is suspended a step later.
        let of_holders =
            if handover.step == Step::Disarm { Posture::Holding } else { Posture::Disarmed };
        old.set_posture(Posture::Disarmed, &holds, of_holders)?;
        add(job, wanted, &handover.from.output, old.texts)?;
    }
    if entry.is_disarming() {
        // The old objects are still armed when this commit arrives, so nothing that they build may
        // change. On the way back, the first engine's files wait as they are.
        let overlays = overlay_folder(&job.workspace.config.home(), &handover.from.stack);
        handover.from.units.keys().for_each(|unit| wanted.spare(overlays.child(unit)));
        wanted.spare(entry.output.clone());
        (summary.engine, summary.output) = (handover.from.engine, handover.from.output.clone());
    } else {
        wanted.add_all(overlays)?;
    }
    let connect = std::mem::take(&mut summary.connect);
    summary.handover = Some(Progress::new(handover.clone(), goal.engine, expected, connect));
    Ok(summary)
}

/// Returns the JSON patch that keeps an arriving release from deleting anything, if it needs one.
fn softening(release: &Installer, units: &[Unit]) -> Option<Json> {
    let object = objects_of(units).find(|object| object.id() == release.object.id())?;
    let operations = installer_of(release.object.kind).soften(object);
    (!operations.is_empty()).then(|| operations.into())
}

/// Returns what someone must run by hand for these files: all of `connect` for a new root, and its
/// commands for a changed one.
fn still_to_run(
    job: &Job,
    entry: &LockedEnvironment,
    root: Option<&String>,
    connect: &Connect,
) -> Connect {
    let tree = job.workspace.tree();
    let new =
        root.map(|text| generated::file(&Owner::Environment(job.environment.name.clone()), text));
    let old = tree.bytes(&entry.output.child(ROOT_FILE)).ok();
    let has_changed = new.zip(old).map(|(new, old)| !generated::is_same(&new, &old));
    let Some(previous) = job.previous else {
        let is_written =
            has_changed.map_or_else(|| root.is_none() && is_generated(job), |changed| !changed);
        return if is_written { Connect::default() } else { connect.clone() };
    };
    if job.request.action == HandoverAction::Finish && !previous.entry.in_force().has_root_of(entry)
    {
        connect.clone()
    } else if previous.entry.handover.is_none() && has_changed == Some(true) {
        let advice = vec![format!("{ROOT_FILE} has changed, and no engine applies that file.")];
        Connect { commands: connect.commands.clone(), advice }
    } else {
        Connect::default()
    }
}

/// Whether the output folder holds files of an engine that has no root.
fn is_generated(job: &Job) -> bool {
    let texts =
        job.workspace.generated_texts(&job.environment.output, &|_| true).unwrap_or_default();
    !texts.is_empty() && !texts.contains_key(ROOT_FILE)
}

fn add(
    job: &Job,
    wanted: &mut Wanted,
    folder: &RepoPath,
    texts: BTreeMap<String, String>,
) -> Result<()> {
    let owner = Owner::Environment(job.environment.name.clone());
    wanted.add_all(
        texts.iter().map(|(name, text)| (folder.child(name), generated::file(&owner, text))),
    )
}
