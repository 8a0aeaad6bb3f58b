//! Decides what each pin may become.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::choose::{Choice, choose};
use super::pin::{Kind, Pin, Skip, Spelling, Target};
use super::request::Policy;
use super::version::{Family, Version, names_a_commit};
use crate::config::bump::Rule;
use crate::diagnostic::{Diagnostic, Result};
use crate::git::remote_cache::is_commit_hash;
use crate::registry::{Catalog, ImageReference, Listing, Registries};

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
        let current = Version::parse(&pin.version);
        let follows_tag = pin.digest.is_some() && ImageReference::is_tag(&pin.version);
        if current.is_none() && !follows_tag {
            return Ok(skipped(why_unordered(&pin.version)));
        }
        let Some(registries) = self.registries else { return Ok(Verdict::NotLookedUp) };
        let mut offer = Offer::default();
        if let Some(current) = current {
            let listing = registries.list(catalog)?;
            if listing.branches.contains(&pin.version) && !listing.versions.contains(&pin.version) {
                return Ok(skipped("follows a branch"));
            }
            let tags = spelled(pin, &listing);
            let on_unstable =
                tags.get(&pin.version).is_some_and(|tag| listing.unstable.contains(*tag));
            let offered =
                tags.iter().filter(|(_, tag)| on_unstable || !listing.unstable.contains(**tag));
            let offered = offered.map(|(version, _)| version.as_str());
            let Some(choice) = choose(&current, offered, policy.range) else {
                return Ok(skipped("no listed version has this form"));
            };
            offer.notes = passed_over(&choice);
            for (version, slot) in
                [(choice.minor, &mut offer.next), (choice.major, &mut offer.major)]
            {
                let Some((version, tag)) = version.and_then(|key| tags.get_key_value(&key)) else {
                    continue;
                };
                match self.target(pin, catalog, version, tag)? {
                    Ok(target) => *slot = Some(target),
                    Err(Skip(reason)) => offer.notes.push(reason),
                }
            }
            if offer.next.is_none() && offer.major.is_none() && is_missing_a_file(&offer) {
                return Ok(skipped(offer.notes.join("; ")));
            }
        }
        // The publisher may have pushed the same tag again.
        if offer.next.is_none() && follows_tag {
            let same_tag = self.target(pin, catalog, &pin.version, &pin.version)?;
            offer.next = same_tag.ok().filter(|target| *target != pin.current());
        }
        Ok(Verdict::Known(offer))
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
                Kind::Image | Kind::Chart | Kind::Source => false,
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
        Ok(match self.target(pin, catalog, &version, &tag)? {
            Ok(target) => {
                let next = Some(target).filter(|target| *target != pin.current());
                Verdict::Known(Offer { next, ..Offer::default() })
            }
            Err(skip) => Verdict::Skipped(skip),
        })
    }

    /// Completes a version with its digest, and makes sure that a download has its file.
    fn target(
        &self,
        pin: &Pin,
        catalog: &Catalog,
        version: &str,
        tag: &str,
    ) -> Result<Result<Target, Skip>> {
        let digest = match (&pin.digest, catalog, self.registries) {
            (None, ..) => None,
            (Some(_), Catalog::Oci(image), Some(registries)) => {
                Some(registries.digest(image, tag)?)
            }
            (Some(_), ..) => return Ok(Err(Skip::new("its new digest cannot be looked up"))),
        };
        let target = Target { version: version.to_owned(), digest };
        match pin.url_after(&target).zip(self.registries) {
            Some((url, registries)) if !registries.exists(&url)? => {
                Ok(Err(Skip::new(format!("{version} {NO_FILE}"))))
            }
            _ => Ok(Ok(target)),
        }
    }
}

const NO_FILE: &str = "has no such file";

fn is_missing_a_file(offer: &Offer) -> bool {
    offer.notes.iter().any(|note| note.ends_with(NO_FILE))
}

/// Maps the way that `pin` would write each listed tag to that tag.
fn spelled<'a>(pin: &Pin, listing: &'a Listing) -> BTreeMap<String, &'a str> {
    listing.versions.iter().filter_map(|tag| Some((pin.spell(tag)?, tag.as_str()))).collect()
}

fn passed_over(choice: &Choice) -> Vec<String> {
    let range = choice.out_of_range.iter().map(|tag| format!("{tag} is outside the range"));
    let scheme = choice.other_scheme.iter().map(|tag| format!("{tag} looks like another scheme"));
    range.chain(scheme).collect()
}

fn why_unordered(version: &str) -> &'static str {
    match version {
        "" => "pinned by digest alone",
        _ if names_a_commit(version) => "names a commit, which has no order",
        _ if version.contains(['^', '~', '>', '<', '*']) || version.ends_with(".x") => {
            "a range, which moves by itself"
        }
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
