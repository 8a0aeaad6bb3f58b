//! Which environments a file or a pin bears on.

use std::collections::{BTreeMap, BTreeSet};

use super::find::Rename;
use super::pin::{Kind, Pin};
use crate::config::Config;
use crate::kustomize::Renderer;
use crate::registry::Catalog;
use crate::tree::RepoPath;
use crate::workspace::{ChartDepth, Workspace};
use crate::yaml;

/// The files of this repository that each environment's stack reads.
pub struct Reach {
    pub files: BTreeMap<String, BTreeSet<RepoPath>>,
    /// The settings, which every environment reads.
    settings: RepoPath,
    /// Where each section of those starts, with the environment whose own it is.
    sections: BTreeMap<usize, Option<String>>,
}

impl Reach {
    /// Collects the inputs of every stack.
    pub fn of(workspace: &Workspace) -> Self {
        let mut by_environment = BTreeMap::new();
        for environment in &workspace.config.environments {
            let files = match environment.settings.manifests {
                Some(_) => BTreeSet::new(),
                // `Inventory::of` reports an entry that cannot be followed.
                None if environment.is_entry() => workspace
                    .wire(environment, ChartDepth::Wiring)
                    .map(|wired| wired.files())
                    .unwrap_or_default(),
                None => workspace.renderer.inputs(&environment.stack).files,
            };
            by_environment.insert(environment.name.clone(), files);
        }
        Self {
            files: by_environment,
            settings: workspace.config.path.clone(),
            sections: sections(&workspace.config),
        }
    }

    /// Lists the environments that `pin` can change.
    pub fn environments(&self, pin: &Pin) -> Vec<&str> {
        let reached = self.files.iter().filter(|(name, files)| match &pin.kind {
            Kind::Revision(owner) => owner.environment.as_ref().is_none_or(|own| own == *name),
            _ if pin.file == self.settings => {
                let section = self.sections.range(..=pin.location.bytes().start).next_back();
                section.and_then(|(_, own)| own.as_ref()).is_none_or(|own| own == *name)
            }
            _ => files.contains(&pin.file),
        });
        reached.map(|(name, _)| name.as_str()).collect()
    }

    /// Has an image looked up under each name that it may run with. It keeps its own for rules and branches.
    pub fn heed_renames(&self, pin: &mut Pin, renames: &[Rename], renderer: &Renderer) {
        let (Kind::Image, Ok(Catalog::Oci(image))) = (&pin.kind, &pin.catalog) else { return };
        let reaching: Vec<_> =
            self.files.values().filter(|files| files.contains(&pin.file)).collect();
        let mut renames: Vec<_> = renames.iter().filter(|it| it.name == *image).collect();
        renames.retain(|it| match it.is_kustomization {
            true => renderer.inputs(&it.file.parent()).files.contains(&pin.file),
            false => {
                reaching.is_empty()
                    || it.file == self.settings
                    || reaching.iter().any(|files| files.contains(&it.file))
            }
        });
        let mut names: BTreeSet<_> = renames.iter().map(|it| it.new_name.clone()).collect();
        // The old name is dropped only where it is sure that nothing runs it.
        let is_renamed = |files: &&BTreeSet<_>| {
            renames.iter().any(|it| it.is_kustomization && files.contains(&it.file))
        };
        if !reaching.is_empty()
            && reaching.iter().all(is_renamed)
            && let Some(first) = names.pop_first()
        {
            pin.catalog = Ok(Catalog::Oci(first));
        }
        pin.also_in = names.into_iter().collect();
    }
}

fn sections(config: &Config) -> BTreeMap<usize, Option<String>> {
    let documents = config.source.iter().flat_map(|source| yaml::parse(source).unwrap_or_default());
    let mut sections = BTreeMap::new();
    for document in documents {
        sections.extend(document.map_entries().iter().map(|it| (it.key_span.bytes().start, None)));
        let environments = document["environments"].map_entries().iter();
        sections
            .extend(environments.map(|it| (it.key_span.bytes().start, Some(it.key.to_string()))));
    }
    sections
}
