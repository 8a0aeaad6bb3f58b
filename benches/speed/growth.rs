//! Makes a repository ten times as large in one dimension, and finds the command whose cost grows most.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::Limit::AtMost;
use crate::measure::{self, Cost};
use crate::{REPOSITORY, Target, git, stackbridge};

const ROUNDS: usize = 3;
const COMMANDS: [&str; 12] = [
    "list",
    "render e0",
    "graph e0 --format svg",
    "why e0 web",
    "check",
    "generate --check",
    "diff --base HEAD",
    "diff --base HEAD --format markdown",
    "diff --base HEAD --format html",
    "bump",
    "promote e0 e1",
    "switch e0 --to argo-app-of-apps --dry-run",
];

/// Writes the app `apps/web` at this size. `version` changes each of its parts.
type App = fn(root: &Path, size: usize, version: usize);

/// Each dimension with its usual size, or more where that is too quick to measure.
const DIMENSIONS: [(&str, usize, App); 7] = [
    ("objects in a file", 500, objects),
    ("keys in an object", 2_000, keys),
    ("pins", 500, pins),
    ("Secrets", 500, secrets),
    ("depth of bases", 9, depth),
    ("environments", 10, |root, _, version| pins(root, 50, version)),
    ("charts", 20, charts),
];

pub fn all() -> Vec<Target> {
    let mut targets = Vec::new();
    for (dimension, usual, app) in DIMENSIONS {
        let repositories = [usual, 10 * usual]
            .map(|size| repository(app, size, if dimension == "environments" { size } else { 2 }));
        let (mut figure, mut worst) = (0.0, None);
        for line in COMMANDS {
            let jobs = repositories.each_ref().map(|root| {
                let mut job = stackbridge("", root.path(), &format!("{line} --offline"));
                job.command.env("STACKBRIDGE_CACHE_DIR", root.path().join(".git/cache"));
                job
            });
            let [small, large]: [Cost; 2] = measure::medians(jobs, ROUNDS).0;
            if large.cpu_seconds / small.cpu_seconds > figure {
                (figure, worst) = (large.cpu_seconds / small.cpu_seconds, Some((line, large)));
            }
        }
        let (line, cost) = worst.unwrap();
        println!("| {} {dimension}: `{line}` | {cost} | {ROUNDS} |", 10 * usual);
        let what = format!("Ten times the {dimension}: CPU time of the worst command").leak();
        targets.push(Target { what, figure, limit: AtMost(15.0) });
    }
    targets
}

/// Generates and commits the app for some environments, and then changes it.
fn repository(app: App, size: usize, environments: usize) -> TempDir {
    let folder = TempDir::new().unwrap();
    let root = folder.path();
    let mut config = format!("repository: {REPOSITORY}\nenvironments:\n");
    for n in 0..environments {
        config += &format!("  e{n}: {{stack: stacks/e{n}, engine: flux}}\n");
        write(root, &format!("stacks/e{n}/kustomization.yaml"), "resources: [../../apps/web]\n");
    }
    write(root, "stackbridge.yaml", &config);
    write(root, "apps/web/kustomization.yaml", "namespace: default\nresources: [all.yaml]\n");
    app(root, size, 1);
    git(root, &["init", "-q", "-b", "main"]);
    let generated = stackbridge("", root, "generate --offline").command.output().unwrap();
    assert!(generated.status.success(), "{}", String::from_utf8_lossy(&generated.stderr));
    git(root, &["add", "-A"]);
    git(root, &["commit", "-q", "-m", "Add the app"]);
    app(root, size, 2);
    folder
}

fn write(root: &Path, path: &str, text: &str) {
    fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    fs::write(root.join(path), text).unwrap();
}

fn write_each(root: &Path, size: usize, document: impl Fn(usize) -> String) {
    write(root, "apps/web/all.yaml", &(0..size).map(document).collect::<String>());
}

fn head(api_version: &str, kind: &str, n: usize) -> String {
    format!("---\napiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: n{n}x\n")
}

fn objects(root: &Path, size: usize, version: usize) {
    write_each(root, size, |n| {
        head("v1", "ConfigMap", n) + &format!("  labels: {{own: v{n}-{version}}}\ndata: {{a: b}}\n")
    });
}

fn keys(root: &Path, size: usize, version: usize) {
    let data: String = (0..size).map(|n| format!("  k{n}: v{version}\n")).collect();
    write_each(root, 1, |n| head("v1", "ConfigMap", n) + "data:\n" + &data);
    let patch = head("v1", "ConfigMap", 0) + "data:\n" + &data.replace('k', "patched");
    write(root, "apps/web/patch.yaml", &patch);
    let settings = "namespace: default\nresources: [all.yaml]\npatches: [{path: patch.yaml}]\n";
    write(root, "apps/web/kustomization.yaml", settings);
}

fn pins(root: &Path, size: usize, version: usize) {
    write_each(root, size, |n| {
        let container =
            format!("{{name: main, image: 'registry.example.com/n{n}x:{version}.0.0'}}");
        head("v1", "Pod", n) + &format!("spec:\n  containers: [{container}]\n")
    });
}

fn secrets(root: &Path, size: usize, version: usize) {
    write_each(root, size, |n| {
        let secret =
            head("v1", "Secret", n) + &format!("stringData: {{key: made-up-{n}-{version}}}\n");
        secret + &head("v1", "ConfigMap", n) + &format!("data: {{a: v{version}}}\n")
    });
}

fn depth(root: &Path, size: usize, version: usize) {
    objects(root, 200, version);
    write(root, "apps/0/all.yaml", &fs::read_to_string(root.join("apps/web/all.yaml")).unwrap());
    write(root, "apps/0/kustomization.yaml", "resources: [all.yaml]\n");
    for level in 1..=size {
        let folder = if level == size { "web".to_owned() } else { level.to_string() };
        let text = format!("namespace: default\nresources: [../{}]\n", level - 1);
        let labels = format!("labels: [{{pairs: {{level: l{level}}}}}]\n");
        write(root, &format!("apps/{folder}/kustomization.yaml"), &(text + &labels));
    }
}

fn charts(root: &Path, size: usize, version: usize) {
    write(root, "chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n");
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\n\
        data: {a: {{ .Values.a }}}\n";
    write(root, "chart/templates/settings.yaml", template);
    let source = "{kind: GitRepository, name: e0, namespace: flux-system}";
    write_each(root, size, |n| {
        let chart = format!("  chart: {{spec: {{chart: ./chart, sourceRef: {source}}}}}\n");
        let values = format!("spec:\n  interval: 10m\n  values: {{a: v{version}}}\n");
        head("helm.toolkit.fluxcd.io/v2", "HelmRelease", n) + &values + &chart
    });
}
