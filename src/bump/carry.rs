//! Matches one environment's pins to another's.

use std::collections::{BTreeMap, BTreeSet};

use super::find::is_kustomization;
use super::pin::{Kind, Move, Pin, Skip, Target};
use super::version::{Version, names_a_commit};
use crate::diagnostic::Diagnostic;
use crate::tree::RepoPath;

/// One environment.
pub struct Side {
    pub name: String,
    /// Every file that its stack reaches.
    pub files: BTreeSet<RepoPath>,
    /// The files of each unit. Those in no unit are the stack's own, and bear on all units.
    pub units: BTreeMap<String, BTreeSet<RepoPath>>,
    pub pins: Vec<Pin>,
    /// The images in each rendered unit, or why it does not build. Only the source's are read.
    pub images: BTreeMap<String, Result<Vec<Pin>, Skip>>,
}

impl Side {
    fn of_stack(&self) -> impl Iterator<Item = &Pin> {
        self.pins.iter().filter(|pin| !self.units.values().any(|files| files.contains(&pin.file)))
    }

    fn of_unit(&self, unit: &str) -> impl Iterator<Item = &Pin> {
        let files = self.units.get(unit);
        self.pins.iter().filter(move |pin| files.is_some_and(|files| files.contains(&pin.file)))
    }

    fn units_with(&self, dependency: &str) -> impl Iterator<Item = &String> {
        self.units.keys().filter(move |unit| {
            self.of_unit(unit).chain(self.images_of(unit)).any(|pin| pin.name == dependency)
        })
    }

    fn images_of(&self, unit: &str) -> impl Iterator<Item = &Pin> {
        self.images.get(unit).into_iter().flatten().flatten()
    }

    /// The units that the pin can change.
    pub fn units_under(&self, pin: &Pin) -> Vec<&String> {
        let is_of_stack = !self.units.values().any(|files| files.contains(&pin.file));
        let units = self.units.iter().filter(|it| is_of_stack || it.1.contains(&pin.file));
        units.map(|it| it.0).collect()
    }
}

#[derive(Default)]
pub struct Carried {
    pub moves: Vec<Move>,
    /// Pins that differ between the environments and stay so.
    pub skipped: Vec<(Pin, Skip)>,
    pub warnings: Vec<Diagnostic>,
}

impl Carried {
    pub fn add(&mut self, pin: &Pin, target: Result<Target, Skip>) {
        let is_it =
            |other: &Pin| other.file == pin.file && other.location.bytes() == pin.location.bytes();
        let is_known = self.moves.iter().any(|it| is_it(&it.pin))
            || self.skipped.iter().any(|(other, _)| is_it(other));
        match (target, &pin.catalog) {
            _ if is_known => {}
            (Ok(to), _) if to == pin.current() => {}
            (Ok(_), Err(skip)) if pin.slots.is_empty() => {
                self.skipped.push((pin.clone(), skip.clone()))
            }
            (Ok(to), _) => self.moves.push(Move { pin: pin.clone(), to }),
            (Err(skip), _) => self.skipped.push((pin.clone(), skip)),
        }
    }
}

pub struct Promotion<'a> {
    pub from: &'a Side,
    pub to: &'a Side,
    /// Empty for all.
    pub units: &'a [String],
    pub allow_downgrade: bool,
}

