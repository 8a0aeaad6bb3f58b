//! Forges and registries for tests, all on loopback.

pub mod fixtures;
mod gitea;
mod github;
mod registry;
mod server;

pub use gitea::Gitea;
pub use github::{GitHub, Pull};
pub use registry::Registry;
pub use server::{Server, reply};
