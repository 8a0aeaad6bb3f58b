//! A small model of Flux and of Argo CD, which shares no code with stackbridge. It knows the
//! generated objects and which claims each folder holds, and tries every order of syncing.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Whether each claim has the marks that keep it, by its name.
pub type Claims = BTreeMap<String, bool>;

/// What the controllers read from one commit.
pub struct Commit {
    pub specs: BTreeMap<String, Spec>,
    /// By path. Each also holds a ConfigMap, so no build is empty.
    pub folders: BTreeMap<String, Claims>,
}

/// A Kustomization or an Application.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spec {
    path: String,
    syncs: bool,
    prunes: bool,
    cascades: bool,
    /// The claims that its patches mark. `None` stands for all.
    marks: Vec<Option<String>>,
}

impl Spec {
    pub fn read(object: &Value) -> Self {
        let spec = &object["spec"];
        if object["kind"] == "Kustomization" {
            let (syncs, prunes) = (spec["suspend"] != true, spec["prune"] == true);
            let deletes = spec["deletionPolicy"].as_str().map_or(prunes, |word| word != "Orphan");
            let path = spec["path"].as_str().unwrap().trim_start_matches("./").to_owned();
            return Self { path, syncs, prunes, cascades: syncs && deletes, marks: marks(spec) };
        }
        let automated = &spec["syncPolicy"]["automated"];
        Self {
            path: spec["source"]["path"].as_str().unwrap().to_owned(),
            syncs: automated.is_object(),
            prunes: automated["prune"] == true,
            cascades: object["metadata"]["finalizers"].is_array(),
            marks: marks(&spec["source"]["kustomize"]),
        }
    }
}

fn marks(holder: &Value) -> Vec<Option<String>> {
    let patches = holder["patches"].as_array().into_iter().flatten();
    patches.map(|patch| patch["target"]["name"].as_str().map(str::to_owned)).collect()
}

/// One state that a cluster may be in.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cluster {
    specs: BTreeMap<String, Spec>,
    /// Flux's list of what each Kustomization last applied.
    inventories: BTreeMap<String, BTreeSet<String>>,
    /// Each claim's last applier, and whether it is marked.
    claims: BTreeMap<String, (String, bool)>,
}

/// Every state that a cluster may have come to rest in.
pub struct Model {
    /// Argo CD has no inventory, and goes by the tracking id alone.
    has_inventory: bool,
    states: BTreeSet<Cluster>,
}

impl Model {
    pub fn new(engine: &str) -> Self {
        Self { has_inventory: engine == "flux", states: [Cluster::default()].into() }
    }

    /// Lets the root and the units see the commit in every order. Returns each claim that any order
    /// deletes.
    pub fn push(&mut self, commit: &Commit) -> BTreeSet<String> {
        let mut deleted = BTreeSet::new();
        let mut ahead = Vec::from_iter(std::mem::take(&mut self.states));
        let mut seen = BTreeSet::new();
        while let Some(state) = ahead.pop() {
            if !seen.insert(state.clone()) {
                continue;
            }
            let mut nexts = vec![self.sync_root(&state, commit)];
            nexts.extend(state.specs.keys().map(|name| self.sync_unit(&state, name, commit)));
            nexts.retain(|next| *next != state);
            for next in &nexts {
                deleted
                    .extend(state.claims.keys().filter(|c| !next.claims.contains_key(*c)).cloned());
            }
            if nexts.is_empty() {
                self.states.insert(state);
            }
            ahead.append(&mut nexts);
        }
        assert!(!self.states.is_empty(), "two units fight over a claim for ever");
        deleted
    }

    fn sync_root(&self, state: &Cluster, commit: &Commit) -> Cluster {
        let mut next = Cluster { specs: commit.specs.clone(), ..state.clone() };
        for (name, spec) in state.specs.iter().filter(|(name, _)| !commit.specs.contains_key(*name))
        {
            if spec.cascades {
                self.delete(&mut next, name, &Claims::new());
            }
            next.inventories.remove(name);
        }
        next
    }

    /// A unit whose path is gone stalls.
    fn sync_unit(&self, state: &Cluster, name: &str, commit: &Commit) -> Cluster {
        let (mut next, spec) = (state.clone(), &state.specs[name]);
        let Some(built) = commit.folders.get(&spec.path).filter(|_| spec.syncs) else {
            return next;
        };
        for (claim, is_marked) in built {
            let is_patched = spec.marks.iter().any(|only| only.as_ref().is_none_or(|c| c == claim));
            next.claims.insert(claim.clone(), (name.to_owned(), *is_marked || is_patched));
        }
        if spec.prunes {
            self.delete(&mut next, name, built);
        }
        if self.has_inventory {
            next.inventories.insert(name.to_owned(), built.keys().cloned().collect());
        }
        next
    }

    /// Deletes the unit's unmarked claims, but for those that it still builds.
    fn delete(&self, state: &mut Cluster, unit: &str, built: &Claims) {
        let inventory = state.inventories.get(unit);
        state.claims.retain(|claim, (owner, is_marked)| {
            let is_listed = !self.has_inventory || inventory.is_some_and(|all| all.contains(claim));
            !is_listed || owner != unit || *is_marked || built.contains_key(claim)
        });
    }
}
