//! Picks an environment's files for the step that its handover is at.

use std::collections::BTreeMap;

use super::earlier::Earlier;
use super::environment::{self, Planned};
use super::wanted::{Wanted, owned_files};
use super::{Request, Summary, deployers, fleet, guard, removal, swap, unlocked};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::ROOT_FILE;
use crate::handover::{self, Expected, Folder, Order, Posture, Progress};
use crate::lock::LockedEnvironment;
use crate::lock::handover::{Handover, Step};
use crate::stack::generated::{self, Owner};
use crate::stack::overlay_folder;
use crate::tree::{Files, RepoPath};
use crate::workspace::Workspace;

pub struct Staged {
    pub summary: Summary,
    pub locked: LockedEnvironment,
    /// Its name in the lock, if it has been generated before.
    pub former_name: Option<String>,
    pub warnings: Vec<Diagnostic>,
}

pub fn plan(
    workspace: &Workspace,
    environment: &Environment,
    repository: Option<&str>,
    request: &Request,
    wanted: &mut Wanted,
) -> Result<Staged> {
    // With `--allow-removal`, what looks like a renamed environment is a new one.
    let former_name = workspace.locked_name(environment).filter(|name| {
        environment.location.is_some() && (**name == environment.name || !request.allow_removal)
    });
    let before = former_name.and_then(|name| workspace.lock.environments.get(name));
    let mut writer = Writer { owner: Owner::Environment(environment.name.clone()), wanted };
    writer.wanted.sweep(&environment.output, writer.owner.clone());
    let (Some(former_name), Some(before)) = (former_name, before) else {
        let Planned { mut summary, locked, warnings, texts, overlays, .. } =
            environment::plan(workspace, environment, repository)?;
        let old = owned_texts(workspace, &environment.output, &writer.owner);
        if !request.allow_removal && unlocked::is_committed(workspace, environment) {
            let new = Folder::read(&locked, texts.clone())?;
            unlocked::check(environment, &Folder::read(&locked, old.clone())?, &new)?;
        }
        if !old.is_empty() && old.get(ROOT_FILE) == texts.get(ROOT_FILE) {
            (summary.connect, summary.advice) = Default::default();
        }
        writer.add(&environment.output, texts)?;
        writer.add_overlays(overlays)?;
        return Ok(Staged { summary, locked, former_name: None, warnings });
    };

    let Planned { mut summary, locked, mut warnings, texts, overlays, homes } =
        with_names_for(workspace, former_name, request.order, |workspace| {
            environment::plan(workspace, environment, repository)
        })?;
    let former = Owner::Environment(former_name.clone());
    let on_disk = |entry: &LockedEnvironment| read_folder(workspace, entry, &former);
    // While disarming, the files that count are those that the handover came from.
    let current = match &before.handover {
        Some(handover) if handover.step == Step::Disarm => &handover.from,
        _ => before,
    };
    let objects = || Ok(on_disk(current)?.objects());
    let entry = handover::next(&environment.name, before, locked.clone(), request.order, objects)
        .map_err(|error| error.at(environment.location.clone()))?;
    fleet::check(environment, before, &locked, entry.handover.is_some(), request)?;
    let dropped_files = || {
        let old = on_disk(before).into_iter().flat_map(|folder| folder.texts.into_keys());
        old.filter(|name| !texts.contains_key(name)).collect()
    };
    warnings.extend(deployers::warnings(environment, before, &locked, dropped_files));
    for old in [before].into_iter().chain(before.handover.iter().map(|one| &*one.from)) {
        writer.wanted.sweep(&old.output, former.clone());
    }

    let is_disarming = entry.handover.as_ref().is_some_and(|one| one.step == Step::Disarm);
    if entry.handover.is_none() && before.handover.is_none() && request.order != Order::Skip {
        guard::check_swapped_unit(workspace, environment, before, &entry, request)?;
    }
    if !is_disarming && request.order != Order::Skip {
        // Nothing was deployed while disarming, so the cluster has what came before that step.
        let was_disarming = !std::ptr::eq(current, before);
        let earlier = if was_disarming { Earlier::than_the_lock } else { Earlier::new }(workspace);
        let losers = swap::losers(&**workspace.tree(), current, &entry);
        if !losers.is_empty() && !request.allow_removal {
            warnings.extend(swap::check(
                environment,
                &losers,
                &on_disk(current)?,
                &earlier,
                &homes,
            )?);
        }
        if was_disarming && request.order == Order::Abort {
            swap::check_unmoved(environment, current, &on_disk(current)?, &earlier, &homes)?;
        }
    }
    if !is_disarming && current.units.keys().any(|unit| !entry.units.contains_key(unit)) {
        let change = removal::Change { before: current, after: &entry, homes: &homes };
        warnings.extend(change.notices(workspace, environment, &on_disk(current)?, request)?);
    }

    let connect = (std::mem::take(&mut summary.connect), std::mem::take(&mut summary.advice));
    if request.order == Order::Skip && !current.has_root_of(&entry) {
        (summary.connect, summary.advice) = connect.clone();
    }
    if entry.handover.is_none() && before.handover.is_none() && summary.connect.is_empty() {
        let root = texts.get(ROOT_FILE).map(|text| generated::file(&writer.owner, text));
        let old_root = workspace.tree().bytes(&entry.output.child(ROOT_FILE)).ok();
        if root.zip(old_root).is_some_and(|(new, old)| !generated::is_same(&new, &old)) {
            summary.connect.clone_from(&connect.0);
            summary.advice =
                vec![format!("{ROOT_FILE} has changed, and no engine applies that file.")];
        }
    }
    let former_name = Some(former_name.clone());
    let Some(handover) = entry.handover.clone() else {
        writer.add(&entry.output, texts)?;
        writer.add_overlays(overlays)?;
        let finished = before.handover.clone().filter(|_| request.order == Order::Continue);
        summary.handover = finished.map(|one| {
            let last = Handover { step: Step::Arm, ..one };
            Progress::new(last, entry.engine, Expected::default(), connect.0, connect.1)
        });
        return Ok(Staged { summary, locked: entry, former_name, warnings });
    };

    let mut new = Folder::read(&locked, texts)?;
    let expected = Expected::at(&handover, &entry, &new.objects(), homes);
    if handover.has_new_files() {
        new.put_in(Posture::Adopting)?;
        writer.add(&entry.output, new.texts)?;
    }
    if handover.keeps_old_files() {
        let mut old = on_disk(&handover.from)?;
        old.put_in(Posture::Disarmed)?;
        writer.add(&handover.from.output, old.texts)?;
    }
    if is_disarming {
        // The old objects are still armed when this commit arrives, so nothing that they build may
        // change. On the way back, the first engine's files wait as they are.
        let overlays = overlay_folder(&workspace.config.home(), &handover.from.stack);
        handover.from.units.keys().for_each(|unit| writer.wanted.spare(overlays.child(unit)));
        writer.wanted.spare(entry.output.clone());
        (summary.engine, summary.output) = (handover.from.engine, handover.from.output.clone());
    } else {
        writer.add_overlays(overlays)?;
    }
    summary.handover = Some(Progress::new(handover, locked.engine, expected, connect.0, connect.1));
    Ok(Staged { summary, locked: entry, former_name, warnings })
}

