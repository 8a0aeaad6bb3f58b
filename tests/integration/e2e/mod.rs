//! Tests against real programs, which `scripts/e2e` installs.

mod parity;
mod pull_requests;
