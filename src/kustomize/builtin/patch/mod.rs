//! Patches in their three spellings: `patches`, `patchesStrategicMerge` and `patchesJson6902`.

mod json;
mod lists;
mod merge;
mod schema;

use json::JsonPatch;

use super::accumulate::ResAccumulator;
use super::edit;
use super::error::{Result, invalid, unsupported};
use super::loader::Loader;
use super::objects::{self, ResMap, Resource, Selector};
use super::setting::Setting;
use crate::diagnostic::suggest;
use crate::kustomize::UnmatchedKind;
use crate::kustomize::load::Documents;
use crate::yaml::Node;

/// What a strategic-merge patch may change that is otherwise put back.
#[derive(Clone, Copy, Default)]
struct PatchOptions {
    name: bool,
    kind: bool,
}

/// Applies an entry of `patches`, which is a JSON or a strategic-merge patch.
pub fn either_kind(all: &mut ResAccumulator, loader: &Loader, entry: Setting) -> Result<()> {
    let inline = entry.text("patch").trim();
    let (documents, written) = load(loader, entry, "patch", inline)?;
    let target = entry.get("target");
    if documents.nodes.first().is_some_and(|first| !first.items().is_empty()) {
        if !target.is_set() {
            return Err(invalid(
                "a JSON patch needs a `target`",
                "add `target` with the kind and name of the object",
            ));
        }
        let patch = JsonPatch::new(&documents, written)?;
        return select(all, loader, entry)?.into_iter().try_for_each(|at| {
            all.set.update(at, |resource| {
                resource.remember_id();
                patch.apply(resource)
            })
        });
    }
    let patches = match written {
        Some(written) => objects::read_inline(written, inline)?,
        None => objects::read(&documents)?,
    };
    let options = entry.get("options");
    let allowed = PatchOptions {
        name: options.flag("allowNameChange"),
        kind: options.flag("allowKindChange"),
    };
    match (&patches[..], target.is_set()) {
        ([], _) => Ok(()),
        (_, false) => patches.iter().try_for_each(|patch| {
            let at = named_by(&all.set, patch)?;
            let node = if allowed.name || allowed.kind {
                with_text_values(&patch.node, &["annotations"])?
            } else {
                patch.node.clone()
            };
            all.set
                .update(at, |resource| merge_into(resource, &node, allowed))
                .map_err(|error| error.at(patch.origin.clone()))
        }),
        ([patch], true) => {
            let targets = select(all, loader, entry)?;
            merge_into_each(&mut all.set, &targets, patch, allowed)
        }
        _ => Err(invalid(
            "a patch with a `target` can hold only one document",
            "give each document its own entry",
        )),
    }
}

/// Applies `patchesStrategicMerge`. Each entry is a path or the patch itself; the plugin also has
/// `inline`.
pub fn strategic_merge(
    all: &mut ResAccumulator,
    loader: &Loader,
    entries: Setting,
    inline: Option<Setting>,
) -> Result<()> {
    let mut patches = Vec::new();
    for entry in entries.items() {
        patches.extend(match objects::read_inline(entry, entry.as_str()) {
            Err(_) if !entry.as_str().contains('\n') => objects::read(&loader.documents(entry)?)?,
            inline => inline?,
        });
    }
    if let Some(inline) = inline {
        patches.extend(objects::read_inline(inline, inline.as_str())?);
    }
    if patches.is_empty() && (inline.is_some() || entries.items().next().is_some()) {
        return Err(entries.invalid("these patches are all empty", "remove them"));
    }
    for patch in &patches {
        let at = named_by(&all.set, patch)?;
        merge_into_each(&mut all.set, &[at], patch, PatchOptions::default())?;
    }
    Ok(())
}

/// Applies an entry of `patchesJson6902`, whose own text is under `key`.
pub fn json(all: &mut ResAccumulator, loader: &Loader, entry: Setting, key: &str) -> Result<()> {
    if entry.get("target").text("name").is_empty() {
        return Err(invalid(
            "this patch's `target` has no `name`",
            "add it, or move the patch to `patches`",
        ));
    }
    let (documents, written) = load(loader, entry, key, entry.text(key))?;
    let patch = JsonPatch::new(&documents, written)?;
    select(all, loader, entry)?
        .into_iter()
        .try_for_each(|at| all.set.update(at, |resource| patch.apply(resource)))
}

