//! Runs every `console` block of a page in one shell session, and compares what each command prints.
//!
//! A line `...` in the shown output stands for any lines. Commit hashes need not agree.

use regex::Regex;

use super::{blocks, expect_page, read};
use crate::support::forges::{GitHub, Registry};
use crate::support::{Outcome, Project};

/// The pages that need nothing but a shell.
const OFFLINE_PAGES: [&str; 7] = [
    "docs/tutorial.md",
    "docs/guides/review.md",
    "docs/guides/generate.md",
    "docs/guides/adopt.md",
    "docs/guides/switch.md",
    "docs/guides/fleet.md",
    "docs/guides/recover.md",
];
const BUMP_GUIDE: &str = "docs/guides/bump.md";

#[test]
fn the_tutorial_and_the_guides_print_what_they_show() {
    std::thread::scope(|scope| {
        for page in OFFLINE_PAGES {
            scope.spawn(|| replay(page, &Project::without_git()));
        }
    });
}

#[test]
fn the_readme_prints_what_it_shows() {
    let project = Project::new();
    project.run("init --sample hand-wired").ok();
    replay("README.md", &project);
}

#[test]
fn the_guide_to_bumps_prints_what_it_shows() {
    let registry = Registry::start(&[("library/redis", "7.4.1-alpine 7.4.2-alpine 8.0.0-alpine")]);
    let project = Project::sample();
    let mirror = format!("mirrors: {{docker.io: 'http://{}'}}\n", registry.host());
    project
        .write("stackbridge.yaml", project.read("stackbridge.yaml") + &mirror)
        .commit("Add a mirror");
    let github = GitHub::start();
    replay(BUMP_GUIDE, &github.host(project));
}

#[test]
fn every_session_is_replayed() {
    for (page, _) in blocks(&["console"]) {
        assert!(
            OFFLINE_PAGES.contains(&&*page) || [BUMP_GUIDE, "README.md"].contains(&&*page),
            "{page}"
        );
    }
}

/// Runs the page's commands, and expects the page as it is with their real output.
fn replay(page: &str, project: &Project) {
    let text = read(page);
    // A command goes on for as long as a here-document does.
    let step =
        Regex::new(r"(?m)^\$ (.*<<'EOF'\n(?s:.*?)\nEOF|.*)\n((?:(?:[^$`\n].*|`[^`].*)?\n)*)")
            .unwrap();
    let commands: Vec<_> = step.captures_iter(&text).map(|it| it[1].to_owned()).collect();
    assert!(!commands.is_empty(), "{page} has no command");
    let mut outputs = run_session(project, &commands).into_iter();
    let replayed = step.replace_all(&text, |found: &regex::Captures| {
        let (shown, printed) = (&found[2], outputs.next().unwrap());
        format!("$ {}\n{}", &found[1], if stands_for(shown, &printed) { shown } else { &printed })
    });
    expect_page(page, &replayed);
}

/// Returns what each command prints, messages included. `STACKBRIDGE_INSTALLED` names a folder with
/// another `stackbridge` than the one just built.
fn run_session(project: &Project, commands: &[String]) -> Vec<String> {
    let built = std::path::Path::new(env!("CARGO_BIN_EXE_stackbridge")).parent().unwrap();
    let folder = std::env::var("STACKBRIDGE_INSTALLED").unwrap_or(built.display().to_string());
    let mut script = "exec 2>&1\nPATH=$0:$PATH\n".to_owned();
    for command in commands {
        script += &format!("{command}\nstatus=$?; printf '\\0'; (exit $status)\n");
    }
    let mut shell = project.command("sh");
    shell.args(["-c", &script, &folder]).env("GIT_ALLOW_PROTOCOL", "file");
    let printed = Outcome::of(&mut shell).stdout;
    let trimmed =
        |output: &str| output.lines().map(|line| format!("{}\n", line.trim_end())).collect();
    printed.split('\0').map(trimmed).collect()
}

fn stands_for(shown: &str, printed: &str) -> bool {
    let hash = Regex::new(r"\b[0-9a-f]{7,40}\b").unwrap();
    let lines = shown.lines().map(|line| match line {
        "..." => "(?:.*\n)*".to_owned(),
        _ => hash.replace_all(&regex::escape(line), "[0-9a-f]+").into_owned() + "\n",
    });
    Regex::new(&format!("^{}$", lines.collect::<String>())).unwrap().is_match(printed)
}

#[test]
fn shown_output_may_skip_lines_and_differ_in_hashes_but_in_nothing_else() {
    assert!(stands_for("since 0123abc\n...\nend\n", "since fedcba9\na\nb\nend\n"));
    assert!(
        !stands_for("a\n", "a\nb\n") && !stands_for("", "error\n") && !stands_for("a.\n", "ab\n")
    );
}
