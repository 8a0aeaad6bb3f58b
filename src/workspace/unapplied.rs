//! Objects whose last commits never reached the cluster: the update was refused or skipped.
//!
//! That matters in two cases. A keep mark from such a commit keeps nothing, and `force` that is turned
//! on later meets the object as it was before the refused change.

use std::collections::HashMap;

use super::edits::Surroundings;
use super::history::History;
use crate::config::Environment;
use crate::engine;
use crate::k8s::{Object, immutable};
use crate::model::{Event, Fate, SyncPolicy, Unit};

impl History<'_> {
    /// Puts in `live` the version of each such object that the cluster really has.
    pub fn rewind_unapplied(&self, environment: &Environment, live: &mut [Unit], after: &[Unit]) {
        if self.latest.locked(environment).is_none_or(|entry| entry.handover.is_some()) {
            return;
        }
        let successors: HashMap<_, _> = after.iter().map(|unit| (&unit.name, unit)).collect();
        for unit in live.iter_mut().filter(|unit| unit.deployer.engine.reads_git()) {
            let successor = successors.get(&unit.name).copied();
            let kept = successor.iter().flat_map(|next| &next.objects);
            let kept: HashMap<_, _> = kept.map(|object| (object.id(), object)).collect();
            for index in 0..unit.objects.len() {
                let object = &unit.objects[index];
                if environment.kinds.of(object).is_data()
                    && depends_on_past(unit, object, successor.zip(kept.get(&object.id()).copied()))
                    && let Some(applied) = self.last_applied(environment, unit, object)
                {
                    unit.objects[index] = applied;
                }
            }
        }
    }

    /// Replays the object's versions, from its creation or from as far back as the history goes.
    fn last_applied(
        &self,
        environment: &Environment,
        unit: &Unit,
        object: &Object,
    ) -> Option<Object> {
        let versions = (0..).map_while(|back| self.version(environment, &unit.name, object, back));
        let mut versions: Vec<_> = versions.collect();
        let (mut live, _) = versions.pop()?;
        let engine = engine::of(unit.deployer.engine);
        for (manifest, next) in versions.iter().rev() {
            let event = match immutable::refusal(&live, manifest, None) {
                Some(_) => Event::ImmutableChange { next, manifest },
                None => Event::Update { next, manifest },
            };
            if matches!(engine.fate(next, &live, event), Fate::Updated | Fate::Recreated) {
                live = manifest.clone();
            }
        }
        Some(live)
    }

    fn version(
        &self,
        environment: &Environment,
        unit: &str,
        object: &Object,
        back: usize,
    ) -> Option<(Object, SyncPolicy)> {
        let then = self.at(back)?;
        let deployers = then.deployers(environment, &environment.output, &|name| name == unit);
        let deployer = deployers.ok()??.remove(unit)?;
        let mut objects =
            then.build_as(&then.context(environment, None), &deployer.source, None).ok()?;
        Surroundings::of([]).finish(&deployer, &mut objects);
        Some((objects.into_iter().find(|other| other.id() == object.id())?, deployer.policy))
    }
}

/// Whether the object leaves a unit that has not been applying it, or starts to be forced.
fn depends_on_past(unit: &Unit, object: &Object, stays: Option<(&Unit, &Object)>) -> bool {
    let policy = &unit.deployer.policy;
    let fate = |event| engine::of(unit.deployer.engine).fate(policy, object, event);
    let Some((next, manifest)) = stays else {
        return matches!(fate(Event::Update { next: policy, manifest: object }), Fate::Kept(_));
    };
    fate(Event::ImmutableChange { next: policy, manifest: object }) == Fate::Refused
        && fate(Event::ImmutableChange { next: &next.deployer.policy, manifest }) == Fate::Recreated
}
