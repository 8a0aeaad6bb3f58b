//! The steps of a handover, without controllers.
