//! Builds what a change reaches, before and after it, to learn what stops working.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::find::is_kustomization;
use super::inventory::all_files;
use super::pin::{Kind, Move};
use super::text::{Broken, HeldBack, Unmatched};
use super::upstream::{Images, images_of};
use crate::config::Environment;
use crate::diagnostic::Result;
use crate::diff::Version;
use crate::tree::RepoPath;
use crate::workspace::{ChartDepth, Wired, Workspace};

/// The environments that the moves reach, as `workspace` has them. Where none is configured, the
/// stacks that they reach.
pub fn subjects(
    workspace: &Workspace,
    reached: &BTreeSet<String>,
    moves: &[Move],
) -> Vec<Environment> {
    if workspace.config.environments.is_empty() {
        let stacks = stacks_reaching(workspace, moves);
        return stacks.iter().filter_map(|stack| ad_hoc(workspace, stack)).collect();
    }
    let mut environments = workspace.config.environments.clone();
    environments.retain(|environment| reached.contains(&environment.name));
    // A pinned environment meets the change with its next revision. Judge it now.
    if !moves.iter().any(|moved| matches!(moved.pin.kind, Kind::Revision(_))) {
        for environment in &mut environments {
            environment.revision = None;
            environment.units.values_mut().for_each(|unit| unit.revision = None);
        }
    }
    environments
}

fn ad_hoc(workspace: &Workspace, stack: &RepoPath) -> Option<Environment> {
    let environment = workspace.ad_hoc(stack, None).ok()?;
    // Many overlays share a folder's name, such as `prod`.
    let name = if is_in_stacks(stack) { environment.name.clone() } else { stack.to_string() };
    Some(Environment { name, ..environment })
}

/// Finds the stacks that read a moved pin: those under `stacks/`, and any other kustomization that
/// nothing else includes.
fn stacks_reaching(workspace: &Workspace, moves: &[Move]) -> Vec<RepoPath> {
    let files = all_files(workspace).into_iter().filter(is_kustomization);
    let with_inputs = files.map(|file| (file.parent(), workspace.renderer.inputs(&file.parent())));
    let reaching: BTreeMap<_, _> = with_inputs
        .filter(|(_, inputs)| moves.iter().any(|moved| inputs.files.contains(&moved.pin.file)))
        .map(|(folder, inputs)| (folder, inputs.folders))
        .collect();
    let stacks = reaching.keys().filter(|folder| {
        let mut others = reaching.iter().filter(|(other, _)| other != folder);
        is_in_stacks(folder) || !others.any(|(_, included)| included.contains(folder))
    });
    stacks.cloned().collect()
}

fn is_in_stacks(folder: &RepoPath) -> bool {
    folder.parent().name() == "stacks"
}

/// What stops working with a change.
#[derive(Default)]
pub struct Impact {
    pub broken: Vec<Broken>,
    pub unmatched: Vec<Unmatched>,
    pub held_back: Vec<HeldBack>,
}

impl Impact {
    /// Compares the builds. What was already wrong before is not the change's doing, and is left
    /// out.
    pub fn of(before: Version, after: Version, upstream: &Images) -> Self {
        let mut held_back = BTreeSet::new();
        let (mut broken, mut unmatched) = (BTreeMap::<_, Broken>::new(), BTreeSet::new());
        for (was, is) in before.environments.iter().zip(after.environments) {
            let Ok(old) = Health::of(before.workspace, was) else { continue };
            let new = Health::of(after.workspace, is).unwrap_or_else(|error| Health {
                whole: Some(error.message.clone()),
                ..Health::default()
            });
            let mut failures = new.failures;
            failures.retain(|unit, _| !old.failures.contains_key(unit));
            if failures.is_empty() && old.whole.is_none() {
                failures.extend(new.whole.map(|error| (is.stack.to_string(), error)));
            }
            for (unit, error) in failures {
                let first = Broken { unit: unit.clone(), environments: Vec::new(), error };
                broken.entry(unit).or_insert(first).environments.push(is.name.clone());
            }
            for (container, upstream) in upstream {
                if let Some(image) = new.images.get(container)
                    && image != upstream
                    && old.images.get(container) == Some(image)
                {
                    let [container, image, upstream] =
                        [container, image, upstream].map(String::clone);
                    held_back.insert(HeldBack { container, image, upstream });
                }
            }
            for (folder, now) in &new.unmatched {
                if let Some(earlier) = old.unmatched.get(folder) {
                    unmatched.extend(now.difference(earlier).cloned());
                }
            }
        }
        Self {
            broken: broken.into_values().collect(),
            unmatched: unmatched.into_iter().collect(),
            held_back: held_back.into_iter().collect(),
        }
    }
}

#[derive(Default)]
struct Health {
    /// By unit.
    failures: BTreeMap<String, String>,
    /// Why the stack as a whole does not build.
    whole: Option<String>,
    /// By each folder that builds.
    unmatched: BTreeMap<RepoPath, BTreeSet<Unmatched>>,
    images: Images,
}

impl Health {
    fn add_failures(&mut self, wired: &Wired) {
        for unit in &wired.units {
            self.failures
                .extend(unit.failure().map(|error| (unit.name.clone(), error.message.clone())));
        }
    }

    fn of_entry(workspace: &Workspace, environment: &Environment) -> Result<Self> {
        let (wired, mut health) =
            (workspace.wire(environment, ChartDepth::Releases)?, Self::default());
        health.add_failures(&wired);
        for unit in &wired.units {
            health.images.extend(images_of(&unit.objects));
        }
        let described = wired.unmatched.into_iter().map(|entry| Unmatched {
            location: entry.location.to_string(),
            target: entry.description,
        });
        health.unmatched.insert(environment.stack.clone(), described.collect());
        Ok(health)
    }

    fn of(workspace: &Workspace, environment: &Environment) -> Result<Self> {
        if environment.is_entry() {
            return Self::of_entry(workspace, environment);
        }
        let view = workspace.view(environment)?;
        let mut health = Self::default();
        // Sharing out the stack's patches can need every unit. If it fails, each is built bare.
        let snapshot = view.render(|_| true).unwrap_or_default();
        for (name, error) in snapshot.failures() {
            health.failures.insert(name.to_owned(), error.message.clone());
        }
        if Wired::is_needed_for(&snapshot.units, ChartDepth::Releases) {
            health.add_failures(&workspace.wire_below(
                environment,
                &snapshot.units,
                ChartDepth::Releases,
            )?);
        }
        // One broken unit fails the stack, and must not hide the others' patches.
        let entries = view.layout.units.iter().flat_map(|slot| {
            view.layout.folders_of(slot).map(|(folder, _)| (Some(&slot.name), folder))
        });
        let folders: Vec<_> = entries.chain([(None, &environment.stack)]).collect();
        let builds = folders.par_iter().map(|(_, folder)| {
            view.renderer.build(folder).map(|build| (build.unmatched, images_of(&build.objects)))
        });
        for ((unit, folder), build) in folders.iter().zip(builds.collect::<Vec<_>>()) {
            match (build, unit) {
                (Ok((unmatched, images)), _) => {
                    health.images.extend(images);
                    let described = unmatched.into_iter().map(|entry| Unmatched {
                        location: entry.location.to_string(),
                        target: entry.description,
                    });
                    health.unmatched.insert((*folder).clone(), described.collect());
                }
                (Err(error), Some(unit)) => {
                    drop(health.failures.insert((*unit).clone(), error.message.clone()))
                }
                (Err(error), None) => health.whole = Some(error.message.clone()),
            }
        }
        Ok(health)
    }
}
