//! `ValueAddTransformer`: sets fields to a value, or adds it to the file paths in them.

use super::{namespace, target_path};
use crate::kustomize::builtin::edit::{self, PathSegment};
use crate::kustomize::builtin::error::{Result, invalid, unsupported};
use crate::kustomize::builtin::loader::Loader;
use crate::kustomize::builtin::objects::{ResMap, Selector};
use crate::kustomize::builtin::setting::{CheckedFile, Setting, Strictness};
use crate::kustomize::shape::PLUGIN;
use crate::yaml::{Duplicates, Node};

/// Runs a `ValueAddTransformer`.
pub fn apply(set: &mut ResMap, loader: &Loader, config: Setting) -> Result<()> {
    let value = match (config.text("value").trim(), loader.path().name()) {
        ("", "") => return Err(unsupported("the name of the repository's folder")),
        ("", folder) => folder,
        (value, _) => value,
    };
    let file = match config.text("targetFilePath") {
        "" => None,
        _ => {
            let (node, source) =
                loader.first_document(config.get("targetFilePath"), Duplicates::LastWins)?;
            Some(CheckedFile::new(node, source, "targets", PLUGIN, Strictness::Lenient)?)
        }
    };
    let from_file = file.iter().flat_map(|file| file.setting().list("targets"));
    let targets: Vec<_> = config.list("targets").chain(from_file).collect();
    if targets.is_empty() {
        return Err(invalid("this transformer has no targets", "add `targets`"));
    }
    targets.into_iter().try_for_each(|target| target.blame(add(set, target, value)))
}

fn add(set: &mut ResMap, target: Setting, value: &str) -> Result<()> {
    let path = target.text("fieldPath");
    let position =
        usize::try_from(target.integer("filePathPosition")).ok().filter(|_| !path.is_empty());
    let position = position.ok_or_else(|| {
        invalid(
            "this target names no place",
            "give a `fieldPath`, and no negative `filePathPosition`",
        )
    })?;
    let parts = edit::split(path, '/');
    if !parts.iter().all(|part| matches!(PathSegment::parse(part), Ok(PathSegment::Key(key)) if key == key.trim() && !["", "-"].contains(&key))) {
        return Err(unsupported("a `fieldPath` that leads into a list"));
    }
    for at in Selector::of(target.get("selector"))?.patch_targets(set) {
        set.update(at, |resource| match path {
            "metadata/namespace" => {
                namespace::move_one(resource, value, &[], namespace::Options::default())
            }
            _ => {
                edit::lookup(&resource.node, &parts)?;
                target_path::each(&mut resource.node, &parts, Some(Node::null()), &mut |field| {
                    set_value(field, position, value)
                })
                .map(drop)
            }
        })?;
    }
    Ok(())
}

/// Sets the field to `value`, or adds `value` to its file path at `position`, counted from 1.
fn set_value(field: &mut Node, position: usize, value: &str) -> Result<()> {
    let text = match position {
        0 => value.to_owned(),
        _ => insert(edit::raw_text(field), position - 1, value)?,
    };
    if let Some(new) = edit::overwrite(field, edit::bare(&text))? {
        *field = new;
    }
    Ok(())
}

fn insert(path: &str, position: usize, value: &str) -> Result<String> {
    let (root, rest) = path.strip_prefix('/').map_or(("", path), |rest| ("/", rest));
    let mut parts: Vec<_> = rest.split('/').filter(|_| !rest.is_empty()).collect();
    parts.insert(position.min(parts.len()), value);
    let joined = parts.join("/");
    if joined.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(unsupported("a file path with an empty part, `.` or `..`"));
    }
    Ok(format!("{root}{joined}"))
}
