//! The one way in: chooses between the built-in renderer and the kustomize program.

use std::sync::{Arc, OnceLock};

use super::inputs::Survey;
use super::load::Repository;
use super::program::{self, Program};
use super::{Build, BuildOptions, Inputs};
use crate::diagnostic::{Diagnostic, Result};
use crate::tree::{Files, RepoPath, Tree};

/// Shares what it has read between builds, which may run on several threads at once.
pub struct Renderer {
    repository: Repository,
    options: BuildOptions,
    program: OnceLock<Option<Program>>,
}

impl Renderer {
    pub fn new(tree: Arc<dyn Tree>, options: BuildOptions) -> Self {
        Self { repository: Repository::new(tree, None), options, program: OnceLock::new() }
    }

    pub fn tree(&self) -> &Arc<dyn Tree> {
        &self.repository.tree
    }

    pub fn build(&self, folder: &RepoPath) -> Result<Build> {
        self.build_with(folder, &Files::new())
    }

    /// `extra` is laid over the tree for this build only.
    pub fn build_with(&self, folder: &RepoPath, extra: &Files) -> Result<Build> {
        let view = self.repository.view_with(extra);
        let survey = Survey::of(view, folder);
        program::permit(&survey, &self.options)?;
        let program =
            self.program.get_or_init(Program::find).as_ref().ok_or_else(Program::missing)?;
        let objects = program.build(view, folder, &survey, &self.options)?;
        Ok(Build { objects, inputs: survey.inputs, unmatched: Vec::new(), fallback: None })
    }

    /// What a build would read. Never fetches, and skips what is broken.
    pub fn inputs(&self, folder: &RepoPath) -> Inputs {
        Survey::of(self.repository.view(), folder).inputs
    }

    /// Warnings that concern no one build.
    pub fn notices(&self) -> Vec<Diagnostic> {
        self.program.get().into_iter().flatten().filter_map(Program::version_warning).collect()
    }
}
