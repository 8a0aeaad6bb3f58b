//! What `check` says an engine will do with a faulty object, put to the engine.

use super::rig::{APP_OF_APPS, FLUX, Rig, isolated};

const MISSPELT: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: misspelt, namespace: default}, dat: {a: b}}";
const ROLE: &str = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: role, \
    namespace: default}, rule: []}";
const POD: &str = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: pod, namespace: default}}\n---\n\
    {apiVersion: v1, kind: Pod, metadata: {name: pod, namespace: default}, \
    spec: {serviceAccountName: pod, containers: [{name: c, image: web}]}}";
const ENDPOINTS: &str =
    "{apiVersion: v1, kind: Endpoints, metadata: {name: endpoints, namespace: default}}";
const VARIABLES: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: variables, namespace: flux-system}}";
const SOUND: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: sound, namespace: default}}";

/// A unit's name, its objects, its settings, the finding that it gets, and whether its objects are applied.
type Row<'a> = (&'a str, &'a str, &'a str, &'a str, bool);

fn play(engine: &str, rows: &[Row]) {
    let (rig, url) = Rig::empty();
    let (project, mut folders, mut units) = (&rig.project, Vec::new(), String::new());
    for (name, objects, settings, ..) in rows {
        folders.push(format!("apps/{name}"));
        project.app(&format!("apps/{name}"), &objects.replace("misspelt", name));
        units += &format!("  {name}: {{{settings}}}\n");
    }
    project.stack("dev", &Vec::from_iter(folders.iter().map(String::as_str)), "");
    project.configure(engine, &format!("repository: {url}\nunits:\n{units}"));
    let report = project.run("check --format json").json();
    rig.follow("generate");

    for (name, objects, _, finding, is_applied) in rows {
        let mut findings = report["findings"].as_array().unwrap().iter();
        let found = findings.find(|it| it["unit"] == *name).unwrap();
        assert_eq!(format!("{} {}", found["severity"], found["id"]).replace('"', ""), *finding);
        let is_error = finding.starts_with("error");
        rig.until(&format!("the engine has tried `{name}`"), || {
            let mut owners = rig.owners().into_iter();
            let owner = owners.find(|it| it["metadata"]["labels"]["stackbridge/unit"] == *name);
            let status = owner.unwrap_or_default()["status"].to_string();
            let has_failed = ["ReconciliationFailed", "BuildFailed", "failed to apply"]
                .iter()
                .any(|it| status.contains(it));
            if is_error {
                has_failed
            } else {
                rig.is_ready(name) == Some(true) || status.contains("successfully synced")
            }
        });
        // kubectl takes a stream that starts with `{` for JSON.
        let manifests = format!("---\n{}", objects.replace("misspelt", name));
        let found = rig.cluster.kubectl_with("get --ignore-not-found -o name", &manifests).ok();
        let is_there = !found.stdout.is_empty();
        assert_eq!(is_there, *is_applied, "{name}");
        println!("{engine}, {name}: {finding}; applied: {is_there}");
    }
}

#[test]
#[ignore = "needs Flux's controllers and Argo CD"]
fn flux_does_what_the_findings_say() {
    isolated(|| {
        let own = "variablesFrom: [{kind: ConfigMap, name: variables}]";
        play(
            FLUX,
            &[
                ("dropped", MISSPELT, "", "warning invalid-field", true),
                ("role", ROLE, "", "error invalid-field", false),
                ("pod", POD, "", "error flux-pod-account", false),
                ("variables", VARIABLES, own, "error flux-variables", false),
                ("name", SOUND, "variables: {a-b: c}", "error flux-variables", false),
            ],
        );
    });
}

#[test]
#[ignore = "needs Flux's controllers and Argo CD"]
fn argo_cd_does_what_the_findings_say() {
    isolated(|| {
        play(
            APP_OF_APPS,
            &[
                ("dropped", MISSPELT, "serverSideApply: false", "warning invalid-field", true),
                ("endpoints", ENDPOINTS, "", "warning argo-excluded-kind", false),
                ("refused", MISSPELT, "", "error invalid-field", false),
            ],
        );
    });
}
