//! Matches one environment's pins to another's.

use std::collections::{BTreeMap, BTreeSet};

use super::find::is_kustomization;
use super::pin::{Kind, Move, Pin, Skip, Target};
use super::version::{Family, Version, names_a_commit};
use crate::diagnostic::Diagnostic;
use crate::tree::RepoPath;

/// One environment's pins and units.
pub struct EnvironmentPins {
    pub name: String,
    /// Every file that its stack reaches.
    pub files: BTreeSet<RepoPath>,
    /// The files of each unit. Those in no unit are the stack's own, and bear on all units.
    pub units: BTreeMap<String, BTreeSet<RepoPath>>,
    pub pins: Vec<Pin>,
    /// The images in each rendered unit, or why it does not build. Only the source's are read.
    pub images: BTreeMap<String, Result<Vec<Pin>, Skip>>,
}

impl EnvironmentPins {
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
        let units = self.units.iter().filter(|(_, files)| is_of_stack || files.contains(&pin.file));
        units.map(|(name, _)| name).collect()
    }
}

/// The moves of a promotion, and what it leaves.
#[derive(Default)]
pub struct Carried {
    pub moves: Vec<Move>,
    /// Pins that differ between the environments and stay so.
    pub skipped: Vec<(Pin, Skip)>,
    pub warnings: Vec<Diagnostic>,
}

impl Carried {
    /// Records what becomes of `pin`, unless that is known already.
    pub fn add(&mut self, pin: &Pin, target: Result<Target, Skip>) {
        let moved = self.moves.iter().map(|moved| &moved.pin);
        let is_known = (moved.chain(self.skipped.iter().map(|(other, _)| other)))
            .any(|other| other.file == pin.file && other.location.bytes() == pin.location.bytes());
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

/// Matches the pins of two environments.
pub struct Promotion<'a> {
    pub from: &'a EnvironmentPins,
    pub to: &'a EnvironmentPins,
    /// The units to promote, or none for all.
    pub units: &'a [String],
    pub allow_downgrade: bool,
}

impl Promotion<'_> {
    /// Matches the pins. It changes only files that `from` does not reach: in the others, the two
    /// already agree.
    pub fn pins(&self) -> Carried {
        let mut carried = Carried::default();
        for pin in self.to.pins.iter().filter(|pin| self.is_own(pin)) {
            if let Some(target) = self.carry(pin) {
                carried.add(pin, target);
            }
        }
        for unit in self.from.units.keys() {
            if self.is_chosen(unit) && self.to.units.contains_key(unit) {
                self.add_missing_pins(unit, &mut carried);
            }
        }
        carried
    }

    /// Whether the unit is to be promoted.
    pub fn is_chosen(&self, unit: &String) -> bool {
        self.units.is_empty() || self.units.contains(unit)
    }

    /// Whether a pin of `to` is in a file that `from` does not reach.
    fn is_own(&self, pin: &Pin) -> bool {
        !self.from.files.contains(&pin.file)
    }

    /// Decides what a pin of `to` becomes. `None` if the promotion is not about it.
    fn carry(&self, pin: &Pin) -> Option<Result<Target, Skip>> {
        let Self { from, to, .. } = self;
        let holding = to.units.iter().filter(|(_, files)| files.contains(&pin.file));
        let mut users: BTreeSet<_> = holding.map(|(name, _)| name).collect();
        if users.is_empty() {
            users = to.units_with(&pin.name).chain(from.units_with(&pin.name)).collect();
        }
        if !self.units.is_empty() && !users.iter().any(|unit| self.is_chosen(unit)) {
            return None;
        }
        let in_units = users.iter().flat_map(|unit| from.of_unit(unit));
        let mut sources: Vec<&Pin> = from.of_stack().chain(in_units).collect();
        sources.retain(|source| source.name == pin.name);
        let rendered = users.iter().flat_map(|unit| from.images_of(unit));
        let names_an_image = pin.kind == Kind::Annotated
            && (rendered.chain(sources.iter().copied()))
                .any(|other| other.kind == Kind::Image && other.name == pin.name);
        let target = if pin.kind == Kind::Image || names_an_image {
            self.image_target(pin, sources, &users)?
        } else {
            self.target(pin, sources)?
        };
        let target = target.and_then(|target| self.fit(pin, target));
        Some(match users.iter().find(|unit| !self.is_chosen(unit)) {
            Some(unit) if target.as_ref() != Ok(&pin.current()) => {
                skip(format!("it would change the unit `{unit}` too"))
            }
            _ => target,
        })
    }

