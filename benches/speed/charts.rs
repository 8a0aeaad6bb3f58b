//! Times `render --expand` on many releases beside `helm template` on each in turn.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::Limit::{AtLeast, AtMost};
use crate::measure::{Job, measure};
use crate::{Target, git, stackbridge};

const RELEASES: usize = 80;
/// A cluster has the CRDs of these only once.
const SINGLE_CHARTS: [&str; 3] =
    ["cert-manager", "kube-prometheus-stack", "prometheus-operator-crds"];
const SOURCE: &str = "apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: apps}
spec: {url: https://charts.example.test}
";

pub fn releases() -> Vec<Target> {
    let folder = std::env::var("STACKBRIDGE_CHARTS").ok();
    let Some(folder) = folder.filter(|_| Command::new("helm").arg("version").output().is_ok())
    else {
        println!("| Charts: skipped, for want of STACKBRIDGE_CHARTS or `helm` | | | | |");
        return Vec::new();
    };
    let [repository, scratch] = [(); 2].map(|()| TempDir::new().unwrap());
    let (root, scratch) = (repository.path(), scratch.path());
    let script = write(root, Path::new(&folder));
    let ours = |name: &str, cache: &str, verb: &str| {
        let line = format!("{verb} --offline --entry clusters/dev");
        let mut job = stackbridge(&format!("{RELEASES} releases: {name}"), root, &line);
        job.command
            .args(["--chart-folder", &folder])
            .env("STACKBRIDGE_CACHE_DIR", scratch.join(cache));
        job
    };
    let mut command = Command::new("sh");
    command.current_dir(root).args(["-ec", &script]);
    let theirs = Job {
        name: format!("{RELEASES} releases: `helm template` on each"),
        command,
        output: Vec::new(),
    };
    let cold = Job {
        output: vec![scratch.join("cold")],
        ..ours("`render --expand`, cold", "cold", "render --expand")
    };
    let mut warm = ours("`render --expand`, warm", "warm", "render --expand");
    let first = warm.command.output().unwrap();
    assert!(
        first.status.success() && first.stderr.is_empty(),
        "{:?}",
        str::from_utf8(&first.stderr)
    );
    let [theirs, cold, warm] = measure([theirs, cold, warm]);

    let rendered = releases_rendered(root, scratch, |verb| ours("", "logged", verb).command);
    vec![
        Target {
            what: "Charts, cold: times faster than helm",
            figure: theirs.wall_seconds / cold.wall_seconds,
            limit: AtLeast(1.0),
        },
        Target {
            what: "Charts, warm: times faster than helm",
            figure: theirs.wall_seconds / warm.wall_seconds,
            limit: AtLeast(20.0),
        },
        Target {
            what: "Releases that a one-value `diff` renders",
            figure: rendered as f64,
            limit: AtMost(1.0),
        },
    ]
}

/// Writes a HelmRelease and a values file for each release. Returns a script that renders them all.
fn write(root: &Path, folder: &Path) -> String {
    let files = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut files: Vec<_> = files.filter(|file| file.ends_with(".tgz")).collect();
    files.sort();
    let (single, common): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| SINGLE_CHARTS.iter().any(|name| file.starts_with(name)));
    let cluster = root.join("clusters/dev");
    fs::create_dir_all(&cluster).unwrap();
    fs::write(cluster.join("source.yaml"), SOURCE).unwrap();
    let mut script = String::new();
    for (at, file) in single.iter().chain(common.iter().cycle()).take(RELEASES).enumerate() {
        let (chart, version) = file.trim_end_matches(".tgz").rsplit_once('-').unwrap();
        let values = match chart {
            "app-template" => {
                "{controllers: {main: {containers: {app: {image: {repository: web, tag: v1}}}}}}"
            }
            "cert-manager" => "{crds: {enabled: true}}",
            "kube-prometheus-stack" => "{grafana: {enabled: false}}",
            _ => "{podAnnotations: {note: before}}",
        };
        let release = format!(
            "apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: app-{at}, namespace: apps}}
spec:
  chart: {{spec: {{chart: {chart}, version: {version}, sourceRef: {{kind: HelmRepository, name: charts}}}}}}
  values: {values}
"
        );
        fs::write(cluster.join(format!("app-{at}.yaml")), release).unwrap();
        fs::write(root.join(format!("values-{at}")), values).unwrap();
        // The schema of this one is on a public host.
        let skip = if chart == "app-template" { "--skip-schema-validation" } else { "" };
        let archive = folder.join(file);
        script += &format!(
            "helm template app-{at} '{}' -n apps -f values-{at} --include-crds --skip-tests --kube-version 1.34.0 {skip}\n",
            archive.display()
        );
    }
    git(root, &["init", "-q", "-b", "main"]);
    git(root, &["add", "-A"]);
    git(root, &["commit", "-q", "-m", "Add the releases"]);
    script
}

/// Counts the releases for which helm is run when one value changes and the cache is warm.
fn releases_rendered(root: &Path, scratch: &Path, command: impl Fn(&str) -> Command) -> usize {
    let (helm, log) = (scratch.join("helm"), scratch.join("helm.log"));
    fs::write(&helm, "#!/bin/sh\necho \"$*\" >>\"$0.log\"\nexec helm \"$@\"\n").unwrap();
    fs::set_permissions(&helm, PermissionsExt::from_mode(0o755)).unwrap();
    let run = |verb| {
        assert!(command(verb).env("STACKBRIDGE_HELM", &helm).output().unwrap().status.success())
    };
    run("render --expand");
    fs::remove_file(&log).unwrap();
    let mut files =
        (SINGLE_CHARTS.len()..RELEASES).map(|at| root.join(format!("clusters/dev/app-{at}.yaml")));
    let file = files.find(|file| fs::read_to_string(file).unwrap().contains("before")).unwrap();
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("before", "after")).unwrap();
    run("diff --base HEAD");
    let runs = fs::read_to_string(log).unwrap();
    let names = runs.lines().filter_map(|line| Some(line.split_once(" -- ")?.1));
    std::collections::BTreeSet::from_iter(names).len()
}
