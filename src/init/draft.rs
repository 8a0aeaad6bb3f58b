//! The configuration that is being put together, and its commented text.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::config::{EngineKind, Settings};
use crate::diagnostic::{Diagnostic, Result};
use crate::tree::RepoPath;
use crate::workspace::Workspace;
use crate::yaml;

#[derive(Clone)]
pub struct Draft {
    pub home: RepoPath,
    pub repository: Option<String>,
    pub branch: String,
    pub roots: BTreeSet<RepoPath>,
    pub environments: Vec<DraftEnvironment>,
    /// Whether the stacks were built with `--enable-helm`, which `generate` then needs too.
    enables_helm: bool,
}

#[derive(Clone)]
pub struct DraftEnvironment {
    pub name: String,
    pub stack: RepoPath,
    pub engine: EngineKind,
    /// The keys beyond `stack` and `engine`.
    pub settings: Json,
    pub comments: Vec<String>,
    pub is_entry: bool,
    is_left_out: bool,
}

impl DraftEnvironment {
    pub fn new(name: String, stack: RepoPath, engine: EngineKind) -> Self {
        Self {
            name,
            stack,
            engine,
            settings: json!({}),
            comments: Vec::new(),
            is_entry: false,
            is_left_out: false,
        }
    }

    pub fn leave_out(&mut self, reason: &Diagnostic) {
        self.is_left_out = true;
        self.comments = vec![format!("Left out, since it does not build: {reason}")];
    }

    fn text(&self, home: &RepoPath) -> Result<String> {
        let mut settings = json!({"stack": self.stack.relative_to(home), "engine": self.engine});
        if self.is_entry {
            settings = json!({"entry": self.stack.relative_to(home)});
        }
        for (key, value) in self.settings.as_object().into_iter().flatten() {
            settings[key] = value.clone();
        }
        let body = yaml::to_string(&json!({&self.name: settings}))?;
        let start = if self.is_left_out { "  # " } else { "  " };
        let comment = |text: &String| format!("  # {}\n", text.replace(char::is_control, " "));
        let lines = body.lines().map(|line| format!("{start}{line}\n"));
        Ok(self.comments.iter().map(comment).chain(lines).collect())
    }
}

impl Draft {
    pub fn new(workspace: &Workspace, repository: Option<String>, branch: String) -> Self {
        let home = workspace.config.home();
        let (roots, enables_helm) = (BTreeSet::new(), workspace.renderer.options().enable_helm);
        Self { home, repository, branch, roots, environments: Vec::new(), enables_helm }
    }

    pub fn text(&self) -> Result<String> {
        let defaults = Settings::default();
        let mut text = "# `stackbridge schema` describes every key.\nversion: 1\n".to_owned();
        text += &match &self.repository {
            Some(url) => yaml::to_string(&json!({"repository": url}))?,
            None => {
                "# Flux and Argo CD need the repository's URL. Set it here, or add a git remote.\n\
                     # repository: https://github.com/you/platform\n"
                    .to_owned()
            }
        };
        if self.branch != defaults.branch {
            text += &yaml::to_string(&json!({"branch": self.branch}))?;
        }
        let roots: Vec<_> = self.roots.iter().map(|root| root.relative_to(&self.home)).collect();
        if !roots.iter().all(|root| defaults.roots.contains(root)) {
            text += "# The folders that hold the apps.\n";
            text += &yaml::to_string(&json!({"roots": roots}))?;
        }
        if self.enables_helm {
            text += "build:\n  enableHelm: true\n";
        }
        text += "\n# An engine is flux, argo-app-of-apps, argo-applicationset or plain, among others.\n";
        text += "environments:\n";
        for environment in &self.environments {
            text += &environment.text(&self.home)?;
        }
        Ok(text)
    }
}
