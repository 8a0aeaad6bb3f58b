//! A file that a kustomization names.

use std::sync::{Arc, OnceLock};

use super::View;
use crate::diagnostic::{Result, Source};
use crate::tree::{RepoPath, Tree};
use crate::yaml::{self, Duplicates, Node, Oddity};

/// A file that is parsed at most once.
pub struct File {
    /// Holds no link.
    pub path: RepoPath,
    documents: OnceLock<Result<Documents>>,
}

/// Parsed YAML, and the text that its spans refer to.
#[derive(Clone)]
pub struct Documents {
    pub source: Arc<Source>,
    pub nodes: Arc<[Node]>,
    pub oddity: Option<Oddity>,
}

impl Documents {
    /// Parses as kustomize does, keeping repeated keys.
    pub fn parse(source: Arc<Source>) -> Result<Self> {
        let (nodes, oddity) = yaml::parse_for_kustomize(&source, Duplicates::Keep)?;
        Ok(Self { nodes: nodes.into(), source, oddity })
    }
}

impl File {
    pub(super) fn new(path: RepoPath) -> Arc<Self> {
        Arc::new(Self { path, documents: OnceLock::new() })
    }

    /// Returns the file's YAML, which the first call reads.
    pub fn documents(&self, view: View) -> Result<Documents> {
        self.documents.get_or_init(|| self.read(view)).clone()
    }

    fn read(&self, view: View) -> Result<Documents> {
        Documents::parse(Source::from_bytes(view.name(&self.path), view.bytes(&self.path)?)?)
    }
}
