//! Tests against real controllers. `CONTRIBUTING.md` says what they need.

mod adoption;
mod charts;
mod deployers;
mod engines;
mod findings;
mod fleets;
mod flux_example;
mod k0s;
mod rancher_fleet;
mod releases;
mod rig;
mod switches;
mod transitions;
mod wired;
