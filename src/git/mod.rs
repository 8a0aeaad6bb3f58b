//! Local objects through libgit2; the network and the working tree's state through the `git`
//! program, so that users' credentials and settings work.

mod command;
mod commit_tree;
mod history;
mod index;
mod partial;
pub mod publish;
pub mod remote_cache;
mod repo;
mod submodules;
mod url;

pub use command::GitCommand;
pub use commit_tree::CommitTree;
pub use history::Base;
pub use repo::Repo;
pub use submodules::submodules;
pub use url::{GitUrl, repository_key};

/// A commit's full hash.
pub type CommitId = git2::Oid;

/// Whether git accepts `name` for a branch.
pub fn is_branch_name(name: &str) -> bool {
    git2::Branch::name_is_valid(name).unwrap_or(false)
}

fn failed(error: git2::Error) -> crate::diagnostic::Diagnostic {
    crate::diagnostic::Diagnostic::error(format!("git: {}", error.message()))
}
