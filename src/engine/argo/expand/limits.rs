//! The limits that make every expansion end soon, and in bounded memory.

use std::cell::Cell;

use super::stop::{Outcome, Stop};

/// The most sets of parameters that a generator may yield, and the most Applications of a set.
pub const MAX_APPLICATIONS: usize = 10_000;
/// The size limit for a value in a template. Kubernetes refuses objects over 1.5 MiB.
pub const MAX_SIZE: usize = 4 << 20;
/// The most steps that one template may take.
pub const MAX_STEPS: usize = 1_000_000;
/// The deepest that a template's calls and blocks, or a value's collections, may nest.
pub const MAX_DEPTH: usize = 200;
/// What a value counts for besides its text, in bytes.
pub const NODE_SIZE: usize = 32;

/// The work that one set may cause, in bytes handled.
const MAX_WORK: usize = 2 << 30;
/// How much more a byte counts when it stays in memory.
const KEPT_WEIGHT: usize = 8;

/// Fails if `count` sets of parameters are too many.
pub fn check_count(count: usize) -> Outcome<()> {
    if count <= MAX_APPLICATIONS {
        return Ok(());
    }
    Err(Stop::failed(
        format!("the generators yield more than {MAX_APPLICATIONS} sets of parameters"),
        "narrow the generators, or split the ApplicationSet",
    ))
}

/// Fails if a template may not make a value of `size` bytes.
pub fn check_size(size: usize) -> Outcome<()> {
    if size <= MAX_SIZE {
        return Ok(());
    }
    Err(Stop::failed(
        format!("a template handles a value of more than {} MiB", MAX_SIZE >> 20),
        "move large values into files that the Application reads",
    ))
}

/// The work that a set has caused so far.
#[derive(Default)]
pub struct Budget(Cell<usize>);

impl Budget {
    /// Counts bytes that are read or written, and fails once there are too many.
    pub fn spend(&self, bytes: usize) -> Outcome<()> {
        self.0.set(self.0.get().saturating_add(bytes));
        if self.0.get() <= MAX_WORK {
            return Ok(());
        }
        Err(Stop::failed(
            format!(
                "the set takes more than {} GiB of work or {} MiB of results to expand",
                MAX_WORK >> 30,
                (MAX_WORK / KEPT_WEIGHT) >> 20
            ),
            "simplify its templates, or split the ApplicationSet",
        ))
    }

    /// Counts bytes that may stay in memory.
    pub fn keep(&self, bytes: usize) -> Outcome<()> {
        self.spend(bytes.saturating_mul(KEPT_WEIGHT))
    }
}
