//! Small stacks to start a test from.

use std::path::Path;

use super::Project;

pub fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  namespace: default\n")
}

impl Project {
    /// A committed copy of a folder of `tests/fixtures`.
    pub fn fixture(name: &str) -> Self {
        let project = Self::new();
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name);
        for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
            project.copy_in(&entry.path(), entry.file_name().to_str().unwrap());
        }
        project.commit("Add the fixture");
        project
    }

    /// The environment `dev` on Flux, with the apps `db` and `web`: a ConfigMap each.
    pub fn two_apps() -> Self {
        let project = Self::new();
        project.app("apps/db/base", &config_map("db")).app("apps/web/base", &config_map("web"));
        project.stack("dev", &["apps/db/base", "apps/web/base"], "").configure("flux", "");
        project
    }

    pub fn app(&self, folder: &str, manifests: &str) -> &Self {
        self.write(&format!("{folder}/kustomization.yaml"), "resources:\n- objects.yaml\n");
        self.write(&format!("{folder}/objects.yaml"), manifests)
    }

    /// `stacks/<name>`, which lists these folders and then has `rest`.
    pub fn stack(&self, name: &str, folders: &[&str], rest: &str) -> &Self {
        let entries: String = folders.iter().map(|folder| format!("- ../../{folder}\n")).collect();
        let text = format!("resources:\n{entries}{rest}");
        self.write(&format!("stacks/{name}/kustomization.yaml"), text)
    }

    /// A configuration with the environment `dev`, followed by `rest`.
    pub fn configure(&self, engine: &str, rest: &str) -> &Self {
        let start = "version: 1\nenvironments:\n  dev:\n    stack: stacks/dev\n";
        self.write("stackbridge.yaml", format!("{start}    engine: {engine}\n{rest}"))
    }

    /// A file's one YAML document.
    #[track_caller]
    pub fn yaml(&self, path: &str) -> serde_json::Value {
        serde_saphyr::from_str(&self.read(path)).unwrap()
    }

    /// The names of the files and folders in a folder.
    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.root().join(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs a command that must fail with exit code 2 and touch no file.
    #[track_caller]
    pub fn refuses(&self, line: &str) -> super::Outcome {
        let before = self.files();
        let outcome = self.run(line).exits(2);
        assert!(before == self.files(), "`{line}` changed files:\n{}", outcome.stderr);
        outcome
    }
}
