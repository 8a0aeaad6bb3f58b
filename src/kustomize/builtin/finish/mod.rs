//! What kustomize does once, to the root's objects.

mod hash;
mod name_references;
mod order;
pub mod vars;

use std::sync::Arc;

use rayon::prelude::*;

use super::accumulate::ResAccumulator;
use super::edit;
use super::error::{Result, unsupported};
use super::fields::Purpose;
use super::objects::{self, ResMap, Resource};
use super::setting::Setting;
use crate::k8s::Object;
use crate::yaml::{KeyStyle, Node};

/// The fewest objects that are worth handing to another thread.
const MIN_PER_THREAD: usize = 128;

/// What kustomize and its plugins note in annotations, and remove at the end.
const INTERNAL_ANNOTATIONS: [&str; 11] = [
    "config.kubernetes.io/path",
    "config.kubernetes.io/index",
    "config.kubernetes.io/origin",
    "config.k8s.io/id",
    "alpha.config.kubernetes.io/transformations",
    "internal.config.kubernetes.io/path",
    "internal.config.kubernetes.io/index",
    "internal.config.kubernetes.io/id",
    "internal.config.kubernetes.io/seqindent",
    "internal.config.kubernetes.io/annotations-migration-resource-id",
    "internal.config.kubernetes.io/generatorBehavior",
];

/// Adds name hashes, follows name references, expands vars, and sorts the output.
pub fn finish(all: &ResAccumulator, settings: Setting) -> Result<Vec<Object>> {
    if settings.list("buildMetadata").next().is_some() {
        return Err(unsupported("`buildMetadata`").at(settings.key_location("buildMetadata")));
    }
    let mut set = ResMap::default();
    set.extend(all.set.iter().map(|(_, resource)| resource.clone()));
    hash::add_suffixes(&mut set)?;
    name_references::follow(&mut set, &all.config)?;
    vars::expand(&mut set, &all.vars, all.config.get(Purpose::Vars))?;

    let resources: Vec<_> = set.iter().map(|(_, resource)| resource).collect();
    let mut printed = ResMap::default();
    let kept = each(&resources, |resource| Ok(is_printed(resource)?.then(|| resource.clone())))?;
    printed.extend(kept.into_iter().flatten());
    printed.check_unique()?;
    let mut resources: Vec<&Arc<Resource>> = printed.iter().map(|(_, resource)| resource).collect();
    order::sort(&mut resources, settings.get("sortOptions"))?;
    each(&resources, |resource| {
        let (origin, chart) = (Some(resource.origin.clone()), resource.chart.clone());
        Ok(Object { node: print(resource)?, origin, chart })
    })
}

/// Works in parallel, but fails for the first resource in order.
fn each<T: Send>(
    resources: &[&Arc<Resource>],
    work: impl Fn(&Arc<Resource>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let results: Vec<_> = resources
        .par_iter()
        .with_min_len(MIN_PER_THREAD)
        .map(|resource| work(resource).map_err(|error| error.at(resource.origin.clone())))
        .collect();
    results.into_iter().collect()
}

fn is_printed(resource: &Resource) -> Result<bool> {
    objects::check(&resource.node)?;
    // kustomize keeps an object's former names in a list with commas between them.
    if resource
        .previous_ids()
        .any(|previous| previous.name.contains(',') || previous.scope.contains(','))
    {
        return Err(unsupported("a name with a comma"));
    }
    let local = resource.node["metadata"]["annotations"].get("config.kubernetes.io/local-config");
    Ok(local.is_none_or(|value| value.text() == Some("false")))
}

fn print(resource: &Resource) -> Result<Node> {
    if let Some(node) = resource.printed.0.get() {
        return Ok(node.clone());
    }
    let mut node = resource.node.clone();
    // Annotations end up as strings, with the text that was written.
    if let Some(annotations) = resource.node["metadata"].get("annotations") {
        let mut pairs = edit::pairs(annotations);
        pairs.retain(|key, _| !INTERNAL_ANNOTATIONS.contains(key));
        edit::set_pairs(edit::metadata_mut(&mut node)?, "annotations", pairs);
    }
    let origin = Some(&resource.origin);
    node.map_entries()
        .iter()
        .find(|entry| entry.key_style == KeyStyle::Repeated || entry.key == "<<")
        .map_or(Ok(()), |entry| edit::check_key(entry, origin))?;
    let settled = edit::settle(&node, origin)?.unwrap_or(node);
    Ok(resource.printed.0.get_or_init(|| settled).clone())
}
