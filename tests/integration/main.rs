//! Tests of the real binary. Those under `e2e` need other programs and are ignored by default.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout,
    reason = "a test fails by panicking"
)]

mod adopt;
mod bad_input;
mod bump;
mod check;
mod checkouts;
mod deployers;
mod diff;
mod docs;
mod e2e;
mod fleets;
mod formats;
mod generate;
mod graph;
mod guards;
mod habits;
mod init;
mod layers;
mod list;
mod live;
mod native;
mod partial_clones;
mod render;
mod revisions;
mod secrets;
mod set;
mod stacks;
mod support;
mod switch;
mod transitions;
mod wired;
mod writes;
