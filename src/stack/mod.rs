//! Apps, stacks, units and their names.

mod unit;

pub use unit::{Origin, Unit};
