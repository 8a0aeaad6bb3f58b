//! The `forge` section.
