//! Works out each unit's share of what a stack adds.
//!
//! Names give a guess, and a trial build settles it where they cannot. A wrong share cannot reach a
//! cluster: `verify` compares the result with the stack.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, OnceLock};

use serde_json::json;

use super::change::{EditReader, EditScope, StackEdit, copy_file, edits_of, generated_kind};
use super::entry::{Entry, EntryTarget};
use super::flatten::{Step, StepKind};
use super::layout::{Layout, Slot};
use super::names::valid_name;
use super::overlay::{Overlay, Resource};
use super::selector::Match;
use crate::diagnostic::Result;
use crate::k8s::{Object, image_name};
use crate::kustomize::Renderer;
use crate::stack::generated::Owner;
use crate::tree::{Files, RepoPath};
use crate::yaml::{self, Map, Node};

/// kustomize resolves references to an object with this annotation, and then leaves it out.
const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";

/// Gives each unit the edits of the stack that apply to it.
pub struct Slicer<'a> {
    layout: &'a Layout,
    renderer: &'a Renderer,
    /// By step.
    edits: Vec<Vec<StackEdit>>,
    /// By entry, once it is needed: its objects before any step, or none if it does not build.
    /// Empty if there is no step.
    bases: Vec<OnceLock<Vec<Object>>>,
    /// The entries that other units may have to borrow to learn their objects' final names.
    renamed: Vec<usize>,
}

/// A resource of the overlay that is being built, and the first entry in it.
type Piece = (usize, Resource);

impl<'a> Slicer<'a> {
    /// Reads the edits of every step.
    pub fn new(layout: &'a Layout, renderer: &'a Renderer) -> Result<Self> {
        let edits = layout.steps.iter().map(|step| edits_of(&**renderer.tree(), step));
        let edits = edits.collect::<Result<_>>()?;
        let mut slicer = Self { layout, renderer, edits, bases: Vec::new(), renamed: Vec::new() };
        if !layout.steps.is_empty() {
            slicer.bases = vec![OnceLock::new(); layout.entries.len()];
            let entries = 0..layout.entries.len();
            slicer.renamed = entries.filter(|&at| may_be_renamed(&layout.entries[at])).collect();
        }
        Ok(slicer)
    }

    /// Returns what a unit builds: one of the stack's folders, or an overlay.
    pub fn resource(&self, slot: &Slot) -> Result<Resource> {
        let mut borrowed = self.replacement_sources(slot);
        let alone = self.wrap(slot, &borrowed)?;
        let before = borrowed.len();
        borrowed.extend(self.mentioned(slot));
        if borrowed.len() == before {
            return Ok(alone);
        }
        let with_names = self.wrap(slot, &borrowed)?;
        let is_same =
            self.trial(&as_overlay(alone.clone())) == self.trial(&as_overlay(with_names.clone()));
        Ok(if is_same { alone } else { with_names })
    }

    /// Returns an overlay's files, marked as the stack's.
    pub fn files(&self, overlay: &Overlay, folder: &RepoPath) -> Result<Files> {
        overlay.files(folder, &Owner::Stack(self.layout.stack.to_string()))
    }

    fn build(&self, overlay: &Overlay) -> Result<Vec<Object>> {
        let folder = self.layout.overlays.child(".trial");
        Ok(self.renderer.build_with(&folder, &self.files(overlay, &folder)?)?.objects)
    }

    /// Builds an overlay to see what it gives. Returns `None` if it does not build.
    fn trial(&self, overlay: &Overlay) -> Option<Vec<Node>> {
        Some(self.build(overlay).ok()?.into_iter().map(|object| object.node).collect())
    }

    /// Like [`Self::trial`], with `edit` added to the overlay.
    fn trial_with(&self, overlay: &Overlay, edit: &StackEdit) -> Option<Vec<Node>> {
        let mut changed = overlay.clone();
        edit.add_to(&mut changed);
        self.trial(&changed)
    }

    fn has_effect(&self, overlay: &Overlay, edit: &StackEdit) -> bool {
        self.trial_with(overlay, edit).is_some_and(|after| self.trial(overlay) != Some(after))
    }

    fn base(&self, entry: &Entry) -> Result<Vec<Object>> {
        match &entry.target {
            EntryTarget::Folder(folder) => Ok(self.renderer.build(folder)?.objects),
            // Read, not built, since a build would hide local configuration.
            EntryTarget::File(path) => {
                let source = copy_file(&**self.renderer.tree(), path, "")?.source()?;
                let documents = yaml::parse(&source)?;
                let nodes = documents
                    .iter()
                    .flat_map(|node| node["items"].as_list().unwrap_or(std::slice::from_ref(node)));
                Ok(nodes.map(|node| Object::new(node.clone(), None)).collect())
            }
            EntryTarget::Generator { field, item, .. } if generated_kind(field).is_some() => {
                let metadata =
                    json!({"name": item["name"].text(), "namespace": item["namespace"].text()});
                let node =
                    Node::from(&json!({"kind": generated_kind(field), "metadata": metadata}));
                Ok(vec![Object::new(node, None)])
            }
            _ => self.build(&as_overlay(self.leaf(entry, false)?)),
        }
    }

