//! What objects require, no unit provides, and `provided` does not list.

use super::{Finding, Subject};
use crate::diagnostic::{Diagnostic, Severity};
use crate::graph::{Outside, Strength, Target, User};

/// They describe the machines and the cloud, so they seldom come from a stack.
const PLATFORM_KINDS: [&str; 3] = ["StorageClass", "PersistentVolume", "RuntimeClass"];

pub(super) fn namespaces(subject: &Subject) -> Vec<Finding> {
    missing(subject, |target| match target {
        Target::Object(id) if id.kind == "Namespace" => Some(format!("namespaces: [{}]", id.name)),
        _ => None,
    })
}

pub(super) fn kinds(subject: &Subject) -> Vec<Finding> {
    missing(subject, |target| match target {
        Target::Kind { group, .. } => Some(format!("apiGroups: [{group}]")),
        Target::Object(_) => None,
    })
}

pub(super) fn objects(subject: &Subject) -> Vec<Finding> {
    missing(subject, |target| match target {
        Target::Object(id) if id.kind != "Namespace" && !PLATFORM_KINDS.contains(&&*id.kind) => {
            Some(format!("objects: [{id}]"))
        }
        _ => None,
    })
}

/// Reports the targets that `declaration` picks. It also says how to declare each.
fn missing(subject: &Subject, declaration: fn(&Target) -> Option<String>) -> Vec<Finding> {
    let undeclared = subject.graph.outside().iter().filter(|outside| !outside.declared);
    let is_wired = subject.units.iter().any(|unit| unit.wiring.is_some());
    let is_open = subject.units.iter().any(|unit| unit.wiring.is_some() && unit.is_unknown());
    let has_unknown_chart = subject.has_unknown_release();
    let missing = undeclared.filter(|outside| {
        // What is not known may provide anything, though a chart seldom holds a Namespace.
        let may_be_hidden = match &outside.target {
            Target::Object(id) if is_wired && id.to_string().contains("${") => true,
            Target::Object(id) if id.kind == "Namespace" => is_open,
            // `unknown-dependency` reports that.
            Target::Object(id) if id.kind == "Kustomization" => is_wired,
            target => is_open || has_unknown_chart && !is_for_flux_itself(target),
        };
        !may_be_hidden && !comes_with_engine(subject, &outside.target)
    });
    missing
        .filter_map(|outside| finding(subject, outside, &declaration(&outside.target)?))
        .collect()
}

fn finding(subject: &Subject, outside: &Outside, entry: &str) -> Option<Finding> {
    let target = &outside.target;
    let mut users = outside.users.iter().filter(|user| {
        user.evidence.strength == Strength::Required
            && !may_be_made_at_run_time(subject, user, target)
    });
    let first = users.next()?;
    let more = match users.count() {
        0 => String::new(),
        count => format!(" (and {count} more)"),
    };
    // On a first try with `--stack` there was nowhere to declare anything.
    // A cluster that is wired by hand was also set up by hand.
    let user_group = first.evidence.object.as_ref().map(|id| id.group.as_str());
    let may_be_in_chart = subject.has_unknown_release()
        && !is_for_flux_itself(target)
        && !user_group.is_some_and(is_flux_group);
    let is_closed = subject.environment.is_configured()
        && subject.units[first.unit].wiring.is_none()
        && subject.environment.adopted_engines().next().is_none()
        && !may_be_in_chart;
    let severity = if is_closed { Severity::Error } else { Severity::Warning };
    let diagnostic = Diagnostic::new(severity, format!("nothing provides {target}"))
        .at(first.evidence.location.clone())
        .note(format!("{}{more}", first.evidence.reason))
        .fix(format!(
            "add it to the stack, or write `{{{entry}}}` under the environment's `provided` \
                 or under the `provides` of the unit that creates it"
        ));
    let object = match target {
        Target::Object(id) => Some(id.clone()),
        Target::Kind { .. } => first.evidence.object.clone(),
    };
    Some(Finding { object, ..Finding::in_unit(&subject.units[first.unit], diagnostic) })
}

/// Whether it is one of Flux's own kinds or sources, which a release needs before it has a chart.
fn is_for_flux_itself(target: &Target) -> bool {
    match target {
        Target::Kind { group, .. } => is_flux_group(group),
        Target::Object(id) => id.group.starts_with("source.") && is_flux_group(&id.group),
    }
}

fn is_flux_group(group: &str) -> bool {
    group.ends_with(".toolkit.fluxcd.io")
}

/// Whether a chart needs an object that it has named itself. Its own hook or operator then makes
/// that. A name that the user has given it is the user's to provide.
fn may_be_made_at_run_time(subject: &Subject, user: &User, target: &Target) -> bool {
    let Target::Object(id) = target else { return false };
    let mut objects = subject.units[user.unit].with_expansions();
    let object = objects.find(|object| Some(subject.id(object)) == user.evidence.object);
    let chart = object.and_then(|object| object.chart.as_ref());
    id.kind != "Namespace"
        && chart.is_some_and(|chart| !chart.given_words.contains(id.name.as_str()))
}

fn comes_with_engine(subject: &Subject, target: &Target) -> bool {
    let environment = subject.environment;
    let is_its_namespace = matches!(target, Target::Object(id)
        if id.kind == "Namespace" && environment.engine_namespace() == Some(&id.name));
    !environment.deploys_remotely()
        && (is_its_namespace || subject.engine().provides(environment, target))
}
