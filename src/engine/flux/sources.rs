//! The files behind a `sourceRef`.

use serde_json::json;

use super::follow::Ignored;
use super::{generator, read, write};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::follow::{Checkout, Query, Site};
use crate::k8s::{Object, ObjectId};
use crate::yaml::Node;

const GROUP: &str = "source.toolkit.fluxcd.io";
/// The name of the source that `flux bootstrap` and the Flux Operator make.
pub const BOOTSTRAP: &str = "flux-system";

/// Finds the source that a reference names. Its namespace defaults to that of its user.
pub fn find(reference: &Node, namespace: &str, site: &dyn Site) -> Option<Object> {
    site.find(Query::Named(id(reference, namespace))).pop()
}

/// Opens the source that a reference names.
pub fn open(reference: &Node, namespace: &str, site: &dyn Site) -> Result<(Checkout, Ignored)> {
    let id = id(reference, namespace);
    if id.kind == "ExternalArtifact" {
        return Ok((generator::artifact(&id, site)?, Ignored::default()));
    }
    let source = find(reference, namespace, site);
    let spec = source.as_ref().map_or(Node::null(), |source| &source.node["spec"]);
    let ignored = Ignored::of(spec);
    let synced = site.find(Query::Kind("FluxInstance")).into_iter().find(|instance| {
        let sync = &instance.node["spec"]["sync"];
        !sync.is_null()
            && id.namespace == instance.namespace()
            && id.name == sync["name"].text().unwrap_or(instance.namespace())
    });
    let synced_url =
        synced.as_ref().and_then(|instance| instance.node["spec"]["sync"]["url"].text());
    let url = spec["url"].text().or(synced_url);
    let address = url.map_or_else(|| format!("{}/{}", id.kind, id.name), str::to_owned);
    if !spec["include"].items().is_empty() {
        return Err(Diagnostic::warning(format!(
            "{id} includes other repositories, which are not read"
        )));
    }
    let environment = site.environment();
    let is_generated = !environment.is_entry() && id.name == write::branch_source(environment);
    let is_bootstrap = id.name == BOOTSTRAP && (id.namespace == BOOTSTRAP || source.is_none());
    let checkout = match site.alias(&address) {
        Some(checkout) => checkout,
        // Its URL may be that of the repository that this one was forked from.
        None if synced.is_some() || is_generated || is_bootstrap => site.working_tree(),
        None if id.kind == "GitRepository" && url.is_some() => {
            let revision = read::revision(&json!(spec["ref"])).map_err(|field| {
                Diagnostic::warning(format!(
                    "only the server can resolve the `ref.{field}` of {id}"
                ))
            })?;
            site.checkout(&address, revision.as_ref())?
        }
        None => return Err(unreachable(&address, url.is_some())),
    };
    Ok((checkout, ignored))
}

/// Returns the identity of the source that a reference names.
pub fn id(reference: &Node, namespace: &str) -> ObjectId {
    let [kind, name] = ["kind", "name"].map(|key| reference[key].text().unwrap_or_default());
    ObjectId::new(GROUP, kind, reference["namespace"].text().unwrap_or(namespace), name)
}

fn unreachable(address: &str, is_in_git: bool) -> Diagnostic {
    let why = if is_in_git { "is not read" } else { "is not in git" };
    Diagnostic::warning(format!("the source `{address}` {why}"))
        .fix("if it holds a folder of this repository, say which under the environment's `sources`")
}
