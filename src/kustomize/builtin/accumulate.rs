//! Gathers what a kustomization lists: files, bases and components, here or in other repositories.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::fields::Config;
use super::finish::vars::{self, Var};
use super::matches::Matches;
use super::objects::{self, Resource, Set};
use super::setting::Setting;
use super::site::{Site, unless_in_submodule};
use super::steps;
use super::stop::{Outcome, Stop};
use crate::kustomize::inputs::Survey;
use crate::kustomize::load::{Folder, Place, Target};
use crate::kustomize::remote::{RemoteBase, is_http};
use crate::tree::RepoPath;

/// The limit on a kustomization's objects. Bases and components that list each other twice over
/// would otherwise grow without bound.
const MOST_OBJECTS: usize = 1_000_000;
const MOST_COMPONENTS: usize = 10_000;
/// The shortest list of resources that is worth loading in parallel.
const FEWEST_IN_PARALLEL: usize = 12;

/// A kustomization's result before the steps that only the root takes.
#[derive(Default)]
pub struct Accumulation {
    pub set: Set,
    pub config: Config,
    pub vars: BTreeMap<String, Var>,
    pub matches: Matches,
    /// Every kustomization of the same repository that took part.
    folders: Vec<Arc<Folder>>,
    components: usize,
}

/// What one entry of `resources` gives.
enum Listed {
    Objects(Vec<Resource>),
    Base(Arc<Accumulation>),
    RemoteBase(Arc<Accumulation>),
}

/// Accumulates from nothing, once for all builds.
pub fn base(site: &Site) -> Outcome<Arc<Accumulation>> {
    let view = site.place.view;
    if !view.extra.is_empty() && Survey::of(view, site.path()).reads_extra_files(view) {
        return accumulate(site);
    }
    let address = (view.repository.remote.clone(), site.path().clone());
    site.builtin.accumulated.get(&address).unwrap_or_else(|| {
        let mut shared = site.clone();
        shared.place.view = view.repository.view();
        site.builtin.accumulated.keep(address, accumulate(&shared))
    })
}

fn accumulate(site: &Site) -> Outcome<Arc<Accumulation>> {
    let mut all = Accumulation::default();
    extend(&mut all, site)?;
    Ok(Arc::new(all))
}

/// Runs a kustomization on `all`, which a component shares with the kustomization that lists it.
fn extend(all: &mut Accumulation, site: &Site) -> Outcome<()> {
    site.check()?;
    let settings = site.settings();
    let earlier_folders = std::mem::take(&mut all.folders);
    gather(all, site, settings.list("resources").collect())?;
    steps::configure(all, site)?;
    steps::generate(all, site)?;
    for entry in settings.list("components") {
        entry.blame(component(all, site, entry))?;
    }
    steps::transform(all, site)?;
    vars::declare(all, settings)?;
    all.folders.extend(earlier_folders);
    all.folders.push(site.place.folder.clone());
    all.folders.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    all.folders.dedup_by(|a, b| a.path == b.path);
    Ok(())
}

/// Loads the files and bases in `entries`, and adds their objects in order.
pub fn gather(all: &mut Accumulation, site: &Site, entries: Vec<Setting>) -> Outcome<()> {
    let load = |entry: &Setting| entry.blame(listed(site, *entry));
    let loaded: Vec<_> = match entries.len() < FEWEST_IN_PARALLEL {
        true => entries.iter().map(load).collect(),
        false => entries.par_iter().map(load).collect(),
    };
    let mut starts = Vec::new();
    for (entry, listed) in entries.iter().zip(loaded) {
        starts.push(all.set.end());
        match listed? {
            Listed::Objects(objects) => all.set.extend(objects.into_iter().map(Arc::new)),
            Listed::RemoteBase(base) => entry.blame(all.absorb(&base))?,
            Listed::Base(base) => {
                entry.blame(refuse_enclosing(site, &base.folders))?;
                all.folders.extend_from_slice(&base.folders);
                entry.blame(all.absorb(&base))?;
            }
        }
    }
    let Some(repeat) = all.set.repeat() else { return Ok(()) };
    let [first, second] = [repeat.first, repeat.second]
        .map(|at| entries.get(starts.partition_point(|start| *start <= at).checked_sub(1)?));
    Err(match (first, second) {
        (Some(first), Some(second)) if !std::ptr::eq(first, second) => second
            .invalid(
                format!("`{}` and `{}` both hold {}", first.as_str(), second.as_str(), repeat.id),
                "list it once, or give one of them another name or namespace",
            )
            .note(repeat.places()),
        _ => repeat.into(),
    })
}

