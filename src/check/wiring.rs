//! Faults in how hand-written deployers are wired to each other.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};

use super::{Finding, Subject};
use crate::diagnostic::{Diagnostic, Severity};
use crate::engine;
use crate::graph::{Edge, Evidence, Graph, Status, Strength};
use crate::model::{Unit, index_by_name};
use crate::workspace::setting_for;

/// If more units than this fail to wait for the same one, that is one habit and not several slips.
const MAX_SINGLE_OMISSIONS: usize = 3;

/// Reports a unit that its engine cannot build. A missing path and a failed chart have findings of their
/// own.
pub(super) fn failed_build(_: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    match &unit.wiring {
        None => Vec::from_iter(unit.caveat.clone()),
        Some(wiring) if wiring.is_path_missing || wiring.has_failed_chart => Vec::new(),
        Some(_) => Vec::from_iter(failure(unit)),
    }
}

/// Reports a deployer whose path does not exist.
pub(super) fn missing_path(_: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let is_missing = unit.wiring.as_ref().is_some_and(|wiring| wiring.is_path_missing);
    Vec::from_iter(failure(unit).filter(|_| is_missing))
}

fn failure(unit: &Unit) -> Option<Diagnostic> {
    Some(unit.failure()?.clone().note(format!("so `{}` applies nothing", unit.name)))
}

/// Finds each `dependsOn` that names no deployer. One may be among the objects that are not known.
pub(super) fn unknown_dependencies(subject: &Subject) -> Vec<Finding> {
    let ids: BTreeSet<_> = subject.units.iter().map(|unit| &unit.deployer.id).collect();
    let is_open = subject.units.iter().any(Unit::is_unknown) || !subject.environment.is_entry();
    let mut findings = Vec::new();
    for unit in subject.units {
        for id in unit.depends_on() {
            // The bootstrap makes its own, and a variable may stand for any name.
            if ids.contains(id) || id.name == "flux-system" || id.to_string().contains("${") {
                continue;
            }
            let namesake =
                ids.iter().find(|other| (&other.kind, &other.name) == (&id.kind, &id.name));
            let fix = namesake
                .map_or("correct the name, or remove the entry".to_owned(), |other| {
                    format!("give the entry `namespace: {}`", other.namespace)
                });
            let severity = if is_open { Severity::Warning } else { Severity::Error };
            let found = Diagnostic::new(
                severity,
                format!("`{}` depends on {id}, which is not in git", unit.name),
            );
            findings.push(Finding::in_unit(
                unit,
                found.note("it waits for as long as that does not exist").fix(fix),
            ));
        }
    }
    findings
}

/// Finds each `dependsOn` that closes a cycle, and each on a parent that waits for its children.
pub(super) fn declared_cycles(subject: &Subject) -> Vec<Finding> {
    let (units, mut findings) = (subject.units, Vec::new());
    for edge in subject.graph.edges() {
        let (unit, other) = (&units[edge.unit], &units[edge.dependency]);
        let is_listed = unit.depends_on().contains(&other.deployer.id);
        let waits_back = other.wiring.iter().any(|wiring| wiring.waits_for_children);
        let cycle = if is_listed && edge.status == Status::Dropped {
            let back = subject.graph.path(edge.dependency, edge.unit).unwrap_or_default();
            let stops = back.iter().map(|edge| format!(" -> {}", units[edge.dependency].name));
            format!("{} -> {}{}", unit.name, other.name, stops.collect::<String>())
        } else if is_listed && waits_back && unit.parent() == Some(&other.name) {
            format!(
                "{0} -> {1} -> {0}, since `{1}` waits for what it applies",
                unit.name, other.name
            )
        } else {
            continue;
        };
        let found = Diagnostic::error(format!("deployers wait for each other: {cycle}"))
            .note("none of them is ever applied")
            .fix(format!(
                "remove `{}` from the `dependsOn` of `{}`",
                other.deployer.id.name, unit.name
            ));
        findings.push(Finding::in_unit(unit, found));
    }
    findings
}

/// A need of one unit's objects that the declared order does not cover.
pub(super) struct Uncovered<'a> {
    pub edge: &'a Edge,
    pub need: &'a Evidence,
}

/// Lists the required needs of hand-wired units that nothing makes their engine wait for.
pub(super) fn uncovered<'a>(units: &[Unit], graph: &'a Graph) -> Vec<Uncovered<'a>> {
    let by_name = index_by_name(units);
    let mut children = vec![Vec::new(); units.len()];
    for (at, unit) in units.iter().enumerate() {
        if let Some(&parent) = unit.parent().and_then(|name| by_name.get(name)) {
            children[parent].push(at);
        }
    }
    let mut found = Vec::new();
    for (at, unit) in units.iter().enumerate().filter(|(_, unit)| unit.wiring.is_some()) {
        let applied = LazyCell::new(|| graph.applied_before(units, at, &children));
        for edge in graph.edges_of(at) {
            if !edge.is_declared()
                && edge.status != Status::Ignored
                && let Some(need) = edge.evidence().find(|need| is_blocking(unit, need))
                && !applied.contains(&edge.dependency)
                && !is_awaited_by_release(units, unit, need, &units[edge.dependency])
            {
                found.push(Uncovered { edge, need });
            }
        }
    }
    found
}

