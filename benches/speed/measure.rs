//! Runs a program and reads what it cost.

use std::fmt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait4::Wait4;

const FEWEST_ROUNDS: usize = 3;
const MOST_ROUNDS: usize = 15;
/// No further round starts after this, once there are enough.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

pub struct Job {
    pub name: String,
    pub command: Command,
    /// The folders to remove before each run.
    pub output: Vec<PathBuf>,
}

/// Prints and returns the median of each figure over several rounds.
pub fn measure<const N: usize>(jobs: [Job; N]) -> [Cost; N] {
    let names = jobs.each_ref().map(|job| job.name.clone());
    let (costs, rounds) = medians(jobs, MOST_ROUNDS);
    for (name, cost) in names.iter().zip(costs) {
        println!("| {name} | {cost} | {rounds} |");
    }
    costs
}

/// Returns the medians, and the number of rounds. The jobs take turns, so that a machine whose speed
/// drifts treats them alike.
pub fn medians<const N: usize>(mut jobs: [Job; N], most_rounds: usize) -> ([Cost; N], usize) {
    let began = Instant::now();
    let mut rounds = Vec::new();
    while rounds.len() < FEWEST_ROUNDS || rounds.len() < most_rounds && began.elapsed() < PATIENCE {
        rounds.push(jobs.each_mut().map(run));
    }
    let costs = std::array::from_fn(|at| {
        let median = |figure: fn(&Cost) -> f64| {
            let mut figures: Vec<_> = rounds.iter().map(|round| figure(&round[at])).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        Cost {
            wall_seconds: median(|run| run.wall_seconds),
            cpu_seconds: median(|run| run.cpu_seconds),
            peak_mib: median(|run| run.peak_mib),
        }
    });
    (costs, rounds.len())
}

fn run(Job { command, output, .. }: &mut Job) -> Cost {
    for folder in output.iter().filter(|folder| folder.exists()) {
        std::fs::remove_dir_all(folder).unwrap();
    }
    let messages = tempfile::NamedTempFile::new().unwrap();
    command.stdout(Stdio::null()).stderr(messages.reopen().unwrap());
    let began = Instant::now();
    let used = command.spawn().and_then(|child| child.wait4()).unwrap();
    let wall_seconds = began.elapsed().as_secs_f64();
    // A command that finds something has still done its job.
    assert!(
        matches!(used.status.code(), Some(0 | 1)),
        "{command:?}:\n{}",
        std::fs::read_to_string(messages).unwrap()
    );
    Cost {
        wall_seconds,
        cpu_seconds: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
        peak_mib: used.rusage.maxrss as f64 / f64::from(1 << 20),
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{:.3} s | {:.3} s | {:.0} MiB",
            self.wall_seconds, self.cpu_seconds, self.peak_mib
        )
    }
}
