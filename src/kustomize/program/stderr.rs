//! Shortens the kustomize program's chain of errors to its cause.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Location};
use crate::kustomize::load::View;
use crate::tree::RepoPath;

const MAX_CAUSE_LEN: usize = 240;

/// Each of these ends a link of the chain that only says where kustomize was.
const LINK_ENDS: [&str; 8] = [
    "recursed accumulation of path '",
    "recursed merging from path '",
    "couldn't make target for path '",
    "accumulating resources from '",
    "merging resources from '",
    "accumulation err='",
    "accumulateDirectory",
    "merging from generator ",
];

/// After any of these, kustomize may quote an object, a patch or a literal, which may be a secret.
const QUOTE_STARTS: [&str; 17] = [
    "\n",
    "\\n",
    "{",
    "map[",
    "with config",
    "literal source",
    "patch: \"",
    "from [",
    " bytes",
    " `",
    " anchor '",
    " value: ",
    " value '",
    "ources: [",
    "files: [",
    " !!",
    " mapping key",
];

/// Turns the program's error output into a diagnostic that quotes no object.
pub fn explain(stderr: &str, root: &Path, view: View, folder: &RepoPath) -> Diagnostic {
    let real_root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
    let chain = stderr.split_once("Error: ").or(stderr.split_once("error: "));
    let chain = chain.map_or(stderr, |(_, chain)| chain);
    let chain = chain.replace(&format!("{}/", real_root.display()), "");
    let cause = cause(&chain);
    Diagnostic::error(format!("kustomize cannot build `{folder}`: {cause}"))
        .at(locate(&chain, &cause, view, folder))
        .fix(format!("correct it; `kustomize build {folder}` prints the whole message"))
}

/// Returns where the text after the last `link` of the chain starts.
fn after_link(chain: &str, link: &str) -> Option<usize> {
    let start = chain.rfind(link)? + link.len();
    let end = if link.ends_with('\'') { "': " } else { ": " };
    Some(start + chain[start..].find(end)? + end.len())
}

fn cause(chain: &str) -> String {
    let start = LINK_ENDS.iter().filter_map(|link| after_link(chain, link)).max().unwrap_or(0);
    let rest = chain[start..].trim_start_matches(['"', '\\']);
    let end = QUOTE_STARTS.iter().filter_map(|quote| rest.find(quote)).min().unwrap_or(rest.len());
    let cause =
        rest[..rest.floor_char_boundary(end.min(MAX_CAUSE_LEN))].trim_end_matches([' ', ':', '"']);
    if cause.is_empty() { "its message quotes your files".to_owned() } else { cause.to_owned() }
}

/// Finds the innermost kustomization that the chain names, at a value that the cause names too.
fn locate(chain: &str, cause: &str, view: View, folder: &RepoPath) -> Option<Location> {
    let named = chain.rsplit(" path '").filter_map(|rest| RepoPath::new(rest.split_once('\'')?.0));
    let place = named.chain([folder.clone()]).find_map(|path| view.find(&path).ok())?;
    let mut best = None;
    place.fields().walk(&mut |node| {
        let length = node.text().filter(|text| cause.contains(text)).map_or(0, str::len);
        if length > best.map_or(3, |(longest, _)| longest) {
            best = Some((length, node));
        }
    });
    Some(place.locate(best.map_or(place.fields(), |(_, node)| node)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_last_link() {
        let chain = "accumulating resources: accumulation err='accumulating resources from '../a': \
            'a' must resolve to a file': recursed accumulation of path 'a': no matches for Id X";
        assert_eq!(cause(chain), "no matches for Id X");
    }

    #[test]
    fn drops_quoted_objects_and_literals() {
        assert_eq!(
            cause("missing kind in object {\"data\":\"hunter2\"}"),
            "missing kind in object"
        );
        assert_eq!(cause("loading KV pairs: literal sources [hunter2]"), "loading KV pairs");
    }
}
