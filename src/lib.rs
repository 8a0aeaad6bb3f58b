//! Reviews, generates and switches the Flux and Argo CD objects of a GitOps repository.
//!
//! The command line is the public interface. `docs/architecture.md` maps the modules.

mod adopt;
mod apply;
mod bump;
mod check;
mod ci;
mod cli;
mod cluster;
mod config;
mod diagnostic;
mod diff;
mod engine;
mod env;
mod forge;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod generate;
mod git;
mod graph;
mod helm;
mod http;
mod init;
mod k8s;
mod kustomize;
mod list;
mod lock;
mod markdown;
mod memo;
mod model;
mod output;
mod registry;
mod render;
mod safety;
mod schema;
mod stack;
mod switch;
mod tree;
mod why;
mod workspace;
mod yaml;

pub use cli::run;
#[cfg(fuzzing)]
pub use fuzz::fuzz;
