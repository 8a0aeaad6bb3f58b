//! Auto-merge on Gitea and Forgejo. A scheduled merge there outlives any push.

use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{AutoMerge, Merge, choose_method, no_required_check, wait_for, wait_for_commit};
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::settings::MergeMethod;
use crate::forge::{Forge, PullRequest};

const METHODS: [(MergeMethod, &str); 3] = [
    (MergeMethod::Squash, "allow_squash_merge"),
    (MergeMethod::Rebase, "allow_rebase"),
    (MergeMethod::Merge, "allow_merge_commits"),
];

#[derive(Deserialize)]
struct Branch {
    #[serde(default)]
    enable_status_check: bool,
    status_check_contexts: Option<Vec<String>>,
}

pub fn start(forge: &Forge, merge: Merge) -> Result<AutoMerge> {
    if !merge.is_fresh && is_scheduled(forge, merge.pull)? {
        return Ok(AutoMerge::On);
    }
    if !requires_a_check(forge, merge.base)? {
        return Err(no_required_check(merge.base));
    }
    let method = choose_method(merge.method, &allowed_methods(forge)?)?;
    wait_for_commit(forge, merge)?;
    let payload = json!({
        "Do": method.name(),
        "merge_when_checks_succeed": true,
        "head_commit_id": merge.commit,
        "delete_branch_after_merge": true,
    });
    // Gitea declines while it looks for conflicts, which it does after any push to either branch.
    let reply = wait_for(true, || {
        let reply = forge.api.post(&merge_url(forge, merge.pull), &payload)?;
        Ok(Some(reply).filter(|reply| !reply.complains_of("try again later")))
    })?;
    let reply = reply.ok_or_else(|| {
        Diagnostic::error("the forge does not find the pull request mergeable yet")
            .fix("run again, and resolve its conflicts if it has any")
    })?;
    match reply.refusal()? {
        Some(_) if reply.complains_of("already scheduled") => Ok(AutoMerge::On),
        Some(refusal) => Err(refusal.fix(format!("let the token merge into `{}`", merge.base))),
        None => Ok(AutoMerge::On),
    }
}

/// Cancels a scheduled merge, and returns whether there was one.
pub fn cancel(forge: &Forge, pull: &PullRequest) -> Result<bool> {
    let reply = forge.api.delete(&merge_url(forge, pull))?;
    if reply.response.status == StatusCode::NOT_FOUND {
        return Ok(false);
    }
    reply.succeeded().map(|()| true)
}

fn merge_url(forge: &Forge, pull: &PullRequest) -> Url {
    forge.address.repository(&["pulls", &pull.number.to_string(), "merge"])
}

/// Whether a merge is scheduled. Only the timeline tells, and it is whole if no page is asked for.
fn is_scheduled(forge: &Forge, pull: &PullRequest) -> Result<bool> {
    let url = forge.address.repository(&["issues", &pull.number.to_string(), "timeline"]);
    let events: Option<Vec<Value>> = forge.api.get(&url)?.json()?;
    let last = events.iter().flatten().rev().find_map(|event| match event["type"].as_str()? {
        "pull_scheduled_merge" => Some(true),
        "pull_cancel_scheduled_merge" => Some(false),
        _ => None,
    });
    Ok(last == Some(true))
}

fn requires_a_check(forge: &Forge, base: &str) -> Result<bool> {
    let route: Vec<&str> = std::iter::once("branches").chain(base.split('/')).collect();
    let branch: Branch = forge.api.get(&forge.address.repository(&route))?.json()?;
    Ok(branch.enable_status_check && branch.status_check_contexts.is_some_and(|it| !it.is_empty()))
}

/// Lists the methods that the repository allows, with its default first.
fn allowed_methods(forge: &Forge) -> Result<Vec<MergeMethod>> {
    let repository: Value = forge.api.get(&forge.address.repository(&[]))?.json()?;
    let allowed = METHODS.into_iter().filter(|(_, key)| repository[key] == true);
    let mut allowed: Vec<_> = allowed.map(|(method, _)| method).collect();
    allowed.sort_by_key(|method| repository["default_merge_style"] != method.name());
    Ok(allowed)
}
