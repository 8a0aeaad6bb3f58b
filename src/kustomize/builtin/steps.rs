//! A kustomization's own keys, in the order in which kustomize acts on them.

use super::accumulate::ResAccumulator;
use super::error::Result;
use super::fields::{self, FieldSpec, Purpose, TransformerConfig};
use super::loader::Loader;
use super::setting::Setting;
use super::transform::{affix, images, metadata, namespace, replacement, replicas};
use super::{charts, generator, patch, plugins};

/// Merges the field specs of `configurations` and `crds` into those in force.
pub fn configure(all: &mut ResAccumulator, loader: &Loader) -> Result<()> {
    let settings = loader.settings();
    let own = TransformerConfig::load(loader, settings.get("configurations"));
    settings.blame_key("configurations", own.and_then(|own| all.config.merge(&own)))?;
    for entry in settings.list("crds") {
        settings.blame_key("crds", all.config.merge(&fields::from_definitions(loader, entry)?))?;
    }
    Ok(())
}

/// Runs the generators.
pub fn generate(all: &mut ResAccumulator, loader: &Loader) -> Result<()> {
    let settings = loader.settings();
    for (key, kind) in [("configMapGenerator", "ConfigMap"), ("secretGenerator", "Secret")] {
        for entry in settings.list(key) {
            let options = settings.get("generatorOptions");
            entry.blame(generator::run(&mut all.set, loader, kind, entry, options))?;
        }
    }
    for entry in settings.list("helmCharts") {
        let home = settings.get("helmGlobals").text("chartHome");
        let defaults = charts::Defaults { home, namespace: loader.chart_namespace() };
        entry.blame(charts::inflate(&mut all.set, loader, entry, defaults))?;
    }
    plugins::generate(all, loader)
}

/// Runs the transformers.
pub fn transform(all: &mut ResAccumulator, loader: &Loader) -> Result<()> {
    let settings = loader.settings();
    let config = all.config.clone();

    patch::strategic_merge(all, loader, settings.get("patchesStrategicMerge"), None)?;
    for entry in settings.list("patches") {
        entry.blame(patch::either_kind(all, loader, entry))?;
    }
    let (name, specs) = (settings.text("namespace"), config.get(Purpose::Namespace));
    let options = namespace::Options::default();
    settings.blame_key("namespace", namespace::apply(&mut all.set, name, specs, options))?;
    let (prefix, specs) = (settings.text("namePrefix"), config.get(Purpose::Prefix));
    settings.blame_key("namePrefix", affix::prefix(&mut all.set, prefix, specs))?;
    let (suffix, specs) = (settings.text("nameSuffix"), config.get(Purpose::Suffix));
    settings.blame_key("nameSuffix", affix::suffix(&mut all.set, suffix, specs))?;
    for entry in settings.list("labels") {
        let specs = entry.blame(label_specs(entry, &config))?;
        entry.blame(metadata::apply(&mut all.set, &entry.pairs("pairs"), &specs))?;
    }
    for (key, purpose) in
        [("commonLabels", Purpose::CommonLabels), ("commonAnnotations", Purpose::Annotations)]
    {
        let (pairs, specs) = (settings.pairs(key), config.get(purpose));
        settings.blame_key(key, metadata::apply(&mut all.set, &pairs, specs))?;
    }
    for entry in settings.list("patchesJson6902") {
        entry.blame(patch::json(all, loader, entry, "patch"))?;
    }
    for entry in settings.list("replicas") {
        entry.blame(replicas::apply(&mut all.set, entry, config.get(Purpose::Replicas)))?;
    }
    let (entries, specs) = (settings.list("images").collect(), config.get(Purpose::Images));
    settings.blame_key("images", images::apply(all, loader, entries, specs))?;
    replacement::apply(&mut all.set, loader, settings.get("replacements"))?;
    plugins::transform(all, loader)
}

fn label_specs(entry: Setting, config: &TransformerConfig) -> Result<Vec<FieldSpec>> {
    let mut specs = FieldSpec::list(entry.get("fields"));
    fields::merge(&mut specs, config.get(Purpose::Labels))?;
    if entry.flag("includeSelectors") {
        fields::merge(&mut specs, config.get(Purpose::CommonLabels))?;
        return Ok(specs);
    }
    if entry.flag("includeTemplates") {
        fields::merge(&mut specs, config.get(Purpose::TemplateLabels))?;
    }
    fields::merge(&mut specs, &[FieldSpec::of("*", "metadata/labels").creating()])?;
    Ok(specs)
}
