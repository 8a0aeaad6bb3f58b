//! `check` on a kustomization with a Helm chart.

use crate::graph::{configure, stack_of};
use crate::support::program;

#[test]
#[ignore = "needs kustomize and helm"]
fn a_chart_is_an_error_only_where_flux_must_build_it() {
    let _ = ["kustomize", "helm"].map(program);
    let project = stack_of(&[("web", &[])]);
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: default}}";
    project
        .write("apps/web/base/kustomization.yaml", "helmCharts: [{name: web, releaseName: web}]\n")
        .write("apps/web/base/charts/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
        .write("apps/web/base/charts/web/values.yaml", "{}")
        .write("apps/web/base/charts/web/templates/map.yaml", map);
    let check = |settings| {
        configure(&project, settings, "build: {enableHelm: true}");
        project.run("check")
    };
    check("engine: flux").exits(1).prints("error[helm-chart]").prints("base/kustomization.yaml:1");
    check("engine: argo-app-of-apps").ok().prints("note[helm-chart]");
    check("engine: flux, source: rendered").ok().says("no findings");
}
