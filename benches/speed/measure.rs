//! Runs a program and reads what it cost.

use std::fmt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait4::Wait4;

const MOST_RUNS: usize = 7;
/// No further run starts after this.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

/// The median of each figure over several runs. `prepare` undoes what a run leaves behind.
pub fn measure(name: &str, command: &mut Command, prepare: impl Fn()) -> Cost {
    let began = Instant::now();
    let mut runs = Vec::new();
    while runs.len() < MOST_RUNS && began.elapsed() < PATIENCE {
        prepare();
        runs.push(run(command));
    }
    let median = |figure: fn(&Cost) -> f64| {
        let mut figures: Vec<_> = runs.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    let cost = Cost {
        wall_seconds: median(|run| run.wall_seconds),
        cpu_seconds: median(|run| run.cpu_seconds),
        peak_mib: median(|run| run.peak_mib),
    };
    println!("| {name} | {cost} | {} |", runs.len());
    cost
}

fn run(command: &mut Command) -> Cost {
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
