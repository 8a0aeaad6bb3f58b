//! Names for units and for their objects.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

use super::entry::{Entry, EntryTarget};
use crate::tree::{Item, RepoPath, Tree};

const MAX_NAME_LEN: usize = 63;
/// The folders that hold an app's variants. The folder above the first of them names the app.
const VARIANT_FOLDERS: [&str; 5] = ["base", "overlays", "upstream", "installs", "env"];

static VERSION_SUFFIX: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(-v?\d+([-.]\d+)*|^v?\d+(\.\d+)+)(?<end>\.ya?ml|\.json)?$").ok());

/// Returns `path` without the version at the end of each of its segments.
pub fn without_versions(path: &str) -> String {
    let Some(suffix) = VERSION_SUFFIX.as_ref() else { return path.to_owned() };
    path.split('/').map(|segment| suffix.replace(segment, "$end")).collect::<Vec<_>>().join("/")
}

/// Returns the start of an entry's key that names its app.
pub fn app_folder<'a>(tree: &dyn Tree, key: &'a str) -> &'a str {
    let mut cuts =
        key.match_indices('/').filter_map(|(at, _)| key.get(..at).zip(key.get(at + 1..)));
    let prefixes = cuts.clone().map(|(prefix, _)| prefix).chain([key]).skip(1);
    cuts.find(|(_, rest)| VARIANT_FOLDERS.contains(&rest.split('/').next().unwrap_or_default()))
        .map(|(app, _)| app)
        .or_else(|| prefixes.filter(|prefix| holds_variants(tree, prefix)).last())
        .unwrap_or(key)
}

fn holds_variants(tree: &dyn Tree, folder: &str) -> bool {
    let Some(folder) = RepoPath::new(folder) else { return false };
    ["base", "overlays", "upstream"]
        .iter()
        .any(|name| tree.item(&folder.child(name)) == Some(Item::Folder))
}

/// Gives each entry the shortest name that neither another of them nor `taken` has. With
/// `skips_app`, the folder above `app` names it. Only a lock keeps that from renaming a live unit.
pub fn fresh_names(
    tree: &dyn Tree,
    entries: &[&Entry],
    all: &[Entry],
    taken: &BTreeSet<String>,
    skips_app: bool,
) -> Vec<String> {
    let counts = LazyCell::new(|| {
        let mut counts: HashMap<_, usize> = HashMap::new();
        for key in all.iter().map(|entry| entry.key.as_str()) {
            *counts.entry((app_folder(tree, key), "")).or_default() += 1;
            *counts.entry(("", key)).or_default() += 1;
        }
        counts
    });
    let mut names: Vec<Option<String>> = vec![None; entries.len()];
    let mut taken = taken.clone();
    let mut open: Vec<usize> = (0..entries.len()).collect();
    for level in 0..=MAX_LEVEL {
        let mut proposals = Vec::new();
        for entry in open.iter().map(|&i| entries[i]) {
            // The folder above an app does not tell two of its overlays apart, nor does the overlay
            // tell apart two stacks that list it.
            let level = match level {
                2 | 3 if counts.get(&("", entry.key.as_str())) > Some(&1) => 4,
                2 if counts.get(&(app_folder(tree, &entry.key), "")) > Some(&1) => 3,
                _ => level,
            };
            let above = entry.key.strip_suffix("/app").filter(|_| skips_app && level <= 2);
            proposals.push(proposal(tree, entry, above.unwrap_or(&entry.key), level));
        }
        let mut wanted: HashMap<&str, usize> = HashMap::new();
        proposals.iter().for_each(|name| *wanted.entry(name).or_default() += 1);
        for (&i, name) in open.iter().zip(&proposals) {
            if wanted[name.as_str()] == 1 && !name.is_empty() && taken.insert(name.clone()) {
                names[i] = Some(name.clone());
            }
        }
        open.retain(|&i| names[i].is_none());
    }
    // Only an entry that one stack lists twice is left, and that fails later with both places.
    names.into_iter().enumerate().map(|(i, name)| name.unwrap_or(format!("entry-{i}"))).collect()
}

const MAX_LEVEL: usize = 6;

/// Proposes a name for the entry. Each level holds more of the entry's path than the one before.
fn proposal(tree: &dyn Tree, entry: &Entry, key: &str, level: usize) -> String {
    let key =
        [".yaml", ".yml", ".json"].iter().find_map(|end| key.strip_suffix(end)).unwrap_or(key);
    let app = match entry.target {
        EntryTarget::Folder(_) | EntryTarget::Remote(_) => app_folder(tree, key),
        EntryTarget::File(_) | EntryTarget::Generator { .. } => key,
    };
    let mut segments = app.rsplit('/').filter(|segment| !segment.is_empty());
    let (name, parent) = (segments.next().unwrap_or_default(), segments.next().unwrap_or_default());
    let variant = if app == key { "" } else { key.rsplit('/').next().unwrap_or_default() };
    let stack = entry.stacks.last().map_or("", RepoPath::name);
    let name = &in_ascii(name);
    let [parent, variant] = [parent, variant].map(in_ascii);
    valid_name(&match level {
        0 => without_versions(name),
        1 => name.clone(),
        2 => format!("{}-{name}", without_versions(&parent)),
        3 => format!("{name}-{variant}"),
        4 => format!("{stack}-{name}"),
        5 => key.to_owned(),
        _ => format!("{name}-{}", short_hash(&format!("{:?}{}", entry.stacks, entry.key))),
    })
}

