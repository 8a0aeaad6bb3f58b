//! Times the real program beside `kustomize build`. `docs/performance.md` has the method.
//!
//!     cargo bench [-- kubeflow check apps scale diff home-ops entries charts growth]
#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark prints, and fails by panicking"
)]

mod charts;
mod check;
mod growth;
mod measure;
mod monorepo;
mod wired;

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use measure::{Cost, Job, measure};
use tempfile::TempDir;

const REPOSITORY: &str = "https://git.example.test/acme/platform.git";

/// A figure, and the limit that the project holds it to.
struct Target {
    what: &'static str,
    figure: f64,
    limit: Limit,
}

enum Limit {
    AtLeast(f64),
    AtMost(f64),
}

use Limit::{AtLeast, AtMost};

type Part = fn() -> Vec<Target>;

fn main() -> ExitCode {
    let parts: [(&str, Part); 9] = [
        ("kubeflow", kubeflow),
        ("check", check::kubeflow),
        ("apps", apps),
        ("scale", scale),
        ("diff", diff),
        ("home-ops", wired::home_ops),
        ("entries", wired::scale),
        ("charts", charts::releases),
        ("growth", growth::all),
    ];
    let asked: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!("| Run | Wall | CPU | Peak memory | Runs |\n|---|--:|--:|--:|--:|");
    let chosen = parts
        .into_iter()
        .filter(|(name, _)| asked.is_empty() || asked.iter().any(|word| word == name));
    let targets: Vec<_> = chosen.flat_map(|(_, part)| part()).collect();

    println!("\n| Figure | Measured | Target | |\n|---|--:|--:|---|");
    let mut status = ExitCode::SUCCESS;
    for Target { what, figure, limit } in targets {
        let (is_met, limit) = match limit {
            AtLeast(limit) => (figure >= limit, format!("at least {limit}")),
            AtMost(limit) => (figure <= limit, format!("at most {limit}")),
        };
        println!("| {what} | {figure:.2} | {limit} | {} |", if is_met { "met" } else { "MISSED" });
        if !is_met {
            status = ExitCode::FAILURE;
        }
    }
    status
}

fn kubeflow_clone() -> Option<TempDir> {
    let Some(corpus) = std::env::var_os("STACKBRIDGE_CORPUS") else {
        println!("| Kubeflow: skipped, because STACKBRIDGE_CORPUS is not set | | | | |");
        return None;
    };
    let (copy, original) = (TempDir::new().unwrap(), Path::new(&corpus).join("kubeflow-v1.9.1"));
    git(copy.path(), &["clone", "-q", original.to_str().unwrap(), "."]);
    Some(copy)
}

fn kubeflow() -> Vec<Target> {
    let Some(copy) = kubeflow_clone() else { return Vec::new() };
    let root = copy.path();
    let [pins] =
        measure([stackbridge("Kubeflow v1.9.1: `bump --offline`", root, "bump --offline")]);
    let mut targets = vec![
        Target {
            what: "Kubeflow's pins: CPU seconds",
            figure: pins.cpu_seconds,
            limit: AtMost(0.5),
        },
        Target { what: "Kubeflow's pins: MiB", figure: pins.peak_mib, limit: AtMost(100.0) },
    ];
    if let Some([ours, theirs]) = beside_kustomize("Kubeflow v1.9.1", root, "example") {
        targets.extend([
            Target {
                what: "Kubeflow: times faster than kustomize",
                figure: theirs.wall_seconds / ours.wall_seconds,
                limit: AtLeast(40.0),
            },
            Target {
                what: "Kubeflow: share of kustomize's memory",
                figure: ours.peak_mib / theirs.peak_mib,
                limit: AtMost(1.0),
            },
        ]);
    }
    targets
}

fn apps() -> Vec<Target> {
    let repository = synthetic(1_000, &["dev"]);
    let faster = |[ours, theirs]: [Cost; 2]| Target {
        what: "1,000 apps: times faster than kustomize",
        figure: theirs.wall_seconds / ours.wall_seconds,
        limit: AtLeast(400.0),
    };
    beside_kustomize("1,000 apps", repository.path(), "stacks/dev")
        .map(faster)
        .into_iter()
        .collect()
}

