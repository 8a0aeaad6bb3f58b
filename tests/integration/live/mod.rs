//! Tests against real controllers.

mod deployers;
