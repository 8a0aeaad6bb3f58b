//! Renders in this process, as kustomize 5.8.1 does. Its quirks are kept on purpose, because Flux
//! and Argo CD apply its output; the comments name them.
//!
//! `accumulate` gathers a kustomization's objects and `steps` runs its generators and transformers.
//! That result is shared by everything that lists the kustomization. `finish` then does what
//! kustomize does once, at the root: name hashes, name references, vars and order.

mod accumulate;
mod census;
mod charts;
mod edit;
mod error;
mod fields;
mod finish;
mod generator;
mod loader;
mod matches;
mod objects;
mod patch;
mod plugins;
mod setting;
mod steps;
mod transform;

use std::sync::Arc;

use accumulate::ResAccumulator;
pub use error::ErrorKind;
use error::Result;
use loader::Loader;

use super::load::View;
use super::remote::Fetcher;
use super::{BuildOptions, Unmatched};
use crate::k8s::Object;
use crate::memo::Memo;
use crate::tree::RepoPath;

/// A remote repository's URL and reference, if any, a folder in it, and the namespace that its
/// charts inherit.
type Address = (Option<(String, String)>, RepoPath, String);

/// The built-in renderer, with the bases that it has built so far.
pub struct Builtin {
    fetcher: Fetcher,
    options: BuildOptions,
    accumulated: Memo<Address, Result<Arc<ResAccumulator>>>,
}

impl Builtin {
    /// Creates a renderer that has built nothing yet.
    pub fn new(options: &BuildOptions) -> Self {
        Self {
            fetcher: Fetcher::new(options.offline),
            options: options.clone(),
            accumulated: Memo::default(),
        }
    }

    /// Builds the kustomization in `folder`, and tells which of its entries matched nothing.
    pub fn build(&self, view: View, folder: &RepoPath) -> Result<(Vec<Object>, Vec<Unmatched>)> {
        let loader = Loader::root(self, view.find(folder)?);
        census::count(&loader)?;
        let accumulated = accumulate::base(&loader)?;
        Ok((finish::finish(&accumulated, loader.settings())?, accumulated.matches.unmatched()))
    }
}
