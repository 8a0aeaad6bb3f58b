//! Entries of kustomizations that do not do what they seem to.

use super::{Finding, Subject};
use crate::diagnostic::{Diagnostic, Severity};
use crate::kustomize::UnmatchedKind;
use crate::model::Unit;

pub(super) fn unmatched_patches(subject: &Subject) -> Vec<Finding> {
    let fix = "correct its target, whose name or API version may have changed, or remove it";
    unmatched(subject, UnmatchedKind::Patch, "the patch for", fix)
}

pub(super) fn unmatched_images(subject: &Subject) -> Vec<Finding> {
    let fix = "set `name` to the image as the manifests below write it, or remove the entry";
    unmatched(subject, UnmatchedKind::Image, "the override of image", fix)
}

fn unmatched(subject: &Subject, what: UnmatchedKind, noun: &str, fix: &str) -> Vec<Finding> {
    let found = subject.unmatched.iter().filter(|unmatched| unmatched.what == what).map(|entry| {
        let message = format!("{noun} `{}` matches nothing", entry.description);
        Diagnostic::warning(message).at(entry.location.clone()).fix(fix).into()
    });
    found.collect()
}

pub(super) fn moving_refs(_: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let moving = unit.inputs.remotes.iter().filter(|remote| remote.moving).map(|remote| {
        Diagnostic::warning(format!("`{}` can change without a commit here", remote.url))
            .at(remote.location.clone())
            .fix("pin it to a release's tag or to a commit")
    });
    moving.collect()
}

pub(super) fn ignored_files(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let reads_branch =
        subject.environment.builds_kustomizations() && unit.origin.revision.is_none();
    let files = unit.inputs.files.iter().filter(|file| reads_branch && subject.is_ignored(file));
    let errors = files.map(|file| {
        Diagnostic::error(format!("git ignores `{file}`, so the engine cannot build the unit"))
            .fix("commit it, encrypted if it is a secret, or create its object outside the stack")
    });
    errors.collect()
}

/// Reports a kustomize plugin that the engine would have to run.
pub(super) fn plugin(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let engine = subject.environment.engine;
    let is_run_by_engine = engine.reads_git() && subject.is_built_by_engine(unit);
    let Some(config) = unit.inputs.plugin.clone().filter(|_| is_run_by_engine) else {
        return Vec::new();
    };
    let found = if subject.engine().facts().runs_plugins {
        Diagnostic::new(
            Severity::Note,
            format!("`{engine}` runs a kustomize plugin only if it is told to"),
        )
        .fix(
            "install it in the repo server, and add `--enable-alpha-plugins --enable-exec` to \
                `kustomize.buildOptions` in argocd-cm",
        )
    } else {
        Diagnostic::error(format!("`{engine}` cannot run a kustomize plugin"))
            .fix("set `source: rendered` for the environment, or commit what the plugin makes")
    };
    vec![found.at(config)]
}
