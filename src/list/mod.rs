//! Finds the apps and their overlays, and which stacks and environments use each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;

use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::kustomize::Kustomization;
use crate::model::Unit;
use crate::stack::{self, Scan};
use crate::tree::{RepoPath, Tree};
use crate::workspace::{ChartDepth, Workspace};

/// The apps and stacks of a repository.
pub struct Listing {
    /// Each app's folder, with its base and overlays.
    pub apps: Vec<(RepoPath, Vec<Variant>)>,
    pub stacks: BTreeSet<RepoPath>,
    /// The units of each hand-wired environment, by its name.
    pub wired: Vec<(String, Vec<Unit>)>,
    /// The stacks and entries that cannot be read.
    pub warnings: Vec<Diagnostic>,
}

/// A base or an overlay, with the stacks and environments that reach it.
pub struct Variant {
    /// The path below the app's folder.
    pub name: String,
    pub path: RepoPath,
    pub stacks: Vec<String>,
    pub environments: Vec<String>,
}

/// Lists the apps below the roots. `extra_stacks` count as stacks beside those that are found.
pub fn run(workspace: &Workspace, extra_stacks: &[PathBuf]) -> Result<Listing> {
    let (tree, config) = (&**workspace.tree(), &workspace.config);
    let mut scan = Scan::of(tree, &config.home());
    if config.source.is_some() {
        scan.apps.retain(|app| config.settings.roots.iter().any(|root| app.is_under(root)));
    }
    let local = config.environments.iter().filter(|env| env.settings.manifests.is_none());
    let (entries, local): (Vec<_>, Vec<_>) = local.partition(|env| env.is_entry());
    let mut stacks: BTreeSet<RepoPath> = scan.stacks.into_iter().collect();
    stacks.extend(local.iter().map(|environment| environment.stack.clone()));
    for given in extra_stacks {
        let folder = workspace.path(given)?;
        require_kustomization(tree, &folder)?;
        stacks.insert(folder);
    }
    let faults = stacks.iter().filter_map(|stack| require_kustomization(tree, stack).err());
    let mut warnings: Vec<_> = faults.map(|fault| fault.with_severity(Severity::Warning)).collect();

    let mut users = stacks_by_folder(workspace, &stacks);
    let mut wired = Vec::new();
    for environment in &entries {
        let found = workspace.wire(environment, ChartDepth::Applied)?;
        for folder in found.files().iter().map(RepoPath::parent).collect::<BTreeSet<_>>() {
            users.entry(folder).or_default().push(environment.stack.as_str().to_owned());
        }
        stacks.insert(environment.stack.clone());
        warnings.extend(found.failures().map(|error| error.with_severity(Severity::Warning)));
        warnings.extend(found.unknown);
        wired.push((environment.name.clone(), found.units));
    }
    let mut apps = Vec::new();
    for app in scan.apps {
        let mut variants = Vec::new();
        for path in app.variants {
            let name = path.strip_prefix(&app.path).unwrap_or_default().to_owned();
            let stacks = users.get(&path).cloned().unwrap_or_default();
            let using = local
                .iter()
                .chain(&entries)
                .filter(|env| stacks.iter().any(|s| s == env.stack.as_str()));
            let environments = using.map(|environment| environment.name.clone()).collect();
            variants.push(Variant { name, path, stacks, environments });
        }
        apps.push((app.path, variants));
    }
    Ok(Listing { apps, stacks, wired, warnings })
}

fn require_kustomization(tree: &dyn Tree, folder: &RepoPath) -> Result<()> {
    let found = Kustomization::load(tree, folder)?;
    found.map(drop).ok_or_else(|| stack::no_kustomization(tree, folder))
}

/// Finds the stacks that reach each folder, however indirectly.
fn stacks_by_folder(
    workspace: &Workspace,
    stacks: &BTreeSet<RepoPath>,
) -> BTreeMap<RepoPath, Vec<String>> {
    let renderer = &workspace.renderer;
    let reached: Vec<_> = stacks.par_iter().map(|stack| renderer.inputs(stack).folders).collect();
    let mut users: BTreeMap<RepoPath, Vec<String>> = BTreeMap::new();
    for (stack, folders) in stacks.iter().zip(reached) {
        for folder in folders {
            users.entry(folder).or_default().push(stack.as_str().to_owned());
        }
    }
    users
}
