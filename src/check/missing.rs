//! What objects require, no unit provides, and `provided` does not list.

use super::{Finding, Subject};
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Severity};
use crate::graph::{Outside, Strength, Target};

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

/// `declaration` picks the targets to report, and says how to declare each.
fn missing(subject: &Subject, declaration: fn(&Target) -> Option<String>) -> Vec<Finding> {
    // On a first try with `--stack` there was nowhere to declare anything.
    let is_configured = subject.environment.location.is_some();
    let finding = |outside: &Outside| {
        let target = &outside.target;
        let entry = declaration(target)?;
        let mut users = outside.users.iter().filter(|u| u.evidence.strength == Strength::Required);
        let first = users.next()?;
        let more = match users.count() {
            0 => String::new(),
            count => format!(" (and {count} more)"),
        };
        let severity = if is_configured { Severity::Error } else { Severity::Warning };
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
    };
    let outside = subject.graph.outside().iter();
    outside
        .filter(|it| !it.declared && !comes_with_engine(subject, &it.target))
        .filter_map(finding)
        .collect()
}

fn comes_with_engine(subject: &Subject, target: &Target) -> bool {
    let settings = &subject.environment.settings;
    let is_local = !subject.environment.deploys_remotely();
    let on_flux_cluster = is_local && subject.engine() == EngineKind::Flux;
    let on_argo_cluster = is_local && subject.engine().is_argo();
    match target {
        Target::Kind { group, kind } => {
            let is_argo_cd = group == "argoproj.io" && kind.starts_with("App");
            (on_flux_cluster && group.ends_with(".toolkit.fluxcd.io"))
                || (on_argo_cluster && is_argo_cd)
        }
        Target::Object(id) if id.kind == "Namespace" => {
            is_local && subject.environment.engine_namespace() == Some(&id.name)
        }
        Target::Object(id) => {
            let source = settings.flux.source.as_deref().unwrap_or(subject.environment.root_name());
            on_flux_cluster
                && id.kind == "GitRepository"
                && id.namespace == settings.flux.namespace
                && (id.name == source || id.name == "flux-system")
        }
    }
}
