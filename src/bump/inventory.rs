//! Every pin of a workspace, and the environments that each one reaches.

use std::collections::{BTreeMap, BTreeSet};

use super::find::{find, revision_pins};
use super::pin::{Holder, Kind, Pin};
use super::request::{Policy, unused_rules};
use crate::config::Environment;
use crate::config::bump::Pattern;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::kustomize::Renderer;
use crate::tree::{Item, RepoPath};
use crate::workspace::Workspace;

/// Kubeflow's name for a copy of another project's manifests, which a script replaces whole.
const VENDORED: &str = "upstream";

/// The files of this repository that each environment's stack reads.
pub struct Reach(BTreeMap<String, BTreeSet<RepoPath>>);

impl Reach {
    pub fn of(workspace: &Workspace) -> Self {
        let files = |environment: &Environment| match environment.settings.manifests {
            Some(_) => BTreeSet::new(),
            None => workspace.renderer.inputs(&environment.stack).files,
        };
        Self(workspace.config.environments.iter().map(|it| (it.name.clone(), files(it))).collect())
    }

    pub fn environments(&self, pin: &Pin) -> Vec<&str> {
        let reaches = |(name, files): &(&String, &BTreeSet<RepoPath>)| match &pin.kind {
            Kind::Revision(Holder { environment, .. }) => {
                environment.as_ref().is_none_or(|it| it == *name)
            }
            _ => files.contains(&pin.file),
        };
        self.0.iter().filter(reaches).map(|(name, _)| name.as_str()).collect()
    }
}

pub struct Inventory {
    pub pins: Vec<Pin>,
    /// What could not be read. Its pins are unknown.
    pub faults: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl Inventory {
    pub fn of(workspace: &Workspace, reach: &Reach) -> Result<Self> {
        let (config, settings) = (&workspace.config, &workspace.config.settings.bump);
        let in_rules = settings.rules.iter().flat_map(|rule| rule.environments.iter().flatten());
        for name in settings.environments.iter().chain(in_rules) {
            config.environment(name)?;
        }
        let is_wanted = |name: &str| {
            settings.environments.is_empty() || settings.environments.iter().any(|it| it == name)
        };
        let is_named = |patterns: &[Pattern], file: &RepoPath| {
            !patterns.is_empty() && {
                let path = file.relative_to(&config.home());
                patterns.iter().any(|pattern| pattern.matches(&path))
            }
        };
        let is_own = |file: &RepoPath| !file.parent().segments().any(|it| it == VENDORED);

        let mut faults = Vec::new();
        let mut files = BTreeSet::new();
        for environment in config.environments.iter().filter(|it| is_wanted(&it.name)) {
            files.extend(
                reach
                    .0
                    .get(&environment.name)
                    .into_iter()
                    .flatten()
                    .filter(|it| is_own(it))
                    .cloned(),
            );
            if environment.settings.manifests.is_none() {
                faults.extend(unread(&workspace.renderer, &environment.stack));
            }
        }
        if config.environments.is_empty() || !settings.include.is_empty() {
            files.extend(all_files(workspace).into_iter().filter(|file| {
                is_named(&settings.include, file)
                    || (config.environments.is_empty() && is_own(file))
            }));
        }
        let files: Vec<_> =
            files.into_iter().filter(|it| !is_named(&settings.exclude, it)).collect();
        let found = find(&**workspace.tree(), &files);

        // Asking git costs more than reading, so only the files that matter are asked about.
        let mut ignored = BTreeMap::new();
        let mut is_kept = |file: &RepoPath| {
            !*ignored.entry(file.clone()).or_insert_with(|| is_ignored(workspace, file))
        };
        let mut pins: Vec<_> = found.pins.into_iter().filter(|pin| is_kept(&pin.file)).collect();
        faults.extend(found.faults.into_iter().filter(|fault| {
            let file = fault.location.as_ref().and_then(|at| RepoPath::new(&at.source().name));
            file.is_none_or(|file| is_kept(&file))
        }));
        let mut seen = BTreeSet::new();
        faults.retain(|fault| seen.insert(fault.to_string()));

        let revisions = revision_pins(config, workspace.repository().as_deref())?.into_iter();
        pins.extend(revisions.filter(|pin| reach.environments(pin).into_iter().any(is_wanted)));
        for pin in &mut pins {
            if let Some(allowed) = Policy::of(&settings.rules, &pin.name).environments
                && !reach.environments(pin).iter().any(|name| allowed.iter().any(|it| it == name))
            {
                pin.hold(format!("a rule keeps it to {}", allowed.join(", ")));
            }
        }
        let at = config.locate(&["bump", "rules"]);
        let warnings = unused_rules(&settings.rules, &pins).into_iter().map(|it| it.at(at.clone()));
        Ok(Self { warnings: warnings.collect(), pins, faults })
    }
}

/// Why a part of the stack is unknown. A missing file, such as a secret that is added at deploy
/// time, holds no pin and is only a warning.
pub fn unread(renderer: &Renderer, stack: &RepoPath) -> Option<Diagnostic> {
    let fault = renderer.incomplete(stack)?;
    let file = fault.location.as_ref().and_then(|at| RepoPath::new(&at.source().name));
    let is_an_entry = file.is_some_and(|file| renderer.inputs(stack).files.contains(&file));
    Some(if is_an_entry { fault.with_severity(Severity::Warning) } else { fault })
}

/// Without the folders that git ignores, and without other repositories that lie within this one.
pub fn all_files(workspace: &Workspace) -> Vec<RepoPath> {
    let (tree, mut files, mut ahead) = (workspace.tree(), Vec::new(), vec![RepoPath::root()]);
    while let Some(folder) = ahead.pop() {
        for (path, item) in tree.children(&folder) {
            match item {
                Item::File => files.push(path),
                Item::Folder if tree.item(&path.child(".git")).is_some() => {}
                Item::Folder if !is_ignored(workspace, &path) => ahead.push(path),
                Item::Folder | Item::Link { .. } => {}
            }
        }
    }
    files
}

/// What is in a commit is tracked, whatever the working tree's rules say.
fn is_ignored(workspace: &Workspace, path: &RepoPath) -> bool {
    workspace.tree().on_disk().is_some()
        && workspace.repo.as_ref().is_some_and(|it| it.ignores(path))
}
