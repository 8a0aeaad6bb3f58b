//! Argo CD's own rules for `check`.

use super::fate::{HELM_HOOK, HOOK};
use crate::config::{Environment, Revision};
use crate::diagnostic::{Diagnostic, Severity};
use crate::engine::rule::{self, Subject};
use crate::k8s::Object;
use crate::model::{Finding, Unit};
use crate::tree::Item;

/// The kinds that a person may write and the stock `resource.exclusions` lists
/// (manifests/base/config/argocd-cm.yaml).
const EXCLUDED: [(&str, &str); 6] = [
    ("", "Endpoints"),
    ("discovery.k8s.io", "EndpointSlice"),
    ("coordination.k8s.io", "Lease"),
    ("certificates.k8s.io", "CertificateSigningRequest"),
    ("cert-manager.io", "CertificateRequest"),
    ("kyverno.io", "UpdateRequest"),
];

/// Returns a key of Argo CD's settings, if the environment deploys those. The operator keeps them in its
/// own kind, under another name.
fn setting<'a>(subject: &'a Subject, key: &str, operators_key: &str) -> Option<&'a str> {
    subject.objects().find_map(|object| match (object.kind(), object.name()) {
        ("ConfigMap", "argocd-cm") => object.node["data"][key].text(),
        ("ArgoCD", _) => object.node["spec"][operators_key].text(),
        _ => None,
    })
}

/// Whether the settings in git give kustomize this option.
fn has_build_option(subject: &Subject, option: &str) -> bool {
    let options = setting(subject, "kustomize.buildOptions", "kustomizeBuildOptions");
    options.is_some_and(|options| options.contains(option))
}

/// Notes each `helmCharts` entry: no Application can turn them on (util/kustomize/kustomize.go).
pub fn helm_charts(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let found =
        Diagnostic::new(Severity::Note, "Argo CD builds `helmCharts` only if it is told to")
            .fix("add `--enable-helm` to `kustomize.buildOptions` in argocd-cm");
    let mut found = rule::helm_charts(subject, unit, &found);
    found.retain(|_| !has_build_option(subject, "--enable-helm"));
    found
}

/// Finds a Helm hook that Argo CD runs as one of its own (gitops-engine/pkg/sync/hook/helm).
pub fn helm_hook(subject: &Subject, unit: &Unit, object: &Object) -> Option<Diagnostic> {
    let events =
        object.annotation(HELM_HOOK).filter(|_| !rule::is_from_helm_source(unit, object))?;
    let on_install = events.contains("-install") || events.contains("-upgrade");
    let is_translated = on_install && events.trim() != "crd-install";
    (is_translated && object.annotation(HOOK).is_none()).then(|| {
        Diagnostic::warning(format!("{} is a Helm `{events}` hook", subject.id(object)))
            .note("Argo CD runs it on every full sync, and does not count its health")
            .fix(
                "if that is meant, say so with `argocd.argoproj.io/hook`; else drop the annotation",
            )
    })
}

/// Finds the units that read a file outside their kustomization's folder.
pub fn outside_files(subject: &Subject) -> Vec<Finding> {
    const OPTION: &str = "--load-restrictor LoadRestrictionsNone";
    let mut findings = Vec::new();
    for unit in subject.units.iter().filter(|unit| subject.is_built_by_engine(unit)) {
        let Some(entry) = unit.inputs.outside_file.clone() else { continue };
        // Hand-written Applications run already, and so have the option.
        let severity = if unit.wiring.is_some() { Severity::Note } else { Severity::Warning };
        let message = format!("`{}` reads a file outside its kustomization's folder", unit.name);
        let found = Diagnostic::new(severity, message)
            .at(entry)
            .note("Argo CD builds that only if it is told to")
            .fix(format!("add `{OPTION}` to `kustomize.buildOptions` in argocd-cm"));
        findings.push(Finding::in_unit(unit, found).caused_by(OPTION));
    }
    if has_build_option(subject, "LoadRestrictionsNone") { Vec::new() } else { findings }
}