/// Spells a folder's name in ASCII if no letter of it would be left in a unit's name. Others only lose
/// their odd letters, which keeps the names of objects that are already deployed.
fn in_ascii(name: &str) -> String {
    if name.is_ascii() || name.contains(|c: char| c.is_ascii_alphabetic()) {
        return name.to_owned();
    }
    match deunicode::deunicode_with_tofu(name, "") {
        spelled if spelled.contains(|c: char| c.is_ascii_alphabetic()) => spelled,
        _ => format!("unit-{}", short_hash(name)),
    }
}

/// Returns the name of the environment that deploys a stack, unless the configuration gives one.
pub fn environment_name(stack: &RepoPath) -> String {
    // An entry may be the file of a chart's values for one cluster.
    let values = stack.name().strip_prefix("values-").and_then(|rest| rest.strip_suffix(".yaml"));
    Some(valid_name(values.unwrap_or(stack.name())))
        .filter(|name| !name.is_empty())
        .unwrap_or("stack".to_owned())
}

/// Returns each stack's folder name, or its whole path where two agree.
pub fn environment_names<'a>(stacks: impl Iterator<Item = &'a RepoPath>) -> Vec<String> {
    let spelled = |stack: &RepoPath| {
        stack.segments().fold(RepoPath::root(), |path, it| path.child(&in_ascii(it)))
    };
    let stacks: Vec<RepoPath> = stacks.map(spelled).collect();
    let mut names = Vec::new();
    for stack in &stacks {
        let short = environment_name(stack);
        let is_shared =
            stacks.iter().any(|other| other != stack && environment_name(other) == short);
        names.push(if is_shared { valid_name(stack.as_str()) } else { short });
    }
    names
}

/// Returns the default name of the engine's object for a unit.
pub fn object_name(prefix: &str, unit: &str) -> String {
    valid_name(&format!("{prefix}{unit}"))
}

/// Turns `text` into a DNS label. One that is too long ends in a hash, so that two of them stay
/// apart.
pub fn valid_name(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let name = lower.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let name = if name == lower {
        name.trim_matches('-').to_owned()
    } else {
        name.split('-').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
    };
    if name.len() <= MAX_NAME_LEN {
        return name;
    }
    let hash = short_hash(&name);
    let start = name.get(..MAX_NAME_LEN - hash.len() - 1).unwrap_or_default();
    format!("{}-{hash}", start.trim_end_matches('-'))
}

fn short_hash(text: &str) -> String {
    Sha256::digest(text).iter().take(4).map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::Source;
    use crate::tree::EditedTree;

    fn names(paths: &[&str]) -> Vec<String> {
        let tree = EditedTree::of(&[("apps/profiles/upstream/kustomization.yaml", "")]);
        let entry = |path: &&str| Entry {
            target: EntryTarget::Folder(RepoPath::new(path).unwrap()),
            key: path.to_string(),
            location: Source::new("", "").locate(0..0),
            stacks: [RepoPath::new("stacks/dev").unwrap()].into(),
        };
        let entries: Vec<_> = paths.iter().map(entry).collect();
        fresh_names(&tree, &entries.iter().collect::<Vec<_>>(), &entries, &BTreeSet::new(), true)
    }

    #[test]
    fn the_app_names_the_unit() {
        assert_eq!(
            names(&[
                "common/istio-1-22/istio-install/overlays/oauth2-proxy",
                "common/dex-v2.41/base",
                "apps/profiles/pss",
                "contrib/kserve/kserve",
                "apps/Café Menu/base",
            ]),
            ["istio-install", "dex", "profiles", "kserve", "caf-menu"]
        );
    }

    #[test]
    fn a_collision_takes_more_of_the_path() {
        assert_eq!(names(&["apps/cache", "contrib/cache"]), ["apps-cache", "contrib-cache"]);
        assert_eq!(names(&["apps/app-1/base", "apps/app-2/base"]), ["app-1", "app-2"]);
        assert_eq!(names(&["a/web/overlays/eu", "a/web/overlays/us"]), ["web-eu", "web-us"]);
    }

    #[test]
    fn a_folder_with_no_ascii_letter_is_spelled_out() {
        assert_eq!(
            names(&[
                "apps/магазин/base",
                "apps/商店/base",
                "apps/商店-2/base",
                "apps/\u{e000}/base"
            ])[..3],
            ["magazin", "shang-dian", "shang-dian-2"]
        );
        assert!(names(&["apps/\u{e000}/base"])[0].starts_with("unit-"));
    }

    #[test]
    fn so_is_that_of_a_stack() {
        let stacks = ["stacks/прод", "stacks/тест"].map(|path| RepoPath::new(path).unwrap());
        assert_eq!(environment_names(stacks.iter()), ["prod", "test"]);
    }

    #[test]
    fn long_names_are_cut_and_stay_apart() {
        let long = |end| format!("apps/{}{end}/base", "x".repeat(69));
        let names = names(&[&long("a"), &long("b")]);
        assert_ne!(names[0], names[1]);
        assert!(names.iter().all(|name| name.len() == MAX_NAME_LEN));
        assert_eq!(object_name("prod-", &names[0]).len(), MAX_NAME_LEN);
    }
}
