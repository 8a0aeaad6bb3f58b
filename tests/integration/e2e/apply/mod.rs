//! `apply` and `delete` against a real API server. Starting one is slow, so each test that needs
//! no cluster of its own is a scenario of `scenarios`, with its own environment and namespace.

mod kubeflow;
mod site;

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::cluster::{Cluster, eventually};
use site::{Site, condition, config_map, crd, custom, deployment, hook, text};

type Scenario = fn(Site);

#[test]
#[ignore = "needs etcd, kube-apiserver, kube-controller-manager and kubectl"]
fn scenarios() {
    let cluster = &Cluster::with_controllers();
    let scenarios: [(&str, Scenario); 15] = [
        ("asks", nothing_is_written_without_consent),
        ("waits", dependents_wait_for_readiness),
        ("fails", a_failure_holds_back_its_dependents_only),
        ("late", a_time_limit_names_what_is_late),
        ("hooks", hooks_run_in_order_and_only_on_change),
        ("resumes", a_killed_run_resumes_its_hook),
        ("prunes", pruning_follows_policy),
        ("foreign", what_others_made_or_manage_is_never_deleted),
        ("moves", an_object_that_moves_between_units_is_untouched),
        ("deletes", delete_goes_backwards),
        ("roles", an_aggregated_role_settles_and_stays_deleted),
        ("namesake", another_repository_s_environment_is_left_alone),
        ("teams", stacks_of_one_name_are_kept_apart),
        ("secrets", a_refused_secret_is_not_quoted),
        ("bootstrap", bootstrap_installs_the_engine_and_its_root),
    ];
    std::thread::scope(|scope| {
        for (name, scenario) in scenarios {
            let thread = std::thread::Builder::new().name(name.to_owned());
            thread.spawn_scoped(scope, move || scenario(Site::new(cluster, name))).unwrap();
        }
    });
}

fn nothing_is_written_without_consent(site: Site) {
    site.unit("web", &[config_map("page", "1")]).stack(&["web"], "{}");
    site.run("apply $ENV")
        .exits(2)
        .prints("context test")
        .prints("+ ConfigMap/asks/page")
        .says("--yes");
    site.run("apply $ENV --yes --context tset").exits(2).says("did you mean `test`?");
    let plan = site.run("apply $ENV --dry-run --format json").ok().json();
    assert_eq!(plan["units"][0]["objects"][0]["action"], "create");
    assert!(!site.has("configmap/page"));
    assert_eq!(site.inventory(), 0);

    site.run("apply $ENV --yes").ok();
    site.run("apply $ENV").ok().prints("Nothing to change");
    site.run("delete $ENV").exits(2).prints("- ConfigMap/asks/page");
    site.run("delete $ENV --dry-run").ok();
    assert!(site.has("configmap/page"));

    site.cluster
        .kubectl("-n asks patch configmap/page -p '{\"data\": {\"value\": \"drift\"}}'")
        .ok();
    site.run("apply $ENV --yes").ok().prints("~ ConfigMap/asks/page");
    assert_eq!(site.get("configmap/page")["data"]["value"], "1");
}

fn dependents_wait_for_readiness(site: Site) {
    site.unit("db", &[deployment("db")]).unit("cache", &[deployment("cache")]);
    site.unit("queue", &[crd("waits"), custom("waits", "q")])
        .unit("web", &[config_map("web", "1")]);
    site.stack(&["web", "db", "cache", "queue"], "{web: {dependsOn: [db, cache, queue]}}");
    let run = site.start("apply $ENV --yes");
    // Side by side: none of the three is ready yet.
    for object in ["deployment/db", "deployment/cache", "things.waits.example.test/q"] {
        site.await_object(object);
    }
    site.roll_out("db");
    site.roll_out("cache");
    run.await_saying("waiting for Thing/waits/q");
    assert!(!site.has("configmap/web"));
    site.set_status("things.waits.example.test/q", condition("Ready", "True"));
    run.finish().ok();
    assert!(site.has("configmap/web"));
}

