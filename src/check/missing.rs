//! What objects require, no unit provides, and `provided` does not list.

use super::{Finding, Subject};
use crate::config::Platform;
use crate::diagnostic::{Diagnostic, Severity};
use crate::graph::{Outside, Strength, Target, User, installs_unknown, is_subscription};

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

/// Reports, as one, all that is missing only because the environment does not name its platform.
pub(super) fn platform(subject: &Subject) -> Vec<Finding> {
    let Some(platform) = guessed_platform(subject) else { return Vec::new() };
    let (severity, fix) = match subject.environment.is_configured() {
        true => (Severity::Warning, format!("set the environment's `platform: {platform}`")),
        false => (Severity::Note, format!("pass `--platform {platform}`")),
    };
    let mut own =
        undeclared(subject).filter(|it| Platform::told_by(place_of(&it.target)) == Some(platform));
    let first = own.next().and_then(|outside| outside.users.first());
    let found = first.map(|user| {
        let found = Diagnostic::new(
            severity,
            format!("the environment needs what comes with `{platform}`"),
        );
        found.at(user.evidence.location.clone()).note(&user.evidence.reason).fix(fix).into()
    });
    Vec::from_iter(found)
}

fn guessed_platform(subject: &Subject) -> Option<Platform> {
    let mut told = undeclared(subject).filter_map(|it| Platform::told_by(place_of(&it.target)));
    told.next().filter(|_| subject.environment.settings.platform.is_none())
}

/// Returns a kind's API group, a Namespace's name, or another object's namespace.
fn place_of(target: &Target) -> &str {
    match target {
        Target::Kind { group, .. } => group,
        Target::Object(id) if id.kind == "Namespace" => &id.name,
        Target::Object(id) => &id.namespace,
    }
}

fn undeclared<'a>(subject: &Subject<'a>) -> impl Iterator<Item = &'a Outside> {
    subject.graph.outside().iter().filter(|outside| !outside.declared)
}

/// Reports the targets that `declaration` picks. It also says how to declare each.
fn missing(subject: &Subject, declaration: fn(&Target) -> Option<String>) -> Vec<Finding> {
    let is_wired = subject.units.iter().any(|unit| unit.wiring.is_some());
    let is_open = subject.units.iter().any(|unit| unit.wiring.is_some() && unit.is_unknown());
    let has_unknown_chart = subject.has_unknown_release();
    let installers: Vec<_> = subject.objects().filter(|it| installs_unknown(it)).collect();
    let has_operators = !installers.is_empty() || subject.objects().any(is_subscription);
    let platform = subject.environment.settings.platform.or_else(|| guessed_platform(subject));
    let missing = undeclared(subject).filter(|outside| {
        // What is not known may provide anything, though a chart seldom holds a Namespace.
        let may_be_hidden = match &outside.target {
            Target::Object(id) if is_wired && id.to_string().contains("${") => true,
            Target::Object(id) if id.kind == "Namespace" => is_open,
            // `unknown-dependency` reports that.
            Target::Object(id) if id.kind == "Kustomization" => is_wired,
            Target::Kind { group, .. } if installers.iter().any(|it| it.group() != group) => true,
            target => is_open || has_unknown_chart && !is_for_flux_itself(target),
        };
        let comes_with_platform = platform.is_some_and(|platform| match &outside.target {
            Target::Object(id) if id.kind != "Namespace" => {
                platform.makes(&id.kind, &id.namespace, &id.name)
            }
            target => platform.has(place_of(target)),
        });
        !may_be_hidden && !comes_with_platform && !comes_with_engine(subject, &outside.target)
    });
    let findings =
        missing.filter_map(|it| finding(subject, it, &declaration(&it.target)?, has_operators));
    findings.collect()
}

/// Reports one target. With `has_operators`, one that git does not show may make it.
fn finding(
    subject: &Subject,
    outside: &Outside,
    entry: &str,
    has_operators: bool,
) -> Option<Finding> {
    let target = &outside.target;
    let mut users = outside.users.iter().filter(|user| {
        user.evidence.strength <= Strength::Eventual
            && !may_be_made_at_run_time(subject, user, target)
    });
    let first = users.next()?;
    let more = match users.count() {
        0 => String::new(),
        count => format!(" (and {count} more)"),
    };
    let user_group = first.evidence.object.as_ref().map(|id| id.group.as_str());
    let may_be_in_chart = subject.has_unknown_release()
        && !is_for_flux_itself(target)
        && !user_group.is_some_and(is_flux_group);
    let has_schema =
        matches!(target, Target::Kind { group, kind } if subject.schemas.defines(group, kind));
    // On a first try with `--stack` there was nowhere to declare anything.
    let is_open =
        !subject.environment.is_configured() || may_be_in_chart || has_operators || has_schema;
    let unit = &subject.units[first.unit];
    let severity = if is_open { Severity::Warning } else { subject.severity_on_new_cluster(unit) };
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
    // One declaration mends all the kinds of a group.
    Some(Finding { object, ..Finding::in_unit(unit, diagnostic) }.caused_by(entry))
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
