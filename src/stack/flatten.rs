//! Reads a stack, with its nested stacks and components, into entries and the steps done to them.

use std::ops::Range;
use std::sync::Arc;

use super::entry::{Entry, EntryTarget};
use crate::diagnostic::{Diagnostic, Location, Result};
use crate::kustomize::{Kustomization, is_remote};
use crate::tree::{Item, RepoPath, Tree, first_missing};
use crate::yaml::Node;

/// The fields of a kustomization that make objects.
pub const GENERATOR_FIELDS: [&str; 4] =
    ["configMapGenerator", "secretGenerator", "helmCharts", "generators"];

/// Fields that list things or describe the file. Any other field changes objects.
const INERT_FIELDS: [&str; 8] = [
    "apiVersion",
    "kind",
    "metadata",
    "resources",
    "components",
    "sortOptions",
    "generatorOptions",
    "helmGlobals",
];

const MAX_DEPTH: usize = 64;
/// Stacks that list each other twice over would otherwise grow without bound.
const MAX_KUSTOMIZATIONS: usize = 10_000;
const MAX_ENTRIES: usize = 1_000_000;

/// A stack with its nested stacks and components spelled out.
#[derive(Debug, Default)]
pub struct Flattened {
    pub entries: Vec<Entry>,
    /// In the order that kustomize runs them.
    pub steps: Vec<Step>,
    /// The kustomization files that were read, after any links.
    pub files: Vec<RepoPath>,
}

/// Something that a kustomization does to a run of entries. Two runs are nested or apart.
#[derive(Debug)]
pub struct Step {
    pub kustomization: Arc<Kustomization>,
    pub entries: Range<usize>,
    pub kind: StepKind,
}

/// What a step does.
#[derive(Debug)]
pub enum StepKind {
    /// Runs the generators, among them those that merge into an earlier object.
    Generate,
    RemoteComponent(Node),
    Transform,
}

/// Reads a stack into entries and steps. `is_split` says whether the settings mark a folder as a
/// stack, or as not being one.
pub fn flatten(
    tree: &dyn Tree,
    stack: &RepoPath,
    listed_at: Option<Location>,
    is_split: &mut dyn FnMut(&RepoPath) -> Option<bool>,
) -> Result<Flattened> {
    let (trail, found) = Default::default();
    let mut reader = StackReader { tree, is_split, trail, found };
    reader.kustomization(stack, listed_at, 0)?;
    Ok(reader.found)
}

/// Whether the folder lies below a `stacks/` folder. Such an entry is a nested stack, whatever it
/// holds.
pub fn is_in_stacks(folder: &RepoPath) -> bool {
    folder.parent().segments().any(|segment| segment == "stacks")
}

/// Whether a generator changes an earlier object, and so makes none of its own.
pub fn amends(generator: &Node) -> bool {
    matches!(generator["behavior"].text(), Some("merge" | "replace"))
}

struct StackReader<'a> {
    tree: &'a dyn Tree,
    is_split: &'a mut dyn FnMut(&RepoPath) -> Option<bool>,
    trail: Vec<RepoPath>,
    found: Flattened,
}

