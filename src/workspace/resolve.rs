//! From an environment to its units, checked against the stack and put in order.

use super::Workspace;
use crate::config::{Environment, SourceKind};
use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::graph::{Edge, Graph, Premises};
use crate::k8s::Kinds;
use crate::kustomize::Unmatched;
use crate::lock::LockedEnvironment;
use crate::model::{Unit, expanded, objects_of};
use crate::stack::{self, generated};

/// An environment's units as its engine deploys them, and their order.
pub struct Resolved {
    pub environment: Environment,
    /// In name order. The graph addresses them by index.
    pub units: Vec<Unit>,
    pub kinds: Kinds,
    pub graph: Graph,
    /// Where the units are not the stack. Each is an error that stops `generate` and `apply`.
    pub differences: Vec<Diagnostic>,
    /// The differences that are safe to accept.
    pub leaks: Vec<String>,
    /// The overlays that an engine would not find at a pinned revision. Each stops `generate`.
    pub missing_overlays: Vec<Diagnostic>,
    /// The whole stack's patches and image overrides that matched nothing.
    pub unmatched: Vec<Unmatched>,
    /// Why units of hand-written deployers may lack objects.
    pub unknown: Vec<Diagnostic>,
    /// The charts that `inspectCharts` needs and cannot have. Each stops `generate`.
    pub uninspected: Vec<Diagnostic>,
    /// The edges that `generate` does not write: only charts or Subscriptions show them, or the order is declared.
    pub unwritten: Vec<Edge>,
}

impl Resolved {
    /// Returns the position of the unit that a user names.
    pub fn find_unit(&self, name: &str) -> Result<usize> {
        self.units.iter().position(|unit| unit.name == name).ok_or_else(|| {
            Diagnostic::error(format!("`{}` has no unit `{name}`", self.environment.name))
                .fix(suggest(name, self.units.iter().map(|unit| unit.name.as_str())))
        })
    }

    /// Starts with no units.
    pub(super) fn empty(environment: Environment) -> Self {
        Self {
            environment,
            units: Vec::new(),
            kinds: Kinds::default(),
            graph: Graph::default(),
            differences: Vec::new(),
            leaks: Vec::new(),
            missing_overlays: Vec::new(),
            unmatched: Vec::new(),
            unknown: Vec::new(),
            uninspected: Vec::new(),
            unwritten: Vec::new(),
        }
    }
}

impl Workspace {
    /// Renders every unit, compares the units with the stack, and infers their order.
    #[tracing::instrument(skip_all, fields(environment = environment.name))]
    pub fn resolve(&self, environment: &Environment) -> Result<Resolved> {
        let view = self.view(environment)?;
        self.check_unit_names(environment, &view.layout)?;
        // One after the other: side by side, both would build each base, or wait for the same file.
        let (snapshot, whole) = (view.split(|_| true), view.renderer.build(&environment.stack));
        // A fault that both meet is told best by the stack, which knows no generated file, unless
        // it is a single entry's.
        let has_overlays = view.layout.units.iter().any(|slot| slot.plain_folder.is_none());
        let mut snapshot = snapshot.and_then(|all| all.whole()).map_err(|error| match &whole {
            Err(fault) if has_overlays => fault.clone(),
            _ => error,
        })?;
        let mut kinds = Kinds::of(objects_of(&snapshot.units));
        let unmatched = whole.as_ref().map(|whole| whole.unmatched.clone()).unwrap_or_default();
        let mut verdict = stack::Verdict::default();
        if !view.has_loose_units() {
            stack::check_owners(&snapshot.units, &kinds)?;
            let whole = whole?.objects;
            if environment.settings.source == SourceKind::Rendered {
                stack::adopt_stack_objects(&mut snapshot.units, &whole);
            }
            verdict = stack::verify(&mut snapshot.units, whole, environment);
        }
        if objects_of(&snapshot.units).next().is_none() && verdict.differences.is_empty() {
            let listed_at = self.config.locate_stack(environment);
            return Err(stack::empty_stack(&environment.stack).at(listed_at));
        }
        let stack::Verdict { differences, leaks } = verdict;

        view.deploy(&mut snapshot);
        let mut units = snapshot.whole()?.units;
        if environment.tells_units_apart() || environment.native_charts().is_some() {
            kinds = Kinds::of(objects_of(&units));
            stack::check_owners(&units, &kinds)?;
        }
        let uninspected = self.inspect_charts(environment, &mut units)?;
        if units.iter().any(|unit| unit.unedited.is_some() || !unit.releases.is_empty()) {
            kinds = Kinds::of(expanded(&units));
        }
        let mut missing_overlays = Vec::new();
        for unit in &units {
            missing_overlays.extend(self.missing_overlay(unit, environment)?);
        }
        let graph = order(environment, &mut units, &kinds)?;
        Ok(Resolved {
            environment: environment.clone(),
            units,
            kinds,
            graph,
            differences,
            leaks,
            missing_overlays,
            unmatched,
            unknown: Vec::new(),
            uninspected,
            unwritten: Vec::new(),
        })
    }

