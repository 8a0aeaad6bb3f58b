//! Counts a kustomization's objects before any is made. Bases that list each other twice over
//! multiply, and would use up the memory long before the build reached the limit.

use super::accumulate::map_entries;
use super::error::{Result, invalid};
use super::loader::Loader;
use super::setting::Setting;
use crate::kustomize::load::Target;
use crate::yaml::Node;

const MAX_OBJECTS: usize = 1_000_000;
/// The fields that name files and folders. A plugin's configuration is built like any other object.
const LISTS: [&str; 4] = ["resources", "components", "generators", "transformers"];
/// The fields each of whose items makes at least one object.
const GENERATORS: [&str; 3] = ["configMapGenerator", "secretGenerator", "helmCharts"];

/// Counts the objects that the kustomization lists or generates, and fails if they are too many. What
/// is remote or broken counts as one, and is left for the build to meet.
pub fn count(loader: &Loader) -> Result<usize> {
    let known = &loader.place.folder.object_count;
    if let Some(count) = known.get() {
        return Ok(*count);
    }
    let settings = loader.settings();
    let entries: Vec<_> = LISTS.iter().flat_map(|key| settings.list(key)).collect();
    let counts = map_entries(&entries, |entry| count_entry(loader, *entry));
    let mut total: usize = GENERATORS.iter().map(|key| settings.node[key].items().len()).sum();
    for (entry, count) in entries.iter().zip(counts) {
        total += count?;
        entry.blame(within_limit(total))?;
    }
    Ok(*known.get_or_init(|| total))
}

fn count_entry(loader: &Loader, entry: Setting) -> Result<usize> {
    let view = loader.place.view;
    match loader.place.find(entry.as_str()).map(|found| found.target) {
        Ok(Target::File(file)) => Ok(file.documents(view).map_or(1, |all| objects_in(&all.nodes))),
        Ok(Target::Folder(path)) => {
            let inner = view.open(&path).ok().and_then(|place| loader.enter(place).ok());
            inner.map_or(Ok(1), |inner| count(&inner))
        }
        Ok(Target::Missing) | Err(_) => Ok(1),
    }
}

/// Counts documents, and in place of a List its items.
fn objects_in(nodes: &[Node]) -> usize {
    nodes.iter().map(|node| objects_in(node["items"].items()).max(1)).sum()
}

/// Fails if one kustomization may not have this many objects.
pub fn within_limit(count: usize) -> Result<()> {
    if count > MAX_OBJECTS {
        let message = format!("this kustomization has more than {MAX_OBJECTS} objects");
        return Err(invalid(message, "split it, or list each base fewer times"));
    }
    Ok(())
}
