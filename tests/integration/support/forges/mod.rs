//! Forges and registries for tests, all on loopback.

mod gitea;
mod github;
mod server;

pub use gitea::Gitea;
pub use github::{GitHub, Pull};
pub use server::{Server, reply};
