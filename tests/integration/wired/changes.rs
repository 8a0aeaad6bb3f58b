//! `diff` gives hand-written deployers the verdicts that it gives generated ones.

use super::{CLAIM, URL, application, kustomization, map, set_of_folders, source};
use crate::support::{Project, config_map};

const ENTRY: &str = "clusters/prod/all.yaml";
const OBJECTS: &str = "apps/db/objects.yaml";

type Edit = fn(&Project) -> &Project;

/// `apps/db` holds a claim and a ConfigMap, and these objects deploy it.
fn deployed(wiring: &str) -> Project {
    let project = Project::wired(&(config_map("settings") + wiring));
    project.app("apps/db", &(config_map("db") + CLAIM)).app("apps/web", &config_map("web"));
    project.commit("Deploy");
    project
}

fn loses_claim(project: &Project) -> bool {
    let outcome = project.on_entry("diff --base HEAD --fail-on danger");
    assert!(matches!(outcome.code, Some(0 | 1)), "{}{}", outcome.stdout, outcome.stderr);
    outcome.code == Some(1) && outcome.stdout.contains("PersistentVolumeClaim/default/data")
}

fn bootstrap_source() -> String {
    source("GitRepository", "flux-system", &format!("{{url: '{URL}', ref: {{branch: main}}}}"))
}

fn drop_claim(project: &Project) -> &Project {
    project.write(OBJECTS, config_map("db"))
}

fn drop_deployers(project: &Project) -> &Project {
    project.write(ENTRY, config_map("settings"))
}

fn rename(project: &Project) -> &Project {
    project.replace(ENTRY, "db", "database")
}

#[test]
fn under_flux() {
    let db = kustomization("db", "apps/db", "");
    let (unpruned, orphaning) =
        (db.replace("prune: true", "prune: false"), db.clone() + "  deletionPolicy: Orphan\n");
    let rows: [(&str, &str, Edit, bool); 12] = [
        ("edit an object", &db, |it| it.write(OBJECTS, map("db", "{a: b}") + CLAIM), false),
        ("drop the claim", &db, drop_claim, true),
        ("drop it below a path that climbs", &db.replace("./", "../"), drop_claim, true),
        ("list nothing", &db, |it| it.write("apps/db/kustomization.yaml", "resources:\n"), true),
        (
            "add a key that Flux drops",
            &db,
            |it| it.replace("apps/db/kustomization.yaml", "resources", "typo: 1\nresources"),
            false,
        ),
        ("drop it with no pruning", &unpruned, drop_claim, false),
        ("stop pruning at once", &db, |it| drop_claim(it).replace(ENTRY, "true", "false"), true),
        ("remove the deployer", &db, drop_deployers, true),
        ("remove one that orphans", &orphaning, drop_deployers, false),
        ("rename the deployer", &db, rename, true),
        ("rename one that orphans", &orphaning, rename, false),
        (
            "new namespace",
            &db,
            |it| it.replace(ENTRY, "prune", "targetNamespace: x\n  prune"),
            true,
        ),
    ];
    for (name, wiring, edit, is_lost) in rows {
        assert_eq!(loses_claim(edit(&deployed(wiring))), is_lost, "{name}");
    }
}

#[test]
fn under_argo_cd() {
    let (db, set) = (application("db", "apps/db", ""), set_of_folders());
    let finalizer = "argocd, finalizers: [resources-finalizer.argocd.argoproj.io]}";
    let cascading = db.replace("argocd}", finalizer);
    let preserving = set.clone() + "  syncPolicy: {preserveResourcesOnDeletion: true}\n";
    let options = "annotations: {argocd.argoproj.io/sync-options: 'Prune=false,Delete=false'}";
    let marked = set.replace("basename}}'", &format!("basename}}}}', {options}"));
    let unmatch: Edit = |it| it.replace(ENTRY, "apps/*", "apps/w*");
    let rows: [(&str, &str, Edit, bool); 8] = [
        ("drop the claim", &db, drop_claim, true),
        ("remove the Application", &db, drop_deployers, false),
        ("remove one with a finalizer", &cascading, drop_deployers, true),
        ("rename one with a finalizer", &cascading, rename, true),
        ("stop matching a folder", &set, unmatch, true),
        ("the same, with marks that a set ignores", &marked, unmatch, true),
        ("the same, preserved", &preserving, unmatch, false),
        ("add a folder", &set, |it| it.app("apps/new", &config_map("new")), false),
    ];
    for (name, wiring, edit, is_lost) in rows {
        assert_eq!(loses_claim(edit(&deployed(wiring))), is_lost, "{name}");
    }
}

