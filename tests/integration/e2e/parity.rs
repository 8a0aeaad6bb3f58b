//! The built-in renderer against the kustomize program: both fail, or give the same objects.

use rayon::prelude::*;

use crate::support::kustomize::{
    Answer, cases, difference, is_left_to_kustomize, random, render, tables, write_files,
};
use crate::support::{Outcome, Project, program};

/// A project in which `--renderer kustomize` is the release that the built-in renderer follows.
fn beside_kustomize(project: Project) -> Project {
    Outcome::of(project.command(program("kustomize")).arg("version")).ok().prints("5.8.1");
    project
}

fn assert_none(differences: Vec<String>) {
    let shown: Vec<_> = differences.iter().take(10).map(String::as_str).collect();
    assert!(shown.is_empty(), "{} differ:\n{}", differences.len(), shown.join("\n\n"));
}

#[test]
#[ignore = "needs kustomize"]
fn kustomize_gives_the_recorded_answers() {
    let project = beside_kustomize(Project::new());
    let compare = |case: cases::Case| {
        let found = difference(
            &case.expected.map_err(str::to_owned),
            &render(&project, "kustomize", &case.name),
        );
        Some(format!("{}: {}", case.name, found?))
    };
    assert_none(cases::write_all(&project).into_par_iter().filter_map(compare).collect());
}

#[test]
#[ignore = "needs kustomize"]
fn every_special_field_of_every_kind_renders_alike() {
    let project = beside_kustomize(Project::new());
    let compare = |folder: String| {
        let ours = render(&project, "builtin", &folder);
        assert!(ours.is_ok(), "{folder}: {ours:?}");
        Some(format!("{folder}: {}", difference(&ours, &render(&project, "kustomize", &folder))?))
    };
    assert_none(tables::write_all(&project).into_par_iter().filter_map(compare).collect());
}

/// `STACKBRIDGE_SEEDS=1000..5000` tries others. A failure names its seed; a lone seed is printed.
#[test]
#[ignore = "needs kustomize"]
fn random_kustomizations_render_alike() {
    let seeds = std::env::var("STACKBRIDGE_SEEDS").unwrap_or("0..300".to_owned());
    let (first, end) = seeds.split_once("..").expect("STACKBRIDGE_SEEDS is a range such as 0..300");
    let seeds = first.parse::<u32>().unwrap()..end.parse().unwrap();
    let project = beside_kustomize(Project::new());
    let both = |seed: u32| {
        let files = random::files(seed);
        if seeds.len() == 1 {
            println!("{files}");
        }
        write_files(&project, &seed.to_string(), &files);
        (
            seed,
            ["builtin", "kustomize"]
                .map(|renderer| render(&project, renderer, &format!("{seed}/top"))),
        )
    };
    let answers: Vec<(u32, [Answer; 2])> = seeds.clone().into_par_iter().map(both).collect();
    let compared = answers.iter().filter(|(_, [ours, _])| !is_left_to_kustomize(ours));
    let differ = |(seed, [ours, theirs]): &(u32, [Answer; 2])| {
        Some(format!("seed {seed}: {}", difference(ours, theirs)?))
    };
    let built = answers.iter().filter(|(_, [ours, _])| ours.is_ok()).count();
    println!("{} seeds: {} compared, {built} built", seeds.len(), compared.clone().count());
    assert_none(compared.filter_map(differ).collect());
    assert!(built >= seeds.len() / 2, "only {built} build: the grammar tests little but errors");
}

#[test]
#[ignore = "needs kustomize"]
fn only_the_unit_that_needs_it_goes_to_kustomize() {
    let project = beside_kustomize(Project::new());
    project.write(
        "stacks/dev/kustomization.yaml",
        "resources: [../../apps/a/base, ../../apps/b/base]\n",
    );
    project.write("apps/a/base/kustomization.yaml", "configMapGenerator: [{name: a}]\n");
    project.write(
        "apps/b/base/kustomization.yaml",
        "configMapGenerator: [{name: b}]\nopenapi: {version: v1.21.2}\n",
    );
    let outcome = project.run("graph --stack stacks/dev -v").ok();
    let outcome =
        outcome.says("`b` needed the kustomize program: apps/b/base/kustomization.yaml:2");
    assert!(!outcome.stderr.contains("`a` needed"), "{}", outcome.stderr);
}

#[test]
#[ignore = "needs kustomize and the corpus"]
fn corpus_kubeflow_is_generated_alike() {
    let project = beside_kustomize(Project::corpus("kubeflow-v1.9.1"));
    for engine in ["flux", "plain"] {
        let line = format!("generate --stack example --engine {engine}");
        project.run(&format!("{line} --renderer builtin")).ok();
        project.run(&format!("{line} --renderer kustomize --check")).ok();
    }
}

fn corpus_renders_alike(name: &str) {
    let project =
        beside_kustomize(Project::corpus(name).with_variable("GIT_ALLOW_PROTOCOL", "file"));
    let files =
        project.git(&["ls-files", "*kustomization.yaml", "*kustomization.yml", "*Kustomization"]);
    let folder = |file| str::rsplit_once(file, '/').unwrap_or((".", file));
    let is_kustomization = |(_, file): &(&str, &str)| {
        ["kustomization.yaml", "kustomization.yml", "Kustomization"].contains(file)
    };
    let folders: Vec<_> =
        files.lines().map(folder).filter(is_kustomization).map(|(folder, _)| folder).collect();
    let both = |folder: &&str| {
        // Offline, we fetch only from this machine. kustomize is spared what would reach further.
        let ours = render(&project, "builtin --offline", folder);
        let is_public = ours.as_ref().is_err_and(|message| message.contains("is not in the cache"));
        (!is_public).then(|| (folder.to_string(), ours, render(&project, "kustomize", folder)))
    };
    let answers: Vec<_> = folders.par_iter().filter_map(both).collect();
    let differ = |(folder, ours, theirs): &(String, Answer, Answer)| {
        Some(format!("{folder}: {}", difference(ours, theirs)?))
    };
    let built = answers.iter().filter(|(_, ours, _)| ours.is_ok()).count();
    println!("{name}: {} kustomizations, {} compared, {built} built", folders.len(), answers.len());
    assert_none(answers.iter().filter_map(differ).collect());
    assert!(built > folders.len() / 3, "only {built} of {} build", folders.len());
}

macro_rules! corpus_tests {
    ($($test:ident: $repository:literal,)*) => {$(
        #[test]
        #[ignore = "needs kustomize and the corpus"]
        fn $test() {
            corpus_renders_alike($repository);
        }
    )*};
}

corpus_tests! {
    corpus_aaw: "aaw",
    corpus_gitops_catalog: "gitops-catalog",
    corpus_kubeflow_1_7: "kubeflow-v1.7.0",
    corpus_kubeflow_1_8: "kubeflow-v1.8.1",
    corpus_kubeflow_1_9: "kubeflow-v1.9.1",
    corpus_kubeflow_1_10: "kubeflow-v1.10.2",
    corpus_microservices_demo: "microservices-demo",
}
