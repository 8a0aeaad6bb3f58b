//! What an entry deploys today, and who else reads the same files.

use std::collections::{BTreeMap, HashMap};

use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{self, Controller};
use crate::k8s::Kinds;
use crate::model::{Unit, objects_of};
use crate::tree::{RepoPath, Tree};
use crate::workspace::{ChartDepth, Wired, Workspace};

/// The environment that is adopted.
pub struct Subject {
    /// The name of the generated environment.
    pub name: String,
    pub entry: Environment,
    /// The generated environment, if a part has been adopted before.
    pub existing: Option<Environment>,
}

impl Subject {
    /// Finds both halves of an environment from the name of either.
    pub fn find(workspace: &Workspace, name: &str) -> Result<Self> {
        let named = workspace.config.environment(name).map_err(|error| {
            let is_unconfigured = workspace.config.environments.is_empty();
            if is_unconfigured {
                error.fix("run `stackbridge init --keep-wiring` first")
            } else {
                error
            }
        })?;
        let applies = |entry: &Environment, generated: &Environment| {
            let mut entries = generated.adopted_engines().filter_map(|it| generated.entry_of(it));
            entry.is_entry() && entries.any(|its| its.stack == entry.stack)
        };
        let mut all = workspace.config.environments.iter();
        let Some(existing) =
            all.find(|it| !it.is_entry() && (it.name == name || applies(named, it)))
        else {
            return Ok(Self { name: name.to_owned(), entry: named.clone(), existing: None });
        };
        let is_settled = workspace.locked(existing).is_none_or(|entry| entry.handover.is_none());
        let Some(own) = existing.entry_of(existing.engine).filter(|_| is_settled) else {
            let fix = match existing.adopted_engines().next() {
                Some(old) => format!(
                    "more can be adopted only under `{}`, with no handover under way",
                    old.family()
                ),
                None => "name an environment that has an `entry`".to_owned(),
            };
            let error = Diagnostic::error(format!("`{}` is generated already", existing.name));
            return Err(error.at(existing.location.clone()).fix(fix));
        };
        let entry = workspace.config.environments.iter().find(|it| applies(it, existing));
        let entry = entry.cloned().unwrap_or(own);
        Ok(Self { name: existing.name.clone(), entry, existing: Some(existing.clone()) })
    }
}

/// The entry's units, and those of the repository's other entries.
pub struct Survey<'a> {
    pub workspace: &'a Workspace,
    pub subject: &'a Subject,
    pub wired: Wired<'a>,
    pub others: Vec<(&'a Environment, Wired<'a>)>,
    pub controller: &'static dyn Controller,
    pub kinds: Kinds,
    by_name: HashMap<String, usize>,
    /// The units that read each file or build each folder. One of another entry has that in its name.
    readers: BTreeMap<RepoPath, Vec<String>>,
}

impl<'a> Survey<'a> {
    /// Follows the subject's entry, and each of the others.
    pub fn of(
        workspace: &'a Workspace,
        subject: &'a Subject,
        entries: &'a [Environment],
    ) -> Result<Self> {
        let entry = &subject.entry;
        let wired = workspace.wire(entry, ChartDepth::Applied)?;
        if let Some(cause) = wired.root().and_then(|root| root.caveat.as_ref()) {
            let error =
                Diagnostic::error(format!("what the entry `{}` holds is not known", entry.stack));
            let error =
                error.at(cause.location.clone().or(entry.location.clone())).note(&cause.message);
            return Err(cause.fix.iter().fold(error, Diagnostic::fix));
        }
        let controller = engine::of(wired.engine()).controller();
        let controller = controller.ok_or_else(|| {
            Diagnostic::error(format!("neither Flux nor Argo CD applies `{}`", entry.stack))
                .at(entry.location.clone())
                .fix("name the folder or file that a cluster's controller is pointed at")
        })?;
        let mut readers: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut note = |wired: &Wired, place: &str| {
            for unit in &wired.units {
                for path in wired.files_of(unit).into_iter().chain(unit.folder().cloned()) {
                    readers.entry(path).or_default().push(format!("`{}`{place}", unit.name));
                }
            }
        };
        note(&wired, "");
        let mut others = Vec::new();
        for other in entries.iter().filter(|other| other.stack != entry.stack) {
            let theirs = workspace.wire(other, ChartDepth::Wiring)?;
            // An entry that leads to this one, or that this one leads to, is the same cluster's.
            if !leads_to(&theirs, &entry.stack) && !leads_to(&wired, &other.stack) {
                note(&theirs, &format!(" of `{}`", other.stack));
            }
            others.push((other, theirs));
        }
        let by_name =
            wired.units.iter().enumerate().map(|(at, it)| (it.name.clone(), at)).collect();
        let kinds = Kinds::of(objects_of(&wired.units));
        Ok(Self { workspace, subject, wired, others, controller, kinds, by_name, readers })
    }

    /// Returns the repository's files.
    pub fn tree(&self) -> &dyn Tree {
        &**self.workspace.tree()
    }

    /// Returns the unit that applies or generates this one's deployer.
    pub fn parent(&self, unit: &Unit) -> Option<&Unit> {
        self.wired.units.get(*self.by_name.get(unit.parent()?)?)
    }

    /// Lists the unit, and each above it.
    pub fn line<'s>(&'s self, unit: &'s Unit) -> impl Iterator<Item = &'s Unit> {
        std::iter::successors(Some(unit), |unit| self.parent(unit))
    }

    /// Returns the unit whose object is written in a file: this one, or the set that generates it.
    pub fn written<'s>(&'s self, unit: &'s Unit) -> &'s Unit {
        self.parent(unit).filter(|parent| parent.deployer.policy.is_set).unwrap_or(unit)
    }

    /// Returns the unit that applies that object.
    pub fn applier<'s>(&'s self, unit: &'s Unit) -> Option<&'s Unit> {
        self.parent(self.written(unit))
    }

    /// Names a unit besides this one that reads the file, or builds the folder.
    pub fn other_reader(&self, path: &RepoPath, unit: &Unit) -> Option<&String> {
        let own = format!("`{}`", unit.name);
        self.readers.get(path)?.iter().find(|reader| **reader != own)
    }
}

/// Whether some deployer builds the folder, or reads it as a part of a tree of plain files.
fn leads_to(wired: &Wired, folder: &RepoPath) -> bool {
    wired.units.iter().filter(|unit| unit.parent().is_some()).any(|unit| {
        let is_above = unit.folder().is_some_and(|own| folder.is_within(own));
        unit.folder() == Some(folder)
            || is_above && unit.listing().into_iter().flatten().any(|it| it.is_within(folder))
    })
}

/// Whether some environment generates the unit's deployer.
pub fn is_generated(unit: &Unit) -> bool {
    unit.manifest().is_some_and(|object| !object.labels()[engine::ENVIRONMENT_LABEL].is_null())
}
