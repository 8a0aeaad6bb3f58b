//! `render`: the YAML of an environment or of any kustomization.

use super::Outcome;
use super::options::Global;
use crate::diagnostic::{Diagnostic, Result};
use crate::{output, render};

/// Print the YAML of an environment, or of any kustomization
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge render prod                    Every unit's objects, wave by wave
  stackbridge render apps/web/overlays/dev   As `kustomize build` would")]
pub struct Args {
    /// An environment's name, or a folder. Write ./NAME for a folder named like an environment
    #[arg(value_name = "ENV|DIR")]
    target: String,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let workspace = global.workspace()?;
    let (objects, errors) = match workspace.config.environment(&args.target) {
        Ok(environment) => render::environment(global.resolve(&workspace, environment)?),
        Err(_) => {
            let built = render::folder(&workspace, &args.target)?;
            output::print::diagnostics(workspace.notices());
            global.explain_fallback(&args.target, built.fallback.as_deref());
            (built.objects, Vec::new())
        }
    };
    output::render::print(&objects, format)?;
    Diagnostic::fail_on(errors).map(|()| Outcome::Fine)
}