/// Returns the patch's documents, and the setting that holds them if they are inline.
fn load<'a>(
    loader: &Loader,
    entry: Setting<'a>,
    key: &str,
    inline: &str,
) -> Result<(Documents, Option<Setting<'a>>)> {
    match (inline.is_empty(), entry.text("path").is_empty()) {
        (true, false) => Ok((loader.documents(entry.get("path"))?, None)),
        (false, true) => Ok((objects::parse_inline(entry.get(key), inline)?, Some(entry.get(key)))),
        _ => Err(invalid(
            format!("a patch needs either `path` or `{key}`"),
            "give exactly one of them",
        )),
    }
}

/// Finds a patch's targets. A target that matches nothing is no error to kustomize, so it is only
/// recorded.
fn select(all: &mut ResAccumulator, loader: &Loader, entry: Setting) -> Result<Vec<usize>> {
    let target = entry.get("target");
    let found = Selector::of(target)?.patch_targets(&all.set);
    match found.is_empty() {
        true => all.matches.miss(loader, entry, UnmatchedKind::Patch, Selector::describe(target)),
        false => all.matches.hit(entry),
    }
    Ok(found)
}

fn named_by(set: &ResMap, patch: &Resource) -> Result<usize> {
    let id = &patch.id;
    let error = match set.with_id(id)[..] {
        [at] => return Ok(at),
        [] => {
            let mut of_kind: Vec<_> = set.iter().map(|(_, resource)| resource).collect();
            of_kind.retain(|resource| resource.id.gvk.kind == id.gvk.kind);
            let near =
                of_kind.iter().find(|near| near.aliases().any(|alias| alias.name == id.name));
            let fix = match near {
                Some(near) if near.id.gvk != id.gvk => {
                    format!("use `apiVersion: {}`", edit::raw_text(&near.node["apiVersion"]))
                }
                Some(near) => format!("the namespace must match too: there is {}", near.id),
                None => suggest(&id.name, of_kind.iter().map(|resource| resource.id.name.as_str())),
            };
            invalid(format!("there is no {id} to patch"), fix)
        }
        _ => invalid(format!("several objects are or were {id}"), "give the patch a `target`"),
    };
    Err(error.at(patch.origin.clone()))
}

fn merge_into_each(
    set: &mut ResMap,
    targets: &[usize],
    patch: &Resource,
    allowed: PatchOptions,
) -> Result<()> {
    let node = with_text_values(&patch.node, &["labels", "annotations"])?;
    for at in targets {
        let merged = set.update(*at, |resource| {
            let Some(version) = resource.node["apiVersion"].text() else {
                return Err(unsupported("how to merge into an object with no `apiVersion`"));
            };
            let fitted = edit::with(&node, "apiVersion", edit::bare(version).into());
            merge_into(resource, &fitted, allowed)
        });
        merged.map_err(|error| error.at(patch.origin.clone()))?;
    }
    set.check_unique()
}

/// Turns the values under these `metadata` keys into text. So a `null` that was meant to remove a
/// label sets it to the text "null".
fn with_text_values(patch: &Node, keys: &[&str]) -> Result<Node> {
    let mut copy = patch.clone();
    for key in keys.iter().filter(|key| patch["metadata"].get(key).is_some()) {
        let metadata = edit::metadata_mut(&mut copy)?;
        edit::set_pairs(metadata, key, edit::pairs(&patch["metadata"][key]));
    }
    Ok(copy)
}

fn merge_into(resource: &mut Resource, patch: &Node, allowed: PatchOptions) -> Result<()> {
    if allowed.name || allowed.kind {
        resource.remember_id();
    }
    let metadata = &patch["metadata"];
    let directive = patch.get(merge::DIRECTIVE).or(metadata.get(merge::DIRECTIVE));
    match directive.or(metadata.get("annotations")) {
        Some(_) => resource.with_history_exposed(|node| merge::object(node, patch))?,
        None => merge::object(&mut resource.node, patch)?,
    }
    let Some(object) = resource.node.as_map_mut() else { return Ok(()) };
    let id = &resource.id;
    if !allowed.kind {
        edit::set_field(object, "kind", edit::bare(&id.gvk.kind));
    }
    let metadata = edit::child_map(object, "metadata")?;
    if !allowed.name {
        edit::set_name(metadata, &id.name);
    }
    edit::set_namespace(metadata, &id.namespace);
    Ok(())
}
