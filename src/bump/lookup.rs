//! Decides what each pin may become.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::newest::{Newest, spelled};
use super::pin::{Kind, Pin, Skip, Spelling, Target};
use super::request::Policy;
use super::target;
use super::version::{Family, Version, names_a_commit};
use crate::config::bump::{Age, Rule};
use crate::diagnostic::{Diagnostic, Result};
use crate::git::remote_cache::is_commit_hash;
use crate::registry::{Catalog, ImageReference, Registries};

/// How many dependencies are looked up at once. Lookups wait for the network, not for a core, and
/// more would only meet rate limits sooner.
const MAX_CONCURRENT_LOOKUPS: usize = 8;

/// A pin, and what it may become.
pub struct PinFinding {
    pub pin: Pin,
    pub verdict: Verdict,
}

/// The result of looking up one pin.
pub enum Verdict {
    NotLookedUp,
    Skipped(Skip),
    Failed(Diagnostic),
    /// With neither target, the pin is up to date.
    Known(Offer),
}

/// The newer versions that a pin can take.
#[derive(Default)]
pub struct Offer {
    /// The newest version within the pin's major version, or the one picked by hand.
    pub next: Option<Target>,
    pub major: Option<Target>,
    /// Higher versions that were passed over, and why.
    pub notes: Vec<String>,
}

/// Looks up newer versions under the rules.
pub struct Lookup<'a> {
    /// The client, or `None` when offline.
    pub registries: Option<&'a Registries>,
    pub rules: &'a [Rule],
    /// The age that holds where no rule sets one.
    pub minimum_age: Option<&'a Age>,
    /// A version picked by hand.
    pub to: Option<&'a str>,
}

impl Lookup<'_> {
    /// Looks up every pin. The findings are sorted by dependency, and otherwise keep their order.
    #[tracing::instrument(name = "look_up_versions", skip_all, fields(pins = pins.len()))]
    pub fn run(&self, pins: Vec<Pin>) -> Result<Vec<PinFinding>> {
        let mut by_name: BTreeMap<String, Vec<Pin>> = BTreeMap::new();
        for pin in pins {
            by_name.entry(pin.name.clone()).or_default().push(pin);
        }
        let dependencies: Vec<_> = by_name.into_values().collect();
        if self.registries.is_none() {
            return Ok(dependencies.into_iter().flat_map(|pins| self.dependency(pins)).collect());
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(MAX_CONCURRENT_LOOKUPS).build();
        let pool = pool.map_err(|e| Diagnostic::error(format!("cannot start threads: {e}")))?;
        let each = dependencies.into_par_iter().with_max_len(1);
        Ok(pool.install(|| each.flat_map_iter(|pins| self.dependency(pins)).collect()))
    }

    fn dependency(&self, pins: Vec<Pin>) -> Vec<PinFinding> {
        // With `agent:a-1.0` and `agent:b-1.0`, `--to a-1.1` means only the first.
        let some_fit = pins.iter().any(|pin| self.fits(pin));
        let mut findings = Vec::new();
        for pin in pins {
            let policy = Policy::of(self.rules, &pin.name);
            let verdict = match (&pin.catalog, self.to) {
                _ if policy.ignore => Ok(skipped("ignored by a rule")),
                (Err(skip), _) => Ok(Verdict::Skipped(skip.clone())),
                (Ok(_), Some(to)) if some_fit && !self.fits(&pin) => {
                    Ok(skipped(format!("not of the same family as {to}")))
                }
                (Ok(catalog), Some(to)) => self.by_hand(&pin, catalog, to),
                (Ok(catalog), None) => self.newest(&pin, catalog, &policy),
            };
            let verdict = verdict.unwrap_or_else(|error| Verdict::Failed(about(&pin, &error)));
            findings.push(PinFinding { pin, verdict });
        }
        findings
    }

    /// Whether the version picked by hand is of the pin's family.
    fn fits(&self, pin: &Pin) -> bool {
        let wanted = self.to.and_then(|to| Family::of(&pin.spell(to)?));
        pin.catalog.is_ok() && wanted.is_some() && wanted == Family::of(&pin.version)
    }

    fn newest(&self, pin: &Pin, catalog: &Catalog, policy: &Policy) -> Result<Verdict> {
        let has_fixed_tag = pin.digest.is_some() && ImageReference::is_tag(&pin.version);
        if Version::parse(&pin.version).is_none() && !has_fixed_tag && pin.follows.is_none() {
            return Ok(skipped(why_unordered(&pin.version)));
        }
        let Some(registries) = self.registries else { return Ok(Verdict::NotLookedUp) };
        let minimum_age = policy.minimum_age.or(self.minimum_age).filter(|it| !it.length.is_zero());
        let catalog = pin.follows.as_ref().map_or(catalog, |follows| &follows.catalog);
        let newest = Newest { registries, pin, catalog, range: policy.range, minimum_age };
        Ok(newest.offer()?.map_or_else(Verdict::Skipped, Verdict::Known))
    }

    fn by_hand(&self, pin: &Pin, catalog: &Catalog, to: &str) -> Result<Verdict> {
        if pin.version.is_empty() {
            return Ok(skipped(why_unordered("")));
        }
        let mut version = pin.spell(to).unwrap_or_else(|| to.to_owned());
        if matches!((catalog, &pin.spelling), (Catalog::Oci(_), Spelling::Exact)) {
            version = version.replace('+', "_");
        }
        let mut tag = to.to_owned();
        if let Some(registries) = self.registries {
            let listing = registries.list(catalog)?;
            // A field that is named `tag` cannot hold a branch or a commit.
            let is_other_ref = match pin.kind {
                Kind::Base { .. } | Kind::Download { .. } | Kind::Annotated => {
                    listing.branches.contains(to)
                        || (matches!(catalog, Catalog::Git(_)) && is_commit_hash(to))
                }
                Kind::Revision(_) => is_commit_hash(to),
                Kind::Image | Kind::Chart | Kind::Source | Kind::Components => false,
            };
            match spelled(pin, &listing).remove(&version) {
                Some(listed) => tag = listed.to_owned(),
                None if is_other_ref => version = to.to_owned(),
                None => {
                    return Err(Diagnostic::error(format!("it has no version `{to}`"))
                        .fix("run without `--to` to see the newest"));
                }
            }
        }
        Ok(match target::of_version(self.registries, pin, catalog, &version, &tag)? {
            Ok(target) => {
                let next = Some(target).filter(|target| *target != pin.current());
                Verdict::Known(Offer { next, ..Offer::default() })
            }
            Err(skip) => Verdict::Skipped(skip),
        })
    }
}

fn why_unordered(version: &str) -> &'static str {
    match version {
        "" => "pinned by digest alone; name a tag to `follow`",
        _ if names_a_commit(version) => {
            "names a commit, which has no order; name a branch or a tag to `follow`"
        }
        _ if version.contains(['{', '$']) || version.contains("<<") => "set by a variable",
        _ if version.contains(['^', '~', '>', '<', '*']) || version.ends_with(".x") => {
            "a range, which moves by itself"
        }
        "HEAD" => "follows a branch",
        _ => "not a version number",
    }
}

fn skipped(reason: impl Into<String>) -> Verdict {
    Verdict::Skipped(Skip::new(reason))
}

fn about(pin: &Pin, cause: &Diagnostic) -> Diagnostic {
    let error = Diagnostic::error(format!("lookup failed for `{}`: {}", pin.name, cause.message));
    let error = cause.notes.iter().fold(error.at(pin.location.clone()), Diagnostic::note);
    cause.fix.iter().fold(error, Diagnostic::fix)
}
