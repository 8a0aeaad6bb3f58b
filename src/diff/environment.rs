//! Compares one environment, and renders no more than that takes.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::json;

use super::report::{Danger, EnvironmentDiff, Status};
use super::secrets::Secrets;
use super::{edges, fields, objects};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::engine;
use crate::k8s::{Object, ObjectId};
use crate::model::objects_of;
use crate::safety::{Staging, Transition, handover};
use crate::tree::RepoPath;
use crate::workspace::{
    ChangedFiles, ChartDepth, History, Reach, StackView, Wired, Workspace, compare_wired,
    lock_entry,
};
use crate::yaml::Node;

const DEPTH: ChartDepth = ChartDepth::Releases;

/// One environment before and after a change. It may exist on one side only.
#[derive(Clone, Copy)]
pub struct EnvironmentChange<'a> {
    pub history: &'a History<'a>,
    pub workspace: &'a Workspace,
    pub changed: &'a ChangedFiles<'a>,
    pub old: Option<&'a Environment>,
    pub new: Option<&'a Environment>,
}

impl EnvironmentChange<'_> {
    /// Compares the two sides.
    #[tracing::instrument(skip(self))]
    pub fn compare(&self, name: &str) -> EnvironmentDiff {
        let mut diff = EnvironmentDiff {
            name: name.to_owned(),
            status: Status::between(self.old, self.new),
            settings: fields::compare(
                &settings(self.old),
                &settings(self.new),
                &Secrets::default(),
            ),
            ..EnvironmentDiff::default()
        };
        let is_adopted = self.new.is_some_and(|new| self.adopts_into(new));
        let is_entry = is_adopted || self.old.iter().chain(&self.new).any(|side| side.is_entry());
        let compared =
            if is_entry { self.compare_entries(&mut diff) } else { self.compare_units(&mut diff) };
        if let Err(problem) = compared {
            diff.problems.extend(problem.flatten());
        }
        // A broken base fails every unit that uses it, in the same words.
        let mut seen = HashSet::new();
        diff.problems.retain(|problem| seen.insert(problem.to_string()));
        diff
    }

    /// Whether the change turns hand-written deployers into units of the environment, for the first time
    /// or once more. Their objects are not new, which only the entry shows.
    fn adopts_into(&self, environment: &Environment) -> bool {
        let earlier = self.history.latest;
        let gains_units = || {
            let locks = earlier.locked(environment).zip(self.workspace.locked(environment));
            locks.is_some_and(|(old, new)| {
                old.handover.is_none()
                    && new.handover.is_none()
                    && new.units.len() > old.units.len()
            })
        };
        let held_a_deployer = |path: &RepoPath| {
            let source = earlier.tree().source(path).ok().flatten();
            !path.is_within(&environment.output)
                && source.is_some_and(|source| engine::names_controller(&source.text))
        };
        environment.is_rootless()
            && (earlier.tree().item(&environment.stack).is_none()
                || gains_units() && self.changed.manifests().any(held_a_deployer))
    }

    fn compare_units(&self, diff: &mut EnvironmentDiff) -> Result<()> {
        let new = self.new.map(|environment| self.workspace.view(environment)).transpose()?;
        let old = self.old.and_then(|environment| match &new {
            Some(new) => self.history.latest.view_before(environment, new, self.changed).ok(),
            None => self.history.latest.view(environment).ok(),
        });
        let reach = self.reach(old.as_ref(), new.as_ref())?;
        let mut transition = self.transition(old.as_ref(), new.as_ref(), &reach, diff)?;
        if let Some(new) = &new {
            let rewritten: BTreeSet<_> = self.rewritten(new).collect();
            if !rewritten.is_empty() || self.changed.is_any_within(&new.environment.output) {
                self.workspace.heed_hand_edits(new.environment, &rewritten, &mut transition)?;
            }
        }
        // Whether a move is safe depends on the order, so that comes first.
        if let Some((old, new)) = self.old.zip(new.as_ref())
            && !diff.problems.iter().any(|problem| problem.severity != Severity::Note)
        {
            match edges::compare(self.history.latest, old, new, &reach, &mut transition) {
                Ok(edges) => diff.edges = edges,
                Err(problem) => diff.problems.extend(problem.flatten()),
            }
        }
        self.add_nested([old.as_ref(), new.as_ref()], &reach, &mut transition, diff)?;
        judge(&transition, diff);
        Ok(())
    }

    /// Compares an environment that is wired by hand on at least one side.
    fn compare_entries(&self, diff: &mut EnvironmentDiff) -> Result<()> {
        let (earlier, Some(environment)) = (self.history.latest, self.new.or(self.old)) else {
            return Ok(());
        };
        // An adopted environment is still applied from its entry.
        let applying = environment.entry_of(environment.engine);
        let wired =
            self.old.into_iter().chain(self.new).find(|side| side.is_entry()).or(applying.as_ref());
        let [old, new] = [self.old, self.new].map(|side| {
            let entry = side.and_then(|it| it.entry_of(it.engine));
            wired.filter(|it| entry.is_some_and(|entry| entry.stack == it.stack)).or(side)
        });
        if old.iter().chain(&new).any(|side| !side.is_entry()) {
            let message =
                format!("`{}` is wired by hand on only one side, and is not compared", diff.name);
            diff.problems.push(
                Diagnostic::warning(message)
                    .fix("compare the cluster's folder with `diff --entry`"),
            );
            return Ok(());
        }
        // Taking an entry out of the configuration takes nothing off its cluster.
        let [was, is] = [old, new].map(|side| side.unwrap_or(environment));
        let has_entry = |side: &Workspace, at: &Environment| side.tree().item(&at.stack).is_some();
        let moved;
        let mut new = self.workspace.wire(is, DEPTH)?;
        let old = has_entry(earlier, was).then(|| earlier.wire_before(was, &new, self.changed));
        let mut old = old.transpose()?;
        if let Some(path) = old.as_ref().and_then(|old| new.new_path_of(old.root()?)) {
            moved = Environment { stack: path, ..is.clone() };
            new = self.workspace.wire(&moved, DEPTH)?;
        }
        if let Some(old) = &mut old {
            old.share_root_with(&new);
        }
        let mut transition =
            self.workspace.transition([was, is], Default::default(), Staging::Direct);
        diff.problems.extend(compare_wired(
            &mut transition,
            old.as_ref(),
            Some(&new),
            self.changed,
        ));
        judge(&transition, diff);
        if let Some(old) = old.filter(|_| !diff.units.is_empty() && !diff.is_broken()) {
            let (before, after) = rayon::join(|| old.edges(), || new.edges());
            diff.edges = edges::between(&before, &after, |unit| {
                new.units.iter().any(|other| other.name == unit)
            });
        }
        Ok(())
    }

    /// Adds what the hand-written deployers inside a stack's units apply. Finding those takes every
    /// unit, so it is done only if the change reaches one, or touches what one may read.
    fn add_nested(
        &self,
        views: [Option<&StackView>; 2],
        reach: &Reach,
        transition: &mut Transition,
        diff: &mut EnvironmentDiff,
    ) -> Result<()> {
        let is_reached = [&transition.before, &transition.after]
            .iter()
            .any(|units| Wired::is_needed_for(units, DEPTH));
        let may_be_read = views[1].is_some_and(|view| {
            !is_reached
                && (changes_inputs(transition) || self.touches_stray_manifest(view, transition))
                && view.may_hold_deployers()
        });
        if diff.is_broken() || !is_reached && !may_be_read {
            return Ok(());
        }
        let others = views[1].map(|view| view.render(|name| !reach.has(name))).transpose()?;
        let others = others.unwrap_or_default().units;
        let [old, new] =
            [(views[0], &transition.before), (views[1], &transition.after)].map(|(view, units)| {
                let units = [units.as_slice(), &others].concat();
                view.map(|view| view.workspace.wire_below(view.environment, &units, DEPTH))
                    .transpose()
            });
        let (old, new) = (old?, new?);
        diff.problems.extend(compare_wired(transition, old.as_ref(), new.as_ref(), self.changed));
        Ok(())
    }

    /// Whether a manifest or a chart's file changes that is neither generated nor read by a unit that
    /// the change reaches.
    fn touches_stray_manifest(&self, view: &StackView, transition: &Transition) -> bool {
        let tree = view.workspace.tree();
        let in_charts = self.changed.paths().filter(|path| {
            path.name().ends_with(".tgz")
                || path
                    .ancestors()
                    .skip(1)
                    .any(|above| tree.item(&above.child("Chart.yaml")).is_some())
        });
        self.changed.manifests().chain(in_charts).any(|path| {
            !path.is_within(&view.environment.output)
                && !path.is_within(&view.layout.overlays)
                && !transition.after.iter().any(|unit| unit.inputs.files.contains(path))
        })
    }

    fn reach(&self, old: Option<&StackView>, new: Option<&StackView>) -> Result<Reach> {
        let Some((old, new)) = old.zip(new) else { return Ok(Reach::All) };
        let mut reach = self.changed.reach(old, new);
        // Generated files that change by themselves were stale, or are a handover's next step.
        self.rewritten(new).for_each(|unit| reach.add(unit));
        let [was, is] = [old, new].map(|view| view.environment);
        if self.changed.is_any_within(&was.output)
            && let Some(live) = self.history.deployers(was, &|_| true)?
        {
            let written = self.workspace.deployers(is, &was.output, &|_| true);
            let written = written.ok().flatten().unwrap_or_default();
            reach.add_redeployed(&live.deployers, written.values());
        }
        Ok(reach)
    }

    /// Names the units whose overlay or hydrated YAML the change touches.
    fn rewritten<'v>(&self, view: &'v StackView) -> impl Iterator<Item = &'v str> {
        let hydrated = view.environment.output.child("rendered");
        let overlays = (!view.environment.is_hydrated()).then(|| view.layout.overlays.clone());
        let folders = Vec::from_iter(overlays.into_iter().chain([hydrated]));
        let names = view.layout.units.iter().map(|slot| slot.name.as_str());
        names.filter(move |name| {
            folders.iter().any(|it| self.changed.is_any_within(&it.child(name)))
        })
    }

    /// Renders the reached units on both sides. One that fails on either is left out of both: its
    /// objects would read as added or as deleted.
    fn transition(
        &self,
        old: Option<&StackView>,
        new: Option<&StackView>,
        reach: &Reach,
        diff: &mut EnvironmentDiff,
    ) -> Result<Transition> {
        let Some(environment) = self.new.or(self.old) else { return Ok(Transition::default()) };
        let is_reached = |name: &str| reach.has(name);
        let mut after = new.map(|view| view.render(is_reached)).transpose()?.unwrap_or_default();
        let mut left_out = BTreeSet::new();
        for (name, error) in after.failures() {
            left_out.insert(name.to_owned());
            diff.problems
                .extend(error.clone().note(format!("the unit `{name}` does not build")).flatten());
        }
        let caveats = after.units.iter().filter(|unit| unit.failure().is_none());
        diff.problems.extend(caveats.filter_map(|unit| unit.caveat.clone()));

        let (mut before, mut was_committed) = (Vec::new(), false);
        if let Some(environment) = self.old {
            let deployers = self.history.deployers(environment, &is_reached)?;
            was_committed = deployers.is_some();
            let mut live = self.history.units(environment, deployers.as_ref(), &is_reached)?;
            self.history.rewind_unapplied(environment, &mut live.units, &after.units);
            self.history.add_leftovers(environment, &mut live, &after.units, || all_objects(new));
            before = live.units;
            for (name, problem) in live.problems {
                if !left_out.contains(&name) {
                    left_out.extend((problem.severity != Severity::Note).then_some(name));
                    diff.problems.push(problem);
                }
            }
        }
        for units in [&mut before, &mut after.units] {
            units.retain(|unit| !left_out.contains(&unit.name));
        }
        let deployers: BTreeSet<_> = after.units.iter().map(|unit| &unit.deployer.id).collect();
        let replaces = before.iter().any(|was| !deployers.contains(&was.deployer.id));
        let staging = match new {
            Some(new) => self.staging(old.filter(|_| !was_committed), new, replaces),
            None => Staging::Direct,
        };
        let environments = [self.old.unwrap_or(environment), environment];
        let mut transition =
            self.workspace.transition(environments, [before, after.units], staging);
        transition.hand_over_charts(
            self.workspace
                .locked(environment)
                .into_iter()
                .chain(self.history.latest.locked(environments[0])),
        );
        Ok(transition)
    }

    /// Finds where a handover stands once `generate` has run. It starts one only if a deployer is
    /// replaced. `declared` stands in for the lock of an environment that was never generated.
    fn staging(&self, declared: Option<&StackView>, new: &StackView, replaces: bool) -> Staging {
        let recorded = self.workspace.locked(new.environment).cloned();
        if let Some(entry) = recorded.as_ref().filter(|entry| entry.handover.is_some() || !replaces)
        {
            return Staging::of(entry);
        }
        let entry_of = |view: &StackView| lock_entry(view.environment, &view.outlines());
        match recorded.or_else(|| declared.filter(|_| replaces).map(entry_of)) {
            Some(recorded) if handover::is_needed(&recorded, &entry_of(new)) => Staging::Disarming,
            _ => Staging::Direct,
        }
    }
}

