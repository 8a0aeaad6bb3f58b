//! Hands an object, a patch or a chart's values to the finders of its kind.

use super::join::{Identity, UNRESOLVED};
use super::scan::Scan;
use super::{Found, argo, flux, images, patch, template};
use crate::bump::pin::Kind;
use crate::yaml::Node;

/// Adds what `node` pins. A patch is about its `target`, whatever it calls itself.
pub fn scan(scan: &Scan, node: &Node, target: Option<&Identity>, found: &mut Found) {
    let mut identity = Identity::of(node);
    if let Some(target) = target {
        let kind = if target.kind.is_empty() { identity.kind } else { target.kind.clone() };
        identity = Identity { kind, ..target.clone() };
    } else if identity.kind.is_empty() {
        identity = Identity::of_values(scan.file.as_str());
    }
    if matches!(&*identity.kind, "Secret" | "CustomResourceDefinition") {
        return;
    }
    match node.as_list().filter(|_| target.is_some()) {
        Some(operations) => by_kind(scan, &patch::written(operations), &identity, found),
        None => by_kind(scan, node, &identity, found),
    }
}

fn by_kind(scan: &Scan, node: &Node, identity: &Identity, found: &mut Found) {
    let spec = &node["spec"];
    // A JSON patch has no `apiVersion`, so there the kind decides.
    let is_in = |group| node["apiVersion"].text().is_none_or(|api| api.contains(group));
    match &*identity.kind {
        "List" => node["items"].items().iter().for_each(|it| self::scan(scan, it, None, found)),
        "Application" if is_in("argoproj.io/") => argo::scan(scan, identity, spec, found),
        "ApplicationSet" if is_in("argoproj.io/") => application_set(scan, identity, spec, found),
        "ResourceSet" if is_in("fluxcd.controlplane.io/") => {
            resource_set(scan, identity, spec, found)
        }
        "HelmRelease" | "HelmChart" | "HelmRepository" | "GitRepository" | "OCIRepository"
        | "Kustomization" | "FluxInstance"
            if is_in("fluxcd.") =>
        {
            images::scan(scan, identity, node, found);
            flux::scan(scan, identity, spec, found);
        }
        _ => images::scan(scan, identity, node, found),
    }
}

fn application_set(scan: &Scan, identity: &Identity, spec: &Node, found: &mut Found) {
    images::scan(scan, identity, &spec["generators"], found);
    let scopes = template::of_generators(&spec["generators"]);
    // A generator may have a template of its own, which is laid over the set's.
    let mut templates = vec![&spec["template"]];
    spec["generators"].walk(&mut |node| templates.extend(node.get("template")));
    for instance in templates.into_iter().flat_map(|it| template::instances(&it["spec"], &scopes)) {
        argo::scan(scan, identity, &instance, found);
    }
}

fn resource_set(scan: &Scan, identity: &Identity, spec: &Node, found: &mut Found) {
    images::scan(scan, identity, &spec["inputs"], found);
    let scopes: Vec<_> = spec["inputs"].items().iter().map(|it| template::scope("", it)).collect();
    for instance in template::instances(&spec["resources"], &scopes) {
        instance.items().iter().for_each(|it| self::scan(scan, it, None, found));
    }
    let (text, mut is_read) = (&spec["resourcesTemplate"], false);
    scan.inside(text, |inner| {
        is_read = true;
        self::scan(inner, inner.document, None, found);
    });
    if !is_read && text.text().is_some_and(super::may_hold_a_pin) {
        let mut pin = scan.part(Kind::Source, UNRESOLVED, text, 0..0);
        pin.name = identity.name.clone().unwrap_or_default();
        pin.hold("its `resourcesTemplate` is not YAML until it is filled in");
        found.pins.push(pin);
    }
}
