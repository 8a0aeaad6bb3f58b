//! `check`.

mod engines;
mod fields;
mod platforms;
mod reports;

use crate::graph::{configure, stack_of};
use crate::support::Project;

const FLUX: &str = "engine: flux";
const ARGO: &str = "engine: argo-app-of-apps";

fn object(kind: &str, metadata: &str, fields: &str) -> String {
    let (api, kind) = kind.split_once(' ').unwrap_or(("v1", kind));
    format!("{{apiVersion: {api}, kind: {kind}, metadata: {{{metadata}}}, {fields}}}")
}

fn named(kind: &str, fields: &str) -> String {
    object(kind, "name: x, namespace: default", fields)
}

fn pod(container: &str, spec: &str) -> String {
    named("Pod", &format!("spec: {{containers: [{{name: c, image: web, {container}}}], {spec}}}"))
}

fn job(annotation: &str, spec: &str) -> String {
    let pods = "{spec: {restartPolicy: Never, containers: [{name: c, image: web}]}}";
    let metadata = format!("name: x, namespace: default, annotations: {{{annotation}}}");
    object("batch/v1 Job", &metadata, &format!("spec: {{template: {pods}, {spec}}}"))
}

fn app(objects: &[&str], settings: &str) -> Project {
    let project = stack_of(&[("web", objects)]);
    configure(&project, settings, "");
    project
}

/// Each finding as `severity id`. The exit code must agree with them.
#[track_caller]
fn findings(project: &Project) -> Vec<String> {
    let outcome = project.run("check --format json");
    assert_ne!(outcome.code, Some(2), "{}", outcome.stderr);
    let describe =
        |it: &serde_json::Value| format!("{} {}", it["severity"], it["id"]).replace('"', "");
    let found: Vec<_> =
        outcome.json()["findings"].as_array().unwrap().iter().map(describe).collect();
    outcome.exits(found.iter().any(|finding| finding.starts_with("error")).into());
    found
}

#[test]
fn without_helm_the_sample_has_only_a_note_on_its_chart() {
    let findings = Project::sample().run("check --fail-on warning --format json").ok().findings();
    assert_eq!(findings, ["note unknown-objects contrib/mailpit/base/release.yaml:2"]);
}

#[test]
fn each_faulty_object_has_its_finding_and_its_sound_twin_has_none() {
    let (flux, argo) = (FLUX, ARGO);
    let substituting = "engine: flux, flux: {substitute: {region: eu}}";
    let role = "rbac.authorization.k8s.io/v1 ClusterRole";
    let scaler = named("autoscaling/v2beta2 HorizontalPodAutoscaler", "");
    let homeless = object("ConfigMap", "name: x", "");
    let script = |text: &str| named("ConfigMap", &format!("data: {{run: '{text}'}}"));
    let encrypted = named("Secret", "data: {a: 'ENC[AES256_GCM,data:x]'}, sops: {mac: x}");
    let mounting =
        |more: &str| pod("", &format!("volumes: [{{name: v, secret: {{secretName: s, {more}}}}}]"));
    let hook = |events: &str| job(&format!("helm.sh/hook: {events}"), "");
    let ports = "spec: {ports: [{port: 80}]}";
    let release = "spec: {interval: 1h, chartRef: {kind: OCIRepository, name: x}}";
    let release = named("helm.toolkit.fluxcd.io/v2 HelmRelease", release);
    let with_source = "provided: {objects: [OCIRepository/default/x]}";
    let cases = [
        (object("Namespace", "name: a.b", ""), flux, "error invalid-name"),
        (object("Namespace", "name: $(team)", ""), flux, "error invalid-name"),
        (object("Service", "name: 1a, namespace: default", ports), flux, "error invalid-name"),
        (object(role, "name: 'system:Auth'", ""), flux, ""),
        (
            named("Service", "spec: {type: ExternalName, externalName: $(db).svc}"),
            flux,
            "warning leftover-variable",
        ),
        (pod("args: [--db=$(DB)]", ""), flux, "warning leftover-variable"),
        (pod("args: [--db=$(DB)], env: [{name: DB, value: a}]", ""), flux, ""),
        (script("$(date)"), flux, ""),
        (homeless.clone(), flux, "error no-namespace"),
        (homeless.clone(), argo, "warning no-namespace"),
        (homeless, "engine: argo-app-of-apps, argo: {destination: {namespace: default}}", ""),
        (scaler.clone(), flux, "error unserved-api"),
        (scaler, "engine: flux, kubernetesVersion: '1.25'", ""),
        (named("Secret", "data: {a: '<path:vault#key>'}"), flux, "error invalid-secret"),
        (object("Service", "name: x, namespace: shop", ports), flux, "error missing-namespace"),
        (object("Service", "name: x, namespace: flux-system", ports), flux, ""),
        (named("x.test/v1 Queue", ""), flux, "error missing-kind"),
        (named("x.test/v1 Queue", ""), "engine: flux, provided: {apiGroups: [x.test]}", ""),
        (release.clone(), &format!("{flux}, {with_source}"), "note unknown-objects"),
        (release, &format!("{argo}, {with_source}"), "error missing-kind, note unknown-objects"),
        (mounting(""), flux, "error missing-object"),
        (mounting("optional: true"), flux, ""),
        (mounting(""), "engine: flux, provided: {objects: [Secret/default/s]}", ""),
        (hook("pre-delete"), flux, "error helm-hook"),
        (hook("pre-delete"), argo, ""),
        (hook("post-install"), argo, "warning helm-hook"),
        (script("echo ${HOME}"), substituting, "error flux-substitution"),
        (script("echo $${HOME} ${region}"), substituting, ""),
        (script("echo ${HOME}"), flux, ""),
        (encrypted.clone(), flux, "error undecrypted-sops"),
        (encrypted, "engine: flux, flux: {sops: {}}", ""),
        (script(""), "engine: plain, units: {web: {lifecycle: once}}", "warning inexact-lifecycle"),
        (script(""), "engine: k0s, units: {web: {prune: false}}", "warning inexact-lifecycle"),
        (script(""), "engine: kpt, units: {web: {onRemoval: orphan}}", "note inexact-lifecycle"),
        (script(""), "engine: kpt, units: {web: {prune: false}}", ""),
        (script(""), "engine: flux, units: {web: {lifecycle: once}}", ""),
    ];
    for (object, settings, expected) in cases {
        assert_eq!(
            findings(&app(&[&object], settings)).join(", "),
            expected,
            "{object} with {settings}"
        );
    }
}

