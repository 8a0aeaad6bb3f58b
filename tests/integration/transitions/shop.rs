//! A small repository, and the steps by which a row edits it.

use serde_json::{Value, json};

use crate::support::Project;

/// In a step's text, `$NS` is the row's namespace and `$KEEP` is the engine's marks against deletion.
pub const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, \
    metadata: {name: data, namespace: $NS, annotations: {}}, \
    spec: {storageClassName: slow, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";

/// One edit of the repository.
#[derive(Clone, Copy)]
pub enum Step {
    /// Writes the folder below `apps` with its app's ConfigMap and these objects.
    App(&'static str, &'static [&'static str]),
    /// Gives the claim in this folder below `apps` these annotations, and no others.
    Mark(&'static str, &'static str),
    /// Lists these folders below `apps` in the stack.
    Stack(&'static [&'static str]),
    /// Sets the environment's setting at this dotted path to this YAML.
    Set(&'static str, &'static str),
    /// Sets a field of the `spec` of unit `a`'s Kustomization, or of its Application.
    Spec {
        flux: &'static str,
        argo: &'static str,
    },
    Write(&'static str, &'static str),
    Append(&'static str, &'static str),
    Replace(&'static str, &'static str, &'static str),
    Git(&'static [&'static str]),
    /// Runs stackbridge, which must succeed.
    Run(&'static str),
    /// Generates whatever it may cost, and merges. The cluster then has that commit.
    Land,
}

/// An environment whose unit `a` holds a claim, and whose unit `b` does not. Both delete on removal.
pub struct Shop {
    pub project: Project,
    pub engine: &'static str,
    /// The name of the environment, and of the namespace of its objects.
    pub name: String,
}

impl Shop {
    pub fn new(name: &str, engine: &'static str) -> Self {
        let shop = Self { project: Project::new(), engine, name: name.to_owned() };
        let units = json!({"a": {"onRemoval": "delete"}, "b": {"onRemoval": "delete"}});
        let environment = json!({"stack": "stacks/shop", "engine": engine, "units": units});
        shop.project
            .write("stackbridge.yaml", json!({"environments": {name: environment}}).to_string());
        shop.edit(Step::App("a/base", &[CLAIM])).edit(Step::App("b/base", &[]));
        shop.edit(Step::Stack(&["a/base", "b/base"]));
        shop
    }

    pub fn is_flux(&self) -> bool {
        self.engine == "flux"
    }

    pub fn edit(&self, step: Step) -> &Self {
        let project = &self.project;
        match step {
            Step::App(folder, objects) => {
                let app = folder.split('/').next().unwrap();
                let own = format!(
                    "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {app}, namespace: $NS}}}}"
                );
                let text = [&[own.as_str()], objects].concat().join("\n---\n");
                project.app(&format!("apps/{folder}"), &self.fill(&text));
            }
            Step::Mark(folder, marks) => {
                let path = format!("apps/{folder}/objects.yaml");
                let text = project.read(&path);
                let (start, rest) = text.split_once("annotations: {").unwrap();
                let (_, end) = rest.split_once('}').unwrap();
                project.write(&path, format!("{start}annotations: {{{}}}{end}", self.fill(marks)));
            }
            Step::Stack(folders) => {
                let folders: Vec<_> =
                    folders.iter().map(|folder| format!("../../apps/{folder}")).collect();
                project.write(
                    "stacks/shop/kustomization.yaml",
                    json!({"resources": folders}).to_string(),
                );
            }
            Step::Set(path, value) => self.set(path, value),
            Step::Spec { flux, .. } if self.is_flux() => {
                self.set("units.a.set.Kustomization.spec", flux)
            }
            Step::Spec { argo, .. } => self.set("units.a.set.Application.spec", argo),
            Step::Write(path, text) => _ = project.write(path, self.fill(text)),
            Step::Append(path, text) => {
                project.write(path, project.read(path) + &self.fill(text));
            }
            Step::Replace(path, old, new) => {
                project.replace(path, &self.fill(old), &self.fill(new));
            }
            Step::Git(arguments) => drop(project.git(arguments)),
            Step::Run(line) => drop(project.run(&self.fill(line)).ok()),
            Step::Land => {
                project.run("generate --allow-removal").ok();
                project.commit("Land");
            }
        }
        self
    }

    pub fn edit_all(&self, steps: &[Step]) {
        for step in steps {
            self.edit(*step);
        }
    }

    fn set(&self, path: &str, value: &str) {
        let mut settings = self.project.yaml("stackbridge.yaml");
        let mut parent = &mut settings["environments"][&self.name];
        let mut keys: Vec<_> = path.split('.').collect();
        let last = keys.pop().unwrap();
        for key in keys {
            parent = &mut parent[key];
        }
        match serde_saphyr::from_str(&self.fill(value)).unwrap() {
            Value::Null => drop(parent.as_object_mut().unwrap().shift_remove(last)),
            value => parent[last] = value,
        }
        self.project.write("stackbridge.yaml", format!("{settings:#}"));
    }

    fn fill(&self, text: &str) -> String {
        let keep = match self.is_flux() {
            true => "kustomize.toolkit.fluxcd.io/prune: disabled",
            false => "argocd.argoproj.io/sync-options: 'Prune=false,Delete=false'",
        };
        text.replace("$NS", &self.name).replace("$KEEP", keep)
    }
}
