//! `replacements`: copies one field's value into other fields.

use super::{embedded, target_path};
use crate::kustomize::builtin::edit;
use crate::kustomize::builtin::error::{Result, invalid, unsupported};
use crate::kustomize::builtin::loader::Loader;
use crate::kustomize::builtin::objects::{Gvk, ResMap, Selector, namespace_or_default};
use crate::kustomize::builtin::setting::{CheckedFile, Setting, Strictness};
use crate::kustomize::shape::REPLACEMENTS;
use crate::yaml::{Duplicates, Node, Value};

const DEFAULT_PATH: &str = "metadata.name";

/// Runs each replacement, whether inline or in a file.
pub fn apply(set: &mut ResMap, loader: &Loader, entries: Setting) -> Result<()> {
    for entry in entries.items() {
        if entry.text("path").is_empty() {
            entry.blame(replace(set, entry))?;
            continue;
        }
        if entry.get("source").is_set() || entry.list("targets").next().is_some() {
            return Err(entry.invalid(
                "this replacement has both a `path` and its own fields",
                "split it into two entries",
            ));
        }
        let (mut node, source) = loader.first_document(entry.get("path"), Duplicates::LastWins)?;
        match node.value {
            Value::List(_) => {}
            Value::Map(_) => node = vec![node].into(),
            Value::Scalar(_) => {
                return Err(entry.invalid(
                    "this file holds no replacement",
                    "write a `source` and its `targets` there",
                ));
            }
        }
        let file =
            CheckedFile::new(node, source, "replacements", REPLACEMENTS, Strictness::Lenient)?;
        file.setting().items().try_for_each(|entry| entry.blame(replace(set, entry)))?;
    }
    Ok(())
}

fn replace(set: &mut ResMap, entry: Setting) -> Result<()> {
    let (source, fixed) = (entry.get("source"), entry.get("sourceValue"));
    if source.is_set() == fixed.is_set() || entry.list("targets").next().is_none() {
        let fix = "give it `targets`, and either `source` or `sourceValue`";
        return Err(invalid("this replacement is incomplete or has two sources", fix));
    }
    let from = source.is_set().then(|| source.blame(find_source(set, source))).transpose()?;
    let mut value = match from {
        Some(from) => source.blame(source_value(set, from, source))?,
        None => edit::bare(fixed.as_str()).into(),
    };
    for target in entry.list("targets") {
        if !target.get("select").is_set() {
            return Err(target.invalid("this target selects nothing", "add `select`"));
        }
        let rejects = target.list("reject").map(Selector::of).collect::<Result<Vec<_>>>()?;
        let mut paths: Vec<_> =
            target.list("fieldPaths").map(|path| (path, path.as_str())).collect();
        paths.extend(paths.is_empty().then_some((target, DEFAULT_PATH)));
        for at in Selector::of(target.get("select"))?.replacement_targets(set, &rejects) {
            for (written, path) in &paths {
                let copy = |node: &mut Node| copy_to(node, path, &value, target.get("options"));
                written.blame(set.update(at, |resource| {
                    match path.contains("annotations") || *path == "metadata" {
                        true => resource.with_history_exposed(copy),
                        false => copy(&mut resource.node),
                    }
                }))?;
                // kustomize reads a whole source afresh for each target, and this may have changed it.
                if from == Some(at) && source.get("options").text("delimiter").is_empty() {
                    let fresh = source_value(set, at, source).unwrap_or_else(|_| value.clone());
                    if value.as_scalar().is_some() {
                        value = fresh;
                    } else if fresh != value {
                        let what = "a replacement that writes into its own source";
                        return Err(unsupported(what).at(written.location()));
                    }
                }
            }
        }
    }
    Ok(())
}

fn find_source(set: &ResMap, source: Setting) -> Result<usize> {
    let (gvk, name, namespace) = (Gvk::of(source), source.text("name"), source.text("namespace"));
    let found = set.find(Some(name).filter(|name| !name.is_empty()), |resource| {
        resource.written_aliases().any(|alias| {
            gvk.selects_as(&resource.id.gvk, alias.kind)
                && (name.is_empty() || name == alias.name)
                && (namespace.is_empty() || namespace == namespace_or_default(alias.scope))
        })
    });
    let (subject, fix) = match found[..] {
        [at] => return Ok(at),
        [] => ("no object is".to_owned(), "correct its kind and name"),
        _ => (format!("{} objects are", found.len()), "add a name or a namespace"),
    };
    Err(invalid(format!("{subject} the source `{}`", Selector::describe(source)), fix))
}

fn source_value(set: &ResMap, at: usize, source: Setting) -> Result<Node> {
    let path =
        Some(source.text("fieldPath")).filter(|path| !path.is_empty()).unwrap_or(DEFAULT_PATH);
    let object = set.get(at).map_or(Node::null(), |resource| &resource.node);
    let Some(field) =
        edit::lookup(object, &edit::split_dotted(path))?.filter(|field| !edit::is_empty(field))
    else {
        return Err(invalid(format!("the source has no `{path}`"), "correct `fieldPath`"));
    };
    edit::check_copy(field)?;
    let options = source.get("options");
    let delimiter = options.text("delimiter");
    if delimiter.is_empty() {
        return Ok(edit::twins::separate(field)?.unwrap_or_else(|| field.clone()));
    }
    let mut scalar =
        field.as_scalar().ok_or_else(|| edit::expected("text to split", field))?.clone();
    let index = options.integer("index");
    let part =
        usize::try_from(index).ok().and_then(|at| edit::raw_text(field).split(delimiter).nth(at));
    let part = part.ok_or_else(|| {
        options.invalid(
            format!("`{path}` has no part {index}"),
            "correct `index`, which counts from 0",
        )
    })?;
    scalar.text = part.into();
    scalar.marks.twin = 0;
    Ok(scalar.into())
}

fn copy_to(object: &mut Node, path: &str, value: &Node, options: Setting) -> Result<()> {
    let parts = edit::split_dotted(path);
    if parts.iter().skip(1).any(String::is_empty) {
        return Err(unsupported("a path with an empty step"));
    }
    let create = options.flag("create").then_some(value);
    if embedded::replace(object, &parts, value, create)? {
        return Ok(());
    }
    let count = target_path::each(object, &parts, create, &mut |field| {
        match options.text("delimiter") {
            "" => target_path::assign(field, value),
            delimiter => splice(field, value, delimiter, options.integer("index"))?,
        }
        Ok(())
    })?;
    if count == 0 {
        return Err(invalid(
            format!("the target has no `{path}`"),
            "correct the path, or add `options: {create: true}`",
        ));
    }
    Ok(())
}

/// Replaces one part of the field's text. An index beyond either end adds a part there.
fn splice(field: &mut Node, value: &Node, delimiter: &str, index: i64) -> Result<()> {
    let old = field.as_scalar().ok_or_else(|| edit::expected("text to split", field))?;
    let mut parts: Vec<_> = old.text.split(delimiter).collect();
    let new = value.text().unwrap_or_default();
    match usize::try_from(index).map(|at| parts.get_mut(at)) {
        Ok(Some(part)) => *part = new,
        Ok(None) => parts.push(new),
        Err(_) => parts.insert(0, new),
    }
    let joined = Node::from(parts.join(delimiter).as_str());
    edit::check_copy(&joined)?;
    target_path::assign(field, &joined);
    Ok(())
}
