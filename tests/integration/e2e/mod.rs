//! Tests against real programs, which `scripts/e2e` installs.

mod apply;
mod diff;
mod kubeflow_order;
mod engines;
mod parity;
mod pull_requests;
