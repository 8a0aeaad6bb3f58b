//! A step in words: what it does, what to run by hand, and what to wait for.

use super::Expected;
use crate::config::EngineKind;
use crate::engine::{self, Connect};
use crate::lock::charts::{ChartMoves, Installers, Record};
use crate::lock::handover::{EngineObject, Handover, Route, Step};

/// The step that an environment's files are at.
pub struct Progress {
    /// At the last step too, which the lock does not record.
    pub handover: Handover,
    pub to: EngineKind,
    /// To run once the step's commit is pushed.
    pub commands: Vec<String>,
    pub advice: Vec<String>,
    pub expected: Expected,
}

impl Progress {
    /// Describes a step. `connect` is the new engine's, for a cluster that it has never seen.
    pub fn new(handover: Handover, to: EngineKind, expected: Expected, connect: Connect) -> Self {
        let Connect { commands: connect, advice } = connect;
        let (mut commands, mut advice) = match (handover.step, handover.route) {
            (Step::Disarm, _) => {
                let advice = "Leave out of this commit any change that moves objects between \
                              folders. Nothing is deployed until the adopt step.";
                (Vec::new(), vec![advice.to_owned()])
            }
            (Step::Adopt, Route::InPlace) | (Step::Arm, _) => Default::default(),
            (Step::Adopt, Route::FromPlain) => {
                let stop = format!("First stop whatever applies `{}`.", handover.from.output);
                (connect, [vec![stop], advice].concat())
            }
            (Step::Adopt, _) => (connect, advice),
            (Step::Remove, _) => (delete_commands(expected.gone_in_turns().0), Vec::new()),
        };
        let ChartMoves { from, to: arriving } = &handover.charts;
        let records = |side: &Installers| {
            Vec::from_iter(
                side.releases.iter().filter_map(|it| forget_command(it.record.as_ref()?)),
            )
        };
        if handover.step == Step::Disarm && !handover.charts.is_empty() {
            advice.push(
                "The deployers of the Helm releases go on syncing, without pruning, in \
                order to stop those."
                    .to_owned(),
            );
            if !handover.is_abort {
                commands.extend(records(arriving));
            }
        }
        let removes = if handover.route == Route::InPlace { Step::Adopt } else { Step::Remove };
        if handover.step == removes && !from.releases.is_empty() {
            commands.extend(delete_commands(&Vec::from_iter(from.objects().cloned())));
            commands.extend(records(from));
            if handover.step == Step::Remove {
                commands.extend(delete_commands(expected.gone_in_turns().1));
            }
            advice.push(
                "Never run `helm uninstall`: it would delete the objects, whoever has them now."
                    .to_owned(),
            );
        }
        Self { handover, to, commands, advice, expected }
    }

    /// Names the step, as in `flux to plain, step 2 of 4: adopt`.
    pub fn title(&self) -> String {
        let Handover { step, route, from, is_abort, .. } = &self.handover;
        let goal = match (from.engine == self.to, is_abort) {
            (true, false) => format!("handover within {}", self.to),
            (true, true) => format!("going back within {}", self.to),
            (false, false) => format!("{} to {}", from.engine, self.to),
            (false, true) => format!("{} back to {}", from.engine, self.to),
        };
        format!("{goal}, step {} of {}: {step}", self.handover.position(), route.steps().len())
    }

    /// Says what the step does.
    pub fn effect(&self) -> &'static str {
        effect(self.handover.step, self.to)
    }

    /// Says what to wait for, to follow "Wait until". Returns `None` at the last step.
    pub fn goal(&self) -> Option<&'static str> {
        Some(match self.handover.step {
            Step::Disarm => "the cluster shows every old object disarmed",
            Step::Adopt if !self.to.reads_git() => "every object has been applied",
            Step::Adopt => "every unit is synced and healthy",
            Step::Remove => "the old objects are gone",
            Step::Arm => return None,
        })
    }

    /// Whether the next step begins by clearing the old engine's traces from the workloads.
    pub fn cleans_up_next(&self) -> bool {
        let Handover { step, route, from, charts, .. } = &self.handover;
        *step != Step::Arm
            && route.after(*step) == Step::Arm
            && (from.engine.family() != self.to.family() || !charts.is_empty())
            && [from.engine, self.to].into_iter().all(engine::has_known_manager)
    }
}

/// Says what a step of a handover to this engine does.
pub fn effect(step: Step, to: EngineKind) -> &'static str {
    match step {
        Step::Disarm => "The old objects stop syncing, and can no longer delete anything.",
        Step::Adopt if !to.reads_git() => "The new files take over.",
        Step::Adopt => "The new objects take over the workloads, with pruning off.",
        Step::Remove => "The old objects go. The workloads stay.",
        Step::Arm if !to.reads_git() => "The handover ends.",
        Step::Arm => "Pruning and ordering are on again, and the handover ends.",
    }
}

/// Spells the command that deletes Helm's history of a release, and none of its objects.
fn forget_command(record: &Record) -> Option<String> {
    shlex::try_join([
        "kubectl",
        "-n",
        &record.namespace,
        "delete",
        "secret",
        "-l",
        &record.selector(),
    ])
    .ok()
}

/// Spells the commands that delete an environment's objects in their order, each in one namespace.
fn delete_commands(objects: &[EngineObject]) -> Vec<String> {
    let mut commands = Vec::new();
    for run in objects.chunk_by(|a, b| a.namespace == b.namespace) {
        let namespace = run.first().map_or("", |first| &first.namespace);
        let start = ["kubectl", "-n", namespace, "delete", "--ignore-not-found"];
        let names = run.iter().map(|object| {
            format!("{}.{}/{}", object.kind.name.to_lowercase(), object.kind.group, object.name)
        });
        let names: Vec<_> = names.collect();
        commands.extend(shlex::try_join(start.into_iter().chain(names.iter().map(String::as_str))));
    }
    commands
}