    /// Skips each version that `from` sets for `unit` and that `to` has no pin to take.
    fn add_missing_pins(&self, unit: &str, carried: &mut Carried) {
        let Self { from, to, .. } = self;
        let in_stack = from.of_stack().filter(|pin| {
            self.units.is_empty() || from.units_with(&pin.name).any(|name| name == unit)
        });
        for pin in from.of_unit(unit).chain(in_stack).filter(|pin| !to.files.contains(&pin.file)) {
            let mut theirs = to.pins.iter().filter(|other| other.name == pin.name);
            let mut near = to.of_unit(unit).chain(to.of_stack());
            let is_of_stack = from.of_stack().any(|other| other.file == pin.file);
            let has_own = near.any(|other| other.name == pin.name && self.is_own(other))
                || (is_of_stack && theirs.clone().any(|other| self.is_own(other)));
            if !has_own && !theirs.any(|other| other.current() == pin.current()) {
                let reason = format!("{} has no pin of its own for it; add one", to.name);
                carried.add(pin, Err(Skip::new(reason)));
            }
        }
    }

    /// Picks an image's version. Only the build knows which override wins, so it must be one that
    /// each of the `users` that has the image is rendered with.
    fn image_target<'p>(
        &'p self,
        pin: &Pin,
        mut sources: Vec<&'p Pin>,
        users: &BTreeSet<&String>,
    ) -> Option<Result<Target, Skip>> {
        let from = self.from;
        let mut builds =
            from.images.iter().filter(|(unit, _)| users.is_empty() || users.contains(unit));
        if let Some(failure) = builds.find_map(|(_, images)| images.as_ref().err()) {
            return Some(Err(failure.clone()));
        }
        let mut running: Vec<Vec<&Pin>> = Vec::new();
        for unit in users {
            running.push(from.images_of(unit).filter(|image| image.name == pin.name).collect());
        }
        running.retain(|images| !images.is_empty());
        let Some(first) = running.first() else {
            let reason = format!("{} does not run it, or renames it", from.name);
            return (!sources.is_empty()).then(|| Err(Skip::new(reason)));
        };
        sources.retain(|source| is_in_each(&running, source));
        if sources.is_empty() {
            // It comes from a remote base, or its tag and its digest from two places.
            sources.extend(first.iter().copied().filter(|image| is_in_each(&running, image)));
        }
        self.target(pin, sources).or_else(|| Some(Err(self.several_versions())))
    }

    fn several_versions(&self) -> Skip {
        Skip::new(format!("{} uses several versions of it", self.from.name))
    }

    /// Picks the version among `sources` that takes effect. `None` if `from` does not use the
    /// dependency.
    fn target(&self, pin: &Pin, mut sources: Vec<&Pin>) -> Option<Result<Target, Skip>> {
        if matches!(pin.kind, Kind::Base { .. }) {
            prefer(&mut sources, |source| source.kind == pin.kind);
        }
        let outermost = sources.iter().map(|source| self.rank(source)).min()?;
        sources.retain(|source| self.rank(source) == outermost);
        prefer(&mut sources, |source| Family::of(&source.version) == Family::of(&pin.version));
        let mut targets: BTreeSet<Target> = sources.iter().map(|it| it.current()).collect();
        let mut target = targets.pop_first()?;
        target.followed =
            sources.iter().find_map(|it| it.commented()).map(|(name, _)| name.to_owned());
        Some(if targets.is_empty() { Ok(target) } else { Err(self.several_versions()) })
    }

    /// Ranks a pin of `from`, lowest first. As in a build, the stack overrides the overlay, which
    /// overrides the base.
    fn rank(&self, pin: &Pin) -> (bool, bool, bool) {
        let is_of_unit = !self.from.of_stack().any(|other| other.file == pin.file);
        (is_of_unit, self.to.files.contains(&pin.file), !is_kustomization(&pin.file))
    }

    /// Adapts `target` to what `pin` can hold, unless nobody would want it there.
    pub fn fit(&self, pin: &Pin, mut target: Target) -> Result<Target, Skip> {
        let (from, to, version) = (&self.from.name, &self.to.name, target.version.clone());
        let named = target
            .followed
            .take()
            .or_else(|| Some(version.clone()))
            .filter(|it| Version::parse(it).is_some());
        if let Some((name, old)) = pin.commented().filter(|_| target != pin.current()) {
            match named.as_deref().and_then(Version::parse) {
                None => {
                    return skip(format!("its comment names {name}, and {from} names no version"));
                }
                Some(new) if new.compare(&old).is_lt() && !self.allow_downgrade => {
                    return skip(format!("{to} is ahead of {from}; pass `--allow-downgrade`"));
                }
                Some(_) => target.followed = named.filter(|new| new != name),
            }
        }
        if pin.kind == Kind::Components && version != pin.version {
            return skip(format!(
                "it is built from its release; use `bump --only flux2 --to {version}`"
            ));
        }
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

fn skip(reason: String) -> Result<Target, Skip> {
    Err(Skip(reason))
}

/// Whether each unit's images include the version of `pin`.
fn is_in_each(units: &[Vec<&Pin>], pin: &Pin) -> bool {
    units.iter().all(|images| images.iter().any(|image| image.current() == pin.current()))
}
