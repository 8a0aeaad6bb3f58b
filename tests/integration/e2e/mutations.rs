//! Public objects, broken at random, are judged by `check` and by a real API server.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::support::Project;
use crate::support::cluster::{Cluster, eventually};

const MUTANTS: usize = 3000;
/// A larger object is a CRD or a dashboard, and only costs time.
const MAX_BYTES: usize = 12_000;
const STACKS: [(&str, &str); 2] =
    [("kubeflow-v1.10.2", "example"), ("microservices-demo", "kustomize")];
const APPLICATION: &str = "\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: objects, namespace: argocd}
spec:
  project: default
  source: {repoURL: 'https://git.example.test/acme/platform.git', path: objects}
  destination: {server: 'https://kubernetes.default.svc'}
  syncPolicy: {syncOptions: [ServerSideApply=true]}
";

struct Dice(TestRng);

impl Dice {
    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.0.next_u32() as usize % choices.len()]
    }
}

fn is_crd(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
}

/// Renders the stacks. Their CRDs lose their conversion webhooks, which nothing here could answer.
fn public_objects() -> Vec<Value> {
    let mut objects = Vec::new();
    for (name, stack) in STACKS {
        let outcome = Project::corpus(name).run(&format!("render {stack} --format json"));
        objects.extend(outcome.objects().into_values());
    }
    for crd in objects.iter_mut().filter(|object| is_crd(object)) {
        crd["spec"].as_object_mut().unwrap().remove("conversion");
    }
    objects
}

/// Gives an object a name that starts with its number, in a namespace that exists.
fn numbered(object: &Value, number: usize) -> Value {
    let mut object = object.clone();
    object["metadata"]["name"] = format!("m{number}-a").into();
    object["metadata"]["namespace"] = "default".into();
    if is_crd(&object) {
        let (plural, group) = (format!("m{number}-a"), "example.test");
        object["metadata"]["name"] = format!("{plural}.{group}").into();
        (object["spec"]["names"]["plural"], object["spec"]["group"]) =
            (plural.into(), group.into());
    }
    object
}

fn number_in(text: &str) -> usize {
    text.rsplit_once("/m").unwrap().1.split('-').next().unwrap().parse().unwrap()
}

/// Lists the JSON pointers below `value`, but for those that say which object it is.
fn pointers(value: &Value, at: &str, all: &mut Vec<String>) {
    let fields = value.as_object().into_iter().flatten();
    let fields = fields.map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it));
    let items = value.as_array().into_iter().flatten().enumerate();
    for (step, below) in fields.chain(items.map(|(index, it)| (index.to_string(), it))) {
        let at = format!("{at}/{step}");
        if !["/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"]
            .contains(&&*at)
        {
            all.push(at.clone());
        }
        pointers(below, &at, all);
    }
}

/// Makes one of the mistakes that people make, and describes it.
fn mutate(object: &mut Value, dice: &mut Dice) -> String {
    let mut all = Vec::new();
    pointers(object, "", &mut all);
    let turn = dice.0.next_u32() % 40;
    if turn == 0 || all.is_empty() {
        let ending = dice.pick(&[
            "_b",
            ".b",
            "B",
            "-",
            ":b",
            "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb",
        ]);
        let name = &mut object["metadata"]["name"];
        *name = format!("{}{ending}", name.as_str().unwrap()).into();
        return format!("a name that ends in {ending}");
    } else if turn == 1 {
        let api = object["apiVersion"].as_str().unwrap();
        object["apiVersion"] = format!("{api}{}", dice.pick(&["1", "beta1"])).into();
        return "another version".to_owned();
    }
    let pointer = dice.pick(&all).clone();
    let (above, step) = pointer.rsplit_once('/').unwrap();
    let (old, key) =
        (object.pointer(&pointer).unwrap().clone(), step.replace("~1", "/").replace("~0", "~"));
    let what = match (turn, object.pointer_mut(above).unwrap()) {
        (2..8, Value::Object(fields)) => {
            fields.shift_remove(&key);
            fields.insert(format!("{key}s"), old);
            "misspelt".to_owned()
        }
        (2..8, Value::Array(items)) => {
            items.push(old);
            "repeated".to_owned()
        }
        (8..16, Value::Object(fields)) => {
            fields.shift_remove(&key).map(|_| "removed".to_owned()).unwrap()
        }
        (8..16, Value::Array(items)) => {
            items.remove(step.parse().unwrap());
            "removed".to_owned()
        }
        _ => {
            let new = dice.pick(&other_values(&old)).clone();
            *object.pointer_mut(&pointer).unwrap() = new.clone();
            format!("set to {:.40}", new.to_string())
        }
    };
    format!("{pointer} {what}")
}

