//! What the tests share.

pub mod cluster;
pub mod forges;
pub mod kustomize;
mod project;
mod stacks;

pub use project::{Outcome, Project, program};
pub use stacks::config_map;
