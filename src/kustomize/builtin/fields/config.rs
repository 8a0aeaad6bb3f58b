//! The field specs in force: kustomize's own, and those that `configurations` add.

use std::sync::{Arc, LazyLock};

use super::{FieldSpec, defaults, merge};
use crate::kustomize::builtin::error::Result;
use crate::kustomize::builtin::loader::Loader;
use crate::kustomize::builtin::objects::{FIRST_KINDS, Gvk, LAST_KINDS, rank};
use crate::kustomize::builtin::setting::{CheckedFile, Setting, Strictness};
use crate::kustomize::shape::CONFIGURATION;
use crate::yaml::Duplicates;

/// The transformer that a list of field specs is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Prefix,
    Suffix,
    Namespace,
    CommonLabels,
    Labels,
    TemplateLabels,
    Annotations,
    Vars,
    Images,
    Replicas,
}

const KEYS: [(&str, Purpose); 10] = [
    ("namePrefix", Purpose::Prefix),
    ("nameSuffix", Purpose::Suffix),
    ("namespace", Purpose::Namespace),
    ("commonLabels", Purpose::CommonLabels),
    ("labels", Purpose::Labels),
    ("templateLabels", Purpose::TemplateLabels),
    ("commonAnnotations", Purpose::Annotations),
    ("varReference", Purpose::Vars),
    ("images", Purpose::Images),
    ("replicas", Purpose::Replicas),
];

/// What a list of field specs is used for.
#[derive(Clone, PartialEq, Eq)]
pub enum SpecUse {
    By(Purpose),
    /// The fields hold the name of an object of this type.
    Naming(Gvk),
}

/// The field specs of every transformer and name reference. Lists are shared, so that merging the
/// defaults into themselves, as every base does, is free.
#[derive(Clone, Default)]
pub struct TransformerConfig(Arc<Vec<(SpecUse, Arc<Vec<FieldSpec>>)>>);

static DEFAULT: LazyLock<TransformerConfig> =
    LazyLock::new(|| TransformerConfig::of(defaults::all()));

impl TransformerConfig {
    /// Creates a configuration from these lists, in kustomize's order.
    pub fn of(lists: Vec<(SpecUse, Vec<FieldSpec>)>) -> Self {
        let lists = lists.into_iter().map(|(used, specs)| {
            let specs = sorted(&used, specs);
            (used, specs)
        });
        let mut config = Self(Arc::new(lists.collect()));
        config.sort();
        config
    }

    /// Loads the defaults, and the files in a kustomization's `configurations`.
    pub fn load(loader: &Loader, paths: Setting) -> Result<Self> {
        let mut added = Self::default();
        for path in paths.items() {
            let (node, source) = loader.first_document(path, Duplicates::Reject)?;
            let file =
                CheckedFile::new(node, source, "configuration", CONFIGURATION, Strictness::Strict)?;
            let file = file.setting();
            let lists = KEYS
                .iter()
                .map(|(key, purpose)| (SpecUse::By(*purpose), FieldSpec::list(file.get(key))));
            let references = file.list("nameReference").map(|named| {
                (SpecUse::Naming(Gvk::of(named)), FieldSpec::list(named.get("fieldSpecs")))
            });
            path.blame(added.merge(&Self::of(lists.chain(references).collect())))?;
        }
        let mut config = DEFAULT.clone();
        config.merge(&added)?;
        Ok(config)
    }

    /// Returns the field specs of one transformer.
    pub fn get(&self, purpose: Purpose) -> &[FieldSpec] {
        self.0
            .iter()
            .find(|(used, _)| *used == SpecUse::By(purpose))
            .map_or(&[], |(_, specs)| specs)
    }

    /// Returns each type that can be named, with the fields that name it.
    pub fn references(&self) -> impl Iterator<Item = (&Gvk, &[FieldSpec])> {
        self.0.iter().filter_map(|(used, specs)| match used {
            SpecUse::Naming(gvk) => Some((gvk, specs.as_slice())),
            SpecUse::By(_) => None,
        })
    }

    /// Adds the specs of `other` that are not here yet.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if Arc::ptr_eq(&other.0, &DEFAULT.0)
            && (self.0.is_empty() || Arc::ptr_eq(&self.0, &other.0))
        {
            *self = other.clone();
            return Ok(());
        }
        let known = self.0.len();
        for (used, more) in other.0.iter().filter(|(_, more)| !more.is_empty()) {
            let at = self.0.iter().position(|(ours, _)| ours == used);
            let ours = at.and_then(|at| self.0.get(at)).map(|(_, specs)| specs);
            let is_default_list = DEFAULT.0.iter().any(|(_, specs)| Arc::ptr_eq(specs, more));
            let merged = match ours {
                Some(ours) if is_default_list && Arc::ptr_eq(ours, more) => continue,
                None if is_default_list || matches!(used, SpecUse::Naming(_)) => more.clone(),
                _ => {
                    let mut specs = ours.map(|ours| ours.to_vec()).unwrap_or_default();
                    merge(&mut specs, more)?;
                    if ours.is_some_and(|ours| ours.len() == specs.len()) {
                        continue;
                    }
                    sorted(used, specs)
                }
            };
            let lists = Arc::make_mut(&mut self.0);
            match at.and_then(|at| lists.get_mut(at)) {
                Some((_, specs)) => *specs = merged,
                None => lists.push((used.clone(), merged)),
            }
        }
        if self.0.len() > known {
            self.sort();
        }
        Ok(())
    }

    fn sort(&mut self) {
        Arc::make_mut(&mut self.0).sort_by_cached_key(|(used, _)| match used {
            SpecUse::By(_) => None,
            SpecUse::Naming(gvk) => Some(order(gvk)),
        });
    }
}

/// Sorts a transformer's specs by type. Those of a name reference keep their order.
fn sorted(used: &SpecUse, mut specs: Vec<FieldSpec>) -> Arc<Vec<FieldSpec>> {
    if matches!(used, SpecUse::By(_)) {
        specs.sort_by_cached_key(|spec| order(&spec.gvk));
    }
    Arc::new(specs)
}

/// Returns a type's sort key, which decides which of two overlapping specs hides the other.
fn order(gvk: &Gvk) -> impl Ord + use<> {
    (rank(&gvk.kind, FIRST_KINDS, LAST_KINDS), gvk.sort_text())
}
