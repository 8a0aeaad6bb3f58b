//! Files that a build reads and that Flux leaves out of its copy of the repository.

use std::collections::BTreeSet;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::diagnostic::Diagnostic;
use crate::engine::rule::Subject;
use crate::model::{Finding, Unit};
use crate::tree::RepoPath;

const ALWAYS: &str = ".git/ .gitignore .gitmodules .gitattributes";
/// Any pattern of the user's switches all of these off.
const BY_DEFAULT: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ \
    .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml \
    codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml";

/// Finds the symbolic links, which Flux always drops (pkg artifact/storage/archive.go).
pub fn symlinks(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let is_read = subject.environment.builds_kustomizations();
    let links = unit.inputs.links.iter().filter(|_| is_read).map(|path| {
        Diagnostic::error(format!("`{path}` is reached through a symbolic link, which Flux drops"))
            .fix("name the link's target instead, or set `source: rendered` for the environment")
    });
    links.collect()
}

/// Finds the files that an ignore pattern matches (pkg sourceignore/sourceignore.go).
pub fn excluded_files(subject: &Subject) -> Vec<Finding> {
    if !subject.environment.builds_kustomizations() {
        return Vec::new();
    }
    let matchers = matchers(subject);
    let mut findings = Vec::new();
    for unit in subject.units {
        for file in &unit.inputs.files {
            let Some(pattern) = excluding_pattern(&matchers, file) else { continue };
            let error = Diagnostic::error(format!("Flux leaves `{file}` out of its artifact"))
                .note(format!("it matches the pattern `{pattern}`"))
                .fix(format!("add `!/{file}` to `.sourceignore` in the repository's root"));
            findings.push(Finding::in_unit(unit, error));
        }
    }
    findings
}

/// Reads the sources of patterns, each with its folder. The last matching pattern decides, so they
/// come last to first: the GitRepository's, the nearest `.sourceignore`, and Flux's own.
fn matchers(subject: &Subject) -> Vec<(RepoPath, Gitignore)> {
    let source = &subject.environment.settings.flux.set.git_repository;
    let configured = source.get("spec").and_then(|spec| spec.get("ignore")?.as_str());
    let mut matchers = vec![(RepoPath::root(), matcher(configured.unwrap_or_default().lines()))];
    let files = subject.units.iter().flat_map(|unit| &unit.inputs.files);
    let folders: BTreeSet<RepoPath> = files.flat_map(|file| file.parent().ancestors()).collect();
    for folder in folders.into_iter().rev() {
        if let Ok(Some(source)) = subject.tree.source(&folder.child(".sourceignore")) {
            matchers.push((folder, matcher(source.text.lines())));
        }
    }
    let by_default = matchers.iter().all(|(_, matcher)| matcher.is_empty());
    let defaults = BY_DEFAULT.split_whitespace().filter(|_| by_default);
    matchers.push((RepoPath::root(), matcher(ALWAYS.split_whitespace().chain(defaults))));
    matchers
}

fn excluding_pattern<'a>(
    matchers: &'a [(RepoPath, Gitignore)],
    file: &RepoPath,
) -> Option<&'a str> {
    let glob = matchers.iter().find_map(|(folder, matcher)| {
        matcher.matched_path_or_any_parents(file.strip_prefix(folder)?, false).inner().copied()
    })?;
    (!glob.is_whitelist()).then(|| glob.original())
}

/// Compiles patterns. A line that is no pattern matches nothing.
fn matcher<'a>(lines: impl Iterator<Item = &'a str>) -> Gitignore {
    let mut builder = GitignoreBuilder::new("");
    lines.for_each(|line| drop(builder.add_line(None, line)));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
