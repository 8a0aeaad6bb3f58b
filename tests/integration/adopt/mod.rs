//! `adopt`, the settings that every engine has, and the proof of a switch.

mod argo;
mod carried;
mod flux;
mod property;
mod surroundings;
mod switch;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Outcome, Project};

const ENTRY: &str = "version: 1\nenvironments:\n  # Ours.\n  prod:\n    entry: clusters/prod\n";

/// A ConfigMap with no namespace.
fn homeless(name: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {data}\n")
}

/// Parses what `render` prints, by `Kind/namespace/name`, without the engines' own objects.
fn workloads(rendered: &Outcome) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    for object in serde_saphyr::from_multiple::<Value>(&rendered.stdout).unwrap() {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let [namespace, name] = ["namespace", "name"].map(|key| text(&object["metadata"][key]));
        if !["fluxcd.io", "argoproj.io"].iter().any(|it| text(&object["apiVersion"]).contains(it)) {
            found.insert(format!("{}/{namespace}/{name}", text(&object["kind"])), object);
        }
    }
    found
}

impl Project {
    /// Configures `clusters/prod` as the environment `prod`, and commits.
    fn with_entry(&self, keys: &str) -> &Self {
        self.write("stackbridge.yaml", format!("{ENTRY}{keys}")).commit("Wire by hand")
    }

    /// What the entry deploys, whoever writes its objects.
    #[track_caller]
    fn deployed(&self) -> BTreeMap<String, Value> {
        workloads(&self.run("render --offline --entry clusters/prod").ok())
    }

    /// Runs an `adopt` that must change no workload and leave nothing stale, and commits it.
    #[track_caller]
    fn adopts(&self, line: &str) -> Outcome {
        let before = self.deployed();
        let outcome = self.run(&format!("{line} --offline")).ok();
        assert_eq!(self.deployed(), before);
        self.run("generate --check --offline").ok();
        assert!(!self.run("diff --offline").stdout.contains("danger"));
        self.commit("Adopt");
        outcome
    }

    /// Takes `prod` through a whole switch, a commit for each step.
    #[track_caller]
    fn switches_to(&self, engine: &str) {
        self.run(&format!("switch prod --offline --to {engine}")).ok();
        while ["handover:", "nextSwitch:"]
            .iter()
            .any(|it| self.commit("Step").read("stackbridge.lock").contains(it))
        {
            self.run("switch prod --offline --continue --assume-live").ok();
            self.run("generate --check --offline").ok();
        }
    }

    fn settings(&self) -> Value {
        self.yaml("stackbridge.yaml")["environments"]["prod"].clone()
    }
}
