//! Times `render --entry` beside the programs that also follow Flux's Kustomizations.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::Limit::{AtLeast, AtMost};
use crate::measure::{Job, measure};
use crate::{Target, git, stackbridge, synthetic};

/// Each peer's command line, and how many times faster we mean to be.
const PEERS: [(&str, &str, f64); 2] = [
    (
        "home-ops: times faster than `flux build`",
        "flux build kustomization cluster-apps --dry-run --recursive --path kubernetes/apps \
         --kustomization-file kubernetes/flux/cluster/ks.yaml \
         --local-sources GitRepository/flux-system/flux-system=.",
        15.0,
    ),
    (
        "home-ops: times faster than flate",
        "flate build ks --path kubernetes/flux/cluster --source-retry-attempts 1",
        5.0,
    ),
];

pub fn home_ops() -> Vec<Target> {
    let corpus = std::env::var_os("STACKBRIDGE_CORPUS");
    let original =
        corpus.map(|path| Path::new(&path).join("home-ops")).filter(|path| path.exists());
    let Some(original) = original else {
        println!("| home-ops: skipped, because it is not in STACKBRIDGE_CORPUS | | | | |");
        return Vec::new();
    };
    let copy = TempDir::new().unwrap();
    let root = copy.path();
    git(root, &["clone", "-q", original.to_str().unwrap(), "."]);
    git(root, &["remote", "set-url", "origin", "https://github.com/onedr0p/home-ops"]);
    let mut targets = Vec::new();
    for (what, line, limit) in PEERS {
        let program = line.split(' ').next().unwrap();
        if Command::new(program).arg("--help").output().is_err() {
            println!("| home-ops: `{program}` is skipped, because it is not on the PATH | | | | |");
            continue;
        }
        // Both would call the hosts that the repository names. With no network, flate prints every
        // object and then fails for the charts, so a run counts if it has printed any.
        let script = format!("{line} | grep -c '^kind:'");
        let mut command = Command::new("unshare");
        command.current_dir(root).args(["--map-root-user", "--net", "sh", "-c", &script]);
        let theirs = Job { name: format!("home-ops: `{program}`"), command, output: Vec::new() };
        let [ours, theirs] = measure([render("home-ops", root, "kubernetes/flux/cluster"), theirs]);
        let figure = theirs.wall_seconds / ours.wall_seconds;
        targets.push(Target { what, figure, limit: AtLeast(limit) });
    }
    targets
}

pub fn scale() -> Vec<Target> {
    let [few, many] = [500, 5_000].map(wired_by_hand);
    let [small, large] = measure([
        render("500 Kustomizations", few.path(), "clusters/dev"),
        render("5,000 Kustomizations", many.path(), "clusters/dev"),
    ]);
    [
        ("5,000 Kustomizations over 500: wall time", large.wall_seconds / small.wall_seconds),
        ("5,000 Kustomizations over 500: CPU time", large.cpu_seconds / small.cpu_seconds),
        ("5,000 Kustomizations over 500: memory", large.peak_mib / small.peak_mib),
    ]
    .map(|(what, figure)| Target { what, figure, limit: AtMost(12.0) })
    .into()
}

/// Writes a monorepo whose `clusters/dev` has a Kustomization for each entry of the stack.
fn wired_by_hand(apps: usize) -> TempDir {
    let repository = synthetic(apps, &["dev"]);
    let (root, cluster) = (repository.path(), repository.path().join("clusters/dev"));
    fs::create_dir_all(&cluster).unwrap();
    let stack = fs::read_to_string(root.join("stacks/dev/kustomization.yaml")).unwrap();
    for path in stack.lines().filter_map(|line| line.strip_prefix("  - ../../")) {
        let name = path.split('/').nth(1).unwrap();
        let object = format!(
            "apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {name}, namespace: flux-system}}
spec:
  interval: 10m
  prune: true
  path: ./{path}
  sourceRef: {{kind: GitRepository, name: flux-system}}
"
        );
        fs::write(cluster.join(format!("{name}.yaml")), object).unwrap();
    }
    repository
}

fn render(name: &str, root: &Path, entry: &str) -> Job {
    let line = format!("render --offline --entry {entry}");
    stackbridge(&format!("{name}: `render --entry`"), root, &line)
}
