//! Settings and the lock.

pub mod bump;
pub mod forge;
