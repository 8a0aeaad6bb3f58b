//! Tests against real controllers.
