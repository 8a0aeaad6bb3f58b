//! Files that a build reads and that Flux leaves out of its copy of the repository.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::checks::source_spec;
use crate::diagnostic::{Diagnostic, Location};
use crate::engine::rule::Subject;
use crate::model::{Finding, Unit};
use crate::tree::{RepoPath, Tree};
use crate::yaml::Node;

const ALWAYS: &str = ".git/ .gitignore .gitmodules .gitattributes";
/// Any pattern of the user's switches all of these off.
const BY_DEFAULT: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ \
    .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml \
    codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml";

static ALWAYS_IGNORED: LazyLock<Gitignore> = LazyLock::new(|| matcher(ALWAYS.split_whitespace()));
static IGNORED_BY_DEFAULT: LazyLock<Gitignore> =
    LazyLock::new(|| matcher(ALWAYS.split_whitespace().chain(BY_DEFAULT.split_whitespace())));

/// Finds the symbolic links, which Flux always drops (pkg artifact/storage/archive.go).
pub fn symlinks(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let is_read = subject.is_built_by_engine(unit);
    let links = unit.inputs.links.iter().filter(|_| is_read).map(|path| {
        Diagnostic::error(format!("`{path}` is reached through a symbolic link, which Flux drops"))
            .fix("name the link's target instead, or set `source: rendered` for the environment")
    });
    links.collect()
}

/// Finds the files that Flux needs and an ignore pattern matches: the generated ones, and those that a
/// unit reads.
pub fn excluded_files(subject: &Subject) -> Vec<Finding> {
    let (mut findings, mut by_source) = (Vec::new(), BTreeMap::new());
    let (environment, context) = (subject.environment, &subject.context);
    for unit in subject.units {
        let ignore = by_source.entry(&unit.deployer.source.object).or_insert_with(|| {
            let spec = source_spec(subject, unit).unwrap_or(Node::NULL);
            SourceIgnore::new(subject.tree, spec["ignore"].text().unwrap_or_default())
        });
        let mut generated = Vec::new();
        if unit.wiring.is_none() && environment.is_configured() {
            generated.extend(environment.output.join(&context.unit_file(unit)));
            let rendered = context.is_rendered(unit).then(|| context.source_of(unit).1);
            generated.extend(rendered.map(|folder| folder.child("kustomization.yaml")));
        }
        let read = unit.inputs.files.iter().filter(|_| subject.is_built_by_engine(unit));
        for file in generated.iter().chain(read) {
            let Some(pattern) = ignore.pattern(file) else { continue };
            let error = Diagnostic::error(format!("Flux leaves `{file}` out of its artifact"))
                .at(line_of(subject.tree, &pattern))
                .note(format!("it matches the pattern `{pattern}`"))
                .fix(format!("add `!/{file}` to `.sourceignore` in the repository's root, or do so for a folder above it"));
            findings.push(Finding::in_unit(unit, error).caused_by(pattern));
        }
    }
    findings
}

/// Finds a pattern in the root's `.sourceignore`.
fn line_of(tree: &dyn Tree, pattern: &str) -> Option<Location> {
    let source = tree.source(&RepoPath::root().child(".sourceignore")).ok()??;
    let lines = source.text.split_inclusive('\n');
    let start: usize = lines.take_while(|line| line.trim() != pattern).map(str::len).sum();
    (start < source.text.len()).then(|| source.locate(start..start + pattern.len()))
}

/// The patterns that keep files out of a source's artifact (pkg sourceignore/sourceignore.go).
pub struct SourceIgnore<'a> {
    tree: &'a dyn Tree,
    configured: Gitignore,
    /// Each folder's `.sourceignore`, read when a file below the folder is first asked about.
    by_folder: BTreeMap<RepoPath, Gitignore>,
}

impl<'a> SourceIgnore<'a> {
    /// `configured` is the source's `spec.ignore`.
    pub fn new(tree: &'a dyn Tree, configured: &str) -> Self {
        Self { tree, configured: matcher(configured.lines()), by_folder: BTreeMap::new() }
    }

    /// Returns the pattern that leaves the file out. The last one that matches decides, so they are
    /// tried last to first: the source's, the nearest `.sourceignore`, and Flux's own.
    pub fn pattern(&mut self, file: &RepoPath) -> Option<String> {
        for folder in file.parent().ancestors() {
            self.by_folder.entry(folder).or_insert_with_key(|folder| {
                let source = self.tree.source(&folder.child(".sourceignore")).ok().flatten();
                matcher(source.iter().flat_map(|source| source.text.lines()))
            });
        }
        let mut matchers = vec![(RepoPath::root(), &self.configured)];
        matchers.extend(
            file.parent().ancestors().filter_map(|at| Some((at.clone(), self.by_folder.get(&at)?))),
        );
        let has_own = matchers.iter().any(|(_, matcher)| !matcher.is_empty());
        matchers
            .push((RepoPath::root(), if has_own { &ALWAYS_IGNORED } else { &IGNORED_BY_DEFAULT }));
        let glob = matchers.iter().find_map(|(folder, matcher)| {
            matcher.matched_path_or_any_parents(file.strip_prefix(folder)?, false).inner().copied()
        })?;
        (!glob.is_whitelist()).then(|| glob.original().to_owned())
    }
}

/// Compiles patterns. A line that is no pattern matches nothing.
fn matcher<'a>(lines: impl Iterator<Item = &'a str>) -> Gitignore {
    let mut builder = GitignoreBuilder::new("");
    for line in lines {
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
