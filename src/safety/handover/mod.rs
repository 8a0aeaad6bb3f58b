//! Moves live objects from one owner to another in safe steps.
//!
//! `state` says which step comes next, `progress` puts it into words, `expected` says what the
//! cluster looks like once it has taken effect, and `live` compares that with the cluster's objects.

mod expected;
mod live;
#[cfg(test)]
mod live_tests;
mod progress;
mod releases;
mod state;

pub use expected::Expected;
pub use live::Live;
pub use progress::{Progress, effect};
pub use state::{HandoverAction, is_needed, next, no_handover, regroupings, swapped_unit};