/// Whether the unit cannot be applied until the need is met. A deployer that lacks its source or its
/// variables just tries again, and holds nothing else back. So does a release that waits for another.
fn is_blocking(unit: &Unit, need: &Evidence) -> bool {
    let Some(id) = need.object.as_ref().filter(|_| need.strength == Strength::Required) else {
        return false;
    };
    let is_for_release = need.provider.as_ref().is_some_and(|other| other.kind == id.kind);
    let retries =
        |object| engine::is_deployer(object) || engine::is_release(object) && is_for_release;
    !unit.objects.iter().any(|object| retries(object) && object.id() == *id)
}

/// Whether the object is of a release whose own `dependsOn` leads to a release of the unit `other`.
fn is_awaited_by_release(units: &[Unit], unit: &Unit, need: &Evidence, other: &Unit) -> bool {
    let holds = |release: &&Unit| release.objects.iter().any(|o| Some(o.id()) == need.object);
    let mut ahead: Vec<_> = unit.releases.iter().filter(holds).flat_map(Unit::depends_on).collect();
    let mut awaited = BTreeSet::new();
    while let Some(id) = ahead.pop() {
        if awaited.insert(id) {
            let releases = units.iter().flat_map(|unit| &unit.releases);
            ahead
                .extend(releases.filter(|each| each.deployer.id == *id).flat_map(Unit::depends_on));
        }
    }
    other.releases.iter().any(|release| awaited.contains(&release.deployer.id))
}

/// Reports each need that the declared order does not cover.
pub(super) fn missing_dependencies(subject: &Subject) -> Vec<Finding> {
    let mut findings: Vec<_> =
        subject.unwritten.iter().map(|edge| unwritten(subject, edge)).collect();
    let uncovered = uncovered(subject.units, subject.graph);
    let mut counts = vec![0; subject.units.len()];
    uncovered.iter().for_each(|it| counts[it.edge.dependency] += 1);
    for Uncovered { edge, need } in uncovered {
        let (unit, other) = (&subject.units[edge.unit], &subject.units[edge.dependency]);
        let found = Diagnostic::warning(format!(
            "`{}` needs `{}`, and does not wait for it",
            unit.name, other.name
        ))
        .at(need.location.clone())
        .note(&need.reason);
        let found = match edge.status {
            Status::Dropped => found
                .note(format!("`{}` comes after `{}`", other.name, unit.name))
                .fix("move the object to a unit that can wait"),
            _ if can_depend_on(unit, other) => found.fix(format!(
                "add `{}` to its `dependsOn`, as `check --fix` does",
                other.deployer.id.name
            )),
            _ => found.fix(
                "give it a later sync wave or have its parent wait, or leave it to the engine's retries and ignore this finding",
            ),
        };
        let cause = (counts[edge.dependency] > MAX_SINGLE_OMISSIONS).then(|| other.name.clone());
        findings.push(Finding {
            object: need.object.clone(),
            cause,
            ..Finding::in_unit(unit, found)
        });
    }
    findings
}

/// Reports an edge of a generated environment that `generate` does not write.
fn unwritten(subject: &Subject, edge: &Edge) -> Finding {
    let (unit, other) = (&subject.units[edge.unit], &subject.units[edge.dependency]);
    let message = format!("`{}` needs `{}`, but does not wait for it", unit.name, other.name);
    let found =
        Diagnostic::warning(message).at(edge.cause.location.clone()).note(&edge.cause.reason);
    let setting = setting_for(subject.environment, edge);
    let fix = format!("{setting}, or list `{}` in the unit's `dependsOn`", other.name);
    Finding { object: edge.cause.object.clone(), ..Finding::in_unit(unit, found.fix(fix)) }
}

/// Whether a `dependsOn` can join the two. Only a Kustomization has one, for others on its cluster.
pub(super) fn can_depend_on(unit: &Unit, other: &Unit) -> bool {
    let [own, theirs] = [unit, other].map(|unit| &unit.deployer.id);
    own.kind == "Kustomization" && (&own.kind, &own.cluster) == (&theirs.kind, &theirs.cluster)
}

/// Finds each object that two units apply to one cluster.
pub(super) fn two_owners(subject: &Subject) -> Vec<Finding> {
    let (mut owners, mut findings) = (HashMap::new(), Vec::new());
    for unit in subject.units {
        // Helm skips a CRD that exists, and makes each hook anew.
        let owned = unit.with_expansions().filter(|o| o.chart.is_none() || !o.is_outside_release());
        for object in owned.filter(|object| !object.name().is_empty()) {
            let id = subject.id(object);
            let first: &Unit = owners.entry((unit.cluster(), id.clone())).or_insert(unit);
            if first.name != unit.name && !id.to_string().contains("${") {
                let found = Diagnostic::warning(format!(
                    "both `{}` and `{}` apply {id}",
                    first.name, unit.name
                ))
                .note("each takes it from the other, and dropping it from one can delete it")
                .fix("keep it in one of them, and give it a keep mark before you drop the other");
                let pair = format!("{} {}", first.name, unit.name);
                findings.push(subject.finding(unit, object, found).caused_by(pair));
            }
        }
    }
    findings
}
