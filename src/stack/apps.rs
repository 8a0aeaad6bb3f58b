//! Finds the apps and the stacks of a repository by their folders. Nothing is rendered here.

use crate::config::Config;
use crate::kustomize::Kustomization;
use crate::stack::{generated, is_in_stacks};
use crate::tree::{Item, RepoPath, Tree};

/// Folders that hold other people's or built files.
const SKIPPED: [&str; 3] = ["node_modules", "vendor", "target"];

/// A folder with `base/`, `overlays/<name>/` or both.
#[derive(Debug)]
pub struct App {
    pub path: RepoPath,
    /// The base, then the overlays. Each has a kustomization.
    pub variants: Vec<RepoPath>,
}

/// The apps and the stacks of a repository.
#[derive(Debug, Default)]
pub struct Scan {
    pub apps: Vec<App>,
    /// The kustomizations below a `stacks/` folder that a person wrote.
    pub stacks: Vec<RepoPath>,
}

impl Scan {
    /// Scans everything below `top`, in path order.
    pub fn of(tree: &dyn Tree, top: &RepoPath) -> Self {
        let mut scan = Self::default();
        let mut pending = vec![top.clone()];
        while let Some(folder) = pending.pop() {
            let mut children = subfolders(tree, &folder);
            // A folder with a configuration of its own is another project.
            children.retain(|child| tree.item(&child.child(Config::FILE_NAME)).is_none());
            let mut variants = Vec::new();
            children.retain(|child| {
                let found = match child.name() {
                    "base" | "overlays" => outermost_kustomizations(tree, child),
                    _ => Vec::new(),
                };
                let is_variant = !found.is_empty();
                variants.extend(found);
                !is_variant
            });
            if is_in_stacks(&folder) {
                let own = std::iter::once(folder).chain(variants);
                scan.stacks.extend(own.filter(|folder| is_stack(tree, folder)));
            } else if !variants.is_empty() {
                scan.apps.push(App { path: folder, variants });
            }
            pending.extend(children.into_iter().rev());
        }
        scan
    }
}

impl App {
    /// Whether it lies below `root`, which may itself lie below a prefix such as `kustomize/`.
    pub fn is_under(&self, root: &str) -> bool {
        RepoPath::new(root).is_some_and(|root| {
            root.is_root() || format!("/{}/", self.path).contains(&format!("/{root}/"))
        })
    }
}

fn subfolders(tree: &dyn Tree, folder: &RepoPath) -> Vec<RepoPath> {
    let folders = tree.children(folder).into_iter().filter(|(_, item)| *item == Item::Folder);
    let paths = folders.map(|(path, _)| path);
    paths.filter(|path| !path.name().starts_with('.') && !SKIPPED.contains(&path.name())).collect()
}

fn kustomization_file(tree: &dyn Tree, folder: &RepoPath) -> Option<RepoPath> {
    let mut files = Kustomization::FILE_NAMES.into_iter().map(|name| folder.child(name));
    files.find(|file| tree.item(file).is_some())
}

/// Returns the folder itself, or the first kustomizations on each way down, as in
/// `overlays/aws/prod`.
fn outermost_kustomizations(tree: &dyn Tree, folder: &RepoPath) -> Vec<RepoPath> {
    if kustomization_file(tree, folder).is_some() {
        return vec![folder.clone()];
    }
    let children = subfolders(tree, folder);
    children.iter().flat_map(|child| outermost_kustomizations(tree, child)).collect()
}

fn is_stack(tree: &dyn Tree, folder: &RepoPath) -> bool {
    kustomization_file(tree, folder)
        .is_some_and(|file| generated::owner(&tree.bytes(&file).unwrap_or_default()).is_none())
}