/// Lists values of another type, and more of the same type.
fn other_values(old: &Value) -> Vec<Value> {
    let own = match old {
        Value::String(text) => {
            json!([
                1,
                true,
                "",
                "two words",
                "other",
                text.to_uppercase(),
                format!("{text}_"),
                text.repeat(8)
            ])
        }
        Value::Number(number) => json!([number.to_string(), 0, -1, 1.5, 70_000]),
        Value::Bool(truth) => json!([truth.to_string(), !truth]),
        Value::Array(items) => json!([[], items.first(), "text"]),
        _ => json!([{}, "text"]),
    };
    [own.as_array().unwrap().clone(), vec![Value::Null, json!([old])]].concat()
}

/// Writes a file for each object, and returns the numbers of those that the server accepts.
fn accepted(project: &Project, cluster: &Cluster, objects: &[Value]) -> BTreeSet<usize> {
    for (number, object) in objects.iter().enumerate() {
        project.write(&format!("objects/m{number}.json"), object.to_string());
    }
    let folder = project.root().join("objects");
    let line = format!("apply --server-side --dry-run=server -o name -f '{}'", folder.display());
    cluster.kubectl(&line).stdout.lines().map(number_in).collect()
}

/// Returns the message of an error on each object that `check` refuses.
fn refused(project: &Project) -> BTreeMap<usize, String> {
    let report = project.run("check --format json").exits(1).json();
    let ids = ["invalid-field", "invalid-name", "invalid-secret", "unserved-api"];
    let findings = report["findings"].as_array().unwrap().iter();
    let errors =
        findings.filter(|it| it["severity"] == "error" && ids.iter().any(|id| it["id"] == *id));
    errors
        .map(|it| (number_in(it["object"].as_str().unwrap()), it["message"].to_string()))
        .collect()
}

#[test]
#[ignore = "needs the corpus, etcd, kube-apiserver and kubectl"]
fn corpus_objects_are_refused_as_the_server_refuses_them() {
    let (cluster, project, objects) = (Cluster::start(), Project::new(), public_objects());
    let crds = Vec::from_iter(objects.iter().filter(|object| is_crd(object)));
    let crds = json!({"apiVersion": "v1", "kind": "List", "items": crds}).to_string();
    cluster.apply(&crds);
    eventually("the CRDs are established", || {
        cluster.kubectl("wait crd --all --for condition=Established").code == Some(0)
    });
    let config = "environments: {dev: {entry: entry}}\ncheck: {schemas: [crds]}\n";
    project
        .write("crds/all.json", crds)
        .write("entry/app.yaml", APPLICATION)
        .write("stackbridge.yaml", config);

    let small = objects.iter().filter(|object| object.to_string().len() < MAX_BYTES);
    let originals: Vec<_> = small.enumerate().map(|(at, object)| numbered(object, at)).collect();
    let mut by_kind: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for sound in accepted(&project, &cluster, &originals).into_iter().map(|at| &originals[at]) {
        by_kind.entry(sound["kind"].to_string()).or_default().push(sound);
    }
    // Half are drawn by kind, so that the rare ones are tried too, and half as they occur.
    let kinds = Vec::from_iter(by_kind.into_values());
    let (all, mut mutants, mut changes) = (kinds.concat(), Vec::new(), Vec::new());
    let seed = std::env::var("STACKBRIDGE_SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut dice = Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
    for number in 0..MUTANTS {
        let choices = if number % 2 == 0 { dice.pick(&kinds) } else { &all };
        let mut object = numbered(dice.pick::<&Value>(choices), number);
        let change = mutate(&mut object, &mut dice);
        changes.push(format!("{} {change}", object["kind"]));
        mutants.push(object);
    }

    let accepted = accepted(&project, &cluster, &mutants);
    let refused = refused(&project);
    let (mut wrong, mut missed) = (Vec::new(), Vec::new());
    for (number, change) in changes.iter().enumerate() {
        match (accepted.contains(&number), refused.get(&number)) {
            (true, Some(message)) => wrong.push(format!("{change}: {message}")),
            (false, None) => missed.push(change),
            _ => {}
        }
    }
    let by_server = MUTANTS - accepted.len();
    missed.sort();
    println!(
        "{} kinds; the server refuses {by_server} of {MUTANTS}; {} missed: {missed:#?}",
        kinds.len(),
        missed.len()
    );
    assert!(wrong.is_empty(), "refused only by us: {wrong:#?}");
    assert!((MUTANTS / 4..MUTANTS * 3 / 4).contains(&by_server));
    assert!(missed.len() * 100 <= by_server * 5);
}
