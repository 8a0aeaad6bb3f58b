//! Webhooks before what they intercept.
//!
//! Unlike the `rules`, this depends on three objects at once: the webhook, the object or its pods,
//! and their Namespace. Only webhooks that fail closed count.

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::catalog::{Catalog, UnitObject};
use super::edge::{Evidence, Strength, of_chart};
use super::rules::{pod_strength, pod_template};
use super::selector;
use crate::k8s::kinds::{self, Kinds};
use crate::k8s::{Object, ObjectId};
use crate::model::Unit;
use crate::yaml::Node;

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

struct Webhook<'a> {
    configuration: UnitObject<'a>,
    node: &'a Node,
    /// The Service that answers, if the stack holds it.
    service: Option<UnitObject<'a>>,
}

/// A creation, as the API server presents it to webhooks.
struct Request<'a> {
    group: &'a str,
    version: &'a str,
    resource: CompactString,
    /// `None` for a cluster-scoped kind.
    namespace: Option<&'a str>,
    labels: &'a Node,
}

/// The admission and conversion webhooks of a stack.
pub(super) struct Webhooks<'a> {
    kinds: &'a Kinds,
    catalog: &'a Catalog<'a>,
    all: Vec<Webhook<'a>>,
    /// Indices into `all`, by each API group that a webhook's rules name, `*` included.
    by_group: FxHashMap<&'a str, Vec<usize>>,
    /// The Services of conversion webhooks that a CRD names, by group and kind.
    converters: FxHashMap<(&'a str, &'a str), UnitObject<'a>>,
}

impl<'a> Webhooks<'a> {
    pub fn new(
        units: &'a [Unit],
        here: &[usize],
        kinds: &'a Kinds,
        catalog: &'a Catalog<'a>,
    ) -> Self {
        let (by_group, converters) = Default::default();
        let mut webhooks = Self { kinds, catalog, all: Vec::new(), by_group, converters };
        for &unit in here {
            for object in units[unit].with_expansions() {
                if is_configuration(object) {
                    webhooks.add_configuration(UnitObject { unit, object });
                } else if kinds::is_crd(object) {
                    webhooks.add_converter(&object.node["spec"]);
                }
            }
        }
        webhooks
    }

    fn add_configuration(&mut self, configuration: UnitObject<'a>) {
        let default_policy =
            if configuration.object.version() == "v1beta1" { "Ignore" } else { "Fail" };
        for node in configuration.object.node["webhooks"].items() {
            if node["failurePolicy"].text().unwrap_or(default_policy) != "Fail" {
                continue;
            }
            for group in node["rules"].items().iter().flat_map(|rule| rule["apiGroups"].texts()) {
                self.by_group.entry(group).or_default().push(self.all.len());
            }
            self.all.push(Webhook { configuration, node, service: self.service(node) });
        }
    }

    fn add_converter(&mut self, spec: &'a Node) {
        if let (Some(group), Some(kind)) = (spec["group"].text(), spec["names"]["kind"].text())
            && let Some(service) = self.service(&spec["conversion"]["webhook"])
        {
            self.converters.insert((group, kind), service);
        }
    }

