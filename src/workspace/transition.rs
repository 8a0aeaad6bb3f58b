//! Puts the two sides of a change together, with the builds that come between them.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::Workspace;
use super::edits::{Surroundings, is_source_of};
use crate::config::Environment;
use crate::diagnostic::Result;
use crate::engine::Context;
use crate::k8s::{Kinds, Object};
use crate::kustomize::Kustomization;
use crate::model::{Deployer, Unit, UnitSource, objects_of};
use crate::safety::{Staging, Transition};
use crate::stack::overlay_folder;
use crate::tree::Files;

impl Workspace {
    /// Makes the transition from the live units of the `old` environment to the units that this
    /// workspace has for the `new` one.
    #[tracing::instrument(skip_all)]
    pub fn transition(
        &self,
        [old, new]: [&Environment; 2],
        [before, after]: [Vec<Unit>; 2],
        staging: Staging,
    ) -> Transition {
        let interim = Interim {
            workspace: self,
            old,
            context: self.context(new, None),
            after: &after,
            surroundings: self.surroundings(new, objects_of(&after)),
            staging,
        };
        let builds = before.par_iter().filter(|unit| unit.deployer.engine.reads_git());
        let builds =
            builds.filter_map(|unit| Some((unit.name.clone(), interim.builds(&unit.deployer)?)));
        Transition {
            interim: builds.collect(),
            releases: Default::default(),
            staging,
            kinds: Kinds::of(objects_of(&before).chain(objects_of(&after))),
            grades: new.kinds.clone(),
            // An entry may leave in the commit that takes its object away.
            accepted: [old, new].iter().flat_map(|env| env.settings.accept_loss.clone()).collect(),
            before,
            after,
        }
    }

    /// Lays generated files that were edited by hand over a transition. Its later side is what
    /// `generate` would write, but an engine gets what is committed. `rewritten` names the units
    /// whose overlay or hydrated YAML has changed.
    pub fn heed_hand_edits(
        &self,
        environment: &Environment,
        rewritten: &BTreeSet<&str>,
        transition: &mut Transition,
    ) -> Result<()> {
        let written = self.deployers(environment, &environment.output, &|_| true)?;
        let Some(written) = written.filter(|_| transition.staging == Staging::Direct) else {
            return Ok(());
        };
        let context = self.context(environment, None);
        let surroundings = self.surroundings(environment, objects_of(&transition.after));
        for was in &transition.before {
            let Some(deployer) = written.get(&was.name) else {
                transition.after.retain(|is| is.deployer.id != was.deployer.id);
                continue;
            };
            if rewritten.contains(was.name.as_str())
                && let Ok(mut objects) = self.build_as(&context, &deployer.source, None)
            {
                surroundings.finish(deployer, &mut objects);
                let successor = transition.after.iter().filter(|is| is.name == was.name);
                let builds = transition.interim.entry(was.name.clone());
                builds
                    .or_insert_with(|| successor.map(|is| is.objects.clone()).collect())
                    .push(objects);
            }
        }
        Ok(())
    }
}

/// The new files, as an old deployer meets them.
struct Interim<'a> {
    workspace: &'a Workspace,
    old: &'a Environment,
    context: Context<'a>,
    after: &'a [Unit],
    surroundings: Surroundings,
    staging: Staging,
}

impl Interim<'_> {
    /// Returns what the deployer may build, or `None` if that is just what its successor builds.
    fn builds(&self, old: &Deployer) -> Option<Vec<Vec<Object>>> {
        let successor =
            self.after.iter().map(|unit| &unit.deployer).find(|new| new.unit == old.unit);
        let is_frozen = self.staging == Staging::Disarming;
        if !is_frozen && successor.is_some_and(|new| new.builds_like(old)) {
            return None;
        }
        let mut builds = Vec::from_iter(self.build(old, &old.source));
        // A Flux source and its Kustomization are updated apart, in either order.
        if let Some(new) = successor.filter(|_| !is_frozen)
            && old.source.object.is_some()
            && old.source.object == new.source.object
            && old.source.origin != new.source.origin
        {
            for (deployer, other) in [(old, new), (new, old)] {
                let origin = other.source.origin.clone();
                builds.extend(
                    self.build(deployer, &UnitSource { origin, ..deployer.source.clone() }),
                );
            }
        }
        Some(builds)
    }

    /// Returns `None` if the build fails, which only stalls the deployer.
    fn build(&self, deployer: &Deployer, source: &UnitSource) -> Option<Vec<Object>> {
        // While disarming, `generate` leaves the files that the old deployers build as they are.
        let is_rewritten = self.staging != Staging::Disarming && source.origin.revision.is_none();
        let unit = self.after.iter().find(|unit| is_source_of(&self.context, source, unit));
        let unit = unit.filter(|_| is_rewritten);
        let is_generated = source.path.is_within(&self.old.output)
            || source.path.is_within(&overlay_folder(&self.old.home, &self.old.stack));
        if is_rewritten && is_generated && unit.is_none() {
            return None;
        }
        let built = self.workspace.build_as(&self.context, source, unit);
        let mut objects = built.ok().or_else(|| self.loose_manifests(source))?;
        self.surroundings.finish(deployer, &mut objects);
        Some(objects)
    }

    /// Both controllers apply the YAML files of a folder that has lost its kustomization.
    fn loose_manifests(&self, source: &UnitSource) -> Option<Vec<Object>> {
        let renderer = self.workspace.renderer_at(&source.origin).ok()?;
        let (tree, folder) = (&**renderer.tree(), &source.path);
        let files = tree.files_below(folder);
        if files.is_empty() || !matches!(Kustomization::load(tree, folder), Ok(None)) {
            return None;
        }
        let mut names: Vec<_> = files.iter().filter_map(|file| file.strip_prefix(folder)).collect();
        names.retain(|name| name.ends_with(".yaml") || name.ends_with(".yml"));
        if names.is_empty() {
            return Some(Vec::new());
        }
        let listing = serde_json::json!({"resources": names}).to_string().into_bytes();
        let listing = Files::from([(folder.child(Kustomization::FILE_NAMES[0]), listing)]);
        Some(renderer.build_with(folder, &listing).ok()?.objects)
    }
}
