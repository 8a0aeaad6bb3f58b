//! Where the generated objects go, so that each is applied by the parent that applies it today.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::files::{Editor, kustomization_of};
use super::obstacles::{check_tracked, stays};
use super::survey::{Survey, is_generated};
use crate::diagnostic::Result;
use crate::engine::{is_generated_for, parent_folder};
use crate::model::Unit;
use crate::stack::valid_name;
use crate::tree::{Item, RepoPath};

/// The folder that is added to one which Flux reads.
const FOLDER: &str = "stackbridge";

/// How the parents get the generated objects.
#[derive(Clone, Copy)]
pub enum Layout<'a> {
    /// Each lists a generated kustomization.
    Listed,
    /// They lie among the plain files of this one parent.
    Flat(&'a Unit),
}

/// Where the output is, and which of its folders each parent lists.
pub struct Places {
    pub output: RepoPath,
    /// The name under `parents`, by the parent's unit. It is empty for the one that applies the output.
    pub parents: BTreeMap<String, String>,
}

/// Lists the layouts to try. The flat ones come first, since they leave a directory as it is.
pub fn layouts<'a>(survey: &'a Survey) -> Vec<Layout<'a>> {
    let units = &survey.wired.units;
    let appliers = units.iter().filter_map(|unit| Some((unit, survey.applier(unit)?)));
    if let Some(existing) = &survey.subject.existing {
        let mut ours = appliers.filter(|(unit, _)| is_generated_for(unit, existing));
        let flat = ours.next().filter(|_| existing.placement().is_flat);
        return vec![flat.map_or(Layout::Listed, |(_, parent)| Layout::Flat(parent))];
    }
    let directories = appliers.filter(|(_, parent)| is_directory(survey, parent));
    let directories: BTreeMap<_, _> =
        directories.map(|(_, parent)| (&parent.name, parent)).collect();
    directories.into_values().map(Layout::Flat).chain([Layout::Listed]).collect()
}

/// Whether the parent reads plain files, and would not take in a subfolder's kustomization.
fn is_directory(survey: &Survey, parent: &Unit) -> bool {
    parent.listing().is_some() && !survey.controller.scans_kustomizations()
}

impl Layout<'_> {
    /// Fails unless the parent of this written object can be made to apply a generated one.
    pub fn check(&self, survey: &Survey, written: &Unit) -> Result<()> {
        let Some(parent) = survey.parent(written) else { return Ok(()) };
        let name = &parent.name;
        let folder = parent.folder().filter(|it| survey.tree().item(it) == Some(Item::Folder));
        let Some(folder) = folder.filter(|_| !parent.is_unknown()) else {
            let fix =
                "have it applied from a folder of this repository, and give that as the `entry`";
            return Err(stays(
                format!("`{name}` applies it from a chart, a single file or another repository"),
                fix,
            ));
        };
        if survey.line(parent).any(is_generated) {
            return Err(stays(
                format!("it is an object of the generated unit `{name}`"),
                "leave it there",
            ));
        }
        let own = kustomization_of(survey.tree(), folder).into_iter().chain([folder.clone()]);
        if let Some(other) =
            Vec::from_iter(own).iter().find_map(|it| survey.other_reader(it, parent))
        {
            return Err(stays(
                format!("{other} applies `{folder}` too"),
                "give each cluster a folder of its own that lists that one",
            ));
        }
        if matches!(self, Self::Listed) && is_directory(survey, parent) {
            check_tracked(survey, parent)?;
        }
        let origin = written.location.as_ref();
        let mut unfilled = parent.built().iter().filter(|object| object.origin.as_ref() == origin);
        if parent.deployer.source.edits.substitution.is_some()
            && unfilled.any(|object| json!(object.node).to_string().contains('$'))
        {
            return Err(stays(
                format!("`{name}` fills variables into it"),
                "write their values in its place",
            ));
        }
        let is_fixed = match parent.manifest() {
            Some(object) => survey.controller.reads_only_own_files(&json!(object.node)),
            None => is_directory(survey, parent),
        };
        let fits = match self {
            Self::Flat(only) => only.name == *name,
            Self::Listed => !is_fixed,
        };
        if fits {
            return Ok(());
        }
        let fix = "have each parent build a kustomization, with no `directory` and no `manifest-generate-paths`";
        Err(stays(format!("`{name}` cannot read the folder that the generated objects go in"), fix))
    }

    /// Decides where the output goes, and has each parent of these units apply its share.
    pub fn connect(
        &self,
        survey: &Survey,
        units: &[&Unit],
        usual: RepoPath,
        editor: &mut Editor,
    ) -> Result<Places> {
        let mut children: BTreeMap<&String, (usize, &Unit)> = BTreeMap::new();
        for parent in units.iter().filter_map(|unit| survey.applier(unit)) {
            children.entry(&parent.name).or_insert((0, parent)).0 += 1;
        }
        let mut parents: Vec<_> = children.into_values().collect();
        parents.sort_by_key(|(count, _)| Reverse(*count));
        let main = parents.first().and_then(|(_, parent)| parent.folder());
        let output = match (&survey.subject.existing, self, main) {
            (Some(existing), ..) => existing.output.clone(),
            (None, Self::Flat(_), _) => common_folder(units),
            (None, _, Some(folder)) if survey.controller.scans_kustomizations() => {
                folder.child(FOLDER)
            }
            _ => usual,
        };
        let mut places = Places { parents: existing_parents(survey), output };
        for (_, parent) in parents {
            if places.parents.contains_key(&parent.name) {
                continue;
            }
            let name = free_name(parent, &places, survey);
            let share = if name.is_empty() {
                places.output.clone()
            } else {
                places.output.child(&parent_folder(&name))
            };
            if matches!(self, Self::Listed) {
                have_applied(survey, parent, share, editor)?;
            }
            places.parents.insert(parent.name.clone(), name);
        }
        Ok(places)
    }
}

