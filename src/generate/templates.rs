//! Reads the `template` engine's files, since an engine reads nothing itself.

use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Templates;
use crate::workspace::Workspace;

/// Reads the environment's template, and those that it may include.
pub fn read(workspace: &Workspace, environment: &Environment) -> Result<Templates> {
    if !environment.uses_template() {
        return Ok(Templates::default());
    }
    let Some(file) = &environment.settings.template.file else {
        return Err(refusal(workspace, environment, "the `template` engine has no template"));
    };
    let missing =
        || refusal(workspace, environment, &format!("this repository has no template `{file}`"));
    let path = environment.home.join(file).ok_or_else(missing)?;
    let tree = workspace.tree();
    let main = path.name().to_owned();
    let mut templates = Templates { main: main.clone(), ..Templates::default() };
    templates.sources.insert(main, tree.source(&path)?.ok_or_else(missing)?);

    let folder = path.parent();
    for other in tree.files_below(&folder).iter().filter(|other| other.name().ends_with(".j2")) {
        let name = other.strip_prefix(&folder).map(str::to_owned);
        templates.sources.extend(name.zip(tree.source(other)?));
    }
    Ok(templates)
}

fn refusal(workspace: &Workspace, environment: &Environment, message: &str) -> Diagnostic {
    Diagnostic::error(message)
        .at(workspace.config.locate(&["environments", &environment.name, "template", "file"]))
        .fix("in stackbridge.yaml, give the environment `template: {file: PATH}`, with a path from that folder")
}
