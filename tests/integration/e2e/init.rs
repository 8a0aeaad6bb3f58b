//! `init` and then `generate`, with no editing, on public monorepos.

use crate::support::Project;

#[test]
#[ignore = "needs the corpus"]
fn corpus_kubeflow_needs_no_editing() {
    for (name, units) in [("kubeflow-v1.9.1", "28 units"), ("kubeflow-v1.10.2", "29 units")] {
        let project = Project::corpus(name);
        let report = project.run("init --format json").ok().json();
        assert_eq!(report["environments"].as_array().unwrap().len(), 1, "{report}");
        project.run("generate example").ok().says(units);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_aaws_application_set_has_drifted() {
    let project = Project::corpus("aaw");
    (project.run("init").ok())
        .says("13 hand-written objects share the name `kubeflow-aaw`")
        .says("`kustomize/apps/seldon/base`, which does not exist")
        .says("`kustomize/apps/kserve/base`, which does not exist")
        .says("accepts a difference: Certificate/kubeflow/serving-cert");
    project.run("generate").ok().says("aaw: 13 units in 2 waves, argo-applicationset");
}
