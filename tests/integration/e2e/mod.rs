//! Tests against real programs, which `scripts/e2e` installs.

mod apply;
mod diff;
mod parity;
mod pull_requests;