fn a_failure_holds_back_its_dependents_only(site: Site) {
    site.unit("db", &[deployment("db")]).unit("web", &[config_map("web", "1")]);
    let mut typo = config_map("typo", "1");
    typo["dta"] = json!({});
    site.unit("docs", &[config_map("docs", "1")]).unit("typo", &[typo]);
    site.stack(&["db", "web", "docs", "typo"], "{web: {dependsOn: [db]}}");
    site.run("apply $ENV --dry-run").exits(1).says("ConfigMap/fails/typo").says(".dta");
    let run = site.start("apply $ENV --yes --format json");
    site.await_object("deployment/db");
    let stuck = json!({"type": "Progressing", "status": "False",
        "reason": "ProgressDeadlineExceeded", "message": "the image is missing"});
    site.set_status("deployment/db", json!({"observedGeneration": 1, "conditions": [stuck]}));
    let outcome =
        run.finish().exits(2).says("unit `db`: Deployment/fails/db: the image is missing");
    let report = outcome.json();
    let results =
        report["units"].as_array().unwrap().iter().map(|u| (text(&u["name"]), text(&u["result"])));
    let expected = [("db", "failed"), ("docs", "done"), ("typo", "failed"), ("web", "held-back")];
    assert_eq!(results.collect::<BTreeMap<_, _>>(), expected.into());
    assert!(site.has("configmap/docs") && !site.has("configmap/web"));
}

fn a_time_limit_names_what_is_late(site: Site) {
    site.unit("db", &[deployment("db")]).stack(&["db"], "{}");
    site.run("apply $ENV --yes --no-wait").ok();
    site.set_status(
        "deployment/db",
        json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1}),
    );
    site.run("apply $ENV --yes --timeout 1s")
        .exits(2)
        .says("Deployment/late/db: 0 of 1 pods available");
    site.stack(&["db"], "{db: {timeout: 1s}}");
    site.run("apply $ENV --yes --timeout 1h").exits(2).says("gave up");
}

fn hooks_run_in_order_and_only_on_change(site: Site) {
    let objects = |version| {
        let mut announce = hook("announce", "post-install,post-upgrade", 0);
        announce["metadata"]["annotations"]["helm.sh/hook-delete-policy"] = "hook-succeeded".into();
        let migrate = hook("migrate", "pre-install,pre-upgrade", 2);
        let (create, test) = (hook("setup", "pre-install", 1), hook("test", "test", 0));
        [config_map("app", version), deployment("app"), announce, migrate, create, test]
    };
    site.unit("app", &objects("1")).unit("other", &[config_map("other", "1")]);
    site.stack(&["app", "other"], "{}");
    let run = site.start("apply $ENV --yes");
    site.await_object("job/setup");
    assert!(!site.has("job/migrate"));
    site.finish_job("setup", "Complete");
    site.await_object("job/migrate");
    assert!(!site.has("configmap/app"));
    site.finish_job("migrate", "Complete");
    run.await_saying("waiting for Deployment/hooks/app");
    assert!(!site.has("job/announce"));
    site.roll_out("app");
    site.await_object("job/announce");
    site.finish_job("announce", "Complete");
    run.finish().ok();
    assert!(!site.has("job/announce") && !site.has("job/test"));

    let (setup, migrate) = (site.uid("job/setup"), site.uid("job/migrate"));
    site.unit("other", &[config_map("other", "2")]);
    site.run("apply $ENV --yes").ok();
    assert_eq!(site.uid("job/migrate"), migrate);

    site.unit("app", &objects("2"));
    let run = site.start("apply $ENV --yes");
    eventually("the hook is made anew", || {
        site.uid("job/migrate").is_some_and(|uid| Some(uid) != migrate)
    });
    site.finish_job("migrate", "Failed");
    run.finish().exits(2).says("Job/hooks/migrate: the pre-upgrade hook did not succeed");
    assert_eq!(site.get("configmap/app")["data"]["value"], "1");
    assert_eq!(site.uid("job/setup"), setup);
}

