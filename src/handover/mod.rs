//! Moves live objects from one owner to another in safe steps.
