//! Forges and registries for tests, all on loopback.

pub mod fixtures;
mod gitea;
mod github;
mod gitlab;
mod registry;
mod server;

pub use gitea::Gitea;
pub use github::{GitHub, Pull};
pub use gitlab::{GitLab, MergeRequest};
pub use registry::Registry;
pub use server::{Server, reply};

/// Settings under which a safe bump of `web` may merge by itself.
pub const AUTO_MERGE: &str = "bump: {rules: [{name: web, automerge: true}]}\n";

/// The `autoMerge` of each pull request in a JSON report.
pub fn auto_merge_states(outcome: &super::Outcome) -> Vec<serde_json::Value> {
    let report = outcome.json();
    report["pullRequests"].as_array().unwrap().iter().map(|it| it["autoMerge"].clone()).collect()
}
