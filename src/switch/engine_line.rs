//! Changes an environment's `engine:` and no other byte of the configuration.

use crate::config::{Config, EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::yaml;

/// Returns the text of the configuration with the environment's engine set.
pub fn set(config: &Config, environment: &Environment, engine: EngineKind) -> Result<String> {
    let name = &environment.name;
    edit(config, environment, engine).ok_or_else(|| {
        Diagnostic::error(format!("cannot change the engine of `{name}` alone"))
            .at(config.locate(&["environments", name, "engine"]))
            .fix(format!(
                "give it a line `engine: {}` of its own, with no anchor or alias",
                environment.engine
            ))
    })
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
