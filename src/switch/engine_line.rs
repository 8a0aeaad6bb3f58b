//! Changes an environment's `engine:` and `charts:`, and no other byte of the configuration.

use serde_json::json;

use crate::config::{ChartMode, Config, EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::k8s::json;
use crate::tree::Edits;
use crate::yaml;

/// Returns the edit that gives the environment this engine and this way with charts, if it needs one.
pub fn set(
    config: &Config,
    environment: &Environment,
    engine: EngineKind,
    charts: ChartMode,
) -> Result<Edits> {
    let name = &environment.name;
    if (engine, charts) == (environment.engine, environment.settings.charts) {
        return Ok(Edits::new());
    }
    let mut text = edit(config, environment, engine);
    if charts != environment.settings.charts {
        text = text.and_then(|text| with_charts(&text, name, charts));
    }
    let text = text.ok_or_else(|| {
        Diagnostic::error(format!("cannot change the engine of `{name}` alone"))
            .at(config.locate(&["environments", name, "engine"]))
            .fix(format!(
                "give it a line `engine: {}` of its own, with no anchor or alias",
                environment.engine
            ))
    })?;
    Ok([(config.path.clone(), Some(text.into_bytes()))].into())
}

fn with_charts(text: &str, name: &str, charts: ChartMode) -> Option<String> {
    let mut wanted = json!(document(&Source::new("", text))?);
    match charts {
        ChartMode::AsWritten => drop(json::remove(&mut wanted, &["environments", name, "charts"])),
        ChartMode::Native => {
            json::set(&mut wanted, &["environments", name, "charts"], json!(charts))
        }
    }
    yaml::edit::to_equal(text, &wanted)
}

fn edit(config: &Config, environment: &Environment, engine: EngineKind) -> Option<String> {
    let source = config.source.as_ref()?;
    let span = document(source)?["environments"][&environment.name]["engine"].span.bytes();
    let value = source.text.get(span.clone())?;
    let value = value.replacen(&environment.engine.to_string(), &engine.to_string(), 1);
    let text = [source.text.get(..span.start)?, &value, source.text.get(span.end..)?].concat();

    // Through an anchor, that text may be another environment's engine too.
    let after = document(&Source::new("", &text))?;
    let is_right = config.environments.iter().filter(|other| !other.is_entry()).all(|other| {
        let wanted = if other.name == environment.name { engine } else { other.engine };
        after["environments"][&other.name]["engine"].text() == Some(&wanted.to_string())
    });
    is_right.then_some(text)
}

fn document(source: &std::sync::Arc<Source>) -> Option<yaml::Node> {
    yaml::parse(source).ok()?.into_iter().find(|node| !node.is_null())
}