fn a_killed_run_resumes_its_hook(site: Site) {
    site.unit("app", &[config_map("app", "1"), hook("migrate", "pre-install", 0)]);
    site.unit("early", &[config_map("early", "1"), deployment("early")])
        .stack(&["app", "early"], "{}");
    let run = site.start("apply $ENV --yes");
    site.await_object("job/migrate");
    site.await_object("deployment/early");
    drop(run);
    let migrate = site.uid("job/migrate");
    site.finish_job("migrate", "Complete");
    // The killed run never finished `early`, yet its objects are known.
    site.stack(&["app"], "{}").run("apply $ENV --yes").ok();
    assert_eq!(site.uid("job/migrate"), migrate);
    assert!(
        site.has("configmap/app") && !site.has("configmap/early") && !site.has("deployment/early")
    );
}

fn pruning_follows_policy(site: Site) {
    let units = ["plain", "unpruned", "once", "gone", "orphaned"];
    let settings =
        |extra| format!("{{unpruned: {{prune: false}}, once: {{lifecycle: once}}{extra}}}");
    for unit in units {
        site.unit(unit, &[config_map(unit, "1"), config_map(&format!("{unit}-extra"), "1")]);
    }
    site.unit("schema", &[crd("prunes"), config_map("schema", "1")]);
    site.stack(&[&units[..], &["schema"]].concat(), &settings(", orphaned: {onRemoval: orphan}"));
    site.run("apply $ENV --yes").ok();

    for unit in ["plain", "unpruned", "once", "schema"] {
        site.unit(unit, &[config_map(unit, "2")]);
    }
    site.stack(&["plain", "unpruned", "once", "schema"], &settings(""));
    site.run("apply $ENV --yes").ok().prints("prune: false").prints("onRemoval: orphan");
    let left = "once once-extra orphaned orphaned-extra plain schema unpruned unpruned-extra";
    assert_eq!(site.config_maps(), left);
    assert!(site.has("crd/things.prunes.example.test"));
    assert_eq!(site.get("configmap/once")["data"]["value"], "1");
    assert_eq!(site.get("configmap/plain")["data"]["value"], "2");
    site.run("apply $ENV").ok().prints("Nothing to change");
    assert_eq!(site.inventory(), 4);
}

