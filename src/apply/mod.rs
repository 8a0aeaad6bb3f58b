//! Installs or removes a stack in order with no engine.
