//! Renders in this process, as kustomize 5.8.1 does. Its quirks are kept on purpose, because Flux
//! and Argo CD apply its output; the comments name them.
//!
//! `accumulate` gathers a kustomization's objects and `steps` runs its generators and transformers.
//! That result is shared by everything that lists the kustomization. `finish` then does what
//! kustomize does once, at the root: name hashes, name references, vars and order.

mod accumulate;
mod edit;
mod fields;
mod finish;
mod generator;
mod matches;
mod objects;
mod patch;
mod plugins;
mod setting;
mod site;
mod steps;
mod stop;
mod transform;

use std::sync::Arc;

use accumulate::Accumulation;
use site::Site;
pub use stop::Cause;
use stop::Outcome;

use super::load::View;
use super::memo::Memo;
use super::remote::Fetcher;
use super::{BuildOptions, Unmatched};
use crate::k8s::Object;
use crate::tree::RepoPath;

/// A remote repository's URL and reference, if any, and a folder in it.
type Address = (Option<(String, String)>, RepoPath);

/// The built-in renderer, with the bases that it has built so far.
pub struct Builtin {
    fetcher: Fetcher,
    unrestricted_loading: bool,
    accumulated: Memo<Address, Outcome<Arc<Accumulation>>>,
}

impl Builtin {
    /// Creates a renderer that has built nothing yet.
    pub fn new(options: &BuildOptions) -> Self {
        Self {
            fetcher: Fetcher::new(options.offline),
            unrestricted_loading: options.unrestricted_loading,
            accumulated: Memo::default(),
        }
    }

    /// Builds the kustomization in `folder`, and tells which of its entries matched nothing.
    pub fn build(&self, view: View, folder: &RepoPath) -> Outcome<(Vec<Object>, Vec<Unmatched>)> {
        let site = Site::root(self, view.find(folder)?);
        let accumulated = accumulate::base(&site)?;
        Ok((finish::finish(&accumulated, site.settings())?, accumulated.matches.unmatched()))
    }
}
