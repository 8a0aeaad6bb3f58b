//! `check`: what would fail or mislead on the cluster.

use serde::Serialize;

use super::Outcome;
use super::options::{Format, Global, StackOptions};
use crate::check::{Report, Reported, Subject};
use crate::ci;
use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, DiagnosticJson, Result, Severity};
use crate::markdown;
use crate::output::print;
use crate::workspace::Workspace;

/// Find what would fail or mislead on the cluster
#[derive(clap::Args)]
#[command(after_help = "Formats: text, json, github

Examples:
  stackbridge check                                    Every environment
  stackbridge check --stack stacks/dev --engine flux   With no configuration
  stackbridge check --format github --fail-on warning  In a GitHub workflow

To silence a finding, list its id under `check.ignore` in stackbridge.yaml.")]
pub struct Args {
    /// The environments [default: all]
    #[arg(value_name = "ENV")]
    environments: Vec<String>,
    #[command(flatten)]
    stack: StackOptions,
    /// The engine to check the stack for
    #[arg(long, value_enum, requires = "stack")]
    engine: Option<EngineKind>,
    /// Exit 1 on a finding that is at least this severe
    #[arg(long, value_enum, default_value_t, value_name = "SEVERITY")]
    fail_on: FailOn,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum FailOn {
    #[default]
    Error,
    Warning,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[Format::Github])?;
    let workspace = global.workspace()?;
    let environments = args.stack.environments(&workspace, &args.environments, args.engine)?;
    let mut report = Report::new(&workspace.config)?;
    let mut failures = Vec::new();
    for environment in &environments {
        if let Err(error) = add(&mut report, &workspace, environment, global) {
            failures
                .extend(error.flatten().into_iter().map(|one| (environment.name.as_str(), one)));
        }
    }
    let silenced = report.silenced;
    let findings = report.into_findings();
    let mut unchecked: Vec<&str> = failures.iter().map(|(name, _)| *name).collect();
    unchecked.dedup();
    let total = total(&findings, silenced, environments.len(), &unchecked);

    match format {
        Format::Json => {
            let findings = findings.iter().map(JsonFinding::of).collect();
            print::json(&Json { findings, silenced, unchecked: &unchecked })?;
        }
        Format::Github => to_github(&findings, &failures, &total)?,
        _ => print::styled(&text(&findings, environments.len()))?,
    }
    print::diagnostics(workspace.notices());
    print::diagnostics(failures.into_iter().map(|(_, error)| error));
    print::say(&total);

    let limit = match args.fail_on {
        FailOn::Error => Severity::Error,
        FailOn::Warning => Severity::Warning,
    };
    Ok(if !unchecked.is_empty() {
        Outcome::Failed
    } else if findings.iter().any(|finding| finding.diagnostic.severity <= limit) {
        Outcome::Found
    } else {
        Outcome::Fine
    })
}

fn add(
    report: &mut Report,
    workspace: &Workspace,
    environment: &Environment,
    global: &Global,
) -> Result<()> {
    let resolved = workspace.resolve(environment)?;
    for unit in &resolved.units {
        global.explain_fallback(&unit.name, unit.fallback.as_deref());
    }
    report.add(&Subject {
        config: &workspace.config,
        environment,
        tree: &**workspace.renderer_of(environment)?.tree(),
        is_ignored: &|path| workspace.repo.as_ref().is_some_and(|repo| repo.ignores(path)),
        units: &resolved.units,
        kinds: &resolved.kinds,
        graph: &resolved.graph,
        unmatched: &resolved.unmatched,
        differences: &[resolved.differences, resolved.missing_overlays].concat(),
    });
    Ok(())
}

fn total(findings: &[Reported], silenced: usize, asked: usize, unchecked: &[&str]) -> String {
    let count = |(severity, noun)| {
        let number = findings.iter().filter(|it| it.diagnostic.severity == severity).count();
        (number > 0).then(|| print::count(number, noun))
    };
    let nouns =
        [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Note, "note")];
    let mut parts: Vec<String> = nouns.into_iter().filter_map(count).collect();
    parts.extend(parts.is_empty().then(|| "no findings".to_owned()));
    parts.extend((silenced > 0).then(|| format!("{silenced} silenced")));
    let checked = print::count(asked - unchecked.len(), "environment");
    let total = format!("Checked {checked}: {}.", parts.join(", "));
    match unchecked {
        [] => total,
        names if names.len() == asked => format!("Could not check `{}`.", names.join("`, `")),
        names => format!("{total} Could not check `{}`.", names.join("`, `")),
    }
}

fn text(findings: &[Reported], environment_count: usize) -> String {
    let paragraph = |finding: &Reported| {
        let mut diagnostic = finding.diagnostic.clone();
        if environment_count > 1 {
            diagnostic = diagnostic.note(format!("found in {}", finding.environments.join(", ")));
        }
        print::report(&diagnostic, Some(finding.id)) + "\n"
    };
    findings.iter().map(paragraph).collect()
}

fn to_github(findings: &[Reported], failures: &[(&str, Diagnostic)], total: &str) -> Result<()> {
    let failures = failures.iter().map(|(name, error)| ("not checked", name.to_string(), error));
    let findings = findings.iter().map(|it| (it.id, it.environments.join(", "), &it.diagnostic));
    let mut annotations = String::new();
    let mut rows = String::new();
    let mut left_out = 0;
    for (id, environments, diagnostic) in failures.chain(findings) {
        annotations += &ci::annotation(&format!("{id} ({environments})"), diagnostic);
        let place = diagnostic.location.as_ref().map(|at| markdown::code(&at.to_string()));
        let fix = diagnostic.fix.as_deref().unwrap_or_default();
        let row = markdown::row([
            format!("{:?} {}", diagnostic.severity, markdown::code(id)),
            markdown::prose(&diagnostic.message),
            format!("{}<br>{environments}", place.unwrap_or_default()),
            fix.lines().map(markdown::prose).collect::<Vec<_>>().join("<br>"),
        ]);
        // Leaves room for the heading, and for what other commands add in the same step.
        if rows.len() + row.len() < ci::SUMMARY_LIMIT / 2 {
            rows += &row;
        } else {
            left_out += 1;
        }
    }
    print::data(&annotations)?;
    let mut summary = format!("## stackbridge check\n\n{}\n", markdown::prose(total));
    if !rows.is_empty() {
        summary += &format!("\n{}{rows}", markdown::header(&["Finding", "What", "Where", "Fix"]));
    }
    if left_out > 0 {
        summary += &format!("\nThe job's log has {left_out} more.\n");
    }
    ci::add_to_summary(&summary)
}

#[derive(Serialize)]
struct Json<'a> {
    findings: Vec<JsonFinding<'a>>,
    silenced: usize,
    /// The environments that could not be rendered.
    unchecked: &'a [&'a str],
}

#[derive(Serialize)]
struct JsonFinding<'a> {
    id: &'a str,
    #[serde(flatten)]
    diagnostic: DiagnosticJson<'a>,
    environments: &'a [String],
    unit: Option<&'a str>,
    object: Option<&'a str>,
}

impl<'a> JsonFinding<'a> {
    fn of(finding: &'a Reported) -> Self {
        Self {
            id: finding.id,
            diagnostic: finding.diagnostic.to_json(),
            environments: &finding.environments,
            unit: finding.unit.as_deref(),
            object: finding.object.as_deref(),
        }
    }
}
