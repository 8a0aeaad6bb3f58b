//! A source that is a folder of plain manifests (reposerver/repository/repository.go, `findManifests`).

use globset::{Glob, GlobMatcher};
use serde_json::Value as Json;

use crate::diagnostic::{Diagnostic, Result};
use crate::engine::follow::{Part, in_repository};
use crate::k8s::Object;
use crate::tree::{Item, RepoPath, Tree};
use crate::yaml::{self, Duplicates, Node};

const SKIP_MARK: &str = "+argocd:skip-file-rendering";

/// Which files of a folder are read.
#[derive(Default)]
pub struct Selection {
    recurse: bool,
    include: Option<GlobMatcher>,
    exclude: Option<GlobMatcher>,
}

impl Selection {
    /// Takes every manifest, at any depth.
    pub fn everything() -> Self {
        Self { recurse: true, ..Self::default() }
    }

    /// Reads a source's `directory`. In its patterns, `*` crosses a `/` and `**` is no more than that.
    pub fn of(directory: &Json) -> Self {
        let [include, exclude] = ["include", "exclude"].map(|key| {
            let pattern = directory[key].as_str().filter(|pattern| !pattern.is_empty())?;
            let mut characters: Vec<_> = pattern.chars().collect();
            characters.dedup_by(|next, last| (*next, *last) == ('*', '*'));
            Some(Glob::new(&String::from_iter(characters)).ok()?.compile_matcher())
        });
        Self { recurse: directory["recurse"] == true, include, exclude }
    }

    fn takes(&self, name: &str) -> bool {
        self.include.as_ref().is_none_or(|glob| glob.is_match(name))
            && !self.exclude.as_ref().is_some_and(|glob| glob.is_match(name))
    }
}

/// Reads the selected manifests of a folder, in name order.
pub fn read(tree: &dyn Tree, folder: &RepoPath, selection: &Selection) -> Result<Part> {
    let (mut objects, mut files) = (Vec::new(), Vec::new());
    let mut ahead = tree.children(folder);
    ahead.reverse();
    while let Some((path, item)) = ahead.pop() {
        if item == Item::Folder {
            if selection.recurse {
                ahead.extend(tree.children(&path).into_iter().rev());
            }
            continue;
        }
        if !selection.takes(path.strip_prefix(folder).unwrap_or_default()) {
            continue;
        }
        match path.name().rsplit_once('.') {
            Some((_, "jsonnet")) => return Err(Diagnostic::warning("Jsonnet is not evaluated")),
            Some((_, "yaml" | "yml" | "json")) => {
                objects.extend(objects_in(tree, &path)?);
                files.extend(in_repository(tree, &path));
            }
            _ => {}
        }
    }
    Ok(Part::Objects { objects, files })
}

/// Reads a file's objects, with lists unpacked. A file that is not meant as a manifest has none.
pub fn objects_in(tree: &dyn Tree, file: &RepoPath) -> Result<Vec<Object>> {
    let source = tree.source(file)?.filter(|source| !source.text.contains(SKIP_MARK));
    let Some(source) = source else { return Ok(Vec::new()) };
    let is_meant =
        ["apiVersion:", "kind:", "metadata:"].iter().all(|key| source.text.contains(key));
    let documents = match yaml::parse_with(&source, Duplicates::LastWins) {
        Err(_) if !is_meant => return Ok(Vec::new()),
        documents => documents?,
    };
    let mut objects = Vec::new();
    for document in documents.iter().filter(|document| !document.is_null()) {
        let origin = source.locate(document.span.bytes());
        if document["kind"].text().is_none() {
            if !is_meant && objects.is_empty() {
                return Ok(objects);
            }
            return Err(Diagnostic::error(
                "this document has no `kind`, which fails its Application",
            )
            .at(origin)
            .fix("move it out of the folder, or leave the file out with `directory.exclude`"));
        }
        let items =
            document.get("items").filter(|items| items.is_null() || items.as_list().is_some());
        for node in items.map_or(std::slice::from_ref(document), Node::items) {
            let origin = Some(source.locate(node.span.bytes()));
            objects.push(Object::new(yaml::with_old_booleans(node), origin));
        }
    }
    Ok(objects)
}
