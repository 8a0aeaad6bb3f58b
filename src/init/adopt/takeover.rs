//! How the generated objects take the place of the hand-written ones. Whatever applies those must
//! never find them missing, or it prunes them and their workloads.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Deployer, Group};
use crate::config::EngineKind;
use crate::diagnostic::Diagnostic;
use crate::init::draft::{Draft, DraftEnvironment};
use crate::k8s::Object;
use crate::kustomize::Kustomization;
use crate::tree::{RepoPath, Tree};
use crate::yaml;

/// Sets what the steps need, and returns them for the user.
pub fn steps(
    tree: &dyn Tree,
    draft: &Draft,
    group: &Group,
    adopted: &[&Deployer],
    environment: &mut DraftEnvironment,
) -> String {
    let settings = &mut environment.settings;
    match (&group.parent, group.engine) {
        (Some(parent), EngineKind::ArgoAppOfApps) if applies_only(tree, parent, group, adopted) => {
            let Deployer { name, file, .. } = parent;
            settings["rootName"] = json!(name);
            return format!(
                "Push the generated files, then run the commands that `generate` prints: they point `{name}` at the new\n\
                 folder. Only then delete the hand-written objects, and `{name}` from {file}."
            );
        }
        (Some(_), EngineKind::Flux) => {
            let output = group.folder.child("stackbridge");
            settings["flux"]["output"] = json!(output.relative_to(&draft.home));
            return format!(
                "Delete those objects in the commit that adds {output}. If a kustomization.yaml lists them,\n\
                 list that folder too. Flux already applies it, so skip the command that `generate` prints."
            );
        }
        // The parent lives on, so the root needs another name.
        (Some(parent), _) if parent.name == environment.name => {
            settings["rootName"] = json!(crate::stack::object_name(&parent.name, "-root"));
        }
        _ => {}
    }
    if let Some(name) = &group.set_name {
        settings["rootName"] = json!(name);
    }
    "If an engine applies those objects, first give each the annotation `argocd.argoproj.io/sync-options: Prune=false`\n\
     or `kustomize.toolkit.fluxcd.io/prune: disabled`, and see that live. Then delete them from git in the commit\n\
     that adds the generated files, and run the commands that `generate` prints."
        .to_owned()
}

/// A warning for each other object in the files that hold adopted ones.
pub fn staying(tree: &dyn Tree, group: &Group, adopted: &[&Deployer]) -> Vec<Diagnostic> {
    let files: BTreeSet<&RepoPath> = adopted.iter().map(|deployer| &deployer.file).collect();
    let objects = files.into_iter().flat_map(|file| objects_in(tree, file));
    let warning = |object: Object| {
        Diagnostic::warning(format!("{} is not taken over", object.id()))
            .at(object.origin)
            .fix("keep it when you delete the others from this file")
    };
    objects.filter(|object| !is_adopted(object, group, adopted)).map(warning).collect()
}

/// Whether the parent can be pointed elsewhere with nothing left behind for it to prune.
fn applies_only(tree: &dyn Tree, parent: &Deployer, group: &Group, adopted: &[&Deployer]) -> bool {
    let is_own_file = |text: &str| !text.contains("..") && !crate::kustomize::is_remote(text);
    tree.files_below(&parent.path).iter().all(|file| {
        if Kustomization::FILE_NAMES.contains(&file.name()) {
            let listing = Kustomization::load(tree, &file.parent()).ok().flatten();
            return listing.is_some_and(|listing| {
                let is_plain =
                    |(key, _)| ["apiVersion", "kind", "namespace", "resources"].contains(&key);
                listing.fields.entries().all(is_plain)
                    && listing.fields["resources"].texts().all(is_own_file)
            });
        }
        let is_manifest =
            [".yaml", ".yml", ".json", ".jsonnet"].iter().any(|end| file.name().ends_with(end));
        let objects = objects_in(tree, file);
        let is_known = |object: &Object| {
            is_adopted(object, group, adopted)
                || super::is_deployer(object) && object.name() == parent.name
        };
        !is_manifest || !objects.is_empty() && objects.iter().all(is_known)
    })
}

fn is_adopted(object: &Object, group: &Group, adopted: &[&Deployer]) -> bool {
    let is_named = |name: &str| name == object.name();
    super::is_deployer(object)
        && match &group.set_name {
            Some(name) => is_named(name),
            None => adopted.iter().any(|deployer| is_named(&deployer.name)),
        }
}

fn objects_in(tree: &dyn Tree, file: &RepoPath) -> Vec<Object> {
    let Ok(Some(source)) = tree.source(file) else { return Vec::new() };
    let documents =
        yaml::parse(&source).unwrap_or_default().into_iter().filter(|node| !node.is_null());
    documents.map(|node| Object { origin: Some(source.locate(node.span.bytes())), node }).collect()
}
