//! What the engine that an environment is leaving would deploy from today's files.

use rayon::prelude::*;

use super::Workspace;
use super::output::Deployers;
use crate::config::{Environment, Protect};
use crate::diagnostic::Result;
use crate::engine::Context;
use crate::lock::LockedEnvironment;
use crate::model::{Deployer, Unit, objects_of};
use crate::stack::{overlay_folder, split_lock_key};

impl Workspace {
    /// Builds the units of `environment` under the engine that the lock's entry `from` has, and without
    /// the marks of `protect`. A deployer that was written from other settings than today's is taken
    /// as it is written.
    pub fn outgoing(
        &self,
        environment: &Environment,
        from: &LockedEnvironment,
    ) -> Result<Vec<Unit>> {
        let mut old =
            Environment { engine: from.engine, output: from.output.clone(), ..environment.clone() };
        old.settings.protect = Protect::None;
        let old = old.with_native_charts(from.native_charts.clone());
        let mut units = self.view(&old)?.render(|_| true)?.units;
        let written = self.deployers(&old, &from.output, &|_| true)?;
        let Some(written) = written.filter(|_| from.engine.reads_git()) else { return Ok(units) };
        let surroundings = self.surroundings(&old, objects_of(&units));
        let context = self.context(&old, None);
        units.retain(|unit| written.contains_key(&unit.name));
        units.par_iter_mut().for_each(|unit| {
            let Some(deployer) = as_written(&context, &written, unit, from) else { return };
            if !deployer.builds_like(&unit.deployer) {
                match self.build_as(&context, &deployer.source, Some(unit)) {
                    Ok(objects) => (unit.objects, unit.caveat) = (objects, None),
                    // It applies nothing more, so today's settings are the better guess.
                    Err(_) => return,
                }
                surroundings.finish(&deployer, &mut unit.objects);
            }
            unit.deployer = deployer;
        });
        Ok(units)
    }
}

/// Finds a unit's written deployer, and points it at what the stack has for the unit today. One that
/// has been disarmed has the policy that it had before.
fn as_written(
    context: &Context,
    written: &Deployers,
    unit: &Unit,
    from: &LockedEnvironment,
) -> Option<Deployer> {
    let mut deployer = written.get(&unit.name)?.clone();
    let path = &deployer.source.path;
    if path.is_within(&from.output) != context.is_rendered(unit) {
        return None;
    }
    let mut keys = from.units.get(&unit.name).into_iter().flatten();
    if path.is_within(&overlay_folder(&context.environment.home, &from.stack))
        || keys.any(|key| split_lock_key(key).0 == path.as_str())
    {
        deployer.source.path = unit.path.clone();
    }
    if from.handover.is_some() {
        deployer.policy = unit.deployer.policy;
    }
    Some(deployer)
}