fn scale() -> Vec<Target> {
    let [few, many] = [1_000, 10_000].map(|apps| synthetic(apps, &["dev"]));
    let [small, large] = measure([
        generate("1,000 apps", few.path(), "stacks/dev"),
        generate("10,000 apps", many.path(), "stacks/dev"),
    ]);
    [
        ("10,000 apps over 1,000: wall time", large.wall_seconds / small.wall_seconds, 11.0),
        ("10,000 apps over 1,000: CPU time", large.cpu_seconds / small.cpu_seconds, 12.0),
        ("10,000 apps over 1,000: memory", large.peak_mib / small.peak_mib, 12.0),
    ]
    .map(|(what, figure, limit)| Target { what, figure, limit: AtMost(limit) })
    .into()
}

fn diff() -> Vec<Target> {
    let environments = ["dev", "staging", "prod"];
    let entries =
        environments.map(|name| format!("  {name}: {{stack: stacks/{name}, engine: flux}}\n"));
    let config =
        format!("version: 1\nrepository: {REPOSITORY}\nenvironments:\n{}", entries.concat());
    let repositories = [(); 2].map(|()| synthetic(1_000, &environments));
    let [fresh, changed] = repositories.each_ref().map(TempDir::path);
    for root in [fresh, changed] {
        fs::write(root.join("stackbridge.yaml"), &config).unwrap();
    }

    assert!(stackbridge("", changed, "generate").command.output().unwrap().status.success());
    git(changed, &["add", "-A"]);
    git(changed, &["commit", "-q", "-m", "Add the apps"]);
    let file = changed.join("apps/app-0500/base/deployment.yaml");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("64Mi", "128Mi")).unwrap();

    let name = "1,000 apps, 3 environments";
    let [full, change] = measure([
        from_nothing(stackbridge(&format!("{name}: `generate`"), fresh, "generate"), fresh),
        stackbridge(&format!("{name}: `diff` of one file"), changed, "diff --base HEAD"),
    ]);
    vec![Target {
        what: "`diff` of one file over `generate`",
        figure: change.wall_seconds / full.wall_seconds,
        limit: AtMost(0.2),
    }]
}

fn synthetic(apps: usize, environments: &[&str]) -> TempDir {
    let folder = TempDir::new().unwrap();
    monorepo::write(folder.path(), apps, environments);
    git(folder.path(), &["init", "-q", "-b", "main"]);
    folder
}

fn generate(name: &str, root: &Path, stack: &str) -> Job {
    let line = format!(
        "generate --stack {stack} --engine flux --repo-url {REPOSITORY} --renderer builtin"
    );
    from_nothing(stackbridge(&format!("{name}: `generate`"), root, &line), root)
}

/// Each run starts without any output, as the first one does.
fn from_nothing(job: Job, root: &Path) -> Job {
    Job { output: ["stacks/flux", "stacks/units"].map(|folder| root.join(folder)).into(), ..job }
}

/// What `generate` costs, and what `kustomize build` does.
fn beside_kustomize(name: &str, root: &Path, stack: &str) -> Option<[Cost; 2]> {
    if Command::new("kustomize").arg("version").output().is_err() {
        println!("| {name}: skipped, because `kustomize` is not on the PATH | | | | |");
        return None;
    }
    let mut command = Command::new("kustomize");
    command.current_dir(root).args(["build", stack]);
    let theirs = Job { name: format!("{name}: `kustomize build`"), command, output: Vec::new() };
    Some(measure([generate(name, root, stack), theirs]))
}

fn stackbridge(name: &str, root: &Path, line: &str) -> Job {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stackbridge"));
    command.current_dir(root).args(line.split(' '));
    Job { name: name.to_owned(), command, output: Vec::new() }
}

fn git(root: &Path, args: &[&str]) {
    // A background repack would compete with the measured runs.
    let settings = [
        "user.name=bench",
        "user.email=bench@example.test",
        "commit.gpgsign=false",
        "gc.auto=0",
        "advice.detachedHead=false",
    ];
    let mut command = Command::new("git");
    command.current_dir(root).args(settings.iter().flat_map(|setting| ["-c", setting])).args(args);
    assert!(command.status().unwrap().success(), "{command:?}");
}
