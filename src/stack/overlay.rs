//! Generated overlays: kustomizations that wrap a unit's entries in what the stack adds.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::diagnostic::{Result, Source};
use crate::stack::generated::{self, Owner};
use crate::tree::{Files, RepoPath};
use crate::yaml::{self, Map, Node};

/// Something that an overlay lists under `resources`.
#[derive(Clone, Debug)]
pub enum Resource {
    Folder(RepoPath),
    Remote(String),
    /// kustomize reads no file outside an overlay's folder, so the overlay holds a copy.
    File(FileCopy),
    Overlay(Overlay),
}

/// A generated kustomization, before it is written.
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    /// Its folder's name, if another overlay wraps it.
    pub name: String,
    pub resources: Vec<Resource>,
    pub fields: Map,
    /// Folders that a field lists.
    pub folders: Vec<(&'static str, RepoPath)>,
    pub copies: Vec<FileCopy>,
}

/// A user's file that an overlay holds a copy of.
#[derive(Clone, Debug)]
pub struct FileCopy {
    /// Its path in the overlay.
    pub name: String,
    pub original: RepoPath,
    pub content: Vec<u8>,
    /// A generator reads it, so not a byte may change and it gets no header.
    pub is_data: bool,
}

impl FileCopy {
    /// Decodes the content. Fails if the file is not text.
    pub fn source(&self) -> Result<Arc<Source>> {
        Source::from_bytes(self.original.as_str(), self.content.clone())
    }
}

impl Overlay {
    /// Adds an item to a field that is a list.
    pub fn push(&mut self, field: &str, item: Node) {
        match self.fields.get_mut(field).and_then(Node::as_list_mut) {
            Some(items) => items.push(item),
            None => self.fields.insert(field, vec![item]),
        }
    }

    /// Returns the originals of every copy, in this overlay and in those that it wraps.
    pub fn originals(&self) -> BTreeSet<RepoPath> {
        let inner = self.resources.iter().flat_map(|resource| match resource {
            Resource::File(copy) => [copy.original.clone()].into(),
            Resource::Overlay(overlay) => overlay.originals(),
            Resource::Folder(_) | Resource::Remote(_) => BTreeSet::new(),
        });
        inner.chain(self.copies.iter().map(|copy| copy.original.clone())).collect()
    }

    /// Returns the overlay's files as they are written to `folder`.
    pub fn files(&self, folder: &RepoPath, owner: &Owner) -> Result<Files> {
        let mut files = Files::new();
        let mut copies: Vec<FileCopy> = self.copies.clone();
        let mut used: BTreeSet<String> = copies.iter().map(|copy| copy.name.clone()).collect();
        used.insert("kustomization.yaml".to_owned());

        let mut resources: Vec<Node> = Vec::new();
        for resource in &self.resources {
            let listed = match resource {
                Resource::Folder(path) => path.relative_to(folder),
                Resource::Remote(url) => url.clone(),
                Resource::File(copy) => {
                    let name = unused_name(&copy.name, &mut used);
                    copies.push(FileCopy { name: name.clone(), ..copy.clone() });
                    name
                }
                Resource::Overlay(inner) => {
                    let name = unused_name(&inner.name, &mut used);
                    files.extend(inner.files(&folder.child(&name), owner)?);
                    name
                }
            };
            resources.push(listed.as_str().into());
        }

        let mut whole = Self::default();
        whole.fields.insert("apiVersion", "kustomize.config.k8s.io/v1beta1");
        whole.fields.insert("kind", "Kustomization");
        // Flux annotates every object of a kustomization that has no `resources` at all.
        whole.fields.insert("resources", resources);
        whole.fields.0.extend(self.fields.0.iter().cloned());
        for (field, path) in &self.folders {
            whole.push(field, path.relative_to(folder).as_str().into());
        }

        let data: BTreeSet<&str> =
            copies.iter().filter(|copy| copy.is_data).map(|copy| copy.name.as_str()).collect();
        let text = yaml::to_string(&Node::from(whole.fields))?;
        files
            .insert(folder.child("kustomization.yaml"), generated::with_copies(owner, data, &text));
        for copy in copies {
            let content = if copy.is_data {
                copy.content
            } else {
                generated::copy_of(owner, &*copy.source()?)
            };
            files.insert(folder.child(&copy.name), content);
        }
        Ok(files)
    }
}

/// Returns `wanted`, with a number before it if it is taken, and marks the result as used.
fn unused_name(wanted: &str, used: &mut BTreeSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{number}-{wanted}"));
    let mut names = [wanted.to_owned()].into_iter().chain(numbered);
    names.find(|name| used.insert(name.clone())).unwrap_or_default()
}
