//! Gathers what a kustomization lists: files, bases and components, here or in other repositories.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::error::{Result, invalid};
use super::fields::TransformerConfig;
use super::finish::vars::{self, Var};
use super::loader::{Loader, unless_in_submodule};
use super::matches::Matches;
use super::objects::{self, ResMap, Resource};
use super::setting::Setting;
use super::{census, steps};
use crate::kustomize::inputs::InputScan;
use crate::kustomize::load::{Folder, Place, Target};
use crate::kustomize::remote::{RemoteBase, is_http};
use crate::tree::RepoPath;

/// Components that list each other twice over would otherwise run without end.
const MAX_COMPONENTS: usize = 10_000;
/// The shortest list of resources that is worth loading in parallel.
const MIN_PARALLEL: usize = 12;

/// A kustomization's result before the steps that only the root takes.
#[derive(Default)]
pub struct ResAccumulator {
    pub set: ResMap,
    pub config: TransformerConfig,
    pub vars: BTreeMap<String, Var>,
    pub matches: Matches,
    /// Every kustomization of the same repository that took part.
    folders: Vec<Arc<Folder>>,
    components: usize,
}

/// What one entry of `resources` gives.
enum Listed {
    Objects(Vec<Resource>),
    Base(Arc<ResAccumulator>),
    RemoteBase(Arc<ResAccumulator>),
}

/// Accumulates from nothing, once for all builds.
pub fn base(loader: &Loader) -> Result<Arc<ResAccumulator>> {
    let view = loader.place.view;
    if !view.extra.is_empty() && InputScan::of(view, loader.path()).reads_extra_files(view) {
        return accumulate(loader);
    }
    let inherited = if loader.builtin.options.enable_helm { loader.chart_namespace() } else { "" };
    let address = (view.repository.remote.clone(), loader.path().clone(), inherited.to_owned());
    loader.builtin.accumulated.get(&address).unwrap_or_else(|| {
        let mut shared = loader.clone();
        shared.place.view = view.repository.view();
        loader.builtin.accumulated.keep(address, accumulate(&shared))
    })
}

fn accumulate(loader: &Loader) -> Result<Arc<ResAccumulator>> {
    let mut all = ResAccumulator::default();
    extend(&mut all, loader)?;
    Ok(Arc::new(all))
}

/// Runs a kustomization on `all`, which a component shares with the kustomization that lists it.
fn extend(all: &mut ResAccumulator, loader: &Loader) -> Result<()> {
    loader.check()?;
    let settings = loader.settings();
    let earlier_folders = std::mem::take(&mut all.folders);
    gather(all, loader, settings.list("resources").collect())?;
    steps::configure(all, loader)?;
    steps::generate(all, loader)?;
    for entry in settings.list("components") {
        entry.blame(component(all, loader, entry))?;
    }
    steps::transform(all, loader)?;
    vars::declare(all, settings)?;
    all.folders.extend(earlier_folders);
    all.folders.push(loader.place.folder.clone());
    all.folders.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    all.folders.dedup_by(|a, b| a.path == b.path);
    Ok(())
}

/// Loads the files and bases in `entries`, and adds their objects in order.
pub fn gather(all: &mut ResAccumulator, loader: &Loader, entries: Vec<Setting>) -> Result<()> {
    let loaded = map_entries(&entries, |entry| entry.blame(listed(loader, *entry)));
    let mut starts = Vec::new();
    for (entry, listed) in entries.iter().zip(loaded) {
        starts.push(all.set.end());
        match listed? {
            Listed::Objects(objects) => all.set.extend(objects.into_iter().map(Arc::new)),
            Listed::RemoteBase(base) => entry.blame(all.absorb(&base))?,
            Listed::Base(base) => {
                entry.blame(refuse_enclosing(loader, &base.folders))?;
                all.folders.extend_from_slice(&base.folders);
                entry.blame(all.absorb(&base))?;
            }
        }
    }
    let Some(duplicate) = all.set.duplicate() else { return Ok(()) };
    let [first, second] = [duplicate.first, duplicate.second]
        .map(|at| entries.get(starts.partition_point(|start| *start <= at).checked_sub(1)?));
    Err(match (first, second) {
        (Some(first), Some(second)) if !std::ptr::eq(first, second) => second
            .invalid(
                format!(
                    "`{}` and `{}` both hold {}",
                    first.as_str(),
                    second.as_str(),
                    duplicate.id
                ),
                "list it once, or give one of them another name or namespace",
            )
            .note(duplicate.places()),
        _ => duplicate.into(),
    })
}

