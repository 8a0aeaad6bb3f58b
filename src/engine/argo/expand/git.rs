//! The git generator: a row for each folder, or for each map in a file
//! (applicationset/generators/git.go).

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::formats::read_yaml;
use super::generators::nested_element;
use super::glob::{Dialect, Glob};
use super::limits::{Budget, check_count};
use super::names::normalize;
use super::parameters::{Row, add_values, dotted};
use super::stop::{Outcome, Stop};
use super::templates::Renderer;
use super::value::{Fields, Value, size_of_fields};
use crate::k8s::json::{items, text};
use crate::tree::{Item, RepoPath, Tree};

/// What one look at the tree counts for in the budget.
const VISIT_COST: usize = 1024;

type Search = fn(&str, &dyn Tree, &Budget) -> Outcome<Vec<RepoPath>>;

/// Returns the rows of `directories`, or else those of `files`.
pub fn generate(settings: &Json, tree: &dyn Tree, renderer: &Renderer) -> Outcome<Vec<Row>> {
    let budget = &renderer.budget;
    let mut rows = Vec::new();
    if items(&settings["directories"]).next().is_some() {
        for folder in select(&settings["directories"], folders, tree, budget)? {
            rows.push(complete(Row::new(), &folder, None, settings, renderer)?);
            check_count(rows.len())?;
        }
    } else if items(&settings["files"]).next().is_some() {
        for file in select(&settings["files"], files, tree, budget)? {
            let found = read(&file, tree, budget).map_err(|s| s.note(format!("in `{file}`")))?;
            check_count(rows.len() + found.len())?;
            for content in found {
                let row = if renderer.is_go() { content } else { dotted(&content, budget)? };
                rows.push(complete(row, &file.parent(), Some(file.name()), settings, renderer)?);
            }
        }
    } else {
        return Err(Stop::failed(
            "a `git` generator has neither `directories` nor `files`",
            "list the paths that it should match",
        ));
    }
    Ok(rows)
}

/// Returns the paths that a pattern finds, and no pattern with `exclude` does, wherever it stands.
fn select(
    patterns: &Json,
    search: Search,
    tree: &dyn Tree,
    budget: &Budget,
) -> Outcome<Vec<RepoPath>> {
    let (mut included, mut excluded) = (BTreeSet::new(), BTreeSet::new());
    for pattern in items(patterns) {
        let paths = if pattern["exclude"] == true { &mut excluded } else { &mut included };
        paths.extend(search(text(&pattern["path"]), tree, budget)?);
    }
    Ok(included.difference(&excluded).cloned().collect())
}

/// Finds the folders that match. Hidden ones and links are passed over
/// (reposerver/repository/repository.go), and git has no folder without a file.
fn folders(pattern: &str, tree: &dyn Tree, budget: &Budget) -> Outcome<Vec<RepoPath>> {
    let Some(glob) = Glob::new(pattern, Dialect::Go) else { return Ok(Vec::new()) };
    let mut found = Vec::new();
    for (path, item) in candidates(pattern, pattern.split('/').count(), tree, budget)? {
        if item == Item::Folder
            && !path.segments().any(|name| name.starts_with('.'))
            && glob.matches(path.as_str())
            && holds_file(&path, tree, budget)?
        {
            found.push(path);
        }
    }
    Ok(found)
}

/// Finds the files that `git ls-files` lists for a pathspec (util/git/client.go).
fn files(pattern: &str, tree: &dyn Tree, budget: &Budget) -> Outcome<Vec<RepoPath>> {
    if pattern.starts_with(':') || pattern.contains("[:") {
        return Err(Stop::Unknown(format!("the pathspec `{pattern}`")));
    }
    let Some(spec) = RepoPath::new(pattern) else {
        return Err(Stop::failed(
            format!("the path `{pattern}` of a `git` generator is outside the repository"),
            "write it from the repository's root, with no leading `/`",
        ));
    };
    let wants_folder = pattern.ends_with('/');
    let glob = Glob::new(spec.as_str(), Dialect::Git).filter(|_| !wants_folder);
    let mut found = Vec::new();
    for (path, item) in candidates(spec.as_str(), usize::MAX, tree, budget)? {
        let is_named = path.is_within(&spec) && !(wants_folder && path == spec);
        if item != Item::Folder
            && (is_named || glob.as_ref().is_some_and(|glob| glob.matches(path.as_str())))
        {
            found.push(path);
        }
    }
    Ok(found)
}

