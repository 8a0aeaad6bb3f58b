//! What a build is asked for, and what it gives.

use std::sync::Arc;

use crate::diagnostic::Location;
use crate::helm::{Capabilities, Charts};
use crate::k8s::Object;

/// Which renderer builds a kustomization.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum RendererChoice {
    /// The built-in renderer, and the kustomize program for what that does not know
    #[default]
    Auto,
    /// Only the built-in renderer
    Builtin,
    /// Only the kustomize program
    Kustomize,
}

/// The options that all builds of a renderer share.
#[derive(Clone, Default)]
pub struct BuildOptions {
    pub renderer: RendererChoice,
    pub offline: bool,
    pub enable_helm: bool,
    /// kustomize's `LoadRestrictionsNone`. Files outside the repository stay out of reach.
    pub unrestricted_loading: bool,
    pub enable_plugins: bool,
    pub charts: Arc<Charts>,
    /// What `helmCharts` are told of the cluster, unless they say so themselves.
    pub capabilities: Capabilities,
    /// Whether a chart that cannot be had gives [`crate::helm::unknown`], and no error.
    pub may_lack_charts: bool,
}

/// The result of building a kustomization.
#[derive(Debug)]
pub struct Build {
    pub objects: Vec<Object>,
    /// Empty when the kustomize program rendered: it does not tell.
    pub unmatched: Vec<Unmatched>,
    /// Why the kustomize program was used under [`RendererChoice::Auto`].
    pub fallback: Option<String>,
}

/// A patch or an image override, in a local file, that changed nothing because it matched nothing.
#[derive(Clone, Debug)]
pub struct Unmatched {
    pub what: UnmatchedKind,
    /// The patch's target, or the image's name.
    pub description: String,
    pub location: Location,
}

/// What kind of entry matched nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnmatchedKind {
    Patch,
    Image,
}