#[test]
fn the_earlier_side_shares_no_build_that_reads_a_changed_file() {
    const LISTING: &str = "apps/db/kustomization.yaml";
    let rows: [(&str, Edit, Edit); 2] = [
        (
            "edit a base",
            |it| it.app("apps/base", CLAIM).write(LISTING, "resources: [../base]\n"),
            |it| it.write("apps/base/objects.yaml", config_map("base")),
        ),
        (
            "give a scanned folder a kustomization",
            |it| it.write(OBJECTS, CLAIM),
            |it| it.write(LISTING, "resources: []\n"),
        ),
    ];
    for (name, prepare, edit) in rows {
        let project = Project::wired(&kustomization("db", "apps/db", ""));
        prepare(&project).commit("Deploy");
        assert!(loses_claim(edit(&project)), "{name}");
    }
}

#[test]
fn hiding_a_scanned_file_prunes_its_objects() {
    let flux = kustomization("db", "loose", "");
    let sparse = flux.clone() + &bootstrap_source();
    let rows: [(&str, Edit); 5] = [
        (&sparse, |it| it.replace(ENTRY, "ref:", "sparseCheckout: [clusters, loose/more], ref:")),
        (&application("db", "loose", ""), |it| {
            it.replace(
                ENTRY,
                "'loose', ",
                "'loose', directory: {recurse: true, include: '**/*.yaml'}",
            )
        }),
        (&flux, |it| it.write(".sourceignore", "claim.yaml\n")),
        (&flux, |it| it.write("loose/kustomization.yaml", "resources: [map.yaml]\n")),
        (&application("db", "loose", ""), |it| {
            it.replace(ENTRY, "'loose', ", "'loose', directory: {exclude: claim.yaml}")
        }),
    ];
    for (wiring, hide) in rows {
        let project = deployed(wiring);
        project.write("loose/claim.yaml", CLAIM).write("loose/map.yaml", config_map("a"));
        project.write("loose/more/map.yaml", config_map("b"));
        assert!(loses_claim(hide(project.commit("Add loose files"))), "{wiring}");
    }
}

#[test]
fn a_deployer_inside_a_generated_unit_is_judged_with_what_it_deploys() {
    let edits: [Edit; 2] = [
        |it| it.app("teams/ledger", &config_map("ledger")),
        |it| it.app("apps/db/base", &config_map("db")),
    ];
    for edit in edits {
        let project = Project::two_apps();
        project.app(
            "apps/db/base",
            &(config_map("db") + &kustomization("ledger", "teams/ledger", "")),
        );
        project.app("teams/ledger", &(config_map("ledger") + CLAIM)).run("generate").ok();
        let outcome = edit(project.commit("Deploy")).run("diff --base HEAD --fail-on danger");
        outcome.exits(1).prints("PersistentVolumeClaim/default/data");
    }
}

#[test]
fn a_unit_that_becomes_unknown_is_neither_removed_nor_unchanged() {
    let project = deployed(&application("db", "apps/db", ""));
    project.replace(ENTRY, "'apps/db', ", "'apps/db', plugin: {name: build}");
    assert!(!loses_claim(&project));
    project.on_entry("diff --base HEAD").says("are not known after this change");

    drop_claim(project.commit("Use a plugin"));
    let outcome = project.on_entry("diff --base HEAD").says("may have changed");
    assert!(!(outcome.stdout + &outcome.stderr).contains("No environment changes"));
}

#[test]
fn a_variable_in_git_counts_beside_a_source_that_is_not() {
    let from = "postBuild:\n  substituteFrom:\n  \
                - {kind: ConfigMap, name: vars}\n  - {kind: Secret, name: outside}";
    let variables = map("vars", "{claim: data}").replace("default", "flux-system");
    let project = deployed(&(kustomization("db", "apps/db", from) + &variables));
    project.replace(OBJECTS, "name: data", "name: '${claim}'").commit("Use a variable");
    assert!(loses_claim(project.replace(ENTRY, "claim: data", "claim: other")));
}

#[test]
fn a_namesake_in_another_namespace_renames_a_unit_and_moves_nothing() {
    let db = kustomization("db", "apps/db", "");
    let project = deployed(&db);
    let other =
        kustomization("db", "apps/web", "").replace("namespace: flux-system", "namespace: b");
    project.write("clusters/prod/other.yaml", other);
    let report = project.on_entry("diff --base HEAD --fail-on danger").ok().stdout;
    assert!(report.contains("ConfigMap/default/web") && !report.contains("Claim"), "{report}");
}

