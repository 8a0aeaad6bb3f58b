//! How the generated objects take the place of the hand-written ones. Whatever applies those must
//! never find them missing, or it prunes them and their workloads.

use std::collections::BTreeSet;

use serde_json::json;

use super::Group;
use crate::diagnostic::Diagnostic;
use crate::engine::{HandWritten, Takeover};
use crate::init::draft::{Draft, DraftEnvironment};
use crate::k8s::Object;
use crate::k8s::json::put;
use crate::kustomize::Kustomization;
use crate::lock::handover::{KINDS, Role};
use crate::tree::{RepoPath, Tree};
use crate::yaml;

/// Sets what the steps need, and returns them for the user.
pub fn steps(
    tree: &dyn Tree,
    draft: &Draft,
    group: &Group,
    adopted: &[&HandWritten],
    environment: &mut DraftEnvironment,
) -> String {
    let settings = &mut environment.settings;
    match (&group.parent, group.found.takeover) {
        (Some(parent), Takeover::Repoint) if applies_only(tree, parent, group, adopted) => {
            let (name, file) = (parent.name(), parent.file());
            settings["rootName"] = json!(name);
            return format!(
                "Push the generated files, then run the commands that `generate` prints: they point `{name}` at the new\n\
                 folder. Only then delete the hand-written objects, and `{name}` from {file}."
            );
        }
        (Some(_), Takeover::Below(setting)) => {
            let output = group.folder.child("stackbridge");
            put(settings, setting, output.relative_to(&draft.home));
            return format!(
                "Delete those objects in the commit that adds {output}. If a kustomization.yaml lists them,\n\
                 list that folder too. Flux already applies it, so skip the command that `generate` prints."
            );
        }
        // The parent lives on, so the root needs another name.
        (Some(parent), _) if parent.name() == environment.name => {
            settings["rootName"] = json!(crate::stack::object_name(parent.name(), "-root"));
        }
        _ => {}
    }
    if let Some(name) = &group.found.set_name {
        settings["rootName"] = json!(name);
    }
    "If an engine applies those objects, first give each the annotation `argocd.argoproj.io/sync-options: Prune=false`\n\
     or `kustomize.toolkit.fluxcd.io/prune: disabled`, and see that live. Then delete them from git in the commit\n\
     that adds the generated files, and run the commands that `generate` prints."
        .to_owned()
}

/// Warns of each other object in the files that hold adopted ones.
pub fn staying(tree: &dyn Tree, group: &Group, adopted: &[&HandWritten]) -> Vec<Diagnostic> {
    let files: BTreeSet<RepoPath> = adopted.iter().map(|old| old.file()).collect();
    let objects = files.iter().flat_map(|file| objects_in(tree, file));
    let warnings = objects.filter(|object| !is_adopted(object, group, adopted)).map(|object| {
        Diagnostic::warning(format!("{} is not taken over", object.id()))
            .at(object.origin)
            .fix("keep it when you delete the others from this file")
    });
    warnings.collect()
}

/// Whether the parent can be pointed elsewhere with nothing left behind for it to prune.
fn applies_only(
    tree: &dyn Tree,
    parent: &HandWritten,
    group: &Group,
    adopted: &[&HandWritten],
) -> bool {
    tree.files_below(parent.path()).iter().all(|file| {
        if Kustomization::FILE_NAMES.contains(&file.name()) {
            let listing = Kustomization::load(tree, &file.parent()).ok().flatten();
            return listing.is_some_and(|listing| only_lists_own_files(&listing));
        }
        let is_manifest =
            [".yaml", ".yml", ".json", ".jsonnet"].iter().any(|end| file.name().ends_with(end));
        let objects = objects_in(tree, file);
        let are_known = objects.iter().all(|object| {
            is_adopted(object, group, adopted)
                || is_deployer(object) && object.name() == parent.name()
        });
        !is_manifest || !objects.is_empty() && are_known
    })
}

fn only_lists_own_files(listing: &Kustomization) -> bool {
    let mut keys = listing.fields.entries().map(|(key, _)| key);
    let mut resources = listing.fields["resources"].texts();
    keys.all(|key| ["apiVersion", "kind", "namespace", "resources"].contains(&key))
        && resources.all(|text| !text.contains("..") && !crate::kustomize::is_remote(text))
}

fn is_adopted(object: &Object, group: &Group, adopted: &[&HandWritten]) -> bool {
    is_deployer(object)
        && match &group.found.set_name {
            Some(name) => name == object.name(),
            None => adopted.iter().any(|old| old.name() == object.name()),
        }
}

fn is_deployer(object: &Object) -> bool {
    KINDS.iter().any(|kind| kind.role != Role::Supports && object.is(kind.group, kind.name))
}

fn objects_in(tree: &dyn Tree, file: &RepoPath) -> Vec<Object> {
    let Ok(Some(source)) = tree.source(file) else { return Vec::new() };
    let documents =
        yaml::parse(&source).unwrap_or_default().into_iter().filter(|node| !node.is_null());
    documents.map(|node| Object::written(node, &source)).collect()
}
