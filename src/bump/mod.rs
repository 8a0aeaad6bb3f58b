//! Pins, version order and edits.
