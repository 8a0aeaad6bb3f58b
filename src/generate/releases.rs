//! Finds the Helm releases that change their controller, and proves that each keeps its objects.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result, listed};
use crate::engine;
use crate::engine::follow::ChartRun;
use crate::graph::pod_template;
use crate::helm::{Request, VersionSuffix, volatile};
use crate::k8s::json::is_empty;
use crate::k8s::{Kinds, Object, ObjectId};
use crate::lock::LockedEnvironment;
use crate::lock::charts::{ChartMoves, Installer, Installers};
use crate::lock::handover::EngineObject;
use crate::model::{Unit, objects_of};
use crate::safety::proof;
use crate::workspace::{ChartDepth, DeclaredChart, Resolved, Wired, Workspace};

/// The releases that move, and what the proof has found.
#[derive(Default)]
pub struct Moved {
    pub moves: ChartMoves,
    /// The units' objects that only one side has because of that.
    pub covered: BTreeSet<ObjectId>,
    pub findings: Vec<Diagnostic>,
}

/// The charts under one engine.
struct Side<'a> {
    wired: &'a Wired<'a>,
    units: &'a [Unit],
    charts: Vec<DeclaredChart<'a>>,
    /// Whether the engine gets the charts' objects. `units` then has the declarations that they replace.
    is_inline: bool,
    environment: &'a Environment,
}

/// Compares the charts of the `old` units, which the lock's entry `from` stands for, with the `new` ones.
pub fn prove(
    workspace: &Workspace,
    from: &LockedEnvironment,
    old: &[Unit],
    new: &Resolved,
) -> Result<Moved> {
    let environment = &new.environment;
    if from.native_charts.is_none() && environment.native_charts().is_none() {
        return Ok(Moved::default());
    }
    let earlier = Environment { engine: from.engine, ..environment.clone() }
        .with_native_charts(from.native_charts.clone());
    let (was, is) =
        (declaring(workspace, &earlier, old)?, declaring(workspace, environment, &new.units)?);
    let before = workspace.wire_below(&earlier, &was, ChartDepth::Releases)?;
    let after = workspace.wire_below(environment, &is, ChartDepth::Releases)?;
    let (was, is) = (Side::of(&before, &was, &earlier), Side::of(&after, &is, environment));

    let mut moved = Moved::default();
    let (leaving, mut arriving) = (was.not_in(&is), is.not_in(&was));
    let mut pairs = Vec::new();
    for chart in leaving {
        match &chart.run {
            Err(cause) => moved.findings.push(unknown(chart, cause)),
            Ok(run) => {
                let is_heir = |it: &mut &DeclaredChart| {
                    it.run.as_ref().is_ok_and(|its| identity(its) == identity(run))
                };
                pairs.extend(arriving.extract_if(.., is_heir).next().map(|heir| (chart, heir)));
            }
        }
    }
    for (old, new) in &pairs {
        let pair =
            Pair { sides: [&was, &is], charts: [old, new], is_first_look: from.handover.is_none() };
        if let Err(cause) = pair.compare(&mut moved) {
            moved.findings.push(unknown(old, &cause));
        }
    }
    let (olds, news): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    moved.moves =
        ChartMoves { from: was.installers(&olds, &new.units), to: is.installers(&news, old) };
    moved
        .covered
        .extend(moved.moves.from.objects().chain(moved.moves.to.objects()).map(EngineObject::id));
    Ok(moved)
}

/// Returns the units with the objects that declare their charts.
fn declaring(
    workspace: &Workspace,
    environment: &Environment,
    units: &[Unit],
) -> Result<Vec<Unit>> {
    if !is_inline(environment) {
        return Ok(units.to_vec());
    }
    Ok(workspace.view(&environment.clone().with_native_charts(None))?.render(|_| true)?.units)
}

fn is_inline(environment: &Environment) -> bool {
    environment.native_charts().is_some() && !environment.engine.reads_git()
}

fn identity(run: &ChartRun) -> (&str, &str) {
    (&run.request.namespace, &run.request.name)
}

fn unknown(chart: &DeclaredChart, cause: &Diagnostic) -> Diagnostic {
    let error =
        Diagnostic::error(format!("the objects of {} cannot be compared", chart.object.id()));
    cause
        .fix
        .iter()
        .fold(error.at(chart.object.origin.clone()).note(&cause.message), Diagnostic::fix)
}

impl<'a> Side<'a> {
    fn of(wired: &'a Wired<'a>, units: &'a [Unit], environment: &'a Environment) -> Self {
        Self {
            wired,
            units,
            charts: wired.declared_charts(units),
            is_inline: is_inline(environment),
            environment,
        }
    }