fn what_others_made_or_manage_is_never_deleted(site: Site) {
    site.cluster.kubectl("-n foreign create configmap adopted").ok();
    let mut marked = config_map("marked", "1");
    marked["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    let [adopted, replaced, taken, ours] =
        ["adopted", "replaced", "taken", "ours"].map(|n| config_map(n, "1"));
    site.unit("app", &[adopted, replaced, taken, ours, marked]).stack(&["app"], "{}");
    site.run("apply $ENV --yes").ok();
    assert_eq!(site.get("configmap/adopted")["data"]["value"], "1");
    site.cluster.kubectl("-n foreign delete configmap replaced").ok();
    site.cluster.kubectl("-n foreign create configmap replaced").ok();
    site.cluster
        .kubectl("-n foreign label configmap taken kustomize.toolkit.fluxcd.io/name=app")
        .ok();
    site.run("apply $ENV --dry-run").ok().says("Flux manages 1 of these objects");
    site.run("delete $ENV --yes --purge").ok().prints("something else created it");
    assert_eq!(site.config_maps(), "adopted marked replaced taken");
}

fn an_object_that_moves_between_units_is_untouched(site: Site) {
    site.unit("old", &[config_map("moving", "1")]).stack(&["old"], "{}");
    site.run("apply $ENV --yes").ok();
    let before = site.get("configmap/moving");
    site.unit("new", &[config_map("moving", "1")]).stack(&["new"], "{}");
    site.run("apply $ENV --yes").ok();
    assert_eq!(site.get("configmap/moving"), before);
    site.run("delete $ENV --yes").ok();
    assert!(!site.has("configmap/moving"));
}

fn delete_goes_backwards(site: Site) {
    let namespace =
        |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let inside = |name, namespace: &str| {
        let mut object = config_map(name, "1");
        object["metadata"]["namespace"] = namespace.into();
        object
    };
    let mut guarded = custom("deletes", "guarded");
    guarded["metadata"]["finalizers"] = json!(["example.test/cleanup"]);
    site.unit("operator", &[crd("deletes"), config_map("operator", "1")]).unit("user", &[guarded]);
    site.unit("spaces", &[namespace("deletes-data"), namespace("deletes-web")]);
    site.unit("data", &[inside("data", "deletes-data")])
        .unit("web", &[inside("web", "deletes-web")]);
    let units = ["operator", "user", "spaces", "data", "web"];
    site.stack(&units, "{}").run("apply $ENV --yes --no-wait").ok();

    // The configuration counts, although it was never applied.
    let delete = "{onRemoval: delete}";
    let settings = format!(
        "{{operator: {delete}, user: {delete}, spaces: {delete}, data: {{onRemoval: orphan}}}}"
    );
    let run = site.stack(&units, &settings).start("delete $ENV --yes");
    run.await_saying("example.test/cleanup");
    assert!(site.has("configmap/operator"));
    let release = "patch things.deletes.example.test/guarded --type merge -p '{\"metadata\": {\"finalizers\": null}}'";
    site.cluster.kubectl(&format!("-n deletes {release}")).ok();
    run.finish().ok().prints("ConfigMap/deletes-data/data would go with it");
    assert!(!site.has("configmap/operator") && !site.has("crd/things.deletes.example.test"));
    assert!(!site.has("namespace/deletes-web"));
    assert_eq!(site.get("namespace/deletes-data")["status"]["phase"], "Active");
    assert_eq!(site.inventory(), 0);
}

fn an_aggregated_role_settles_and_stays_deleted(site: Site) {
    let role = |name, labels, rules| {
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
            "metadata": {"name": name, "labels": labels}, "rules": rules})
    };
    let label = json!({"example.test/aggregate": "true"});
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    let mut whole = role("roles-whole", json!({"app": "roles"}), json!([]));
    whole["aggregationRule"] = json!({"clusterRoleSelectors": [{"matchLabels": label}]});
    site.unit("roles", &[whole, role("roles-part", label, rules.clone())]).stack(&["roles"], "{}");
    site.run("apply $ENV --yes").ok();
    eventually("it is filled in", || site.get("clusterrole/roles-whole")["rules"] == rules);
    site.run("apply $ENV").ok().prints("Nothing to change");

    // Do what the controller does when it loses the race with a deletion.
    let hold =
        r#"patch clusterrole/roles-part -p '{"metadata": {"finalizers": ["example.test/hold"]}}'"#;
    site.cluster.kubectl(hold).ok();
    let run = site.start("delete $ENV --yes");
    run.await_saying("example.test/hold");
    let revived = role("roles-whole", json!({}), rules).to_string();
    let as_controller = "apply --server-side --field-manager clusterrole-aggregation-controller";
    site.cluster.kubectl_with(as_controller, &revived).ok();
    site.cluster.kubectl(&hold.replace(r#"["example.test/hold"]"#, "null")).ok();
    run.finish().ok();
    assert!(!site.has("clusterrole/roles-whole"));
}

fn another_repository_s_environment_is_left_alone(site: Site) {
    site.unit("web", &[config_map("first", "1")]).unit("db", &[config_map("db", "1")]);
    site.stack(&["web", "db"], "{}").run("apply $ENV --yes").ok();
    site.project.git(&["remote", "set-url", "origin", "https://git.example.test/acme/other.git"]);
    site.unit("web", &[config_map("second", "1")]).stack(&["web"], "{}");
    site.run("apply $ENV --yes").ok().says("from another repository");
    site.run("delete $ENV --yes").ok();
    assert_eq!(site.config_maps(), "db first");
}

fn stacks_of_one_name_are_kept_apart(site: Site) {
    let stack = |team: &str, name: &str| {
        let mut object = config_map(name, "1");
        object["metadata"]["namespace"] = "teams".into();
        let write = |file: &str, text: &str| site.project.write(&format!("{team}/{file}"), text);
        write("web/object.yaml", &object.to_string());
        write("web/kustomization.yaml", "resources: [object.yaml]\n");
        write("teams/kustomization.yaml", "resources: [../web]\n");
    };
    stack("a", "a1");
    stack("b", "b1");
    site.run("apply --stack a/teams --yes").ok();
    site.run("delete --stack b/teams --yes").ok().says("from another stack");
    site.run("apply --stack b/teams --yes").ok().says("from another stack");
    assert_eq!(site.config_maps(), "a1 b1");
    stack("a", "a2");
    site.run("apply --stack a/teams --yes").ok();
    assert_eq!(site.config_maps(), "a2 b1");
    site.run("delete --stack a/teams --yes").ok();
    assert_eq!((site.config_maps().as_str(), site.inventory()), ("b1", 1));

    // Once it is configured, it is the same environment whatever its stack.
    for (team, left) in [("b", "b1"), ("a", "a2")] {
        let environments = format!("{{teams: {{stack: {team}/teams, engine: plain}}}}");
        site.project
            .write("stackbridge.yaml", format!("version: 1\nenvironments: {environments}\n"));
        site.run("apply $ENV --yes").ok();
        assert_eq!((site.config_maps().as_str(), site.inventory()), (left, 1));
    }
    site.run("delete --stack b/teams --yes").ok().says("from another stack");
    site.run("delete --stack a/teams --yes").ok();
    assert_eq!((site.config_maps().as_str(), site.inventory()), ("", 0));
}

fn a_refused_secret_is_not_quoted(site: Site) {
    let secret = |name, field: &str, value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, field: {"key": value}});
    let secrets =
        [secret("a", "stringData", json!(8_675_309)), secret("b", "data", json!("hunter2!"))];
    site.unit("app", &secrets).stack(&["app"], "{app: {timeout: 2s}}");
    for flags in ["--dry-run", "--yes", "--yes --format json"] {
        let outcome = site
            .run(&format!("apply $ENV {flags}"))
            .says("Secret/secrets/a")
            .says("Secret/secrets/b");
        let all = outcome.stdout + &outcome.stderr;
        assert!(!all.contains("675309") && !all.contains("hunter2"), "{all}");
        assert!(!all.contains("gave up") && !all.contains("--timeout"), "{all}");
    }
}

