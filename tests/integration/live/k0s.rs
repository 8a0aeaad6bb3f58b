//! k0s's own manifest applier installs, updates and removes what the `k0s` engine writes.
//!
//! `STACKBRIDGE_LIVE_PROGRAMS` holds `k0s-applier`: a program that runs k0s's `applier.Manager` on the
//! folder that it is given, against the cluster of `KUBECONFIG`.

use std::path::Path;

use super::deployers::{ALERT, add_app, has_everything, note, remove_app, sample, text_of_note};
use super::rig::{Controllers, isolated, supplied};
use crate::support::cluster::{Cluster, eventually};
use crate::support::{Outcome, Project};

const OUTPUT: &str = "stacks/k0s/other";

/// Runs the command that the first `generate` printed, on the folder that the applier watches.
fn copy(project: &Project, command: &str, watched: &Path) {
    let command = command.replace("/var/lib/k0s/manifests", watched.to_str().unwrap());
    Outcome::of(project.command("sh").args(["-c", &command])).ok();
}

#[test]
#[ignore = "needs k0s's applier, etcd, kube-apiserver, kube-controller-manager and kubectl"]
fn k0s_installs_updates_and_removes() {
    isolated(|| {
        let cluster = Cluster::with_controllers();
        let mut controllers = Controllers::none();
        let watched = controllers.scratch("manifests");
        controllers.launch("k0s", cluster.command(supplied("k0s-applier")).arg(&watched));
        let project = sample("engine: k0s");
        add_app(&project, "extra", &[note("alerts", ALERT), note("pruned", "1")]);
        add_app(&project, "handed-over", &[note("handed-over", "1")]);

        let report = project.run("generate other --format json").ok().json();
        let command = report["environments"][0]["connect"][0].as_str().unwrap();
        copy(&project, command, &watched);
        eventually("the stack is installed", || has_everything(&cluster, &project));
        assert_eq!(text_of_note(&cluster, "alerts").unwrap(), ALERT);

        add_app(&project, "extra", &[note("alerts", "changed")]);
        project.run("generate other").ok();
        copy(&project, command, &watched);
        eventually("one object is updated, and the other pruned", || {
            text_of_note(&cluster, "alerts").unwrap() == "changed"
                && text_of_note(&cluster, "pruned").is_none()
        });

        // The manual's way to keep the objects of a folder that is to go.
        let kept = project.root().join(OUTPUT).join("stackbridge-other-handed-over");
        cluster.kubectl(&format!("label -f '{}' k0s.k0sproject.io/stack-", kept.display())).ok();
        for app in ["handed-over", "extra"] {
            remove_app(&project, app);
        }
        project.run("generate other --allow-removal").ok().says("k0s deletes");
        for app in ["handed-over", "extra"] {
            assert!(!project.has(&format!("{OUTPUT}/stackbridge-other-{app}")));
            std::fs::remove_dir_all(watched.join(format!("stackbridge-other-{app}"))).unwrap();
        }
        eventually("the unit is removed", || text_of_note(&cluster, "alerts").is_none());
        assert!(text_of_note(&cluster, "handed-over").is_some());
        assert!(has_everything(&cluster, &project));
    });
}
