//! Files that a build reads and that Flux leaves out of its copy of the repository.

use std::collections::{BTreeMap, BTreeSet};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Finding, Subject};
use crate::config::EngineKind;
use crate::diagnostic::Diagnostic;
use crate::stack::Unit;
use crate::tree::RepoPath;

const ALWAYS: &str = ".git/ .gitignore .gitmodules .gitattributes";
/// Any pattern of the user's switches all of these off.
const BY_DEFAULT: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ \
    .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml \
    codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml";

fn reads_artifact(subject: &Subject) -> bool {
    subject.engine() == EngineKind::Flux && subject.environment.builds_kustomizations()
}

pub(super) fn symlinks(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let links = unit.inputs.links.iter().filter(|_| reads_artifact(subject)).map(|path| {
        Diagnostic::error(format!("`{path}` is reached through a symbolic link, which Flux drops"))
            .fix("name the link's target instead, or set `source: rendered` for the environment")
    });
    links.collect()
}

pub(super) fn excluded_files(subject: &Subject) -> Vec<Finding> {
    if !reads_artifact(subject) {
        return Vec::new();
    }
    let files = subject.units.iter().flat_map(|unit| &unit.inputs.files);
    let folders: BTreeSet<RepoPath> = files.flat_map(|file| file.parent().ancestors()).collect();
    let read = |folder: RepoPath| {
        let source = subject.tree.source(&folder.child(".sourceignore")).ok()??;
        Some((folder, matcher(source.text.lines()))).filter(|(_, matcher)| !matcher.is_empty())
    };
    let own: BTreeMap<RepoPath, Gitignore> = folders.into_iter().filter_map(read).collect();
    let source = &subject.environment.settings.flux.set.git_repository;
    let configured = source.get("spec").and_then(|spec| spec.get("ignore")?.as_str());
    let configured = matcher(configured.unwrap_or_default().lines());
    let by_default = own.is_empty() && configured.is_empty();
    let defaults = BY_DEFAULT.split_whitespace().filter(|_| by_default);
    let built_in = matcher(ALWAYS.split_whitespace().chain(defaults));

    // The last matching pattern decides, so the sources of patterns are asked last to first.
    let root = RepoPath::root();
    let pattern_for = |file: &RepoPath| {
        let nearest_first = own.iter().rev();
        let mut matchers =
            [(&root, &configured)].into_iter().chain(nearest_first).chain([(&root, &built_in)]);
        let glob = matchers.find_map(|(folder, matcher)| {
            matcher.matched_path_or_any_parents(file.strip_prefix(folder)?, false).inner().copied()
        })?;
        (!glob.is_whitelist()).then(|| glob.original().to_owned())
    };
    let mut findings = Vec::new();
    for unit in subject.units {
        for file in &unit.inputs.files {
            let Some(pattern) = pattern_for(file) else { continue };
            let error = Diagnostic::error(format!("Flux leaves `{file}` out of its artifact"))
                .note(format!("it matches the pattern `{pattern}`"))
                .fix(format!("add `!/{file}` to `.sourceignore` in the repository's root"));
            findings.push(Finding::in_unit(unit, error));
        }
    }
    findings
}

/// A line that is no pattern matches nothing.
fn matcher<'a>(lines: impl Iterator<Item = &'a str>) -> Gitignore {
    let mut builder = GitignoreBuilder::new("");
    lines.for_each(|line| drop(builder.add_line(None, line)));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