/// Whether an object changes that a deployer or a release in another unit may read.
fn changes_inputs(transition: &Transition) -> bool {
    let [before, after] = [&transition.before, &transition.after].map(|units| {
        let inputs = objects_of(units).filter(|object| engine::is_input(object));
        inputs.map(|object| (object.id(), &object.node)).collect::<HashMap<_, _>>()
    });
    before != after
}

/// Lists the objects that differ, and the dangers.
fn judge(transition: &Transition, diff: &mut EnvironmentDiff) {
    let changes = transition.changes();
    diff.units = objects::compare(transition, &changes);
    for hazard in transition.hazards(&changes).into_iter().filter(|hazard| hazard.is_danger()) {
        let (kind, diagnostic) = (hazard.cause.id(), hazard.diagnostic(&diff.name));
        diff.dangers.push(Danger { kind, unit: hazard.unit, object: hazard.object, diagnostic });
    }
    diff.dangers.sort_by_key(|danger| danger.kind);
}

fn all_objects(view: Option<&StackView>) -> HashSet<ObjectId> {
    let snapshot = view.and_then(|view| view.render(|_| true).ok()).unwrap_or_default();
    objects_of(&snapshot.units).map(Object::id).collect()
}

fn settings(environment: Option<&Environment>) -> Node {
    let Some(environment) = environment else { return (&json!({})).into() };
    if environment.is_entry() {
        return (&json!({"entry": environment.stack})).into();
    }
    let clusters = environment.clusters(environment.engine).join(", ");
    Node::from(&json!({
        "stack": environment.stack,
        "engine": environment.engine,
        "revision": environment.revision.as_ref().map(ToString::to_string),
        "manifests": environment.settings.manifests,
        "clusters": Some(clusters).filter(|clusters| !clusters.is_empty()),
    }))
}
