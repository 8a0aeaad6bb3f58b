//! The one way in: chooses between the built-in renderer and the kustomize program.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use super::builtin::{Builtin, ErrorKind};
use super::inputs::InputScan;
use super::load::Repository;
use super::program::{self, Program};
use super::{Build, BuildOptions, Inputs, RendererChoice};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::tree::{Files, RepoPath, Tree};

/// Builds kustomizations. It shares what it has read between builds, which may run on several
/// threads at once.
pub struct Renderer {
    repository: Repository,
    options: BuildOptions,
    builtin: Builtin,
    program: OnceLock<Option<Program>>,
}

impl Renderer {
    /// Creates a renderer for the files of `tree`.
    pub fn new(tree: Arc<dyn Tree>, options: BuildOptions) -> Self {
        Self {
            repository: Repository::new(tree, None),
            builtin: Builtin::new(&options),
            options,
            program: OnceLock::new(),
        }
    }

    /// Returns the tree that it reads.
    pub fn tree(&self) -> &Arc<dyn Tree> {
        &self.repository.tree
    }

    /// Returns what it was created with.
    pub fn options(&self) -> &BuildOptions {
        &self.options
    }

    /// Creates a renderer for the same files, with other options.
    pub fn with_options(&self, options: BuildOptions) -> Self {
        Self::new(Arc::clone(self.tree()), options)
    }

    /// Builds the kustomization in `folder`.
    pub fn build(&self, folder: &RepoPath) -> Result<Build> {
        self.build_with(folder, &Files::new())
    }

    /// Like [`Self::build`], with `extra` laid over the tree for this build only.
    pub fn build_with(&self, folder: &RepoPath, extra: &Files) -> Result<Build> {
        let view = self.repository.view_with(extra);
        let reason = match self.options.renderer {
            RendererChoice::Kustomize => None,
            choice => match self.builtin.build(view, folder) {
                Ok((objects, unmatched)) => {
                    return Ok(Build { objects, unmatched, fallback: None });
                }
                Err(failure) if failure.kind == ErrorKind::NoChart => {
                    return self.without_chart(folder, extra, failure.diagnostic);
                }
                Err(failure)
                    if failure.kind == ErrorKind::Invalid || choice == RendererChoice::Builtin =>
                {
                    return Err(failure.diagnostic);
                }
                Err(failure) => Some(failure),
            },
        };
        let scan = InputScan::of(view, folder);
        program::permit(&scan, &self.options)?;
        let built = match self.program() {
            Some(program) => program.build(view, folder, &scan, &self.options),
            None => Err(Program::missing(reason.as_ref().map(|failure| &failure.diagnostic))),
        };
        let objects = built.map_err(|error| match &reason {
            // No kustomize at hand knows the key either, so it is most likely a typo.
            Some(failure) if failure.kind == ErrorKind::UnknownKey => {
                failure.diagnostic.clone().note(&error.message)
            }
            _ => error,
        })?;
        let fallback = reason.map(|failure| failure.diagnostic.to_string());
        Ok(Build { objects, unmatched: Vec::new(), fallback })
    }

    fn program(&self) -> Option<&Program> {
        self.program.get_or_init(Program::find).as_ref()
    }

    /// Ends a build that lacks a chart. The program lets helm pull it, and helm has ways that we lack,
    /// such as plain HTTP.
    fn without_chart(&self, folder: &RepoPath, extra: &Files, cause: Diagnostic) -> Result<Build> {
        if self.options.may_lack_charts {
            return Err(cause);
        }
        let view = self.repository.view_with(extra);
        let scan = InputScan::of(view, folder);
        if self.options.renderer == RendererChoice::Auto
            && scan.chart_download.is_some()
            && program::permit(&scan, &self.options).is_ok()
            && let Some(program) = self.program()
            && let Ok(objects) = program.build(view, folder, &scan, &self.options)
        {
            return Ok(Build { objects, unmatched: Vec::new(), fallback: Some(cause.to_string()) });
        }
        Err(cause.with_severity(Severity::Error))
    }

