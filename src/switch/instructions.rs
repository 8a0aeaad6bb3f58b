//! What a person has to do for a step, and the pull request that says so.

use super::Delivery;
use crate::adopt::Adoption;
use crate::diagnostic::count;
use crate::forge::Proposal;
use crate::generate::Summary;
use crate::lock::handover::Step;
use crate::markdown::{fence, prose};
use crate::safety::handover::Progress;
use crate::tree::Edits;
use crate::workspace::Workspace;

/// One thing to do, and the commands that do it.
pub struct Instruction {
    pub text: String,
    pub commands: Vec<String>,
}

/// Lists what to do, in order, to make the step live and go on.
pub fn instructions(
    workspace: &Workspace,
    name: &str,
    progress: &Progress,
    delivery: Delivery,
) -> Vec<Instruction> {
    let is_pull_request = delivery == Delivery::PullRequest;
    let lock = workspace.config.lock_path();
    let deliver = match progress.handover.step {
        _ if is_pull_request => "Merge the pull request.".to_owned(),
        Step::Disarm => {
            let (config, folder) = (&workspace.config.path, &progress.handover.from.output);
            format!("Commit and push `{config}`, `{lock}` and `{folder}`.")
        }
        _ => format!("Commit and push `{lock}`, the generated files and any change they rest on."),
    };
    let mut steps = vec![Instruction { text: deliver, commands: Vec::new() }];
    if !progress.commands.is_empty() {
        let text = match (is_pull_request, workspace.current.is_root()) {
            (true, _) => "Pull, and run from the repository's root:",
            (false, true) => "Run:",
            (false, false) => "Run from the repository's root:",
        };
        steps.push(Instruction { text: text.to_owned(), commands: progress.commands.clone() });
    }
    steps.extend(progress.goal().map(|goal| Instruction {
        text: format!("Go on when {goal}:"),
        commands: vec![format!(
            "stackbridge switch {name} --continue --wait{}",
            if is_pull_request { " --pr" } else { "" }
        )],
    }));
    steps
}

/// Lists what to know about the step.
pub fn advice(progress: &Progress) -> Vec<String> {
    let old = progress.handover.from.engine;
    let cleans = format!(
        "`--continue` will clear the field manager and tracking marks of {old} from the workloads."
    );
    progress.advice.iter().cloned().chain(progress.cleans_up_next().then_some(cleans)).collect()
}

/// Builds the step's pull request. An environment has one branch, so two steps are never open.
pub fn proposal(workspace: &Workspace, summary: &Summary, edits: Edits) -> Proposal {
    let (title, body) = describe(workspace, summary);
    let branch = format!("stackbridge-switch/{}", summary.name);
    Proposal { branch, edits, title, body, is_draft: false, may_merge: false }
}

/// Builds the pull request of the adoption with which a switch starts.
pub fn adoption_proposal(adoption: &Adoption) -> Proposal {
    let name = &adoption.name;
    let what = format!(
        "{} are generated from now on, and deploy the same {}.",
        count(adoption.adopted.len(), "hand-written deployer"),
        count(adoption.adopted.iter().map(|unit| unit.objects).sum(), "object"),
    );
    let remarks = adoption.remarks.iter().map(|remark| prose(&remark.message));
    let next = fence("sh", &format!("stackbridge switch {name} --continue --pr"));
    let paragraphs =
        [what].into_iter().chain(remarks).chain(["Once it is merged, run:".into(), next]);
    Proposal {
        branch: format!("stackbridge-switch/{name}"),
        edits: adoption.edits.clone(),
        title: format!("Adopt {name}"),
        body: Vec::from_iter(paragraphs).join("\n\n"),
        is_draft: false,
        may_merge: false,
    }
}

fn describe(workspace: &Workspace, summary: &Summary) -> (String, String) {
    let Summary { name, engine, connect, .. } = summary;
    let Some(progress) = &summary.handover else {
        let mut body = "No further step follows.\n".to_owned();
        if !connect.commands.is_empty() {
            body += &format!(
                "\nOnce it is merged, run:\n\n{}",
                fence("sh", &connect.commands.join("\n"))
            );
        }
        return (format!("Deploy {name} with {engine}"), body);
    };
    let mut paragraphs = vec![progress.effect().to_owned()];
    for step in instructions(workspace, name, progress, Delivery::PullRequest) {
        paragraphs.push(prose(&step.text));
        paragraphs
            .extend((!step.commands.is_empty()).then(|| fence("sh", &step.commands.join("\n"))));
    }
    paragraphs.extend(advice(progress).iter().map(|line| prose(line)));
    (format!("Switch {name}: {}", progress.title()), paragraphs.join("\n\n"))
}
