//! What `apply` and `delete` share: connect, show the plan, ask, run and report.

use std::io::{IsTerminal, Write};

use super::progress::Display;
use super::{plan_text, report};
use crate::apply::{self, Fault, Identity, Options, Plan, Report, Site, State};
use crate::cli::Outcome;
use crate::cli::options::Format;
use crate::cluster::Cluster;
use crate::config::{Duration, Environment};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::output::print;
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct ClusterOptions {
    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Print the plan and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not wait until objects are ready, or gone
    #[arg(long)]
    no_wait: bool,
    /// The time limit of each unit that has no `timeout` of its own
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Duration,
    /// The namespace of the Secrets that list what was applied
    #[arg(long, value_name = "NAME", env = "STACKBRIDGE_INVENTORY_NAMESPACE")]
    #[arg(default_value = "kube-system", value_parser = namespace)]
    inventory_namespace: String,
}

fn namespace(name: &str) -> Result<String> {
    crate::config::check_name(name).map(|()| name.to_owned())
}

impl ClusterOptions {
    pub fn run(
        &self,
        workspace: &Workspace,
        environment: &str,
        known: Option<&Environment>,
        format: Format,
        plan: impl FnOnce(&Site) -> Result<Plan>,
    ) -> Result<Outcome> {
        let cluster = Cluster::connect(self.context.as_deref())?;
        let repository = crate::git::repository_key(&workspace.repository().unwrap_or_default());
        let inventory_namespace = &self.inventory_namespace;
        let configured = workspace.config.environment(environment).ok().map(|one| &one.stack);
        let identity = match known.map(|one| &one.stack) {
            Some(stack) if configured != Some(stack) => Identity::Stack(stack.as_str()),
            stack => Identity::Name { stack: stack.map(|stack| stack.as_str()) },
        };
        let site = Site {
            cluster: &cluster,
            environment,
            repository: &repository,
            identity,
            inventory_namespace,
        };
        let plan = plan(&site)?;

        let asks = !self.dry_run && !self.yes && plan.changes_anything();
        match format {
            Format::Json if asks => print::say(&plan_text::of(&site, &plan)),
            Format::Json => {}
            _ => print::styled(&plan_text::of(&site, &plan))?,
        }
        print::diagnostics(plan.warnings.iter().cloned());
        let refusals = refusals(&plan);
        if self.dry_run {
            let outcome = if refusals.is_empty() { Outcome::Fine } else { Outcome::Found };
            print::diagnostics(refusals);
            if format == Format::Json {
                print::json(&report::of(&site, &plan, None))?;
            }
            return Ok(outcome);
        }
        print::diagnostics(refusals.into_iter().map(|one| one.with_severity(Severity::Warning)));
        if asks {
            confirm(&cluster.context)?;
        }

        let options = Options { wait: !self.no_wait, timeout: self.timeout.length() };
        let result = apply::run(&site, &plan, options, &Display::new(&plan));
        if format == Format::Json {
            print::json(&report::of(&site, &plan, Some(&result)))?;
        }
        Ok(conclude(&plan, &result))
    }
}

fn refusals(plan: &Plan) -> Vec<Diagnostic> {
    let changes = plan.units.iter().flat_map(|unit| unit.changes.iter().map(move |c| (unit, c)));
    let refusals = changes.filter_map(|(unit, change)| {
        let (name, id) = (unit.name(), &change.manifest.id);
        let error =
            Diagnostic::error(format!("unit `{name}`: the server refuses {id} in a dry run"));
        Some(error.at(change.manifest.origin.clone()).note(change.refusal.as_ref()?))
    });
    refusals.collect()
}

fn confirm(context: &str) -> Result<()> {
    let stdin = std::io::stdin();
    if !stdin.is_terminal() {
        return Err(Diagnostic::error("nothing was changed: there is no terminal to ask on")
            .fix("pass `--yes` to go ahead, or `--dry-run` to see only the plan"));
    }
    let mut answer = String::new();
    let asked = write!(std::io::stderr(), "Go ahead in context `{context}`? [y/N] ");
    match asked.and_then(|()| stdin.read_line(&mut answer)) {
        Ok(_) if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) => Ok(()),
        _ => Err(Diagnostic::error("nothing was changed: the answer was not yes")),
    }
}

/// Prints each failure, and the tally.
fn conclude(plan: &Plan, result: &Report) -> Outcome {
    let installs = plan.units.iter().map(|unit| unit.name()).zip(&result.units);
    let removals = plan.departures.iter().zip(&result.departures);
    let removals = removals.filter(|(departure, state)| {
        !departure.objects.is_empty() || matches!(state, State::Failed(_))
    });
    let (mut done, mut failed, mut held) = (0, 0, 0);
    let mut errors = Vec::new();
    for (unit, state) in installs.chain(removals.map(|(d, state)| (d.unit.as_str(), state))) {
        match state {
            State::Done => done += 1,
            State::HeldBack(_) => held += 1,
            State::Failed(faults) => {
                failed += 1;
                errors.extend(faults.iter().map(|fault| explain(unit, fault)));
            }
        }
    }
    print::diagnostics(errors);
    if failed == 0 {
        print::say("Done.");
        return Outcome::Fine;
    }
    print::say(&format!("Units: {done} done, {failed} failed, {held} held back."));
    Outcome::Failed
}

fn explain(unit: &str, fault: &Fault) -> Diagnostic {
    let reason = plan_text::one_line(&fault.reason);
    let error = Diagnostic::error(format!("unit `{unit}`: {}: {reason}", fault.object));
    error.at(fault.origin.clone()).fix(if fault.timed_out {
        "look at it with `kubectl describe`, or allow a longer `--timeout`; then run this again"
    } else if reason.contains("immutable") {
        "undo the change, or delete the object and run this again"
    } else {
        "correct it and run this again, which goes on from here"
    })
}
