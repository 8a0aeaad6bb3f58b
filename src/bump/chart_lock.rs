//! Keeps a `Chart.lock` in step with its `Chart.yaml`. Helm refuses one whose digest does not fit.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::edit::{Replacement, rewrite};
use super::fragment::Fragment;
use super::pin::Skip;
use super::version::starts_with_digit;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::tree::{Edits, RepoPath, Tree};
use crate::yaml::Node;

/// Returns the lock that belongs to a file, if that lists a chart's dependencies.
pub fn lock_of(file: &RepoPath) -> Option<RepoPath> {
    match file.name() {
        "Chart.yaml" => Some(file.parent().child("Chart.lock")),
        "requirements.yaml" => Some(file.parent().child("requirements.lock")),
        _ => None,
    }
}

/// Says why the lock of `file` could not be kept in step. `chart` is that file's content.
pub fn obstacle(tree: &dyn Tree, file: &RepoPath, chart: &Node) -> Option<Skip> {
    let lock = tree.source(&lock_of(file)?).transpose()?;
    let fits = lock.and_then(|it| parse(&it)).is_ok_and(|lock| {
        let lock = first(&lock);
        lock["digest"].text() == Some(&digest(chart, lock))
    });
    (!fits).then(|| Skip::new("its lock file is out of date; run `helm dependency update`"))
}

/// Adds the lock of each edited chart. Its `generated` time stays, so that a second run changes nothing.
pub fn add_edits(tree: &dyn Tree, edits: &mut Edits) -> Result<()> {
    let mut locks = Edits::new();
    for (file, bytes) in edits.iter() {
        let Some((path, bytes)) = lock_of(file).zip(bytes.as_ref()) else { continue };
        let (Some(lock), Some(old)) = (tree.source(&path)?, tree.source(file)?) else { continue };
        let new = parse(&Source::from_bytes(file.as_str(), bytes.clone())?)?;
        let old = parse(&old)?;
        if obstacle(tree, file, first(&old)).is_some() {
            continue;
        }
        let lock = Source::new(&lock.name, with_versions(&lock, first(&old), first(&new))?);
        let fragment = parse(&lock)?;
        let sum = digest(first(&new), first(&fragment));
        let change = replace(&fragment, &first(&fragment)["digest"], sum, &lock)?;
        locks.insert(path, Some(rewrite(&lock, vec![change], true)?.into_bytes()));
    }
    edits.extend(locks);
    Ok(())
}

/// Gives the lock each version that differs between the charts. It lists the same charts in the same order.
fn with_versions(lock: &Arc<Source>, old: &Node, new: &Node) -> Result<String> {
    let (fragment, mut changes) = (parse(lock)?, Vec::new());
    let [old, new, locked] = [old, new, first(&fragment)].map(|it| it["dependencies"].items());
    for ((old, new), locked) in old.iter().zip(new).zip(locked) {
        let Some(version) = new["version"].text().filter(|it| Some(*it) != old["version"].text())
        else {
            continue;
        };
        // The lock spells a version as its repository does.
        let v = if locked["version"].text().is_some_and(starts_with_digit) { "" } else { "v" };
        let version = format!("{v}{}", version.trim_start_matches('v'));
        changes.push(replace(&fragment, &locked["version"], version, lock)?);
    }
    rewrite(lock, changes, true)
}

fn replace(
    fragment: &Fragment,
    node: &Node,
    text: String,
    lock: &Arc<Source>,
) -> Result<Replacement> {
    let (start, old) = fragment.start_of(node).zip(node.text()).ok_or_else(|| {
        Diagnostic::error("this lock is not written as Helm writes it")
            .at(lock.locate(node.span.bytes()))
            .fix("run `helm dependency update`")
    })?;
    Ok(Replacement { bytes: start..start + old.len(), text })
}

fn parse(source: &Arc<Source>) -> Result<Fragment> {
    Fragment::parse(source, 0..source.text.len())
}

fn first(fragment: &Fragment) -> &Node {
    fragment.nodes.first().unwrap_or(Node::null())
}

/// Hashes both lists as Helm does: as Go's JSON, which escapes what HTML would read.
fn digest(chart: &Node, lock: &Node) -> String {
    let lists =
        [chart, lock].map(|it| Json::from_iter(it["dependencies"].items().iter().map(as_in_go)));
    let text = json!(lists).to_string();
    let text = text.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
    format!("sha256:{}", hex::encode(Sha256::digest(text)))
}

/// Returns a dependency's fields in Go's order, without the optional ones that are empty.
fn as_in_go(dependency: &Node) -> Json {
    let mut fields = json!({});
    for key in
        ["name", "version", "repository", "condition", "tags", "enabled", "import-values", "alias"]
    {
        let node = &dependency[key];
        let text = node.text().unwrap_or_default();
        match key {
            "enabled" if node.is_true() => fields[key] = json!(true),
            "enabled" => {}
            _ if !node.items().is_empty() => {
                fields[key] = json!(node);
                fields[key].sort_all_objects();
            }
            _ if !text.is_empty() || matches!(key, "name" | "repository") => {
                fields[key] = json!(text)
            }
            _ => {}
        }
    }
    fields
}
