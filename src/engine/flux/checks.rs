//! Flux's own rules for `check`, besides those on its artifact and on substitution.

use std::collections::HashMap;

use serde_json::json;

use super::write;
use crate::diagnostic::Diagnostic;
use crate::engine::rule::{self, Subject};
use crate::git::submodules;
use crate::k8s::Object;
use crate::model::{Finding, Origin, Unit};
use crate::yaml::Node;

/// Flux builds with kustomize's plugins off (pkg kustomize/kustomize_generator.go, `Build`).
pub fn helm_charts(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let found = Diagnostic::error("Flux cannot build `helmCharts`")
        .fix("use a HelmRelease, or set `source: rendered` for the environment");
    rule::helm_charts(subject, unit, &found)
}

/// Returns the `spec` of the unit's GitRepository, as git has it or as far as `set` gives it. Returns
/// `None` for one that is made outside git.
pub fn source_spec(subject: &Subject, unit: &Unit) -> Option<Node> {
    let (settings, name) =
        (&subject.environment.settings.flux, unit.deployer.source.object.as_ref());
    if unit.wiring.is_none() && name != settings.source.as_ref() {
        return Some(Node::from(&json!(settings.set.git_repository.get("spec"))));
    }
    let written =
        subject.objects().find(|it| is_git_source(it) && name.is_some_and(|n| n == it.name()));
    written.map(|source| source.node["spec"].clone())
}

fn is_git_source(object: &Object) -> bool {
    object.is("source.toolkit.fluxcd.io", "GitRepository")
}

/// Finds the units that read a submodule, which Flux fetches only if it is told to (source-controller
/// api/v1/gitrepository_types.go).
pub fn unfetched_submodules(subject: &Subject) -> Vec<Finding> {
    let (submodules, mut findings) = (submodules(subject.tree), Vec::new());
    for unit in subject.units.iter().filter(|unit| subject.is_built_by_engine(unit)) {
        let mut read = submodules.iter();
        let Some(folder) = read.find(|it| unit.inputs.files.iter().any(|file| file.is_within(it)))
        else {
            continue;
        };
        let found = match source_spec(subject, unit) {
            Some(spec) if spec["recurseSubmodules"].is_true() => continue,
            Some(_) => Diagnostic::error(format!("Flux does not fetch the submodule `{folder}`")),
            None => Diagnostic::warning(format!("Flux may not fetch the submodule `{folder}`")),
        };
        let found = found.note(format!("`{}` cannot be built without it", unit.name)).fix(
            "give the GitRepository `recurseSubmodules: true`; a generated one gets that from \
             `flux: {set: {GitRepository: {spec: {recurseSubmodules: true}}}}`",
        );
        let cause = format!("{:?}", unit.deployer.source.object);
        findings.push(Finding::in_unit(unit, found).caused_by(cause));
    }
    findings
}

/// Finds the GitRepositories with an SSH address and no Secret (pkg git/options.go, `Validate`).
pub fn ssh_without_key(subject: &Subject) -> Vec<Finding> {
    const WHY: &str = "Flux needs a key and `known_hosts` for SSH, also for a public repository";
    let mut findings = subject.each_object(|_, object| {
        let spec = &object.node["spec"];
        let url = spec["url"].text().filter(|_| is_git_source(object))?;
        (url.starts_with("ssh://") && spec["secretRef"].is_null()).then(|| {
            Diagnostic::error(format!("{} has an SSH address and no `secretRef`", object.id()))
                .note(WHY)
                .fix(
                    "name a Secret that `flux create secret git` has made, or use an HTTPS address",
                )
        })
    });
    let (environment, settings) = (subject.environment, &subject.environment.settings.flux);
    let source = write::source(&subject.context, environment.root_name(), &Origin::default());
    let is_generated = environment.is_configured() && !environment.is_entry();
    if let Some(source) = source.ok().filter(|_| is_generated && settings.source.is_none())
        && source["spec"]["url"].as_str().is_some_and(|url| url.starts_with("ssh://"))
        && source["spec"]["secretRef"].is_null()
    {
        let found =
            Diagnostic::error("the generated GitRepository has an SSH address and no Secret")
                .note(WHY)
                .fix("set `flux.secretName`, or give an HTTPS address as `repository`");
        findings.push(found.into());
    }
    findings
}

/// Finds the Pods whose account is in their own unit. Flux has the server try a whole unit before it
/// applies any of it, and a Pod is admitted only if its account exists (pkg ssa/manager_apply.go).
pub fn pods_with_own_account(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let accounts =
        unit.objects.iter().filter(|it| it.is("", "ServiceAccount") && it.name() != "default");
    let accounts: HashMap<_, _> = accounts.map(|it| ((it.namespace(), it.name()), it)).collect();
    let mut found = Vec::new();
    for pod in unit.objects.iter().filter(|object| object.is("", "Pod")) {
        let spec = &pod.node["spec"];
        let name = spec["serviceAccountName"].text().or(spec["serviceAccount"].text());
        if let Some(account) = name.and_then(|name| accounts.get(&(pod.namespace(), name))) {
            let message =
                format!("{} runs as {}, which is in the same unit", pod.id(), account.id());
            found.push(
                Diagnostic::new(subject.severity_on_new_cluster(unit), message)
                    .at(pod.origin.clone())
                    .note("on a new cluster the Pod fails Flux's dry run, and so neither is ever applied")
                    .fix("move the account to another unit, or make the Pod a Job or a Deployment"),
            );
        }
    }
    found
}
