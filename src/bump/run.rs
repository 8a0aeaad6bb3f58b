//! The stages of `bump`, from a workspace to delivered moves.

use std::collections::BTreeSet;

use super::bot::Scope;
use super::delivery::{Delivered, Job, Mode};
use super::group::{Topic, blocked_topics, group_moves, merge_groups};
use super::inventory::Inventory;
use super::lookup::{Lookup, PinFinding, Verdict};
use super::request::BumpRequest;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::registry::Registries;

/// What `bump` found and did.
pub struct BumpReport {
    pub findings: Vec<PinFinding>,
    pub delivered: Delivered,
    /// How many groups of major versions `--write` left out.
    pub skipped_majors: usize,
    /// Whether every file was read and every lookup answered.
    pub is_complete: bool,
}

/// Finds the pins, looks up their versions and delivers the moves. `report` gets each stage's
/// diagnostics as that stage ends, since they often explain why a later one fails.
pub fn run(job: &Job, request: &BumpRequest, report: fn(Vec<Diagnostic>)) -> Result<BumpReport> {
    let (workspace, settings) = (&job.workspace, &job.workspace.config.settings.bump);
    let (rules, to) = (settings.rules.as_slice(), request.to.as_deref());
    let Inventory { pins, faults, warnings } = Inventory::of(workspace, &job.reach)?;
    let is_read = !faults.iter().any(|fault| fault.severity == Severity::Error);
    report([faults, warnings].concat());
    let pins = request.select(pins, rules, job.mode)?;

    let registries = (!workspace.is_offline())
        .then(|| Registries::new(workspace.config.settings.all_mirrors(), workspace.root.clone()))
        .transpose()?;
    let minimum_age = settings.minimum_age.as_ref();
    let findings = Lookup { registries: registries.as_ref(), rules, minimum_age, to }.run(pins)?;
    report(failures(&findings));
    if to.is_some() {
        check_some_can_move(&findings)?;
    }

    let blocked = blocked_topics(&findings, rules);
    let is_settled = |name: &str| {
        let is_asked =
            request.only.is_empty() || findings.iter().any(|found| found.pin.name == name);
        is_read && is_asked && !blocked.contains(&Topic::of(name, rules, false))
    };
    // A version picked by hand gets a pull request of its own, whatever the rules group it with.
    let (scope, rules) = match findings.first() {
        Some(PinFinding { pin, .. }) if to.is_some() && is_settled(&pin.name) => {
            (Scope::ByHand(Topic::of(&pin.name, &[], false)), &[][..])
        }
        _ => (Scope::Newest { limit: settings.pull_request_limit, is_settled: &is_settled }, rules),
    };
    let mut groups = group_moves(&findings, rules);
    if job.mode == Mode::PullRequest && !is_read {
        // Some pins are unknown, so an open pull request could lose part of its change.
        groups.clear();
    }
    let skips_majors = job.mode == Mode::Write && !request.with_majors;
    let skipped_majors = groups.iter().filter(|group| skips_majors && group.topic.is_major).count();
    let moves = merge_groups(&groups, request.with_majors);
    let delivered = job.deliver(groups, &moves, scope, registries.as_ref())?;
    Ok(BumpReport {
        findings,
        delivered,
        skipped_majors,
        is_complete: is_read && blocked.is_empty(),
    })
}

/// Lists each failed lookup once, however many pins it concerns.
fn failures(findings: &[PinFinding]) -> Vec<Diagnostic> {
    let mut seen = BTreeSet::new();
    let errors = findings.iter().filter_map(|finding| match &finding.verdict {
        Verdict::Failed(error) if seen.insert(&error.message) => Some(error.clone()),
        _ => None,
    });
    errors.collect()
}

/// Fails if every pin is skipped: whoever names a version expects it to be set.
fn check_some_can_move(findings: &[PinFinding]) -> Result<()> {
    let mut refusals = Vec::new();
    for PinFinding { pin, verdict } in findings {
        let Verdict::Skipped(skip) = verdict else { return Ok(()) };
        let error = Diagnostic::error(format!("`{}` cannot be set: {}", pin.name, skip.0));
        let error = error.at(pin.location.clone());
        refusals.push(error.fix("remove that obstacle, or edit the file by hand"));
    }
    Diagnostic::fail_on(refusals)
}
