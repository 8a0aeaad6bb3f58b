//! The submodules of a repository at any moment.

use crate::tree::{RepoPath, Tree};

/// Lists the folders that `.gitmodules` names. The index would not do: it knows only today's.
pub fn submodules(tree: &dyn Tree) -> Vec<RepoPath> {
    let source = tree.source(&RepoPath::root().child(".gitmodules")).ok().flatten();
    let settings = source.iter().flat_map(|it| it.text.lines()).filter_map(|it| it.split_once('='));
    let paths = settings.filter(|(key, _)| key.trim().eq_ignore_ascii_case("path"));
    let folders = paths.filter_map(|(_, path)| RepoPath::new(path.trim().trim_matches('"')));
    folders.filter(|folder| !folder.is_root()).collect()
}
