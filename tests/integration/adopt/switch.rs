//! A switch carries what it can, and refuses the rest before its first step.

use serde_json::json;

use super::{argo, flux, homeless, workloads};
use crate::support::{Project, config_map};
use crate::wired::{application, kustomization, set_of_folders};

const SOPS: &str = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s, namespace: default}\n\
    stringData: {a: 'ENC[AES256_GCM,data:aa]'}\nsops: {mac: 'ENC[AES256_GCM,data:aa]'}\n";
const PLAIN_SECRET: &str = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s, namespace: flux-system}\n\
    stringData: {token: hunter2-token}\n";

#[test]
fn an_entry_is_adopted_switched_and_switched_back() {
    let project = flux::nested();
    let before = project.with_entry("").deployed();
    let files = project.files();
    project
        .run("switch prod --to argo-app-of-apps --dry-run")
        .ok()
        .says("in 5 steps")
        .says("5. arm")
        .says("stays with `flux`");
    assert!(project.files() == files);

    project.switches_to("argo-app-of-apps");
    let mut after = project.deployed();
    assert_eq!(Vec::from_iter(after.keys()), ["Namespace//data", "Namespace//shop"]);
    after.extend(workloads(&project.run("render --offline --entry stacks/argo/prod").ok()));
    assert_eq!(after, before);

    project.switches_to("flux");
    assert_eq!(project.deployed(), before);
    assert!(!project.has("stacks/argo"));
}

#[test]
fn a_switch_can_stop_after_its_adoption() {
    let project = argo::with_apps(&set_of_folders());
    project
        .with_entry("")
        .run("switch prod --to flux")
        .ok()
        .says("stackbridge switch prod --continue");
    project.commit("Adopt").run("generate --check").ok();
    project.run("switch prod").ok().says("start the handover to flux");
    project.run("switch prod --abort").ok().says("argo-applicationset, with no handover");
    assert_eq!(project.git(&["diff", "--name-only"]), "stackbridge.lock");
}

#[test]
fn what_flux_alone_can_do_blocks_the_switch_before_the_adoption() {
    let variable = config_map("web") + "data: {k: '${token}'}\n";
    let hook = config_map("web") + "  annotations: {argocd.argoproj.io/hook: PreSync}\n";
    for (spec, objects, message) in [
        ("decryption: {provider: sops}", SOPS.to_owned(), "encrypted with SOPS"),
        (
            "postBuild: {substituteFrom: [{kind: Secret, name: s}]}",
            variable + PLAIN_SECRET,
            "whose value is not in git",
        ),
        ("", hook, "is a hook to only one"),
        ("namePrefix: x-", config_map("web"), "would no longer deploy ConfigMap/default/x-web"),
        ("suspend: true", config_map("web"), "does not sync by itself"),
    ] {
        let project = flux::two_apps(spec);
        project.app("apps/web", &objects).with_entry("");
        let said = project.refuses("switch prod --to argo-app-of-apps").says(message);
        assert!(!said.stderr.contains("hunter2"));
        let report = project
            .run("switch prod --to argo-app-of-apps --dry-run --format json")
            .exits(1)
            .json();
        assert_eq!(report["dryRun"]["steps"], json!(["disarm", "adopt", "remove", "arm"]));
    }
}

#[test]
fn an_entry_is_not_switched_without_a_deployer_that_has_to_stay() {
    let project = argo::with_apps(
        &(application("db", "apps/db", "") + &application("web", "apps/web", "plugin: {name: x}")),
    );
    project
        .with_entry("")
        .refuses("switch prod --to flux")
        .says("`web` cannot be adopted")
        .says("the plugin `x`");
    project.adopts("adopt prod");
    project.run("switch prod --to flux").ok().says("the objects of `web`");
}

#[test]
fn a_hand_written_dependant_blocks_the_switch() {
    let project = flux::two_apps("dependsOn: [{name: db}]");
    project.with_entry("").adopts("adopt prod --only db");
    project
        .refuses("switch prod --to argo-app-of-apps")
        .says("the hand-written `web` waits for `db`");
}

