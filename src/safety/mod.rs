//! What a change does to live objects, and the safe steps for one that needs them. No I/O.
//!
//! A [`Transition`] holds an environment before and after a change. `pairs` finds each object on
//! both sides, `transition` asks the engine for its fate in every order of syncing, `update` judges
//! one that stays, and `hazard` puts each loss into words. `handover` moves objects between owners.

pub mod handover;
mod hazard;
mod pairs;
pub mod proof;
mod release;
mod transition;
mod update;

pub use hazard::{Cause, Hazard};
pub use pairs::ObjectChange;
pub use release::KeptRelease;
pub use transition::{Outcome, Staging, Transition};
