//! The options that several commands share.

use std::path::PathBuf;

use crate::config::{EngineKind, Environment, Platform};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::kustomize::{BuildOptions, RendererChoice};
pub use crate::output::Format;
use crate::output::charts::ChartProgress;
use crate::output::print;
use crate::tree::WriteTurn;
use crate::workspace::{ChartDepth, Options, Resolved, Workspace, setting_for};

#[derive(clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// The configuration [default: the nearest stackbridge.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The format of the output. Every command has text and json
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
    /// What builds kustomizations
    #[arg(long, global = true, value_enum, default_value_t)]
    renderer: RendererChoice,
    /// Contact no git server or registry: use only what is cached
    #[arg(long, global = true)]
    pub offline: bool,
    /// Render `helmCharts`, as `build.enableHelm` does
    #[arg(long, global = true)]
    enable_helm: bool,
    /// Take charts from this folder of <name>-<version>.tgz files before any repository
    #[arg(long, global = true, value_name = "DIR")]
    chart_folder: Option<PathBuf>,
    /// Let kustomize plugins run. They execute code from the repository
    #[arg(long, global = true)]
    enable_plugins: bool,
    /// Log stages, their times and why a unit needed kustomize; with -vv, each request and program
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

/// Whether a run may change the working tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl Global {
    /// Opens the repository that the options point at.
    pub fn workspace(&self) -> Result<Workspace> {
        let build = BuildOptions {
            renderer: self.renderer,
            offline: self.offline,
            enable_helm: self.enable_helm,
            enable_plugins: self.enable_plugins,
            ..BuildOptions::default()
        };
        let progress: Box<ChartProgress> = Box::default();
        let options =
            Options { build, chart_folder: self.chart_folder.clone(), progress: Some(progress) };
        let folder = self.directory.clone().unwrap_or_else(|| ".".into());
        Workspace::open(&folder, self.config.as_deref(), options)
    }

    /// Opens the repository, after waiting for the turn to write if `access` needs it. Keep the
    /// turn until the edits are written.
    pub fn workspace_for(&self, access: Access) -> Result<(Workspace, Option<WriteTurn>)> {
        let workspace = self.workspace()?;
        if access == Access::Read {
            return Ok((workspace, None));
        }
        let turn = WriteTurn::take(&workspace.root, || {
            print::say("Waiting for another run of stackbridge that writes to this repository");
        })?;
        // What was read to find the root may have changed before the turn began.
        Ok((self.workspace()?, Some(turn)))
    }

    /// Returns the chosen format, if it is text, JSON or one of the command's `others`.
    pub fn format(&self, others: &[Format]) -> Result<Format> {
        let allowed = [&[Format::Text, Format::Json], others].concat();
        if allowed.contains(&self.format) {
            return Ok(self.format);
        }
        let names: Vec<_> = allowed.iter().map(|format| format!("`{format:?}`")).collect();
        let message = format!("this command has no format `{:?}`", self.format).to_lowercase();
        Err(Diagnostic::error(message)
            .fix(format!("use one of {}", names.join(", ").to_lowercase())))
    }

    /// Resolves an environment for a command that reports differences and goes on.
    pub fn resolve(
        &self,
        workspace: &Workspace,
        environment: &Environment,
        depth: ChartDepth,
    ) -> Result<Resolved> {
        let resolved = workspace.resolve_all(environment, depth)?;
        let differences = resolved.differences.iter();
        let units = resolved.units.iter().flat_map(|unit| unit.releases.iter().chain([unit]));
        let failed = units.filter(|unit| unit.wiring.is_none() || unit.failure().is_some());
        let caveats = failed.flat_map(|unit| unit.caveat.iter().chain(&unit.unprotected));
        let problems = differences.chain(caveats).cloned().flat_map(Diagnostic::flatten);
        print::diagnostics(problems.map(|problem| problem.with_severity(Severity::Warning)));
        // Only a release's objects are no part of what an engine applies.
        let lacks_applied = resolved.units.iter().any(|unit| unit.is_unknown());
        print::diagnostics(resolved.unknown.iter().map(|cause| {
            cause.clone().with_severity(if lacks_applied {
                Severity::Warning
            } else {
                cause.severity
            })
        }));
        print::diagnostics(
            resolved.unwritten.first().filter(|_| !environment.has_declared_order()).map(|edge| {
                let edges = print::count(resolved.unwritten.len(), "edge");
                Diagnostic::new(
                    Severity::Note,
                    format!(
                        "the generated objects lack {edges} that only charts or operators show"
                    ),
                )
                .fix(format!(
                    "{}; `stackbridge check` lists the edges",
                    setting_for(environment, edge)
                ))
            }),
        );
        print::diagnostics(workspace.notices());
        for unit in &resolved.units {
            self.explain_fallback(&unit.name, unit.fallback.as_deref());
        }
        Ok(resolved)
    }

    /// Says under `--verbose` why `what` needed the kustomize program, if it did.
    pub fn explain_fallback(&self, what: &str, reason: Option<&str>) {
        if let Some(reason) = reason.filter(|_| self.verbose > 0) {
            print::say(&format!("`{what}` needed the kustomize program: {reason}"));
        }
    }
}

