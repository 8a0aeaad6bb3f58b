//! Decides what each pin may become.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::choose::{Choice, choose};
use super::pin::{Kind, Pin, Skip, Spelling, Target};
use super::request::Policy;
use super::version::{Version, names_a_commit};
use crate::config::bump::Rule;
use crate::diagnostic::{Diagnostic, Result};
use crate::git::remote_cache::is_commit_hash;
use crate::registry::{Catalog, ImageReference, Listing, Registries};

/// Lookups wait for the network, not for a core. More would only meet rate limits sooner.
const AT_ONCE: usize = 8;

pub struct Finding {
    pub pin: Pin,
    pub verdict: Verdict,
}

pub enum Verdict {
    NotLookedUp,
    Skipped(Skip),
    Failed(Diagnostic),
    /// With neither target, the pin is up to date.
    Known(Offer),
}

#[derive(Default)]
pub struct Offer {
    /// Within the pin's major version, or picked by hand.
    pub next: Option<Target>,
    pub major: Option<Target>,
    /// Higher versions that were passed over, and why.
    pub notes: Vec<String>,
}

pub struct Lookup<'a> {
    /// `None` when offline.
    pub registries: Option<&'a Registries>,
    pub rules: &'a [Rule],
    /// A version picked by hand.
    pub to: Option<&'a str>,
}

impl Lookup<'_> {
    /// Findings by dependency, and within one in the order of `pins`.
    pub fn run(&self, pins: Vec<Pin>) -> Result<Vec<Finding>> {
        let mut by_name: BTreeMap<String, Vec<Pin>> = BTreeMap::new();
        for pin in pins {
            by_name.entry(pin.name.clone()).or_default().push(pin);
        }
        let dependencies: Vec<_> = by_name.into_values().collect();
        if self.registries.is_none() {
            return Ok(dependencies.into_iter().flat_map(|pins| self.dependency(pins)).collect());
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(AT_ONCE).build();
        let pool = pool.map_err(|e| Diagnostic::error(format!("cannot start threads: {e}")))?;
        let each = dependencies.into_par_iter().with_max_len(1);
        Ok(pool.install(|| each.flat_map_iter(|pins| self.dependency(pins)).collect()))
    }

    fn dependency(&self, pins: Vec<Pin>) -> Vec<Finding> {
        // With `agent:a-1.0` and `agent:b-1.0`, `--to a-1.1` means only the first.
        let family = |text: &str| Version::parse(text).map(|version| version.family);
        let fits = |pin: &Pin| {
            let wanted = self.to.and_then(|to| family(&pin.spell(to)?));
            pin.catalog.is_ok() && wanted.is_some() && wanted == family(&pin.version)
        };
        let some_fit = pins.iter().any(fits);
        let finding = |pin: Pin| {
            let policy = Policy::of(self.rules, &pin.name);
            let verdict = match (&pin.catalog, self.to) {
                _ if policy.ignore => Ok(skipped("ignored by a rule")),
                (Err(skip), _) => Ok(Verdict::Skipped(skip.clone())),
                (Ok(_), Some(to)) if some_fit && !fits(&pin) => {
                    Ok(skipped(format!("not of the same family as {to}")))
                }
                (Ok(catalog), Some(to)) => self.by_hand(&pin, catalog, to),
                (Ok(catalog), None) => self.newest(&pin, catalog, &policy),
            };
            let verdict = verdict.unwrap_or_else(|error| Verdict::Failed(about(&pin, &error)));
            Finding { pin, verdict }
        };
        pins.into_iter().map(finding).collect()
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
            let is_unstable = |tag: &str| listing.unstable.contains(tag);
            let is_bold = tags.get(&pin.version).is_some_and(|tag| is_unstable(tag));
            let offered = tags.iter().filter(|(_, tag)| is_bold || !is_unstable(tag));
            let Some(choice) = choose(&current, offered.map(|it| it.0.as_str()), policy.range)
            else {
                return Ok(skipped("no listed version has this form"));
            };
            offer.notes = passed_over(&choice);
            for (version, slot) in
                [(choice.minor, &mut offer.next), (choice.major, &mut offer.major)]
            {
                let Some((version, tag)) = version.and_then(|it| tags.get_key_value(&it)) else {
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

/// Each listed tag, by the way that `pin` would write it.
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
