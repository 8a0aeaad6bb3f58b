//! Ordered Flux and Argo CD objects from a kustomize monorepo.
//!
//! The command line is the public interface. `docs/architecture.md` maps the modules.

mod apply;
mod bump;
mod check;
mod cli;
mod cluster;
mod config;
mod diagnostic;
mod diff;
mod engine;
mod forge;
mod generated;
mod git;
mod graph;
mod handover;
mod init;
mod json;
mod kinds;
mod kustomize;
mod markdown;
mod object;
mod plan;
mod registry;
mod stack;
mod tree;
mod workspace;
mod yaml;

pub use cli::run;
