//! What is live before a change. Git is the record: the committed deployers, each on the newest
//! commit that it can build, since a deployer that cannot build changes nothing on the cluster.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::Workspace;
use super::output::{Deployers, UnitFilter};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::engine::{NO_ROOT_FILE, ROOT_FILE};
use crate::git::CommitId;
use crate::k8s::Object;
use crate::kustomize::Renderer;
use crate::model::{Deployer, Unit, objects_of};
use crate::tree::{RepoPath, Tree};

/// How far back an earlier state is looked for.
const MAX_COMMITS: usize = 200;

/// The repository before a change, and at the commits before that.
pub struct History<'a> {
    pub latest: &'a Workspace,
    earlier: Vec<OnceLock<Option<Workspace>>>,
}

/// The deployers that are live, and where they were found.
pub struct LiveDeployers<'a> {
    pub deployers: Deployers,
    /// How many commits back the search for their objects starts.
    pub commits_back: usize,
    /// The tree to build from if they were never committed.
    pub uncommitted: Option<&'a Workspace>,
}

/// The units that are live.
#[derive(Default)]
pub struct LiveUnits {
    pub units: Vec<Unit>,
    /// By unit, why its objects are not those of the latest commit. An error if they are unknown.
    pub problems: Vec<(String, Diagnostic)>,
}

impl Workspace {
    /// Lists the commit that the tree comes from and its first parents, the newest first.
    pub fn commits(&self) -> impl Iterator<Item = CommitId> {
        let parents = std::iter::successors(self.commit, |commit| {
            self.repo.as_ref()?.commit(&format!("{commit}^"))
        });
        parents.take(MAX_COMMITS)
    }

    /// Counts the commits back to the newest one that has a file at `path`.
    pub fn commits_back_to(&self, path: &RepoPath) -> Option<usize> {
        let repo = self.repo.as_ref()?;
        self.commits().position(|commit| repo.tree(commit).is_ok_and(|t| t.item(path).is_some()))
    }
}

impl<'a> History<'a> {
    /// Starts at `latest`. An earlier commit is opened only when it is needed.
    pub fn new(latest: &'a Workspace) -> Self {
        Self { latest, earlier: (1..MAX_COMMITS).map(|_| OnceLock::new()).collect() }
    }

