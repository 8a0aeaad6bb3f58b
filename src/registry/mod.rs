//! Asks git servers, OCI registries, Helm repositories and GitHub which versions exist.

pub mod protocol;