/// Works on each entry, in parallel if there are many.
pub fn map_entries<'a, T: Send>(
    entries: &[Setting<'a>],
    work: impl Fn(&Setting<'a>) -> T + Send + Sync,
) -> Vec<T> {
    match entries.len() < MIN_PARALLEL {
        true => entries.iter().map(work).collect(),
        false => entries.par_iter().map(work).collect(),
    }
}

impl ResAccumulator {
    fn absorb(&mut self, base: &Self) -> Result<()> {
        self.set.extend(base.set.iter().map(|(_, resource)| resource.clone()));
        census::within_limit(self.set.end())?;
        self.config.merge(&base.config)?;
        self.matches.absorb(&base.matches);
        base.vars.iter().try_for_each(|(name, var)| vars::add(&mut self.vars, name, var.clone()))
    }
}

fn listed(loader: &Loader, entry: Setting) -> Result<Listed> {
    let text = entry.as_str();
    let remote = RemoteBase::parse(text);
    if is_http(text) && remote.as_ref().is_none_or(|remote| remote.may_be_a_file) {
        let file = loader.documents(entry).and_then(|documents| objects::read(&documents));
        return match (file, &remote) {
            (Err(error), Some(remote)) => remote_base(loader, remote)
                .map_err(|other| if remote.surely_git { other } else { error }),
            (file, _) => file.map(Listed::Objects),
        };
    }
    match (loader.place.find(text).map(|found| found.target), remote) {
        (Ok(Target::File(file)), _) => {
            loader.permit(&file.path)?;
            Ok(Listed::Objects(objects::read(&file.documents(loader.place.view)?)?))
        }
        (_, Some(remote)) => remote_base(loader, &remote),
        (target, None) => resource_base(loader, open(loader, text, target?)?).map(Listed::Base),
    }
}

fn open<'a>(loader: &Loader<'a>, text: &str, target: Target) -> Result<Place<'a>> {
    match target {
        _ if text.is_empty() => Err(invalid("this entry is empty", "remove it")),
        Target::Folder(path) => Ok(loader.place.view.open(&path)?),
        Target::File(_) => {
            Err(invalid(format!("`{text}` is a file"), "name the component's folder"))
        }
        Target::Missing => Err(loader.missing(text)),
    }
}

fn resource_base(loader: &Loader, place: Place) -> Result<Arc<ResAccumulator>> {
    let inner = loader.enter(place)?;
    if inner.is_component() {
        return Err(invalid(
            format!("`{}` is a Component", inner.name()),
            "list it under `components`",
        ));
    }
    base(&inner)
}

fn remote_base(loader: &Loader, remote: &RemoteBase) -> Result<Listed> {
    with_remote(loader, remote, |place| resource_base(loader, place).map(Listed::RemoteBase))
}

fn with_remote<T>(
    loader: &Loader,
    remote: &RemoteBase,
    work: impl FnOnce(Place) -> Result<T>,
) -> Result<T> {
    let repository = loader.builtin.fetcher.repository(remote)?;
    let view = repository.view();
    let path = RepoPath::new(remote.path.trim_start_matches('/')).unwrap_or_default();
    work(view.find(&path).map_err(|error| unless_in_submodule(view, error.into()))?)
}

fn component(all: &mut ResAccumulator, loader: &Loader, entry: Setting) -> Result<()> {
    all.components += 1;
    if all.components > MAX_COMPONENTS {
        let message = format!("this kustomization applies more than {MAX_COMPONENTS} components");
        return Err(invalid(message, "list each component fewer times"));
    }
    let earlier_folders = std::mem::take(&mut all.folders);
    let text = entry.as_str();
    if let Some(remote) = RemoteBase::parse(text) {
        with_remote(loader, &remote, |place| apply_component(all, loader, place))?;
        all.folders.clear();
    } else {
        apply_component(all, loader, open(loader, text, loader.place.find(text)?.target)?)?;
        refuse_enclosing(loader, &all.folders)?;
    }
    all.folders.extend(earlier_folders);
    let config = std::mem::take(&mut all.config);
    all.config.merge(&config)?;
    all.set.check_unique()
}

fn apply_component(all: &mut ResAccumulator, loader: &Loader, place: Place) -> Result<()> {
    let inner = loader.enter(place)?;
    if !inner.is_component() {
        let fix = "list it under `resources`, or give it `kind: Component`";
        return Err(invalid(format!("`{}` is not a Component", inner.name()), fix));
    }
    extend(all, &inner)
}

/// Fails if a kustomization reaches one in a folder above its own, which kustomize calls a cycle.
fn refuse_enclosing(loader: &Loader, reached: &[Arc<Folder>]) -> Result<()> {
    let Some(above) = reached.iter().find(|folder| loader.path().is_within(&folder.path)) else {
        return Ok(());
    };
    let (name, above) = (loader.name(), loader.place.view.name(&above.path));
    Err(invalid(
        format!("`{name}` lies inside its base `{above}`, which kustomize takes for a cycle"),
        "move the base into a folder of its own, beside this one",
    ))
}
