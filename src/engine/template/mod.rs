//! The user's own engine: a minijinja template that writes files.

mod model;
mod quoting;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};

use super::{ApplyMode, Deployment, Engine, Facts, Output};
use crate::diagnostic::{Diagnostic, Result, Severity, Source};
use crate::k8s::Object;
use crate::model::{Event, Fate, SyncPolicy};
use crate::yaml;

/// The template, and those that it may include, by their paths from its folder.
#[derive(Default)]
pub struct Templates {
    pub main: String,
    pub sources: BTreeMap<String, Arc<Source>>,
}

type Written = Arc<Mutex<BTreeMap<String, String>>>;

pub struct Template;

impl Engine for Template {
    fn facts(&self) -> &'static Facts {
        &Facts {
            without_namespace: (Severity::Warning, "whatever applies the unit will choose one"),
            when_left: "the deployer that reads the old files may delete their objects when they \
                go; Rancher Fleet uninstalls each bundle that was not deployed with `keepResources`",
            when_dropped: Some(
                "the deployer that reads the template's files may delete its objects",
            ),
            has_keep_marks: false,
            ..Facts::USUAL
        }
    }

    fn apply_mode(&self, _: &SyncPolicy, _: &Object) -> Option<ApplyMode> {
        Some(ApplyMode::ClientSide)
    }

    fn write(&self, deployment: &Deployment) -> Result<Output> {
        write(deployment)
    }

    /// Nothing tells which deployer reads the files, or what it deletes.
    fn fate(&self, _: &SyncPolicy, _: &Object, event: Event) -> Fate {
        match event {
            Event::LeavesDeployer { .. } | Event::DeployerRemoved => Fate::Unknown,
            Event::Update { .. } => Fate::Updated,
            Event::ImmutableChange { .. } => Fate::Refused,
        }
    }
}

fn write(deployment: &Deployment) -> Result<Output> {
    let templates = deployment.templates;
    let model = model::of(deployment)?;
    let written = Written::default();
    let stray = environment(templates, &written)
        .get_template(&templates.main)
        .and_then(|template| template.render(Serde(&model)))
        .map_err(|error| explain(templates, &error))?;
    let files = std::mem::take(&mut *written.lock().unwrap_or_else(PoisonError::into_inner));
    if files.is_empty() || !stray.trim().is_empty() {
        let what = if files.is_empty() { "no file" } else { "text outside any file" };
        return Err(Diagnostic::error(format!("the template writes {what}"))
            .at(templates.sources.get(&templates.main).map(|source| source.locate(0..0)))
            .fix(
                r#"put each file between `{% filter file("name.yaml") %}` and `{% endfilter %}`"#,
            ));
    }
    for (name, text) in files.iter().filter(|(name, _)| quoting::is_yaml(name)) {
        let source = Source::new(deployment.context.environment.output.child(name).as_str(), text);
        yaml::parse(&source)
            .map_err(|error| error.note("the template would write this file, which is not YAML"))?;
    }
    Ok(Output { files, ..Output::default() })
}

fn environment(templates: &Templates, written: &Written) -> Environment<'static> {
    let mut environment = Environment::new();
    let sources = templates.sources.clone();
    environment.set_loader(move |name| Ok(sources.get(name).map(|s| s.text.replace("\r\n", "\n"))));
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_auto_escape_callback(|_| AutoEscape::Custom("quoted".into()));
    environment.set_formatter(|output, _, value| Ok(output.write_str(&quoting::mark(value)?)?));
    environment.add_function("fail", |message: &str| Err::<(), _>(refusal(message.to_owned())));
    let written = Arc::clone(written);
    environment.add_filter("file", move |body: &str, path: &str| {
        let path = quoting::unmark(path);
        check_path(&path)?;
        let text = quoting::resolve(&path, body)?;
        let mut written = written.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(other) = written.keys().find(|other| nests(other, &path) || nests(&path, other))
        {
            return Err(refusal(format!("`{path}` collides with the file `{other}`")));
        }
        written.insert(path, format!("{}\n", text.trim_start_matches('\n').trim_end()));
        Ok(minijinja::Value::from_safe_string(String::new()))
    });
    environment
}

/// Whether `path` is `other` or lies below it.
fn nests(path: &str, other: &str) -> bool {
    path.strip_prefix(other).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn is_plain(segment: &str) -> bool {
    !["", ".git"].contains(&segment.to_lowercase().trim_end_matches(['.', ' ']))
        && !segment.contains(|c: char| c.is_control() || "\\:".contains(c))
}

/// Fails unless the path names, on every platform, a file below the output that can hold our header.
fn check_path(path: &str) -> Result<(), Error> {
    if !path.split('/').all(is_plain) {
        return Err(refusal(format!("{path:?} is not a plain path inside the output folder")));
    }
    if path.ends_with(".json") {
        return Err(refusal(format!(
            "`{path}` cannot begin with the `#` comment that marks it as generated"
        )));
    }
    Ok(())
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, message)
}

fn explain(templates: &Templates, mut error: &Error) -> Diagnostic {
    // The fault in an included template is the one to show.
    while let Some(inner) = std::error::Error::source(error).and_then(|inner| inner.downcast_ref())
    {
        error = inner;
    }
    let source = error.name().and_then(|name| templates.sources.get(name));
    let location = source.map(|source| {
        let before =
            source.text.split_inclusive('\n').take(error.line().unwrap_or(1).saturating_sub(1));
        let start = before.map(str::len).sum();
        source.locate(start..start)
    });
    let message = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    let diagnostic = Diagnostic::error(format!("the template failed: {message}")).at(location);
    match error.kind() {
        ErrorKind::UndefinedError => diagnostic
            .note("a unit has `yaml` only under `source: rendered`, and `path` only without it")
            .fix("correct the name: docs/reference/templates.md lists what a template can read"),
        _ => diagnostic.fix("correct the template or its `values`"),
    }
}
