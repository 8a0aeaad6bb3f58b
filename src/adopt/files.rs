//! Edits to files that people wrote, and the few new ones that they will own.

use serde_json::{Value as Json, json};

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::kustomize::Kustomization;
use crate::model::Unit;
use crate::tree::{Edits, Files, RepoPath, Tree};
use crate::yaml::{self, edit};

/// The keys under which a kustomization lists files and folders.
pub const LISTS: [&str; 2] = ["resources", "bases"];

/// A tree, and the edits that have been made to it.
#[derive(Clone)]
pub struct Editor<'a> {
    pub tree: &'a dyn Tree,
    pub edits: Edits,
}

impl Editor<'_> {
    /// Returns a file's text as it is now. It is empty if there is no such file.
    fn text(&self, path: &RepoPath) -> Result<String> {
        let bytes = match self.edits.get(path) {
            Some(edited) => edited.clone().unwrap_or_default(),
            None => self.tree.bytes(path)?,
        };
        Ok(Source::from_bytes(path.as_str(), bytes)?.text.clone())
    }

    /// Returns the content of a file of one document.
    pub fn read(&self, path: &RepoPath) -> Result<Json> {
        Ok(json!(edit::documents(&self.text(path)?).unwrap_or_default().first()))
    }

    /// Gives a file of one document this content, with as few changes as it takes.
    pub fn write(&mut self, path: &RepoPath, content: &Json) -> Result<()> {
        let text = edit::to_equal(&self.text(path)?, content).ok_or_else(|| uneditable(path))?;
        self.edits.insert(path.clone(), Some(text.into_bytes()));
        Ok(())
    }

    /// Takes out the documents that start at these offsets. Returns whether the file has gone with them.
    pub fn remove_documents(
        &mut self,
        source: &Source,
        path: &RepoPath,
        starts: &[usize],
    ) -> Result<bool> {
        let text = edit::without_documents(&source.text, starts).ok_or_else(|| uneditable(path))?;
        let is_empty = edit::documents(&text).is_some_and(|left| left.is_empty());
        self.edits.insert(path.clone(), (!is_empty).then(|| text.into_bytes()));
        Ok(is_empty)
    }

    /// Adds folders or files to a kustomization's `resources`.
    pub fn list(&mut self, file: &RepoPath, paths: &[RepoPath]) -> Result<()> {
        let mut content = self.read(file)?;
        let mut items = content["resources"].as_array().cloned().unwrap_or_default();
        items.extend(paths.iter().map(|path| path.relative_to(&file.parent()).into()));
        crate::k8s::json::set(&mut content, &["resources"], items);
        self.write(file, &content)
    }

    /// Takes a path out of a kustomization's lists. Returns whether it was there.
    pub fn unlist(&mut self, file: &RepoPath, path: &RepoPath) -> Result<bool> {
        let before = self.read(file)?;
        let mut content = before.clone();
        for key in LISTS {
            if let Some(Json::Array(items)) = content.get_mut(key) {
                items.retain(|item| {
                    item.as_str().and_then(|it| file.parent().join(it)).as_ref() != Some(path)
                });
            }
        }
        if content != before {
            self.write(file, &content)?;
        }
        Ok(content != before)
    }

    /// Adds a kustomization that lists these paths to a folder that has none.
    pub fn add_kustomization(&mut self, folder: &RepoPath, paths: &[RepoPath]) -> Result<()> {
        let content = json!({
            "apiVersion": "kustomize.config.k8s.io/v1beta1",
            "kind": "Kustomization",
            "resources": relative(folder, paths),
        });
        self.edits.insert(kustomization_in(folder), Some(yaml::to_string(&content)?.into_bytes()));
        Ok(())
    }
}

/// Returns the kustomization that a unit's folder needs in order to be in a stack, if it has none. It
/// names no kind, so an Application that still reads the folder's plain files passes over it.
pub fn new_kustomization(unit: &Unit) -> Result<Files> {
    let Some((folder, listing)) = unit.folder().zip(unit.listing()) else {
        return Ok(Files::new());
    };
    let text = yaml::to_string(&json!({"resources": relative(folder, listing)}))?;
    Ok(Files::from([(kustomization_in(folder), text.into_bytes())]))
}

/// Finds the kustomization file of a folder.
pub fn kustomization_of(tree: &dyn Tree, folder: &RepoPath) -> Option<RepoPath> {
    let mut files = Kustomization::FILE_NAMES.into_iter().map(|name| folder.child(name));
    files.find(|file| tree.item(file).is_some())
}

fn kustomization_in(folder: &RepoPath) -> RepoPath {
    folder.child(Kustomization::FILE_NAMES[0])
}

fn relative(folder: &RepoPath, paths: &[RepoPath]) -> Vec<String> {
    paths.iter().map(|path| path.relative_to(folder)).collect()
}

fn uneditable(path: &RepoPath) -> Diagnostic {
    Diagnostic::error(format!("`{path}` cannot be edited without changing more than is meant"))
        .fix("write it in block style, with a document for each object and no anchors")
}
