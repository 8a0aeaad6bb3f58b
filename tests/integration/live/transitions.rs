//! The rows of `transitions`, put to the real controllers. A claim must be lost exactly where the
//! verdict says so, which makes each row that loses it a control for those that keep it.
//!
//! Every row has a repository and a namespace of its own, and they all advance together. The last
//! commit arrives in the worst order: at unit `a`, then at unit `b`, and last at the root.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::rig::{APP_OF_APPS, FLUX, Rig, isolated, serve};
use crate::support::Outcome;
use crate::support::forges::Server;
use crate::transitions::rows::{ALL, Verdict};
use crate::transitions::shop::{Shop, Step};

/// A controller takes a moment to follow one act with the next, as a sync follows a comparison.
const QUIET_POLLS: usize = 4;

struct Trial {
    shop: Shop,
    verdict: Verdict,
    /// The steps of each commit that is still to come, the last one first.
    commits: Vec<&'static [Step]>,
    _git: Server,
}

#[test]
#[ignore = "needs Flux's controllers in STACKBRIDGE_LIVE_PROGRAMS"]
fn flux_does_what_each_verdict_says() {
    isolated(|| run(FLUX));
}

#[test]
#[ignore = "needs Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn argo_cd_does_what_each_verdict_says() {
    isolated(|| run(APP_OF_APPS));
}

fn run(engine: &'static str) {
    let rig = Rig::start(&[engine]);
    let rows = ALL.into_iter().flatten().filter(|row| row.is_live);
    let rows: Vec<_> = rows.filter_map(|row| Some((row, row.verdict(engine)?))).collect();
    let mut faults = Vec::new();
    for batch in rows.chunks(12) {
        let mut trials = Vec::new();
        for (row, verdict) in batch {
            let shop = Shop::new(row.name, engine);
            let commits = row.steps.rsplit(|step| matches!(step, Step::Land)).collect();
            trials.push(Trial { _git: connect(&rig, &shop), shop, verdict: *verdict, commits });
        }
        faults.extend(judge(&rig, &mut trials));
        // The roots go first, and take nothing along.
        let kinds = if engine == FLUX { "kustomizations,gitrepositories" } else { "applications" };
        for selector in ["!stackbridge/unit", "stackbridge/unit"] {
            rig.cluster.kubectl(&format!("delete {kinds} -A --wait=false -l '{selector}'")).ok();
        }
    }
    assert!(faults.is_empty(), "the controllers disagree on {faults:?}");
}

/// Serves the shop's first commit, and points the engine at it.
fn connect(rig: &Rig, shop: &Shop) -> Server {
    let git = serve(shop.project.root());
    shop.project.git(&["remote", "set-url", "origin", &format!("{}/platform", git.url())]);
    shop.edit(Step::Land);
    rig.cluster.kubectl(&format!("create namespace {}", shop.name)).ok();
    let (section, first) = if shop.is_flux() { ("flux", "source") } else { ("argo", "project") };
    let folder = shop.project.root().join(format!("stacks/{section}/{}", shop.name));
    let mut kubectl = rig.cluster.command("kubectl");
    kubectl.current_dir(folder).args(["apply", "--server-side", "-f", &format!("{first}.yaml")]);
    Outcome::of(kubectl.args(["-f", "root.yaml"])).ok();
    git
}

/// Plays the trials, and names those whose claims did not meet the fate of their verdict.
fn judge(rig: &Rig, trials: &mut [Trial]) -> Vec<String> {
    settle(rig, trials);
    while trials.iter().any(|trial| trial.commits.len() > 1) {
        trials.iter_mut().filter(|trial| trial.commits.len() > 1).for_each(commit);
        settle(rig, trials);
    }
    let before: Vec<_> = trials.iter().map(|trial| claims(rig, &trial.shop)).collect();
    let (root, b) = ("!stackbridge/unit", "stackbridge/unit=b");
    hold(rig, trials, root, true);
    hold(rig, trials, b, true);
    trials.iter_mut().for_each(commit);
    settle(rig, trials);
    for selector in [b, root] {
        hold(rig, trials, selector, false);
        settle(rig, trials);
    }
    // A new `syncPolicy` alone makes Argo CD look again only at its next refresh.
    settle(rig, trials);

    let mut faults = Vec::new();
    for (Trial { shop, verdict, .. }, before) in trials.iter().zip(before) {
        assert!(!before.is_empty(), "{} had no claim to lose", shop.name);
        let is_lost = !before.is_subset(&claims(rig, shop));
        println!(
            "{}, {}: {verdict:?}, and the claim was {}",
            shop.engine,
            shop.name,
            if is_lost { "lost" } else { "kept" }
        );
        if is_lost != matches!(verdict, Verdict::Lost(_)) {
            faults.push(shop.name.clone());
        }
    }
    faults
}

