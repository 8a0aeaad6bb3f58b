//! `list`: apps and overlays, and which stacks and environments use each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;

use super::Outcome;
use super::options::{Format, Global};
use crate::diagnostic::{Result, Severity};
use crate::kustomize::Kustomization;
use crate::markdown::printable;
use crate::output::print;
use crate::output::print::{BOLD, DIM};
use crate::stack::{self, Scan};
use crate::tree::RepoPath;
use crate::workspace::Workspace;

/// List the apps and their overlays, and which stacks and environments use each
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge list                   The apps below the roots; with no configuration, all apps
  stackbridge list --stack example   Count a folder outside stacks/ as a stack too")]
pub struct Args {
    /// A stack besides those of the environments and those below a stacks/ folder
    #[arg(long, value_name = "DIR")]
    stack: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Listing<'a> {
    apps: Vec<App<'a>>,
    stacks: Vec<&'a str>,
}

#[derive(Serialize)]
struct App<'a> {
    path: &'a str,
    variants: Vec<Variant<'a>>,
}

/// A base or an overlay.
#[derive(Serialize)]
struct Variant<'a> {
    name: &'a str,
    path: &'a str,
    stacks: Vec<&'a str>,
    environments: Vec<&'a str>,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let workspace = global.workspace()?;
    let (tree, config) = (&**workspace.tree(), &workspace.config);
    let mut scan = Scan::of(tree, &config.home());
    if config.source.is_some() {
        scan.apps.retain(|app| config.settings.roots.iter().any(|root| app.is_under(root)));
    }
    let local = || config.environments.iter().filter(|one| one.settings.manifests.is_none());
    let mut stacks: BTreeSet<RepoPath> = scan.stacks.into_iter().collect();
    stacks.extend(local().map(|environment| environment.stack.clone()));
    for given in &args.stack {
        let folder = workspace.path(given)?;
        Kustomization::load(tree, &folder)?
            .ok_or_else(|| stack::no_kustomization(tree, &folder))?;
        stacks.insert(folder);
    }

    let users = users(&workspace, &stacks);
    let mut apps = Vec::new();
    for app in &scan.apps {
        let variants = app.variants.iter().map(|path| {
            let stacks = users.get(path).cloned().unwrap_or_default();
            let environments = local().filter(|one| stacks.contains(&one.stack.as_str()));
            Variant {
                name: path.strip_prefix(&app.path).unwrap_or_default(),
                path: path.as_str(),
                environments: environments.map(|one| one.name.as_str()).collect(),
                stacks,
            }
        });
        apps.push(App { path: app.path.as_str(), variants: variants.collect() });
    }
    let listing = Listing { apps, stacks: stacks.iter().map(RepoPath::as_str).collect() };
    match format {
        Format::Json => print::json(&listing)?,
        _ => print::styled(&text(&listing))?,
    }
    print::say(&total(&listing));
    Ok(Outcome::Fine)
}

/// The stacks that reach each folder, however indirectly. A broken stack is only a warning.
fn users<'a>(
    workspace: &Workspace,
    stacks: &'a BTreeSet<RepoPath>,
) -> BTreeMap<RepoPath, Vec<&'a str>> {
    let (tree, renderer) = (&**workspace.tree(), &workspace.renderer);
    let fault = |folder| match Kustomization::load(tree, folder) {
        Ok(found) => found.is_none().then(|| stack::no_kustomization(tree, folder)),
        Err(error) => Some(error),
    };
    print::diagnostics(
        stacks.iter().filter_map(fault).map(|it| it.with_severity(Severity::Warning)),
    );

    let reached: Vec<_> = stacks.par_iter().map(|it| (it, renderer.inputs(it).folders)).collect();
    let mut users: BTreeMap<RepoPath, Vec<&str>> = BTreeMap::new();
    for (stack, folders) in reached {
        folders
            .into_iter()
            .for_each(|folder| users.entry(folder).or_default().push(stack.as_str()));
    }
    users
}

fn text(listing: &Listing) -> String {
    let row = |variant: &Variant| {
        let stacks = printable(&variant.stacks.join(", "));
        let users = match variant.environments.as_slice() {
            _ if listing.stacks.is_empty() => String::new(),
            _ if stacks.is_empty() => format!("{DIM}unused{DIM:#}"),
            [] => stacks,
            environments => format!("{}  {DIM}({stacks}){DIM:#}", environments.join(", ")),
        };
        (printable(variant.name), users)
    };
    let paragraph = |app: &App| {
        let path = if app.path.is_empty() { ".".to_owned() } else { printable(app.path) };
        format!("{BOLD}{path}{BOLD:#}\n{}", print::columns(app.variants.iter().map(row)))
    };
    listing.apps.iter().map(paragraph).collect()
}

fn total(listing: &Listing) -> String {
    if listing.apps.is_empty() {
        return "No apps. An app is a folder with base/ or overlays/<name>/, below one of the `roots`."
            .to_owned();
    }
    let variants = listing.apps.iter().flat_map(|app| &app.variants);
    let overlays: Vec<_> = variants.filter(|it| it.name.starts_with("overlays")).collect();
    let unused = overlays.iter().filter(|overlay| overlay.stacks.is_empty()).count();
    let (apps, overlays) =
        (print::count(listing.apps.len(), "app"), print::count(overlays.len(), "overlay"));
    match listing.stacks.len() {
        0 => format!("{apps}, {overlays}. Name a stack with `--stack` to see what it uses."),
        stacks => {
            format!("{apps}, {overlays} ({unused} unused), {}.", print::count(stacks, "stack"))
        }
    }
}
