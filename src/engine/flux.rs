//! Flux: a source, and a Kustomization per unit that waits for the units it depends on.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::fields::finish;
use super::{Deployment, ENVIRONMENT_LABEL, Output, ROOT_FILE, UNIT_LABEL, unit_file};
use crate::config::{Duration, OnRemoval, Revision};
use crate::diagnostic::{Diagnostic, Result};
use crate::stack::{Origin, Unit, object_name};
use crate::tree::RepoPath;

const API_VERSION: &str = "kustomize.toolkit.fluxcd.io/v1";
const SOURCE_FILE: &str = "source.yaml";

pub fn write(deployment: &Deployment) -> Result<Output> {
    let settings = &deployment.environment.settings.flux;
    let mut sources: BTreeMap<String, &Origin> = BTreeMap::new();
    let mut output = Output::default();
    let ordered = deployment.in_order();
    for &(_, unit) in &ordered {
        if unit.origin != Origin::default() {
            sources.insert(source_name(deployment, unit), &unit.origin);
        }
        output.warnings.extend(deployment.without_namespace(unit).map(|object| {
            Diagnostic::warning(format!(
                "{} has no namespace, and Flux has no default",
                object.id()
            ))
            .at(object.origin.clone())
            .note(format!("Flux will not apply the unit `{}`", unit.name))
            .fix("set `namespace:` in the app's kustomization")
        }));
    }

    let mut listed = Vec::new();
    let mut by_hand = vec![ROOT_FILE];
    if settings.source.is_none() {
        let name = deployment.environment.root_name();
        listed.push((SOURCE_FILE.to_owned(), source(deployment, name, &Origin::default())?));
        by_hand.insert(0, SOURCE_FILE);
    }
    for (name, origin) in sources {
        listed.push((format!("sources/{name}.yaml"), source(deployment, &name, origin)?));
    }
    let file = |(index, unit)| (unit_file(unit), kustomization(deployment, index, unit));
    listed.par_extend(ordered.into_par_iter().map(file));
    let branch = |name: &str| source(deployment, name, &Origin::default());
    output.add_listed(super::flux_fleet::spread(deployment, listed, branch)?)?;
    output.add(ROOT_FILE, &root(deployment))?;

    let files: Vec<_> =
        by_hand.iter().map(|f| format!("-f {}", deployment.shell_path(f))).collect();
    output.connect.push(format!("kubectl apply --server-side {}", files.join(" ")));
    if settings.source.is_some() {
        let advice =
            "If `flux bootstrap` already applies a folder above this one, skip the command.";
        output.advice.push(advice.to_owned());
    }
    Ok(output)
}

/// Flux orders updates only among Kustomizations that share a source, so units share one if they
/// can. No name holds a version: a new revision changes the source and nothing else.
fn source_name(deployment: &Deployment, unit: &Unit) -> String {
    let environment = deployment.environment;
    if unit.origin == Origin::default() {
        branch_source(deployment).to_owned()
    } else if unit.origin == Origin::of(environment) {
        object_name(environment.root_name(), "-revision")
    } else {
        object_name(&unit.object_name, "-own-revision")
    }
}

fn branch_source<'a>(deployment: &Deployment<'a>) -> &'a str {
    let environment = deployment.environment;
    environment.settings.flux.source.as_deref().unwrap_or(environment.root_name())
}

fn source(deployment: &Deployment, name: &str, origin: &Origin) -> Result<Json> {
    let settings = &deployment.environment.settings.flux;
    let url = origin.repository.as_deref().map_or_else(|| deployment.repository(), Ok)?;
    let branch = Revision::Branch(deployment.branch.to_owned());
    let object = json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": "GitRepository",
        "metadata": metadata(deployment, name, None),
        "spec": {
            "interval": "1m",
            "url": flux_url(url).map_err(|error| error.at(deployment.environment.location.clone()))?,
            "ref": origin.revision.as_ref().unwrap_or(&branch),
            "secretRef": {"name": settings.secret_name},
        },
    });
    Ok(finish(object, &[&settings.set.git_repository]))
}

