//! Proves that another engine deploys what the present one does, and says what stands in the way.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::neighbours;
use super::releases::{self, Moved};
use crate::config::{EngineKind, Environment, Protect};
use crate::diagnostic::{Diagnostic, Result, Severity, listed};
use crate::engine::rule::Subject;
use crate::engine::{self, Facts};
use crate::k8s::json::{combine, is_empty};
use crate::k8s::kinds::is_crd;
use crate::k8s::{Kinds, Object, ObjectId, sops};
use crate::lock::LockedEnvironment;
use crate::lock::charts::ChartMoves;
use crate::model::{Event, Fate, SyncPolicy, Unit, index_by_name, objects_of};
use crate::safety::proof;
use crate::tree::RepoPath;
use crate::workspace::{Resolved, Workspace};

const USE_SETTINGS: &str = "move the edits in `flux:`, `argo:` or `set` to the settings that every engine has, such as \
    `patches`, `variables`, `targetNamespace` or `defaultNamespace`; or list the object under `acceptDifferences`";

/// What the proof comes to.
#[derive(Default)]
pub struct Proven {
    /// An error for each thing that blocks the switch, and a warning for each that will change.
    pub findings: Vec<Diagnostic>,
    pub charts: ChartMoves,
}

/// One unit under both engines.
#[derive(Clone, Copy)]
struct Pair<'a> {
    workspace: &'a Workspace,
    environment: &'a Environment,
    kinds: &'a Kinds,
    /// The objects that the proof of the charts speaks for.
    covered: &'a BTreeSet<ObjectId>,
    was: &'a Unit,
    is: &'a Unit,
}

/// Compares the `resolved` units with those under the engine of the lock's `entry`.
pub fn prove(
    workspace: &Workspace,
    entry: &LockedEnvironment,
    resolved: &Resolved,
) -> Result<Proven> {
    let Resolved { environment, units, kinds, .. } = resolved;
    let from = LockedEnvironment { handover: entry.handover.clone(), ..entry.in_force().clone() };
    let (old, by_name) = (workspace.outgoing(environment, &from)?, index_by_name(units));
    let Moved { moves, covered, findings: mut found } =
        releases::prove(workspace, &from, &old, resolved)?;
    let mut changes: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for was in &old {
        let Some(is) = by_name.get(was.name.as_str()).map(|&at| &units[at]) else { continue };
        let pair = Pair { workspace, environment, kinds, covered: &covered, was, is };
        if is.uncarried.is_none() {
            let blocker = pair.unit_blocker().map(|error| error.at(is.location.clone()));
            found.extend(blocker.map_or_else(|| pair.object_blockers(), |error| vec![error]));
        }
        for change in pair.changes_of_behaviour() {
            changes.entry(change).or_default().push(&was.name);
        }
    }
    for (change, names) in changes {
        found.push(Diagnostic::warning(change).note(format!("this holds for {}", listed(&names))));
    }
    found.extend(unreadable_files(workspace, resolved, from.engine));
    found.extend(neighbours::when_left(workspace, environment, from.engine)?);
    found.extend(still_needed(resolved, from.engine));
    Ok(Proven { findings: found, charts: moves })
}

/// Lists the files that the units need, and that the new engine would not get from git.
fn unreadable_files(
    workspace: &Workspace,
    resolved: &Resolved,
    old: EngineKind,
) -> Vec<Diagnostic> {
    let Resolved { environment, units, kinds, graph, .. } = resolved;
    let subject = Subject {
        config: &workspace.config,
        environment,
        tree: &**workspace.tree(),
        context: workspace.context(environment, None),
        schemas: &Kinds::default(),
        generated: &[],
        units,
        kinds,
        graph,
        unmatched: &[],
        differences: &[],
        unknown: &[],
        unwritten: &[],
    };
    let (new, silenced) = (subject.engine(), &workspace.config.settings.check.ignore);
    let rules = new.rules().iter().filter(|(id, _)| {
        old != environment.engine
            && new.facts().unreadable_files.contains(id)
            && silenced.iter().all(|entry| entry.id != *id)
    });
    rules.flat_map(|(_, rule)| subject.run(rule)).map(|finding| finding.diagnostic).collect()
}

