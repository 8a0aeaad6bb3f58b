//! Small repositories whose versions can be bumped.

use crate::support::Project;

pub const CONFIG: &str = "version: 1
repository: https://git.example.test/acme/platform
environments:
  dev: {stack: stacks/dev, engine: plain}
  prod: {stack: stacks/prod, engine: flux}
";

/// Where [`upstream`] is, as far as a project can tell.
pub const UPSTREAM: &str = "https://git.example.test/vendor/tools";

pub fn deployment(name: &str, image: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}, namespace: default}}\n\
         spec:\n  template:\n    spec:\n      containers:\n      - name: main\n        image: {image}\n"
    )
}

/// Each app runs `HOST/APP:1.0.0`, in the environments `dev` and `prod`. `settings` is added to
/// the configuration. Everything is generated and committed.
pub fn platform(host: &str, apps: &[&str], settings: &str) -> Project {
    let project = Project::new();
    for app in apps {
        let manifest = deployment(app, &format!("{host}/{app}:1.0.0"));
        project.write(&format!("apps/{app}/base/deployment.yaml"), manifest);
        project.write(
            &format!("apps/{app}/base/kustomization.yaml"),
            "resources: [deployment.yaml]\n",
        );
    }
    let entries: String = apps.iter().map(|app| format!("- ../../apps/{app}/base\n")).collect();
    for stack in ["dev", "prod"] {
        project
            .write(&format!("stacks/{stack}/kustomization.yaml"), format!("resources:\n{entries}"));
    }
    project.write("stackbridge.yaml", format!("{CONFIG}{settings}"));
    project.run("generate").ok();
    project.commit("Add the platform");
    project
}

/// A repository that `project` reaches as [`UPSTREAM`]. At `v1.0.0` it has the apps `apps/cache`
/// and `apps/queue`. At `v1.1.0` the first has moved, and the second's Deployment has a new name.
pub fn upstream(project: &Project) -> Project {
    let upstream = Project::new();
    for app in ["cache", "queue"] {
        upstream.write(&format!("apps/{app}/base/all.yaml"), deployment(app, app));
        upstream.write(&format!("apps/{app}/base/kustomization.yaml"), "resources: [all.yaml]\n");
    }
    upstream.commit("First").git(&["tag", "v1.0.0"]);
    upstream.git(&["mv", "apps/cache", "cache"]);
    upstream.write("apps/queue/base/all.yaml", deployment("broker", "queue"));
    upstream.commit("Second").git(&["tag", "v1.1.0"]);
    let key = format!("url.file://{}.insteadOf", upstream.root().display());
    project.git(&["config", "--global", &key, UPSTREAM]);
    upstream
}
