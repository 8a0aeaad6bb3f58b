//! Reads two environments, and carries pins and revisions from the first to the second.

use std::collections::{BTreeMap, BTreeSet};

use super::carry::{Carried, Promotion, Side};
use super::find::{find, rendered_images, revision_pins};
use super::inventory::unread;
use super::pin::{Holder, Kind, Pin, Skip, Target};
use crate::config::{Environment, Revision};
use crate::diagnostic::{Diagnostic, Result, Severity, suggest};
use crate::git::CommitId;
use crate::kustomize::Renderer;
use crate::stack::{self, Origin, Unit};
use crate::tree::RepoPath;
use crate::workspace::Workspace;

pub struct Promote<'a> {
    pub workspace: &'a Workspace,
    pub from: &'a Environment,
    pub to: &'a Environment,
    /// Empty for all.
    pub units: &'a [String],
    pub allow_downgrade: bool,
    /// The commit that the workspace was read from, if it is not the working tree.
    pub base: Option<CommitId>,
}

impl Promote<'_> {
    pub fn run(&self) -> Result<Carried> {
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
        let may_be_image = |pin: &Pin| matches!(pin.kind, Kind::Image | Kind::Annotated);
        if is_here && to.pins.iter().any(|it| may_be_image(it) && !from.files.contains(&it.file)) {
            from.images = self.running_images()?;
        }
        let promotion = Promotion { from: &from, to: &to, units, allow_downgrade };
        let mut carried = if is_here { promotion.pins() } else { Carried::default() };
        carried.warnings = self.not_deployed_yet(&to, &carried);
        self.revisions(&promotion, &mut carried)?;
        Ok(carried)
    }

    fn side(&self, environment: &Environment, renderer: &Renderer) -> Result<Side> {
        let layout = self.workspace.layout_in(&**renderer.tree(), environment)?;
        Diagnostic::fail_on(unread(renderer, &environment.stack).filter(is_error))?;
        let mut units = BTreeMap::new();
        for slot in &layout.units {
            let files =
                layout.folders_of(slot).flat_map(|(folder, _)| renderer.inputs(folder).files);
            units.insert(slot.name.clone(), files.collect());
        }
        let files = renderer.inputs(&environment.stack).files;
        let pins = pins_of(renderer, &files)?;
        Ok(Side { name: environment.name.clone(), files, units, pins, images: BTreeMap::new() })
    }

    /// The versions that `from` runs: at its revision, or at a unit's own.
    fn running(&self) -> Result<Side> {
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
        let (renderer, layout) = (workspace.renderer_of(from)?, workspace.layout(from)?);
        let slots: Vec<_> = layout.units.iter().collect();
        let units = stack::render_units(&layout, &renderer, &slots)
            .unwrap_or_else(|error| vec![Err(error); slots.len()]);
        let images = |unit: Result<Unit>| {
            let mut unit = unit?;
            workspace.pin(&mut unit, from)?;
            Result::<_>::Ok(unit.objects.iter().flat_map(rendered_images).collect())
        };
        let by_name = slots.iter().zip(units).map(|(slot, unit)| {
            let reason = format!("`{}` does not build in {}", slot.name, from.name);
            let skip = |error: Diagnostic| Skip::new(format!("{reason}: {}", error.message));
            (slot.name.clone(), images(unit).map_err(skip))
        });
        Ok(by_name.collect())
    }

    /// An edit is in no revision that exists now, not even the one that this run carries.
    fn not_deployed_yet(&self, to: &Side, carried: &Carried) -> Vec<Diagnostic> {
        let Self { workspace, to: environment, .. } = *self;
        let name = &environment.name;
        let mut holders = BTreeMap::new();
        for unit in carried.moves.iter().flat_map(|it| to.units_under(&it.pin)) {
            let own = environment.units.get(unit).and_then(|it| it.revision.as_ref());
            let revision = own.or(environment.revision.as_ref());
            if revision.is_some_and(|it| *it != self.own_branch()) {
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
        let warning = |(holder, at)| {
            Diagnostic::warning(format!(
                "the new pins are not deployed to {holder} until its `revision` moves"
            ))
            .at(at)
            .fix("commit them, then move the `revision` to one that holds that commit")
        };
        holders.into_iter().map(warning).collect()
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
        let pin_of = |unit: Option<&String>| {
            let holder = Holder { environment: Some(self.to.name.clone()), unit: unit.cloned() };
            pins.iter().find(|pin| pin.kind == Kind::Revision(holder.clone()))
        };
        let target = |pin: &Pin, unit| {
            Result::<_>::Ok(self.revision_for(pin, unit)?.and_then(|it| promotion.fit(pin, it)))
        };
        if let Some(pin) = pin_of(None).filter(|_| self.units.is_empty()) {
            carried.add(pin, target(pin, None)?);
        }
        let shared = promotion.to.units.keys().filter(|it| promotion.from.units.contains_key(*it));
        for unit in shared.filter(|unit| self.units.is_empty() || self.units.contains(unit)) {
            match (pin_of(Some(unit)), pin_of(None)) {
                (Some(pin), _) => carried.add(pin, target(pin, Some(unit))?),
                (None, Some(pin)) if target(pin, Some(unit))? != Ok(pin.current()) => {
                    let reason = format!("to move only `{unit}`, give it a `revision` of its own");
                    carried.add(pin, Err(Skip::new(reason)));
                }
                (None, _) => {}
            }
        }
        Ok(())
    }

    /// What `from` deploys the unit, or all its units, from.
    fn revision_for(&self, pin: &Pin, unit: Option<&String>) -> Result<Result<Target, Skip>> {
        let own = unit.and_then(|unit| self.from.units.get(unit)?.revision.clone());
        let revision = own.or(self.from.revision.clone()).unwrap_or(self.own_branch());
        let Revision::Branch(branch) = &revision else {
            return Ok(Ok(Target { version: revision.name().to_owned(), digest: None }));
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
        Ok(Ok(if is_same { pin.current() } else { Target { version: tip, digest: None } }))
    }

    fn deploys_the_same(&self, old: &str, commit: &str) -> Result<bool> {
        let renderer = |revision| self.workspace.renderer_at(&self.origin(&revision));
        let new = renderer(Revision::Commit(commit.to_owned()))?;
        let old =
            renderer(Revision::Commit(old.into())).or_else(|_| renderer(Revision::Tag(old.into())));
        let overlays = stack::overlay_folder(&self.to.home, &self.to.stack);
        let mut files = new.inputs(&self.to.stack).files;
        files.extend(new.tree().files_below(&overlays));
        let bytes = |renderer: &Renderer, file| renderer.tree().bytes(file).ok();
        Ok(old.is_ok_and(|old| files.iter().all(|file| bytes(&old, file) == bytes(&new, file))))
    }
}

fn is_error(fault: &Diagnostic) -> bool {
    fault.severity == Severity::Error
}

fn pins_of(renderer: &Renderer, files: &BTreeSet<RepoPath>) -> Result<Vec<Pin>> {
    let found = find(&**renderer.tree(), &Vec::from_iter(files.iter().cloned()));
    Diagnostic::fail_on(found.faults.into_iter().filter(is_error))?;
    Ok(found.pins)
}
