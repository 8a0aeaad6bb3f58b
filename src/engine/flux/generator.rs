//! Replays the copies of an ArtifactGenerator (fluxcd/source-watcher, internal/builder/builder.go).

use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use serde_json::json;

use super::follow::Ignored;
use super::sources;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::follow::{Checkout, Query, Site};
use crate::k8s::{Object, ObjectId};
use crate::tree::{CopiedTree, Item, RepoPath, Tree};
use crate::yaml::Node;

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// Makes the ExternalArtifact with this identity, from the generator in its namespace that lists it.
pub fn artifact(id: &ObjectId, site: &dyn Site) -> Result<Checkout> {
    let generators = site.find(Query::Kind("ArtifactGenerator"));
    for generator in generators.iter().filter(|generator| generator.namespace() == id.namespace) {
        let mut artifacts = generator.node["spec"]["artifacts"].items().iter();
        if let Some(artifact) = artifacts.find(|artifact| artifact["name"].text() == Some(&id.name))
        {
            let key = json!([id.namespace.as_str(), artifact, generator.node["spec"]["sources"]]);
            return site.artifact(&key.to_string(), &|| {
                let mut tree = CopiedTree::default();
                for step in artifact["copy"].items() {
                    copy(&mut tree, generator, step, site)
                        .map_err(|error| error.at(generator.origin.clone()))?;
                }
                Ok(Arc::new(tree))
            });
        }
    }
    site.alias(&format!("{}/{}", id.kind, id.name)).ok_or_else(|| {
        Diagnostic::warning(format!("no ArtifactGenerator in git lists `{}/{}`", id.kind, id.name))
            .fix("if it holds a folder of this repository, say which under the environment's `sources`")
    })
}

/// Runs one step of an artifact's `copy`.
fn copy(artifact: &mut CopiedTree, generator: &Object, step: &Node, site: &dyn Site) -> Result<()> {
    let [from, to] = ["from", "to"].map(|key| step[key].text().unwrap_or_default());
    let (alias, pattern) = from.trim_start_matches('@').split_once('/').unwrap_or((from, ""));
    if let Some(strategy) = step["strategy"].text().filter(|name| *name != "Overwrite") {
        let message = format!("an artifact's `strategy: {strategy}` is not replayed");
        return Err(Diagnostic::warning(message));
    }
    let (checkout, ignored) = open(generator, alias, site)?;
    let mut matched = Matched::of(&checkout, pattern);
    matched.files.retain(ignored.keeps(&**checkout.tree()));
    if matched.files.is_empty() {
        let message = format!("`{from}` matches no file, which fails its ArtifactGenerator");
        return Err(Diagnostic::error(message)
            .fix("correct the path, or the `.sourceignore` that hides it"));
    }
    let target = to.trim_start_matches("@artifact").trim_start_matches('/');
    let target = RepoPath::new(target).unwrap_or_default();
    let is_folder = to.ends_with('/') || artifact.item(&target) == Some(Item::Folder);
    let excluded: Vec<_> = step["exclude"].texts().filter_map(glob).collect();
    for file in matched.files {
        let names = [
            file.strip_prefix(&checkout.top),
            file.strip_prefix(&matched.start),
            Some(file.name()),
        ];
        if excluded.iter().any(|glob| names.iter().flatten().any(|name| glob.is_match(name))) {
            continue;
        }
        let is_renamed = file == matched.start && !is_folder;
        let below = file.strip_prefix(&matched.base).filter(|_| !is_renamed).unwrap_or_default();
        let to = target.join(below).unwrap_or_default();
        artifact.copy(checkout.tree(), file, to);
    }
    Ok(())
}

/// Opens the generator's source with this alias. One that is itself generated is not followed.
fn open(generator: &Object, alias: &str, site: &dyn Site) -> Result<(Checkout, Ignored)> {
    let mut declared = generator.node["spec"]["sources"].items().iter();
    match declared.find(|source| source["alias"].text() == Some(alias)) {
        Some(source) if source["kind"].text() != Some("ExternalArtifact") => {
            sources::open(source, generator.namespace(), site)
        }
        _ => Err(Diagnostic::warning(format!("an artifact's source `@{alias}` is not read"))),
    }
}

/// The files that the pattern of a copy's `from` names.
struct Matched {
    files: Vec<RepoPath>,
    /// The pattern up to its first wildcard.
    start: RepoPath,
    /// The part of a file's path that is left out of its new one.
    base: RepoPath,
}

impl Matched {
    /// Matches a pattern. `d/**` gives a folder's contents, a plain path keeps its last name, and any
    /// other glob keeps the whole path.
    fn of(checkout: &Checkout, pattern: &str) -> Self {
        let (tree, top) = (checkout.tree(), &checkout.top);
        let fixed: Vec<_> =
            pattern.split('/').take_while(|part| !part.contains(WILDCARDS)).collect();
        let start = top.join(&fixed.join("/")).unwrap_or_default();
        let is_file = tree.item(&start) == Some(Item::File);
        let mut files = if is_file { vec![start.clone()] } else { tree.files_below(&start) };
        let base = if !pattern.contains(WILDCARDS) {
            start.parent()
        } else if pattern.strip_suffix("**").is_some_and(|folder| !folder.contains(WILDCARDS)) {
            start.clone()
        } else {
            let wanted = glob(pattern);
            files.retain(|file| {
                file.ancestors().any(|path| match (&wanted, path.strip_prefix(top)) {
                    (Some(glob), Some(name)) => glob.is_match(name),
                    _ => false,
                })
            });
            top.clone()
        };
        Self { files, start, base }
    }
}

fn glob(pattern: &str) -> Option<GlobMatcher> {
    Some(GlobBuilder::new(pattern).literal_separator(true).build().ok()?.compile_matcher())
}
