//! What each engine does with our output when no handover is under way.

use std::time::Duration;

use super::rig::{APP_OF_APPS, APPLICATION_SET, FLUX, Rig, STACK, isolated};
use crate::support::config_map;

/// Several times what an engine takes to go from one wave to the next.
const GRACE: Duration = Duration::from_secs(20);

#[test]
#[ignore = "needs Flux's controllers in STACKBRIDGE_LIVE_PROGRAMS"]
fn flux_keeps_the_order_and_the_lifecycles() {
    isolated(|| order_and_lifecycles(FLUX));
}

#[test]
#[ignore = "needs Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn app_of_apps_keeps_the_order_and_the_lifecycles() {
    isolated(|| order_and_lifecycles(APP_OF_APPS));
}

#[test]
#[ignore = "needs Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn an_application_set_keeps_the_order_and_the_lifecycles() {
    isolated(|| order_and_lifecycles(APPLICATION_SET));
}

fn order_and_lifecycles(engine: &str) {
    let rig = Rig::start(&[engine]);
    order(&rig, engine);
    lifecycles(&rig, engine);
}

fn order(rig: &Rig, engine: &str) {
    let exists = |what: &str| rig.cluster.get(&format!("-n shop {what}")).is_some();
    rig.workloads.hold("postgres");
    rig.follow("generate");
    rig.until("postgres is applied", || exists("statefulset/postgres"));
    std::thread::sleep(GRACE);
    assert_eq!(rig.is_ready("postgres"), Some(false));
    assert!(!exists("deployment/api") && !exists("deployment/web"), "a dependent did not wait");
    println!("{engine}: while postgres is unhealthy, api and web are not applied");

    rig.workloads.release();
    let objects = rig.settle("dev").len();
    println!("{engine}: released, and all {objects} objects are up from the printed commands");
}

fn lifecycles(rig: &Rig, engine: &str) {
    let with_data =
        |name: &str, value: &str| format!("{}data: {{key: {value}}}\n", config_map(name));
    let value = |name: &str| rig.config_map(name).map(|live| live["data"]["key"].clone());
    let entry = |name: &str| format!("- ../../apps/{name}/base\n");
    for name in ["deleted", "orphaned", "once", "unpruned", "witness"] {
        rig.project.app(&format!("apps/{name}/base"), &with_data(name, "first"));
        rig.append(STACK, &entry(name));
    }
    rig.append("apps/unpruned/base/objects.yaml", &format!("---\n{}", config_map("left")));
    rig.append(
        "stackbridge.yaml",
        "  deleted: {onRemoval: delete}\n  orphaned: {onRemoval: orphan}\n  \
         once: {lifecycle: once}\n  unpruned: {prune: false}\n  witness: {dependsOn: [once]}\n",
    );
    rig.follow("generate");
    rig.settle("dev");

    rig.cluster.kubectl(r#"-n default patch configmap/once -p '{"data":{"key":"by-hand"}}'"#).ok();
    for name in ["deleted", "orphaned"] {
        rig.project.replace(STACK, &entry(name), "");
    }
    rig.project.replace(
        "stackbridge.yaml",
        "  deleted: {onRemoval: delete}\n  orphaned: {onRemoval: orphan}\n",
        "",
    );
    rig.project.app(
        "apps/once/base",
        &format!("{}---\n{}", with_data("once", "second"), config_map("later")),
    );
    rig.project.app("apps/witness/base", &with_data("witness", "second"));
    (rig.follow("generate"))
        .says("`deleted`, and its objects will be deleted")
        .says("`orphaned`, and its objects will stay");
    rig.until("the commit has been applied", || {
        ["deleted", "orphaned"].iter().all(|unit| rig.is_ready(unit).is_none())
            && value("deleted").is_none()
            && value("later").is_some()
            && value("witness").unwrap() == "second"
    });
    rig.settle("dev");
    assert!(rig.config_map("orphaned").unwrap()["metadata"]["deletionTimestamp"].is_null());
    println!("{engine}: a removed unit's object is gone with `delete`, and stays with `orphan`");
    assert_eq!(value("once").unwrap(), "by-hand");
    println!("{engine}: a `once` unit got its new object and kept the manual edit");

    rig.project.app("apps/unpruned/base", &with_data("unpruned", "second"));
    rig.follow("generate");
    rig.until("the unit has been applied", || value("unpruned").unwrap() == "second");
    if engine != APPLICATION_SET {
        // Under RollingSync the leftover holds back the later waves, as `check` says.
        rig.project.app("apps/last/base", &config_map("last"));
        rig.append(STACK, &entry("last"));
        rig.append("stackbridge.yaml", "  last: {dependsOn: [unpruned]}\n");
        rig.follow("generate");
        rig.until("a dependent of the unit is applied", || value("last").is_some());
    }
    assert!(value("left").is_some());
    println!("{engine}: with `prune: false` an object that left git stays");
}
