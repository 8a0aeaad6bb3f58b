//! Auto-merge on GitLab. The call that sets it merges at once if the commit has no pipeline.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{AutoMerge, Merge, choose_method, wait_for};
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::settings::MergeMethod;
use crate::forge::{Forge, PullRequest};

/// The states of a pipeline that has ended without a success.
const UNSUCCESSFUL: [&str; 4] = ["failed", "canceling", "canceled", "skipped"];
/// The states of a merge request that GitLab has not finished judging.
const UNDECIDED: [&str; 4] = ["preparing", "unchecked", "checking", "approvals_syncing"];

#[derive(Deserialize)]
struct Project {
    only_allow_merge_if_pipeline_succeeds: Option<bool>,
    squash_option: Option<String>,
}

#[derive(Deserialize)]
struct Progress {
    detailed_merge_status: Option<String>,
    head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct Pipeline {
    sha: String,
    status: String,
    #[serde(rename = "ref")]
    reference: String,
}

pub fn start(forge: &Forge, merge: Merge) -> Result<AutoMerge> {
    let project: Project = forge.api.get(&forge.address.repository(&[]))?.json()?;
    if project.only_allow_merge_if_pipeline_succeeds != Some(true) {
        return Err(Diagnostic::error("the project lets a merge go ahead without a pipeline")
            .fix("turn on \"Pipelines must succeed\" in the project's merge request settings"));
    }
    let method = choose_method(merge.method, allowed_methods(&project))?;
    let pipeline = wait_for(merge.is_fresh, || pipeline(forge, merge))?.ok_or_else(|| {
        Diagnostic::error(format!("GitLab shows no pipeline for the commit {:.7}", merge.commit))
            .fix("run again once it has started; if none does, add a job for merge requests")
    })?;
    if UNSUCCESSFUL.contains(&pipeline.status.as_str()) {
        return Err(Diagnostic::error(format!("the pipeline's status is `{}`", pipeline.status))
            .fix("retry the pipeline, then run again"));
    }
    // Newer servers call it `auto_merge`, and older ones ignore that name.
    let payload = json!({
        "auto_merge": true,
        "merge_when_pipeline_succeeds": true,
        "sha": merge.commit,
        "squash": method == MergeMethod::Squash,
    });
    let reply = forge.api.put(&forge.merge_request_url(merge.pull.number, &["merge"]), &payload)?;
    if let Some(refusal) = reply.refusal()? {
        return Err(refusal.fix(format!(
            "give the token a role that may merge into `{}`, and see what blocks the merge request",
            merge.base
        )));
    }
    match forge.read(&reply)? {
        now if now.is_merged => Ok(AutoMerge::Merged),
        now if now.auto_merge == AutoMerge::On => Ok(AutoMerge::On),
        _ => Err(Diagnostic::error("GitLab took the request but did not set auto-merge")
            .fix("see what blocks the merge request, then run again")),
    }
}

pub fn cancel(forge: &Forge, pull: &PullRequest) -> Result<()> {
    let url = forge.merge_request_url(pull.number, &["cancel_merge_when_pipeline_succeeds"]);
    forge.api.post_nothing(&url)?.succeeded()
}

/// Lists the methods, with the project's default first. A request chooses only whether to squash:
/// the project decides between a merge commit and a fast-forward.
fn allowed_methods(project: &Project) -> &'static [MergeMethod] {
    use MergeMethod::{Merge, Rebase, Squash};
    match project.squash_option.as_deref() {
        Some("always") => &[Squash],
        Some("never") => &[Merge, Rebase],
        Some("default_on") => &[Squash, Merge, Rebase],
        _ => &[Merge, Rebase, Squash],
    }
}

/// Returns the merge request's pipeline, once it is one that tests the commit.
fn pipeline(forge: &Forge, merge: Merge) -> Result<Option<Pipeline>> {
    let url = forge.merge_request_url(merge.pull.number, &[]);
    let Progress { detailed_merge_status, head_pipeline } = forge.api.get(&url)?.json()?;
    let is_undecided = detailed_merge_status.is_some_and(|it| UNDECIDED.contains(&it.as_str()));
    let Some(pipeline) = head_pipeline.filter(|_| !(is_undecided && merge.is_fresh)) else {
        return Ok(None);
    };
    if pipeline.sha == merge.commit {
        return Ok(Some(pipeline));
    }
    if pipeline.reference != format!("refs/merge-requests/{}/merge", merge.pull.number) {
        return Ok(None);
    }
    // A merged results pipeline runs on a merge of the commit into the target branch.
    let url = forge.address.repository(&["repository", "commits", &pipeline.sha]);
    let tested: Value = forge.api.get(&url)?.json()?;
    let mut parents = tested["parent_ids"].as_array().into_iter().flatten();
    Ok(parents.any(|parent| parent == merge.commit).then_some(pipeline))
}
