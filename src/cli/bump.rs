//! `bump`: lists newer versions, edits the files, or opens pull requests.

use std::collections::BTreeSet;

use super::Outcome;
use super::delivery::{Delivery, Job, Mode, Plan};
use super::options::Global;
use crate::bump::{self, Finding, Inventory, Lookup, Request, Scope, Topic, Verdict};
use crate::config::bump::Pattern;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::output::print::{self, count};
use crate::registry::Registries;

/// List newer versions, edit the files, or open pull requests
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge bump                                   A table; changes nothing
  stackbridge bump --write                           Edit the files and regenerate
  stackbridge bump --pr                              One pull request for each change
  stackbridge bump --only redis --to 7.4.2 --write   Pick a version by hand
  stackbridge bump --offline                         List the pins and look nothing up")]
pub struct Args {
    #[command(flatten)]
    delivery: Delivery,
    /// Only this dependency: its name, the end of its name, or a pattern with `*`
    #[arg(long, value_name = "NAME", value_parser = |text: &str| Pattern::try_from(text.to_owned()))]
    only: Vec<Pattern>,
    /// Move it to this version, in place of the newest
    #[arg(long, value_name = "VERSION", requires = "only")]
    to: Option<String>,
    /// With --write, take new major versions too
    #[arg(long, requires = "write")]
    major: bool,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let mode = args.delivery.mode();
    if global.offline && mode != Mode::List && args.to.is_none() {
        return Err(Diagnostic::error("with `--offline` there are no newer versions to take")
            .fix("leave out `--offline`, or give `--only NAME --to VERSION`"));
    }
    let job = Job::start(&args.delivery, global)?;
    let (workspace, settings) = (&job.workspace, &job.workspace.config.settings.bump);
    let Inventory { pins, faults, warnings } = Inventory::of(workspace, &job.reach)?;
    print::diagnostics(faults.iter().cloned().chain(warnings));
    let whole_groups = matches!(mode, Mode::PullRequest | Mode::Preview);
    let request = Request { only: args.only.clone(), to: args.to.clone(), whole_groups };
    let pins = request.select(pins, &settings.rules)?;

    let connect = || Registries::new(settings.mirrors.clone(), workspace.root.clone());
    let registries = (!global.offline).then(connect).transpose()?;
    let lookup =
        Lookup { registries: registries.as_ref(), rules: &settings.rules, to: args.to.as_deref() };
    let findings = lookup.run(pins)?;
    print::diagnostics(failures(&findings));
    if args.to.is_some() {
        check_some_can_move(&findings)?;
    }

    let held = bump::held(&findings, &settings.rules);
    let is_read = !faults.iter().any(|fault| fault.severity == Severity::Error);
    let is_settled = |name: &str| {
        let is_asked = args.only.is_empty() || findings.iter().any(|it| it.pin.name == name);
        is_read && is_asked && !held.contains(&Topic::of(name, &settings.rules, false))
    };
    // A version picked by hand is a change of its own, outside any group.
    let by_hand = findings.first().filter(|it| args.to.is_some() && is_settled(&it.pin.name));
    let (scope, rules) = match by_hand {
        Some(finding) => (Scope::ByHand(Topic::of(&finding.pin.name, &[], false)), &[][..]),
        None => (
            Scope::Newest { limit: settings.pull_request_limit, is_settled: &is_settled },
            &settings.rules[..],
        ),
    };
    let mut changes = bump::changes(&findings, rules);
    if mode == Mode::PullRequest && !is_read {
        // Some pins are unknown, so an open pull request could lose part of its change.
        changes.clear();
    }
    let majors = changes.iter().filter(|change| change.topic.is_major).count();
    let moves = bump::merged(&changes, args.major);
    let plan = Plan { findings: &findings, changes, moves, scope };
    let outcome = job.deliver(plan, registries.as_ref())?;
    if findings.is_empty() {
        print::say("No version is pinned.");
    } else if mode == Mode::Write && majors > 0 && !args.major {
        print::say(&format!("Add `--major` to take {} too.", count(majors, "major version")));
    }
    Ok(if is_read && held.is_empty() { outcome } else { Outcome::Failed })
}

/// Each once, however many pins it concerns.
fn failures(findings: &[Finding]) -> impl Iterator<Item = Diagnostic> {
    let mut seen = BTreeSet::new();
    findings.iter().filter_map(move |finding| match &finding.verdict {
        Verdict::Failed(error) if seen.insert(&error.message) => Some(error.clone()),
        _ => None,
    })
}

/// Whoever names a version expects it to be set.
fn check_some_can_move(findings: &[Finding]) -> Result<()> {
    let refusal = |Finding { pin, verdict }: &Finding| match verdict {
        Verdict::Skipped(skip) => Some(
            Diagnostic::error(format!("`{}` cannot be set: {}", pin.name, skip.0))
                .at(pin.location.clone())
                .fix("remove that obstacle, or edit the file by hand"),
        ),
        _ => None,
    };
    let refusals: Option<Vec<_>> = findings.iter().map(refusal).collect();
    Diagnostic::fail_on(refusals.unwrap_or_default())
}