fn kustomization(deployment: &Deployment, index: usize, unit: &Unit) -> Json {
    let settings = &deployment.environment.settings.flux;
    let needs =
        deployment.graph.needs(index).iter().filter_map(|&other| deployment.units.get(other));
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": "Kustomization",
        "metadata": metadata(deployment, &unit.object_name, Some(unit)),
        "spec": {
            "dependsOn": needs.map(|other| json!({"name": other.object_name})).collect::<Vec<_>>(),
            "sourceRef": {"kind": "GitRepository", "name": source_name(deployment, unit)},
            "path": flux_path(&unit.path),
            // Left out, the last two would follow `interval`, and a failure would sit that long.
            "interval": or(settings.interval.as_ref(), "10m"),
            "retryInterval": or(settings.retry_interval.as_ref(), "1m"),
            "timeout": or(unit.settings.timeout.as_ref().or(settings.timeout.as_ref()), "5m"),
            "wait": true,
            "prune": unit.prunes(),
            "deletionPolicy": match unit.on_removal() {
                OnRemoval::Orphan => Some("Orphan"),
                OnRemoval::Delete => (!unit.prunes()).then_some("Delete"),
            },
            "commonMetadata": unit.is_once().then(|| json!({"annotations": {
                "kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent",
                "kustomize.toolkit.fluxcd.io/prune": "disabled",
            }})),
            "serviceAccountName": settings.service_account_name,
            "kubeConfig": {"secretRef": {"name": settings.kube_config_secret}},
            "decryption": settings.sops.as_ref().map(|sops| {
                json!({"provider": "sops", "secretRef": {"name": sops.secret_name}})
            }),
            "postBuild": {
                "substitute": settings.substitute,
                "substituteFrom": settings.substitute_from,
            },
        },
    });
    finish(object, &[&settings.set.kustomization, &unit.settings.set.kustomization])
}

/// It does not wait, so a sick unit cannot hold back the commit that cures it, and deleting it
/// deletes nothing.
fn root(deployment: &Deployment) -> Json {
    let environment = deployment.environment;
    let settings = &environment.settings.flux;
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": "Kustomization",
        "metadata": metadata(deployment, environment.root_name(), None),
        "spec": {
            "sourceRef": {"kind": "GitRepository", "name": branch_source(deployment)},
            "path": flux_path(&environment.output),
            "interval": or(settings.interval.as_ref(), "10m"),
            "retryInterval": or(settings.retry_interval.as_ref(), "1m"),
            "timeout": or(settings.timeout.as_ref(), "5m"),
            "prune": true,
            "deletionPolicy": "Orphan",
        },
    });
    finish(object, &[&settings.set.root])
}

fn metadata(deployment: &Deployment, name: &str, unit: Option<&Unit>) -> Json {
    let environment = deployment.environment;
    json!({
        "name": name,
        "namespace": environment.settings.flux.namespace,
        "labels": {ENVIRONMENT_LABEL: environment.name, UNIT_LABEL: unit.map(|unit| &unit.name)},
    })
}

fn or(duration: Option<&Duration>, default: &str) -> String {
    duration.map_or_else(|| default.to_owned(), |duration| duration.clone().into())
}

fn flux_path(path: &RepoPath) -> String {
    format!("./{}", path.as_str())
}

/// Flux takes no `git@host:path`.
fn flux_url(url: &str) -> Result<String> {
    if ["https://", "http://", "ssh://"].iter().any(|scheme| url.starts_with(scheme)) {
        return Ok(url.to_owned());
    }
    match url.split_once(':').filter(|(host, _)| !host.contains('/') && !url.contains("://")) {
        Some((host, path)) => Ok(format!("ssh://{host}/{}", path.trim_start_matches('/'))),
        None => Err(Diagnostic::error(format!("Flux cannot read the repository `{url}`"))
            .fix("give its `https://` or `ssh://` URL as `repository:`, or with `--repo-url`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_ssh_address_becomes_a_url() {
        assert_eq!(flux_url("git@example.test:a/b.git").unwrap(), "ssh://git@example.test/a/b.git");
        assert!(flux_url("/srv/git/b.git").is_err());
        assert!(flux_url("file:///srv/git/b.git").is_err());
    }
}
