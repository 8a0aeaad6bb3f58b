//! Local objects through libgit2; the network through the `git` program, so that users'
//! credentials and settings work.

mod command;
mod commit_tree;
mod history;
mod names;
pub mod publish;
pub mod remote_cache;
mod repo;

pub use command::GitCommand;
pub use commit_tree::CommitTree;
pub use history::Base;
pub use names::{is_branch_name, repository_key};
pub use repo::Repo;

/// A commit's full hash.
pub type CommitId = git2::Oid;

fn failed(error: git2::Error) -> crate::diagnostic::Diagnostic {
    crate::diagnostic::Diagnostic::error(format!("git: {}", error.message()))
}
