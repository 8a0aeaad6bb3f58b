//! Lists the versions that a registry or git host offers.