    fn objects<'b>(&'b self, entries: &'b [usize]) -> impl Iterator<Item = &'b Object> + Clone {
        entries.iter().flat_map(|entry| self.objects_of(*entry))
    }

    fn objects_of(&self, entry: usize) -> &[Object] {
        let Some(known) = self.bases.get(entry) else { return &[] };
        known.get().unwrap_or_else(|| {
            // Built outside the lock: a thread that waits inside a build may be handed this entry too.
            let objects = self.base(&self.layout.entries[entry]).unwrap_or_default();
            known.get_or_init(|| objects)
        })
    }

    /// Returns the entries of other units that the replacements into this unit read.
    fn replacement_sources(&self, slot: &Slot) -> BTreeSet<usize> {
        let mut sources = BTreeSet::new();
        for (step, edits) in self.layout.steps.iter().zip(&self.edits) {
            for edit in edits {
                let EditScope::Replacement { source: Some(source), targets } = &edit.scope else {
                    continue;
                };
                if targets.iter().any(|t| t.best(self.objects(&slot.entries)) != Match::No) {
                    let scored = step.entries.clone().map(|e| (source.best(self.objects(&[e])), e));
                    let best = scored.max_by_key(|(fit, e)| (*fit, slot.entries.contains(e)));
                    sources.extend(best.filter(|(fit, _)| *fit != Match::No).map(|(_, e)| e));
                }
            }
        }
        sources.retain(|entry| !slot.entries.contains(entry));
        sources
    }

    /// Returns the stack's own files and generators whose objects this unit seems to name.
    fn mentioned(&self, slot: &Slot) -> Vec<usize> {
        if self.renamed.is_empty() {
            return Vec::new();
        }
        let own = self.objects(&slot.entries);
        let words = words_in(own.clone());
        let patches: Vec<&str> = (self.edits.iter().flatten())
            .filter(|edit| {
                matches!(&edit.scope, EditScope::Objects { selector, .. } if selector.best(own.clone()) != Match::No)
            })
            .map(|edit| edit.text.as_str())
            .collect();
        let mut others = self.renamed.clone();
        others.retain(|entry| !slot.entries.contains(entry));
        others.retain(|&entry| {
            let mut names = self.objects_of(entry).iter().map(Object::name);
            names.any(|name| words.contains(name) || patches.iter().any(|text| text.contains(name)))
        });
        others
    }

    /// Wraps the entries in one overlay for each step that has something for them.
    fn wrap(&self, slot: &Slot, borrowed: &BTreeSet<usize>) -> Result<Resource> {
        let members: BTreeSet<usize> = slot.entries.iter().chain(borrowed).copied().collect();
        let mut pieces: Vec<Piece> = Vec::new();
        for &index in &members {
            let entry = &self.layout.entries[index];
            let leaf = self.leaf(entry, borrowed.contains(&index));
            pieces.push((index, leaf.map_err(|error| error.at(entry.location.clone()))?));
        }
        let mut given: Vec<&StackEdit> = Vec::new();
        for (step, edits) in self.layout.steps.iter().zip(&self.edits) {
            let reached: Vec<usize> = members.range(step.entries.clone()).copied().collect();
            let Some(&first) = reached.first() else { continue };
            let start = pieces.partition_point(|(entry, _)| *entry < step.entries.start);
            let end = pieces.partition_point(|(entry, _)| *entry < step.entries.end);
            let mut overlay = Overlay {
                name: layer_name(step),
                resources: pieces[start..end].iter().map(|(_, piece)| piece.clone()).collect(),
                ..Overlay::default()
            };
            if matches!(step.kind, StepKind::Generate) {
                add_generator_settings(&mut overlay, &step.kustomization.fields);
            }
            let earlier = given.len();
            self.give(edits, &reached, &mut overlay, &mut given);
            if given.len() > earlier {
                pieces.splice(start..end, [(first, Resource::Overlay(overlay))]);
            }
        }
        let resources: Vec<Resource> = pieces.into_iter().map(|(_, piece)| piece).collect();
        Ok(match <[_; 1]>::try_from(resources) {
            Ok([only]) => only,
            Err(resources) => Resource::Overlay(Overlay { resources, ..Overlay::default() }),
        })
    }

