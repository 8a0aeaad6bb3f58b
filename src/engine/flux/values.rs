//! The values that Flux gives a chart (fluxcd/pkg chartutil/values.go).

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::engine::follow::{Query, Site};
use crate::helm::{self, Lacking, Parameter, Request, Values, Written, values};
use crate::k8s::{Object, ObjectId};
use crate::yaml::{self, Duplicates, Node, Scalar};

/// The kinds of which an operator makes a Secret with values that git does not show.
pub const SECRET_MAKERS: [&str; 2] = ["ExternalSecret", "SealedSecret"];
/// A longer number in a file of values is printed with an exponent.
const MAX_PLAIN_DIGITS: usize = 6;
const KEEP_IN_GIT: &str = "keep secrets out of a release's values, and name their Secret instead";

/// A value with a `targetPath`.
struct Target {
    parameter: Parameter,
    keys: Vec<String>,
    /// Whether it is written into a map of the inline values, and so is not replaced by them.
    beats_inline: bool,
}

/// Gives the request the release's `valuesFrom`, and then its `values`.
pub fn add(release: &Object, site: &dyn Site, request: &mut Request) -> Result<()> {
    let spec = &release.node["spec"];
    let (inline, mut so_far) = (&spec["values"], Node::NULL);
    let mut targets: Vec<Target> = Vec::new();
    for reference in spec["valuesFrom"].items() {
        let Some((source, written)) = read(reference, release, site, request)? else { continue };
        let Some(path) = reference["targetPath"].text().filter(|path| !path.is_empty()) else {
            let layer = yaml::parse_with(&source, Duplicates::LastWins).unwrap_or_default();
            for layer in layer.iter().filter(|layer| layer.as_map().is_some()) {
                targets.retain(|target| {
                    target.beats_inline || values::at(layer, &target.keys).is_none()
                });
                values::merge(&mut so_far, layer);
            }
            request.values.push(Values::Text(source, written));
            continue;
        };
        let keys = values::keys(path);
        let parent = keys.split_last().map_or(&[][..], |(_, parent)| parent);
        let is_set_inline = values::at(inline, &keys).is_some();
        let beats_inline = is_set_inline
            && values::at(&so_far, if path.contains('[') { &keys } else { parent }).is_none();
        if is_set_inline && !path.contains('[') {
            request.remarks.push(clash(path, beats_inline).at(release.origin.clone()));
        }
        // Flux lays the inline values over what it has before it sets the path.
        if inline.as_map().is_some() {
            values::merge(&mut so_far, inline);
            request.values.push(Values::inline(inline)?);
        }
        if beats_inline || !is_set_inline {
            let is_secret = written == Written::Secret;
            let parameter = Parameter { is_secret, ..parameter(reference, path, &source.text) };
            targets.push(Target { parameter, keys, beats_inline });
        }
    }
    if !inline.is_null() {
        request.values.push(Values::inline(inline)?);
    }
    targets.into_iter().try_for_each(|target| target.add_to(request))
}

/// Returns the data of the ConfigMaps and Secrets that the release reads.
pub fn inputs(release: &Object, site: &dyn Site) -> Vec<Node> {
    let holders = holders(release, site).into_iter();
    holders.flat_map(|holder| ["data", "stringData"].map(|key| holder.node[key].clone())).collect()
}

/// Lists the files in which those ConfigMaps are written or generated.
pub fn files(release: &Object, site: &dyn Site) -> Vec<Arc<Source>> {
    let maps = holders(release, site).into_iter().filter(|holder| holder.kind() == "ConfigMap");
    maps.filter_map(|map| Some(Arc::clone(map.origin?.source()))).collect()
}

fn holders(release: &Object, site: &dyn Site) -> Vec<Object> {
    let references = release.node["spec"]["valuesFrom"].items().iter();
    references.flat_map(|each| site.find(Query::Named(holder_id(each, release)))).collect()
}

fn holder_id(reference: &Node, release: &Object) -> ObjectId {
    let [kind, name] = ["kind", "name"].map(|key| reference[key].text().unwrap_or_default());
    ObjectId::new("", kind, release.namespace(), name)
}

