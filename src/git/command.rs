//! Runs the `git` program.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::diagnostic::{Diagnostic, Result};
use crate::markdown::printable;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_SERVER_LINES: usize = 12;
const MAX_SERVER_LINE_CHARS: usize = 300;

/// A `git` call that never prompts and never hangs. Put `--` before a URL or ref from a user's file.
pub struct GitCommand {
    command: Command,
    verb: &'static str,
    timeout: Duration,
    input: Option<String>,
    secrets: Vec<String>,
}

impl GitCommand {
    /// Prepares `git VERB` in `folder`.
    pub fn new(folder: &Path, verb: &'static str) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder).args(["-c", "protocol.ext.allow=never", verb]);
        command.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        // A git hook sets these for the user's repository, which may not be the one in `folder`.
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(inherited);
        }
        Self { command, verb, timeout: DEFAULT_TIMEOUT, input: None, secrets: Vec::new() }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, key: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    /// Adds git settings through the environment, where no process list shows them.
    pub fn config<S: AsRef<OsStr>>(mut self, settings: &[(S, S)]) -> Self {
        let inherited = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok());
        let first: usize = inherited.map_or(0, |count: u16| count.into());
        for (index, (key, value)) in (first..).zip(settings) {
            self.command.env(format!("GIT_CONFIG_KEY_{index}"), key);
            self.command.env(format!("GIT_CONFIG_VALUE_{index}"), value);
            self.command.env("GIT_CONFIG_COUNT", (index + 1).to_string());
        }
        self
    }

    /// Names text that no error may show.
    pub fn secrets(self, secrets: &[String]) -> Self {
        Self { secrets: secrets.to_vec(), ..self }
    }

    /// Sets how long git may take.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets what git reads from its standard input.
    pub fn input(self, text: String) -> Self {
        Self { input: Some(text), ..self }
    }

    /// Runs git and returns its output, or an error with git's own reason.
    pub fn run(mut self) -> Result<String> {
        let _span = tracing::debug_span!("git", verb = self.verb).entered();
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = self.command.spawn();
        let mut child =
            child.map_err(|error| self.error(&error.to_string()).fix("put `git` on the PATH"))?;
        if let Some((mut pipe, text)) = child.stdin.take().zip(self.input.take()) {
            std::thread::spawn(move || pipe.write_all(text.as_bytes()));
        }
        let (stdout, stderr) = (drain(child.stdout.take()), drain(child.stderr.take()));
        let Ok(output) = stdout.recv_timeout(self.timeout) else {
            let _ = child.kill().and_then(|()| child.wait());
            return Err(self.error(&format!("no answer within {} s", self.timeout.as_secs())));
        };
        if child.wait().is_ok_and(|status| status.success()) {
            return Ok(output);
        }
        let complaint = stderr.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
        Err(self.failure(&complaint))
    }

    /// Builds the error from what git wrote. A server's own words, which say why it refused, become
    /// notes.
    fn failure(&self, complaint: &str) -> Diagnostic {
        let rejection = complaint.lines().find_map(|line| line.strip_prefix(" ! "));
        let rejection = rejection.map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
        let reason = complaint
            .lines()
            .find_map(|line| line.strip_prefix("fatal: ").or(line.strip_prefix("error: ")));
        let Some(reason) = rejection.as_deref().or(reason) else {
            return self.error(complaint.trim());
        };
        let mut error = self.error(reason);
        let remote = complaint.lines().filter_map(|line| line.strip_prefix("remote:"));
        let said = remote.filter(|line| line.contains(char::is_alphanumeric));
        for line in said.take(MAX_SERVER_LINES) {
            let line: String = self.hide(line.trim()).chars().take(MAX_SERVER_LINE_CHARS).collect();
            error = error.note(format!("the server says: {}", printable(&line)));
        }
        error
    }

    /// Strikes out the secrets, which a server may echo.
    fn hide(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "<hidden>"))
    }

    fn error(&self, reason: &str) -> Diagnostic {
        Diagnostic::error(format!("`git {}` failed: {}", self.verb, self.hide(reason)))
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
