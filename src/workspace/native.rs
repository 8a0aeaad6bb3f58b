//! `charts: native`: has the environment's own engine install each chart, whichever engine declares it.
//!
//! A controller gets its own kind of object in place of the other's, and any other engine gets the
//! chart's objects. A unit in which that changes anything is rendered, with its settings built in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::carry::{check_renderable, edit_after_build};
use super::{ChartDepth, DeclaredChart, StackView, Wired};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::native::{ChartController, NativeChart, check_values, no_equivalent};
use crate::engine::{self, Context};
use crate::helm::{ChartSource, VersionSuffix, volatile};
use crate::k8s::kinds::is_built_in;
use crate::k8s::{Object, ObjectId};
use crate::model::{Unit, objects_of};

/// The hooks that run when a release is installed or upgraded.
const INSTALL_HOOKS: [&str; 2] = ["-install", "-upgrade"];

/// What becomes of one unit.
#[derive(Default)]
struct Change {
    removed: BTreeSet<ObjectId>,
    added: Vec<Object>,
    /// The units that its charts wait for, which the new objects do not show.
    needs: BTreeSet<String>,
    namespaces: Vec<String>,
    errors: Vec<Diagnostic>,
}

/// What every chart of an environment is turned into its engine's with.
struct Translator<'a> {
    view: &'a StackView<'a>,
    context: Context<'a>,
    wired: &'a Wired<'a>,
    units: &'a [Unit],
    /// The charts that the engine does not install as they are written.
    foreign: &'a [&'a DeclaredChart<'a>],
}

impl StackView<'_> {
    /// Replaces each chart's declaration that is not the engine's own, and drops the sources of those.
    pub(super) fn make_charts_native(&self, units: &mut Vec<Unit>) {
        let environment = self.environment;
        if environment.native_charts().is_none() {
            return;
        }
        let (finished, mut faults) = self.with_edits_made(units);
        let mut changes = self.changes(&finished).unwrap_or_else(|error| {
            let failed = Change { errors: vec![error], ..Change::default() };
            BTreeMap::from_iter(units.first().map(|unit| (unit.name.clone(), failed)))
        });
        for (unit, finished) in units.iter_mut().zip(finished) {
            let Some(mut change) = changes.remove(&unit.name) else { continue };
            change
                .errors
                .extend(faults.remove(&unit.name).or(check_renderable(environment, unit).err()));
            if let Err(error) = Diagnostic::fail_on(change.errors) {
                unit.uncarried = Some(error.at(unit.location.clone()));
                continue;
            }
            unit.objects = finished.objects;
            unit.objects.retain(|object| !change.removed.contains(&object.id()));
            unit.objects.append(&mut change.added);
            unit.settings.forget_edits();
            unit.settings.depends_on.extend(change.needs);
            unit.settings.provides.namespaces.append(&mut change.namespaces);
            unit.is_rendered = environment.engine.reads_git();
        }
        units.retain(|unit| !unit.objects.is_empty());
    }

    /// Copies the units with their settings built in. Also returns why that is not exact for some.
    fn with_edits_made(&self, units: &mut [Unit]) -> (Vec<Unit>, BTreeMap<String, Diagnostic>) {
        let builds: Vec<_> = units.par_iter_mut().map(|unit| self.edited(unit)).collect();
        let around =
            self.workspace.surroundings(self.environment, builds.iter().flatten().flatten());
        let (mut finished, mut faults) = (Vec::new(), BTreeMap::new());
        for (unit, built) in units.iter().zip(builds) {
            let mut objects = built.as_ref().unwrap_or(&unit.objects).clone();
            let made = built.and_then(|_| {
                edit_after_build(self.environment, unit, &mut objects, &around.holders)
            });
            faults.extend(made.err().map(|fault| (unit.name.clone(), fault)));
            if let Some(namespace) = unit.settings.default_namespace() {
                objects.iter_mut().for_each(|object| around.fill_namespace(object, namespace));
            }
            finished.push(Unit { objects, ..unit.clone() });
        }
        (finished, faults)
    }

    /// Works out the changes, by the name of their unit.
    fn changes(&self, units: &[Unit]) -> Result<BTreeMap<String, Change>> {
        let environment = self.environment;
        let own = engine::of(environment.engine).controller();
        // Only an engine that gets the charts' objects needs the CRDs of other charts to render them.
        let depth = if own.is_some() { ChartDepth::Wiring } else { ChartDepth::Releases };
        let wired = self.workspace.wire_below(environment, units, depth)?;
        let declared = wired.declared_charts(units);
        let foreign: Vec<_> =
            declared.iter().filter(|chart| is_foreign(environment, chart)).collect();
        let repository = self.workspace.repository();
        let context = self.workspace.context(environment, repository.as_deref());
        let translator =
            Translator { view: self, context, wired: &wired, units, foreign: &foreign };

        let mut changes: BTreeMap<String, Change> = BTreeMap::new();
        for chart in &foreign {
            let change = changes.entry(chart.unit.name.clone()).or_default();
            change.removed.insert(chart.object.id());
            if let Err(cause) = translator.translate(chart, own.map(|own| own.charts()), change) {
                change.errors.push(not_native(environment, chart, &cause));
            }
        }
        if !own.is_some_and(|own| own.charts().has_sources()) {
            for (unit, source) in idle_sources(units, &foreign) {
                changes.entry(unit.name.clone()).or_default().removed.insert(source);
            }
        }
        Ok(changes)
    }
}

