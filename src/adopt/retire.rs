//! Takes the hand-written objects out of what their parents apply.

use std::collections::{BTreeMap, BTreeSet};

use super::choose::Reasons;
use super::files::{Editor, LISTS, kustomization_of};
use super::obstacles::stays;
use super::survey::Survey;
use crate::diagnostic::{Diagnostic, Location, Result, Severity};
use crate::k8s::json::is_empty;
use crate::kustomize::Kustomization;
use crate::model::Unit;
use crate::tree::{Edits, Item, RepoPath};
use crate::yaml::edit;

/// The keys of a kustomization that do nothing once it lists nothing.
const IDLE_KEYS: [&str; 3] = ["apiVersion", "kind", "namespace"];

/// Removes the objects that these units come from. Fails with the reason for each that has to stay.
pub fn objects<'a>(survey: &'a Survey, units: &[&Unit]) -> Result<Editor<'a>, Reasons> {
    let mut by_file: BTreeMap<_, BTreeMap<&String, &Unit>> = BTreeMap::new();
    for written in units.iter().map(|unit| survey.written(unit)) {
        by_file.entry(written.deployer_file()).or_default().insert(&written.name, written);
    }
    let chosen: Vec<_> =
        by_file.values().flat_map(BTreeMap::values).filter_map(|it| it.location.as_ref()).collect();
    let mut editor = Editor { tree: survey.tree(), edits: Edits::new() };
    let mut reasons = Reasons::new();
    for (file, written) in &by_file {
        let written: Vec<&Unit> = written.values().copied().collect();
        if let Err(reason) = from_file(survey, file.as_ref(), &written, &chosen, &mut editor) {
            let reason = reason.with_severity(Severity::Note);
            reasons.extend(written.iter().map(|unit| (unit.name.clone(), reason.clone())));
        }
    }
    if reasons.is_empty() { Ok(editor) } else { Err(reasons) }
}

/// Removes the objects of one file. A file that another cluster reads too is only no longer listed.
fn from_file(
    survey: &Survey,
    file: Option<&RepoPath>,
    written: &[&Unit],
    chosen: &[&Location],
    editor: &mut Editor,
) -> Result<()> {
    let parent = written.first().and_then(|unit| survey.parent(unit));
    let origins: Vec<_> = written.iter().filter_map(|unit| unit.location.as_ref()).collect();
    let (Some(file), Some(parent), Some(first)) = (file, parent, origins.first()) else {
        return Err(not_written_out());
    };
    let documents = edit::documents(&first.source().text).unwrap_or_default();
    for (unit, origin) in written.iter().zip(&origins) {
        let document = documents.iter().find(|it| it.span.bytes().start == origin.bytes().start);
        if document.and_then(|it| it["kind"].text()) != Some(&unit.deployer.id.kind)
            || survey.tree().item(file) != Some(Item::File)
        {
            return Err(not_written_out());
        }
    }
    if let Some(other) = survey.other_reader(file, parent) {
        return unlist_shared(survey, parent, file, chosen, editor)?.then_some(()).ok_or_else(|| {
            let fix = "adopt all that is listed along with it, or give this cluster a copy of the file";
            stays(format!("{other} reads `{file}` too"), fix)
        });
    }
    let starts: Vec<_> = origins.iter().map(|origin| origin.bytes().start).collect();
    if editor.remove_documents(first.source(), file, &starts)? {
        forget(parent, file, editor)?;
    }
    Ok(())
}

fn not_written_out() -> Diagnostic {
    stays("no file in this repository holds it as a document", "write it out as one")
}

/// Takes the item that leads to a shared file out of the parent's own kustomization, if all that comes
/// through that item is adopted. Returns whether the file is no longer applied.
fn unlist_shared(
    survey: &Survey,
    parent: &Unit,
    file: &RepoPath,
    chosen: &[&Location],
    editor: &mut Editor,
) -> Result<bool> {
    let own = parent.folder().and_then(|folder| Kustomization::load(survey.tree(), folder).ok()?);
    let Some(own) = own.filter(|_| parent.listing().is_none()) else { return Ok(false) };
    let listed = LISTS.iter().flat_map(|key| own.fields[*key].texts());
    for item in listed.filter_map(|text| own.path.parent().join(text)) {
        let files = match kustomization_of(survey.tree(), &item) {
            Some(_) => survey.workspace.renderer.inputs(&item).files,
            None => BTreeSet::from([item.clone()]),
        };
        let origins = parent.objects.iter().filter_map(|object| object.origin.as_ref());
        let mut through =
            origins.filter(|at| RepoPath::new(&at.file()).is_some_and(|it| files.contains(&it)));
        if files.contains(file) && through.all(|origin| chosen.contains(&origin)) {
            editor.unlist(&own.path, &item)?;
            return Ok(true);
        }
    }
    Ok(false)
}

/// Takes a deleted path out of the parent's kustomizations, and deletes each that is then idle.
fn forget(parent: &Unit, path: &RepoPath, editor: &mut Editor) -> Result<()> {
    let is_kustomization = |file: &&RepoPath| Kustomization::FILE_NAMES.contains(&file.name());
    let listings: Vec<_> = parent.inputs.files.iter().filter(is_kustomization).collect();
    for &file in &listings {
        if !editor.unlist(file, path)? {
            continue;
        }
        let (content, folder) = (editor.read(file)?, file.parent());
        let mut fields = content.as_object().into_iter().flatten();
        let is_idle =
            fields.all(|(key, value)| IDLE_KEYS.contains(&key.as_str()) || is_empty(value));
        // With no kustomization above it, Flux would go on to scan what the folder holds.
        let is_covered =
            listings.iter().any(|other| *other != file && folder.is_within(&other.parent()));
        if is_idle && is_covered && Some(&folder) != parent.folder() {
            editor.edits.insert(file.clone(), None);
            forget(parent, &folder, editor)?;
        }
    }
    Ok(())
}
