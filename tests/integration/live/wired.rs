//! Hand-wired repositories that are live, adopted, and taken to the other engine and back.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::rig::{APPLICATION_SET, Rig, isolated};

const KINDS: &str = "deployments,persistentvolumeclaims,configmaps";

/// Each workload's UID and content, by `Kind/namespace/name`.
type Workloads = BTreeMap<String, Value>;

/// An empty repository that both engines can read. Also returns its URL.
fn start() -> (Rig, String) {
    let (rig, url) = Rig::empty();
    let config =
        format!("version: 1\nrepository: {url}\nenvironments:\n  dev:\n    entry: clusters/dev\n");
    rig.project.write("stackbridge.yaml", config);
    (rig, url)
}

/// A Deployment and a claim with no namespace.
fn app(name: &str, value: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec: {{containers: [{{name: main, image: 'r.test/{name}:1', env: [{{name: A, value: '{value}'}}]}}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{name: {name}}}
spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}
"
    )
}

fn workloads(rig: &Rig) -> Workloads {
    let mut found = Workloads::new();
    for namespace in ["shop", "data"] {
        let list = rig.cluster.get(&format!("-n {namespace} {KINDS}")).unwrap_or_default();
        for object in list["items"].as_array().into_iter().flatten() {
            let (kind, metadata) = (object["kind"].as_str().unwrap(), &object["metadata"]);
            let name = metadata["name"].as_str().unwrap();
            if name != "kube-root-ca.crt" {
                let state = json!([
                    metadata["uid"],
                    metadata["deletionTimestamp"],
                    object["spec"],
                    object["data"]
                ]);
                found.insert(format!("{kind}/{namespace}/{name}"), state);
            }
        }
    }
    found
}

/// Waits for the first deployment, and returns its workloads.
fn settle(rig: &Rig, count: usize) -> Workloads {
    rig.until("the apps are deployed and their claims bound", || {
        let claims = rig.cluster.get("persistentvolumeclaims -A").unwrap_or_default();
        let mut claims = claims["items"].as_array().into_iter().flatten();
        workloads(rig).len() == count && claims.all(|claim| claim["status"]["phase"] == "Bound")
    });
    workloads(rig)
}

/// Waits until the engine has the generated objects of these units.
fn until_in_charge(rig: &Rig, units: &[&str]) {
    rig.until("the generated objects are in charge", || {
        units.iter().all(|unit| rig.is_ready(unit) == Some(true))
    });
}

/// Takes each step of a switch, and compares the workloads after it.
fn switch(rig: &Rig, first: &str, units: &[&str], before: &Workloads) {
    let mut steps = vec![
        rig.follow(&format!("{first} --format json")).json()["handover"]["step"]
            .as_str()
            .unwrap()
            .to_owned(),
    ];
    while steps.last().unwrap() != "arm" {
        assert_eq!(workloads(rig), *before, "after {steps:?}");
        steps.push(rig.next_step("dev"));
    }
    rig.until("the engine is armed", || {
        rig.owners()
            .iter()
            .all(|it| it["metadata"]["annotations"]["stackbridge/handover"].is_null())
    });
    until_in_charge(rig, units);
    assert_eq!(workloads(rig), *before);
    println!("{first}: {}; {} UIDs and specs kept", steps.join(", "), before.len());
}

/// Shows that the engine in charge applies a change.
fn change(rig: &Rig, file: &str, before: &mut Workloads, (old, new): (&str, &str)) {
    rig.project.replace(file, old, new);
    rig.follow("generate");
    rig.until("the change is applied", || {
        workloads(rig)["Deployment/shop/web"].to_string().contains(new)
    });
    let after = workloads(rig);
    assert!(before.iter().all(|(name, state)| after[name][0] == state[0]));
    *before = after;
}

fn uids(rig: &Rig) -> Vec<Value> {
    rig.owners().iter().map(|owner| owner["metadata"]["uid"].clone()).collect()
}

fn kustomization(name: &str, path: &str, rest: &str) -> String {
    format!(
        "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {{name: {name}}}\n\
         spec:\n  interval: 1m\n  retryInterval: 5s\n  prune: true\n  path: ./{path}\n  \
         sourceRef: {{kind: GitRepository, name: flux-system, namespace: flux-system}}\n{rest}"
    )
}

