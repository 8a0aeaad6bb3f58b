//! A synthetic monorepo. Each stack lists the namespaces, one operator for 25 apps, three apps
//! without overlays, and every app's overlay, in shuffled order. An app has five objects.

use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

const REGISTRY: &str = "registry.example.com";
const CONTRIB: [&str; 3] = ["dashboard", "docs-portal", "status-page"];

type Files = Vec<(String, String)>;

pub fn write(root: &Path, apps: usize, environments: &[&str]) {
    let teams: Vec<_> = (0..apps / 10).map(|n| format!("team-{n:03}")).collect();
    let operators: Vec<_> = (0..apps / 25).map(|n| format!("operator-{n:02}")).collect();
    let mut shared = Vec::new();
    let mut add_shared = |folder: String, files: Files, settings: &str| {
        package(&root.join(&folder), &files, &(resources(&files) + settings));
        shared.push(format!("../../{folder}"));
    };

    let names = ["operators", "contrib"].into_iter().chain(teams.iter().map(String::as_str));
    let namespaces = names.map(|name| (format!("{name}.yaml"), object("v1", "Namespace", name)));
    add_shared("common/namespaces/base".into(), namespaces.collect(), "");
    for name in &operators {
        let files = [vec![("crd.yaml".into(), definition(name))], workload(name, "")].concat();
        add_shared(format!("common/{name}/base"), files, "namespace: operators\n");
    }
    for name in CONTRIB {
        add_shared(format!("contrib/{name}/base"), workload(name, ""), "namespace: contrib\n");
    }
    for n in 0..apps {
        let name = format!("app-{n:04}");
        let folder = root.join("apps").join(&name);
        base(&folder.join("base"), &name, &teams[n % teams.len()], &operators[n % operators.len()]);
        for (at, environment) in environments.iter().enumerate() {
            let tag = format!("1.{}.{}", n % 20, environments.len() - at);
            overlay(&folder.join("overlays").join(environment), &name, environment, &tag, at + 1);
        }
    }
    for environment in environments {
        let overlays = (0..apps).map(|n| format!("../../apps/app-{n:04}/overlays/{environment}"));
        let mut entries: Vec<_> = shared.iter().cloned().chain(overlays).collect();
        entries
            .sort_by_cached_key(|entry| Sha256::digest(format!("{environment}/{entry}")).to_vec());
        package(&root.join("stacks").join(environment), &Files::new(), &list(&entries));
    }
}

fn package(folder: &Path, files: &Files, settings: &str) {
    fs::create_dir_all(folder).unwrap();
    for (name, text) in files {
        fs::write(folder.join(name), text).unwrap();
    }
    let head = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n";
    fs::write(folder.join("kustomization.yaml"), format!("{head}{settings}")).unwrap();
}

fn resources(files: &Files) -> String {
    list(files.iter().map(|(name, _)| name))
}

fn list<'a>(entries: impl IntoIterator<Item = &'a String>) -> String {
    entries.into_iter().fold("resources:\n".to_owned(), |text, entry| text + "  - " + entry + "\n")
}

fn object(api_version: &str, kind: &str, name: &str) -> String {
    format!("apiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n")
}

fn base(folder: &Path, name: &str, team: &str, operator: &str) {
    let env_from = format!(
        "          envFrom:\n            - configMapRef:\n                name: {name}-config\n"
    );
    let mut files = workload(name, &env_from);
    let queue = object(&format!("{operator}.example.com/v1"), "Queue", name) + "spec:\n  size: 1\n";
    files.push(("queue.yaml".into(), queue));
    let settings = format!(
        "namespace: {team}
configMapGenerator:
  - name: {name}-config
    literals:
      - SERVICE_NAME={name}
      - LOG_FORMAT=json
"
    );
    package(folder, &files, &(resources(&files) + &settings));
}

fn overlay(folder: &Path, name: &str, environment: &str, tag: &str, replicas: usize) {
    let patch = format!(
        "spec:
  template:
    spec:
      containers:
        - name: main
          env:
            - name: ENVIRONMENT
              value: {environment}
"
    );
    let settings = format!(
        "resources:
  - ../../base
patches:
  - path: deployment-patch.yaml
images:
  - name: {REGISTRY}/{name}
    newTag: \"{tag}\"
replicas:
  - name: {name}
    count: {replicas}
"
    );
    let patch = object("apps/v1", "Deployment", name) + &patch;
    package(folder, &vec![("deployment-patch.yaml".into(), patch)], &settings);
}

fn workload(name: &str, more_of_the_container: &str) -> Files {
    let deployment = format!(
        "spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: {name}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {name}
    spec:
      serviceAccountName: {name}
      containers:
        - name: main
          image: {REGISTRY}/{name}:1.0.0
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: \"/healthz\"
              port: http
          resources:
            requests:
              cpu: \"50m\"
              memory: \"64Mi\"
{more_of_the_container}"
    );
    let service = format!(
        "spec:
  selector:
    app.kubernetes.io/name: {name}
  ports:
    - name: http
      port: 80
      targetPort: http
"
    );
    vec![
        ("deployment.yaml".into(), object("apps/v1", "Deployment", name) + &deployment),
        ("service.yaml".into(), object("v1", "Service", name) + &service),
        ("serviceaccount.yaml".into(), object("v1", "ServiceAccount", name)),
    ]
}

fn definition(operator: &str) -> String {
    let name = format!("queues.{operator}.example.com");
    let head = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name);
    format!(
        "{head}spec:
  group: {operator}.example.com
  scope: Namespaced
  names:
    kind: Queue
    plural: queues
    singular: queue
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size:
                  type: integer
                  minimum: 1
"
    )
}