    /// Returns what a build would read. Never fetches, and skips what is broken.
    pub fn inputs(&self, folder: &RepoPath) -> Inputs {
        self.inputs_with(folder, &Files::new())
    }

    /// Like [`Self::inputs`], with `extra` laid over the tree.
    pub fn inputs_with(&self, folder: &RepoPath, extra: &Files) -> Inputs {
        InputScan::of(self.repository.view_with(extra), folder).inputs
    }

    /// Returns the first thing that [`Self::inputs`] had to skip.
    pub fn incomplete(&self, folder: &RepoPath) -> Option<Diagnostic> {
        InputScan::of(self.repository.view(), folder).fault
    }

    /// Returns what a build would read apart from what the kustomizations in `others` read.
    pub fn inputs_besides(&self, folder: &RepoPath, others: &BTreeSet<RepoPath>) -> Inputs {
        let mut inputs = InputScan::besides(self.repository.view(), folder, others.clone()).inputs;
        inputs.folders.retain(|folder| !others.contains(folder));
        inputs
    }

    /// Returns the warnings that concern no one build.
    pub fn notices(&self) -> Vec<Diagnostic> {
        self.program.get().into_iter().flatten().filter_map(Program::version_warning).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::EditedTree;

    const POD: &str =
        "# A pod\n---\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{image: web}]}";

    fn renderer(files: &[(&str, &str)]) -> Renderer {
        let options = BuildOptions { renderer: RendererChoice::Builtin, ..BuildOptions::default() };
        Renderer::new(Arc::new(EditedTree::of(files)), options)
    }

    fn path(text: &str) -> RepoPath {
        RepoPath::new(text).unwrap()
    }

    #[test]
    fn an_object_knows_where_it_was_first_written() {
        let renderer = renderer(&[
            ("base/kustomization.yaml", "resources: [pod.yaml]\nconfigMapGenerator:\n- name: a"),
            ("base/pod.yaml", POD),
            ("dev/kustomization.yaml", "resources: [../base]\nnamePrefix: dev-"),
        ]);
        let objects = renderer.build(&path("dev")).unwrap().objects;
        let origins: Vec<_> = objects.into_iter().map(|o| o.origin.unwrap().to_string()).collect();
        assert_eq!(origins, ["base/kustomization.yaml:3", "base/pod.yaml:3"]);
    }

    #[test]
    fn only_what_matched_nowhere_is_unmatched() {
        let part = "kind: Component
images:
- {name: web, newName: renamed}
- {name: renamed, newTag: a}
- {name: db, newTag: a}
patches:
- target: {kind: Pod, name: wbe}
  patch: '{kind: Pod, metadata: {name: any}}'";
        let renderer = renderer(&[
            ("part/kustomization.yaml", part),
            ("a/kustomization.yaml", "resources: [pod.yaml]\ncomponents: [../part]"),
            ("a/pod.yaml", POD),
            ("b/kustomization.yaml", "components: [../part]"),
            ("all/kustomization.yaml", "resources: [../a, ../b]"),
        ]);
        let unmatched = renderer.build(&path("all")).unwrap().unmatched;
        let found =
            unmatched.iter().map(|u| format!("{:?} {} at {}", u.what, u.description, u.location));
        assert_eq!(
            found.collect::<Vec<_>>(),
            [
                "Patch kind: Pod, name: wbe at part/kustomization.yaml:7",
                "Image db at part/kustomization.yaml:5"
            ]
        );
    }

    #[test]
    fn extra_files_reach_their_own_build_and_no_other() {
        let renderer = renderer(&[
            ("base/kustomization.yaml", "resources: [pod.yaml]"),
            ("base/pod.yaml", POD),
            ("dev/kustomization.yaml", "resources: [../base]"),
        ]);
        let extra = Files::from([(path("base/pod.yaml"), POD.replace("web", "new").into_bytes())]);
        for (files, name) in [(&Files::new(), "web"), (&extra, "new"), (&Files::new(), "web")] {
            assert_eq!(renderer.build_with(&path("dev"), files).unwrap().objects[0].name(), name);
        }
    }
}