/// Finds the parents that apply a part of the output already.
fn existing_parents(survey: &Survey) -> BTreeMap<String, String> {
    let Some(existing) = &survey.subject.existing else { return BTreeMap::new() };
    let mut parents = BTreeMap::new();
    for unit in survey.wired.units.iter().filter(|unit| is_generated_for(unit, existing)) {
        let name = existing.parent_of(existing.unit(super::stack::generated_name(unit)));
        let parent = survey.applier(unit).filter(|_| !unit.deployer.policy.is_set);
        parents.extend(
            parent.map(|parent| (parent.name.clone(), name.unwrap_or_default().to_owned())),
        );
    }
    parents
}

/// Names a parent's folder in the output. The first parent has the output itself.
fn free_name(parent: &Unit, places: &Places, survey: &Survey) -> String {
    if places.parents.is_empty() && survey.subject.existing.is_none() {
        return String::new();
    }
    let taken: BTreeSet<_> = places.parents.values().collect();
    let name = valid_name(&parent.name);
    let numbered = (2..).map(|number| valid_name(&format!("{name}-{number}")));
    [name.clone()].into_iter().chain(numbered).find(|it| !taken.contains(it)).unwrap_or_default()
}

/// Returns the deepest folder that holds all the units' hand-written files, and so is surely read.
fn common_folder(units: &[&Unit]) -> RepoPath {
    let files: Vec<_> = units.iter().filter_map(|unit| unit.deployer_file()).collect();
    let mut above = files.first().map(RepoPath::parent).unwrap_or_default().ancestors();
    above.find(|folder| files.iter().all(|file| file.is_within(folder))).unwrap_or_default()
}

/// Edits the parent's folder so that it takes in the generated kustomization in `share`.
fn have_applied(
    survey: &Survey,
    parent: &Unit,
    share: RepoPath,
    editor: &mut Editor,
) -> Result<()> {
    let Some(folder) = parent.folder() else { return Ok(()) };
    match (parent.listing(), kustomization_of(survey.tree(), folder)) {
        (None, Some(file)) => editor.list(&file, &[share]),
        (Some(files), _) if is_directory(survey, parent) => {
            let left = files.iter().filter(|file| editor.edits.get(*file) != Some(&None));
            let paths: Vec<_> = left.cloned().chain([share]).collect();
            editor.add_kustomization(folder, &paths)
        }
        _ if share == folder.child(FOLDER) => Ok(()),
        _ => editor.add_kustomization(&folder.child(FOLDER), &[share]),
    }
}