    /// Whether the chart's declaration is itself on the cluster.
    fn applies(&self, chart: &DeclaredChart) -> bool {
        let mut kept = self.environment.settings.charts_as_written.iter();
        !self.is_inline || kept.any(|name| name.names(&chart.object.id()))
    }

    /// Lists the charts that the other side does not install in the same way.
    fn not_in(&self, other: &Self) -> Vec<&DeclaredChart<'a>> {
        let is_same = |own: &DeclaredChart, theirs: &DeclaredChart| {
            own.object.id() == theirs.object.id() && self.applies(own) == other.applies(theirs)
        };
        self.charts
            .iter()
            .filter(|own| !other.charts.iter().any(|theirs| is_same(own, theirs)))
            .collect()
    }

    /// Describes the objects that install these charts, and the sources that the `other` units lack.
    fn installers(&self, charts: &[&DeclaredChart], other: &[Unit]) -> Installers {
        let mut found = Installers::default();
        for chart in charts.iter().filter(|chart| self.applies(chart)) {
            let (Some(object), Ok(run)) = (EngineObject::of(&json!(chart.object.node)), &chart.run)
            else {
                continue;
            };
            let (record, made) = chart.installer().traces(chart.object, &run.request);
            let is_alone = chart
                .unit
                .objects
                .iter()
                .filter(|it| it.is(object.kind.group, object.kind.name))
                .count()
                == 1;
            found.releases.push(Installer {
                object,
                unit: chart.unit.name.clone(),
                is_alone,
                record,
            });
            found.sources.extend(made);
        }
        let theirs: BTreeSet<_> = objects_of(other).map(Object::id).collect();
        let sources = objects_of(self.units).filter(|it| {
            !self.is_inline && engine::is_chart_source(it) && !theirs.contains(&it.id())
        });
        found.sources.extend(sources.filter_map(|source| EngineObject::of(&json!(source.node))));
        found
    }
}

/// One release under both engines.
struct Pair<'a> {
    sides: [&'a Side<'a>; 2],
    charts: [&'a DeclaredChart<'a>; 2],
    /// Whether the old object is as its user wrote it, and not yet held by the handover.
    is_first_look: bool,
}