/// Whether the chart is declared for another engine, and is not to stay so.
fn is_foreign(environment: &Environment, chart: &DeclaredChart) -> bool {
    let own = engine::of(environment.engine).controller();
    own.is_none_or(|own| own.groups() != chart.controller.groups())
        && !environment.settings.charts_as_written.iter().any(|name| name.names(&chart.object.id()))
}

/// Lists Flux's sources of charts that nothing refers to once the `foreign` charts have gone.
fn idle_sources<'a>(units: &'a [Unit], foreign: &[&DeclaredChart]) -> Vec<(&'a Unit, ObjectId)> {
    let is_gone = |object: &Object| foreign.iter().any(|chart| std::ptr::eq(chart.object, object));
    let users =
        objects_of(units).filter(|object| !is_gone(object) && !engine::is_chart_source(object));
    let mut used: BTreeSet<_> = users.flat_map(engine::sources_of).collect();
    // A HelmChart has a source of its own.
    let charts = Vec::from_iter(objects_of(units).filter(|object| used.contains(&object.id())));
    used.extend(charts.into_iter().flat_map(engine::sources_of));
    let mut idle = Vec::new();
    for unit in units {
        let sources = unit.objects.iter().filter(|object| engine::is_chart_source(object));
        idle.extend(sources.map(Object::id).filter(|id| !used.contains(id)).map(|id| (unit, id)));
    }
    idle
}

fn not_native(environment: &Environment, chart: &DeclaredChart, cause: &Diagnostic) -> Diagnostic {
    let id = chart.object.id();
    let stay = format!("list `{id}` under `chartsAsWritten`, and keep its controller running");
    Diagnostic::error(format!("`{}` cannot install {id}: {}", environment.engine, cause.message))
        .at(chart.object.origin.clone())
        .fix(cause.fix.as_ref().map_or(stay.clone(), |fix| format!("{fix}; or {stay}")))
}

