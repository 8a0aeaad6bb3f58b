//! What the tests share.

pub mod browser;
pub mod charts;
pub mod cluster;
pub mod forges;
pub mod kustomize;
mod project;
mod stacks;

pub use project::{Outcome, Project, files_below, program};
pub use stacks::config_map;
