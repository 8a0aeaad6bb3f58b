//! Works a change out in full: its files, and what to tell the reviewer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::applied::Applied;
use super::automerge::Evidence;
use super::bot::{NotesState, PreparedBump};
use super::group::BumpGroup;
use super::impact::{Impact, subjects};
use super::pin::{Kind, Move};
use super::reach::Reach;
use super::text::{self, Moved, TemplateContext, Update};
use super::upstream::{changed_images, missing_folders};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::diff::{self, Detail, Version};
use crate::registry::{Catalog, Registries};
use crate::workspace::Workspace;

/// The longest diff, which leaves room for the rest of the text.
const MAX_DIFF_BYTES: usize = 35_000;
/// How many of a group's release notes are quoted.
const MAX_QUOTED_NOTES: usize = 2;

/// Writes pull requests.
pub struct Describer<'a> {
    workspace: &'a Workspace,
    reach: &'a Reach,
    /// The client, or `None` if nothing may be looked up.
    registries: Option<&'a Registries>,
    template: Option<Arc<Source>>,
}

impl<'a> Describer<'a> {
    /// Loads the user's template, if there is one.
    pub fn new(
        workspace: &'a Workspace,
        reach: &'a Reach,
        registries: Option<&'a Registries>,
    ) -> Result<Self> {
        let (config, keys) = (&workspace.config, ["bump", "template"]);
        let mut template = None;
        if let Some(text) = &config.settings.bump.template {
            let path = config.path_of(text, &keys)?;
            template = Some(workspace.tree().source(&path)?.ok_or_else(|| {
                Diagnostic::error(format!("the template `{path}` does not exist"))
                    .at(config.locate(&keys))
                    .fix("correct the path; for `--pr`, push the file to the base branch")
            })?);
        }
        Ok(Self { workspace, reach, registries, template })
    }

    /// Applies the group's moves in memory, and describes what they change and break.
    #[tracing::instrument(name = "describe_pull_request", skip_all)]
    pub fn prepare(&self, group: &BumpGroup) -> Result<PreparedBump> {
        let (before, moves) = (self.workspace, &group.moves);
        let applied = Applied::of(before, self.reach, moves)?;
        let was = subjects(before, &applied.environments, moves);
        let is = subjects(&applied.workspace, &applied.environments, moves);
        let old = Version { workspace: before, environments: &was };
        let new = Version { workspace: &applied.workspace, environments: &is };
        let upstream = changed_images(moves, before.is_offline());
        let Impact { broken, unmatched, held_back } = Impact::of(old, new, &upstream);
        let report =
            diff::compare(old, new, &moves.iter().map(|moved| moved.pin.file.clone()).collect());
        let moved = missing_folders(moves, before.is_offline()).into_iter().map(|missing| Moved {
            location: missing.by.pin.location.to_string(),
            path: missing.path.to_string(),
            likely_path: missing.likely.map(|path| path.to_string()),
        });
        let stale = applied.stale.clone().into_iter().flat_map(Diagnostic::flatten);
        let stale: BTreeSet<_> = stale.map(|error| error.to_string()).collect();
        let (updates, notes) = self.updates(moves);
        let mut facts = TemplateContext {
            title: group.title.clone(),
            is_major: group.topic.is_major,
            updates,
            environments: is.iter().map(|environment| environment.name.clone()).collect(),
            broken,
            moved: moved.collect(),
            unmatched,
            held_back,
            not_regenerated: stale.into_iter().collect(),
            is_dangerous: report.dangers().next().is_some(),
            diff: diff::markdown(&report, Detail::Brief, MAX_DIFF_BYTES),
            automerge: false,
            not_automerged: None,
        };
        if group.wants_automerge {
            let evidence = Evidence {
                moves,
                reach: self.reach,
                before: old,
                after: new,
                report: &report,
                registries: self.registries,
            };
            facts.not_automerged = evidence.obstacle(&facts);
            facts.automerge = facts.not_automerged.is_none();
        }
        let (title, body) = text::render(&facts, self.template.as_ref())?;
        let (breaks, may_merge) = (facts.breaks(), facts.automerge);
        Ok(PreparedBump { edits: applied.edits, title, body, breaks, may_merge, notes })
    }

    fn updates(&self, moves: &[Move]) -> (Vec<Update>, NotesState) {
        let mut alike: BTreeMap<_, Vec<&Move>> = BTreeMap::new();
        for moved in moves {
            alike.entry((&moved.pin.name, moved.shown())).or_default().push(moved);
        }
        let (mut state, mut quoted) = (NotesState::None, BTreeSet::new());
        let mut updates = Vec::new();
        for ((name, (from, to)), moves) in alike {
            let files: BTreeSet<_> = moves.iter().map(|moved| moved.pin.file.to_string()).collect();
            let upstream = moves.first().and_then(|moved| self.upstream(moved));
            let compare_url =
                upstream.as_ref().and_then(|(catalog, old, new)| catalog.compare_url(old, new));
            let is_wanted =
                quoted.len() < MAX_QUOTED_NOTES && !quoted.contains(&(name, to.clone()));
            let source = upstream.zip(self.registries).filter(|_| is_wanted);
            let notes =
                source.map(|((catalog, _, tag), registries)| registries.notes(catalog, &tag));
            let release_notes = match notes {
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
    fn upstream<'m>(&self, moved: &'m Move) -> Option<(&'m Catalog, String, String)> {
        let catalog = moved.pin.catalog.as_ref().ok()?;
        let registries = self.registries.filter(|_| moved.pin.kind == Kind::Annotated);
        let listing = registries.and_then(|registries| registries.list(catalog).ok());
        let [old, new] = [&moved.pin.version, &moved.to.version].map(|version| {
            let mut tags = listing.iter().flat_map(|listing| &listing.versions);
            tags.find(|tag| moved.pin.spell(tag).as_ref() == Some(version)).unwrap_or(version)
        });
        Some((catalog, old.clone(), new.clone()))
    }
}
