//! Charts, rendered by the real helm.

mod argo;
mod bumps;
pub mod changes;
mod fetching;
mod findings;
mod flux;
mod kustomize;
mod native;
mod order;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::charts::{Packed, chart, namespace, release, repository, shop};
use crate::support::{Outcome, Project, program};

/// No test can reach it, so a chart from here is in the chart folder or unknown.
const NOWHERE: &str = "https://charts.example.test";

/// A repository whose entry holds the release `web` of `shop` 1.0.0, with these further lines in its
/// `spec`. The first of them is line 9 of `clusters/prod/web.yaml`.
fn one_release(spec: &str) -> Project {
    let project = Project::wired(&(repository(NOWHERE) + &namespace("shop"))).with_logged_helm();
    project.vendor(&shop("1.0.0", &[]));
    project.write(
        "clusters/prod/web.yaml",
        release("shop", "web", &(chart("shop", "1.0.0") + "\n" + spec)),
    );
    project
}

impl Project {
    /// Lets stackbridge run helm, and logs the arguments of each run.
    fn with_logged_helm(self) -> Self {
        let (script, helm) = (self.home().join("helm"), program("helm"));
        let text =
            format!("#!/bin/sh\necho \"$*\" >>\"$0.log\"\nexec '{}' \"$@\"\n", helm.display());
        std::fs::write(&script, text).unwrap();
        std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
        self.with_variable("STACKBRIDGE_HELM", script.display())
    }

    /// Returns the arguments of each `helm template` since the last call.
    fn helm_runs(&self) -> Vec<String> {
        let log = self.home().join("helm.log");
        let text = std::fs::read_to_string(&log).unwrap_or_default();
        std::fs::write(log, "").unwrap();
        text.lines().filter(|line| line.starts_with("template")).map(str::to_owned).collect()
    }

    fn vendor(&self, chart: &Packed) -> &Self {
        self.write(&format!("vendor/{}", chart.file()), &chart.bytes)
    }

    /// Runs a command on the entry, with only the charts in `vendor`.
    fn with_vendored(&self, line: &str) -> Outcome {
        self.write("vendor/.keep", "");
        self.run(&format!("{line} --offline --chart-folder vendor --entry clusters/prod"))
    }

    #[track_caller]
    fn expanded(&self) -> BTreeMap<String, Value> {
        self.with_vendored("render --expand --format json").objects()
    }
}