#[test]
fn a_resource_set_heeds_only_the_operators_mark() {
    for (group, is_lost) in
        [("kustomize.toolkit.fluxcd.io", true), ("fluxcd.controlplane.io", false)]
    {
        let project = deployed(&format!(
            "---
apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSet
metadata: {{name: claims, namespace: flux-system}}
spec:
  inputs: [{{name: data}}, {{name: logs}}]
  resources:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {{name: << inputs.name >>, namespace: default, annotations: {{{group}/prune: disabled}}}}
"
        ));
        assert_eq!(loses_claim(project.replace(ENTRY, "{name: data}, ", "")), is_lost, "{group}");
    }
}

#[test]
fn a_root_that_holds_its_own_deployer_is_one_unit_wherever_it_points() {
    let own = kustomization("flux-system", "clusters/prod", "");
    let project = deployed(
        &(kustomization("db", "apps/db", "") + CLAIM.replace("name: data", "name: logs").as_str()),
    );
    project
        .write("clusters/prod/sync.yaml", &own)
        .on_entry("diff --base HEAD --fail-on danger")
        .ok();
    project.commit("Bootstrap").replace(
        "clusters/prod/sync.yaml",
        "./clusters/prod",
        "./clusters/next",
    );
    project.write("clusters/next/sync.yaml", own.replace("clusters/prod", "clusters/next"));
    assert!(loses_claim(&project));
}

#[test]
fn a_known_child_is_compared_while_its_parent_becomes_unknown() {
    let project = deployed(&application("all", "wiring", ""));
    project.app("wiring", &application("db", "apps/db", "")).commit("Add a level");
    let sources = format!(
        "  sources: [{{repoURL: '{URL}', path: wiring}}, {{repoURL: 'https://charts.test', chart: a}}]\n"
    );
    assert!(loses_claim(drop_claim(project.write(ENTRY, project.read(ENTRY) + &sources))));
}

#[test]
fn a_change_to_what_is_not_worked_out_is_said_to_be_unknown() {
    let flux = kustomization("db", "apps/db", "");
    let secret = "---\napiVersion: v1\nkind: Secret\n\
                  metadata: {name: vars, namespace: flux-system}\nstringData: {v: one}\n";
    let from = "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}";
    let rows: [(String, Edit); 7] = [
        (super::with_source(&flux, "OCIRepository", "fleet"), drop_claim),
        (application("db", "apps/db", "").replace("acme", "mirror"), drop_claim),
        (flux + &bootstrap_source(), |it| it.replace(ENTRY, "branch: main", "tag: v1")),
        (kustomization("db", "named", from) + secret, |it| it.replace(ENTRY, "v: one", "v: two")),
        (kustomization("all", "broken", ""), drop_claim),
        (application("db", "overlay", "plugin: {name: build}"), drop_claim),
        (application("db", "apps/web", "helm: {valueFiles: [../../values.yaml]}"), |it| {
            it.write("values.yaml", "size: 2\n")
        }),
    ];
    for (wiring, edit) in rows {
        let project = deployed(&wiring);
        project.app("named", &CLAIM.replace("name: data", "name: 'data-${v}'"));
        project.write("values.yaml", "size: 1\n");
        project.write("overlay/kustomization.yaml", "resources: [../apps/db]\n");
        project.app("broken", &kustomization("db", "apps/db", ""));
        project.write("broken/kustomization.yaml", "resources: [objects.yaml, gone.yaml]\n");
        edit(project.commit("Add the folders"))
            .on_entry("diff --base HEAD")
            .says("may have changed");
    }
}

#[test]
fn a_cluster_is_known_by_its_server() {
    let cluster = "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: spoke\n  namespace: argocd\n  \
                   labels: {argocd.argoproj.io/secret-type: cluster}\n\
                   stringData: {name: eu, server: 'https://me:hunter2@one.test'}\n";
    let db = application("db", "apps/db", "")
        .replace("server: 'https://kubernetes.default.svc'", "name: eu");
    let project = deployed(&(db + cluster));
    assert!(!project.on_entry("list --format json").ok().stdout.contains("hunter2"));
    project.write(ENTRY, project.read(ENTRY).replace("name: eu", "name: europe"));
    assert!(!loses_claim(&project));
    assert!(loses_claim(project.replace(ENTRY, "one.test", "two.test")));
}