impl Accumulation {
    fn absorb(&mut self, base: &Self) -> Outcome<()> {
        self.set.extend(base.set.iter().map(|(_, resource)| resource.clone()));
        if self.set.end() > MOST_OBJECTS {
            let message = format!("this kustomization has more than {MOST_OBJECTS} objects");
            return Err(Stop::invalid(message, "split it, or list each base fewer times"));
        }
        self.config.merge(&base.config)?;
        self.matches.absorb(&base.matches);
        base.vars.iter().try_for_each(|(name, var)| vars::add(&mut self.vars, name, var.clone()))
    }
}

fn listed(site: &Site, entry: Setting) -> Outcome<Listed> {
    let text = entry.as_str();
    let remote = RemoteBase::parse(text);
    if is_http(text) && remote.as_ref().is_none_or(|remote| remote.may_be_a_file) {
        let file = site.documents(entry).and_then(|documents| objects::read(&documents));
        return match (file, &remote) {
            (Err(stop), Some(remote)) => remote_base(site, remote)
                .map_err(|other| if remote.surely_git { other } else { stop }),
            (file, _) => file.map(Listed::Objects),
        };
    }
    match (site.place.find(text).map(|found| found.target), remote) {
        (Ok(Target::File(file)), _) => {
            site.permit(&file)?;
            Ok(Listed::Objects(objects::read(&file.documents(site.place.view)?)?))
        }
        (_, Some(remote)) => remote_base(site, &remote),
        (target, None) => resource_base(site, open(site, text, target?)?).map(Listed::Base),
    }
}

fn open<'a>(site: &Site<'a>, text: &str, target: Target) -> Outcome<Place<'a>> {
    match target {
        _ if text.is_empty() => Err(Stop::invalid("this entry is empty", "remove it")),
        Target::Folder(path) => Ok(site.place.view.open(&path)?),
        Target::File(_) => {
            Err(Stop::invalid(format!("`{text}` is a file"), "name the component's folder"))
        }
        Target::Missing => Err(site.missing(text)),
    }
}

fn resource_base(site: &Site, place: Place) -> Outcome<Arc<Accumulation>> {
    let inner = site.enter(place)?;
    if inner.is_component() {
        return Err(Stop::invalid(
            format!("`{}` is a Component", inner.name()),
            "list it under `components`",
        ));
    }
    base(&inner)
}

fn remote_base(site: &Site, remote: &RemoteBase) -> Outcome<Listed> {
    with_remote(site, remote, |place| resource_base(site, place).map(Listed::RemoteBase))
}

fn with_remote<T>(
    site: &Site,
    remote: &RemoteBase,
    work: impl FnOnce(Place) -> Outcome<T>,
) -> Outcome<T> {
    let repository = site.builtin.fetcher.repository(remote)?;
    let view = repository.view();
    let path = RepoPath::new(remote.path.trim_start_matches('/')).unwrap_or_default();
    work(view.find(&path).map_err(|error| unless_in_submodule(view, error.into()))?)
}

fn component(all: &mut Accumulation, site: &Site, entry: Setting) -> Outcome<()> {
    all.components += 1;
    if all.components > MOST_COMPONENTS {
        let message = format!("this kustomization applies more than {MOST_COMPONENTS} components");
        return Err(Stop::invalid(message, "list each component fewer times"));
    }
    let earlier_folders = std::mem::take(&mut all.folders);
    let text = entry.as_str();
    if let Some(remote) = RemoteBase::parse(text) {
        with_remote(site, &remote, |place| apply_component(all, site, place))?;
        all.folders.clear();
    } else {
        apply_component(all, site, open(site, text, site.place.find(text)?.target)?)?;
        refuse_enclosing(site, &all.folders)?;
    }
    all.folders.extend(earlier_folders);
    let config = std::mem::take(&mut all.config);
    all.config.merge(&config)?;
    all.set.check_unique()
}

fn apply_component(all: &mut Accumulation, site: &Site, place: Place) -> Outcome<()> {
    let inner = site.enter(place)?;
    if !inner.is_component() {
        let fix = "list it under `resources`, or give it `kind: Component`";
        return Err(Stop::invalid(format!("`{}` is not a Component", inner.name()), fix));
    }
    extend(all, &inner)
}

/// Fails if a kustomization reaches one in a folder above its own, which kustomize calls a cycle.
fn refuse_enclosing(site: &Site, reached: &[Arc<Folder>]) -> Outcome<()> {
    let Some(above) = reached.iter().find(|folder| site.path().is_within(&folder.path)) else {
        return Ok(());
    };
    let (name, above) = (site.name(), site.place.view.name(&above.path));
    Err(Stop::invalid(
        format!("`{name}` lies inside its base `{above}`, which kustomize takes for a cycle"),
        "move the base into a folder of its own, beside this one",
    ))
}
