//! Reads back what `generate` wrote.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Workspace;
use crate::config::Environment;
use crate::diagnostic::{Result, Source};
use crate::engine::{GeneratedFiles, NO_ROOT_FILE, ROOT_FILE, unit_of_file};
use crate::model::Deployer;
use crate::stack::generated::{self, Owner};
use crate::tree::RepoPath;

/// Chooses units by name.
pub type UnitFilter<'a> = &'a (dyn Fn(&str) -> bool + Sync);

/// An environment's deployers, by the name of their unit.
pub type Deployers = BTreeMap<String, Deployer>;

impl Workspace {
    /// Reads an environment's generated files below `folder`, by their path in it and with no
    /// header. It skips the files of a unit that is not wanted.
    pub fn generated_texts(
        &self,
        folder: &RepoPath,
        is_wanted: UnitFilter,
    ) -> Result<BTreeMap<String, String>> {
        let texts = self.tree().files_below(folder).into_par_iter().map(|path| {
            let name = path.strip_prefix(folder).unwrap_or_default();
            if unit_of_file(name).is_some_and(|unit| !is_wanted(unit)) {
                return Ok(None);
            }
            let content = self.tree().bytes(&path)?;
            if !matches!(generated::owner(&content), Some(Owner::Environment(_))) {
                return Ok(None);
            }
            let text = Source::from_bytes(path.as_str(), content)?.text.replace("\r\n", "\n");
            Ok(text.split_once('\n').map(|(_header, body)| (name.to_owned(), body.to_owned())))
        });
        texts.filter_map(Result::transpose).collect()
    }

    /// Reads the wanted units' deployers from a controller's `folder`. Returns `None` if it holds no
    /// output.
    pub fn deployers(
        &self,
        environment: &Environment,
        folder: &RepoPath,
        is_wanted: UnitFilter,
    ) -> Result<Option<Deployers>> {
        if [ROOT_FILE, NO_ROOT_FILE].iter().all(|it| self.tree().item(&folder.child(it)).is_none())
        {
            return Ok(None);
        }
        let files = GeneratedFiles::read(folder, self.generated_texts(folder, is_wanted)?)?;
        let mut deployers = Deployers::new();
        for deployer in files.deployers(&|name| self.is_tag(name)) {
            if !deployer.unit.is_empty() && is_wanted(&deployer.unit) {
                let branch = &self.config.settings.branch;
                deployers.insert(deployer.unit.clone(), deployer.within(environment, branch));
            }
        }
        Ok(Some(deployers))
    }

    /// Whether this clone has a tag of that name. The branch that we deploy from is never one.
    pub fn is_tag(&self, name: &str) -> bool {
        name != self.config.settings.branch
            && self.repo.as_ref().is_some_and(|repo| repo.has_tag(name))
    }
}
