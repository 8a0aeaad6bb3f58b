//! GitLab's merge requests, which the rest of the program knows as pull requests.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::Forge;
use super::api::Reply;
use super::auto_merge::AutoMerge;
use super::pulls::{Content, PullRequest};
use crate::diagnostic::Result;

/// The prefix that makes a merge request a draft.
pub(super) const DRAFT_PREFIX: &str = "Draft: ";

/// A merge request as the API describes it.
#[derive(Deserialize)]
pub(super) struct MergeRequest {
    iid: u64,
    web_url: String,
    title: String,
    description: Option<String>,
    state: String,
    draft: Option<bool>,
    source_branch: String,
    target_branch: String,
    /// Missing once a fork is deleted.
    source_project_id: Option<u64>,
    target_project_id: u64,
    /// Missing until GitLab has prepared a new merge request.
    sha: Option<String>,
    merge_when_pipeline_succeeds: Option<bool>,
}

impl From<MergeRequest> for PullRequest {
    fn from(json: MergeRequest) -> Self {
        let plain_title = json.title.strip_prefix(DRAFT_PREFIX);
        Self {
            number: json.iid,
            url: json.web_url,
            branch: json.source_branch,
            is_draft: json.draft == Some(true) || plain_title.is_some(),
            title: plain_title.unwrap_or(&json.title).to_owned(),
            body: json.description.unwrap_or_default(),
            is_merged: json.state == "merged",
            auto_merge: AutoMerge::on_if(json.merge_when_pipeline_succeeds == Some(true)),
            warnings: Vec::new(),
            head: json.sha.unwrap_or_default(),
            node_id: String::new(),
        }
    }
}

impl Forge {
    /// A route below one merge request.
    pub(super) fn merge_request_url(&self, number: u64, segments: &[&str]) -> Url {
        self.address.repository(&[&["merge_requests", &number.to_string()], segments].concat())
    }

    /// Lists the merge requests into `base` from this project. GitLab does not count a merged one
    /// as closed, so for those it is asked for all.
    pub(super) fn merge_requests(
        &self,
        is_open: bool,
        base: &str,
        branch: Option<&str>,
    ) -> Result<Vec<PullRequest>> {
        let mut url = self.with_full_pages(self.address.repository(&["merge_requests"]));
        url.query_pairs_mut()
            .append_pair("state", if is_open { "opened" } else { "all" })
            .append_pair("target_branch", base)
            .extend_pairs(branch.map(|branch| ("source_branch", branch)));
        let mut listed: Vec<MergeRequest> = self.api.list(&url)?;
        listed.retain(|json| {
            json.source_project_id == Some(json.target_project_id)
                && json.target_branch == base
                && branch.is_none_or(|branch| json.source_branch == branch)
                && matches!(json.state.as_str(), "closed" | "merged") != is_open
        });
        Ok(listed.into_iter().map(PullRequest::from).collect())
    }

    pub(super) fn post_merge_request(
        &self,
        branch: &str,
        base: &str,
        content: Content,
    ) -> Result<Reply> {
        let payload = json!({
            "source_branch": branch,
            "target_branch": base,
            "title": self.title(content),
            "description": content.body,
            "remove_source_branch": true,
        });
        self.api.post(&self.address.repository(&["merge_requests"]), &payload)
    }

    pub(super) fn put_merge_request(&self, number: u64, payload: &Value) -> Result<Reply> {
        self.api.put(&self.merge_request_url(number, &[]), payload)
    }
}
