//! What `apply` and `delete` share: the cluster's options, and the steps from a plan to the exit code.

use super::Outcome;
use super::options::Format;
use crate::apply::{self, Options, Plan, Site};
use crate::config::{Duration, Environment};
use crate::diagnostic::{Result, Severity};
use crate::output::{self, apply::ProgressBars, print};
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
    /// Connects to the cluster of the environment `name`, which is `known` if it has settings.
    pub fn connect<'a>(
        &'a self,
        workspace: &Workspace,
        name: &'a str,
        known: Option<&'a Environment>,
    ) -> Result<Site<'a>> {
        Site::connect(self.context.as_deref(), &self.inventory_namespace, workspace, name, known)
    }

    /// Shows the plan, asks, carries it out and reports.
    pub fn execute(&self, site: &Site, plan: &Plan, format: Format) -> Result<Outcome> {
        let asks = !self.dry_run && !self.yes && plan.changes_anything();
        match format {
            Format::Json if asks => print::say(&output::apply::plan_text(site, plan)),
            Format::Json => {}
            _ => print::styled(&output::apply::plan_text(site, plan))?,
        }
        print::diagnostics(plan.warnings.iter().cloned());
        let severity = if self.dry_run { Severity::Error } else { Severity::Warning };
        let refusals = plan.refusals(severity);
        print::diagnostics(refusals.iter().cloned());
        if asks {
            output::apply::confirm(&site.cluster.context)?;
        }

        let options = Options { wait: !self.no_wait, timeout: self.timeout.length() };
        let result =
            (!self.dry_run).then(|| apply::run(site, plan, options, &ProgressBars::new(plan)));
        if format == Format::Json {
            print::json(&output::apply::json(site, plan, result.as_ref()))?;
        }
        let Some(result) = result else { return Ok(Outcome::found_if(!refusals.is_empty())) };
        output::apply::conclude(plan, &result);
        Ok(if result.has_failed() { Outcome::Failed } else { Outcome::Fine })
    }
}
