//! ConfigMap and Secret generators.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::edit;
use super::error::{Result, invalid, unsupported};
use super::loader::Loader;
use super::objects::{ResMap, Resource};
use super::setting::Setting;
use crate::yaml::{Map, Scalar};

type Data = BTreeMap<String, Vec<u8>>;

/// Runs one generator. `shared` is the kustomization's `generatorOptions`.
pub fn run(
    set: &mut ResMap,
    loader: &Loader,
    kind: &str,
    entry: Setting,
    shared: Setting,
) -> Result<()> {
    let new = generate(loader, kind, entry, shared)?;
    let behavior = entry.text("behavior");
    let builds_on_another = matches!(behavior, "merge" | "replace");
    match set.with_id(&new.id)[..] {
        [] if !builds_on_another => set.extend([Arc::new(new)]),
        [] => {
            let message = format!("there is no {} to {behavior}", new.id);
            return Err(invalid(
                message,
                "give the name and namespace that the base gives it, or remove `behavior`",
            ));
        }
        [at] if builds_on_another => {
            set.update(at, |old| take_over(old, new, behavior == "merge"))?
        }
        [_] => {
            let fix = "add `behavior: merge` or `behavior: replace`, or choose another name";
            return Err(invalid(format!("{} exists already", new.id), fix));
        }
        _ => {
            return Err(invalid(
                format!("several objects are or were {}", new.id),
                "generate it in each base",
            ));
        }
    }
    Ok(())
}

fn generate(loader: &Loader, kind: &str, entry: Setting, shared: Setting) -> Result<Resource> {
    let options = entry.get("options");
    let mut metadata = Map::default();
    for key in ["name", "namespace"] {
        // A plugin's configuration may name the object in its own metadata.
        let mut texts = [entry.text(key), entry.get("metadata").text(key)].into_iter();
        match texts.find(|text| !text.is_empty()) {
            Some(text) => edit::set_field(&mut metadata, key, edit::string(text)),
            None if key == "name" => {
                return Err(invalid("this generator has no name", "add `name`"));
            }
            None => {}
        }
    }
    for key in ["labels", "annotations"] {
        let mut pairs = shared.pairs(key);
        pairs.extend(options.pairs(key));
        edit::set_pairs(&mut metadata, key, pairs);
    }
    let mut object = Map::default();
    object.insert("apiVersion", edit::string("v1"));
    object.insert("kind", edit::string(kind));
    object.insert("metadata", metadata);
    let (mut text, mut binary) = (BTreeMap::new(), BTreeMap::new());
    for (key, bytes) in data(loader, kind, entry)? {
        if kind == "Secret" {
            text.insert(key, base64_lines(&bytes));
            continue;
        }
        match String::from_utf8(bytes) {
            Ok(value) if !survives_yaml(&value) => {
                let what = format!("what kustomize makes of the unusual characters in `{key}`");
                return Err(unsupported(what));
            }
            Ok(value) => text.insert(key, value),
            Err(error) => binary.insert(key, base64_lines(error.as_bytes())),
        };
    }
    for (key, pairs) in [("data", &text), ("binaryData", &binary)] {
        let pairs = pairs.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        edit::set_pairs(&mut object, key, pairs.collect());
    }
    if kind == "Secret" {
        let given = entry.text("type");
        object.insert("type", edit::string(if given.is_empty() { "Opaque" } else { given }));
        if text.is_empty() {
            object.insert("data", Map::default());
        }
    }
    if options.flag("immutable") || shared.flag("immutable") {
        object.insert("immutable", Scalar::plain("true"));
    }
    let mut resource = Resource::new(object.into(), entry.location());
    resource.history.is_generated = true;
    resource.history.needs_hash =
        !options.flag("disableNameSuffixHash") && !shared.flag("disableNameSuffixHash");
    Ok(resource)
}

/// Whether kustomize can read the text back once it has written it.
fn survives_yaml(text: &str) -> bool {
    let is_indented_by_tab = text.trim_start_matches('\n').starts_with('\t') && text.contains('\n');
    !is_indented_by_tab
        && !text.contains(|c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}'))
}

