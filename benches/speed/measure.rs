//! Runs a program and reads what it cost.

use std::fmt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait4::Wait4;

const MOST_ROUNDS: usize = 9;
/// No further round starts after this.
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

/// The median of each figure over several rounds. The jobs take turns, so that a machine whose
/// speed drifts treats them alike.
pub fn measure<const N: usize>(mut jobs: [Job; N]) -> [Cost; N] {
    let began = Instant::now();
    let mut rounds = Vec::new();
    while rounds.len() < MOST_ROUNDS && began.elapsed() < PATIENCE {
        rounds.push(jobs.each_mut().map(run));
    }
    std::array::from_fn(|at| {
        let median = |figure: fn(&Cost) -> f64| {
            let mut figures: Vec<_> = rounds.iter().map(|round| figure(&round[at])).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        let cost = Cost {
            wall_seconds: median(|run| run.wall_seconds),
            cpu_seconds: median(|run| run.cpu_seconds),
            peak_mib: median(|run| run.peak_mib),
        };
        println!("| {} | {cost} | {} |", jobs[at].name, rounds.len());
        cost
    })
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
    assert!(used.status.success(), "{command:?}:\n{}", std::fs::read_to_string(messages).unwrap());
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
