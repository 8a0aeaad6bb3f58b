//! Works a change out in full: its files, and what to tell the reviewer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::applied::Applied;
use super::bot::{NotesState, Prepared};
use super::change::Change;
use super::impact::{Impact, subjects};
use super::inventory::Reach;
use super::pin::{Kind, Move};
use super::text::{self, Facts, Moved, Update};
use super::upstream::{changed_images, lost_folders};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::diff::{self, Detail, Version};
use crate::registry::{Catalog, Registries};
use crate::workspace::Workspace;

/// Leaves room for the rest of the text.
const LONGEST_DIFF: usize = 35_000;
/// Of a large group, only the first are quoted.
const MOST_NOTES: usize = 2;

pub struct Describer<'a> {
    workspace: &'a Workspace,
    reach: &'a Reach,
    /// `None` if nothing may be looked up.
    registries: Option<&'a Registries>,
    template: Option<Arc<Source>>,
}

impl<'a> Describer<'a> {
    pub fn new(
        workspace: &'a Workspace,
        reach: &'a Reach,
        registries: Option<&'a Registries>,
    ) -> Result<Self> {
        let (config, keys) = (&workspace.config, ["bump", "template"]);
        let load = |text: &String| {
            let path = config.path_of(text, &keys)?;
            workspace.tree().source(&path)?.ok_or_else(|| {
                Diagnostic::error(format!("the template `{path}` does not exist"))
                    .at(config.locate(&keys))
                    .fix("correct the path; for `--pr`, push the file to the base branch")
            })
        };
        let template = config.settings.bump.template.as_ref().map(load).transpose()?;
        Ok(Self { workspace, reach, registries, template })
    }

    pub fn prepare(&self, change: &Change) -> Result<Prepared> {
        let (before, moves) = (self.workspace, &change.moves);
        let applied = Applied::of(before, self.reach, moves)?;
        let [was, is] =
            [before, &applied.workspace].map(|it| subjects(it, &applied.environments, moves));
        let old = Version { workspace: before, environments: &was };
        let new = Version { workspace: &applied.workspace, environments: &is };
        let upstream = changed_images(moves, before.is_offline());
        let Impact { broken, unmatched, held_back } = Impact::of(old, new, &upstream);
        let report = diff::compare(old, new, &moves.iter().map(|it| it.pin.file.clone()).collect());
        let moved = lost_folders(moves, before.is_offline()).into_iter().map(|lost| Moved {
            location: lost.by.pin.location.to_string(),
            path: lost.path.to_string(),
            likely_path: lost.likely.map(|path| path.to_string()),
        });
        let stale = applied.stale.clone().into_iter().flat_map(Diagnostic::flatten);
        let (updates, notes) = self.updates(moves);
        let facts = Facts {
            title: change.title.clone(),
            is_major: change.topic.is_major,
            updates,
            environments: is.iter().map(|environment| environment.name.clone()).collect(),
            broken,
            moved: moved.collect(),
            unmatched,
            held_back,
            not_regenerated: BTreeSet::from_iter(stale.map(|it| it.to_string()))
                .into_iter()
                .collect(),
            is_dangerous: report.dangers().next().is_some(),
            diff: diff::markdown(&report, Detail::Brief, LONGEST_DIFF),
        };
        let (title, body) = text::render(&facts, self.template.as_ref())?;
        Ok(Prepared { edits: applied.edits, title, body, breaks: facts.breaks(), notes })
    }

    fn updates(&self, moves: &[Move]) -> (Vec<Update>, NotesState) {
        let mut alike: BTreeMap<_, Vec<&Move>> = BTreeMap::new();
        for it in moves {
            alike.entry((&it.pin.name, it.shown())).or_default().push(it);
        }
        let (mut state, mut quoted) = (NotesState::None, BTreeSet::new());
        let mut updates = Vec::new();
        for ((name, (from, to)), moves) in alike {
            let files: BTreeSet<_> = moves.iter().map(|it| it.pin.file.to_string()).collect();
            let upstream = moves.first().and_then(|it| self.upstream(it));
            let compare_url = upstream.as_ref().and_then(|(it, old, new)| it.compare_url(old, new));
            let is_wanted = quoted.len() < MOST_NOTES && !quoted.contains(&(name, to.clone()));
            let notes = upstream.zip(self.registries).filter(|_| is_wanted);
            let release_notes =
                match notes.map(|((it, _, tag), registries)| registries.notes(it, &tag)) {
                    Some(Ok(Some(notes))) => {
                        quoted.insert((name, to.clone()));
                        state = state.max(NotesState::Shown);
                        Some(text::quoted_notes(&notes))
                    }
                    Some(Err(_)) => {
                        state = NotesState::Unreachable;
                        None
                    }
                    Some(Ok(None)) | None => None,
                };
            let (name, files) = (name.clone(), files.into_iter().collect());
            updates.push(Update { name, from, to, files, compare_url, release_notes });
        }
        (updates, state)
    }

    /// The old and the new version as upstream spells them, which may be with a `v`.
    fn upstream<'m>(&self, it: &'m Move) -> Option<(&'m Catalog, String, String)> {
        let catalog = it.pin.catalog.as_ref().ok()?;
        let is_respelled = it.pin.kind == Kind::Annotated;
        let listing = self.registries.filter(|_| is_respelled).and_then(|it| it.list(catalog).ok());
        let tag = |version: &String| {
            let mut tags = listing.iter().flat_map(|listing| &listing.versions);
            tags.find(|tag| it.pin.spell(tag).as_ref() == Some(version)).unwrap_or(version).clone()
        };
        Some((catalog, tag(&it.pin.version), tag(&it.to.version)))
    }
}