fn commit(trial: &mut Trial) {
    trial.shop.edit_all(trial.commits.pop().unwrap());
    trial.shop.edit(Step::Land);
}

/// Returns the UIDs of the shop's claims that are not being deleted.
fn claims(rig: &Rig, shop: &Shop) -> BTreeSet<String> {
    let list = rig.cluster.get(&format!("-n {} pvc", shop.name)).unwrap_or_default();
    let all = list["items"].as_array().into_iter().flatten().map(|claim| &claim["metadata"]);
    all.filter(|it| it["deletionTimestamp"].is_null()).map(|it| it["uid"].to_string()).collect()
}

/// Stops the chosen deployers from syncing, or lets them go on.
fn hold(rig: &Rig, trials: &[Trial], selector: &str, is_held: bool) {
    let (kind, spec) = match trials[0].shop.is_flux() {
        true => ("-n flux-system kustomizations", json!({"suspend": is_held})),
        false => {
            ("-n argocd applications", json!({"syncPolicy": {"automated": {"enabled": !is_held}}}))
        }
    };
    let names = rig
        .cluster
        .kubectl(&format!("get {kind} -l '{selector}' -o jsonpath={{.items[*].metadata.name}}"));
    for name in names.ok().stdout.split_whitespace() {
        // It fails only for an earlier batch's object, which is on its way out.
        rig.cluster
            .kubectl(&format!("patch {kind} {name} --type merge -p '{}'", json!({"spec": spec})));
    }
}

/// Waits until each deployer has done all that it will do about its repository's newest commit.
fn settle(rig: &Rig, trials: &[Trial]) {
    let heads: Vec<_> = trials.iter().map(|t| t.shop.project.git(&["rev-parse", "HEAD"])).collect();
    // Argo CD remembers a branch's commit for two seconds.
    std::thread::sleep(std::time::Duration::from_secs(3));
    rig.push("Tell the engine");
    let mut quiet = 0;
    rig.until("the deployers are at rest", || {
        let owners = rig.owners();
        let is_quiet = trials.iter().zip(&heads).all(|(trial, head)| {
            let is_own =
                |o: &&Value| o["metadata"]["labels"]["stackbridge/environment"] == trial.shop.name;
            owners.iter().filter(is_own).all(|owner| is_at_rest(owner, head))
        });
        quiet = if is_quiet { quiet + 1 } else { 0 };
        quiet >= QUIET_POLLS
    });
}

fn is_at_rest(owner: &Value, head: &str) -> bool {
    let (metadata, status) = (&owner["metadata"], &owner["status"]);
    let conditions = status["conditions"].as_array().cloned().unwrap_or_default();
    if !metadata["deletionTimestamp"].is_null() {
        return false;
    }
    if owner["kind"] == "Application" {
        let is_stalled = conditions.iter().any(|it| it["type"] == "ComparisonError");
        let is_refused = status["operationState"]["retryCount"].as_u64() > Some(0);
        return metadata["annotations"]["argocd.argoproj.io/refresh"].is_null()
            && (is_stalled || status["sync"]["revision"] == head)
            && (is_refused || owner["operation"].is_null());
    }
    let ready = conditions.iter().find(|it| it["type"] == "Ready").unwrap_or(&Value::Null);
    let has_tried = status["lastAttemptedRevision"].as_str().is_some_and(|at| at.ends_with(head));
    let is_stalled = ready["reason"] == "DependencyNotReady"
        || ready["message"].as_str().is_some_and(|text| text.contains("path not found"));
    owner["spec"]["suspend"] == true
        || (ready["observedGeneration"] == metadata["generation"]
            && ready["status"] != "Unknown"
            && (has_tried || is_stalled))
}
