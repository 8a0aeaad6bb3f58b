//! Times `render --entry` and `diff --entry` beside the programs that also follow Flux's Kustomizations.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::Limit::{AtLeast, AtMost};
use crate::measure::{Job, measure};
use crate::{Target, git, stackbridge, synthetic};

const ENTRY: &str = "kubernetes/flux/cluster";
/// The file that the diffs find changed, with its old and new text.
const CHANGE: [&str; 3] =
    ["kubernetes/apps/default/atuin/app/helmrelease.yaml", "interval: 1h", "interval: 2h"];

/// Our command, the peer's command line, and how many times faster we mean to be.
const PEERS: [(&str, &str, &str, f64); 3] = [
    (
        "home-ops: times faster than `flux build`",
        "render",
        "flux build kustomization cluster-apps --dry-run --recursive --path kubernetes/apps \
         --kustomization-file kubernetes/flux/cluster/ks.yaml \
         --local-sources GitRepository/flux-system/flux-system=.",
        15.0,
    ),
    (
        "home-ops: times faster than `flate build`",
        "render",
        "flate build ks --path kubernetes/flux/cluster --source-retry-attempts 1",
        5.0,
    ),
    (
        "home-ops: times faster than `flate diff`",
        "diff --base HEAD",
        "flate diff ks --path kubernetes/flux/cluster --source-retry-attempts 1 --base HEAD",
        10.0,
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
    let [file, old, new] = CHANGE;
    fs::write(root.join(file), fs::read_to_string(root.join(file)).unwrap().replacen(old, new, 1))
        .unwrap();
    let caches = TempDir::new().unwrap();
    let mut targets = Vec::new();
    for (what, ours, line, limit) in PEERS {
        let program = line.split(' ').next().unwrap();
        if Command::new(program).arg("--help").output().is_err() {
            println!("| home-ops: `{program}` is skipped, because it is not on the PATH | | | | |");
            continue;
        }
        // Both would call the hosts that the repository names. With no network, flate prints every
        // object and then fails for the charts, so a run counts if it has printed the change.
        let script = format!("{line} | grep -c 2h || exit 2");
        let mut command = Command::new("unshare");
        command.current_dir(root).args(["--map-root-user", "--net", "sh", "-c", &script]);
        let name = format!("home-ops: `{}`", Vec::from_iter(line.split(' ').take(2)).join(" "));
        let mut jobs = [
            stackbridge(
                &format!("home-ops: `{ours}`"),
                root,
                &format!("{ours} --offline --entry {ENTRY}"),
            ),
            Job { name, command, output: Vec::new() },
        ];
        // Each side has no chart, and keeps whatever else it caches from round to round.
        for job in &mut jobs {
            job.command.env("XDG_CACHE_HOME", caches.path());
        }
        let [ours, theirs] = measure(jobs);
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