/// Finds the objects that Argo CD neither watches nor applies (controller/state.go).
pub fn excluded_kinds(subject: &Subject) -> Vec<Finding> {
    let own = setting(subject, "resource.exclusions", "resourceExclusions");
    let is_excluded = |object: &&Object| {
        EXCLUDED.contains(&(object.group(), object.kind()))
            && own.is_none_or(|list| {
                list.split(|c: char| !c.is_alphabetic()).any(|it| it == object.kind())
            })
    };
    let mut findings = Vec::new();
    for unit in subject.units {
        for object in unit.objects.iter().filter(is_excluded) {
            let found = Diagnostic::warning(format!("Argo CD does not apply {}", object.id()))
                .note("from version 3.0 its default settings exclude the kind, and the Application is Synced without it")
                .fix(format!("take `{}` out of `resource.exclusions` in argocd-cm", object.kind()));
            findings.push(subject.finding(unit, object, found).caused_by(object.kind()));
        }
    }
    findings
}

/// Finds the links for which Argo CD refuses a whole repository (util/app/path/path.go).
pub fn leaving_links(subject: &Subject) -> Vec<Finding> {
    let Some((repo, unit)) = subject.context.repo.zip(subject.units.first()) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for link in repo.links() {
        let Some(Item::Link { target }) = subject.tree.item(link) else { continue };
        if target.starts_with('/') || link.parent().join(&target).is_none() {
            let message = format!("the symbolic link `{link}` leaves the repository");
            let found = Diagnostic::new(subject.severity_on_new_cluster(unit), message)
                .note("Argo CD then builds nothing from the repository, whichever folder it is asked for")
                .fix("remove it from git, or give it a relative target inside the repository");
            findings.push(found.into());
        }
    }
    findings
}

/// Finds the generated units whose branch has the name of a range of versions (util/git/client.go,
/// `lsRemote`).
pub fn branches_read_as_ranges(subject: &Subject) -> Vec<Finding> {
    let mut findings = Vec::new();
    for unit in subject.units.iter().filter(|unit| unit.wiring.is_none()) {
        let (origin, _) = subject.context.source_of(unit);
        let (name, keys) = match &origin.revision {
            Some(Revision::Branch(name)) => {
                (&**name, vec!["environments", &subject.environment.name, "revision"])
            }
            Some(_) => continue,
            None => (subject.context.branch, vec!["branch"]),
        };
        if is_range(name) {
            let found = Diagnostic::warning(format!(
                "Argo CD reads the branch `{name}` as a range of versions"
            ))
            .at(subject.config.locate(&keys))
            .note(
                "it deploys the highest tag in that range, and the branch only while there is none",
            )
            .fix(format!("give the branch another name, such as `release-{name}`"));
            findings.push(Finding::in_unit(unit, found).caused_by(name));
        }
    }
    findings
}

/// Whether a name that git allows is a constraint, and no exact version (util/versions/tags.go).
fn is_range(name: &str) -> bool {
    let version = name.trim_start_matches(['<', '>', '=', '!']);
    let core = version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
    let parts: Vec<_> = core.split('.').collect();
    let is_wild = |part: &&str| part.eq_ignore_ascii_case("x");
    parts.len() <= 3
        && parts.iter().all(|part| is_wild(part) || part.parse::<u64>().is_ok())
        && (version != name || parts.iter().any(is_wild))
}

/// Reports [`replaced_project`].
pub fn default_project(subject: &Subject) -> Vec<Finding> {
    replaced_project(subject.environment).into_iter().map(Finding::from).collect()
}

/// Warns if the generated AppProject takes the place of the one that Argo CD makes for itself.
pub fn replaced_project(environment: &Environment) -> Option<Diagnostic> {
    let is_generated = !environment.is_entry() && environment.settings.argo.project.is_none();
    (is_generated && environment.root_name() == "default").then(|| {
        Diagnostic::warning("the generated AppProject replaces Argo CD's own `default`")
            .at(environment.location.clone())
            .note("every other Application of that project is then held to this repository and cluster")
            .fix("set `argo: {project: default}` to use that project as it is, or another `rootName`")
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_wildcard_or_an_operator_makes_a_range() {
        for name in ["1.x", "v2.3.X", "x", ">=1.2", "1.x-rc"] {
            assert!(super::is_range(name), "{name}");
        }
        for name in ["main", "1.2", "v1", "release-1.x", "1.2.3.x", "1.y"] {
            assert!(!super::is_range(name), "{name}");
        }
    }
}