    fn service(&self, webhook: &Node) -> Option<UnitObject<'a>> {
        let service = &webhook["clientConfig"]["service"];
        let (namespace, name) = (service["namespace"].text()?, service["name"].text()?);
        self.catalog.object(&ObjectId::new("", "Service", namespace, name))
    }

    /// Returns the other units that must be ready for the object and its pods to be admitted
    /// properly.
    pub fn intercepting(&self, subject: UnitObject) -> Vec<(usize, Evidence)> {
        let object = subject.object;
        let mut found = Vec::new();
        if let Some(&service) = self.converters.get(&(object.group(), object.kind()))
            && service.unit != subject.unit
        {
            let predicate = format!("is converted by {}", service.object.id());
            found.push(self.evidence(object, service, Strength::Preferred, &predicate));
        }
        for (request, verb) in self.requests(object) {
            for webhook in self.candidates(request.group) {
                // What runs a webhook cannot wait for it.
                let units = [Some(webhook.configuration), webhook.service];
                if units.iter().flatten().any(|provider| provider.unit == subject.unit) {
                    continue;
                }
                let Some(strength) = self.strength(webhook, &request, object) else { continue };
                let predicate = format!(
                    "{verb} intercepted by {} ({})",
                    self.kinds.id(webhook.configuration.object),
                    webhook.node["name"].text().unwrap_or_default()
                );
                if let Some(service) =
                    webhook.service.filter(|service| service.unit != webhook.configuration.unit)
                {
                    let predicate = format!("{predicate}, from {}", service.object.id());
                    found.push(self.evidence(object, service, strength, &predicate));
                }
                found.push(self.evidence(object, webhook.configuration, strength, &predicate));
            }
        }
        found
    }

    /// Returns the provider's unit, and the evidence that `object` waits for it.
    fn evidence(
        &self,
        object: &Object,
        provider: UnitObject,
        strength: Strength,
        predicate: &str,
    ) -> (usize, Evidence) {
        let id = self.kinds.id(object);
        let evidence = Evidence {
            rule: "webhook",
            strength,
            reason: format!("{id}{} {predicate}{}", of_chart(object), of_chart(provider.object)),
            object: Some(id),
            provider: Some(self.kinds.id(provider.object)),
            location: object.origin.clone(),
        };
        (provider.unit, evidence)
    }

    /// Returns what applying the object creates: itself, and its pods.
    fn requests<'o>(&self, object: &'o Object) -> Vec<(Request<'o>, &'static str)> {
        // The API server never sends admission objects to webhooks.
        if self.all.is_empty() || object.group() == "admissionregistration.k8s.io" {
            return Vec::new();
        }
        let namespaced = self.kinds.is_namespaced(object).unwrap_or(!object.namespace().is_empty());
        let namespace = Some(object.namespace()).filter(|name| !name.is_empty());
        let namespace = namespaced.then(|| namespace.unwrap_or("default"));
        let itself = Request {
            group: object.group(),
            version: object.version(),
            resource: self.kinds.resource(object),
            namespace,
            labels: object.labels(),
        };
        let pods = pod_template(object).filter(|_| !object.is("", "Pod")).map(|template| {
            let labels = &template["metadata"]["labels"];
            Request { group: "", version: "v1", resource: "pods".into(), namespace, labels }
        });
        std::iter::once((itself, "is")).chain(pods.map(|pods| (pods, "has pods"))).collect()
    }

    fn candidates(&self, group: &str) -> impl Iterator<Item = &Webhook<'a>> {
        let lists = [group, "*"].into_iter().filter_map(|group| self.by_group.get(group));
        let mut indices: Vec<usize> = lists.flatten().copied().collect();
        indices.sort_unstable();
        indices.dedup();
        indices.into_iter().map(|index| &self.all[index])
    }

    /// Returns how much the object depends on the webhook, or `None` if that does not intercept the
    /// request.
    fn strength(&self, webhook: &Webhook, request: &Request, object: &Object) -> Option<Strength> {
        let node = webhook.node;
        let exact = node["matchPolicy"].text() == Some("Exact");
        let is_namespace = object.is("", "Namespace");
        let own_name = is_namespace.then(|| object.name());
        if !node["rules"].items().iter().any(|rule| request.matches(rule, exact))
            || !selects(&node["objectSelector"], request.labels, own_name)
        {
            return None;
        }

        let mut certain = node["matchConditions"].items().is_empty();
        let by_namespace = &node["namespaceSelector"];
        let selected = match request.namespace {
            Some(name) => {
                let namespace = self.catalog.object(&ObjectId::new("", "Namespace", "", name));
                // A namespace from outside may carry a label that exempts it.
                certain &= namespace.is_some() || by_namespace.entries().next().is_none();
                let labels = namespace.map_or(Node::null(), |namespace| namespace.object.labels());
                selects(by_namespace, labels, Some(name))
            }
            None => !is_namespace || selects(by_namespace, request.labels, own_name),
        };

        // Built-in kinds are accepted before the webhook exists. Only a pod then stays wrong.
        let mutating = webhook.configuration.object.kind() == "MutatingWebhookConfiguration";
        let is_pod = request.group.is_empty() && request.resource == "pods";
        let matters = if is_pod { mutating } else { !kinds::is_built_in(object) };
        let strength = match certain && matters {
            true if is_pod => pod_strength(object),
            true => Strength::Required,
            false => Strength::Preferred,
        };
        selected.then_some(strength)
    }
}

/// Whether a selector matches `labels`. For a Namespace, `name` is its name, which the API server
/// adds as a label.
fn selects(selector: &Node, labels: &Node, name: Option<&str>) -> bool {
    selector::matches(selector, |key| name.filter(|_| key == NAME_LABEL).or(labels[key].text()))
}

impl Request<'_> {
    fn matches(&self, rule: &Node, exact_version: bool) -> bool {
        let lists = |field: &str, value: &str| rule[field].texts().any(|v| v == "*" || v == value);
        let mut resources =
            rule["resources"].texts().map(|text| text.strip_suffix("/*").unwrap_or(text));
        let in_scope = match rule["scope"].text() {
            Some("Cluster") => self.namespace.is_none(),
            Some("Namespaced") => self.namespace.is_some(),
            _ => true,
        };
        in_scope
            && lists("operations", "CREATE")
            && lists("apiGroups", self.group)
            && (!exact_version || lists("apiVersions", self.version))
            && resources.any(|resource| resource == "*" || resource == self.resource)
    }
}

pub(super) fn is_configuration(object: &Object) -> bool {
    object.group() == "admissionregistration.k8s.io"
        && object.kind().ends_with("WebhookConfiguration")
}

/// Returns everything but the identity that this module, or `Kinds`, reads of an object.
pub(super) fn inputs(object: &Object) -> Vec<&Node> {
    let node = &object.node;
    let mut inputs = vec![&node["apiVersion"], object.labels(), &node["webhooks"]];
    inputs.extend(pod_template(object).map(|template| &template["metadata"]["labels"]));
    if kinds::is_crd(object) {
        inputs.extend(["scope", "names", "conversion"].map(|field| &node["spec"][field]));
    }
    inputs
}
