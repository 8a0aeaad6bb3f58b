//! The `bump` section.
