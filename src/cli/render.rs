//! `render`: the YAML of an environment or of any kustomization.

use std::path::Path;

use serde_json::json;

use super::Outcome;
use super::options::{Format, Global};
use crate::diagnostic::{Result, suggest};
use crate::k8s::Object;
use crate::kustomize::Kustomization;
use crate::output::print;
use crate::stack::no_kustomization;
use crate::workspace::Workspace;
use crate::yaml::{self, Sorted};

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
    let objects = match workspace.config.environment(&args.target) {
        Ok(environment) => {
            let resolved = global.resolve(&workspace, environment)?;
            let mut units: Vec<_> = resolved.units.into_iter().enumerate().collect();
            units.sort_by_key(|(index, _)| resolved.graph.wave(*index));
            units.into_iter().flat_map(|(_, unit)| unit.objects).collect()
        }
        Err(_) => folder(&workspace, &args.target, global)?,
    };
    let items = objects.iter().map(|object| Sorted(&object.node));
    match format {
        Format::Json => {
            let items: Vec<_> = items.collect();
            print::foreign_json(&json!({"apiVersion": "v1", "kind": "List", "items": items}))?;
        }
        _ => print::data(&yaml::to_stream(items)?)?,
    }
    Ok(Outcome::Fine)
}

fn folder(workspace: &Workspace, target: &str, global: &Global) -> Result<Vec<Object>> {
    let (tree, path) = (&**workspace.tree(), workspace.path(Path::new(target))?);
    if Kustomization::load(tree, &path)?.is_none() {
        let error = no_kustomization(tree, &path);
        let environments = &workspace.config.environments;
        if target.contains('/') || tree.item(&path).is_some() || environments.is_empty() {
            return Err(error);
        }
        return Err(error.fix(suggest(target, environments.iter().map(|one| one.name.as_str()))));
    }
    let built = workspace.renderer.build(&path)?;
    print::diagnostics(workspace.notices());
    global.explain_fallback(target, built.fallback.as_deref());
    Ok(built.objects)
}
