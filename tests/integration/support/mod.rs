//! What the tests share.

pub mod forges;
mod project;

pub use project::{Outcome, Project, program};
