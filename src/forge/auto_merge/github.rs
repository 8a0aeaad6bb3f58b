//! Auto-merge on GitHub, which has it only in GraphQL.

use serde_json::{Value, json};

use super::{AutoMerge, Merge, choose_method, no_required_check, wait_for_commit};
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::settings::MergeMethod;
use crate::forge::{Forge, PullRequest};

const SETTINGS: &str = "query($owner: String!, $name: String!) { \
    repository(owner: $owner, name: $name) { \
    autoMergeAllowed squashMergeAllowed rebaseMergeAllowed mergeCommitAllowed } }";
const ENABLE: &str = "mutation($id: ID!, $commit: GitObjectID!, $method: PullRequestMergeMethod!) { \
    enablePullRequestAutoMerge(input: \
    {pullRequestId: $id, expectedHeadOid: $commit, mergeMethod: $method}) { clientMutationId } }";
const DISABLE: &str = "mutation($id: ID!) { \
    disablePullRequestAutoMerge(input: {pullRequestId: $id}) { clientMutationId } }";
const METHODS: [(MergeMethod, &str); 3] = [
    (MergeMethod::Squash, "squashMergeAllowed"),
    (MergeMethod::Rebase, "rebaseMergeAllowed"),
    (MergeMethod::Merge, "mergeCommitAllowed"),
];

pub fn start(forge: &Forge, merge: Merge) -> Result<AutoMerge> {
    let rules = rules(forge, merge.base)?;
    if !rules.iter().any(requires_a_check) && !is_protected_by_a_check(forge, merge.base)? {
        return Err(no_required_check(merge.base));
    }
    let method = choose_method(merge.method, &allowed_methods(forge, &rules)?)?;
    wait_for_commit(forge, merge)?;
    let method = method.name().to_uppercase();
    let variables = json!({"id": merge.pull.node_id, "commit": merge.commit, "method": method});
    let reply = forge.graphql(ENABLE, variables)?;
    if reply.complains_of("clean status") || reply.complains_of("unstable status") {
        return Err(Diagnostic::error("GitHub has no required check left to wait for")
            .fix("merge the pull request by hand"));
    }
    reply.succeeded().map(|()| AutoMerge::On)
}

pub fn cancel(forge: &Forge, pull: &PullRequest) -> Result<()> {
    forge.graphql(DISABLE, json!({"id": pull.node_id}))?.succeeded()
}

/// Lists what the rulesets demand of `branch`. Older servers and some plans have no rulesets.
fn rules(forge: &Forge, branch: &str) -> Result<Vec<Value>> {
    let url = forge.with_full_pages(forge.address.repository(&["rules", "branches", branch]));
    let first = forge.api.get(&url)?;
    if first.refusal()?.is_some() { Ok(Vec::new()) } else { forge.api.list_from(first) }
}

fn requires_a_check(rule: &Value) -> bool {
    has_items(&rule["parameters"]["required_status_checks"])
        || has_items(&rule["parameters"]["workflows"])
}

/// Whether classic branch protection requires a check. This route needs no administrator.
fn is_protected_by_a_check(forge: &Forge, branch: &str) -> Result<bool> {
    let branch: Value = forge.api.get(&forge.address.repository(&["branches", branch]))?.json()?;
    let required = &branch["protection"]["required_status_checks"];
    Ok(required["enforcement_level"] != "off"
        && (has_items(&required["contexts"]) || has_items(&required["checks"])))
}

fn has_items(list: &Value) -> bool {
    list.as_array().is_some_and(|items| !items.is_empty())
}

/// Lists the methods that both the repository and its rulesets allow.
fn allowed_methods(forge: &Forge, rules: &[Value]) -> Result<Vec<MergeMethod>> {
    let variables = json!({"owner": forge.address.owner, "name": forge.address.name});
    let reply: Value = forge.graphql(SETTINGS, variables)?.json()?;
    let repository = &reply["data"]["repository"];
    if repository["autoMergeAllowed"] != true {
        return Err(Diagnostic::error("the repository does not allow auto-merge")
            .fix("turn on \"Allow auto-merge\" in the repository's settings"));
    }
    let mut allowed = Vec::new();
    for (method, key) in METHODS {
        let permits = |rule: &Value| {
            let named = rule["parameters"]["allowed_merge_methods"].as_array();
            named.is_none_or(|named| named.iter().any(|name| name == method.name()))
        };
        if repository[key] == true && rules.iter().all(permits) {
            allowed.push(method);
        }
    }
    Ok(allowed)
}