impl Translator<'_> {
    /// Adds what takes the place of one chart's declaration.
    fn translate(
        &self,
        chart: &DeclaredChart,
        own: Option<&dyn ChartController>,
        change: &mut Change,
    ) -> Result<()> {
        let run = chart.run.as_ref().map_err(Clone::clone)?;
        if let Some(field) = chart.installer().obstacle(chart.object) {
            return Err(no_equivalent(field));
        }
        let (upkeep, namespace) = (chart.installer().upkeep(chart.object), &run.request.namespace);
        change.namespaces.extend(upkeep.creates_namespace.then(|| namespace.clone()));
        let mut awaited: Vec<_> =
            chart.depends_on.iter().map(|id| (&*id.kind, &*id.namespace, &*id.name)).collect();
        awaited.push(("Namespace", "", namespace));
        let holds = |unit: &&Unit| {
            unit.objects.iter().any(|it| {
                awaited.contains(&(
                    it.kind(),
                    if it.kind() == "Namespace" { "" } else { it.namespace() },
                    it.name(),
                ))
            })
        };
        let beside = self.units.iter().filter(|unit| unit.cluster() == chart.unit.cluster());
        change.needs.extend(beside.filter(holds).map(|unit| unit.name.clone()));

        let Some(own) = own else {
            change.added.extend(self.objects_of_chart(chart)?);
            return Ok(());
        };
        self.check_place(chart)?;
        let tree = self.view.workspace.tree();
        let is_ours = |source: &ChartSource| matches!(source, ChartSource::Folder { tree: its, .. } if Arc::ptr_eq(its, tree));
        let mut native = NativeChart::of(chart.object, run, upkeep, is_ours)?;
        native.needs = self.earlier(chart).iter().map(|other| own.name_for(other.object)).collect();
        native.turn = self.turn(chart, self.foreign.len());
        for object in own.write(&self.context, chart.unit, &native)? {
            change
                .added
                .push(Object { origin: chart.object.origin.clone(), ..Object::from(&object) });
        }
        Ok(())
    }

    /// Fails if the controller's object would not reach the controller, or would come too late.
    fn check_place(&self, chart: &DeclaredChart) -> Result<()> {
        let (environment, unit) = (self.context.environment, chart.unit);
        let declared = engine::of(environment.engine).declare(&self.context, unit);
        if !declared.destination.clusters.is_empty() {
            return Err(no_equivalent("a unit on another cluster than the engine's"));
        }
        let wave = |object| chart.controller.wave(None, object);
        let mut custom = unit
            .objects
            .iter()
            .filter(|it| !is_built_in(it) && engine::controller_for(it).is_none());
        match custom.find(|object| wave(object) > wave(chart.object)) {
            Some(later) => {
                Err(no_equivalent(&format!("{} in a later wave of its unit", later.id()))
                    .fix("move that to a unit of its own, which can wait for the chart's CRDs"))
            }
            None => Ok(()),
        }
    }

    /// Lists the charts of the same unit that this one waits for: by name, or for their lower wave.
    fn earlier(&self, chart: &DeclaredChart) -> Vec<&DeclaredChart<'_>> {
        let wave = |it: &DeclaredChart| it.controller.wave(None, it.object);
        let mut others: Vec<_> = self.foreign.to_vec();
        others.retain(|other| {
            let mut named = chart.depends_on.iter();
            other.unit.name == chart.unit.name
                && (wave(other) < wave(chart)
                    || named.any(|id| {
                        id.name == other.object.name() && id.namespace == other.object.namespace()
                    }))
        });
        others
    }

    /// Returns the length of the longest chain of earlier charts. A cycle ends at the `limit`.
    fn turn(&self, chart: &DeclaredChart, limit: usize) -> usize {
        let mut level = self.earlier(chart);
        for turn in 0..limit {
            if level.is_empty() {
                return turn;
            }
            let next = level.iter().flat_map(|it| self.earlier(it)).map(|it| (it.object.id(), it));
            level = BTreeMap::from_iter(next).into_values().collect();
        }
        limit
    }

    /// Renders a chart for an engine that installs none. That has no moment for any other hook.
    fn objects_of_chart(&self, chart: &DeclaredChart) -> Result<Vec<Object>> {
        let mut run = chart.run.clone()?;
        check_values(&run.request)?;
        (run.request.version_suffix, run.request.skips_tests) = (VersionSuffix::None, true);
        let mut objects = self.wired.render_chart(&run)?;
        objects.retain(|object| {
            object
                .annotation("helm.sh/hook")
                .is_none_or(|events| INSTALL_HOOKS.iter().any(|it| events.contains(it)))
        });
        if objects.iter().any(|object| object.chart.as_ref().is_some_and(|it| it.is_last_seen)) {
            return Err(no_equivalent("a range of versions that only the cache has resolved")
                .fix("run without `--offline`, or pin the version"));
        }
        match objects.iter().find(|object| volatile::varies(object)) {
            Some(object) => Err(no_equivalent(&format!(
                "{}, which its chart makes anew each time",
                object.id()
            ))
            .fix("give that a fixed value, or the name of a Secret, in its values")),
            None => Ok(objects),
        }
    }
}