/// An entry in place of the configured environments.
#[derive(clap::Args, Default)]
pub struct EntryOption {
    /// Read the hand-written Flux or Argo CD objects that this folder or file leads to, with no
    /// configuration
    #[arg(long, value_name = "PATH")]
    pub entry: Option<PathBuf>,
}

impl EntryOption {
    /// Makes the entry the workspace's only environment, if one is given.
    pub fn apply(&self, workspace: Workspace) -> Result<Workspace> {
        workspace.with_entries(self.entry.as_slice())
    }
}

/// A stack in place of a configured environment.
#[derive(clap::Args, Default)]
pub struct StackOptions {
    /// Use this folder's kustomization as the stack, with no configuration
    #[arg(long, value_name = "DIR")]
    pub stack: Option<PathBuf>,
    /// Let this object differ between its unit and the stack
    #[arg(long, requires = "stack", value_name = "KIND/NAMESPACE/NAME")]
    accept_difference: Vec<String>,
    /// The distribution of the cluster of `--stack` or `--entry`, as `platform` in the configuration
    #[arg(long, value_enum)]
    platform: Option<Platform>,
}

impl StackOptions {
    /// Returns the environment of `--stack`, or else the named ones, or else all.
    pub fn environments(
        &self,
        workspace: &Workspace,
        names: &[String],
        engine: Option<EngineKind>,
    ) -> Result<Vec<Environment>> {
        let mut environments = self.as_given(workspace, names, engine)?;
        if self.platform.is_some() && self.stack.is_none() && !workspace.has_given_entries {
            return Err(Diagnostic::error("`--platform` is only for `--stack` and `--entry`")
                .fix("set the environment's `platform` in stackbridge.yaml"));
        }
        for settings in environments.iter_mut().map(|environment| &mut environment.settings) {
            settings.platform = self.platform.or(settings.platform);
        }
        Ok(environments)
    }

    fn as_given(
        &self,
        workspace: &Workspace,
        names: &[String],
        engine: Option<EngineKind>,
    ) -> Result<Vec<Environment>> {
        let Some(stack) = &self.stack else { return workspace.environments(names) };
        if workspace.has_given_entries {
            return Err(
                Diagnostic::error("both `--stack` and `--entry` are given").fix("give one of them")
            );
        }
        if let Some(name) = names.first() {
            return Err(Diagnostic::error(format!(
                "both `--stack` and the environment `{name}` are given"
            ))
            .fix("give one of them"));
        }
        let mut environment = workspace.ad_hoc(&workspace.path(stack)?, engine)?;
        environment.settings.accept_differences.extend(self.accept_difference.iter().cloned());
        Ok(vec![environment])
    }

    /// Returns the one environment that is meant. The name may be left out if there is only one.
    pub fn environment(&self, workspace: &Workspace, name: Option<&String>) -> Result<Environment> {
        let mut found = self.environments(workspace, &Vec::from_iter(name.cloned()), None)?;
        let names: Vec<_> = found.iter().map(|found| format!("`{}`", found.name)).collect();
        found.pop().filter(|_| found.is_empty()).ok_or_else(|| {
            Diagnostic::error("no environment is named")
                .fix(format!("name one of {}", names.join(", ")))
        })
    }
}
