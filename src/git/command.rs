//! Runs the `git` program.

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::diagnostic::{Diagnostic, Result};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(600);

/// A `git` call that never prompts and never hangs. Put `--` before a URL or ref from a user's file.
pub struct GitCommand {
    command: Command,
    verb: &'static str,
    time_limit: Duration,
}

impl GitCommand {
    pub fn new(folder: &Path, verb: &'static str) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder).args(["-c", "protocol.ext.allow=never", verb]);
        command.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        // A git hook sets these for the user's repository, which may not be the one in `folder`.
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(inherited);
        }
        Self { command, verb, time_limit: DEFAULT_TIME_LIMIT }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, key: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// What it printed, or an error with git's own reason.
    pub fn run(mut self) -> Result<String> {
        let failed =
            |reason: &str| Diagnostic::error(format!("`git {}` failed: {reason}", self.verb));
        self.command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self
            .command
            .spawn()
            .map_err(|error| failed(&error.to_string()).fix("put `git` on the PATH"))?;
        let (stdout, stderr) = (drain(child.stdout.take()), drain(child.stderr.take()));
        let Ok(output) = stdout.recv_timeout(self.time_limit) else {
            let _ = child.kill().and_then(|()| child.wait());
            return Err(failed(&format!("no answer within {} s", self.time_limit.as_secs())));
        };
        if child.wait().is_ok_and(|status| status.success()) {
            return Ok(output);
        }
        let complaint = stderr.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
        let reason = complaint
            .lines()
            .find_map(|line| line.strip_prefix("fatal: ").or(line.strip_prefix("error: ")));
        Err(failed(reason.unwrap_or(complaint.trim())))
    }
}

/// Reads a pipe on its own thread, so that a full pipe cannot stall the program.
fn drain(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.map(|mut pipe| pipe.read_to_end(&mut bytes));
        let _ = sender.send(String::from_utf8_lossy(&bytes).into_owned());
    });
    receiver
}
