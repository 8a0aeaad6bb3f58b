//! Handovers. Each must keep every object's UID, and leave the new owner fully in charge.

use std::cell::Cell;

use super::rig::{APP_OF_APPS, APPLICATION_SET, FLUX, Identities, Rig, STACK, isolated};
use crate::support::config_map;

const ROUNDS: usize = 12;

/// The sample, and a unit `notes` that has a field and an object to give up after each handover.
struct Platform {
    rig: Rig,
    round: Cell<usize>,
}

impl Platform {
    /// Three of the sample's units, which is enough for two waves and much quicker.
    fn small(engines: &[&str]) -> Self {
        let rig = Rig::start(engines);
        let units = ["common/namespaces/base", "common/priority-classes/base", "apps/redis/base"];
        let settings = rig.project.read("stackbridge.yaml");
        let (settings, _) = settings.split_once("units:").unwrap();
        rig.project.stack("dev", &units, "").write("stackbridge.yaml", settings);
        Self::deployed(rig)
    }

    fn deployed(rig: Rig) -> Self {
        let platform = Self { rig, round: Cell::new(0) };
        platform.write_notes();
        platform.rig.append(STACK, "- ../../apps/notes/base\n");
        platform.rig.follow("generate");
        platform
    }

    /// With this label, as on every chart's objects, Argo CD sees no need to sync them.
    fn write_notes(&self) {
        let labelled = |name: &str| {
            format!("{}  labels: {{app.kubernetes.io/instance: notes}}\n", config_map(name))
        };
        let round = self.round.get();
        let keys: String = (round..ROUNDS).map(|key| format!("  key-{key}: x\n")).collect();
        let spares: String =
            (round..ROUNDS).map(|n| format!("---\n{}", labelled(&format!("spare-{n}")))).collect();
        let notes = format!("{}data:\n  round: '{round}'\n{keys}{spares}", labelled("notes"));
        self.rig.project.app("apps/notes/base", &notes);
    }

    /// Runs `handover`, which returns the steps that it took and leaves the environment named `after`.
    fn prove(&self, what: &str, (before, after): (&str, &str), handover: impl FnOnce() -> String) {
        let identities: Identities = self.rig.settle(before);
        let steps = handover();
        self.rig.settle(after);
        assert_eq!(self.rig.lost(after, &identities), [""; 0], "{what} lost objects");

        let old = self.round.replace(self.round.get() + 1);
        let round = self.round.get().to_string();
        self.write_notes();
        self.rig.follow("generate");
        self.rig.until("the change is applied, the field gone and the object pruned", || {
            let data = &self.rig.config_map("notes").unwrap()["data"];
            data["round"] == round
                && data[format!("key-{old}")].is_null()
                && self.rig.config_map(&format!("spare-{old}")).is_none()
        });
        println!(
            "{what} ({steps}): {} UIDs kept, none deleting; \
             then a change applied, a removed field gone, a removed object pruned",
            identities.len()
        );
    }

    /// `line` writes the first step. Returns the names of all.
    fn hand_over(&self, environment: &str, line: &str) -> String {
        let first = self.first_step(environment, line);
        format!("{first}, {}", self.rig.finish(environment))
    }

    fn first_step(&self, environment: &str, line: &str) -> String {
        self.rig.follow(line);
        let standing = self.rig.project.run(&format!("switch {environment} --format json")).ok();
        standing.json()["handover"]["step"].as_str().unwrap().to_owned()
    }

    fn switch(&self, from: &str, to: &str) {
        let line = format!("switch dev --to {to}");
        self.prove(&format!("{from} to {to}"), DEV, || self.hand_over("dev", &line));
    }
}

const DEV: (&str, &str) = ("dev", "dev");

#[test]
#[ignore = "needs Flux's controllers and Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn all_six_switches_keep_every_object() {
    isolated(|| {
        let tour = [FLUX, APP_OF_APPS, APPLICATION_SET, FLUX, APPLICATION_SET, APP_OF_APPS, FLUX];
        let platform = Platform::deployed(Rig::start(&tour));
        tour.windows(2).for_each(|pair| platform.switch(pair[0], pair[1]));
    });
}

#[test]
#[ignore = "needs Flux's controllers and Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn the_way_through_plain_keeps_every_object() {
    isolated(|| {
        let platform = Platform::small(&[FLUX, APP_OF_APPS]);
        let rig = &platform.rig;
        for (from, to) in [(FLUX, APP_OF_APPS), (APP_OF_APPS, FLUX)] {
            platform.prove(&format!("{from} to plain to {to}"), DEV, || {
                let there = platform.hand_over("dev", "switch dev --to plain");
                assert!(rig.owners().is_empty());
                format!("{there}; {}", platform.hand_over("dev", &format!("switch dev --to {to}")))
            });
        }
    });
}