/// Lists what starts with the pattern's text before its first wildcard, down to `depth` segments.
fn candidates(
    pattern: &str,
    depth: usize,
    tree: &dyn Tree,
    budget: &Budget,
) -> Outcome<Vec<(RepoPath, Item)>> {
    let fixed = pattern.split(['*', '?', '[', '\\']).next().unwrap_or_default();
    let (mut pending, mut found) = (vec![RepoPath::root()], Vec::new());
    while let Some(folder) = pending.pop() {
        // Above the first wildcard there is only one way down, so nothing needs listing.
        let rest = fixed.get(folder.as_str().len()..).unwrap_or_default().trim_start_matches('/');
        let children = match rest.split_once('/') {
            Some(("." | ".." | ".git", _)) => Vec::new(),
            Some((name, _)) => {
                let path = folder.child(name);
                tree.item(&path).map(|item| (path, item)).into_iter().collect()
            }
            None => tree.children(&folder),
        };
        for (path, item) in children {
            budget.spend(VISIT_COST + pattern.len() * path.as_str().len())?;
            let is_candidate = path.as_str().starts_with(fixed);
            let is_on_the_way = is_candidate || rest.contains('/');
            if item == Item::Folder && is_on_the_way && path.segments().count() < depth {
                pending.push(path.clone());
            }
            if is_candidate {
                found.push((path, item));
            }
        }
    }
    Ok(found)
}

fn holds_file(folder: &RepoPath, tree: &dyn Tree, budget: &Budget) -> Outcome<bool> {
    let mut pending = vec![folder.clone()];
    while let Some(folder) = pending.pop() {
        let children = tree.children(&folder);
        budget.spend(VISIT_COST * children.len())?;
        if children.iter().any(|(_, item)| *item != Item::Folder) {
            return Ok(true);
        }
        pending.extend(children.into_iter().map(|(path, _)| path));
    }
    Ok(false)
}

/// Reads a file that holds one map, a list of maps, or nothing, which counts as an empty map.
fn read(file: &RepoPath, tree: &dyn Tree, budget: &Budget) -> Outcome<Vec<Row>> {
    let Some(source) = tree.source(file)? else {
        return Err(Stop::failed(
            "a `git` generator matches a link that leads to no file",
            "remove the link, or exclude it",
        ));
    };
    match read_yaml(&source.text, budget)? {
        Json::Array(elements) => elements.iter().map(nested_element).collect(),
        single => Ok(vec![nested_element(&single)?]),
    }
}

/// Adds the parameters of a row's path, and then the generator's `values`.
fn complete(
    mut row: Row,
    folder: &RepoPath,
    file: Option<&str>,
    settings: &Json,
    renderer: &Renderer,
) -> Outcome<Row> {
    let path = if folder.is_root() { "." } else { folder.as_str() };
    let mut parts = Fields::new();
    for (key, name) in [("basename", path.rsplit('/').next()), ("filename", file)] {
        if let Some(name) = name {
            parts.insert(key.into(), name.into());
            parts.insert(format!("{key}Normalized").into(), normalize(name).into());
        }
    }
    let prefix = text(&settings["pathParamPrefix"]);
    if renderer.is_go() {
        parts.insert("path".into(), path.into());
        parts.insert("segments".into(), Value::texts(path.split('/')));
        let own = Row::from([("path".into(), Value::map(parts))]);
        match prefix {
            "" => row.extend(own),
            _ => drop(row.insert(prefix.into(), Value::map(own))),
        }
    } else {
        let stem = if prefix.is_empty() { "path".to_owned() } else { format!("{prefix}.path") };
        row.extend(parts.into_iter().map(|(key, part)| (format!("{stem}.{key}").into(), part)));
        for (index, segment) in path.split('/').enumerate() {
            row.insert(format!("{stem}[{index}]").into(), segment.into());
        }
        row.insert(stem.into(), path.into());
    }
    add_values(&mut row, &settings["values"], renderer)?;
    renderer.budget.keep(size_of_fields(&row))?;
    Ok(row)
}