    /// Finds the wanted units' committed deployers, also if their folder has since been deleted.
    /// Returns `None` if the environment has no controller, or its files were never committed.
    pub fn deployers(
        &self,
        environment: &Environment,
        is_wanted: UnitFilter,
    ) -> Result<Option<LiveDeployers<'a>>> {
        let entry = self.latest.locked(environment).map(|entry| entry.in_force());
        if !entry.map_or(environment.engine, |entry| entry.engine).reads_git() {
            return Ok(None);
        }
        let folder = entry.map_or(&environment.output, |entry| &entry.output);
        let is_rootless = entry.map_or(environment.is_rootless(), |entry| entry.is_rootless);
        let root = folder.child(if is_rootless { NO_ROOT_FILE } else { ROOT_FILE });
        let is_latest = self.latest.tree().item(&root).is_some();
        let found = if is_latest { Some(0) } else { self.latest.commits_back_to(&root) };
        let Some((commits_back, then)) = found.and_then(|back| Some((back, self.at(back)?))) else {
            return Ok(None);
        };
        let deployers = then.deployers(environment, folder, is_wanted)?;
        Ok(deployers.map(|deployers| LiveDeployers { deployers, commits_back, uncommitted: None }))
    }

    /// Builds the chosen units as they are live. With no `deployers`, they are what the stack declared.
    #[tracing::instrument(skip_all)]
    pub fn units(
        &self,
        environment: &Environment,
        deployers: Option<&LiveDeployers>,
        is_chosen: UnitFilter,
    ) -> Result<LiveUnits> {
        let Some(live) = deployers else { return self.declared(environment, is_chosen) };
        let chosen = live.deployers.par_iter().filter(|(name, _)| is_chosen(name));
        let builds: Vec<_> =
            chosen.map(|(_, d)| (d, self.last_build(environment, live, d))).collect();
        let mut found = LiveUnits::default();
        for (deployer, (objects, problem)) in builds {
            let name = deployer.unit.clone();
            found.problems.extend(problem.map(|problem| (name.clone(), problem)));
            let settings = environment.unit(&name).clone();
            let unit = Unit { name, settings, deployer: deployer.clone(), ..Unit::default() };
            found.units.extend(objects.map(|objects| Unit { objects, ..unit }));
        }
        let surroundings = self.latest.surroundings(environment, objects_of(&found.units));
        for unit in &mut found.units {
            surroundings.finish(&unit.deployer, &mut unit.objects);
        }
        Ok(found)
    }

    /// Opens the repository as it was that many commits before the latest.
    pub(super) fn at(&self, commits_back: usize) -> Option<&Workspace> {
        let Some(index) = commits_back.checked_sub(1) else { return Some(self.latest) };
        let earlier = self.earlier.get(index)?.get_or_init(|| {
            self.latest.with_files_of(self.latest.commits().nth(commits_back)?).ok()
        });
        earlier.as_ref()
    }

    fn declared(&self, environment: &Environment, is_chosen: UnitFilter) -> Result<LiveUnits> {
        self.latest.renderer_of(environment).map_err(|error| unknown("the stack", &error))?;
        let view =
            self.latest.view(environment).map_err(|error| not_compared("the stack", &error))?;
        let snapshot = view.render(is_chosen).map_err(|error| not_compared("the stack", &error))?;
        let mut problems = Vec::new();
        for (name, error) in snapshot.broken {
            let is_unknown = is_unfetched(&view.renderer, &environment.stack, &error);
            let describe = if is_unknown { unknown } else { not_compared };
            problems.push((name.clone(), describe(&format!("`{name}`"), &error)));
        }
        Ok(LiveUnits { units: snapshot.units, problems })
    }

    /// Finds the objects of the newest commit that the deployer can build. An empty build is passed
    /// over too: the commit that emptied the app may not have been pushed.
    fn last_build(
        &self,
        environment: &Environment,
        live: &LiveDeployers,
        deployer: &Deployer,
    ) -> (Option<Vec<Object>>, Option<Diagnostic>) {
        let (source, what) = (&deployer.source, format!("`{}`", deployer.unit));
        let commits = (live.commits_back..MAX_COMMITS).map_while(|back| self.at(back));
        let mut first_error = None;
        for then in commits.chain(live.uncommitted) {
            let renderer = match then.renderer_at(&source.origin) {
                Ok(renderer) => renderer,
                Err(error) => return (None, Some(unknown(&what, &error))),
            };
            match then.build_as(&then.context(environment, None), source, None) {
                Ok(objects) if objects.is_empty() => {}
                Ok(objects) => {
                    return (Some(objects), first_error.map(|error| built_earlier(&what, &error)));
                }
                Err(error) if is_unfetched(&renderer, &source.path, &error) => {
                    return (None, Some(unknown(&what, &error)));
                }
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
        // Only the whole history can show that it never deployed anything.
        let is_shallow = self.latest.repo.as_ref().is_some_and(|repo| repo.is_shallow());
        let is_whole = !is_shallow
            && self.at(self.latest.commits().count().saturating_sub(1)).is_some()
            && self.latest.commits().count() < MAX_COMMITS;
        let describe = if is_whole { not_compared } else { unknown };
        (None, first_error.map(|error| describe(&what, &error)))
    }
}

/// Whether the build failed on a URL, so that the engine may well have built it.
fn is_unfetched(renderer: &Renderer, folder: &RepoPath, error: &Diagnostic) -> bool {
    let place = error.location.as_ref().map(ToString::to_string);
    renderer.inputs(folder).remotes.iter().any(|url| Some(url.location.to_string()) == place)
}

pub(super) fn unknown(what: &str, cause: &Diagnostic) -> Diagnostic {
    Diagnostic::error(format!("what {what} deployed before this change cannot be had"))
        .note(cause.to_string())
        .fix("run this online, in a clone with the whole history and its tags")
}

fn not_compared(what: &str, cause: &Diagnostic) -> Diagnostic {
    let message = format!("{what} did not build before this change, and is not compared");
    Diagnostic::new(Severity::Warning, message).note(cause.to_string())
}

fn built_earlier(what: &str, cause: &Diagnostic) -> Diagnostic {
    let message =
        format!("{what} did not build before this change, and is compared with its last build");
    Diagnostic::new(Severity::Note, message).note(cause.to_string())
}
