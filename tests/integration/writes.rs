//! Runs that overlap or are killed, and a lock that a merge has broken.

use crate::support::Project;

#[cfg(unix)]
#[test]
fn each_command_that_writes_reads_the_files_only_in_its_turn() {
    use std::io::{BufRead, BufReader, Read};

    let writers = [
        "generate",
        "init --workflows",
        "switch dev --to argo-app-of-apps",
        "bump --offline --write --only a --to 1",
        "promote dev dev --write",
    ];
    for line in writers {
        let project = Project::two_apps();
        let turn = std::fs::File::open(project.root()).unwrap();
        turn.lock().unwrap();
        project.run("generate --check").exits(1);

        let mut run =
            project.stackbridge(line).stderr(std::process::Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut said) = (BufReader::new(run.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut said).unwrap();
        assert!(said.starts_with("Waiting for another run"), "{line}: {said}");
        project.write("stackbridge.lock", "writtenMeanwhile: true\n");
        turn.unlock().unwrap();
        stderr.read_to_string(&mut said).unwrap();
        assert!(!run.wait().unwrap().success() && said.contains("writtenMeanwhile"), "{said}");
    }
}

#[test]
fn two_runs_at_once_both_reach_the_lock() {
    let project = Project::two_apps();
    project.configure("flux", "  prod: {stack: stacks/dev, engine: flux}\n");
    std::thread::scope(|scope| {
        scope.spawn(|| project.run("generate dev").ok());
        project.run("generate prod").ok();
    });
    project.run("generate --check").ok();
}

#[cfg(unix)]
#[test]
fn the_next_run_clears_what_a_killed_one_left() {
    use crate::support::{Outcome, config_map};

    let project = Project::two_apps();
    project.configure("plain", "").run("generate").ok();
    let before = project.commit("Generate").files();
    let large = format!("{}data: {{a: {}}}\n", config_map("web"), "x".repeat(9000));
    project.app("apps/web/base", &large).configure("plain", "    plain: {output: elsewhere}\n");
    // The signal for a file over the size limit kills the run while it writes.
    let limited =
        ["-c", "ulimit -c 0; ulimit -f 4; exec \"$0\" generate", env!("CARGO_BIN_EXE_stackbridge")];
    assert_eq!(Outcome::of(project.command("/bin/sh").args(limited)).code, None);
    assert!(project.files().keys().any(|path| path.starts_with("elsewhere/.stackbridge-")));

    project.git(&["checkout", "-q", "."]);
    project.run("generate").ok();
    assert!(project.files() == before && !project.has("elsewhere"));
}

#[test]
fn a_lock_with_conflict_marks_says_how_to_resolve_it() {
    let project = Project::two_apps();
    project.run("generate").ok();
    let conflict = "<<<<<<< HEAD\n    engine: flux\n=======\n    engine: plain\n>>>>>>> topic\n";
    project.replace("stackbridge.lock", "    engine: flux\n", conflict);
    for line in ["generate", "check"] {
        project
            .refuses(line)
            .says("`stackbridge.lock` has an unresolved merge conflict")
            .says("git checkout origin/main -- stackbridge.lock");
    }
}