/// The lock keeps a unit's latest name, but an abort wants the ones from before the handover.
fn with_names_for<T>(
    workspace: &Workspace,
    name: &str,
    order: Order,
    plan: impl FnOnce(&Workspace) -> Result<T>,
) -> Result<T> {
    if order != Order::Abort {
        return plan(workspace);
    }
    let mut earlier = workspace.with_tree(workspace.tree().clone())?;
    if let Some(entry) = earlier.lock.environments.get_mut(name)
        && let Some(handover) = entry.handover.take()
    {
        entry.units = handover.from.units;
    }
    plan(&earlier)
}

fn read_folder(workspace: &Workspace, entry: &LockedEnvironment, owner: &Owner) -> Result<Folder> {
    Folder::read(entry, owned_texts(workspace, &entry.output, owner))
}

/// By their path in `folder`, with no header.
fn owned_texts(
    workspace: &Workspace,
    folder: &RepoPath,
    owner: &Owner,
) -> BTreeMap<String, String> {
    let text = |(path, content): (RepoPath, Vec<u8>)| {
        let text = String::from_utf8_lossy(&content).replace("\r\n", "\n");
        let (_header, body) = text.split_once('\n')?;
        Some((path.strip_prefix(folder)?.to_owned(), body.to_owned()))
    };
    owned_files(&**workspace.tree(), folder, owner).into_iter().filter_map(text).collect()
}

struct Writer<'a> {
    owner: Owner,
    wanted: &'a mut Wanted,
}

impl Writer<'_> {
    fn add(&mut self, folder: &RepoPath, texts: BTreeMap<String, String>) -> Result<()> {
        texts.into_iter().try_for_each(|(name, text)| {
            self.wanted.add(folder.child(&name), generated::file(&self.owner, &text))
        })
    }

    fn add_overlays(&mut self, overlays: Files) -> Result<()> {
        overlays.into_iter().try_for_each(|(path, content)| self.wanted.add(path, content))
    }
}
