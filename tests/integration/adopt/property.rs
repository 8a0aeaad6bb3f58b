//! For any hand-wired repository, `adopt` and `switch` write nothing or change no workload.

use std::cell::Cell;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;

use super::{homeless, workloads};
use crate::support::Project;
use crate::wired::{application, kustomization, set_of_folders};

const PATCH: &str =
    "patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /data/patched, value: x}'}]";
const FLUX_FIELDS: [&str; 9] = [
    "",
    PATCH,
    "components: [../../part]",
    "postBuild: {substitute: {v: inline}}",
    "postBuild: {substituteFrom: [{kind: ConfigMap, name: values}]}",
    "postBuild: {substituteFrom: [{kind: Secret, name: outside}]}",
    "commonMetadata: {labels: {team: a}}",
    "nameSuffix: -x",
    "wait: true\ndeletionPolicy: Orphan",
];
const ARGO_FIELDS: [&str; 6] = [
    "",
    PATCH,
    "components: [../../part]",
    "namespace: forced",
    "nameSuffix: -x",
    "commonLabels: {team: a}",
];
/// What the kustomization of the deployers' parent does. With `None` it has none.
const PARENT_EDITS: [Option<&str>; 5] =
    [None, None, Some(""), Some("labels: [{pairs: {from: parent}}]"), Some("namePrefix: p-")];

#[derive(Clone, Debug)]
struct App {
    /// An index into the engine's fields.
    field: usize,
    is_nested: bool,
    is_plain: bool,
    /// Whether it deploys the first app's folder.
    is_twin: bool,
    has_namespace: bool,
}

#[derive(Clone, Debug)]
struct Repository {
    is_flux: bool,
    has_set: bool,
    parent_edits: Option<&'static str>,
    apps: Vec<App>,
    next: &'static str,
}

fn repositories() -> impl Strategy<Value = Repository> {
    let rare = || proptest::bool::weighted(0.25);
    let app = (0..18_usize, any::<bool>(), rare(), rare(), rare()).prop_map(
        |(field, is_nested, is_plain, is_twin, has_namespace)| App {
            field,
            is_nested,
            is_plain,
            is_twin,
            has_namespace,
        },
    );
    let next = select(&["other", "other", "plain"][..]);
    (any::<bool>(), rare(), select(&PARENT_EDITS[..]), proptest::collection::vec(app, 1..4), next)
        .prop_map(|(is_flux, has_set, parent_edits, apps, next)| Repository {
            is_flux,
            has_set,
            parent_edits,
            apps,
            next,
        })
}

fn deployer(repository: &Repository, name: &str, path: &str, field: usize) -> String {
    if repository.is_flux {
        let field = FLUX_FIELDS[field % FLUX_FIELDS.len()];
        return kustomization(name, path, &format!("targetNamespace: {name}\n{field}"));
    }
    let field = ARGO_FIELDS[field % ARGO_FIELDS.len()];
    application(name, path, &format!("kustomize: {{{field}}}"))
        .replace("namespace: default", &format!("namespace: {name}"))
}

fn write(repository: &Repository) -> Project {
    let project = Project::new();
    let component =
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [map.yaml]\n";
    project
        .write("part/kustomization.yaml", component)
        .write("part/map.yaml", homeless("part", "{k: '${v}'}"));
    let values = homeless("values", "{v: shared}")
        .replace("name: values", "name: values, namespace: flux-system");
    let (mut top, mut nested) = (values, String::new());
    for (number, app) in repository.apps.iter().enumerate() {
        let mut objects = homeless("own", "{k: '${v:=none}', escaped: '$${v}'}");
        if app.has_namespace {
            objects += &homeless(&format!("far{number}, namespace: far"), "{k: v}");
        }
        let folder = format!("apps/a{number}");
        match app.is_plain {
            true => project.write(&format!("{folder}/objects.yaml"), objects),
            false => project.app(&folder, &objects),
        };
        let path = if app.is_twin { "apps/a0" } else { &folder };
        let field = if app.is_plain && !repository.is_flux { 0 } else { app.field };
        *if app.is_nested { &mut nested } else { &mut top } +=
            &deployer(repository, &format!("a{number}"), path, field);
    }
    if repository.has_set && !repository.is_flux {
        project
            .app("found/one", &homeless("one", "{k: v}"))
            .app("found/two", &homeless("two", "{k: v}"));
        top += &set_of_folders().replace("apps/*", "found/*");
    }
    if !nested.is_empty() {
        project.write("wiring/all.yaml", nested);
        top += &if repository.is_flux {
            kustomization("parent", "wiring", "")
        } else {
            application("parent", "wiring", "")
        };
        if let Some(edits) = repository.parent_edits {
            project.write("wiring/kustomization.yaml", format!("resources: [all.yaml]\n{edits}\n"));
        }
    }
    project.write("clusters/prod/all.yaml", top).with_entry("");
    project
}

/// What both engines deploy together, read from the files that each is given.
fn deployed(project: &Project, engine: &str) -> BTreeMap<String, Value> {
    let mut all = workloads(&project.run("render --offline --entry clusters/prod"));
    let folder = format!("stacks/{}/prod", engine.split('-').next().unwrap());
    if project.has(&folder) {
        all.extend(workloads(&project.run(&format!("render --offline --entry {folder}")).ok()));
    }
    all
}

#[test]
fn adopt_and_switch_refuse_or_keep_what_is_deployed() {
    let cases = std::env::var("PROPTEST_CASES").map_or(24, |count| count.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(15),
        failure_persistence: None,
        max_shrink_iters: 32,
        ..Config::default()
    };
    let (refused, adopted, switched) = (Cell::new(0), Cell::new(0), Cell::new(0));
    let result = TestRunner::new(config).run(&repositories(), |repository| {
        let project = write(&repository);
        let other = if repository.is_flux { "argo-app-of-apps" } else { "flux" };
        let next = if repository.next == "other" { other } else { repository.next };
        let before = deployed(&project, next);
        let goes_through = |line: &str| {
            let (files, code) = (project.files(), project.run(line).code);
            assert!(code == Some(0) || code == Some(2) && project.files() == files, "{line}");
            refused.set(refused.get() + usize::from(code != Some(0)));
            code == Some(0)
        };
        if goes_through("adopt prod --offline") {
            adopted.set(adopted.get() + 1);
            prop_assert_eq!(&deployed(project.commit("Adopt"), next), &before);
            if goes_through(&format!("switch prod --offline --to {next}")) {
                switched.set(switched.get() + 1);
                project.switches_to(next);
                prop_assert_eq!(&deployed(&project, next), &before);
            }
        }
        Ok(())
    });
    result.unwrap();
    let counts = [refused.get(), adopted.get(), switched.get()];
    println!("refused, adopted, switched: {counts:?}");
    assert!(counts.iter().all(|count| *count >= 3), "{counts:?}");
}
