//! `delete`: removes what `apply` installed, in reverse order.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Outcome;
use super::apply::session::ClusterOptions;
use super::options::Global;
use crate::apply::{Plan, Policy};
use crate::config::{Lifecycle, OnRemoval, UnitSettings};
use crate::diagnostic::{Diagnostic, Result};

/// Remove what `apply` installed, in reverse order
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge delete dev                     Show the plan, then ask. What may hold data stays
  stackbridge delete dev --purge --yes       Namespaces, CRDs and volumes too
  stackbridge delete --stack example --yes   What `apply --stack example` installed")]
pub struct Args {
    /// The environment, which need not be configured any more
    #[arg(value_name = "ENV", required_unless_present = "stack")]
    environment: Option<String>,
    /// The folder that was given to `apply --stack`
    #[arg(long, value_name = "DIR", conflicts_with = "environment")]
    stack: Option<PathBuf>,
    /// Also delete what `onRemoval: orphan` keeps, data included
    #[arg(long)]
    purge: bool,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let workspace = global.workspace()?;
    let given = args.environment.clone().unwrap_or_default();
    let known = match &args.stack {
        Some(stack) => Ok(workspace.ad_hoc(&workspace.path(stack)?, None)?),
        None => workspace.config.environment(&given).cloned(),
    };
    let none = BTreeMap::new();
    let (name, units) = known.as_ref().map_or((&given, &none), |one| (&one.name, &one.units));
    let policy = |unit: &str, recorded| policy(recorded, units.get(unit), args.purge);
    args.cluster.run(&workspace, name, known.as_ref().ok(), format, |site| {
        let mut plan = Plan::delete(site, &policy)?;
        if plan.departures.is_empty() {
            if plan.warnings.is_empty() {
                // Neither the configuration nor the cluster knows it, so it is likely a typo.
                known.as_ref().map_err(Clone::clone)?;
            }
            let namespace = site.inventory_namespace;
            let stack = known.as_ref().ok().filter(|_| args.stack.is_some());
            let what = stack.map_or(name.as_str(), |one| one.stack.as_str());
            let warning = format!("the inventory in `{namespace}` holds nothing of `{what}`");
            plan.warnings.push(Diagnostic::warning(warning));
        }
        Ok(plan)
    })
}

/// What the configuration says now counts for more than what was last applied.
fn policy(recorded: Policy, settings: Option<&UnitSettings>, purge: bool) -> Policy {
    let is_once = settings.is_some_and(|unit| unit.lifecycle == Some(Lifecycle::Once));
    let configured = settings.and_then(|unit| {
        unit.on_removal.or((unit.prune == Some(false)).then_some(OnRemoval::Orphan))
    });
    match configured {
        _ if is_once || recorded == Policy::Once => Policy::Once,
        _ if purge => Policy::Delete,
        Some(on_removal) => on_removal.into(),
        None => recorded,
    }
}