/// Gives the new object the place, the name and the history of the old one.
fn take_over(old: &mut Resource, new: Resource, keeps_data: bool) -> Result<()> {
    let mut node = new.node.clone();
    let object = edit::map_mut(&mut node)?;
    for key in ["data", "binaryData"].into_iter().filter(|_| keeps_data) {
        let both = old.node[key].entries().chain(new.node[key].entries());
        let pairs = both.map(|(key, value)| (key, value.text().unwrap_or_default()));
        edit::set_pairs(object, key, pairs.collect());
    }
    let metadata = edit::child_map(object, "metadata")?;
    for key in ["labels", "annotations"] {
        let mut pairs = edit::pairs(&old.node["metadata"][key]);
        pairs.extend(edit::pairs(&new.node["metadata"][key]));
        edit::set_pairs(metadata, key, pairs);
    }
    edit::set_name(metadata, &old.id.name);
    edit::set_namespace(metadata, &old.id.namespace);
    old.node = node;
    old.history.needs_hash &= new.history.needs_hash;
    if !keeps_data {
        old.origin = new.origin;
    }
    Ok(())
}

fn data(loader: &Loader, kind: &str, entry: Setting) -> Result<Data> {
    let mut data = Data::new();
    for file in entry.list("envs") {
        let source = file.blame(loader.source(file.as_str()))?;
        for (key, value) in variables(&source.text) {
            // What is read as a key may be one line of a value that has several.
            if kind == "Secret" && data.contains_key(key) {
                let at = key.as_ptr().addr() - source.text.as_ptr().addr();
                let line = source.locate(at..at).line();
                let message = format!("line {line} of `{}` repeats a key", file.as_str());
                let fix = "remove one of them; a value of several lines belongs under `files`";
                return Err(file.invalid(message, fix));
            }
            add(&mut data, file, key, value.into())?;
        }
    }
    for literal in entry.list("literals") {
        let Some((key, value)) =
            literal.as_str().split_once('=').filter(|(key, _)| !key.is_empty())
        else {
            // The literal's own line would show what may be a secret.
            let error = invalid("one of these literals has no key", "write each as `KEY=value`");
            return Err(error.at(entry.key_location("literals")));
        };
        let unquoted = ['"', '\'']
            .into_iter()
            .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        add(&mut data, literal, key, unquoted.unwrap_or(value).into())?;
    }
    for file in entry.list("files") {
        let text = file.as_str();
        let (key, path) =
            text.split_once('=').unwrap_or((text.rsplit('/').next().unwrap_or(text), text));
        if key.is_empty() || path.is_empty() || path.contains('=') {
            return Err(
                file.invalid(format!("`{text}` names no file"), "write `path` or `key=path`")
            );
        }
        add(&mut data, file, key, file.blame(loader.bytes(path))?)?;
    }
    Ok(data)
}

fn add(data: &mut Data, from: Setting, key: &str, value: Vec<u8>) -> Result<()> {
    if data.insert(key.to_owned(), value).is_some() {
        return Err(from.invalid(format!("the key `{key}` is given twice"), "remove one of them"));
    }
    Ok(())
}

/// Parses the lines of an env file. Quotes are part of the value.
fn variables(text: &str) -> impl Iterator<Item = (&str, &str)> {
    /// kustomize stops reading, without a word, at a line of this length.
    const MAX_LINE_LEN: usize = 64 << 10;
    text.strip_prefix('\u{feff}')
        .unwrap_or(text)
        .split('\n')
        .take_while(|line| line.len() < MAX_LINE_LEN)
        .map(|line| line.strip_suffix('\r').unwrap_or(line).trim_start())
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split_once('=').unwrap_or((line, "")))
        .filter(|(key, _)| !key.is_empty())
}

/// Encodes bytes as wrapped base64. The line breaks are part of the value, and so of the name's
/// hash.
fn base64_lines(bytes: &[u8]) -> String {
    const WIDTH: usize = 70;
    let encoded = BASE64_STANDARD.encode(bytes);
    if encoded.len() < WIDTH {
        return encoded;
    }
    encoded
        .as_bytes()
        .chunks(WIDTH)
        .flat_map(|line| line.iter().map(|byte| char::from(*byte)).chain(['\n']))
        .collect()
}
