//! A throwaway repository, and the binary run inside it with a clean environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Project {
    scratch: tempfile::TempDir,
    variables: Vec<(String, String)>,
}

impl Project {
    /// An empty folder that is no git repository.
    pub fn without_git() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        for folder in ["repo", "home"] {
            fs::create_dir(scratch.path().join(folder)).unwrap();
        }
        Self { scratch, variables: Vec::new() }
    }

    /// An empty repository on `main`, with a remote that no test contacts.
    pub fn new() -> Self {
        let project = Self::without_git();
        project.git(&["init", "-q", "-b", "main"]);
        project.git(&["remote", "add", "origin", "https://git.example.test/acme/platform.git"]);
        project
    }

    /// A committed copy of this repository's sample platform.
    pub fn sample() -> Self {
        let project = Self::new();
        for name in ["apps", "common", "contrib", "stacks", "stackbridge.yaml", "stackbridge.lock"]
        {
            project.copy_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join(name), name);
        }
        project.commit("Add the sample");
        project
    }

    /// The sample without its HelmRelease, so that `dev` can be on any engine.
    pub fn sample_without_chart() -> Self {
        let project = Self::sample();
        project.replace("stacks/dev/kustomization.yaml", "- ../../contrib/mailpit/base\n", "");
        project.git(&["rm", "-qr", "contrib/mailpit"]);
        project.run("generate --allow-removal").ok();
        project.git(&["commit", "-qa", "--amend", "--no-edit"]);
        project
    }

    /// A clone of one repository of the corpus that `STACKBRIDGE_CORPUS` names.
    pub fn corpus(name: &str) -> Self {
        let corpus = std::env::var("STACKBRIDGE_CORPUS")
            .expect("STACKBRIDGE_CORPUS names the unpacked corpus");
        let project = Self::without_git();
        project.git(&["clone", "-q", &format!("{corpus}/{name}"), "."]);
        project.git(&[
            "remote",
            "set-url",
            "origin",
            &format!("https://git.example.test/acme/{name}.git"),
        ]);
        let local = format!("url.file://{corpus}/upstream.git.insteadOf");
        for upstream in
            ["https://github.com/kubeflow/manifests", "https://github.com/kubeflow/manifests.git"]
        {
            project.git(&["config", "--global", "--add", &local, upstream]);
        }
        project
    }

    pub fn with_variable(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.to_owned(), value.to_string()));
        self
    }

    /// Lets stackbridge run the `helm` on the PATH.
    pub fn with_helm(self) -> Self {
        self.with_variable("STACKBRIDGE_HELM", program("helm").display())
    }

    /// A folder beside the repository, which is the user's home.
    pub fn home(&self) -> PathBuf {
        self.scratch.path().join("home")
    }

    pub fn root(&self) -> PathBuf {
        self.scratch.path().join("repo")
    }

    pub fn copy_in(&self, from: &Path, to: &str) {
        for (path, bytes) in files_below(from) {
            self.write(format!("{to}/{path}").trim_end_matches('/'), bytes);
        }
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.root().join(path).exists()
    }

    /// Replaces the first `old` in a file, which must hold it.
    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "{path} does not hold `{old}`:\n{text}");
        self.write(path, text.replacen(old, new, 1))
    }

    /// Every file but git's own.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        files_below(&self.root())
    }

    pub fn commit(&self, message: &str) -> &Self {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
        self
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Outcome::of(self.command("git").args(args)).ok().stdout.trim().to_owned()
    }

    /// Runs stackbridge with `line` split as a shell would split it.
    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.stackbridge(line))
    }

    pub fn stackbridge(&self, line: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_stackbridge"));
        command.args(shlex::split(line).unwrap());
        command
    }

    /// A command that sees none of the user's settings, tokens or kubeconfig.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.root())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.home()).env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.test");
        }
        // What a test finds must not depend on whether this machine has helm.
        command.env("STACKBRIDGE_HELM", "no-helm");
        command.envs(self.variables.iter().cloned());
        command
    }
}

/// By path from `top`; a single file has the empty path.
pub fn files_below(top: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    let mut ahead = vec![top.to_owned()];
    while let Some(path) = ahead.pop() {
        if path.ends_with(".git") || path.is_symlink() {
            continue;
        } else if path.is_dir() {
            ahead.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            let name = path.strip_prefix(top).unwrap().to_string_lossy().replace('\\', "/");
            files.insert(name, fs::read(&path).unwrap());
        }
    }
    files
}

/// Where `name` is on the PATH. A test that needs a missing program must fail, never pass.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found =
        std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file());
    found
        .unwrap_or_else(|| panic!("`{name}` is not on the PATH: run this test through scripts/e2e"))
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output =
            command.output().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that stdout holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "stdout lacks `{text}`:\n{}", self.stdout);
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "stderr lacks `{text}`:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.stdout))
    }
}
