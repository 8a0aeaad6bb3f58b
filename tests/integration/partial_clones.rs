//! Blobless and treeless clones, which hold only the files that are checked out.

use crate::support::{Project, config_map};

const FILTERS: [&str; 2] = ["--filter=blob:none", "--filter=tree:0"];

/// Has `main` and the tag `v1`, and the branch `topic`, which renames an object.
fn origin() -> Project {
    let project = Project::two_apps();
    project.git(&["config", "uploadpack.allowFilter", "true"]);
    #[cfg(unix)]
    std::os::unix::fs::symlink("apps", project.root().join("link")).unwrap();
    project.commit("Release").git(&["tag", "v1"]);
    project.git(&["checkout", "-qb", "topic"]);
    project.git(&["rm", "-q", "--ignore-unmatch", "link"]);
    project.app("apps/db/base", &config_map("renamed")).commit("Rename");
    project
}

fn partial_clone(origin: &Project, filter: &str) -> Project {
    let clone = Project::without_git();
    clone.git(&["clone", "-q", filter, &format!("file://{}", origin.root().display()), "."]);
    clone
}

#[test]
fn diff_fetches_the_earlier_files_once() {
    let origin = origin();
    let expected = origin.run("diff").ok().prints("renamed").stdout;
    for filter in FILTERS {
        let clone = partial_clone(&origin, filter);
        let settings = clone.read(".git/config");
        clone.run("diff --offline").exits(2).says("partial clone").says("without `--offline`");
        assert_eq!(clone.run("diff").ok().stdout, expected);
        assert_eq!(clone.run("diff --offline").ok().stdout, expected);
        assert_eq!(clone.read(".git/config"), settings);
    }
}

#[test]
fn a_failed_fetch_is_an_error() {
    for filter in FILTERS {
        let stranded = partial_clone(&origin(), filter);
        stranded.run("diff").exits(2).says("partial clone").says("`git fetch` failed");
    }
}

#[test]
fn a_pinned_revision_is_fetched() {
    let origin = origin();
    for filter in FILTERS {
        let clone = partial_clone(&origin, filter);
        clone.configure("flux", "    revision: {tag: v1}\n");
        clone.run("render dev --offline").exits(2).says("partial clone");
        clone.run("render dev").ok().prints("name: db");
    }
}

#[test]
fn a_revision_that_only_the_base_pins_does_not_pass_for_broken() {
    let origin = origin();
    let clone = partial_clone(&origin, FILTERS[0]);
    clone.configure("flux", "    revision: {tag: v1}\n").commit("Pin").configure("flux", "");
    let outcome = clone.run("diff --base HEAD --offline").exits(2).says("partial clone");
    assert!(!outcome.stderr.contains("did not build"), "{}", outcome.stderr);
    clone.run("diff --base HEAD").ok().prints("renamed");
}
