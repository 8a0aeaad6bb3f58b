//! Finds the entries of a repository: the folders whose deployers nothing else in it applies.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::{ChartDepth, chart};
use crate::config::{Environment, EnvironmentSettings};
use crate::diagnostic::Result;
use crate::engine;
use crate::helm;
use crate::k8s::Object;
use crate::kustomize::Kustomization;
use crate::stack::generated;
use crate::tree::{Item, RepoPath};
use crate::workspace::Workspace;
use crate::yaml;

/// Folders whose children are environments.
pub const ENVIRONMENT_FOLDERS: [&str; 4] = ["stacks", "clusters", "environments", "envs"];
/// Folders whose deployers are applied to no cluster.
const SAMPLE_FOLDERS: [&str; 6] = ["test", "tests", "testdata", "examples", "docs", "archive"];

/// What following one folder comes to.
struct Candidate {
    environment: Environment,
    /// The files of the deployers that the folder itself holds.
    own: BTreeSet<RepoPath>,
    /// The files of all deployers that it leads to.
    reached: BTreeSet<RepoPath>,
}

impl Workspace {
    /// Lists the YAML files below a folder, but for hidden ones and those in folders that git ignores.
    pub fn yaml_files(&self, folder: &RepoPath) -> Vec<RepoPath> {
        let is_ignored = |path| self.repo.as_ref().is_some_and(|repo| repo.ignores_folder(path));
        let mut files = Vec::new();
        for (path, item) in &self.tree().children(folder) {
            let name = path.name();
            match item {
                _ if name.starts_with('.') => {}
                Item::Folder if !is_ignored(path) => files.extend(self.yaml_files(path)),
                Item::File
                    if name.ends_with(".yaml")
                        || name.ends_with(".yml")
                        || name == "Kustomization" =>
                {
                    files.push(path.clone());
                }
                _ => {}
            }
        }
        files
    }

    /// Returns an environment for each entry that is found, and for each that is configured.
    pub fn all_entries(&self) -> Result<Vec<Environment>> {
        let mut entries = self.find_entries()?;
        let environments = self.config.settings.environments.iter();
        for (name, settings) in environments.filter(|(_, settings)| settings.entry.is_some()) {
            let configured = self.config.define(name, settings)?;
            entries.retain(|found| found.stack != configured.stack);
            entries.push(configured);
        }
        Ok(entries)
    }

    /// Returns an environment for each entry that is found, in the order of their paths.
    pub fn find_entries(&self) -> Result<Vec<Environment>> {
        let mut files = self.yaml_files(&self.config.home());
        let charts = files.iter().filter(|file| file.name() == "Chart.yaml").map(RepoPath::parent);
        let charts: BTreeSet<_> = charts.collect();
        files.retain(|file| !file.ancestors().any(|above| is_templates(&above, &charts)));
        let holders: BTreeSet<_> =
            files.par_iter().filter(|file| self.holds_deployer(file)).cloned().collect();
        let mut candidates = Vec::new();
        for (cluster, folders) in self.candidate_folders(&files, &holders) {
            // A cluster's folder that does not build as a whole may hold one entry for each variant.
            match self.try_entry(&cluster)? {
                Some(candidate) => candidates.push(candidate),
                None => {
                    for folder in folders.iter().filter(|folder| **folder != cluster) {
                        candidates.extend(self.try_entry(folder)?);
                    }
                }
            }
        }
        for folder in charts.iter().filter(|folder| self.is_chart_of_deployers(folder)) {
            if !candidates.iter().any(|other| other.reached.contains(folder)) {
                let mut entries = engine::cluster_values(&**self.tree(), folder);
                entries.extend(entries.is_empty().then(|| folder.clone()));
                for entry in entries {
                    candidates.extend(self.try_entry(&entry)?);
                }
            }
        }
        let mut entries = Vec::new();
        for candidate in &candidates {
            if !candidates.iter().any(|other| candidate.yields_to(other)) {
                entries.push(candidate.environment.clone());
            }
        }
        Ok(entries)
    }

    fn is_chart_of_deployers(&self, folder: &RepoPath) -> bool {
        !folder.ancestors().any(|above| is_sample(&above))
            && chart::makes_deployers(&**self.tree(), folder)
    }

    fn holds_deployer(&self, file: &RepoPath) -> bool {
        let Ok(Some(source)) = self.tree().source(file) else { return false };
        if file.ancestors().any(|folder| is_sample(&folder))
            || !engine::names_controller(&source.text)
            || generated::owner(source.text.as_bytes()).is_some()
        {
            return false;
        }
        let documents = yaml::parse(&source).unwrap_or_default();
        documents.into_iter().any(|node| engine::is_deployer(&Object::new(node, None)))
    }

