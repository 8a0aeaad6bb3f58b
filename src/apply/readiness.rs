//! Whether a live object works yet, judged by its status.

use serde_json::Value;

use crate::k8s::json::items;
use Readiness::{Failed, Pending, Ready};

#[derive(Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Pending(String),
    /// Waiting longer would not help.
    Failed(String),
}

/// Judges a live object by the rules of its kind, or else by its conditions.
pub fn of(live: &Value) -> Readiness {
    let status = &live["status"];
    if super::ownership::is_terminating(live) {
        return Pending("it is being deleted".to_owned());
    }
    if is_behind(status, live) {
        return Pending("its controller has not seen the latest change".to_owned());
    }
    let group = live["apiVersion"].as_str().and_then(|v| v.split_once('/')).map_or("", |v| v.0);
    match (group, live["kind"].as_str().unwrap_or_default()) {
        ("apps", _) | ("", "ReplicationController")
            if status["observedGeneration"].is_null() && !live["spec"].is_null() =>
        {
            Pending("its controller has not seen it".to_owned())
        }
        ("apps", "Deployment") => deployment(live),
        ("apps", "StatefulSet") => stateful_set(live),
        ("apps", "DaemonSet") => daemon_set(live),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            pods(status, &[("availableReplicas", "available")], replicas(live))
        }
        ("batch", "Job") if live["spec"]["suspend"] == true => Ready,
        ("batch", "Job") => finished(live),
        ("", "Pod") if status["phase"] == "Succeeded" || status["phase"] == "Failed" => {
            finished(live)
        }
        ("", "Pod") => requires(live, "Ready"),
        // A claim may bind only once a pod of a later unit mounts it. That pod is awaited.
        ("", "PersistentVolumeClaim") if status["phase"] == "Lost" => {
            Failed("its volume is lost".to_owned())
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            match condition(live, "NamesAccepted", "False") {
                // A new CRD starts out this way.
                Some(refused) if refused["reason"] != "NotAccepted" => Failed(explain(refused)),
                _ => requires(live, "Established"),
            }
        }
        ("apiregistration.k8s.io", "APIService") => requires(live, "Available"),
        _ => by_conditions(live),
    }
}

/// Whether a Job or a Pod has run to its end.
pub fn finished(live: &Value) -> Readiness {
    let status = &live["status"];
    match condition(live, "Failed", "True") {
        Some(failed) => Failed(explain(failed)),
        None if status["phase"] == "Failed" => Failed(explain(status)),
        None if status["phase"] == "Succeeded" => Ready,
        None if condition(live, "Complete", "True").is_some() => Ready,
        None => Pending("it has not finished".to_owned()),
    }
}

pub fn may_still_succeed(live: &Value) -> bool {
    !super::ownership::is_terminating(live) && !matches!(finished(live), Failed(_))
}

/// Whether the object has yet to get the `Ready` condition that its CRD shows as a column. Without
/// this, a Certificate would count as ready before cert-manager had looked at it.
pub fn lacks_promised_condition(live: &Value, crd: &Value) -> bool {
    let version = live["apiVersion"].as_str().and_then(|v| v.rsplit('/').next());
    let versions = items(&crd["spec"]["versions"]).filter(|v| v["name"].as_str() == version);
    let mut paths = versions
        .flat_map(|version| items(&version["additionalPrinterColumns"]))
        .filter_map(|column| column["jsonPath"].as_str());
    !has_ready_condition(live) && !is_never_reconciled(live) && paths.any(selects_ready)
}

fn selects_ready(json_path: &str) -> bool {
    json_path.replace([' ', '\'', '"'], "").starts_with(".status.conditions[?(@.type==Ready)]")
}

pub fn has_ready_condition(live: &Value) -> bool {
    conditions(live).any(|condition| condition["type"] == "Ready")
}

/// Whether the object is suspended or an OCI HelmRepository. Flux gives those no status.
fn is_never_reconciled(live: &Value) -> bool {
    live["spec"]["suspend"] == true
        || (live["kind"] == "HelmRepository" && live["spec"]["type"] == "oci")
}

fn deployment(live: &Value) -> Readiness {
    let status = &live["status"];
    if let Some(stuck) = condition(live, "Progressing", "False") {
        let gave_up = stuck["reason"] == "ProgressDeadlineExceeded";
        return if gave_up { Failed(explain(stuck)) } else { Pending(explain(stuck)) };
    }
    let counts = [("updatedReplicas", "updated"), ("availableReplicas", "available")];
    let old = count(status, "replicas").saturating_sub(count(status, "updatedReplicas"));
    match pods(status, &counts, replicas(live)) {
        Ready if old > 0 => Pending(format!("old pods still running: {old}")),
        Ready => Ready,
        short => condition(live, "ReplicaFailure", "True").map_or(short, |c| Pending(explain(c))),
    }
}

fn stateful_set(live: &Value) -> Readiness {
    let strategy = &live["spec"]["updateStrategy"];
    let to_update = match strategy["type"].as_str() {
        Some("OnDelete") => 0,
        _ => replicas(live).saturating_sub(count(&strategy["rollingUpdate"], "partition")),
    };
    match pods(&live["status"], &[("updatedReplicas", "updated")], to_update) {
        Ready => pods(&live["status"], &[("readyReplicas", "ready")], replicas(live)),
        short => short,
    }
}

fn daemon_set(live: &Value) -> Readiness {
    let counts = [("updatedNumberScheduled", "updated"), ("numberAvailable", "available")];
    let skipped = usize::from(live["spec"]["updateStrategy"]["type"] == "OnDelete");
    pods(&live["status"], &counts[skipped..], count(&live["status"], "desiredNumberScheduled"))
}

