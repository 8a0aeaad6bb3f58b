//! Runs `helm template`, apart from the user's own Helm settings and cluster.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use process_control::{ChildExt, Control};

use super::fault::Failure;
use super::job::Job;
use super::request::SetFlag;
use super::unknown;
use crate::diagnostic::Result;
use crate::env::variable;
use crate::tree::{DiskTree, RepoPath, Tree};

const INSTALL: &str = "put Helm 3 or 4 on the PATH, or name it in `STACKBRIDGE_HELM`";
/// How long `helm version` may take.
const PROBE_LIMIT: Duration = Duration::from_secs(60);

/// The `helm` on the `PATH`, or the one that `STACKBRIDGE_HELM` names.
pub struct Program {
    file: PathBuf,
    /// In full, since any release may render differently.
    pub version: String,
}

impl Program {
    /// Finds the program's file, and does not run it.
    pub fn locate() -> Result<PathBuf> {
        let name = variable("STACKBRIDGE_HELM").unwrap_or_else(|| "helm".to_owned());
        // The path is absolute, because the program is run in another folder.
        let file = which::which(&name).ok().and_then(|file| std::path::absolute(file).ok());
        file.ok_or_else(|| unknown(format!("`{name}` is not on the PATH")).fix(INSTALL))
    }

    /// Asks the program in `file` for its version.
    pub fn probe(file: &Path) -> Result<Self> {
        let mut command = Command::new(file);
        command.args(["version", "--short"]).stdin(Stdio::null());
        let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let not_helm =
            || unknown(format!("`{}` is neither Helm 3 nor Helm 4", file.display())).fix(INSTALL);
        let mut child = child.map_err(|cause| not_helm().note(cause.to_string()))?;
        let control = child.controlled().time_limit(PROBE_LIMIT).terminate_for_timeout();
        let has_ended = control.wait().is_ok_and(|status| status.is_some());
        let answer = child.stdout.filter(|_| has_ended).map(io::read_to_string);
        let version = answer.and_then(io::Result::ok).unwrap_or_default().trim().to_owned();
        if !["3.", "4."].iter().any(|major| version.trim_start_matches('v').starts_with(major)) {
            return Err(not_helm());
        }
        Ok(Self { file: file.to_owned(), version })
    }

    /// Returns what helm prints for the job.
    pub fn template(
        &self,
        job: &Job,
        is_probe: bool,
        limit: Option<Duration>,
    ) -> Result<Vec<u8>, Failure> {
        let _span = tracing::debug_span!("helm", release = job.request.name, is_probe).entered();
        let folder = private_folder().map_err(not_run)?;
        let mut command = self.command(folder.path(), job, is_probe).map_err(not_run)?;
        let mut child = command.spawn().map_err(not_run)?;
        let control = child.controlled().terminate_for_timeout();
        let ended = match limit {
            Some(limit) => control.time_limit(limit).wait(),
            None => control.wait(),
        };
        let Some(status) = ended.map_err(not_run)? else {
            let (chart, seconds) = (job.chart.name(), limit.unwrap_or_default().as_secs_f32());
            let late = unknown(format!("helm did not render `{chart}` within {seconds} s"));
            return Err(Failure::Unknown(late.fix("raise `build.helmTimeout`")));
        };
        let name = if status.success() { "stdout" } else { "stderr" };
        let printed = DiskTree::new(folder.path()).bytes(&RepoPath::root().child(name));
        let printed = printed.map_err(|error| not_run(io::Error::other(error)))?;
        if status.success() {
            return Ok(printed);
        }
        match String::from_utf8_lossy(&printed).split_once("Error: ") {
            Some((_, error)) => Err(Failure::Refused(error.to_owned())),
            None => Err(not_run(io::Error::other(format!("it ended with {status}")))),
        }
    }

    /// Writes the job's files into `folder`, and returns the command that renders them.
    fn command(&self, folder: &Path, job: &Job, is_probe: bool) -> io::Result<Command> {
        let chart = folder.join("chart");
        for (path, bytes) in job.chart_files(is_probe)? {
            fs::create_dir_all(path.parent().under(&chart))?;
            fs::write(path.under(&chart), bytes)?;
        }
        let mut command = Command::new(&self.file);
        command.current_dir(folder).arg("template").args(job.flags());
        for (at, (source, _)) in job.values.iter().enumerate() {
            fs::write(folder.join(format!("values-{at}.yaml")), &source.text)?;
            command.arg(format!("--values=values-{at}.yaml"));
        }
        for (at, parameter) in job.request.parameters.iter().enumerate() {
            let (path, value) = (&parameter.path, &parameter.value);
            command.arg(match parameter.flag {
                SetFlag::Set => format!("--set={path}={value}"),
                SetFlag::SetString => format!("--set-string={path}={value}"),
                SetFlag::SetFile => {
                    fs::write(folder.join(format!("value-{at}")), value)?;
                    format!("--set-file={path}=value-{at}")
                }
            });
        }
        command.args(["--", &job.request.name, "./chart"]);

        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"HELM_") {
                command.env_remove(name);
            }
        }
        for name in ["HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME", "KUBECONFIG"] {
            command.env(name, folder.join("none"));
        }
        command.stdin(Stdio::null()).stdout(File::create(folder.join("stdout"))?);
        command.stderr(File::create(folder.join("stderr"))?);
        Ok(command)
    }
}

/// Makes a temporary folder that no other user can look into.
fn private_folder() -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("stackbridge-").tempdir()
}

fn not_run(cause: io::Error) -> Failure {
    let fix = "check that `helm version` works, and that `TMPDIR` can be written";
    Failure::Unknown(unknown(format!("cannot run helm: {cause}")).fix(fix))
}
