//! Names that the API server rejects.

use super::Subject;
use super::variable::{self, variables};
use crate::diagnostic::Diagnostic;
use crate::k8s::Object;
use crate::k8s::kinds;
use crate::model::Unit;
use crate::schema::spelling::{self, is_dns_label};

const LABEL: &str = "at most 63 lower-case letters, digits and `-`";

pub(super) fn invalid(subject: &Subject, unit: &Unit, object: &Object) -> Option<Diagnostic> {
    // Only a hook is created with a name that the API server completes.
    let is_hook = object.chart.is_some() || object.annotation("argocd.argoproj.io/hook").is_some();
    if object.name().is_empty() && is_hook {
        return None;
    }
    let namespace = subject.kinds.namespace(object);
    let is_final = |text: &str| !unit.deployer.may_substitute(text);
    let (field, text, allowed) = match broken_rule(object) {
        Some(allowed) if is_final(object.name()) => ("name", object.name(), allowed),
        _ if !namespace.is_empty() && !is_dns_label(namespace) && is_final(namespace) => {
            ("namespace", namespace, LABEL)
        }
        _ => return None,
    };
    let error = Diagnostic::error(format!("{} has an invalid {field}", subject.id(object)));
    Some(match variables(text).next() {
        Some(name) => error.note(format!("nothing replaced `$({name})`")).fix(variable::FIX),
        None => error.fix(format!("use {allowed}")),
    })
}

/// Says what the kind allows, if the object's name is something else.
fn broken_rule(object: &Object) -> Option<&'static str> {
    let name = object.name();
    let is_subdomain = |longest| name.len() <= longest && spelling::is_subdomain(name);
    let is_segment = || !matches!(name, "" | "." | "..") && !name.contains(['/', '%']);
    let segment = "any name without `/` or `%`";
    let kind = if kinds::is_built_in(object) { object.kind() } else { "" };
    let (valid, allowed) = match kind {
        "Service" if name.starts_with(|c: char| c.is_ascii_digit()) => {
            (false, "a name that starts with a letter")
        }
        "Namespace" | "Service" | "StatefulSet" => (is_dns_label(name), LABEL),
        "CronJob" => (is_subdomain(52), "at most 52 lower-case letters, digits, `-` and `.`"),
        // The name becomes a label of its pods.
        "Job" if !object.node["spec"]["manualSelector"].is_true() => {
            (is_subdomain(63), "at most 63 lower-case letters, digits, `-` and `.`")
        }
        "Role"
        | "RoleBinding"
        | "ClusterRole"
        | "ClusterRoleBinding"
        | "PodDisruptionBudget"
        | "APIService"
        | "CertificateSigningRequest"
        | "ClusterTrustBundle"
        | "IPAddress"
        | "CSIDriver"
        | "Event" => (is_segment(), segment),
        // Served by an API server of their own, with rules of its own.
        _ if object.group().ends_with(".openshift.io") => (is_segment(), segment),
        _ => (is_subdomain(253), "at most 253 lower-case letters, digits, `-` and `.`"),
    };
    (!valid).then_some(allowed)
}