#[test]
fn another_cluster_needs_credentials() {
    let project = argo::fleet("sites/{{name}}", "");
    project.refuses("switch prod --to flux").says("give `eu` a `kubeConfigSecret`");
    project.refuses("switch prod --to plain").says("deploys to one cluster");
    for name in ["eu", "us"] {
        project.replace(
            "stackbridge.yaml",
            &format!("name: {name},"),
            &format!("name: {name}, kubeConfigSecret: to-{name},"),
        );
    }
    project.switches_to("flux");
    assert_eq!(
        project.yaml("stacks/flux/prod/units/web-us.yaml")["spec"]["kubeConfig"],
        json!({"secretRef": {"name": "to-us"}})
    );
}

#[test]
fn a_kubeconfig_becomes_a_cluster() {
    let remote =
        kustomization("web", "apps/web", "kubeConfig: {secretRef: {name: edge-kubeconfig}}");
    let project = Project::wired(&(kustomization("here", "apps/web", "") + &remote));
    project.app("apps/web", &config_map("web")).with_entry("").switches_to("argo-app-of-apps");
    assert_eq!(
        project.yaml("stacks/argo/prod/units/web.yaml")["spec"]["destination"],
        json!({"name": "edge"})
    );
}

/// A generated environment that is live, and whose `web` has no namespace.
fn live(engine: &str, settings: &str) -> Project {
    let project = Project::two_apps();
    project
        .app("apps/web/base", &homeless("web", "{k: v}"))
        .configure(engine, settings)
        .run("generate")
        .ok();
    project.commit("Deploy");
    project
}

#[test]
fn one_engines_own_settings_block_it_until_they_are_moved_or_accepted() {
    let patch = "[{target: {name: db}, patch: '- {op: add, path: /data, value: {k: v}}'}]";
    let own = format!(
        "    defaults: {{defaultNamespace: a}}\n    flux: {{set: {{Kustomization: {{spec: {{patches: {patch}}}}}}}}}\n"
    );
    let project = live("flux", &own);
    project.refuses("switch dev --to plain").says("another ConfigMap/default/db").says("`data`");
    // To drop them along with the engine is no way round it.
    project
        .configure("plain", "    defaults: {defaultNamespace: a}\n")
        .refuses("generate")
        .says("another ConfigMap/default/db");
    for settings in [
        format!("{own}    acceptDifferences: ['ConfigMap/default/db#data']\n"),
        format!("    defaults: {{defaultNamespace: a, patches: {patch}}}\n"),
    ] {
        project.configure("flux", &settings).run("switch dev --to plain --dry-run").ok();
    }
}

#[test]
fn what_argo_cd_alone_does_blocks_the_switch() {
    for (settings, file, message) in [
        (
            "    argo: {destination: {namespace: shop}}\n",
            "",
            "would no longer deploy ConfigMap/shop/web",
        ),
        ("", "", "has no namespace, and `flux` has no default"),
        ("    argo: {destination: {name: spoke}}\n", "", "flux.runsOn: spoke"),
        (
            "    argo: {set: {Application: {spec: {source: {plugin: {name: x}}}}}}\n",
            "",
            "is not known",
        ),
        ("", ".argocd-source-dev-web.yaml", "reads `apps/web/base/.argocd-source-dev-web.yaml`"),
    ] {
        let project = live("argo-app-of-apps", settings);
        if !file.is_empty() {
            project.write(&format!("apps/web/base/{file}"), "kustomize: {namePrefix: x-}");
        }
        project.refuses("switch dev --to flux").says(message);
    }
}

#[test]
fn it_is_proven_again_before_the_new_engine_takes_over() {
    let project = live("flux", "    defaults: {defaultNamespace: a}\n    flux: {sops: {}}\n");
    project.run("switch dev --to argo-app-of-apps").ok();
    project.app("apps/db/base", &(config_map("db") + SOPS)).commit("Disarm");
    project.run("generate --check").ok();
    project.refuses("switch dev --continue --assume-live").says("encrypted with SOPS");
    project.run("switch dev --abort").ok();
}
