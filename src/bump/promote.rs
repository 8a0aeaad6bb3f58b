//! Reads two environments, and carries pins and revisions from the first to the second.

use std::collections::{BTreeMap, BTreeSet};

use super::bot::Scope;
use super::carry::{Carried, EnvironmentPins, Promotion};
use super::delivery::{Delivered, Job};
use super::find::Context;
use super::find::{find, rendered_images, revision_pins};
use super::follow;
use super::group::{BumpGroup, Topic};
use super::inventory::unread;
use super::lookup::{Offer, PinFinding, Verdict};
use super::pin::{Kind, Move, Pin, RevisionOwner, Skip, Target};
use super::request::Policy;
use crate::config::{Environment, Revision};
use crate::diagnostic::{Diagnostic, Result, Severity, suggest};
use crate::git::CommitId;
use crate::kustomize::Renderer;
use crate::model::Origin;
use crate::stack::{self};
use crate::tree::RepoPath;
use crate::workspace::{ChartDepth, Workspace};

/// What `promote` found and did.
pub struct PromoteReport {
    pub from: String,
    pub to: String,
    /// The pins that differ between the two environments.
    pub findings: Vec<PinFinding>,
    pub delivered: Delivered,
    pub warnings: Vec<Diagnostic>,
    /// Whether no pin can move.
    pub is_empty: bool,
}

/// A request to give one environment the versions of another.
pub struct Promote<'a> {
    pub workspace: &'a Workspace,
    pub from: &'a Environment,
    pub to: &'a Environment,
    /// The units to promote, or none for all.
    pub units: &'a [String],
    pub allow_downgrade: bool,
    /// The commit that the workspace was read from, if it is not the working tree.
    pub base: Option<CommitId>,
}

