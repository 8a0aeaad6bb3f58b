//! `generators` and `transformers`: objects that configure one of kustomize's own plugins.

use std::sync::Arc;

use super::accumulate::{self, ResAccumulator};
use super::error::{Result, invalid, unsupported};
use super::fields::FieldSpec;
use super::loader::Loader;
use super::objects::{self, Resource};
use super::setting::{CheckedFile, Setting, Strictness};
use super::transform::{affix, images, metadata, namespace, replacement, replicas, value_add};
use super::{charts, edit, generator, patch};
use crate::kustomize::shape::PLUGIN;
use crate::yaml::{Node, Span};

/// Runs the plugins in `generators`.
pub fn generate(all: &mut ResAccumulator, loader: &Loader) -> Result<()> {
    each(loader, "generators", |config| {
        let kind = match config.text("kind") {
            "ConfigMapGenerator" => "ConfigMap",
            "SecretGenerator" => "Secret",
            "HelmChartInflationGenerator" if loader.builtin.options.enable_helm => {
                let defaults = charts::Defaults { home: config.text("chartHome"), namespace: "" };
                return charts::inflate(&mut all.set, loader, config, defaults);
            }
            other => return Err(unsupported(format!("the generator `{other}`"))),
        };
        generator::run(&mut all.set, loader, kind, config, Setting { node: Node::null(), ..config })
    })
}

/// Runs the plugins in `transformers`.
pub fn transform(all: &mut ResAccumulator, loader: &Loader) -> Result<()> {
    each(loader, "transformers", |config| {
        let specs = FieldSpec::list(config.get("fieldSpecs"));
        let set = &mut all.set;
        match config.text("kind") {
            "LabelTransformer" => metadata::apply(set, &config.pairs("labels"), &specs),
            "AnnotationsTransformer" => metadata::apply(set, &config.pairs("annotations"), &specs),
            "NamespaceTransformer" => {
                let name = config.get("metadata").text("namespace");
                namespace::apply(set, name, &specs, namespace::Options::of(config)?)
            }
            kind @ ("PrefixTransformer" | "SuffixTransformer" | "PrefixSuffixTransformer") => {
                if !config.get("fieldSpecs").is_set() {
                    return Err(invalid(
                        "`fieldSpecs` is missing",
                        "add `fieldSpecs: [{path: metadata/name}]`",
                    ));
                }
                let prefix = if kind.contains("Prefix") { config.text("prefix") } else { "" };
                let suffix = if kind.contains("Suffix") { config.text("suffix") } else { "" };
                affix::prefix(set, prefix, &specs)?;
                affix::suffix(set, suffix, &specs)
            }
            "ReplicaCountTransformer" => replicas::apply(set, config.get("replica"), &specs),
            "ReplacementTransformer" => replacement::apply(set, loader, config.get("replacements")),
            "ValueAddTransformer" => value_add::apply(set, loader, config),
            "ImageTagTransformer" => {
                images::apply(all, loader, vec![config.get("imageTag")], &specs)
            }
            "PatchTransformer" => patch::either_kind(all, loader, config),
            "PatchJson6902Transformer" => patch::json(all, loader, config, "jsonOp"),
            "PatchStrategicMergeTransformer" => patch::strategic_merge(
                all,
                loader,
                config.get("paths"),
                Some(config.get("patches")),
            ),
            other => Err(unsupported(format!("the transformer `{other}`"))),
        }
    })
}

fn each(loader: &Loader, key: &str, mut run: impl FnMut(Setting) -> Result<()>) -> Result<()> {
    let (mut configs, mut paths) = (ResAccumulator::default(), Vec::new());
    for entry in loader.settings().list(key) {
        match objects::read_inline(entry, entry.as_str()) {
            Ok(inline) => configs.set.extend(
                inline.into_iter().map(|config| Arc::new(placed_at(config, entry.node.span))),
            ),
            Err(error) if entry.as_str().contains('\n') => return Err(error),
            Err(_) => paths.push(entry),
        }
    }
    accumulate::gather(&mut configs, loader, paths)?;
    for (_, config) in configs.set.iter() {
        checked(config)
            .and_then(|checked| run(checked.setting()))
            .map_err(|error| error.at(config.origin.clone()))?;
    }
    Ok(())
}

fn checked(config: &Resource) -> Result<CheckedFile> {
    if config.node["apiVersion"].text() != Some("builtin") {
        return Err(unsupported(format!("the plugin `{}`", config.id.gvk.kind)));
    }
    let node = edit::through_json(&config.node)?;
    CheckedFile::new(node, config.origin.source().clone(), "plugin", PLUGIN, Strictness::Lenient)
}

/// Makes the whole of an inline configuration point at its entry.
fn placed_at(mut config: Resource, span: Span) -> Resource {
    fn place(node: &mut Node, span: Span) {
        node.span = span;
        node.as_list_mut().into_iter().flatten().for_each(|item| place(item, span));
        for entry in node.as_map_mut().into_iter().flat_map(|map| &mut map.0) {
            entry.key_span = span;
            place(&mut entry.value, span);
        }
    }
    place(&mut config.node, span);
    config
}
