//! What `generate` wrote, or what it finds stale.

use serde_json::{Value, json};

use super::print::{self, count};
use super::{file_diff, switch};
use crate::diagnostic::Result;
use crate::generate::{Plan, Summary};
use crate::workspace::Workspace;

/// Prints the edits as a unified diff.
pub fn print_diff(workspace: &Workspace, plan: &Plan) -> Result<()> {
    print::styled(&file_diff::of(&**workspace.tree(), &plan.edits))
}

/// Says whether the files are stale.
pub fn conclude_check(plan: &Plan) {
    print::say(&match plan.edits.len() {
        0 => "The generated files are up to date.".to_owned(),
        stale => format!("Stale: {}. Run `stackbridge generate`.", count(stale, "file")),
    });
}

/// Says what was written, and what is left to do by hand.
pub fn summarise(workspace: &Workspace, plan: &Plan) {
    for Summary { name, engine, output, units, waves, .. } in &plan.environments {
        let (units, waves) = (count(*units, "unit"), count(*waves, "wave"));
        print::say(&format!("{name}: {units} in {waves}, {engine} in {output}"));
    }
    let written = plan.edits.values().flatten().count();
    print::say(&match (written, plan.edits.len() - written) {
        (0, 0) => "Nothing changed.".to_owned(),
        (_, 0) => format!("Wrote {}.", count(written, "file")),
        (_, removed) => format!("Wrote {} and removed {removed}.", count(written, "file")),
    });
    let place = if workspace.current.is_root() { "" } else { ", from the repository's root" };
    for Summary { name, handover, .. } in &plan.environments {
        if let Some(progress) = handover {
            switch::explain(workspace, name, progress, crate::switch::Delivery::Files);
        }
    }
    for Summary { name, connect, .. } in &plan.environments {
        if !connect.commands.is_empty() {
            print::say(&format!(
                "\nTo connect {name}'s cluster, commit, push and run once{place}:"
            ));
            connect.commands.iter().for_each(|command| print::say(&format!("  {command}")));
            connect.advice.iter().for_each(|advice| print::say(advice));
        }
    }
}

/// Builds the JSON report. Call it before the files are written, to tell which ones are new.
pub fn json(workspace: &Workspace, plan: &Plan, written: bool) -> Value {
    let environments = plan.environments.iter().map(|summary| {
        json!({
            "name": summary.name,
            "engine": summary.engine,
            "output": summary.output,
            "units": summary.units,
            "waves": summary.waves,
            "connect": summary.connect.commands,
            "advice": summary.connect.advice,
            "handover": summary.handover.as_ref().map(switch::step_json),
        })
    });
    let mut files = Vec::new();
    for (path, content) in &plan.edits {
        let change = match (workspace.tree().item(path), content) {
            (_, None) => "removed",
            (None, _) => "added",
            _ => "changed",
        };
        files.push(json!({"path": path, "change": change}));
    }
    json!({"written": written, "environments": Value::from_iter(environments), "files": files})
}
