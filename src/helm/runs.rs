//! The results of helm, each made once and kept in the cache under a hash of its inputs.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::fault::Failure;
use super::job::Job;
use super::program::Program;
use super::{Helm, Output, unknown};
use crate::diagnostic::Result;
use crate::git::remote_cache;
use crate::memo::OnceMemo;

/// The runs of helm so far.
#[derive(Default)]
pub struct Runs {
    file: OnceLock<Result<PathBuf>>,
    program: OnceLock<Result<Program>>,
    outputs: OnceMemo<String, Result<Arc<Output>, Failure>>,
    are_remote_schemas_out_of_reach: AtomicBool,
}

/// What helm printed, and what it printed the second time. That is empty if it was the same.
struct Printed {
    first: Vec<u8>,
    second: Vec<u8>,
}

impl Runs {
    /// Returns the program's file, which the first call looks for.
    pub fn file(&self) -> Result<&Path> {
        self.file.get_or_init(Program::locate).as_deref().map_err(Clone::clone)
    }

    /// Returns the program, which the first call asks for its version.
    pub fn program(&self) -> Result<&Program> {
        self.program.get_or_init(|| Program::probe(self.file()?)).as_ref().map_err(Clone::clone)
    }

    /// Spares the other releases the wait for a schema that helm could not fetch.
    pub fn give_up_on_remote_schemas(&self) {
        self.are_remote_schemas_out_of_reach.store(true, Ordering::Relaxed);
    }

    pub fn has_given_up_on_remote_schemas(&self) -> bool {
        self.are_remote_schemas_out_of_reach.load(Ordering::Relaxed)
    }

    /// Returns the job's result. A failure is not kept beyond this run.
    pub fn output(&self, job: &Job, helm: &Helm) -> Result<Arc<Output>, Failure> {
        let program = self.program().map_err(Failure::Unknown)?;
        let key = job.key(&program.version);
        self.outputs.once(key.clone(), || {
            let Printed { first, second } = match cached(&key) {
                Some(printed) => printed,
                None => helm.showing(&job.request.name, || run(program, job, helm, &key))?,
            };
            Output::parse(first, second).map(Arc::new).map_err(|cause| {
                let message = format!("the objects of `{}` cannot be read", job.chart.name());
                let fix = "look at what `helm template` prints for it";
                let line = cause.location.as_ref().map_or(1, |location| location.line());
                Failure::Unknown(unknown(message).note(format!("at line {line}")).fix(fix))
            })
        })
    }
}

fn run(program: &Program, job: &Job, helm: &Helm, key: &str) -> Result<Printed, Failure> {
    let limit = helm.settings.time_limit;
    let first = program.template(job, false, limit)?;
    let mut second = Vec::new();
    if job.may_vary() {
        second = match program.template(job, true, limit) {
            // Only the clock that we gave it can have made it fail.
            Err(Failure::Refused(_)) => program.template(job, false, limit)?,
            result => result?,
        };
    }
    let printed = Printed { second: if second == first { Vec::new() } else { second }, first };
    // A password that is made up for one cluster must never be handed to another.
    if printed.second.is_empty() || !job.request.is_for_use {
        keep(key, &printed);
    }
    Ok(printed)
}

/// Returns `None` for an entry that is missing or cut short.
fn cached(key: &str) -> Option<Printed> {
    let mut first = std::fs::read(remote_cache::entry("renders", key).ok()?).ok()?;
    let lengths = first.split_off(first.iter().rposition(|byte| *byte == b'\n')?);
    let [first_length, total]: [usize; 2] = serde_json::from_slice(&lengths).ok()?;
    let is_whole = first.len() == total && first_length <= total;
    is_whole.then(|| Printed { second: first.split_off(first_length), first })
}

/// Returns `None` if the cache cannot be written, which only costs the next run some time.
fn keep(key: &str, Printed { first, second }: &Printed) -> Option<()> {
    let lengths = format!("\n[{},{}]", first.len(), first.len() + second.len());
    let entry = [first, second, lengths.as_bytes()].concat();
    remote_cache::keep(&remote_cache::entry("renders", key).ok()?, &entry).ok()
}