#[test]
fn a_version_that_the_crd_does_not_serve() {
    let spec = "spec: {group: x.test, names: {kind: Queue}, versions: [{name: v1, served: false}, \
        {name: v2, served: true}]}";
    let crd =
        object("apiextensions.k8s.io/v1 CustomResourceDefinition", "name: queues.x.test", spec);
    let project = app(&[&crd, &named("x.test/v1 Queue", "")], "engine: flux");
    project.run("check").exits(1).prints("unserved-api").prints("move it to `v2`");
}

#[test]
fn a_patch_and_an_image_that_match_nothing() {
    let project = app(&[&pod("", "")], "engine: flux");
    project.write(
        "apps/web/base/kustomization.yaml",
        "resources: [all.yaml]\nimages:\n- {name: wbe, newTag: v1}\npatches:\n\
         - target: {kind: Job}\n  patch: '- {op: remove, path: /spec}'\n",
    );
    assert_eq!(findings(&project), ["warning unmatched-patch", "warning unmatched-image"]);
    project.run("check --fail-on warning").exits(1).prints("apps/web/base/kustomization.yaml:3");
}

#[test]
fn a_remote_base_on_a_branch() {
    let upstream = app(&[&named("batch/v1beta1 CronJob", "")], "engine: flux");
    upstream.commit("Add web").git(&["tag", "v1.0.0"]);
    let project = app(&[], "engine: flux, kubernetesVersion: '1.24'");
    for (reference, expected) in [("main", "warning moving-ref"), ("v1.0.0", "")] {
        let url = format!("file://{}//apps/web/base?ref={reference}", upstream.root().display());
        project.write("apps/web/base/kustomization.yaml", format!("resources: ['{url}']\n"));
        assert_eq!(findings(&project).join(", "), expected);
    }
    configure(&project, "engine: flux, kubernetesVersion: '1.34'", "");
    project.run("check").exits(1).prints("through the unit web (stacks/dev/kustomization.yaml:2)");
}

#[test]
fn a_claim_whose_first_pod_comes_later() {
    let consumer = pod("", "volumes: [{name: v, persistentVolumeClaim: {claimName: x}}]");
    let claim = named(
        "PersistentVolumeClaim",
        "spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
    );
    for (name, mode, expected) in [
        ("disk", "WaitForFirstConsumer", "error claim-before-consumer"),
        ("other", "Immediate", "warning claim-before-consumer"),
        ("disk", "Immediate", ""),
    ] {
        let mode = format!("provisioner: disk, volumeBindingMode: {mode}");
        let class = object("storage.k8s.io/v1 StorageClass", &format!("name: {name}"), &mode);
        let project = stack_of(&[("storage", &[&claim, &class]), ("web", &[&consumer])]);
        configure(&project, "engine: flux", "");
        assert_eq!(findings(&project).join(", "), expected);
    }
}

#[test]
fn a_file_that_flux_leaves_out() {
    let project = app(&[], "engine: flux");
    let generator = "configMapGenerator: [{name: x, namespace: default, files: [logo.png]}]\n";
    project
        .write("apps/web/base/kustomization.yaml", generator)
        .write("apps/web/base/logo.png", "x");
    project.run("check").exits(1).prints("flux-excluded-file").prints("`*.png`");
    project.write(".sourceignore", "docs/\n").run("check").ok();
    project.write(".sourceignore", "web/\n").run("check").exits(1).prints("`web/`");
    project.write("apps/.sourceignore", "!web/\n").run("check").ok();
}

