//! Replays the copies of an ArtifactGenerator (fluxcd/source-watcher, internal/builder/builder.go).

use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use serde_json::json;

use super::artifact::SourceIgnore;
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
                        .map_err(|e| e.at(generator.origin.clone()))?;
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

fn copy(artifact: &mut CopiedTree, generator: &Object, step: &Node, site: &dyn Site) -> Result<()> {
    let [from, to] = ["from", "to"].map(|key| step[key].text().unwrap_or_default());
    let (alias, pattern) = from.trim_start_matches('@').split_once('/').unwrap_or((from, ""));
    if let Some(strategy) = step["strategy"].text().filter(|name| *name != "Overwrite") {
        return Err(Diagnostic::warning(format!(
            "an artifact's `strategy: {strategy}` is not replayed"
        )));
    }
    let mut declared = generator.node["spec"]["sources"].items().iter();
    let source = declared.find(|source| source["alias"].text() == Some(alias));
    let source = source.filter(|source| source["kind"].text() != Some("ExternalArtifact"));
    let source =
        source.ok_or_else(|| Diagnostic::warning(format!("the source of `{from}` is not read")))?;
    let (checkout, ignored) = sources::open(source, generator.namespace(), site)?;
    let tree = checkout.tree();

    let fixed: Vec<_> = pattern.split('/').take_while(|part| !part.contains(WILDCARDS)).collect();
    let start = checkout.top.join(&fixed.join("/")).unwrap_or_default();
    let target = RepoPath::new(to.trim_start_matches("@artifact").trim_start_matches('/'))
        .unwrap_or_default();
    let is_contents =
        pattern.trim_end_matches("**").find(WILDCARDS).is_none() && pattern.ends_with("**");
    let is_file = tree.item(&start) == Some(Item::File);
    let wanted = (pattern.contains(WILDCARDS) && !is_contents).then(|| glob(pattern)).flatten();
    // The part of a file's path that is left out of its new one.
    let dropped = match &wanted {
        Some(_) => checkout.top.clone(),
        None if is_contents => start.clone(),
        None => start.parent(),
    };
    let is_renamed = is_file && !to.ends_with('/') && artifact.item(&target) != Some(Item::Folder);
    let excluded: Vec<_> = step["exclude"].texts().filter_map(glob).collect();
    let mut ignore = match &ignored {
        Ignored::Patterns(patterns) => Some(SourceIgnore::new(&**tree, patterns)),
        Ignored::Nothing => None,
    };
    let mut files = if is_file { vec![start.clone()] } else { tree.files_below(&start) };
    files.retain(|file| {
        let mut above =
            file.ancestors().filter_map(|at| Some(at.strip_prefix(&checkout.top)?.to_owned()));
        wanted.as_ref().is_none_or(|glob| above.any(|path| glob.is_match(path)))
            && ignore.as_mut().is_none_or(|ignore| ignore.pattern(file).is_none())
    });
    if files.is_empty() {
        return Err(Diagnostic::error(format!(
            "`{from}` matches no file, which fails its ArtifactGenerator"
        ))
        .fix("correct the path, or the `.sourceignore` that hides it"));
    }
    for file in files {
        let names =
            [file.strip_prefix(&checkout.top), file.strip_prefix(&start), Some(file.name())];
        if !excluded.iter().any(|glob| names.iter().flatten().any(|name| glob.is_match(name))) {
            let below = file.strip_prefix(&dropped).filter(|_| !is_renamed).unwrap_or_default();
            let to = target.join(below).unwrap_or_default();
            artifact.copy(tree, file, to);
        }
    }
    Ok(())
}

fn glob(pattern: &str) -> Option<GlobMatcher> {
    Some(GlobBuilder::new(pattern).literal_separator(true).build().ok()?.compile_matcher())
}