/// Warns of the objects that only the old engine acts on.
fn still_needed(resolved: &Resolved, old: EngineKind) -> Option<Diagnostic> {
    let environment = &resolved.environment;
    let controller =
        engine::of(old).controller().filter(|_| old.family() != environment.engine.family())?;
    let own = objects_of(&resolved.units)
        .filter(|it| controller.is_deployer(it) || controller.is_release(it));
    let names: Vec<_> = own.map(|object| object.id().to_string()).collect();
    let warning =
        Diagnostic::warning(format!("`{old}` has to keep running for {}", listed(&names)));
    let is_native = environment.native_charts().is_some();
    (!names.is_empty()).then(|| {
        if is_native {
            warning
        } else {
            warning.fix("`--charts native` hands Helm releases over too")
        }
    })
}

impl Pair<'_> {
    fn engines(&self) -> [EngineKind; 2] {
        [self.was.deployer.engine, self.environment.engine]
    }

    fn facts(&self) -> [&'static Facts; 2] {
        self.engines().map(|kind| engine::of(kind).facts())
    }

    /// Finds a reason why the two cannot be compared, or why the new engine cannot have the unit at all.
    fn unit_blocker(&self) -> Option<Diagnostic> {
        let (Self { was, is, environment, .. }, [old, new]) = (*self, self.engines());
        let name = &is.name;
        let opaque = [was, is].into_iter().find_map(|unit| unit.deployer.source.opaque.as_ref());
        let needs_plugins = !is.inputs.helm_charts.is_empty() || is.inputs.plugin.is_some();
        let (message, fix) = if let Some(reason) = opaque {
            (
                format!("what `{name}` deploys is not known: it has {reason}"),
                "move what that does into the app's kustomization, or name a plugin that only runs \
                 kustomize under `plugins`".to_owned(),
            )
        } else if let Some(failure) = is.failure().or(was.failure()) {
            return Some(failure.clone());
        } else if let Some(file) = self.lost_override() {
            (
                format!(
                    "only one of `{old}` and `{new}` reads `{file}`, which changes the unit `{name}`"
                ),
                "move what it sets into the unit's settings or its kustomization, and delete it"
                    .to_owned(),
            )
        } else if needs_plugins
            && environment.builds_kustomizations()
            && new.reads_git()
            && !is.is_rendered
            && !self.facts()[1].runs_plugins
        {
            (
                format!(
                    "`{new}` cannot build the `helmCharts` or the plugins of the unit `{name}`"
                ),
                "set `source: rendered` for the environment".to_owned(),
            )
        } else if was.deployer.policy.is_suspended
            && new.reads_git()
            && !is.deployer.policy.is_suspended
        {
            (
                format!(
                    "`{name}` does not sync by itself, so the cluster may not have what git has"
                ),
                "turn its syncing on and see that live: the new engine would sync at once"
                    .to_owned(),
            )
        } else {
            return self.other_cluster();
        };
        Some(Diagnostic::error(message).fix(fix))
    }

    /// Finds a file that only one of the engines lays over the build.
    fn lost_override(&self) -> Option<RepoPath> {
        let [old, new] = [self.was, self.is].map(|unit| {
            let files = engine::of(unit.deployer.engine).override_files(&unit.deployer).into_iter();
            files.filter(|file| self.workspace.tree().item(file).is_some()).collect::<BTreeSet<_>>()
        });
        old.symmetric_difference(&new).next().cloned()
    }

    /// Fails unless both engines deploy to the same cluster. Any engine but a controller is pointed at
    /// its cluster by whoever runs it.
    fn other_cluster(&self) -> Option<Diagnostic> {
        let (environment, [old, new]) = (self.environment, self.engines());
        let [was, is] = [self.was, self.is].map(|unit| {
            let runs_on = environment.settings.placement(unit.deployer.engine).runs_on;
            let word =
                unit.deployer.destination.clusters.first().map(String::as_str).or(runs_on)?;
            Some(environment.known_cluster(word).map_or(word, |known| &known.name))
        });
        // Each engine has its own word for a cluster, and only `clusters` can tell that two are one.
        let are_both_given = old.family() != new.family()
            && [old, new].iter().all(|engine| environment.clusters(*engine).len() == 1)
            && [was, is]
                .iter()
                .all(|word| word.is_some_and(|it| environment.known_cluster(it).is_none()));
        if was == is
            || are_both_given
            || !old.reads_git()
            || !new.reads_git()
            || self.was.deployer.is_fleet()
        {
            return None;
        }
        let [from, to] = [was, is]
            .map(|it| it.map_or("the engine's own cluster".into(), |it| format!("`{it}`")));
        let (name, remote) = (&self.is.name, was.or(is).unwrap_or_default());
        let local = if was.is_none() { old } else { new }.family();
        Some(
            Diagnostic::error(format!("`{name}` is deployed to {from}, and `{new}` would deploy it to {to}")).fix(format!(
                "name that cluster for both engines, with `flux.kubeConfigSecret` and `argo.destination` or the unit's `cluster`; \
                 or set `{local}.runsOn: {remote}` if that engine runs there"
            )),
        )
    }

    /// Lists the objects that the new engine would get, or treat, in another way.
    fn object_blockers(&self) -> Vec<Diagnostic> {
        let (environment, name) = (self.environment, &self.is.name);
        let mut errors = Vec::new();
        for object in self.is.objects.iter().filter(|object| {
            object.chart.is_none() || !self.covered.contains(&self.kinds.id(object))
        }) {
            if !environment.accepts_difference(&self.kinds.id(object), "") {
                errors
                    .extend(self.mistreatment(object).map(|error| error.at(object.origin.clone())));
            }
        }
        let [was, is] = [self.was, self.is].map(|unit| self.unmarked(&unit.objects));
        let mut differences = proof::unaccepted(proof::compare(&was, &is, self.kinds), environment);
        differences.retain(|difference| !self.covered.contains(&difference.id));
        errors.extend(
            differences.iter().map(|difference| difference.diagnostic(name).fix(USE_SETTINGS)),
        );
        errors
    }

    /// Says why an object would not come to the same under the new engine, whatever its manifest.
    fn mistreatment(&self, object: &Object) -> Option<Diagnostic> {
        let ([old, new], [had, has]) = (self.engines(), self.facts());
        let [was, is] = [self.was, self.is].map(|unit| &unit.deployer.source.edits);
        let what = format!("{} in the unit `{}`", self.kinds.id(object), self.is.name);
        let is_hook =
            object.is_helm_hook() || object.annotation("argocd.argoproj.io/hook").is_some();
        let has_variable = || json!(object.node).to_string().contains("${");
        let is_carried = self.environment.unit(&self.is.name).has_variables();
        let (message, fix) = if was.decrypts && !is.decrypts && sops::is_encrypted(object) {
            (
                format!("{what} is encrypted with SOPS, which `{new}` does not decrypt"),
                "first move it to an operator that works under any engine, such as Sealed Secrets",
            )
        } else if is_hook && had.runs_hooks != has.runs_hooks && old.reads_git() && new.reads_git()
        {
            (
                format!("{what} is a hook to only one of `{old}` and `{new}`"),
                "drop its hook annotation, or list it under `acceptDifferences` if it may run again",
            )
        } else if self.is_skipped_by_one(object) {
            (
                format!(
                    "{what} has a mark against updates that only one of `{old}` and `{new}` heeds"
                ),
                "move it to a unit with `lifecycle: once`, or list it under `acceptDifferences` if \
                 git has what should be live",
            )
        } else if was.substitution.is_some() != is.substitution.is_some()
            && !is_carried
            && has_variable()
        {
            (
                format!(
                    "{what} holds a `${{...}}`, which only one of `{old}` and `{new}` replaces"
                ),
                "move `flux.substitute`, `flux.substituteFrom` or `postBuild` to `variables` and `variablesFrom`",
            )
        } else if has.without_namespace.0 == Severity::Error
            && object.namespace().is_empty()
            && self.kinds.is_namespaced(object) == Some(true)
        {
            (
                format!("{what} has no namespace, and `{new}` has no default"),
                "set the unit's `defaultNamespace` to the one that it is in",
            )
        } else {
            return None;
        };
        Some(Diagnostic::error(message).fix(fix))
    }

    /// Whether one controller leaves the live object alone, and the other would overwrite it.
    fn is_skipped_by_one(&self, object: &Object) -> bool {
        let [old, new] = self.engines().map(|kind| engine::of(kind).controller());
        !self.is.is_once()
            && old.zip(new).is_some_and(|(old, new)| old.skips(object) != new.skips(object))
    }

    /// Copies objects without the marks of `protect`, which each engine spells in its own way.
    fn unmarked(&self, objects: &[Object]) -> Vec<Object> {
        let mut objects = objects.to_vec();
        for object in
            objects.iter_mut().filter(|_| self.environment.settings.protect == Protect::Data)
        {
            let marks = self.engines().map(|kind| engine::of(kind).keep_marks(object)).concat();
            let annotations =
                object.metadata_mut().and_then(|it| it.get_mut("annotations")?.as_map_mut());
            if let Some(annotations) = annotations {
                annotations.0.retain(|entry| marks.iter().all(|(key, _)| entry.key != *key));
            }
        }
        objects
    }

    /// Lists what the unit does under the old engine and will not under the new, beyond its objects.
    fn changes_of_behaviour(&self) -> Vec<String> {
        let (environment, [old, new]) = (self.environment, self.engines());
        let mut changes = Vec::new();
        for shortfall in engine::shortfalls(environment, self.is) {
            changes.push(format!(
                "`{new}` cannot fully honour `{}`: {}",
                shortfall.key, shortfall.behaviour
            ));
        }
        if let Some(controller) =
            engine::of(old).controller().filter(|_| old.family() != new.family())
        {
            let [mut set, own] =
                environment.patches_for(old, &self.is.settings).map(|patch| patch.0.clone());
            combine(&mut set, own);
            let set = json!(set);
            for pointer in controller.particular_fields() {
                if set.pointer(pointer).is_some_and(|value| !is_empty(value)) {
                    let field = pointer.trim_start_matches('/').replace('/', ".");
                    changes.push(format!(
                        "`{new}` does not get the `{field}` that `set` gives `{old}`"
                    ));
                }
            }
        }
        let is_kept = |unit: &Unit, object| {
            let policy = SyncPolicy::pruning();
            let fate =
                engine::of(unit.deployer.engine).fate(&policy, object, Event::DeployerRemoved);
            matches!(fate, Fate::Kept(_))
        };
        let are_controllers = new.reads_git() && old.reads_git();
        let objects = self.is.objects.iter().filter(|it| are_controllers && !is_crd(it));
        let unkept = objects.filter(|it| is_kept(self.was, it) && !is_kept(self.is, it));
        for is_data in BTreeSet::from_iter(unkept.map(|it| environment.kinds.of(it).is_data())) {
            let what = if is_data { "data: set `protect: data`" } else { "objects: add its own" };
            changes
                .push(format!("`{new}` does not read the marks with which `{old}` keeps {what}"));
        }
        if self.is.is_rendered
            && !self.was.is_rendered
            && self.is.objects.iter().any(|object| object.is("", "Secret"))
        {
            changes.push(format!("`{new}` gets the unit as YAML in git, with its Secrets"));
        }
        changes
    }
}
