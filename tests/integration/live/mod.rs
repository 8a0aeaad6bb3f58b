//! Tests against real controllers.

mod deployers;
//! Tests against real controllers. `docs/switching.md` says what they need.

mod engines;
mod rig;
mod switches;
