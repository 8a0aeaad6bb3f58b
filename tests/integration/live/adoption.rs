//! Hand-written objects that are live, taken over by the steps that `init` prints.

use super::rig::{APP_OF_APPS, APPLICATION_SET, FLUX, Rig, isolated};
use crate::support::config_map;

const APPS: [&str; 2] = ["db", "web"];

/// Two apps and no stackbridge yet. Also returns the repository's URL.
fn before_stackbridge(engine: &str) -> (Rig, String) {
    let rig = Rig::start(&[engine]);
    let url = rig.project.yaml("stackbridge.yaml")["repository"].as_str().unwrap().to_owned();
    rig.project.git(&["rm", "-qrf", "."]);
    for app in APPS {
        rig.project.app(&format!("apps/{app}/base"), &config_map(app));
    }
    rig.project.stack("dev", &["apps/db/base", "apps/web/base"], "");
    (rig, url)
}

/// Applies `by_hand`, runs `init` and then `steps`, and checks that nothing was made anew.
fn prove(what: &str, (rig, url): &(Rig, String), by_hand: &str, says: &str, steps: impl FnOnce()) {
    rig.push("Write the objects by hand");
    rig.cluster.kubectl_with("apply", by_hand).ok();
    rig.until("the apps are deployed", || APPS.iter().all(|app| rig.config_map(app).is_some()));
    let uids = || {
        let objects =
            rig.owners().into_iter().chain(APPS.iter().filter_map(|app| rig.config_map(app)));
        let alive = objects.filter(|object| object["metadata"]["deletionTimestamp"].is_null());
        alive.map(|object| object["metadata"]["uid"].to_string()).collect::<Vec<_>>()
    };
    let before = uids();

    rig.project.run(&format!("init --repo-url {url}")).ok().says(says);
    steps();
    rig.until("the generated objects are in charge", || {
        APPS.iter().all(|app| rig.is_ready(app) == Some(true))
    });
    rig.project.app("apps/web/base", &(config_map("web") + "data: {owner: new}\n"));
    rig.push("Change an app");
    rig.until("the change is applied", || {
        rig.config_map("web").is_some_and(|web| web["data"]["owner"] == "new")
    });
    let after = uids();
    assert!(before.iter().all(|uid| after.contains(uid)), "{what}: {before:?} became {after:?}");
    println!("{what}: {} UIDs kept, none deleting; then a change applied", before.len());
}

fn application_spec(url: &str, path: &str, namespace: &str) -> String {
    format!(
        "{{project: default, source: {{repoURL: '{url}', targetRevision: main, path: '{path}'}}, \
         destination: {{server: 'https://kubernetes.default.svc', namespace: {namespace}}}, \
         syncPolicy: {{automated: {{prune: true, selfHeal: true}}}}}}"
    )
}

fn application(url: &str, name: &str, path: &str, annotations: &str) -> String {
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: {name}\n  namespace: argocd\n  \
         annotations: {{{annotations}}}\n  finalizers: [resources-finalizer.argocd.argoproj.io]\nspec: {}\n",
        application_spec(url, path, if path.starts_with("apps/") { "default" } else { "argocd" })
    )
}

fn children(url: &str, annotations: &str) -> String {
    APPS.map(|app| application(url, app, &format!("apps/{app}/base"), annotations)).concat()
}

/// Writes a parent and its children, and returns the parent.
fn write_parent((rig, url): &(Rig, String)) -> String {
    let parent = application(url, "parent", "argo/apps", "");
    rig.project.write("argo/apps/all.yaml", children(url, "")).write("argo/parent.yaml", &parent);
    parent
}

const DEFAULT_PROJECT: &str = "apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default, namespace: argocd}
spec: {sourceRepos: ['*'], destinations: [{server: '*', namespace: '*'}]}
";

#[test]
#[ignore = "needs Flux's controllers in STACKBRIDGE_LIVE_PROGRAMS"]
fn kustomizations_below_a_bootstrap() {
    isolated(|| {
        let site @ (rig, url) = &before_stackbridge(FLUX);
        let kustomization = |name: &str, path: &str| {
            format!(
                "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n\
                 metadata: {{name: {name}, namespace: flux-system}}\n\
                 spec: {{interval: 1m, prune: true, path: ./{path}, sourceRef: {{kind: GitRepository, name: flux-system}}}}\n"
            )
        };
        let bootstrap = format!(
            "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\n\
             metadata: {{name: flux-system, namespace: flux-system}}\n\
             spec: {{interval: 1m, url: '{url}', ref: {{branch: main}}}}\n{}",
            kustomization("flux-system", "clusters/dev")
        );
        rig.project.write("clusters/dev/flux-system/gotk-sync.yaml", &bootstrap);
        let objects = APPS.map(|app| kustomization(app, &format!("apps/{app}/base")));
        rig.project.write("clusters/dev/apps.yaml", objects.concat());
        prove("flux", site, &bootstrap, "skip the command", || {
            rig.project.run("generate").ok();
            rig.project.git(&["rm", "-q", "clusters/dev/apps.yaml"]);
            rig.push("Take over");
        });
    });
}

#[test]
#[ignore = "needs Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn applications_with_their_parent() {
    isolated(|| {
        let site @ (rig, _) = &before_stackbridge(APP_OF_APPS);
        let parent = write_parent(site);
        prove(
            "a parent",
            site,
            &format!("{DEFAULT_PROJECT}{parent}"),
            "they point `parent`",
            || {
                rig.follow("generate");
                rig.project.git(&["rm", "-qr", "argo"]);
                rig.push("Delete the old objects");
            },
        );
    });
}

#[test]
#[ignore = "needs Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn applications_whose_parent_stays() {
    isolated(|| {
        let site @ (rig, url) = &before_stackbridge(APP_OF_APPS);
        let parent = write_parent(site);
        rig.project.write("argo/apps/other.yaml", config_map("other"));
        prove(
            "a parent that stays",
            site,
            &format!("{DEFAULT_PROJECT}{parent}"),
            "Prune=false",
            || {
                let key = "argocd.argoproj.io/sync-options";
                rig.project
                    .write("argo/apps/all.yaml", children(url, &format!("{key}: Prune=false")));
                rig.push("Keep the children");
                let is_kept =
                    |owner: &&serde_json::Value| owner["metadata"]["annotations"][key].is_string();
                rig.until("that is live", || {
                    rig.owners().iter().filter(is_kept).count() == APPS.len()
                });
                rig.project.git(&["rm", "-q", "argo/apps/all.yaml"]);
                rig.follow("generate");
            },
        );
    });
}

#[test]
#[ignore = "needs Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn an_application_set_applied_by_hand() {
    isolated(|| {
        let site @ (rig, url) = &before_stackbridge(APPLICATION_SET);
        let set = format!(
            "---\napiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: shop, namespace: argocd}}\n\
             spec:\n  generators: [{{list: {{elements: [{{app: db}}, {{app: web}}]}}}}]\n  \
             template: {{metadata: {{name: '{{{{app}}}}'}}, spec: {}}}\n",
            application_spec(url, "apps/{{app}}/base", "default")
        );
        rig.project.write("argo/set.yaml", &set);
        prove("an ApplicationSet", site, &format!("{DEFAULT_PROJECT}{set}"), "takes over", || {
            rig.project.git(&["rm", "-qr", "argo"]);
            rig.follow("generate");
        });
    });
}
