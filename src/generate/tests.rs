//! Reading the files that an engine wrote gives the deployers that it declared.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{Request, plan};
use crate::workspace::Workspace;

const ENGINES: &[&str] = &["flux", "argo-app-of-apps", "argo-applicationset"];
const ENVIRONMENTS: &[&str] = &[
    "",
    "source: rendered",
    "protect: data",
    "namePrefix: ''",
    "flux: {namespace: gitops, source: flux-system}, argo: {namespace: gitops, project: all}",
    "flux: {kubeConfigSecret: east}, argo: {destination: {name: east, namespace: shop}}",
    "flux: {substitute: {a: b}, sops: {}}, argo: {rollingSync: false}",
    "flux: {set: {Kustomization: {spec: {force: true}}}}, \
     argo: {set: {Application: {spec: {syncPolicy: {automated: {allowEmpty: true}}}}}}",
];
const UNITS: &[&str] = &[
    "",
    "prune: false",
    "onRemoval: delete",
    "onRemoval: delete, prune: false",
    "lifecycle: once",
    "set: {Kustomization: {spec: {targetNamespace: x, deletionPolicy: WaitForTermination}}, \
     Application: {spec: {destination: {namespace: x}}}}",
    "set: {Kustomization: {spec: {images: [{name: a, newTag: '{{2}}'}]}}, \
     Application: {spec: {source: {kustomize: {commonAnnotations: {a: '{{b}}'}}}}}}",
    "set: {Kustomization: {spec: {suspend: true}}, \
     Application: {spec: {syncPolicy: {syncOptions: [Replace=true, CreateNamespace=true]}}}}",
];

fn repository(settings: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut files = vec![
        ("stackbridge.yaml".to_owned(), settings.to_owned()),
        ("stack/kustomization.yaml".to_owned(), "resources: [../db, ../web]".to_owned()),
    ];
    for (app, kind) in [("db", "PersistentVolumeClaim"), ("web", "ConfigMap")] {
        let object = format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: {app}}}}}");
        files.push((format!("{app}/kustomization.yaml"), "resources: [all.yaml]".to_owned()));
        files.push((format!("{app}/all.yaml"), object));
    }
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn reading_what_was_written_gives_what_was_declared(
        engine in select(ENGINES),
        rest in select(ENVIRONMENTS),
        db in select(UNITS),
        web in select(UNITS),
    ) {
        let folder = repository(&format!(
            "repository: https://git.example.test/a/b\n\
             environments: {{dev: {{stack: stack, engine: {engine}, {rest}}}}}\n\
             units: {{db: {{{db}}}, web: {{dependsOn: [db], {web}}}}}"
        ));
        let workspace = Workspace::open(folder.path(), None, Default::default()).unwrap();
        let environment = &workspace.config.environments[0];
        let edits = plan(&workspace, &Request::everything(&workspace)).unwrap().edits;
        let written = workspace.with_edits(edits).unwrap();
        let read = written.deployers(environment, &environment.output, &|_| true).unwrap().unwrap();

        let units = workspace.resolve(environment).unwrap().units;
        prop_assert_eq!(read.len(), units.len());
        for unit in &units {
            let (read, declared) = (&read[&unit.name], &unit.deployer);
            prop_assert!(read.equals_unordered(declared), "{read:#?}\n{declared:#?}");
        }
    }
}