impl Promotion<'_> {
    /// Changes only files that `from` does not reach: in the others, the two already agree.
    pub fn pins(&self) -> Carried {
        let Self { from, to, .. } = self;
        let is_chosen = |unit: &String| self.units.is_empty() || self.units.contains(unit);
        let is_own = |pin: &&Pin| !from.files.contains(&pin.file);
        let mut carried = Carried::default();
        for pin in to.pins.iter().filter(is_own) {
            let mut users: BTreeSet<_> =
                to.units.iter().filter(|it| it.1.contains(&pin.file)).map(|it| it.0).collect();
            if users.is_empty() {
                users = to.units_with(&pin.name).chain(from.units_with(&pin.name)).collect();
            }
            if !self.units.is_empty() && !users.iter().copied().any(is_chosen) {
                continue;
            }
            let in_units = users.iter().flat_map(|unit| from.of_unit(unit));
            let sources = from.of_stack().chain(in_units).filter(|it| it.name == pin.name);
            let sources: Vec<&Pin> = sources.collect();
            let is_image = |it: &Pin| it.kind == Kind::Image && it.name == pin.name;
            let mut rendered = users.iter().flat_map(|unit| from.images_of(unit));
            let target = match pin.kind {
                Kind::Image => self.image_target(pin, sources, &users),
                Kind::Annotated
                    if rendered.any(is_image) || sources.iter().any(|it| is_image(it)) =>
                {
                    self.image_target(pin, sources, &users)
                }
                _ => self.target(pin, sources),
            };
            let Some(target) = target.map(|it| self.fit(pin, it?)) else { continue };
            let bystander = users.iter().find(|unit| !is_chosen(unit));
            carried.add(
                pin,
                match bystander {
                    Some(unit) if target.as_ref() != Ok(&pin.current()) => {
                        Err(Skip::new(format!("it would change the unit `{unit}` too")))
                    }
                    _ => target,
                },
            );
        }
        let units = from.units.keys().filter(|it| is_chosen(it) && to.units.contains_key(*it));
        for unit in units {
            let in_stack = from.of_stack().filter(|pin| {
                self.units.is_empty() || from.units_with(&pin.name).any(|it| it == unit)
            });
            for pin in from.of_unit(unit).chain(in_stack).filter(|it| !to.files.contains(&it.file))
            {
                let theirs = || to.pins.iter().filter(|it| it.name == pin.name);
                let mut near =
                    to.of_unit(unit).chain(to.of_stack()).filter(|it| it.name == pin.name);
                let is_of_stack = from.of_stack().any(|it| it.file == pin.file);
                let has_own =
                    near.any(|it| is_own(&it)) || (is_of_stack && theirs().any(|it| is_own(&it)));
                if !has_own && !theirs().any(|it| it.current() == pin.current()) {
                    let reason = format!("{} has no pin of its own for it; add one", to.name);
                    carried.add(pin, Err(Skip::new(reason)));
                }
            }
        }
        carried
    }

    /// Only the build knows which of the overrides of an image wins, so the version must be one
    /// that each of the `users` that has the image is rendered with.
    fn image_target<'p>(
        &'p self,
        pin: &Pin,
        mut sources: Vec<&'p Pin>,
        users: &BTreeSet<&String>,
    ) -> Option<Result<Target, Skip>> {
        let from = self.from;
        let mut builds = from.images.iter().filter(|it| users.is_empty() || users.contains(it.0));
        if let Some(failure) = builds.find_map(|it| it.1.as_ref().err()) {
            return Some(Err(failure.clone()));
        }
        let of_unit = |unit: &&String| {
            from.images_of(unit).filter(|it| it.name == pin.name).collect::<Vec<_>>()
        };
        let running: Vec<_> = users.iter().map(of_unit).filter(|it| !it.is_empty()).collect();
        let Some(first) = running.first() else {
            let reason = format!("{} does not run it, or renames it", from.name);
            return (!sources.is_empty()).then(|| Err(Skip::new(reason)));
        };
        let is_run = |it: &&Pin| {
            running.iter().all(|unit| unit.iter().any(|image| image.current() == it.current()))
        };
        sources.retain(is_run);
        if sources.is_empty() {
            // It comes from a remote base, or its tag and its digest from two places.
            sources.extend(first.iter().copied().filter(is_run));
        }
        self.target(pin, sources).or_else(|| Some(Err(self.several_versions())))
    }

    fn several_versions(&self) -> Skip {
        Skip::new(format!("{} uses several versions of it", self.from.name))
    }

    /// `None` if `from` does not use the dependency.
    fn target(&self, pin: &Pin, mut sources: Vec<&Pin>) -> Option<Result<Target, Skip>> {
        // As in a build, the stack overrides the overlay, which overrides the base.
        let rank = |it: &Pin| {
            let is_of_unit = !self.from.of_stack().any(|other| other.file == it.file);
            (is_of_unit, self.to.files.contains(&it.file), !is_kustomization(&it.file))
        };
        let family = |it: &Pin| Version::parse(&it.version).map(|version| version.family);
        if matches!(pin.kind, Kind::Base { .. }) {
            prefer(&mut sources, |it| it.kind == pin.kind);
        }
        let outermost = sources.iter().map(|it| rank(it)).min()?;
        sources.retain(|it| rank(it) == outermost);
        prefer(&mut sources, |it| family(it) == family(pin));
        let mut targets: BTreeSet<Target> = sources.iter().map(|it| it.current()).collect();
        let target = targets.pop_first()?;
        Some(if targets.is_empty() { Ok(target) } else { Err(self.several_versions()) })
    }

    /// `target` as `pin` can hold it, unless nobody would want it there.
    pub fn fit(&self, pin: &Pin, mut target: Target) -> Result<Target, Skip> {
        let (from, to, version) = (&self.from.name, &self.to.name, target.version.clone());
        let skip = |reason: String| Err(Skip::new(reason));
        match (&pin.digest, &target.digest) {
            (Some(_), None) if version == pin.version => return Ok(pin.current()),
            (Some(_), None) => return skip(format!("{from} has {version}, but no digest for it")),
            (Some(_), Some(_)) if pin.version.is_empty() => target.version.clear(),
            _ if version.is_empty() => return skip(format!("{from} has a digest, but no tag")),
            (None, Some(_)) => target.digest = None,
            _ => {}
        }
        let is_fixed = target.digest.is_some() || names_a_commit(&version);
        match (Version::parse(&pin.version), Version::parse(&version)) {
            _ if target.version == pin.version => Ok(target),
            (_, None) if !is_fixed && !version.contains(|c: char| c.is_ascii_digit()) => {
                skip(format!("{from} follows `{version}`, which is not a fixed version"))
            }
            (Some(old), Some(new)) if !old.is_same_variant(&new) => {
                skip(format!("{from} has {version}, which is another variant"))
            }
            (Some(old), Some(new)) if new.compare(&old).is_lt() && !self.allow_downgrade => {
                skip(format!("{to} is ahead of {from}'s {version}; pass `--allow-downgrade`"))
            }
            _ => Ok(target),
        }
    }
}

/// Keeps those that `fits` accepts, unless there are none.
fn prefer(pins: &mut Vec<&Pin>, fits: impl Fn(&Pin) -> bool) {
    if pins.iter().any(|pin| fits(pin)) {
        pins.retain(|pin| fits(pin));
    }
}
