//! Finds the newest versions that one pin may take.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::choose::{Choice, choose};
use super::lookup::Offer;
use super::pin::{Pin, Skip, Target};
use super::target;
use super::version::Version;
use crate::config::bump::Age;
use crate::diagnostic::Result;
use crate::git::remote_cache::is_full_version;
use crate::registry::{Catalog, ImageReference, Listing, Registries};

/// How many versions are asked for their age, where each costs requests, before the search ends.
const MAX_TOO_YOUNG: usize = 50;

/// Each version as the pin would write it, with its tag.
type Tags<'a> = BTreeMap<String, &'a str>;

/// One pin's search.
pub struct Newest<'a> {
    pub registries: &'a Registries,
    pub pin: &'a Pin,
    /// The pin's own, or that of the name which it follows.
    pub catalog: &'a Catalog,
    pub range: Option<&'a semver::VersionReq>,
    pub minimum_age: Option<&'a Age>,
}

impl Newest<'_> {
    /// Finds what is on offer, or why there is no telling.
    pub fn offer(&self) -> Result<Result<Offer, Skip>> {
        let (pin, follows) = (self.pin, self.pin.follows.as_ref());
        let name = follows.map_or(&pin.version, |follows| &follows.name);
        let (mut offer, mut doubts) = (Offer::default(), Vec::new());
        // A name in a rule cannot be rewritten, so it stays whatever it looks like.
        let current = Version::parse(name).filter(|_| follows.is_none_or(|it| it.slot.is_some()));
        if let Some(current) = current {
            let listing = self.registries.list(self.catalog)?;
            if listing.versions.contains(name) || !listing.branches.contains(name) {
                let Some(tags) = self.candidates(name, &current, &listing, &mut offer.notes)?
                else {
                    return Ok(Err(Skip::new("no listed version has this form")));
                };
                doubts = self.fill(&mut offer, &current, tags)?;
                doubts.extend(
                    listing.is_partial.then(|| "the server lists only some of its versions".into()),
                );
            } else if follows.is_none() {
                return Ok(Err(Skip::new("follows a branch")));
            }
        }
        // A branch moves on, and a publisher may push the same tag again.
        let has_fixed_tag = pin.digest.is_some() && ImageReference::is_tag(name);
        if offer.next.is_none() && (follows.is_some() || has_fixed_tag) {
            match self.target(name, name)? {
                Ok(target) if target == pin.current() => {}
                // A release's tag does not move, so this commit was picked by hand.
                Ok(_)
                    if pin.digest.is_none()
                        && pin.commented().is_some()
                        && is_full_version(name) =>
                {
                    doubts.push(format!("it is not the commit of {name}"));
                }
                Ok(target) => match self.why_too_young(name)? {
                    Some(Skip(reason)) => offer.notes.push(reason),
                    None => offer.next = Some(target),
                },
                Err(Skip(reason)) => doubts.push(reason),
            }
        }
        let is_in_doubt = offer.next.is_none() && offer.major.is_none() && !doubts.is_empty();
        offer.notes.extend(doubts);
        Ok(if is_in_doubt { Err(Skip(offer.notes.join("; "))) } else { Ok(offer) })
    }

    /// Lists the versions that are as stable as the present one, and that each of an image's names has.
    /// Returns `None` if none is of its family.
    fn candidates<'l>(
        &self,
        name: &str,
        current: &Version,
        listing: &'l Listing,
        notes: &mut Vec<String>,
    ) -> Result<Option<Tags<'l>>> {
        let mut tags = spelled(self.pin, listing);
        if !tags.get(name).is_some_and(|tag| listing.unstable.contains(*tag)) {
            tags.retain(|_, tag| !listing.unstable.contains(*tag));
        }
        let Some(choice) = self.choose(current, &tags) else { return Ok(None) };
        notes.extend(choice.out_of_range.iter().map(|tag| format!("{tag} is outside the range")));
        notes.extend(
            choice.other_scheme.iter().map(|tag| format!("{tag} looks like another scheme")),
        );
        for image in &self.pin.also_in {
            let other = self.registries.list(&Catalog::Oci(image.clone()))?;
            let lacking =
                choice.minor.iter().chain(&choice.major).filter(|it| !other.versions.contains(it));
            notes.extend(lacking.map(|tag| format!("{image} has no {tag}")));
            tags.retain(|version, _| other.versions.contains(version));
        }
        Ok(Some(tags))
    }

    fn choose(&self, current: &Version, tags: &Tags) -> Option<Choice> {
        choose(current, tags.keys().map(String::as_str), self.range)
    }

    /// Puts the newest versions that are old enough on offer. Returns why any could not be.
    fn fill(&self, offer: &mut Offer, current: &Version, mut tags: Tags) -> Result<Vec<String>> {
        let mut doubts = Vec::new();
        for is_major in [true, false] {
            for turn in 0.. {
                let choice = self.choose(current, &tags).unwrap_or_default();
                let version = if is_major { choice.major } else { choice.minor };
                let Some((version, tag)) = version.and_then(|it| tags.remove_entry(&it)) else {
                    break;
                };
                if turn == MAX_TOO_YOUNG
                    && matches!(self.catalog, Catalog::Oci(_) | Catalog::Git(_))
                {
                    doubts.push(format!(
                        "the age of {tag} and of earlier versions was not asked for"
                    ));
                    break;
                }
                if let Some(Skip(reason)) = self.why_too_young(tag)? {
                    offer.notes.extend((turn == 0).then_some(reason));
                    continue;
                }
                match self.target(&version, tag)? {
                    Ok(target) if is_major => offer.major = Some(target),
                    Ok(target) => offer.next = Some(target),
                    Err(Skip(reason)) => doubts.push(reason),
                }
                break;
            }
        }
        Ok(doubts)
    }

    fn target(&self, version: &str, tag: &str) -> Result<Result<Target, Skip>> {
        match &self.pin.follows {
            Some(follows) => target::of_followed(self.registries, self.pin, follows, tag),
            None => target::of_version(Some(self.registries), self.pin, self.catalog, version, tag),
        }
    }

    /// Says why a tag is not known to have the minimum age.
    fn why_too_young(&self, tag: &str) -> Result<Option<Skip>> {
        let Some(age) = self.minimum_age else { return Ok(None) };
        Ok(match self.registries.published(self.catalog, tag)? {
            Some(time) if Timestamp::now().duration_since(time) >= age.length => None,
            Some(_) => Some(Skip(format!("{tag} is younger than {}", age.text))),
            None => Some(Skip(format!("the age of {tag} is unknown"))),
        })
    }
}

/// Maps the way that `pin` would write each listed tag to that tag.
pub fn spelled<'a>(pin: &Pin, listing: &'a Listing) -> Tags<'a> {
    listing.versions.iter().filter_map(|tag| Some((pin.spell(tag)?, tag.as_str()))).collect()
}
