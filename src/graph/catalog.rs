//! Who provides what, indexed.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::facts::{Facts, Product, Target};
use crate::config::Provided;
use crate::k8s::{Kinds, Object, ObjectId};
use crate::model::Unit;

/// An object and the unit that holds it.
#[derive(Clone, Copy)]
pub(super) struct UnitObject<'a> {
    pub unit: usize,
    pub object: &'a Object,
}

/// What provides a target.
#[derive(Clone, Copy)]
pub(super) enum Provider<'a> {
    /// The target is this object.
    Itself(UnitObject<'a>),
    /// This object defines or creates the target.
    Through(UnitObject<'a>),
    /// This unit's `provides` setting lists the target.
    Declared(usize),
}

impl Provider<'_> {
    pub fn unit(self) -> usize {
        match self {
            Self::Itself(found) | Self::Through(found) => found.unit,
            Self::Declared(unit) => unit,
        }
    }
}

/// An entry of `provided` or `provides`.
#[derive(PartialEq, Eq, Hash)]
enum Declaration {
    ApiGroup(String),
    /// `Kind/namespace/name` or `Kind/name`.
    Object(String),
}

impl Declaration {
    fn all(provided: &Provided) -> impl Iterator<Item = Self> {
        let namespaces = provided.namespaces.iter().map(|name| format!("Namespace/{name}"));
        let objects = namespaces.chain(provided.objects.iter().cloned()).map(Self::Object);
        objects.chain(provided.api_groups.iter().cloned().map(Self::ApiGroup))
    }

    fn of(target: &Target) -> Self {
        match target {
            Target::Kind { group, .. } => Self::ApiGroup(group.to_string()),
            Target::Object(id) => Self::Object(id.to_string()),
        }
    }
}

/// An index of the objects, products and declarations of all units.
pub(super) struct Catalog<'a> {
    objects: FxHashMap<ObjectId, UnitObject<'a>>,
    products: FxHashMap<Product, Vec<UnitObject<'a>>>,
    /// The units that declare each entry. The environment's own entries have none.
    declared: FxHashMap<Declaration, Vec<usize>>,
}

impl<'a> Catalog<'a> {
    /// Indexes the units at the positions `here`. `facts` has one entry for each object of each unit.
    pub fn new(
        units: &'a [Unit],
        here: &[usize],
        facts: &[Vec<Facts>],
        kinds: &Kinds,
        outer: &Provided,
    ) -> Self {
        let mut catalog = Self {
            objects: FxHashMap::default(),
            products: FxHashMap::default(),
            declared: Declaration::all(outer).map(|entry| (entry, Vec::new())).collect(),
        };
        catalog.objects.reserve(here.iter().map(|&at| facts[at].len()).sum());
        let ids =
            here.par_iter().map(|&at| units[at].with_expansions().map(|o| kinds.id(o)).collect());
        let ids: Vec<Vec<_>> = ids.collect();
        for (&index, ids) in here.iter().zip(ids) {
            let (unit, facts) = (&units[index], &facts[index]);
            for ((object, facts), id) in unit.with_expansions().zip(facts).zip(ids) {
                let found = UnitObject { unit: index, object };
                catalog.objects.entry(id).or_insert(found);
                for product in &facts.products {
                    catalog.products.entry(product.clone()).or_default().push(found);
                }
            }
            for entry in Declaration::all(&unit.settings.provides) {
                catalog.declared.entry(entry).or_default().push(index);
            }
        }
        catalog
    }

    pub fn object(&self, id: &ObjectId) -> Option<UnitObject<'a>> {
        self.objects.get(id).copied()
    }

    pub fn providers(&self, target: &Target) -> Vec<Provider<'a>> {
        let wider = match target {
            Target::Kind { group, .. } => Some(Product::ApiGroup(group.clone())),
            Target::Object(id) => {
                if let Some(found) = self.object(id) {
                    return vec![Provider::Itself(found)];
                }
                let everywhere =
                    Product::Everywhere { kind: id.kind.clone(), name: id.name.clone() };
                id.group.is_empty().then_some(everywhere)
            }
        };
        let products = std::iter::once(Product::Target(target.clone())).chain(wider);
        let makers = products.filter_map(|product| self.products.get(&product)).flatten();
        let declarers = self.declared.get(&Declaration::of(target)).into_iter().flatten();
        let makers = makers.copied().map(Provider::Through);
        makers.chain(declarers.copied().map(Provider::Declared)).collect()
    }

    pub fn is_declared(&self, target: &Target) -> bool {
        self.declared.contains_key(&Declaration::of(target))
    }
}

/// Whether Kubernetes creates the target by itself.
pub(super) fn is_in_every_cluster(target: &Target) -> bool {
    let Target::Object(id) = target else { return false };
    let name = id.name.as_str();
    match id.kind.as_str() {
        "Namespace" => {
            matches!(name, "default" | "kube-system" | "kube-public" | "kube-node-lease")
        }
        "ServiceAccount" => name == "default",
        "ConfigMap" => name == "kube-root-ca.crt",
        "PriorityClass" => matches!(name, "system-cluster-critical" | "system-node-critical"),
        "ClusterRole" => {
            matches!(name, "cluster-admin" | "admin" | "edit" | "view")
                || name.starts_with("system:")
        }
        "Role" => {
            name == "extension-apiserver-authentication-reader" || name.starts_with("system:")
        }
        _ => false,
    }
}