#[cfg(unix)]
#[test]
fn a_link_matters_only_where_flux_builds() {
    let project = app(&[&named("ConfigMap", "")], "engine: flux");
    std::os::unix::fs::symlink("all.yaml", project.root().join("apps/web/base/link.yaml")).unwrap();
    project.write("apps/web/base/kustomization.yaml", "resources: [link.yaml]\n");
    assert_eq!(findings(&project), ["error flux-symlink"]);
    configure(&project, "engine: flux, source: rendered", "");
    assert_eq!(findings(&project), [""; 0]);
}

#[test]
fn a_unit_that_differs_from_the_stack() {
    let project = stack_of(&[
        ("settings", &[]),
        ("web", &[&pod("envFrom: [{configMapRef: {name: settings, optional: true}}]", "")]),
    ]);
    let generator = "configMapGenerator: [{name: settings, namespace: default, literals: [a=b]}]\n";
    project.write("apps/settings/base/kustomization.yaml", generator);
    configure(&project, "engine: flux", "");
    assert_eq!(findings(&project), ["error stack-difference"]);
}

#[test]
fn a_dropped_edge_and_a_unit_with_its_own_revision() {
    let binding = "rbac.authorization.k8s.io/v1 ClusterRoleBinding";
    let binding = object(binding, "name: x", "roleRef: {kind: ClusterRole, name: x}");
    let role = object("rbac.authorization.k8s.io/v1 ClusterRole", "name: x", "");
    let project = stack_of(&[("a", &[&binding]), ("b", &[&role])]);
    project.commit("Add the apps").git(&["tag", "v1"]);
    configure(&project, "engine: flux", "units: {b: {dependsOn: [a], revision: {tag: v1}}}");
    assert_eq!(findings(&project), ["warning dropped-edge", "warning unit-revision"]);
}

#[test]
fn the_configuration_silences_only_what_it_names() {
    let project = app(&[&object("ConfigMap", "name: x", "")], "");
    for (fields, remaining) in [
        ("", 0),
        ("environment: dev, unit: web, object: ConfigMap/x, path: apps/web", 0),
        ("object: 'ConfigMap/*'", 0),
        ("unit: other", 1),
        ("object: ConfigMap/y", 1),
        ("path: apps/we", 1),
    ] {
        configure(
            &project,
            "engine: flux",
            &format!("check: {{ignore: [{{id: no-namespace, {fields}}}]}}"),
        );
        assert_eq!(findings(&project).len(), remaining, "{fields}");
    }
    configure(&project, "engine: flux", "check: {ignore: [{id: no-namspace}]}");
    project.run("check").exits(2).says("stackbridge.yaml:3").says("did you mean `no-namespace`?");
}

#[test]
fn environments_share_a_finding_and_a_broken_one_does_not_hide_it() {
    let project = app(&[&object("ConfigMap", "name: x", "")], "");
    let others =
        "  prod: {stack: stacks/dev, engine: flux}\n  bad: {stack: stacks/gone, engine: flux}";
    configure(&project, "engine: flux", others);
    insta::assert_snapshot!(project.run("check").exits(2).says("stacks/gone").stdout);
}

#[test]
fn github_gets_annotations_and_a_summary_with_no_secret_value() {
    let project = app(&[&named("Secret", "data: {'a|b': 'hunter2!'}")], "engine: flux");
    let summary = project.root().join("summary.md");
    let project = project.with_variable("GITHUB_STEP_SUMMARY", summary.display());
    project.run("check --format github").exits(1).prints(
        "::error title=invalid-secret (dev),file=apps/web/base/all.yaml,line=1::the value of",
    );
    insta::assert_snapshot!(project.read("summary.md"));
    for format in ["text", "json", "github"] {
        let outcome = project.run(&format!("check --format {format}"));
        assert!(!(outcome.stdout + &outcome.stderr).contains("hunter2"), "{format}");
    }
}

#[test]
fn a_unit_with_no_namespace_at_all_is_one_finding() {
    let objects = ["ConfigMap", "ServiceAccount", "Secret"].map(|kind| object(kind, "name: x", ""));
    let project = app(&objects.each_ref().map(String::as_str), "engine: plain");
    project.run("check").ok().prints("likewise, Secret/x has no namespace").says("1 warning.");
}

#[test]
fn a_shared_patch_is_fine_if_it_matches_in_any_app() {
    let project = stack_of(&[("web", &[&pod("", "")]), ("settings", &[&named("ConfigMap", "")])]);
    project.write(
        "common/hardened/kustomization.yaml",
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches:\n\
         - target: {kind: Pod}\n  patch: '- {op: add, path: /spec/hostUsers, value: false}'\n",
    );
    for name in ["web", "settings"] {
        let fields = "resources: [all.yaml]\ncomponents: [../../../common/hardened]\n";
        project.write(&format!("apps/{name}/base/kustomization.yaml"), fields);
    }
    configure(&project, "engine: flux", "");
    assert_eq!(findings(&project), [""; 0]);
}
