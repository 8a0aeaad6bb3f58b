//! What `generate` and `diff` say that a change does to live objects.

mod controller;
mod property;
pub mod rows;
pub mod shop;

use serde_json::Value;

use rows::{Row, Verdict};
use shop::{Shop, Step};

/// Finds what the commands say of the working tree, and fails unless they agree with each other.
fn verdict(shop: &Shop) -> Result<Verdict, String> {
    let project = &shop.project;
    let diff = project.run("diff --base HEAD --format json --fail-on danger");
    let generate = project.run("generate");
    let said = format!("diff:\n{}{}\ngenerate:\n{}", diff.stdout, diff.stderr, generate.stderr);
    let report: Value = serde_json::from_str(&diff.stdout).map_err(|_| said.clone())?;
    let environments = report["environments"].as_array().unwrap().iter();
    let mut dangers = environments.flat_map(|one| one["dangers"].as_array().unwrap());
    let Some(danger) = dangers.find(|danger| danger["object"]["kind"] != "ConfigMap") else {
        let is_disarming = project.read("stackbridge.lock").contains("step: disarm");
        return match (diff.code, generate.code) {
            (Some(0), Some(0)) if is_disarming => Ok(Verdict::Staged),
            (Some(0), Some(0)) if diff.stdout.contains("\"orphaned\": true") => {
                Ok(Verdict::Orphaned)
            }
            (Some(0), Some(0)) if !generate.stderr.contains("PersistentVolumeClaim") => {
                Ok(Verdict::Safe)
            }
            _ => Err(said),
        };
    };
    let id = danger["id"].as_str().unwrap().to_owned().leak();
    let is_same = generate.stderr.contains(danger["message"].as_str().unwrap());
    match (diff.code, generate.code) {
        (Some(1), Some(0)) if is_same => Ok(Verdict::Refused(id)),
        // The lock's own guards come first, in their own words.
        (Some(1), Some(2)) if is_same || generate.stderr.contains("--allow-removal") => {
            Ok(Verdict::Lost(id))
        }
        _ => Err(said),
    }
}

