//! Pins, the order of versions, and edits.
//!
//! `inventory` chooses the files in which `find` finds pins. `lookup` or `promote` gives each pin a
//! target, and `change` gathers these moves. `applied` edits and regenerates in memory, `describe`
//! says what that does, and `bot` keeps the pull requests in step.

mod applied;
mod bot;
mod carry;
mod change;
mod choose;
mod describe;
mod edit;
mod find;
mod fragment;
mod impact;
mod inventory;
mod lookup;
mod pin;
mod promote;
mod request;
mod text;
mod upstream;
mod version;

pub use applied::Applied;
pub use bot::{Bot, Branches, Outcome, Prepared, Scope, Step};
pub use change::{Change, Topic, changes, held, merged};
pub use describe::Describer;
pub use inventory::{Inventory, Reach};
pub use lookup::{Finding, Lookup, Offer, Verdict};
pub use pin::{Move, Target};
pub use promote::Promote;
pub use request::Request;
pub use upstream::lost_folders;
