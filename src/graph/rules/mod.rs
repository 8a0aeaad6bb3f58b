//! One file per rule. Each looks at one object and records what it needs and provides.

mod api;
mod cert_manager;
mod class;
mod flux;
mod istio;
mod namespace;
pub mod olm;
mod pod;
mod role;
mod secret_operator;
mod webhook;

pub(super) use pod::pod_strength;
pub use pod::pod_template;

use super::facts::Recorder;
use crate::k8s::Object;

pub(super) struct Rule {
    /// Shown with the evidence, and listed in docs/reference/order.md.
    pub id: &'static str,
    pub describe: fn(&Object, &mut Recorder),
}

pub(super) const ALL: &[Rule] = &[
    Rule { id: "api", describe: api::describe },
    Rule { id: "olm", describe: olm::describe },
    Rule { id: "namespace", describe: namespace::describe },
    Rule { id: "pod", describe: pod::describe },
    Rule { id: "class", describe: class::describe },
    Rule { id: "role", describe: role::describe },
    Rule { id: "webhook", describe: webhook::describe },
    Rule { id: "cert-manager", describe: cert_manager::describe },
    Rule { id: "secret-operator", describe: secret_operator::describe },
    Rule { id: "istio", describe: istio::describe },
    Rule { id: "flux", describe: flux::describe },
];
