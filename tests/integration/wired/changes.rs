//! `diff` gives hand-written deployers the verdicts that it gives generated ones.

use super::{CLAIM, application, kustomization, map, set_of_folders};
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
    let rows: [(&str, &str, Edit, bool); 9] = [
        ("edit an object", &db, |it| it.write(OBJECTS, map("db", "{a: b}") + CLAIM), false),
        ("drop the claim", &db, drop_claim, true),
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
    let unmatch: Edit = |it| it.replace(ENTRY, "apps/*", "apps/w*");
    let rows: [(&str, &str, Edit, bool); 7] = [
        ("drop the claim", &db, drop_claim, true),
        ("remove the Application", &db, drop_deployers, false),
        ("remove one with a finalizer", &cascading, drop_deployers, true),
        ("rename one with a finalizer", &cascading, rename, true),
        ("stop matching a folder", &set, unmatch, true),
        ("the same, preserved", &preserving, unmatch, false),
        ("add a folder", &set, |it| it.app("apps/new", &config_map("new")), false),
    ];
    for (name, wiring, edit, is_lost) in rows {
        assert_eq!(loses_claim(edit(&deployed(wiring))), is_lost, "{name}");
    }
}

#[test]
fn hiding_a_scanned_file_prunes_its_objects() {
    let flux = kustomization("db", "loose", "");
    let rows: [(&str, Edit); 3] = [
        (&flux, |it| it.write(".sourceignore", "claim.yaml\n")),
        (&flux, |it| it.write("loose/kustomization.yaml", "resources: [map.yaml]\n")),
        (&application("db", "loose", ""), |it| {
            it.replace(ENTRY, "'loose', ", "'loose', directory: {exclude: claim.yaml}")
        }),
    ];
    for (wiring, hide) in rows {
        let project = deployed(wiring);
        project.write("loose/claim.yaml", CLAIM).write("loose/map.yaml", config_map("a"));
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