#[test]
#[ignore = "needs Flux's controllers and Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn nested_kustomizations_go_to_argo_cd_and_back() {
    isolated(|| {
        let (rig, url) = &start();
        let at_home = |name: &str, path: &str| {
            kustomization(&format!("{name}, namespace: flux-system"), path, "")
        };
        let bootstrap = format!(
            "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\n\
             metadata: {{name: flux-system, namespace: flux-system}}\n\
             spec: {{interval: 1m, url: '{url}', ref: {{branch: main}}}}\n{}",
            at_home("flux-system", "clusters/dev")
        );
        let settings =
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {region: north}\n";
        let project = &rig.project;
        project
            .write("clusters/dev/flux-system/gotk-sync.yaml", &bootstrap)
            .write("clusters/dev/apps.yaml", at_home("apps", "apps") + &at_home("tools", "tools"))
            .app("tools", &settings.replace("name: settings", "name: tools, namespace: default"))
            .write(
                "parts/backup/kustomization.yaml",
                "apiVersion: \
                kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [map.yaml]\n",
            )
            .write("parts/backup/map.yaml", settings.replace("settings", "backup"));
        let web = "  dependsOn: [{name: db, namespace: data}]\n  \
                   postBuild: {substitute: {tier: gold}, substituteFrom: [{kind: ConfigMap, name: settings}]}\n";
        let db = "  components: [../../../../parts/backup]\n  images: [{name: r.test/db, newTag: '2'}]\n  \
                  patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/replicas, value: 3}'}]\n";
        for (namespace, name, value, rest) in
            [("shop", "web", "${tier}-${region}", web), ("data", "db", "fixed", db)]
        {
            let (above, rest) =
                (format!("apps/{namespace}"), format!("  targetNamespace: {namespace}\n{rest}"));
            let own = format!(
                "{settings}---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: {namespace}}}\n"
            );
            project
                .write(
                    &format!("{above}/kustomization.yaml"),
                    format!("namespace: {namespace}\nresources: [own.yaml, {name}/ks.yaml]\n"),
                )
                .write(&format!("{above}/own.yaml"), own)
                .write(
                    &format!("{above}/{name}/ks.yaml"),
                    kustomization(name, &format!("{above}/{name}/app"), &rest),
                )
                .write(&format!("{above}/{name}/app/all.yaml"), app(name, value));
        }
        rig.push("Wire by hand");
        rig.cluster.kubectl_with("apply", &bootstrap).ok();
        let mut before = settle(rig, 7);
        assert!(before["Deployment/shop/web"].to_string().contains("gold-north"));
        assert_eq!(before["Deployment/data/db"][2]["replicas"], 3);

        let (units, deployers) = (["db", "tools", "web"], uids(rig));
        rig.follow("adopt dev");
        until_in_charge(rig, &units);
        assert_eq!((workloads(rig), uids(rig)), (before.clone(), deployers));
        switch(rig, "switch dev --to argo-app-of-apps", &units, &before);
        change(rig, "apps/shop/web/app/all.yaml", &mut before, ("web:1", "web:2"));
        switch(rig, "switch dev --to flux", &units, &before);
        change(rig, "apps/shop/web/app/all.yaml", &mut before, ("web:2", "web:3"));
    });
}

#[test]
#[ignore = "needs Flux's controllers and Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn a_git_generator_goes_to_flux_and_back() {
    isolated(|| {
        let (rig, url) = &start();
        let spec = |path: &str, namespace: &str| {
            format!(
                "{{project: default, source: {{repoURL: '{url}', targetRevision: main, path: '{path}'}}, \
                 destination: {{server: 'https://kubernetes.default.svc', namespace: '{namespace}'}}, \
                 syncPolicy: {{automated: {{prune: true, selfHeal: true}}, syncOptions: [CreateNamespace=true]}}}}"
            )
        };
        let set = format!(
            "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: apps, namespace: argocd}}\n\
             spec:\n  generators: [{{git: {{repoURL: '{url}', revision: main, directories: [{{path: 'apps/*/*'}}]}}}}]\n  \
             template: {{metadata: {{name: '{{{{path.basename}}}}'}}, spec: {}}}\n",
            spec("{{path}}", "{{path[1]}}")
        );
        let by_hand = format!(
            "apiVersion: argoproj.io/v1alpha1\nkind: AppProject\nmetadata: {{name: default, namespace: argocd}}\n\
             spec: {{sourceRepos: ['*'], destinations: [{{server: '*', namespace: '*'}}], \
             clusterResourceWhitelist: [{{group: '*', kind: '*'}}]}}\n---\n\
             apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: root, namespace: argocd}}\nspec: {}\n",
            spec("clusters/dev", "argocd")
        );
        rig.project.write("clusters/dev/set.yaml", set);
        rig.project
            .app("apps/data/db", &app("db", "a"))
            .write("apps/shop/web/all.yaml", app("web", "b"));
        rig.push("Wire by hand");
        rig.cluster.kubectl_with("apply", &by_hand).ok();
        let mut before = settle(rig, 4);

        let (units, deployers) = (["db", "web"], uids(rig));
        rig.follow("switch dev --to flux");
        until_in_charge(rig, &units);
        assert_eq!((workloads(rig), uids(rig)), (before.clone(), deployers));
        switch(rig, "switch dev --continue", &units, &before);
        change(rig, "apps/shop/web/all.yaml", &mut before, ("web:1", "web:2"));
        switch(rig, &format!("switch dev --to {APPLICATION_SET}"), &units, &before);
        change(rig, "apps/shop/web/all.yaml", &mut before, ("web:2", "web:3"));
    });
}
