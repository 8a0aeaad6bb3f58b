//! Moves live objects from one owner to another in safe steps.
//!
//! `state` says which step comes next, `posture` what the engines' objects look like at each,
//! and `live` whether one has taken effect. Only `observe` and `clean_up` touch a cluster.

mod clean_up;
mod folder;
mod leftovers;
mod live;
mod observe;
mod posture;
mod progress;
mod state;

pub use clean_up::clean_up;
pub use folder::Folder;
pub use leftovers::has_known_manager;
pub use live::{Homes, Wait};
pub use observe::{Expected, is_remote};
pub use posture::Posture;
pub use progress::Progress;
pub use state::{Order, next, no_handover, regroupings, swapped_unit};
