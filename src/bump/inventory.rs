//! Every pin of a workspace.

use std::collections::BTreeSet;

use super::find::{Context, find, revision_pins};
use super::follow;
use super::pin::Pin;
use super::reach::Reach;
use super::request::{Policy, unused_rules};
use crate::config::Config;
use crate::config::bump::{BumpSettings, Pattern};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::kustomize::Renderer;
use crate::tree::{Item, RepoPath};
use crate::workspace::{ChartDepth, Workspace};

/// Kubeflow's name for a copy of another project's manifests, which a script replaces whole.
const VENDORED: &str = "upstream";

/// The pins that `bump` may move.
pub struct Inventory {
    pub pins: Vec<Pin>,
    /// What could not be read. Its pins are unknown.
    pub faults: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl Inventory {
    /// Finds the pins in the stacks' files, in `bump.include` and in the settings.
    #[tracing::instrument(name = "find_pins", skip_all)]
    pub fn of(workspace: &Workspace, reach: &Reach) -> Result<Self> {
        let (config, settings) = (&workspace.config, &workspace.config.settings.bump);
        let in_rules = settings.rules.iter().flat_map(|rule| rule.environments.iter().flatten());
        for name in settings.environments.iter().chain(in_rules) {
            config.require_environment(name)?;
        }
        let (mut files, mut faults) = (BTreeSet::new(), Vec::new());
        for environment in &config.environments {
            if !is_selected(settings, &environment.name) {
                continue;
            }
            let reached = reach.files.get(&environment.name).into_iter().flatten();
            files.extend(reached.filter(|file| !is_vendored(file)).cloned());
            if environment.is_entry() {
                let wired = workspace.wire(environment, ChartDepth::Wiring)?;
                faults.extend(wired.failures());
                faults.extend(wired.unknown);
            } else if environment.settings.manifests.is_none() {
                faults.extend(unread(&workspace.renderer, &environment.stack));
            }
        }
        if config.environments.is_empty() || !settings.include.is_empty() {
            files.extend(all_files(workspace).into_iter().filter(|file| {
                matches_any(config, &settings.include, file)
                    || (config.environments.is_empty() && !is_vendored(file))
            }));
        }
        files.retain(|file| !matches_any(config, &settings.exclude, file));
        let context = Context { config: Some(config), reached: reach.files.values().collect() };
        let found = find(&**workspace.tree(), &Vec::from_iter(files), &context);

        // Asking git costs more than reading, so only the files that matter are asked about.
        let mut ignored: BTreeSet<_> = found.pins.iter().map(|pin| pin.file.clone()).collect();
        ignored.extend(found.faults.iter().filter_map(file_of));
        ignored.retain(|file| is_ignored(workspace, file));
        let (mut pins, mut unparsed) = (found.pins, found.faults);
        pins.retain(|pin| !ignored.contains(&pin.file));
        unparsed.retain(|fault| file_of(fault).is_none_or(|file| !ignored.contains(&file)));
        faults.extend(unparsed);
        let mut seen = BTreeSet::new();
        faults.retain(|fault| seen.insert(fault.to_string()));

        pins.extend(revision_pins(config, workspace.repository().as_deref())?);
        pins.retain(|pin| {
            let is_wanted = reach.environments(pin).iter().any(|name| is_selected(settings, name));
            is_wanted || pin.file != config.path || config.environments.is_empty()
        });
        for pin in &mut pins {
            let policy = Policy::of(&settings.rules, &pin.name);
            reach.heed_renames(pin, &found.renames, &workspace.renderer);
            follow::resolve(pin, &policy);
            if let Some(allowed) = policy.environments
                && !allowed.iter().any(|name| reach.environments(pin).contains(&name.as_str()))
            {
                pin.hold(format!("a rule keeps it to {}", allowed.join(", ")));
            }
        }
        let at = config.locate(&["bump", "rules"]);
        Ok(Self { warnings: unused_rules(&settings.rules, &pins, at), pins, faults })
    }
}

fn is_selected(settings: &BumpSettings, environment: &str) -> bool {
    settings.environments.is_empty() || settings.environments.iter().any(|name| name == environment)
}

fn matches_any(config: &Config, patterns: &[Pattern], file: &RepoPath) -> bool {
    patterns.iter().any(|pattern| pattern.matches(&file.relative_to(&config.home())))
}

fn is_vendored(file: &RepoPath) -> bool {
    file.parent().segments().any(|folder| folder == VENDORED)
}

fn file_of(fault: &Diagnostic) -> Option<RepoPath> {
    RepoPath::new(&fault.location.as_ref()?.source().name)
}

/// Says why a part of the stack is unknown. A missing file, such as a secret that is added at
/// deploy time, holds no pin and is only a warning.
pub fn unread(renderer: &Renderer, stack: &RepoPath) -> Option<Diagnostic> {
    let fault = renderer.incomplete(stack)?;
    let is_an_entry =
        file_of(&fault).is_some_and(|file| renderer.inputs(stack).files.contains(&file));
    Some(if is_an_entry { fault.with_severity(Severity::Warning) } else { fault })
}

/// Lists every file, without the folders that git ignores and without nested repositories.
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

/// Whether git ignores `path`. What is in a commit is tracked, whatever the working tree's rules
/// say.
fn is_ignored(workspace: &Workspace, path: &RepoPath) -> bool {
    workspace.is_checkout && workspace.repo.as_ref().is_some_and(|repo| repo.ignores(path))
}
