//! Changes an environment's `engine:` and no other byte of the configuration.

use crate::config::{Config, EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::yaml;

/// The new text of the configuration.
pub fn set(config: &Config, environment: &Environment, engine: EngineKind) -> Result<String> {
    let name = &environment.name;
    let edited = config.source.as_ref().and_then(|source| {
        let document = yaml::parse(source).ok()?.into_iter().find(|one| !one.is_null())?;
        let span = document["environments"][name]["engine"].span.bytes();
        let value = source.text.get(span.clone())?;
        let value = value.replacen(&environment.engine.to_string(), &engine.to_string(), 1);
        let text = [source.text.get(..span.start)?, &value, source.text.get(span.end..)?].concat();

        // Through an anchor, that text may be another environment's engine too.
        let after =
            yaml::parse(&Source::new("", &text)).ok()?.into_iter().find(|one| !one.is_null())?;
        let is_right = |one: &Environment| {
            let wanted = if one.name == *name { engine } else { one.engine };
            after["environments"][&one.name]["engine"].text() == Some(&wanted.to_string())
        };
        config.environments.iter().all(is_right).then_some(text)
    });
    edited.ok_or_else(|| {
        Diagnostic::error(format!("cannot change the engine of `{name}` alone"))
            .at(config.locate(&["environments", name, "engine"]))
            .fix(format!(
                "give it a line `engine: {}` of its own, with no anchor or alias",
                environment.engine
            ))
    })
}
