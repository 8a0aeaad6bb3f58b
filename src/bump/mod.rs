//! `bump` and `promote`: pins, the order of versions, and edits.
//!
//! 1. [`Job::start`] opens the working tree or, for `--pr`, the base branch.
//! 2. [`inventory`] chooses the files in which [`find`] finds pins.
//! 3. [`lookup`] or [`promote`] gives each pin a target, and [`group`] gathers these moves.
//! 4. [`delivery`] acts on them: [`applied`] edits and regenerates in memory, [`describe`] says what
//!    that does, and [`bot`] keeps the pull requests in step.

mod applied;
mod automerge;
mod bot;
mod carry;
mod chart_lock;
mod choose;
mod components;
mod delivery;
mod describe;
mod edit;
mod find;
mod follow;
mod fragment;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod group;
mod impact;
mod inventory;
mod lookup;
mod newest;
mod pin;
mod promote;
mod reach;
mod request;
mod run;
mod target;
mod text;
mod upstream;
mod version;

pub use bot::{Outcome, PreparedBump, PullRequestStep};
pub use delivery::{Delivered, Job, Mode};
pub use lookup::{PinFinding, Verdict};
pub use pin::Target;
pub use promote::{Promote, PromoteReport};
pub use reach::Reach;
pub use request::BumpRequest;
pub use run::{BumpReport, run};
