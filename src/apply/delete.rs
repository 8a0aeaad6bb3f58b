//! Plans the removal of all that `apply` installed.

use super::{Plan, Policy, Target, inventory, plan, removal};
use crate::config::{Environment, Lifecycle, OnRemoval};
use crate::diagnostic::{Diagnostic, Result};

/// An environment to remove.
pub struct Deletion {
    /// The environment, or the error that it is not configured. It need not be any more.
    pub environment: Result<Environment>,
    /// What the user called it: its name, or its stack's folder.
    pub label: String,
    /// Whether to delete what `onRemoval: orphan` keeps.
    pub purge: bool,
}

impl Deletion {
    /// Plans the removal of what the inventory holds.
    pub fn plan(&self, target: &Target) -> Result<Plan> {
        let mut plan = Plan::default();
        let records = inventory::load(&target.cluster, target.inventory_namespace)?;
        plan::with_readers(|| {
            removal::plan(target, &mut plan, records, &|unit, recorded| self.policy(unit, recorded))
        })?;
        if plan.departures.is_empty() {
            if plan.warnings.is_empty() {
                // Neither the configuration nor the cluster knows it, so it is likely a typo.
                self.environment.as_ref().map_err(Clone::clone)?;
            }
            let (namespace, label) = (target.inventory_namespace, &self.label);
            let warning = format!("the inventory in `{namespace}` holds nothing of `{label}`");
            plan.warnings.push(Diagnostic::warning(warning));
        }
        Ok(plan)
    }

    /// Decides a unit's policy. What the configuration says now outranks what was last applied.
    fn policy(&self, unit: &str, recorded: Policy) -> Policy {
        let settings = self.environment.as_ref().ok().map(|known| known.unit(unit));
        let is_once = settings.is_some_and(|unit| unit.lifecycle == Some(Lifecycle::Once));
        let configured = settings.and_then(|unit| {
            unit.on_removal.or((unit.prune == Some(false)).then_some(OnRemoval::Orphan))
        });
        match configured {
            _ if is_once || recorded == Policy::Once => Policy::Once,
            _ if self.purge => Policy::Delete,
            Some(on_removal) => on_removal.into(),
            None => recorded,
        }
    }
}
