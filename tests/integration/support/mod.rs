//! What the tests share.

pub mod cluster;
pub mod forges;
mod project;
mod stacks;

pub use project::{Outcome, Project, program};
pub use stacks::config_map;