fn bootstrap_installs_the_engine_and_its_root(site: Site) {
    // The engine's installation, cut down to its settings and the kinds that it defines.
    let mut settings = config_map("argocd-cm", "1");
    settings["metadata"]["labels"] = json!({"app.kubernetes.io/part-of": "argocd"});
    let definition = |kind: &str| {
        let plural = format!("{}s", kind.to_lowercase());
        let mut crd = crd("");
        crd["metadata"]["name"] = format!("{plural}.argoproj.io").into();
        crd["spec"]["group"] = "argoproj.io".into();
        crd["spec"]["names"] = json!({"kind": kind, "plural": plural});
        crd["spec"]["versions"][0]["name"] = "v1alpha1".into();
        crd
    };
    site.unit("argo", &[settings, definition("Application"), definition("AppProject")]);
    site.unit("network", &[config_map("network", "1")]).unit("web", &[config_map("web", "1")]);
    site.stack(&["argo", "network", "web"], "{argo: {lifecycle: once, dependsOn: [network]}}");
    site.run("apply $ENV --bootstrap --yes").exits(2).says("no root object");
    let engine = "engine: argo-app-of-apps, argo: {namespace: bootstrap}";
    site.project.replace("stackbridge.yaml", "engine: plain", engine);
    site.run("generate").ok();
    site.run("apply $ENV --bootstrap --yes --no-wait").ok();
    assert_eq!(site.config_maps(), "argocd-cm network");
    assert!(site.has("applications.argoproj.io/bootstrap"));
    let data = &site.get("configmap/argocd-cm")["data"];
    assert!(
        data["value"] == "1"
            && data["resource.customizations.health.argoproj.io_Application"].is_string()
    );
    site.run("apply $ENV --bootstrap --no-wait").ok().prints("Nothing to change");
}
