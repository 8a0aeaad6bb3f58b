//! Finds the entries of a repository: the folders whose deployers nothing else in it applies.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::config::{Environment, EnvironmentSettings};
use crate::diagnostic::Result;
use crate::engine::{self, CONTROLLERS};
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
        for (name, settings) in
            self.config.settings.environments.iter().filter(|(_, it)| it.entry.is_some())
        {
            let configured = self.config.define(name, settings)?;
            entries.retain(|found| found.stack != configured.stack);
            entries.push(configured);
        }
        Ok(entries)
    }

    /// Returns an environment for each entry that is found, in the order of their paths.
    pub fn find_entries(&self) -> Result<Vec<Environment>> {
        let files = self.yaml_files(&self.config.home());
        let holders: BTreeSet<_> =
            files.par_iter().filter(|file| self.holds_deployer(file)).cloned().collect();
        let mut candidates = Vec::new();
        for folder in self.candidate_folders(&files, &holders) {
            let entry = Some(folder.relative_to(&self.config.home()));
            let environment = self
                .config
                .define("entry", &EnvironmentSettings { entry, ..Default::default() })?;
            candidates.extend(self.try_entry(environment));
        }
        let entries =
            candidates.iter().filter(|one| !candidates.iter().any(|other| one.yields_to(other)));
        Ok(entries.map(|entry| entry.environment.clone()).collect())
    }

    fn holds_deployer(&self, file: &RepoPath) -> bool {
        let Ok(Some(source)) = self.tree().source(file) else { return false };
        let is_sample = file.segments().any(|folder| SAMPLE_FOLDERS.contains(&folder));
        if is_sample
            || !engine::names_controller(&source.text)
            || generated::owner(source.text.as_bytes()).is_some()
        {
            return false;
        }
        let mut objects = yaml::parse(&source)
            .unwrap_or_default()
            .into_iter()
            .map(|node| Object { node, origin: None });
        objects.any(|object| CONTROLLERS.iter().any(|engine| engine.is_deployer(&object)))
    }

    /// A deployer's file may be applied from its cluster's folder, through a kustomization that
    /// nothing lists, or else from its own folder.
    fn candidate_folders(
        &self,
        files: &[RepoPath],
        holders: &BTreeSet<RepoPath>,
    ) -> BTreeSet<RepoPath> {
        if holders.is_empty() {
            return BTreeSet::new();
        }
        let listings =
            files.par_iter().filter(|file| Kustomization::FILE_NAMES.contains(&file.name()));
        let inputs: BTreeMap<_, _> =
            listings.map(|file| (file.parent(), self.renderer.inputs(&file.parent()))).collect();
        let listed: BTreeSet<_> = inputs
            .iter()
            .flat_map(|(top, it)| it.folders.iter().filter(move |it| *it != top))
            .collect();
        let mut folders = BTreeSet::new();
        for file in holders {
            let tops = inputs
                .iter()
                .filter(|(top, inputs)| !listed.contains(top) && inputs.files.contains(file));
            let mut tops: Vec<_> = tops.map(|(top, _)| top.clone()).collect();
            if tops.is_empty() && !inputs.contains_key(&file.parent()) {
                tops.push(file.parent());
            }
            for top in tops {
                let mut above =
                    top.ancestors().filter(|it| ENVIRONMENT_FOLDERS.contains(&it.parent().name()));
                folders.insert(above.next().unwrap_or(top));
            }
        }
        folders
    }

    fn try_entry(&self, environment: Environment) -> Option<Candidate> {
        let units = self.wire(&environment).ok()?.units;
        let root = units.iter().find(|unit| unit.parent().is_none())?;
        let file_of = |unit: &&crate::model::Unit| RepoPath::new(&unit.location.as_ref()?.file());
        let own =
            units.iter().filter(|unit| unit.parent().is_none_or(|parent| parent == root.name));
        let own: BTreeSet<_> = own.filter_map(|unit| file_of(&unit)).collect();
        let mut reached: BTreeSet<_> = units.iter().filter_map(|unit| file_of(&unit)).collect();
        reached.extend(
            units.iter().filter(|unit| unit.parent().is_some()).map(|unit| unit.path.clone()),
        );
        (!own.is_empty()).then_some(Candidate { environment, own, reached })
    }
}

impl Candidate {
    /// Whether another candidate leads to this one. Of two that lead to each other, the higher stays.
    fn yields_to(&self, other: &Self) -> bool {
        let leads = |from: &Self, to: &Self| {
            from.reached.contains(&to.environment.stack)
                || to.own.is_subset(&from.reached) && to.own != from.own
        };
        let depth =
            |it: &Self| (it.environment.stack.segments().count(), it.environment.stack.clone());
        self.environment.stack != other.environment.stack
            && leads(other, self)
            && (!leads(self, other) || depth(other) < depth(self))
    }
}
