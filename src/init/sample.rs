//! The two sample repositories of the manual, which the program carries with it.

use include_dir::{Dir, include_dir};

use crate::diagnostic::{Diagnostic, Result};
use crate::tree::{Edits, RepoPath};
use crate::workspace::Workspace;

/// This repository's own sample platform, without what `generate` writes.
static PLATFORM: [(&str, Dir); 6] = [
    ("apps", include_dir!("$CARGO_MANIFEST_DIR/apps")),
    ("common", include_dir!("$CARGO_MANIFEST_DIR/common")),
    ("contrib", include_dir!("$CARGO_MANIFEST_DIR/contrib")),
    ("stacks/dev", include_dir!("$CARGO_MANIFEST_DIR/stacks/dev")),
    ("stacks/staging", include_dir!("$CARGO_MANIFEST_DIR/stacks/staging")),
    ("stacks/prod", include_dir!("$CARGO_MANIFEST_DIR/stacks/prod")),
];
static PLATFORM_CONFIG: &[u8] = include_bytes!("../../stackbridge.yaml");
static HAND_WIRED: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/hand-wired");

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Sample {
    /// A small shop with three stacks, each on another engine
    Platform,
    /// A cluster whose Flux objects are written by hand
    HandWired,
}

/// Returns the sample's files. Fails unless the repository is empty, but for hidden files.
pub fn files(workspace: &Workspace, sample: Sample) -> Result<Edits> {
    let root = RepoPath::root();
    let present = workspace.tree().children(&root);
    if let Some((path, _)) = present.iter().find(|(path, _)| !path.name().starts_with('.')) {
        return Err(Diagnostic::error("a sample needs an empty repository")
            .note(format!("this one has `{path}`"))
            .fix("run `git init sample && cd sample`, and try again there"));
    }
    let mut files = Edits::new();
    match sample {
        Sample::Platform => {
            PLATFORM.iter().for_each(|(name, folder)| add(&mut files, &root.child(name), folder));
            files.insert(workspace.config.path.clone(), Some(PLATFORM_CONFIG.to_vec()));
        }
        Sample::HandWired => add(&mut files, &root, &HAND_WIRED),
    }
    Ok(files)
}

fn add(files: &mut Edits, top: &RepoPath, folder: &Dir) {
    for file in folder.files() {
        files.insert(top.child(&file.path().to_string_lossy()), Some(file.contents().to_vec()));
    }
    folder.dirs().for_each(|below| add(files, top, below));
}
