//! Files that a build reads and that Flux leaves out of its copy of the repository.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::diagnostic::Diagnostic;
use crate::engine::rule::Subject;
use crate::model::{Finding, Unit};
use crate::tree::{RepoPath, Tree};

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
    let is_read = subject.environment.builds_kustomizations();
    let links = unit.inputs.links.iter().filter(|_| is_read).map(|path| {
        Diagnostic::error(format!("`{path}` is reached through a symbolic link, which Flux drops"))
            .fix("name the link's target instead, or set `source: rendered` for the environment")
    });
    links.collect()
}

/// Finds the files that a unit reads and an ignore pattern matches.
pub fn excluded_files(subject: &Subject) -> Vec<Finding> {
    if !subject.environment.builds_kustomizations() {
        return Vec::new();
    }
    let source = &subject.environment.settings.flux.set.git_repository;
    let configured = source.get("spec").and_then(|spec| spec.get("ignore")?.as_str());
    let mut findings = Vec::new();
    let mut by_source = BTreeMap::new();
    for unit in subject.units {
        let ignore = by_source.entry(&unit.deployer.source.object).or_insert_with_key(|name| {
            let mut sources = subject.objects().filter(|object| object.kind() == "GitRepository");
            let written = sources.find(|source| Some(source.name()) == name.as_deref());
            let written = written.and_then(|source| source.node["spec"]["ignore"].text());
            SourceIgnore::new(subject.tree, written.or(configured).unwrap_or_default())
        });
        for file in &unit.inputs.files {
            let Some(pattern) = ignore.pattern(file) else { continue };
            let error = Diagnostic::error(format!("Flux leaves `{file}` out of its artifact"))
                .note(format!("it matches the pattern `{pattern}`"))
                .fix(format!("add `!/{file}` to `.sourceignore` in the repository's root"));
            findings.push(Finding::in_unit(unit, error));
        }
    }
    findings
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
