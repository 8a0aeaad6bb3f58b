//! Joins needs to providers, and applies the configuration.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::admission::Webhooks;
use super::catalog::{Catalog, Provider, UnitObject, is_in_every_cluster};
use super::edge::{Edge, Evidence, Status, Strength, of_chart};
use super::facts::{Facts, Need, Target};
use super::{Premises, is_subscription};
use crate::k8s::{Kinds, Object, ObjectId};
use crate::model::Unit;

/// Something that objects need and no unit provides.
#[derive(Clone, Debug)]
pub struct Outside {
    pub target: Target,
    /// Whether the environment's `provided` lists it.
    pub declared: bool,
    /// In the stack's order.
    pub users: Vec<User>,
}

impl Outside {
    /// Returns the strength of the strongest need.
    pub fn strength(&self) -> Strength {
        self.users.iter().map(|user| user.evidence.strength).fold(Strength::Optional, Ord::min)
    }

    /// Returns the units that need it, each once.
    pub fn units(&self) -> Vec<usize> {
        let mut units: Vec<usize> = self.users.iter().map(|user| user.unit).collect();
        units.dedup();
        units
    }
}

/// An object that needs something from outside, and its unit.
#[derive(Clone, Debug)]
pub struct User {
    pub unit: usize,
    pub evidence: Evidence,
}

/// What one unit's objects need: from which unit, or from outside.
#[derive(Default)]
struct Links {
    inside: BTreeMap<usize, Vec<Evidence>>,
    outside: Vec<(Target, Evidence)>,
}

struct Context<'a> {
    units: &'a [Unit],
    kinds: &'a Kinds,
    /// By cluster, as the webhooks are.
    catalogs: &'a BTreeMap<&'a str, Catalog<'a>>,
    webhooks: BTreeMap<&'a str, Webhooks<'a>>,
    by_name: FxHashMap<&'a str, usize>,
    has_waves: bool,
}

/// Finds the edges between the units, and what they need from outside.
pub(super) fn edges(
    units: &[Unit],
    kinds: &Kinds,
    premises: &Premises,
) -> (Vec<Edge>, Vec<Outside>) {
    let facts_of = |object| {
        let mut facts = Facts::of(object, kinds);
        if !premises.reads_subscriptions && is_subscription(object) {
            facts.products.clear();
        }
        facts
    };
    let facts: Vec<Vec<Facts>> =
        units.par_iter().map(|unit| unit.with_expansions().map(facts_of).collect()).collect();
    // An object can only need what is on its own cluster.
    let mut clusters: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (at, unit) in units.iter().enumerate() {
        clusters.entry(unit.cluster()).or_default().push(at);
    }
    let catalogs: BTreeMap<_, _> = clusters
        .iter()
        .map(|(name, here)| (*name, Catalog::new(units, here, &facts, kinds, &premises.provided)))
        .collect();
    let webhooks = clusters.iter().zip(catalogs.values());
    let webhooks =
        webhooks.map(|((name, here), its)| (*name, Webhooks::new(units, here, kinds, its)));
    let context = Context {
        units,
        kinds,
        catalogs: &catalogs,
        webhooks: webhooks.collect(),
        by_name: units.iter().enumerate().map(|(at, unit)| (unit.name.as_str(), at)).collect(),
        has_waves: units.iter().any(|unit| unit.settings.wave.is_some()),
    };
    let links: Vec<Links> =
        facts.into_par_iter().enumerate().map(|(unit, facts)| context.links(unit, facts)).collect();

    let mut edges = Vec::new();
    let mut outside: BTreeMap<(&str, Target), Vec<User>> = BTreeMap::new();
    for (unit, links) in links.into_iter().enumerate() {
        let inside = links.inside.into_iter();
        edges.extend(inside.filter_map(|(other, evidence)| context.edge(unit, other, evidence)));
        for (target, evidence) in links.outside {
            outside
                .entry((units[unit].cluster(), target))
                .or_default()
                .push(User { unit, evidence });
        }
    }
    let outside = outside.into_iter().map(|((cluster, target), users)| Outside {
        declared: catalogs.get(cluster).is_some_and(|catalog| catalog.is_declared(&target)),
        target,
        users,
    });
    (edges, outside.collect())
}

