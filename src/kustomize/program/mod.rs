//! Renders with the `kustomize` program, or with the copy of it inside `kubectl`.

mod output;
mod staging;
mod stderr;

use std::path::Path;
use std::process::{Command, Stdio};

use super::BuildOptions;
use super::inputs::InputScan;
use super::load::View;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::helm::Capabilities;
use crate::k8s::Object;
use crate::tree::RepoPath;

/// The release that Flux and Argo CD bundle, and that the built-in renderer follows.
const EXPECTED_VERSION: &str = "5.8";

/// The message for a build that needs a program which this machine lacks.
pub const NO_PROGRAM: &str = "neither `kustomize` nor `kubectl` is on the PATH";
/// The message for a build that the program cannot make under `--offline`.
pub const NO_DOWNLOAD: &str = "the kustomize program would have to download this";

/// The `kustomize` or `kubectl` on the `PATH`.
pub struct Program {
    name: &'static str,
    verb: &'static str,
    version: Option<String>,
}

impl Program {
    /// Looks for `kustomize`, and then for `kubectl`.
    pub fn find() -> Option<Self> {
        Self::probe("kustomize", "build", &["version"], "")
            .or_else(|| Self::probe("kubectl", "kustomize", &["version", "--client"], "Kustomize"))
    }

    /// Runs the program with `args`, and reads the version that it prints after `label`.
    fn probe(name: &'static str, verb: &'static str, args: &[&str], label: &str) -> Option<Self> {
        let output = Command::new(name).args(args).stdin(Stdio::null()).output().ok()?;
        let answer = String::from_utf8_lossy(&output.stdout);
        let version = answer.split_once(label).and_then(|(_, rest)| version_in(rest));
        Some(Self { name, verb, version })
    }

    /// Returns the error for when there is no program. `reason` says why the built-in renderer
    /// would not do.
    pub fn missing(reason: Option<&Diagnostic>) -> Diagnostic {
        let error =
            Diagnostic::error(NO_PROGRAM).fix(format!("install kustomize {EXPECTED_VERSION}"));
        match reason {
            Some(reason) => error.at(reason.location.clone()).note(&reason.message),
            None => error,
        }
    }

    /// Returns a warning if the program is not the release that Flux and Argo CD bundle.
    pub fn version_warning(&self) -> Option<Diagnostic> {
        let version = self.version.as_deref().unwrap_or("of an unknown version");
        let is_expected =
            version.strip_prefix(EXPECTED_VERSION).is_some_and(|r| r.starts_with('.'));
        (!is_expected).then(|| {
            Diagnostic::warning(format!(
                "`{} {}` is kustomize {version}, whose output may differ from what Flux and Argo CD apply",
                self.name, self.verb
            ))
            .fix(format!("install kustomize {EXPECTED_VERSION}"))
        })
    }

    /// Runs the program on `folder`, in a temporary copy if the files are not all on disk.
    pub fn build(
        &self,
        view: View,
        folder: &RepoPath,
        scan: &InputScan,
        options: &BuildOptions,
    ) -> Result<Vec<Object>> {
        // Helm unpacks what it downloads beside the kustomization, so it gets a copy too.
        let needs_copy = scan.reads_extra_files(view) || scan.chart_download.is_some();
        let copy;
        let root = match view.repository.tree.on_disk().filter(|_| !needs_copy) {
            Some(root) => root,
            None => {
                copy = staging::copy(view, &scan.inputs)?;
                copy.path()
            }
        };
        let _span = tracing::debug_span!("kustomize", program = self.name, %folder).entered();
        let output = self
            .command(root, folder, options)
            .output()
            .map_err(|error| Diagnostic::error(format!("cannot run `{}`: {error}", self.name)))?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            return Err(stderr::explain(&stderr, root, view, folder));
        }
        let source = Source::from_bytes(format!("kustomize's output for {folder}"), output.stdout)?;
        Ok(output::parse(&source)?.into_iter().map(|node| Object::new(node, None)).collect())
    }

    fn command(&self, root: &Path, folder: &RepoPath, options: &BuildOptions) -> Command {
        let mut command = Command::new(self.name);
        // The `./` keeps a folder from being read as an option or a URL.
        command.current_dir(root).args([self.verb, &format!("./{}", folder.as_str())]);
        command.stdin(Stdio::null()).env("GIT_TERMINAL_PROMPT", "0");
        // A git hook sets these, and kustomize's clones would then write to the user's repository.
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(inherited);
        }
        if options.enable_helm {
            let Capabilities { kube_version, api_versions, .. } = &options.capabilities;
            command.arg("--enable-helm");
            command
                .args(kube_version.iter().map(|version| format!("--helm-kube-version={version}")));
            command.args(api_versions.iter().map(|api| format!("--helm-api-versions={api}")));
        }
        if options.unrestricted_loading {
            command.arg("--load-restrictor=LoadRestrictionsNone");
        }
        if options.enable_plugins {
            command.arg("--enable-alpha-plugins");
            command.args((self.name == "kustomize").then_some("--enable-exec"));
        }
        command
    }
}

/// Refuses what the program would get wrong, or would do against the options.
pub fn permit(scan: &InputScan, options: &BuildOptions) -> Result<()> {
    if let Some(fault) = &scan.fault {
        return Err(fault.clone());
    }
    if let Some(chart) = scan.inputs.helm_charts.first().filter(|_| !options.enable_helm) {
        return Err(Diagnostic::error("this kustomization renders a Helm chart, and Helm is off")
            .at(chart.clone())
            .fix("pass `--enable-helm`, and switch Helm on in the engine too"));
    }
    if let Some(plugin) = scan.inputs.plugin.as_ref().filter(|_| !options.enable_plugins) {
        return Err(Diagnostic::error("this plugin runs code, and plugins are off")
            .at(plugin.clone())
            .fix("pass `--enable-plugins` if you trust the repository"));
    }
    let remote = scan.inputs.remotes.first().map(|remote| &remote.location);
    match remote.or(scan.chart_download.as_ref()) {
        Some(download) if options.offline => Err(Diagnostic::error(NO_DOWNLOAD)
            .at(download.clone())
            .fix("run without `--offline`, or keep a copy in the repository")),
        _ => Ok(()),
    }
}

fn version_in(text: &str) -> Option<String> {
    let mut runs = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    runs.find(|run| run.matches('.').count() == 2).map(str::to_owned)
}
