//! What `init` wrote, and what to do next.

use serde_json::{Value, json};

use super::print;
use crate::diagnostic::Diagnostic;
use crate::init::{GITLAB_JOBS, GITLAB_PIPELINE, Proposal};

/// Whether the CI workflows were asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Workflows {
    Included,
    Omitted,
}

/// Tells the person at the terminal what was written.
pub fn explain(proposal: &Proposal, workflows: Workflows) {
    proposal.findings.iter().for_each(|finding| print::say(&print::report(finding, None)));
    proposal.files.keys().for_each(|path| print::say(&format!("Wrote {path}")));
    if proposal.files.is_empty() {
        print::say("The workflows exist already, and are left as they are.");
    }
    for environment in &proposal.environments {
        let (name, stack, engine) = (&environment.name, &environment.stack, environment.engine);
        print::say(&match environment.is_entry {
            true => format!("  {name}: {stack}, wired by hand"),
            false => format!("  {name}: {stack} with {engine}"),
        });
    }
    for environment in &proposal.environments {
        if let Some(steps) = &environment.takeover {
            print::say(&format!("\n{} takes over the hand-written objects in:", environment.name));
            environment.replaces.iter().for_each(|file| print::say(&format!("  {file}")));
            print::say(steps);
        }
    }
    if workflows == Workflows::Included && !proposal.files.is_empty() {
        print::say(
            "\nIn the workflows, replace YOUR_ORG with the owner of the stackbridge repository you use.",
        );
    }
    let wrote = |file: &str| proposal.files.keys().any(|path| path.as_str() == file);
    if wrote(GITLAB_JOBS) && !wrote(GITLAB_PIPELINE) {
        print::say(&format!(
            "In {GITLAB_PIPELINE}, add `- local: {GITLAB_JOBS}` under `include:`."
        ));
    }
    if proposal.environments.is_empty() {
        return;
    }
    print::say("\nNext:");
    if !proposal.environments.iter().all(|environment| environment.is_entry) {
        print::say("  stackbridge generate           write the objects");
    }
    print::say("  stackbridge check              find what would fail on the cluster");
    if workflows == Workflows::Omitted {
        print::say("  stackbridge init --workflows   review pull requests and bump versions in CI");
    }
}

/// Builds the JSON report.
pub fn json(proposal: &Proposal) -> Value {
    let environments = proposal.environments.iter().map(|environment| {
        json!({
            "name": environment.name,
            "stack": (!environment.is_entry).then_some(&environment.stack),
            "entry": environment.is_entry.then_some(&environment.stack),
            "engine": environment.engine,
            "replaces": environment.replaces,
            "takeover": environment.takeover,
        })
    });
    json!({
        "files": Vec::from_iter(proposal.files.keys()),
        "environments": Value::from_iter(environments),
        "findings": Vec::from_iter(proposal.findings.iter().map(Diagnostic::to_json)),
    })
}
