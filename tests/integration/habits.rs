//! Files as people save them, and the manners of a command-line tool.

use std::process::Stdio;

use crate::support::{Outcome, Project, config_map};

#[test]
fn a_crlf_checkout_with_byte_order_marks_is_not_stale() {
    let project = Project::fixture("layered");
    project.run("generate").ok();
    for (path, bytes) in project.files() {
        let mark =
            if path.ends_with(".yaml") && !path.contains("/units/") { "\u{feff}" } else { "" };
        project.write(
            &path,
            mark.to_owned() + &String::from_utf8(bytes).unwrap().replace('\n', "\r\n"),
        );
    }
    project.run("generate --check").ok();
}

#[test]
fn odd_paths_anchors_and_empty_documents_give_the_clean_result() {
    let project = Project::two_apps();
    let manifests = format!(
        "---\n# a comment\n---\n{}data: &d {{a: b}}\nbinaryData:\n  <<: {{}}\n---\n",
        config_map("menu")
    );
    project.write("apps/café menu/base/kustomization.yml", "resources: [la carte.yaml]\n");
    project.write("apps/café menu/base/la carte.yaml", manifests);
    project.stack("dev", &["apps/café menu/base"], "");
    project.configure("flux", "    flux: &shared {interval: 2m, output: my out}\n");
    project.run("generate").ok().says("-f 'my out/root.yaml'");
    assert_eq!(project.yaml("my out/units/caf-menu.yaml")["spec"]["path"], "./apps/café menu/base");
}

#[test]
fn any_checkout_generates_the_same_bytes() {
    let project = Project::sample();
    let place = |name| project.root().with_file_name(name).display().to_string();
    project.commit("A second commit");
    project.git(&["worktree", "add", "-q", "--detach", &place("linked")]);
    project.git(&[
        "clone",
        "-q",
        "--depth=1",
        &format!("file://{}", place("repo")),
        &place("shallow"),
    ]);
    project.git(&["checkout-index", "-a", &format!("--prefix={}/", place("no-git"))]);
    for name in ["linked", "shallow", "no-git", "no-git/apps/web", "repo/apps/web"] {
        project.run(&format!("-C '{}' generate --check", place(name))).ok();
    }
}

#[test]
fn paths_on_the_command_line_start_from_the_current_folder() {
    let project = Project::two_apps();
    project.run("-C apps/web render base").ok().prints("name: web");
    project.run("-C stacks generate --stack dev --engine plain --out ../out").ok();
    assert_eq!(project.names_in("out"), ["00-db.yaml", "00-web.yaml"]);
    project
        .refuses("generate --stack stacks/dev --engine plain --out ../out")
        .says("outside the repository");
}

#[test]
fn the_configuration_may_sit_in_a_subfolder() {
    let project = Project::new();
    project.app("deploy/apps/web/base", &config_map("web"));
    project.write("deploy/stacks/dev/kustomization.yaml", "resources: [../../apps/web/base]\n");
    project.write("deploy/cd.yaml", "environments:\n  dev: {stack: stacks/dev, engine: flux}\n");
    project.run("generate --config deploy/cd.yaml").ok();
    let path = &project.yaml("deploy/stacks/flux/dev/units/web.yaml")["spec"]["path"];
    assert_eq!(*path, "./deploy/apps/web/base");
    assert!(project.has("deploy/cd.lock"));
}

#[cfg(unix)]
#[test]
fn no_file_is_written_through_a_link() {
    let project = Project::two_apps();
    let elsewhere = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(elsewhere.path(), project.root().join("stacks/flux")).unwrap();
    project.refuses("generate").says("symbolic link");
    assert_eq!(std::fs::read_dir(elsewhere.path()).unwrap().count(), 0);
    project
        .configure("flux", "    flux: {output: .git/hooks}\n")
        .refuses("generate")
        .says("belongs to git");
}

#[test]
fn two_runs_at_once_leave_what_one_would() {
    let (project, alone) = (Project::fixture("layered"), Project::fixture("layered"));
    let start = |_| project.stackbridge("generate").stderr(Stdio::null()).spawn().unwrap();
    for mut run in [1, 2, 3].map(start) {
        run.wait().unwrap();
    }
    alone.run("generate").ok();
    assert!(project.files() == alone.files());
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_for_lack_of_space_changes_nothing() {
    let project = Project::two_apps();
    project.configure("plain", "").run("generate").ok();
    project.app("apps/db/base", &(config_map("db") + "data: {a: b}\n"));
    project
        .app("apps/web/base", &format!("{}data: {{a: {}}}\n", config_map("web"), "x".repeat(9000)));
    let before = project.files();
    let limited = [
        "-c",
        "trap '' XFSZ; ulimit -f 4; exec \"$0\" generate",
        env!("CARGO_BIN_EXE_stackbridge"),
    ];
    Outcome::of(project.command("/bin/sh").args(limited)).exits(2).says("no file was changed");
    assert!(before == project.files());
}

#[test]
fn a_closed_pipe_is_no_error() {
    let project = Project::sample();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let outcome = Outcome::of(project.stackbridge("render prod").stdout(writer)).ok();
    assert_eq!(outcome.stderr, "");
}

#[test]
fn colour_is_for_terminals() {
    let project = Project::two_apps();
    let stale = |project: &Project| project.run("generate --check").exits(1).stdout;
    assert!(!stale(&project).contains('\u{1b}'));
    let forced = project.with_variable("CLICOLOR_FORCE", "1");
    assert!(stale(&forced).contains('\u{1b}'));
    assert!(!stale(&forced.with_variable("NO_COLOR", "1")).contains('\u{1b}'));
}

#[test]
fn every_command_has_examples_and_completions() {
    let project = Project::without_git();
    let help = project.run("--help").ok().stdout;
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let lines = lines.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let commands: Vec<_> = lines.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"generate"), "{help}");
    let completions = project.run("completions bash").ok().stdout;
    for command in commands.into_iter().filter(|command| *command != "help") {
        project.run(&format!("{command} --help")).ok().prints("Examples:");
        assert!(completions.contains(command));
    }
}

#[test]
fn the_schema_describes_the_configuration() {
    let schema = Project::without_git().run("schema").ok().json();
    assert_eq!(schema["additionalProperties"], false);
    assert_eq!(
        schema["$defs"]["EnvironmentSettings"]["oneOf"],
        serde_json::json!([{"required": ["stack", "engine"]}, {"required": ["entry"]}])
    );
    assert!(schema["$defs"]["EnvironmentSettings"]["properties"]["engine"]["default"].is_null());
}

#[test]
fn every_json_report_has_a_version() {
    let project = Project::sample();
    for line in [
        "list",
        "generate",
        "graph dev",
        "why dev web",
        "check",
        "diff",
        "bump --offline",
        "switch dev",
    ] {
        assert_eq!(
            project.run(&format!("{line} --format json")).ok().json()["version"],
            1,
            "{line}"
        );
    }
}