    /// Adds the changes that reach these entries to the overlay, and to `given`.
    fn give<'b>(
        &self,
        edits: &'b [StackEdit],
        entries: &[usize],
        overlay: &mut Overlay,
        given: &mut Vec<&'b StackEdit>,
    ) {
        let objects = self.objects(entries);
        let has_images = edits.iter().any(|edit| matches!(edit.scope, EditScope::Image { .. }));
        let words = if has_images { words_in(objects.clone()) } else { HashSet::new() };
        let images: HashSet<&str> = words.into_iter().map(image_name).collect();
        for edit in edits {
            let reaches = match &edit.scope {
                EditScope::Everything => true,
                EditScope::Objects { selector, must_match } => match selector.best(objects.clone())
                {
                    Match::No => false,
                    _ if *must_match => self.trial_with(overlay, edit).is_some(),
                    Match::Yes => true,
                    Match::Perhaps => self.has_effect(overlay, edit),
                },
                // By name, not by effect, so that a new tag never adds or removes an overlay.
                EditScope::Image { name, .. } => {
                    images.contains(image_name(name)) || given.iter().any(|g| brings_image(g, name))
                }
                EditScope::Replacement { targets, .. } => {
                    match targets.iter().map(|target| target.best(objects.clone())).max() {
                        Some(Match::Yes) => self.trial_with(overlay, edit).is_some(),
                        Some(Match::Perhaps) => self.has_effect(overlay, edit),
                        _ => false,
                    }
                }
                EditScope::Unknown => self.has_effect(overlay, edit),
            };
            if reaches {
                edit.add_to(overlay);
                given.push(edit);
            }
        }
    }

    fn leaf(&self, entry: &Entry, is_borrowed: bool) -> Result<Resource> {
        let tree = &**self.renderer.tree();
        let resource = match &entry.target {
            EntryTarget::Folder(folder) => Resource::Folder(folder.clone()),
            EntryTarget::Remote(url) => Resource::Remote(url.clone()),
            EntryTarget::File(path) => Resource::File(copy_file(tree, path, path.name())?),
            EntryTarget::Generator { kustomization, field, item } => {
                let name = valid_name(entry.key.rsplit('/').next().unwrap_or_default());
                let mut overlay = Overlay { name, ..Overlay::default() };
                let reader = EditReader { tree, file: Arc::as_ref(kustomization) };
                reader.generator(field, item)?.add_to(&mut overlay);
                add_generator_settings(&mut overlay, &kustomization.fields);
                Resource::Overlay(overlay)
            }
        };
        if !is_borrowed {
            return Ok(resource);
        }
        let mut overlay = as_overlay(resource);
        overlay.name = format!("borrowed-{}", overlay.name).trim_end_matches('-').to_owned();
        let mut annotations = Map::default();
        annotations.insert(LOCAL_CONFIG, "true");
        overlay.fields.insert("commonAnnotations", annotations);
        Ok(Resource::Overlay(overlay))
    }
}

/// Whether the stack itself makes the entry's objects, and so may give them other names.
fn may_be_renamed(entry: &Entry) -> bool {
    match entry.target {
        EntryTarget::Generator { field, .. } => generated_kind(field).is_some(),
        EntryTarget::File(_) => true,
        EntryTarget::Folder(_) | EntryTarget::Remote(_) => false,
    }
}

/// Wraps a resource in an overlay, unless it is one.
pub fn as_overlay(resource: Resource) -> Overlay {
    match resource {
        Resource::Overlay(overlay) => overlay,
        other => Overlay { resources: vec![other], ..Overlay::default() },
    }
}

fn add_generator_settings(overlay: &mut Overlay, fields: &Node) {
    for field in ["generatorOptions", "helmGlobals"] {
        if let Some(value) = fields.get(field) {
            overlay.fields.insert(field, value.clone());
        }
    }
}

fn layer_name(step: &Step) -> String {
    valid_name(&format!("from-{}", step.kustomization.path.parent().name()))
}

fn brings_image(edit: &StackEdit, name: &str) -> bool {
    match &edit.scope {
        EditScope::Image { renamed_to, .. } => renamed_to.as_deref() == Some(name),
        EditScope::Replacement { .. } | EditScope::Unknown => true,
        _ => edit.text.contains(name),
    }
}

/// Collects every one-word value. It skips CRDs, whose schema is large and names nothing.
fn words_in<'a>(objects: impl Iterator<Item = &'a Object>) -> HashSet<&'a str> {
    let mut words = HashSet::new();
    for object in objects.filter(|object| !crate::k8s::kinds::is_crd(object)) {
        object.node.walk(&mut |node| words.extend(node.text().filter(|text| !text.contains(' '))));
    }
    words
}