fn check(rows: &[Row], engine: &'static str) {
    let mut faults = Vec::new();
    for row in rows {
        let Some(expected) = row.verdict(engine) else { continue };
        let shop = Shop::new(row.name, engine);
        // RollingSync has its own rules, which `a_rolling_set_syncs_an_empty_build` covers.
        shop.edit(Step::Set("argo.rollingSync", "false")).edit(Step::Land);
        shop.edit_all(row.steps);
        match verdict(&shop) {
            Ok(found) if found == expected => {}
            Ok(found) => faults.push(format!("{}: {found:?}, not {expected:?}", row.name)),
            Err(said) => faults.push(format!("{}: the commands disagree\n{said}", row.name)),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_row_under_flux() {
    rows::ALL.iter().for_each(|rows| check(rows, "flux"));
}

#[test]
fn every_row_under_an_app_of_apps() {
    rows::ALL.iter().for_each(|rows| check(rows, "argo-app-of-apps"));
}

#[test]
fn every_row_under_an_application_set() {
    rows::ALL.iter().for_each(|rows| check(rows, "argo-applicationset"));
}

fn landed(engine: &'static str, steps: &[Step]) -> Shop {
    let shop = Shop::new("shop", engine);
    shop.edit_all(steps);
    shop.edit(Step::Land);
    shop
}

#[test]
fn a_rolling_set_syncs_an_empty_build() {
    let shop = landed("argo-applicationset", &[Step::Set("units.a.onRemoval", "orphan")]);
    shop.edit(Step::Write("apps/a/base/kustomization.yaml", "resources: []\n"));
    assert_eq!(verdict(&shop), Ok(Verdict::Lost("pruned")));
}

#[test]
fn one_object_cannot_be_in_two_units() {
    let shop = landed("flux", &[]);
    shop.edit(Step::App("b/base", &[shop::CLAIM]));
    shop.project.refuses("generate").says("PersistentVolumeClaim/shop/data");
}

#[test]
fn a_cluster_that_leaves_a_fleet_loses_its_claims() {
    for (engine, key, both, one) in [
        ("flux", "flux.clusters", "[{name: eu}, {name: us}]", "[{name: eu}]"),
        ("argo-applicationset", "argo.clusters", "{names: [eu, us]}", "{names: [eu]}"),
    ] {
        let shop = landed(engine, &[Step::Set(key, both)]);
        shop.edit(Step::Set(key, one));
        assert_eq!(verdict(&shop), Ok(Verdict::Lost("pruned")), "{engine}");
    }
}

#[test]
fn an_environment_that_goes_may_take_its_claims() {
    for engine in ["flux", "argo-app-of-apps"] {
        let shop = landed(engine, &[]);
        let other = "environments: {other: {stack: apps/b/base, engine: plain}}";
        shop.edit(Step::Write("stackbridge.yaml", other));
        assert_eq!(verdict(&shop), Ok(Verdict::Lost("pruned")), "{engine}");
    }
}

#[test]
fn deleting_the_lock_or_the_output_turns_no_guard_off() {
    for gone in [&["stackbridge.lock"][..], &["stacks/flux"], &["stackbridge.lock", "stacks/flux"]]
    {
        for is_committed in [false, true] {
            let shop = landed("flux", &[]);
            shop.project.git(&[&["rm", "-rq"], gone].concat());
            if is_committed {
                shop.project.commit("Start again");
            }
            shop.edit(Step::App("a/base", &[]));
            assert_eq!(verdict(&shop), Ok(Verdict::Lost("pruned")), "{gone:?} {is_committed}");
        }
    }
}

#[test]
fn a_fold_that_was_committed_without_generating_still_stops() {
    let shop = landed("flux", &[]);
    shop.edit(Step::Git(&["rm", "-rq", "apps/b"])).edit(Step::Stack(&["a/base"]));
    let folded = "{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: $NS}}";
    shop.edit(Step::Append("apps/a/base/objects.yaml", "\n---\n"));
    shop.edit(Step::Append("apps/a/base/objects.yaml", folded)).edit(Step::Set("units.b", "null"));
    shop.project.commit("Fold").refuses("generate").says("moves from `b` to `a`");

    let clone = crate::support::Project::without_git();
    clone.git(&[
        "clone",
        "-q",
        "--depth=1",
        &format!("file://{}", shop.project.root().display()),
        ".",
    ]);
    clone.refuses("generate --offline").says("before this change cannot be had");
}

#[test]
fn diff_judges_generated_files_that_were_edited_by_hand() {
    let rendered = "stacks/flux/shop/rendered/a";
    let unlist = Step::Replace(
        "stacks/flux/shop/rendered/a/kustomization.yaml",
        "- persistentvolumeclaim_shop_data.yaml\n",
        "",
    );
    let remove = Step::Git(&["rm", "-q", "stacks/flux/shop/units/a.yaml"]);
    for (source, edit) in [("kustomize", remove), ("rendered", unlist)] {
        let shop = landed("flux", &[Step::Set("source", source)]);
        assert_eq!(shop.project.has(rendered), source == "rendered");
        assert_eq!(
            crate::diff::dangers(&shop.edit(edit).project),
            ["pruned PersistentVolumeClaim/data"]
        );
    }
}

#[test]
fn an_overlay_is_judged_for_every_environment_that_deploys_it() {
    let project = crate::support::Project::two_apps();
    let stack =
        |namespace| project.stack("dev", &["apps/db/base"], &format!("namespace: {namespace}\n"));
    project.app("apps/db/base", &shop::CLAIM.replace("$NS", "default"));
    let prod = "    units: {db: {prune: false}}\n  prod: {stack: stacks/dev, engine: flux}\n";
    stack("old").configure("flux", prod).run("generate").ok();
    project.commit("Generate");
    stack("new").commit("Change the stack, and leave its overlays stale");
    project.refuses("generate dev").says("of `prod`");
    project.run("generate --allow-removal").ok();
    project.run("diff prod --base HEAD --fail-on danger").exits(1);
}

#[test]
fn generate_says_that_it_knows_nothing_without_git() {
    let shop = landed("flux", &[]);
    std::fs::remove_dir_all(shop.project.root().join(".git")).unwrap();
    shop.project.run("generate").ok().says("is not known without git");
}