/// Returns the text that one entry of `valuesFrom` names, or `None` if it is optional and not there.
fn read(
    reference: &Node,
    release: &Object,
    site: &dyn Site,
    request: &mut Request,
) -> Result<Option<(Arc<Source>, Written)>> {
    let (id, is_optional) = (holder_id(reference, release), reference["optional"].is_true());
    let Some(holder) = site.find(Query::Named(id.clone())).pop() else {
        let fix = if id.kind == "Secret" { KEEP_IN_GIT } else { "keep the ConfigMap in git" };
        if !is_optional || is_made_on_cluster(&id, site) {
            return Err(helm::unknown(format!("the values in {id} are not in git")).fix(fix));
        }
        request.lacking = Some(Lacking { what: "its optional values", fix: KEEP_IN_GIT });
        return Ok(None);
    };
    let key = reference["valuesKey"].text().unwrap_or("values.yaml");
    let (name, is_secret) = (format!("{id}: {key}"), id.kind == "Secret");
    let encrypted = || helm::unknown(format!("the values in {id} are encrypted")).fix(KEEP_IN_GIT);
    let bytes = match (holder.node["stringData"][key].text(), holder.node["data"][key].text()) {
        (Some(text), _) | (_, Some(text)) if text.starts_with("ENC[") => return Err(encrypted()),
        (Some(text), _) => text.into(),
        (_, Some(text)) if !is_secret => text.into(),
        (_, Some(text)) => {
            BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).map_err(|_| {
                helm::unknown(format!("the values in {id} are not base64"))
                    .fix("correct the Secret")
            })?
        }
        (None, None) if is_optional => return Ok(None),
        // What fills an empty one may well be on the cluster.
        (None, None) if ["data", "stringData"].iter().all(|map| holder.node[*map].is_null()) => {
            return Err(helm::unknown(format!("{id} is empty in git")).fix(KEEP_IN_GIT));
        }
        (None, None) => {
            return Err(Diagnostic::error(format!("{id} has no key `{key}`"))
                .fix("correct the `valuesKey`, or make the entry `optional`"));
        }
    };
    let source = Source::from_bytes(name, bytes).map_err(|error| error.relocate(|_| None))?;
    if source.text.contains("ENC[AES256_GCM,") {
        return Err(encrypted());
    }
    Ok(Some((source, if is_secret { Written::Secret } else { Written::Object })))
}

fn is_made_on_cluster(id: &ObjectId, site: &dyn Site) -> bool {
    let mut makers = SECRET_MAKERS.iter().flat_map(|kind| site.find(Query::Kind(kind)));
    id.kind == "Secret"
        && makers.any(|maker| {
            let name = maker.node["spec"]["target"]["name"].text().unwrap_or(maker.name());
            id.name == name && id.namespace == maker.namespace()
        })
}

/// Text in quotes is a string, and any other is read as `--set` reads it.
fn parameter(reference: &Node, path: &str, text: &str) -> Parameter {
    let is_quoted = ['"', '\''].iter().any(|q| text.starts_with(*q) && text.ends_with(*q));
    match is_quoted {
        _ if reference["literal"].is_true() => Parameter::text(path, text),
        true => Parameter::spelled(path, text.trim_matches(['"', '\'']), true),
        false => Parameter::spelled(path, text, false),
    }
}

fn clash(path: &str, beats_inline: bool) -> Diagnostic {
    let winner = if beats_inline { "targetPath" } else { "values" };
    Diagnostic::warning(format!("both a `targetPath` and `values` set `{path}`"))
        .note(format!("the `{winner}` wins, but only by the order and depth of the entries"))
        .fix("set it in one place")
}

impl Target {
    /// A Secret's value must stay off helm's command line, which any user can read.
    fn add_to(self, request: &mut Request) -> Result<()> {
        let Self { parameter, keys, .. } = self;
        if !parameter.is_secret || !parameter.is_on_command_line() {
            request.parameters.push(parameter);
        } else if parameter.path.contains('[') || parameter.value.contains([',', '{']) {
            let message = format!("a Secret gives `{}` what Flux reads as a list", parameter.path);
            return Err(
                helm::unknown(message).fix("escape its commas, or keep it in a values file")
            );
        } else if parameter.value.len() > MAX_PLAIN_DIGITS {
            request.parameters.push(Parameter {
                is_secret: true,
                ..Parameter::text(&parameter.path, &parameter.value)
            });
        } else {
            let layer = values::nested(&keys, Scalar::plain(parameter.value).into());
            let source = Source::new(parameter.path, yaml::to_string(&layer)?);
            request.values.push(Values::Text(source, Written::Secret));
        }
        Ok(())
    }
}