#[test]
#[ignore = "needs Flux's controllers and Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn an_abort_keeps_every_object() {
    isolated(|| {
        let platform = Platform::small(&[FLUX, APP_OF_APPS]);
        let rig = &platform.rig;
        let abort = |from: &str, to: &str, steps: usize| {
            platform.prove(&format!("{from} to {to}, aborted"), DEV, || {
                let mut taken = vec![platform.first_step("dev", &format!("switch dev --to {to}"))];
                taken.extend((1..steps).map(|_| rig.next_step("dev")));
                let back = platform.hand_over("dev", "switch dev --abort");
                assert!(
                    rig.project.read("stackbridge.yaml").contains(&format!("engine: {from}\n"))
                );
                format!("{}; back: {back}", taken.join(", "))
            });
        };
        abort(FLUX, APP_OF_APPS, 2);
        abort(FLUX, APPLICATION_SET, 3);
        platform.switch(FLUX, APPLICATION_SET);
        abort(APPLICATION_SET, APP_OF_APPS, 2);
    });
}

#[test]
#[ignore = "needs Flux's controllers in STACKBRIDGE_LIVE_PROGRAMS"]
fn flux_renames_and_moves() {
    isolated(|| renames_and_moves(FLUX));
}

#[test]
#[ignore = "needs Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn app_of_apps_renames_and_moves() {
    isolated(|| renames_and_moves(APP_OF_APPS));
}

#[test]
#[ignore = "needs Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn an_application_set_renames_and_moves() {
    isolated(|| renames_and_moves(APPLICATION_SET));
}

fn renames_and_moves(engine: &str) {
    let platform = Platform::small(&[engine]);
    let (rig, project) = (&platform.rig, &platform.rig.project);
    platform.prove(&format!("{engine}, a unit renamed"), DEV, || {
        rig.append(
            "stackbridge.yaml",
            "units:\n  memos: {paths: [apps/notes]}\n  redis: {dependsOn: [priority-classes]}\n",
        );
        let steps = platform.hand_over("dev", "generate");
        assert_eq!(rig.is_ready("notes"), None);
        steps
    });

    project.write(
        "common/priority-classes/base/moved.yaml",
        config_map("moved").replace("default", "shop"),
    );
    rig.append("common/priority-classes/base/kustomization.yaml", "- moved.yaml\n");
    rig.follow("generate");
    // To a later wave, which the old unit would hold back for as long as it has the object.
    platform.prove(&format!("{engine}, an object moved"), DEV, || {
        let first = platform.first_step("dev", "switch dev --start");
        project.git(&[
            "mv",
            "common/priority-classes/base/moved.yaml",
            "apps/redis/base/moved.yaml",
        ]);
        project.replace("common/priority-classes/base/kustomization.yaml", "- moved.yaml\n", "");
        rig.append("apps/redis/base/kustomization.yaml", "- moved.yaml\n");
        format!("{first}, {}", rig.finish("dev"))
    });

    platform.prove(&format!("{engine}, the environment renamed"), ("dev", "lab"), || {
        project.replace("stackbridge.yaml", "  dev:\n", "  lab:\n");
        platform.hand_over("lab", "generate")
    });
}

/// Without the steps, the root prunes the old objects, and each takes its unit's objects along.
#[test]
#[ignore = "needs Flux's controllers and Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn control_the_same_switch_in_one_commit_loses_objects() {
    isolated(|| {
        let rig = Rig::start(&[FLUX, APP_OF_APPS]);
        // One folder for every engine, as a cluster has whose root came with its bootstrap.
        let outputs = "    flux: {output: cluster}\n    argo: {output: cluster}\nrepository:";
        rig.project.replace("stackbridge.yaml", "repository:", outputs);
        rig.follow("generate");
        for (from, to) in [(FLUX, APP_OF_APPS), (APP_OF_APPS, FLUX)] {
            let before = rig.settle("dev");
            rig.follow(&format!("switch dev --to {to} --now"));
            rig.until("objects are lost", || !rig.lost("dev", &before).is_empty());
            let lost = rig.lost("dev", &before);
            println!(
                "control, {from} to {to} in one commit: lost {} of {}: {lost:?}",
                lost.len(),
                before.len()
            );
            rig.cluster.kubectl("delete kustomizations --all -A").ok();
        }
    });
}
