//! Which fields of which kinds each transformer changes.

mod config;
mod defaults;
mod definitions;
mod spec;

pub use config::{Purpose, TransformerConfig};
pub use definitions::from_definitions;
pub use spec::{Create, FieldSpec, merge};
