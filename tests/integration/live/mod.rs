//! Tests against real controllers. `docs/switching.md` says what they need.

mod adoption;
mod charts;
mod deployers;
mod engines;
mod findings;
mod fleets;
mod flux_example;
mod releases;
mod rig;
mod switches;
mod transitions;
mod wired;
