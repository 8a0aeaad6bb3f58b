//! What one object needs and provides, whatever else the stack holds.

use std::fmt;

use compact_str::CompactString;

use super::edge::Strength;
use super::{admission, rules};
use crate::k8s::{Kinds, Object, ObjectId};

/// Something that an object can need.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    Kind { group: CompactString, kind: CompactString },
    Object(ObjectId),
}

/// Something that one object needs, and the rule that says so.
#[derive(Debug, PartialEq)]
pub(super) struct Need {
    pub target: Target,
    pub rule: &'static str,
    /// Goes between the object and the target in a sentence: "runs as".
    pub verb: &'static str,
    pub strength: Strength,
}

/// What exists once an object is ready, besides the object itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Product {
    Target(Target),
    /// Every kind of the group.
    ApiGroup(CompactString),
    /// An object of the core group that a controller copies into any namespace.
    Everywhere {
        kind: CompactString,
        name: CompactString,
    },
}

/// What one object needs and provides.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Facts {
    pub needs: Vec<Need>,
    pub products: Vec<Product>,
}

impl Facts {
    /// Runs every rule on the object.
    pub fn of(object: &Object, kinds: &Kinds) -> Self {
        let mut facts = Self::default();
        let namespace = kinds.namespace(object);
        for rule in rules::ALL {
            let (facts, ceiling) = (&mut facts, Strength::Required);
            (rule.describe)(object, &mut Recorder { facts, rule: rule.id, ceiling, namespace });
        }
        facts
    }
}

/// What a rule writes its findings to.
pub(super) struct Recorder<'a> {
    facts: &'a mut Facts,
    rule: &'static str,
    ceiling: Strength,
    /// The object's own. Empty for a cluster-scoped kind.
    pub namespace: &'a str,
}

impl Recorder<'_> {
    /// Names an object of the core group in the same namespace. Returns `None` without a name.
    pub fn beside(&self, kind: &str, name: Option<&str>) -> Option<Target> {
        Target::object("", kind, self.namespace, name)
    }

    /// Keeps the rule's further needs from being stronger than this.
    pub fn at_most(&mut self, ceiling: Strength) {
        self.ceiling = ceiling;
    }

    /// Records a need. Of two for one target, the stronger counts.
    pub fn need(&mut self, strength: Strength, verb: &'static str, target: Option<Target>) {
        let Some(target) = target else { return };
        let strength = strength.max(self.ceiling);
        match self.facts.needs.iter_mut().find(|need| need.target == target) {
            Some(need) => need.strength = need.strength.min(strength),
            None => self.facts.needs.push(Need { target, rule: self.rule, verb, strength }),
        }
    }

    /// Records that the object brings `target` into being.
    pub fn creates(&mut self, target: Option<Target>) {
        self.facts.products.extend(target.map(Product::Target));
    }

    /// Records a product that may stand for many targets.
    pub fn provides(&mut self, product: Product) {
        self.facts.products.push(product);
    }
}

impl Target {
    /// Names an object. Returns `None` without a name, which is how manifests say "none" or "the
    /// default".
    pub(super) fn object(
        group: &str,
        kind: &str,
        namespace: &str,
        name: Option<&str>,
    ) -> Option<Self> {
        let name = name.filter(|name| !name.is_empty())?;
        Some(Self::Object(ObjectId::new(group, kind, namespace, name)))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Kind { group, kind } => write!(f, "{kind}.{group}"),
            Self::Object(id) => id.fmt(f),
        }
    }
}

/// Whether replacing one object by the other may change the edges of any stack.
pub fn may_change_edges(before: &Object, after: &Object) -> bool {
    let kinds = Kinds::default();
    before.id() != after.id()
        || Facts::of(before, &kinds) != Facts::of(after, &kinds)
        || admission::inputs(before) != admission::inputs(after)
}