impl Promote<'_> {
    /// Carries the versions, and delivers them as one group.
    pub fn run(&self, job: &Job) -> Result<PromoteReport> {
        let Carried { moves, skipped, warnings } = self.carry()?;
        let mut findings = Vec::new();
        for Move { pin, to } in moves.iter().cloned() {
            let offer = Offer { next: Some(to), ..Offer::default() };
            findings.push(PinFinding { pin, verdict: Verdict::Known(offer) });
        }
        for (pin, skip) in skipped {
            findings.push(PinFinding { pin, verdict: Verdict::Skipped(skip) });
        }
        let (from, to, is_empty) = (self.from.name.clone(), self.to.name.clone(), moves.is_empty());
        let name = match self.units {
            [] => format!("{from} to {to}"),
            units => format!("{} from {from} to {to}", units.join(", ")),
        };
        let title = format!("Promote {name}");
        let topic = Topic { is_major: false, name, is_group: false };
        let group =
            BumpGroup { topic: topic.clone(), title, moves: moves.clone(), wants_automerge: false };
        let groups = if is_empty { Vec::new() } else { vec![group] };
        let delivered = job.deliver(groups, &moves, Scope::Promotion(topic), None)?;
        Ok(PromoteReport { from, to, findings, delivered, warnings, is_empty })
    }

    #[tracing::instrument(name = "compare_environments", skip_all)]
    fn carry(&self) -> Result<Carried> {
        let Self { workspace, units, allow_downgrade, .. } = *self;
        if self.from.name == self.to.name {
            return Err(Diagnostic::error("`promote` needs two different environments")
                .fix("name the one that has the versions, then the one that is to get them"));
        }
        if self.from.settings.manifests != self.to.settings.manifests {
            return Err(Diagnostic::error("the two environments deploy different repositories")
                .at(workspace.config.locate(&["environments", &self.to.name, "manifests"]))
                .fix("promote between environments with the same `manifests`"));
        }
        let mut from = self.running()?;
        // Files of another repository are not ours to edit, so only its revision can move.
        let is_here = self.to.settings.manifests.is_none();
        let theirs =
            if is_here { workspace.renderer.clone() } else { workspace.renderer_of(self.to)? };
        let to = self.side(self.to, &theirs)?;
        for side in [&to, &from] {
            if let Some(unit) = units.iter().find(|unit| !side.units.contains_key(*unit)) {
                return Err(Diagnostic::error(format!("{} has no unit `{unit}`", side.name))
                    .fix(suggest(unit, side.units.keys().map(String::as_str))));
            }
        }
        let mut own = to.pins.iter().filter(|pin| !from.files.contains(&pin.file));
        if is_here && own.any(|pin| matches!(pin.kind, Kind::Image | Kind::Annotated)) {
            from.images = self.running_images()?;
        }
        let promotion = Promotion { from: &from, to: &to, units, allow_downgrade };
        let mut carried = if is_here { promotion.pins() } else { Carried::default() };
        carried.warnings = self.not_deployed_yet(&to, &carried);
        self.revisions(&promotion, &mut carried)?;
        Ok(carried)
    }

    fn side(&self, environment: &Environment, renderer: &Renderer) -> Result<EnvironmentPins> {
        let mut units = BTreeMap::new();
        let files = if environment.is_entry() {
            let wired = self.workspace.wire(environment, ChartDepth::Wiring)?;
            Diagnostic::fail_on(wired.failures())?;
            units.extend(wired.units.iter().map(|unit| (unit.name.clone(), wired.files_of(unit))));
            wired.files()
        } else {
            let layout = self.workspace.layout_in(&**renderer.tree(), environment)?;
            Diagnostic::fail_on(unread(renderer, &environment.stack).filter(is_error))?;
            for slot in &layout.units {
                let files =
                    layout.folders_of(slot).flat_map(|(folder, _)| renderer.inputs(folder).files);
                units.insert(slot.name.clone(), files.collect());
            }
            renderer.inputs(&environment.stack).files
        };
        let pins = pins_of(renderer, &files)?;
        Ok(EnvironmentPins {
            name: environment.name.clone(),
            files,
            units,
            pins,
            images: BTreeMap::new(),
        })
    }

    /// Reads the versions that `from` runs: at its revision, or at a unit's own.
    fn running(&self) -> Result<EnvironmentPins> {
        let Self { workspace, from, .. } = *self;
        let mut side = self.side(from, &*workspace.renderer_of(from)?)?;
        for (name, files) in &side.units {
            if let Some(revision) = from.units.get(name).and_then(|unit| unit.revision.as_ref()) {
                let renderer = workspace.renderer_at(&self.origin(revision))?;
                side.pins.retain(|pin| !files.contains(&pin.file));
                let there = files.iter().filter(|file| renderer.tree().item(file).is_some());
                side.pins.extend(pins_of(&renderer, &there.cloned().collect())?);
            }
        }
        side.files.extend(workspace.renderer.inputs(&from.stack).files);
        Ok(side)
    }

    fn running_images(&self) -> Result<BTreeMap<String, Result<Vec<Pin>, Skip>>> {
        let Self { workspace, from, .. } = *self;
        if from.is_entry() {
            let mut by_name = BTreeMap::new();
            for unit in workspace
                .wire(from, ChartDepth::Wiring)?
                .units
                .into_iter()
                .filter(|unit| !unit.is_unknown())
            {
                let images = unit.objects.iter().flat_map(rendered_images).collect();
                by_name.insert(unit.name, Ok(images));
            }
            return Ok(by_name);
        }
        let view = workspace.view(from)?;
        let snapshot = view.render(|_| true);
        let mut by_name = BTreeMap::new();
        for name in view.layout.units.iter().map(|slot| &slot.name) {
            let images = snapshot.as_ref().and_then(|snapshot| {
                let units = snapshot.units.iter().filter(|unit| unit.name == *name);
                let images = units.flat_map(|unit| &unit.objects).flat_map(rendered_images);
                snapshot.broken.get(name).map_or(Ok(images.collect()), Err)
            });
            let reason = format!("`{name}` does not build in {}", from.name);
            let images = images.map_err(|error| Skip::new(format!("{reason}: {}", error.message)));
            by_name.insert(name.clone(), images);
        }
        Ok(by_name)
    }

    /// Warns of each `revision` that keeps the moves from being deployed. An edit is in no revision
    /// that exists now, not even the one that this run carries.
    fn not_deployed_yet(&self, to: &EnvironmentPins, carried: &Carried) -> Vec<Diagnostic> {
        let Self { workspace, to: environment, .. } = *self;
        let name = &environment.name;
        let mut holders = BTreeMap::new();
        for unit in carried.moves.iter().flat_map(|moved| to.units_under(&moved.pin)) {
            let own = environment.units.get(unit).and_then(|settings| settings.revision.as_ref());
            let revision = own.or(environment.revision.as_ref());
            if revision.is_some_and(|revision| *revision != self.own_branch()) {
                let (holder, at) = match own {
                    Some(_) => (
                        format!("`{unit}` in {name}"),
                        workspace.config.locate_unit(name, unit, &["revision"]),
                    ),
                    None => {
                        (name.clone(), workspace.config.locate(&["environments", name, "revision"]))
                    }
                };
                holders.insert(holder, at);
            }
        }
        let warnings = holders.into_iter().map(|(holder, at)| {
            let message =
                format!("the new pins are not deployed to {holder} until its `revision` moves");
            Diagnostic::warning(message)
                .at(at)
                .fix("commit them, then move the `revision` to one that holds that commit")
        });
        warnings.collect()
    }

    fn origin(&self, revision: &Revision) -> Origin {
        let repository = self.from.settings.manifests.clone();
        let is_working_tree = repository.is_none() && *revision == self.own_branch();
        Origin { repository, revision: (!is_working_tree).then(|| revision.clone()) }
    }

    fn own_branch(&self) -> Revision {
        Revision::Branch(self.workspace.config.settings.branch.clone())
    }

    fn revisions(&self, promotion: &Promotion, carried: &mut Carried) -> Result<()> {
        let pins = revision_pins(&self.workspace.config, self.workspace.repository().as_deref())?;
        let shared_pin = self.revision_pin(&pins, None);
        if let Some(pin) = shared_pin.filter(|_| self.units.is_empty()) {
            carried.add(pin, self.revision_for(pin, None)?.and_then(|to| promotion.fit(pin, to)));
        }
        let shared =
            promotion.to.units.keys().filter(|unit| promotion.from.units.contains_key(*unit));
        for unit in shared.filter(|unit| promotion.is_chosen(unit)) {
            let own_pin = self.revision_pin(&pins, Some(unit));
            let Some(pin) = own_pin.or(shared_pin) else { continue };
            let target = self.revision_for(pin, Some(unit))?.and_then(|to| promotion.fit(pin, to));
            if own_pin.is_some() {
                carried.add(pin, target);
            } else if target != Ok(pin.current()) {
                let reason = format!("to move only `{unit}`, give it a `revision` of its own");
                carried.add(pin, Err(Skip::new(reason)));
            }
        }
        Ok(())
    }

    fn revision_pin<'p>(&self, pins: &'p [Pin], unit: Option<&String>) -> Option<&'p Pin> {
        let owner = RevisionOwner { environment: Some(self.to.name.clone()), unit: unit.cloned() };
        pins.iter().find(|pin| pin.kind == Kind::Revision(owner.clone()))
    }

    /// Finds the revision that `from` deploys the unit, or all its units, from.
    fn revision_for(&self, pin: &Pin, unit: Option<&String>) -> Result<Result<Target, Skip>> {
        let own = unit.and_then(|unit| self.from.units.get(unit)?.revision.clone());
        let revision = own.or(self.from.revision.clone()).unwrap_or(self.own_branch());
        let Revision::Branch(branch) = &revision else {
            return Ok(Ok(Target::of(revision.name())));
        };
        // The engine sees the remote's branch, so that one comes first.
        let repo = self.workspace.repo.as_ref().filter(|_| self.from.settings.manifests.is_none());
        let places = ["refs/remotes/origin/", "refs/heads/"];
        let tip = repo.and_then(|repo| {
            let base = self.base.filter(|_| revision == self.own_branch());
            base.or_else(|| places.iter().find_map(|at| repo.commit(&format!("{at}{branch}"))))
        });
        let Some(tip) = tip.map(|tip| tip.to_string()) else {
            return Ok(Err(Skip::new(format!("this clone has no commit of {revision}"))));
        };
        // Each promotion is a commit on the branch too, and must not call for the next.
        let is_same = self.deploys_the_same(&pin.version, &tip)?;
        Ok(Ok(if is_same { pin.current() } else { Target::of(tip) }))
    }

    fn deploys_the_same(&self, old: &str, commit: &str) -> Result<bool> {
        let renderer = |revision| self.workspace.renderer_at(&self.origin(&revision));
        let new = renderer(Revision::Commit(commit.to_owned()))?;
        let old =
            renderer(Revision::Commit(old.into())).or_else(|_| renderer(Revision::Tag(old.into())));
        let overlays = stack::overlay_folder(&self.to.home, &self.to.stack);
        let mut files = new.inputs(&self.to.stack).files;
        files.extend(new.tree().files_below(&overlays));
        let Ok(old) = old else { return Ok(false) };
        Ok(files.iter().all(|file| old.tree().bytes(file).ok() == new.tree().bytes(file).ok()))
    }
}

fn is_error(fault: &Diagnostic) -> bool {
    fault.severity == Severity::Error
}

fn pins_of(renderer: &Renderer, files: &BTreeSet<RepoPath>) -> Result<Vec<Pin>> {
    let mut found =
        find(&**renderer.tree(), &Vec::from_iter(files.iter().cloned()), &Context::default());
    // A comment that names a commit's tag is carried with the commit.
    found.pins.iter_mut().for_each(|pin| follow::resolve(pin, &Policy::default()));
    Diagnostic::fail_on(found.faults.into_iter().filter(is_error))?;
    Ok(found.pins)
}
