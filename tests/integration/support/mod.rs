//! What the tests share.

pub mod cluster;
pub mod forges;
mod project;

pub use project::{Outcome, Project, program};