impl StackReader<'_> {
    /// Reads the kustomization in `folder`. `first` is the first entry that this kustomization's
    /// steps reach.
    fn kustomization(
        &mut self,
        folder: &RepoPath,
        at: Option<Location>,
        first: usize,
    ) -> Result<()> {
        let file = Arc::new(self.open(folder).map_err(|error| error.at(at))?);
        self.trail.push(file.path.parent());
        let stacks: Arc<[RepoPath]> = self.trail.clone().into();

        for item in list(&file, "resources")? {
            let (text, location) = (text_of(&file, item)?, file.locate(item));
            if is_remote(text) && !self.exists(&file, text) {
                self.add(EntryTarget::Remote(text.to_owned()), location, &stacks);
                continue;
            }
            let path = local_path(&file, item)?;
            match self.tree.resolve(&path).map_err(|error| error.at(location.clone()))? {
                Some((_, Item::File)) => self.add(EntryTarget::File(path), location, &stacks),
                Some(_) if (self.is_split)(&path).unwrap_or_else(|| is_in_stacks(&path)) => {
                    self.kustomization(&path, Some(location), self.found.entries.len())?;
                }
                // A missing folder fails when its unit is rendered, so that the others still are.
                _ => self.add(EntryTarget::Folder(path), location, &stacks),
            }
        }

        for field in GENERATOR_FIELDS {
            for item in list(&file, field)?.iter().filter(|item| !amends(item)) {
                let (kustomization, location) = (Arc::clone(&file), file.locate(item));
                let target = EntryTarget::Generator { kustomization, field, item: item.clone() };
                self.add(target, location, &stacks);
            }
        }
        if GENERATOR_FIELDS.iter().any(|field| !file.fields[field].items().is_empty()) {
            self.step(&file, first, StepKind::Generate);
        }

        for item in list(&file, "components")? {
            let text = text_of(&file, item)?;
            if is_remote(text) && !self.exists(&file, text) {
                self.step(&file, first, StepKind::RemoteComponent(item.clone()));
            } else {
                self.kustomization(&local_path(&file, item)?, Some(file.locate(item)), first)?;
            }
        }

        let mut fields = file.fields.entries().map(|(field, _)| field);
        if fields.any(|field| !INERT_FIELDS.contains(&field) && !GENERATOR_FIELDS.contains(&field))
        {
            self.step(&file, first, StepKind::Transform);
        }
        self.trail.pop();
        Ok(())
    }

    fn open(&mut self, folder: &RepoPath) -> Result<Kustomization> {
        if self.found.files.len() >= MAX_KUSTOMIZATIONS || self.found.entries.len() > MAX_ENTRIES {
            return Err(Diagnostic::error(format!(
                "the stack has more than {MAX_KUSTOMIZATIONS} nested stacks and components, or more \
                 than {MAX_ENTRIES} entries"
            ))
            .fix("split it, or list each of them fewer times"));
        }
        let Some(file) = Kustomization::load(self.tree, folder)? else {
            return Err(no_kustomization(self.tree, folder));
        };
        if self.trail.contains(&file.path.parent()) || self.trail.len() > MAX_DEPTH {
            let trail: Vec<_> = self.trail.iter().chain([folder]).map(|p| p.to_string()).collect();
            return Err(Diagnostic::error(format!("`{folder}` includes itself"))
                .note(trail.join(" -> "))
                .fix("remove this entry"));
        }
        self.found.files.push(file.real_path.clone());
        Ok(file)
    }

    fn exists(&self, file: &Kustomization, text: &str) -> bool {
        file.path.parent().join(text).is_some_and(|path| self.tree.item(&path).is_some())
    }

    fn add(&mut self, target: EntryTarget, location: Location, stacks: &Arc<[RepoPath]>) {
        let (key, stacks) = (target.key(), Arc::clone(stacks));
        self.found.entries.push(Entry { target, key, location, stacks });
    }

    fn step(&mut self, file: &Arc<Kustomization>, first: usize, kind: StepKind) {
        let entries = first..self.found.entries.len();
        self.found.steps.push(Step { kustomization: Arc::clone(file), entries, kind });
    }
}

/// Returns the error for a folder that is missing or holds no kustomization.
pub fn no_kustomization(tree: &dyn Tree, folder: &RepoPath) -> Diagnostic {
    let Some((missing, hint)) = first_missing(tree, folder) else {
        return Diagnostic::error(format!("`{folder}` has no kustomization.yaml"))
            .fix("name a folder that has one, or add one");
    };
    Diagnostic::error(format!("`{folder}` does not exist"))
        .note(format!("`{}` has no `{}`", missing.parent(), missing.name()))
        .fix(hint)
}

/// Resolves the path in `item` against its kustomization's folder.
pub fn local_path(file: &Kustomization, item: &Node) -> Result<RepoPath> {
    let text = text_of(file, item)?;
    file.path.parent().join(text).ok_or_else(|| {
        Diagnostic::error(format!("`{text}` is outside the repository"))
            .at(file.locate(item))
            .fix("give a relative path that stays inside the repository")
    })
}

fn text_of<'a>(file: &Kustomization, item: &'a Node) -> Result<&'a str> {
    item.text().ok_or_else(|| {
        Diagnostic::error("this entry is not a path")
            .at(file.locate(item))
            .fix("write a file, a folder or a URL after the `-`")
    })
}

fn list<'a>(file: &'a Kustomization, field: &str) -> Result<&'a [Node]> {
    let node = &file.fields[field];
    if node.as_list().is_none() && !node.is_null() {
        return Err(Diagnostic::error(format!("`{field}` must be a list"))
            .at(file.locate(node))
            .fix("put each item on a line of its own, after `- `"));
    }
    Ok(node.items())
}