    fn missing_overlay(
        &self,
        unit: &Unit,
        environment: &Environment,
    ) -> Result<Option<Diagnostic>> {
        let Some(revision) = &unit.origin.revision else { return Ok(None) };
        let renderer = self.renderer_at(&unit.origin)?;
        if !environment.builds_kustomizations()
            || unit.is_rendered
            || generated::is_in(&**renderer.tree(), &unit.overlay)
        {
            return Ok(None);
        }
        let message = format!("the overlay `{}` is missing or stale at {revision}", unit.path);
        Ok(Some(
            Diagnostic::error(message)
                .at(self.config.locate(&["environments", &environment.name, "revision"]))
                .note(format!("the unit `{}` needs it for what the stack adds", unit.name))
                .fix("set `source: rendered`, or pin a revision that holds what `generate` wrote"),
        ))
    }
}

/// Infers the order of all of an environment's units, and tells each deployer what it waits for.
#[tracing::instrument(skip_all)]
pub fn order(environment: &Environment, units: &mut [Unit], kinds: &Kinds) -> Result<Graph> {
    let graph = graph_of(environment, units, kinds, &premises(environment, units))?;
    for index in 0..units.len() {
        let needs = graph.needs(index).iter().map(|&other| units[other].deployer.id.name.clone());
        let needs: Vec<_> = needs.collect();
        // A `dependsOn` under `set` takes the place of the inferred one.
        if units[index].deployer.needs.is_empty() {
            units[index].deployer.needs = needs;
        }
    }
    Ok(graph)
}

/// Makes the graph of a stack's units, in the way that the environment asks for.
pub(super) fn graph_of(
    environment: &Environment,
    units: &[Unit],
    kinds: &Kinds,
    premises: &Premises,
) -> Result<Graph> {
    let make = if environment.has_declared_order() { Graph::declared } else { Graph::infer };
    make(units, kinds, premises)
}

/// Returns what the settings say comes from outside, with the namespaces that deployers create.
/// Subscriptions change what is generated, and so count only where `platform` asks for that.
pub(super) fn premises(environment: &Environment, units: &[Unit]) -> Premises {
    let mut provided = environment.provided();
    for destination in units.iter().map(|unit| &unit.deployer.destination) {
        if destination.creates_namespace {
            provided.namespaces.extend(destination.namespace.clone());
        }
    }
    Premises { provided, reads_subscriptions: environment.settings.platform.is_some() }
}

/// Says what has `generate` write one of the [`Resolved::unwritten`] edges.
pub fn setting_for(environment: &Environment, edge: &Edge) -> &'static str {
    if environment.has_declared_order() {
        "remove `order: declared`"
    } else if edge.is_to_operator() && environment.settings.platform.is_none() {
        "set the environment's `platform`"
    } else {
        "set `inspectCharts: true`"
    }
}

/// Makes the lock's entry for an environment with these units and no handover.
pub fn lock_entry(environment: &Environment, units: &[Unit]) -> LockedEnvironment {
    let name_prefix = environment.name_prefix();
    let named = units.iter().filter(|u| u.object_name != stack::object_name(&name_prefix, &u.name));
    let keys = units.iter().map(|unit| (unit.name.clone(), Vec::from_iter(unit.lock_keys.clone())));
    let places =
        units.iter().filter_map(|u| Some((u.name.clone(), environment.place_of(&u.settings)?)));
    LockedEnvironment {
        engine: environment.engine,
        stack: environment.stack.clone(),
        output: environment.output.clone(),
        namespace: environment.engine_namespace().map(str::to_owned),
        root_name: environment.root_name().to_owned(),
        units: keys.collect(),
        object_names: named.map(|unit| (unit.name.clone(), unit.object_name.clone())).collect(),
        places: places.collect(),
        is_rootless: environment.is_rootless(),
        next_switch: None,
        native_charts: environment.native_charts(),
        name_prefix,
        fleet: environment.fleet(),
        handover: None,
    }
}