/// Judges by the kstatus conventions, which Flux and kpt read too.
fn by_conditions(live: &Value) -> Readiness {
    let ready = conditions(live).find(|condition| condition["type"] == "Ready");
    if is_never_reconciled(live) {
        Ready
    } else if ready.is_some_and(|ready| is_behind(ready, live)) {
        Pending("its controller has not seen the latest change".to_owned())
    } else if let Some(stalled) = condition(live, "Stalled", "True") {
        Failed(explain(stalled))
    } else if let Some(unready) = ready.filter(|ready| ready["status"] != "True") {
        Pending(explain(unready))
    } else {
        condition(live, "Reconciling", "True").map_or(Ready, |busy| Pending(explain(busy)))
    }
}

fn requires(live: &Value, kind: &str) -> Readiness {
    match conditions(live).find(|condition| condition["type"] == kind) {
        Some(condition) if condition["status"] == "True" => Ready,
        Some(condition) => Pending(explain(condition)),
        None => Pending(format!("it is not {kind}")),
    }
}

fn pods(status: &Value, counts: &[(&str, &str)], wanted: u64) -> Readiness {
    match counts.iter().find(|(key, _)| count(status, key) < wanted) {
        Some((key, state)) => Pending(format!("{} of {wanted} pods {state}", count(status, key))),
        None => Ready,
    }
}

fn is_behind(observer: &Value, live: &Value) -> bool {
    let generations =
        observer["observedGeneration"].as_i64().zip(live["metadata"]["generation"].as_i64());
    generations.is_some_and(|(observed, latest)| observed < latest) && !is_never_reconciled(live)
}

fn replicas(live: &Value) -> u64 {
    live["spec"]["replicas"].as_u64().unwrap_or(1)
}

fn count(holder: &Value, key: &str) -> u64 {
    holder[key].as_u64().unwrap_or(0)
}

fn conditions(live: &Value) -> impl Iterator<Item = &Value> {
    items(&live["status"]["conditions"])
}

fn condition<'a>(live: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    conditions(live).find(|condition| condition["type"] == kind && condition["status"] == status)
}

fn explain(condition: &Value) -> String {
    let text = |key: &str| condition[key].as_str().filter(|text| !text.is_empty());
    match (text("message").or(text("reason")), text("type").zip(text("status"))) {
        (Some(said), _) => said.to_owned(),
        (None, Some((kind, status))) => format!("{kind} is {status}"),
        (None, None) => "it failed".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn live(kind: &str, spec: Value, status: Value) -> Value {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2},
            "spec": spec, "status": status})
    }

    fn pending(reason: &str) -> Readiness {
        Pending(reason.to_owned())
    }

    fn rollout(observed: u64, all: u64, updated: u64, available: u64) -> Readiness {
        let status = json!({"observedGeneration": observed, "replicas": all,
            "updatedReplicas": updated, "availableReplicas": available});
        of(&live("apps/v1 Deployment", json!({"replicas": 2}), status))
    }

    #[test]
    fn a_deployment_is_ready_when_its_rollout_is_over() {
        assert_eq!(rollout(1, 2, 2, 2), pending("its controller has not seen the latest change"));
        assert_eq!(rollout(2, 3, 1, 2), pending("1 of 2 pods updated"));
        assert_eq!(rollout(2, 3, 2, 2), pending("old pods still running: 1"));
        assert_eq!(rollout(2, 2, 2, 1), pending("1 of 2 pods available"));
        assert_eq!(rollout(2, 2, 2, 2), Ready);
    }

    fn set(kind: &str, strategy: Value) -> Readiness {
        let status = json!({"observedGeneration": 2, "readyReplicas": 3, "updatedReplicas": 1,
            "desiredNumberScheduled": 3, "numberAvailable": 3});
        of(&live(kind, json!({"replicas": 3, "updateStrategy": strategy}), status))
    }

    #[test]
    fn sets_follow_their_update_strategy() {
        assert_eq!(set("apps/v1 StatefulSet", json!({})), pending("1 of 3 pods updated"));
        assert_eq!(set("apps/v1 StatefulSet", json!({"rollingUpdate": {"partition": 2}})), Ready);
        assert_eq!(set("apps/v1 DaemonSet", json!({})), pending("0 of 3 pods updated"));
        assert_eq!(set("apps/v1 DaemonSet", json!({"type": "OnDelete"})), Ready);
        assert_ne!(of(&live("apps/v1 DaemonSet", json!({}), json!({}))), Ready);
    }

    fn judged(condition: Value) -> Readiness {
        of(&live("a.test/v1 A", json!({}), json!({"conditions": [condition]})))
    }

    #[test]
    fn a_custom_resource_is_judged_by_its_conditions() {
        assert_eq!(judged(json!({"type": "Ready", "status": "True"})), Ready);
        assert_eq!(judged(json!({"type": "Ready", "status": "False"})), pending("Ready is False"));
        assert_ne!(
            judged(json!({"type": "Ready", "status": "True", "observedGeneration": 1})),
            Ready
        );
        let stalled = json!({"type": "Stalled", "status": "True", "message": "no chart"});
        assert_eq!(judged(stalled), Failed("no chart".to_owned()));
    }

    #[test]
    fn a_ready_column_promises_a_condition() {
        let column = json!({"jsonPath": ".status.conditions[?(@.type == \"Ready\")].status"});
        let crd =
            json!({"spec": {"versions": [{"name": "v1", "additionalPrinterColumns": [column]}]}});
        let lacks = |kind, spec| lacks_promised_condition(&live(kind, spec, Value::Null), &crd);
        assert!(lacks("a.test/v1 Certificate", json!({})));
        assert!(!lacks("a.test/v2 Certificate", json!({})));
        assert!(!lacks("a.test/v1 HelmRepository", json!({"type": "oci"})));
    }
}