impl Pair<'_> {
    /// Renders one side's chart, with a change to its request.
    fn render(&self, side: usize, change: impl FnOnce(&mut Request)) -> Result<Vec<Object>> {
        let mut run = self.charts[side].run.clone()?;
        (run.request.version_suffix, run.request.skips_tests) = (VersionSuffix::None, true);
        change(&mut run.request);
        self.sides[side].wired.render_chart(&run)
    }

    /// Names the release by the object that its user has written.
    fn name(&self) -> String {
        let declared =
            self.charts.iter().find_map(|it| it.object.annotation(engine::native::DECLARED_AS));
        declared.map_or_else(|| self.charts[0].object.id().to_string(), str::to_owned)
    }

    fn compare(&self, moved: &mut Moved) -> Result<()> {
        let (was, is) = (self.render(0, |_| {})?, self.render(1, |_| {})?);
        let (kinds, environment, name) = (Kinds::of(&is), self.sides[1].environment, self.name());
        moved.covered.extend(was.iter().chain(&is).map(|object| kinds.id(object)));
        let mut found = self.blockers(&was);
        let steady = |objects: &[Object]| {
            Vec::from_iter(objects.iter().filter(|it| !volatile::has_random_name(it)).cloned())
        };
        for difference in
            proof::unaccepted(proof::compare(&steady(&was), &steady(&is), &kinds), environment)
        {
            let fix = "make its values say the same under both engines, or list the object under `acceptDifferences`";
            found.push(difference.diagnostic(&name).fix(fix));
        }
        found.extend(self.visible_changes(&is)?);
        moved
            .findings
            .extend(found.into_iter().map(|it| it.at(self.charts[0].object.origin.clone())));
        Ok(())
    }

    /// Lists what the objects of two renderings cannot show.
    fn blockers(&self, objects: &[Object]) -> Vec<Diagnostic> {
        let (name, environment, old) = (self.name(), self.sides[1].environment, self.charts[0]);
        let is_accepted = |id: &ObjectId| environment.accepts_difference(id, "");
        let mut errors = Vec::new();
        for object in objects.iter().filter(|it| !it.is_helm_hook() && !is_accepted(&it.id())) {
            if matches!(object.kind(), "Secret" | "ConfigMap") && volatile::varies(object) {
                errors.push(
                    Diagnostic::error(format!(
                        "the chart of {name} would generate {} anew",
                        object.id()
                    ))
                    .fix(
                        "give the chart the value that is live, or the name of a Secret that \
                            holds it, and see that live first",
                    ),
                );
            }
        }
        // Only Helm's own install answers a `lookup`, so the two sides may come to different objects.
        let answers = [0, 1].map(|it| {
            self.sides[it].applies(self.charts[it])
                && self.charts[it].run.as_ref().is_ok_and(|run| run.request.is_installed)
        });
        let is_declared_accepted = self.charts.iter().any(|it| is_accepted(&it.object.id()));
        if answers[0] != answers[1]
            && errors.is_empty()
            && !is_declared_accepted
            && self.render(0, |it| it.forbids_lookup = true).is_err()
        {
            errors.push(
                Diagnostic::error(format!(
                    "the chart of {name} calls `lookup`, which only Flux answers"
                ))
                .fix(format!(
                    "give it what it looks up as a value; if it finds nothing that counts, list \
                     `{name}` under `acceptDifferences`"
                )),
            );
        }
        if self.is_first_look && old.installer().upkeep(old.object).is_suspended {
            let message =
                format!("{name} does not sync by itself, so the cluster may not have what git has");
            errors.push(Diagnostic::error(message).fix("turn its syncing on, and see that live"));
        }
        let deletes = objects.iter().find(|it| {
            it.annotation("helm.sh/hook").is_some_and(|events| events.contains("-delete"))
        });
        if let Some(hook) = deletes.filter(|_| !answers[0] && self.sides[0].applies(old)) {
            let message =
                format!("removing {} would run the delete hook {}", old.object.id(), hook.id());
            errors.push(
                Diagnostic::error(message)
                    .fix("turn that hook off in its values, and see that live first"),
            );
        }
        errors
    }

    /// Lists what someone who watches the cluster will see, and what the release loses.
    fn visible_changes(&self, objects: &[Object]) -> Result<Vec<Diagnostic>> {
        let is_hook = |it: &&Object| {
            it.annotation("helm.sh/hook")
                .is_some_and(|events| !events.contains("-delete") || events.contains("-install"))
        };
        let hooks: Vec<_> = objects.iter().filter(is_hook).map(|it| it.id().to_string()).collect();

        // Flux adds to a chart's version, which a pod's template may hold.
        let mut templates: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for side in [0, 1] {
            let has_suffix = self.charts[side]
                .run
                .as_ref()
                .is_ok_and(|run| !matches!(run.request.version_suffix, VersionSuffix::None));
            let suffix = (has_suffix && self.sides[side].applies(self.charts[side]))
                .then(|| VersionSuffix::Text(side.to_string()));
            for object in self.render(side, |it| it.version_suffix = suffix.unwrap_or_default())? {
                let Some(template) = pod_template(&object).filter(|_| !object.is_helm_hook())
                else {
                    continue;
                };
                let varies = volatile::varies(&Object::new(template.clone(), None)).then_some(side);
                templates
                    .entry(object.id().to_string())
                    .or_default()
                    .insert(json!([template, varies]).to_string());
            }
        }
        let rolled: Vec<_> =
            templates.into_iter().filter(|(_, forms)| forms.len() > 1).map(|(id, _)| id).collect();

        let old = self.charts[0];
        let written = json!(old.object.node);
        let lost = old.installer().particular_fields().iter().filter(|it| {
            written.pointer(it).is_some_and(|value| !is_empty(value) && *value != false)
        });
        let lost: Vec<_> = lost.map(|it| it.trim_start_matches('/').replace('/', ".")).collect();
        let sources = engine::sources_of(old.object);
        let private = objects_of(self.sides[0].units).filter(|it| sources.contains(&it.id()));
        let private = private.filter(|it| {
            ["secretRef", "certSecretRef", "insecure", "verify"]
                .iter()
                .any(|key| !it.node["spec"][*key].is_null())
        });
        let private: Vec<_> = private.map(|it| it.id().to_string()).collect();

        let name = self.name();
        let all = [
            (hooks, "these hooks will run again"),
            (rolled, "the pods of these will be replaced"),
            (lost, "these fields will no longer count"),
            (private, "the new engine does not get the login or the checks of"),
        ];
        let found = all.into_iter().filter(|(names, _)| !names.is_empty());
        Ok(found
            .map(|(names, what)| Diagnostic::warning(format!("{name}: {what}: {}", listed(&names))))
            .collect())
    }
}
