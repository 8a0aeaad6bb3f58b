//! Finds what would fail or mislead on the cluster. One file per rule, and no I/O but through the
//! tree that it is handed.

mod api;
mod chart;
mod claim;
mod command;
mod depends_on;
mod earlier;
mod fields;
mod fix;
mod hooks;
mod lifecycle;
mod missing;
mod name;
mod namespace;
mod place;
mod report;
mod schemas;
mod secret;
mod sources;
mod undeployed;
mod variable;
mod wiring;
mod workloads;

pub use command::{Checked, run};
pub use fix::{Fixes, fixes};
pub use report::{Report, Reported};

use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::config::Environment;
use crate::diagnostic::Diagnostic;
use crate::engine::rule::{Rule, Subject};
use crate::model::Finding;

/// Each finding's id and its shared rule. An engine's own rule of that id takes its place, and some
/// ids have no other. The ids are a promise: configurations hold them, and docs/reference/findings.md has each.
const RULES: &[(&str, Option<Rule>)] = &[
    ("invalid-name", Some(Rule::PerObject(name::invalid))),
    ("invalid-field", Some(Rule::Once(fields::invalid))),
    ("leftover-variable", Some(Rule::PerObject(variable::leftover))),
    ("no-namespace", Some(Rule::Once(namespace::absent))),
    ("unserved-api", Some(Rule::Once(api::unserved))),
    ("invalid-secret", Some(Rule::PerObject(secret::invalid))),
    ("expiring-job", Some(Rule::Once(workloads::expiring_jobs))),
    ("autoscaled-replicas", Some(Rule::Once(workloads::fought_replicas))),
    ("unknown-platform", Some(Rule::Once(missing::platform))),
    ("missing-namespace", Some(Rule::Once(missing::namespaces))),
    ("missing-kind", Some(Rule::Once(missing::kinds))),
    ("missing-object", Some(Rule::Once(missing::objects))),
    ("unmatched-patch", Some(Rule::Once(sources::unmatched_patches))),
    ("unmatched-image", Some(Rule::Once(sources::unmatched_images))),
    ("moving-ref", Some(Rule::PerUnit(sources::moving_refs))),
    ("ignored-file", Some(Rule::PerUnit(sources::ignored_files))),
    ("stack-difference", Some(Rule::Once(|subject| unowned(subject.differences.to_vec())))),
    ("engine-build", Some(Rule::PerUnit(wiring::failed_build))),
    ("dropped-edge", Some(Rule::Once(|subject| unowned(subject.graph.notices())))),
    ("claim-before-consumer", Some(Rule::Once(claim::before_consumer))),
    ("helm-chart", None),
    ("kustomize-plugin", Some(Rule::PerUnit(sources::plugin))),
    ("helm-hook", Some(Rule::PerObject(hooks::helm))),
    ("argo-hook", Some(Rule::PerObject(hooks::argo))),
    ("argo-load-restrictor", None),
    ("argo-excluded-kind", None),
    ("argo-symlink", None),
    ("argo-revision", None),
    ("argo-default-project", None),
    ("flux-pod-account", None),
    ("chart-failure", Some(Rule::PerUnit(chart::failures))),
    ("chart-values", Some(Rule::PerUnit(chart::remarks))),
    ("chart-schema", Some(Rule::Once(chart::unvalidated))),
    ("volatile-field", Some(Rule::PerUnit(chart::volatile_fields))),
    ("flux-symlink", None),
    ("flux-excluded-file", None),
    ("flux-submodule", None),
    ("flux-credentials", None),
    ("flux-substitution", None),
    ("flux-variables", None),
    ("undecrypted-sops", Some(Rule::PerObject(secret::undecrypted))),
    ("unit-revision", Some(Rule::PerUnit(lifecycle::own_revision))),
    ("inexact-lifecycle", Some(Rule::PerUnit(lifecycle::inexact))),
    ("missing-path", Some(Rule::PerUnit(wiring::missing_path))),
    ("unknown-objects", Some(Rule::Once(|subject| unowned(subject.unknown.to_vec())))),
    ("unknown-dependency", Some(Rule::Once(wiring::unknown_dependencies))),
    ("declared-cycle", Some(Rule::Once(wiring::declared_cycles))),
    ("missing-dependency", Some(Rule::Once(wiring::missing_dependencies))),
    ("two-owners", Some(Rule::Once(wiring::two_owners))),
    ("undeployed-app", Some(Rule::Once(undeployed::apps))),
    ("unprotected", Some(Rule::PerUnit(|_, unit| Vec::from_iter(unit.unprotected.clone())))),
    ("unused-accept-loss", Some(Rule::Once(lifecycle::unused_acceptances))),
];

fn unowned(diagnostics: Vec<Diagnostic>) -> Vec<Finding> {
    diagnostics.into_iter().map(Finding::from).collect()
}

/// Runs every rule, and returns each finding with its id. Where hand-written deployers mix the
/// engines, each unit is judged by the rules of its own.
#[tracing::instrument(skip_all)]
fn findings(subject: &Subject) -> Vec<(&'static str, Finding)> {
    let own = subject.environment.engine;
    let foreign = subject.units.iter().filter(|unit| unit.deployer.engine.family() != own.family());
    let foreign: BTreeMap<_, _> = foreign.map(|unit| (&unit.name, unit.deployer.engine)).collect();
    let is_foreign =
        |finding: &Finding| finding.unit.as_ref().is_some_and(|unit| foreign.contains_key(unit));
    let mut findings = run_rules(subject);
    if let Some(&engine) = foreign.values().next() {
        findings.retain(|(_, finding)| !is_foreign(finding));
        let environment = &Environment { engine, ..subject.environment.clone() };
        let others = run_rules(&Subject { environment, ..*subject });
        findings.extend(others.into_iter().filter(|(_, finding)| is_foreign(finding)));
    }
    findings
}

fn run_rules(subject: &Subject) -> Vec<(&'static str, Finding)> {
    let findings = RULES.par_iter().flat_map_iter(|(id, shared)| {
        let own = subject.engine().rules().iter().find(|(own, _)| own == id);
        let rule = own.map(|(_, rule)| rule).or(shared.as_ref());
        rule.into_iter().flat_map(|rule| subject.run(rule)).map(|finding| (*id, finding))
    });
    findings.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_docs_have_an_entry_for_each_finding_and_no_other() {
        let docs = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/findings.md");
        let docs = std::fs::read_to_string(docs).unwrap();
        let entries: Vec<_> = docs.lines().filter_map(|line| line.strip_prefix("### ")).collect();
        assert_eq!(entries, super::RULES.iter().map(|(id, _)| *id).collect::<Vec<_>>());
    }
}