    /// Lists the folders from which these files of deployers may be applied, by their cluster's
    /// folder: a kustomization that nothing lists, or else the file's own folder. A file at the top of
    /// the repository is applied by itself.
    fn candidate_folders(
        &self,
        files: &[RepoPath],
        holders: &BTreeSet<RepoPath>,
    ) -> BTreeMap<RepoPath, BTreeSet<RepoPath>> {
        if holders.is_empty() {
            return BTreeMap::new();
        }
        let listings =
            files.par_iter().filter(|file| Kustomization::FILE_NAMES.contains(&file.name()));
        let inputs: BTreeMap<_, _> =
            listings.map(|file| (file.parent(), self.renderer.inputs(&file.parent()))).collect();
        let mut listed = BTreeSet::new();
        for (top, read) in &inputs {
            listed.extend(read.folders.iter().filter(|folder| *folder != top));
        }
        let mut folders: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for file in holders {
            let mut tops = Vec::new();
            for (top, read) in &inputs {
                if !listed.contains(top) && read.files.contains(file) {
                    tops.push(top.clone());
                }
            }
            if tops.is_empty() && !inputs.contains_key(&file.parent()) {
                let is_at_top = file.parent() == self.config.home();
                tops.push(if is_at_top { file.clone() } else { file.parent() });
            }
            for top in tops {
                folders.entry(cluster_folder(&top)).or_default().insert(top);
            }
        }
        folders
    }

    /// Follows a folder. Returns `None` if it holds no deployer.
    fn try_entry(&self, folder: &RepoPath) -> Result<Option<Candidate>> {
        let entry = Some(folder.relative_to(&self.config.home()));
        let settings = EnvironmentSettings { entry, ..Default::default() };
        let environment = self.config.define("entry", &settings)?;
        let Ok(wired) = self.wire(&environment, ChartDepth::Wiring) else { return Ok(None) };
        let Some(root) = wired.root() else { return Ok(None) };
        let (mut own, mut reached) = (BTreeSet::new(), BTreeSet::new());
        for unit in &wired.units {
            if unit.parent().is_none_or(|parent| parent == root.name) {
                own.extend(unit.deployer_file());
            }
            reached.extend(unit.deployer_file());
            reached.extend(unit.parent().map(|_| unit.path.clone()));
        }
        // A chart that cannot be rendered here is an entry all the same: its templates say so.
        if root.caveat.as_ref().is_some_and(helm::is_unknown) {
            own.insert(folder.clone());
        }
        drop(wired);
        Ok((!own.is_empty()).then_some(Candidate { environment, own, reached }))
    }
}

fn is_templates(folder: &RepoPath, charts: &BTreeSet<RepoPath>) -> bool {
    folder.name() == "templates" && charts.contains(&folder.parent())
}

/// Returns the folder of the cluster that a folder lies in, or else the folder itself.
fn cluster_folder(folder: &RepoPath) -> RepoPath {
    folder.ancestors().find(is_environment).unwrap_or_else(|| folder.clone())
}

fn is_environment(folder: &RepoPath) -> bool {
    ENVIRONMENT_FOLDERS.contains(&folder.parent().name())
}

/// Whether the folder holds samples. A cluster or an overlay may well be called `test`.
fn is_sample(folder: &RepoPath) -> bool {
    SAMPLE_FOLDERS.contains(&folder.name())
        && !is_environment(folder)
        && folder.parent().name() != "overlays"
}

impl Candidate {
    /// Whether another candidate leads to this one. Of two that lead to each other, the higher stays.
    fn yields_to(&self, other: &Self) -> bool {
        self.environment.stack != other.environment.stack
            && other.leads_to(self)
            && (!self.leads_to(other) || other.depth() < self.depth())
    }

    /// Whether it applies the other's folder, or that one's deployers and more. A cluster that only
    /// lists shared deployers is a cluster of its own all the same.
    fn leads_to(&self, other: &Self) -> bool {
        let folder = &other.environment.stack;
        let only_shares = folder.ancestors().any(|above| is_environment(&above))
            && !other.own.iter().any(|file| file.is_within(folder));
        let is_values = folder.name().starts_with("values-");
        self.reached.contains(folder)
            || is_values && self.reached.contains(&folder.parent())
            || !only_shares && other.own.is_subset(&self.reached) && other.own != self.own
    }

    /// Orders the folders by their depth, and then by their paths.
    fn depth(&self) -> (usize, &RepoPath) {
        (self.environment.stack.segments().count(), &self.environment.stack)
    }
}
