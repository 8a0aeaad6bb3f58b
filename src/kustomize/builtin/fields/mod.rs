//! Which fields of which kinds each transformer changes.

mod config;
mod defaults;
mod definitions;
mod spec;

pub use config::{Config, Purpose};
pub use definitions::from_definitions;
pub use spec::{Create, FieldSpec, merge};
