//! A handover's step, and what happens on the way to it.

use serde_json::{Value, json};

use super::print::{self, count};
use crate::config::EngineKind;
use crate::diagnostic::Diagnostic;
use crate::engine::{Connect, Wait};
use crate::markdown::printable;
use crate::safety::handover::{Progress, effect};
use crate::switch::{Delivery, Ending, Event, Preview, Report, Request, advice, instructions};
use crate::workspace::Workspace;

const MAX_WAITS_SHOWN: usize = 10;

/// Prints an event. A wait is left out while it reads the same as `last_wait`.
pub fn event(event: Event, last_wait: &mut String) {
    match event {
        Event::Warnings(warnings) => print::diagnostics(warnings),
        Event::Waiting(waits) => {
            let first = waits.first().map(wait_line).unwrap_or_default();
            let line = format!("Waiting for {}: {first}", count(waits.len(), "object"));
            if line != *last_wait {
                print::say(&line);
                *last_wait = line;
            }
        }
        Event::Cleaned { old, objects, context } => {
            let objects = count(objects, "object");
            print::say(&format!("Cleared what {old} left on {objects} of context `{context}`."));
        }
    }
}

/// Says how the run ended, and what to do next.
pub fn conclude(workspace: &Workspace, request: &Request, report: &Report) {
    let name = request.environment;
    match (&report.ending, &report.progress) {
        (Ending::Status, _) => say_standing(workspace, request, report),
        (Ending::HandoverNeeded, _) => print::say(&format!(
            "{name}: a change needs a handover. `stackbridge generate {name}` starts it."
        )),
        (Ending::Pending(to), _) => say_next(name, *to),
        (Ending::Previewed(preview), _) => say_preview(name, preview),
        (Ending::Adopted(adoption), _) => {
            super::adopt::explain(adoption, report.pull_request.is_none());
            report.pull_request.iter().for_each(|(verb, url)| print::say(&format!("{verb} {url}")));
            request.to.iter().filter(|to| **to != report.engine).for_each(|to| say_next(name, *to));
        }
        (Ending::NotLive { context }, Some(step)) => {
            say_not_live(name, context, step, &report.waits)
        }
        (Ending::CleanedUp | Ending::NotLive { .. }, _) => {}
        (Ending::Stepped(Connect { commands: connect, advice }), _) => {
            print::say(&match (&report.pull_request, report.files.len()) {
                (Some((verb, url)), _) => format!("{verb} {url}"),
                (None, 0) => "Nothing changed.".to_owned(),
                (None, files) => format!("Changed {}.", count(files, "file")),
            });
            say_standing(workspace, request, report);
            if !connect.is_empty() {
                print::say("To connect its cluster, commit, push and run once:");
                connect.iter().for_each(|command| print::say(&format!("  {command}")));
                advice.iter().for_each(|line| print::say(line));
            }
        }
    }
}

fn say_next(name: &str, to: EngineKind) {
    print::say(&format!("{name} is adopted. Once that is pushed, start the handover to {to}:"));
    print::say(&format!("  stackbridge switch {name} --continue"));
}

fn say_preview(name: &str, preview: &Preview) {
    let Preview { to, adoption, steps, blockers, warnings, .. } = preview;
    let mut lines = Vec::new();
    if let Some(adoption) = adoption {
        super::adopt::explain(adoption, false);
        if !adoption.blockers.is_empty() {
            return;
        }
        lines.push((
            "generate".into(),
            "The hand-written objects are adopted, with no change.".into(),
        ));
    }
    lines.extend(steps.iter().map(|step| (step.to_string(), effect(*step, *to).to_owned())));
    print::say(&format!("{name}: to {to} in {}", count(lines.len(), "step")));
    let numbered =
        (1..).zip(lines).map(|(number, (step, effect))| (format!("{number}. {step}"), effect));
    print::say(&print::columns(numbered));
    print::diagnostics(warnings.iter().chain(blockers).cloned());
    print::say(&match blockers.len() {
        0 => "Nothing blocks it. Nothing was written.".to_owned(),
        number => format!("It is blocked by {}. Nothing was written.", count(number, "thing")),
    });
}

fn say_standing(workspace: &Workspace, request: &Request, report: &Report) {
    let name = request.environment;
    match &report.progress {
        Some(progress) => explain(workspace, name, progress, request.delivery),
        None => print::say(&format!("{name}: {}, with no handover under way.", report.engine)),
    }
}

/// Says what a step does, and how to make it live.
pub fn explain(workspace: &Workspace, name: &str, progress: &Progress, delivery: Delivery) {
    print::say(&format!("\n{name}: {}\n{}", progress.title(), progress.effect()));
    for (number, step) in (1..).zip(instructions(workspace, name, progress, delivery)) {
        print::say(&format!("  {number}. {}", step.text));
        step.commands.iter().for_each(|command| print::say(&format!("       {command}")));
    }
    advice(progress).iter().for_each(|line| print::say(line));
}

fn wait_line(wait: &Wait) -> String {
    printable(&format!("{} {}", wait.object, wait.reason))
}

fn say_not_live(name: &str, context: &str, progress: &Progress, waits: &[Wait]) {
    let step = progress.handover.step;
    print::say(&format!("{name}: the {step} step is not live on context `{context}`."));
    for wait in waits.iter().take(MAX_WAITS_SHOWN) {
        print::say(&format!("  {}", wait_line(wait)));
    }
    if waits.len() > MAX_WAITS_SHOWN {
        print::say(&format!("  ... and {} more", waits.len() - MAX_WAITS_SHOWN));
    }
    print::say("Is the step's commit pushed, and is this the environment's cluster?");
    if !progress.commands.is_empty() {
        print::say("It also needs:");
        progress.commands.iter().for_each(|command| print::say(&format!("  {command}")));
    }
}

/// Builds the JSON report.
pub fn json(request: &Request, report: &Report) -> Value {
    let waits =
        report.waits.iter().map(|wait| json!({"object": wait.object, "reason": wait.reason}));
    let mut all = json!({
        "environment": request.environment,
        "engine": report.engine,
        "handover": report.progress.as_ref().map(step_json),
        "waitingFor": Value::from_iter(waits),
        "files": report.files,
        "cleanedObjects": report.cleaned,
        "pullRequest": report.pull_request.as_ref().map(|(_, url)| url),
    });
    match &report.ending {
        Ending::Adopted(adoption) => {
            all["adoption"] = super::adopt::json(adoption, report.pull_request.is_none());
        }
        Ending::Previewed(preview) => {
            let found =
                |each: &[Diagnostic]| json!(Vec::from_iter(each.iter().map(Diagnostic::to_json)));
            all["dryRun"] = json!({
                "to": preview.to,
                "adoption": preview.adoption.as_ref().map(|it| super::adopt::json(it, false)),
                "steps": preview.steps,
                "blockers": found(&preview.blockers),
                "findings": found(&preview.warnings),
            });
        }
        _ => {}
    }
    all
}

/// Builds the JSON of a step, which `generate` reports too.
pub fn step_json(progress: &Progress) -> Value {
    json!({
        "from": progress.handover.from.engine,
        "to": progress.to,
        "step": progress.handover.step,
        "steps": progress.handover.route.steps(),
        "abort": progress.handover.is_abort,
        "commands": progress.commands,
        "advice": advice(progress),
    })
}