impl Context<'_> {
    fn links(&self, index: usize, facts: Vec<Facts>) -> Links {
        let unit = &self.units[index];
        let mut links = Links::default();
        for name in &unit.settings.depends_on {
            // Settings are shared between environments, which need not hold the same units.
            if let Some(&other) = self.by_name.get(name.as_str()).filter(|&&other| other != index) {
                links.inside.entry(other).or_default().push(Evidence {
                    rule: "depends-on",
                    strength: Strength::Required,
                    object: None,
                    provider: None,
                    reason: format!("the `dependsOn` of {} lists {name}", unit.name),
                    location: None,
                });
            }
        }
        for other in self.previous_wave(unit) {
            links.inside.entry(other).or_default().push(Evidence {
                rule: "sync-wave",
                strength: Strength::Preferred,
                object: None,
                provider: None,
                reason: format!(
                    "{} has a higher `wave` than {}",
                    unit.name, self.units[other].name
                ),
                location: None,
            });
        }
        let webhooks = self.webhooks.get(unit.cluster());
        for (object, facts) in unit.with_expansions().zip(facts) {
            let subject = UnitObject { unit: index, object };
            facts.needs.into_iter().for_each(|need| self.link(subject, need, &mut links));
            for (other, evidence) in webhooks.iter().flat_map(|all| all.intercepting(subject)) {
                links.inside.entry(other).or_default().push(evidence);
            }
        }
        links
    }

    /// Finds the units of the same parent and set that have the highest `wave` below this one's.
    fn previous_wave(&self, unit: &Unit) -> Vec<usize> {
        if !self.has_waves {
            return Vec::new();
        }
        let (own, wave) = (&unit.settings, |unit: &Unit| unit.settings.wave.unwrap_or_default());
        let mut earlier: Vec<usize> = (0..self.units.len()).collect();
        earlier.retain(|&at| {
            let other = &self.units[at].settings;
            wave(&self.units[at]) < wave(unit)
                && (&other.parent, &other.application_set) == (&own.parent, &own.application_set)
        });
        let latest = earlier.iter().map(|&at| wave(&self.units[at])).max();
        earlier.retain(|&at| Some(wave(&self.units[at])) == latest);
        earlier
    }

    fn link(&self, subject: UnitObject, need: Need, links: &mut Links) {
        let catalog = self.catalogs.get(self.units[subject.unit].cluster());
        let providers = catalog.map(|catalog| catalog.providers(&need.target)).unwrap_or_default();
        if providers.iter().any(|provider| provider.unit() == subject.unit) {
            return;
        }
        for &provider in &providers {
            let (id, suffix) = match provider {
                Provider::Itself(other) => {
                    (Some(self.kinds.id(other.object)), of_chart(other.object))
                }
                Provider::Through(other) => {
                    let id = self.kinds.id(other.object);
                    let suffix = format!(", from {id}{}", of_chart(other.object));
                    (Some(id), suffix)
                }
                Provider::Declared(other) => {
                    (None, format!(", from the `provides` of {}", self.units[other].name))
                }
            };
            let evidence = self.evidence(subject.object, &need, id, &suffix);
            links.inside.entry(provider.unit()).or_default().push(evidence);
        }
        if providers.is_empty() && !is_in_every_cluster(&need.target) {
            let evidence = self.evidence(subject.object, &need, None, "");
            links.outside.push((need.target, evidence));
        }
    }

    fn evidence(
        &self,
        object: &Object,
        need: &Need,
        provider: Option<ObjectId>,
        suffix: &str,
    ) -> Evidence {
        let id = self.kinds.id(object);
        Evidence {
            rule: need.rule,
            strength: need.strength,
            reason: format!("{id}{} {} {}{suffix}", of_chart(object), need.verb, need.target),
            object: Some(id),
            provider,
            location: object.origin.clone(),
        }
    }

    fn edge(&self, unit: usize, dependency: usize, mut evidence: Vec<Evidence>) -> Option<Edge> {
        let settings = &self.units[unit].settings;
        let name = &self.units[dependency].name;
        let ignored =
            settings.ignore_dependencies.contains(name) && !settings.depends_on.contains(name);
        evidence.sort_by_key(|evidence| evidence.strength);
        let mut evidence = evidence.into_iter();
        Some(Edge {
            unit,
            dependency,
            status: if ignored { Status::Ignored } else { Status::Kept },
            cause: evidence.next()?,
            further: evidence.collect(),
        })
    }
}
