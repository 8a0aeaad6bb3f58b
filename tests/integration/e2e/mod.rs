//! Tests against real programs, which `scripts/e2e` installs.

mod action;
mod apply;
mod browser;
mod bump_corpus;
pub mod charts;
mod diff;
mod engines;
mod immutable;
mod init;
mod kubeflow_order;
mod mutations;
mod parity;
mod pull_requests;
mod schemas;
mod server_rules;
