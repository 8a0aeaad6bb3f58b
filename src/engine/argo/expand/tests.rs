//! Compares `expand` with what Argo CD's controller made of the same sets.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::{Expansion, GeneratorInputs, RegisteredCluster, expand, name};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::k8s::Object;
use crate::k8s::json::{items, text};
use crate::tree::{DiskTree, Tree};
use crate::yaml::{self, Node};

const REPOSITORY: &str = "https://git.example.com/platform";
const FIXTURES: &str = "tests/fixtures/applicationsets";

fn path(relative: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn parse(text: &str) -> Vec<Node> {
    yaml::parse(&Source::new("", text)).unwrap()
}

fn read(relative: &str) -> Vec<Node> {
    parse(&std::fs::read_to_string(path(relative)).unwrap())
}

fn json_of(node: &Node) -> Json {
    serde_json::to_value(node).unwrap()
}

fn cluster(node: Node) -> Option<RegisteredCluster> {
    RegisteredCluster::from_secret(&Object::new(node, None))
}

fn open(url: &str, _revision: &str) -> Result<Arc<dyn Tree>> {
    match url {
        REPOSITORY => Ok(Arc::new(DiskTree::new(path(FIXTURES).join("repository")))),
        _ => Err(Diagnostic::error(format!("the repository `{url}`"))),
    }
}

fn run(set: &Json) -> Result<Expansion> {
    let secrets = read(&format!("{FIXTURES}/clusters.yaml"));
    let clusters: Vec<_> = secrets.into_iter().filter_map(cluster).collect();
    expand(set, &GeneratorInputs { clusters: &clusters, repository: &open })
}

/// Returns a set of Go templates, whose Applications have `note` as an annotation.
fn set_with(generators: Json, note: &str) -> Json {
    let metadata = json!({"name": "{{ .name }}", "annotations": {"note": note}});
    json!({"spec": {"goTemplate": true, "generators": generators, "template": {"metadata": metadata}}})
}

fn list(count: usize, key: &str) -> Json {
    let elements: Vec<_> = (0..count).map(|n| json!({key: format!("n{n}")})).collect();
    json!({"list": {"elements": elements}})
}

fn run_template(template: &str) -> Result<Expansion> {
    run(&set_with(json!([list(1, "name")]), template))
}

fn failure(result: Result<Expansion>) -> String {
    let error = result.err().expect("the set fails");
    assert!(error.fix.is_some(), "{}", error.message);
    error.message.clone()
}

fn names(expansion: &Expansion) -> Vec<&str> {
    expansion.applications.iter().map(name).collect()
}

#[test]
fn makes_the_applications_that_the_controller_made() {
    let expected = json_of(&read(&format!("{FIXTURES}/expected.yaml"))[0]);
    let sets = read(&format!("{FIXTURES}/sets.yaml"));
    assert_eq!(sets.len(), expected.as_object().unwrap().len());
    let mut differences = Vec::new();
    for set in sets.iter().map(json_of) {
        let made = run(&set).map(|made| (Json::from(made.applications), made.unknown));
        let made = made.map_err(|error| format!("{} {:?}", error.message, error.notes));
        if made != Ok((expected[name(&set)].clone(), Vec::new())) {
            let made = made.map_or_else(|error| error, |(all, why)| format!("{all} {why:?}"));
            differences.push(format!("{}:\n{made}\n{}", name(&set), expected[name(&set)]));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[test]
fn fails_where_the_controller_failed() {
    let mut differences = Vec::new();
    for set in read(&format!("{FIXTURES}/failing.yaml")).iter().map(json_of) {
        let wanted = text(&set["metadata"]["annotations"]["message"]);
        match run(&set) {
            Err(error) if error.message == wanted && error.fix.is_some() => {}
            Err(error) => differences.push(format!("{}: {}", name(&set), error.message)),
            Ok(_) => differences.push(format!("{} does not fail", name(&set))),
        }
    }
    assert_eq!(differences, [""; 0]);
}

#[test]
fn expands_the_generated_set_of_the_sample() {
    let set = json_of(&read("stacks/argo/staging/applicationset.yaml")[0]);
    let expansion = run(&set).unwrap();
    let elements: Vec<_> = items(&set["spec"]["generators"][0]["list"]["elements"]).collect();
    assert_eq!(expansion.applications.len(), elements.len());
    for element in elements {
        let made = expansion.applications.iter().find(|made| element["app"] == name(made)).unwrap();
        assert_eq!(made["spec"]["source"]["path"], element["path"]);
        assert_eq!(made["metadata"]["finalizers"], element["patch"]["metadata"]["finalizers"]);
    }
    assert!(!expansion.reads_clusters);
}

#[test]
fn an_unknown_generator_yields_nothing_and_the_others_still_do() {
    let elsewhere = json!({"git": {"repoURL": "https://b.example.com", "files": [{"path": "*"}]}});
    let generators = json!([
        {"scmProvider": {}},
        {"merge": {"mergeKeys": ["name"], "generators": [{"clusters": {}}, {"plugin": {}}]}},
        list(2, "name"),
        {"matrix": {"generators": [list(1, "name"), elsewhere]}},
        {"scmProvider": {}},
    ]);
    let expansion = run(&set_with(generators, "")).unwrap();
    assert_eq!(names(&expansion), ["n0", "n1"]);
    assert!(expansion.reads_clusters);
    assert_eq!(
        expansion.unknown,
        [
            "the generator `scmProvider`",
            "the generator `plugin`",
            "the repository `https://b.example.com`"
        ]
    );
}

#[test]
fn an_unknown_function_is_never_guessed() {
    for (template, why) in [
        ("{{ now }}", "the template function `now`"),
        ("{{ if false }}{{ (set . 1 2).a }}{{ end }}", "the template function `set`"),
        ("{{ printf `%05s` `a` }}", "the template function `printf` with these arguments"),
        ("{{ trunc 1 `é` }}", "the template function `trunc` with these arguments"),
        ("{{ regexMatch `[a[b]` `a` }}", "the template function `regexMatch` with these arguments"),
    ] {
        let expansion = run_template(template).unwrap();
        assert_eq!((names(&expansion).len(), expansion.unknown), (0, vec![why.to_owned()]));
    }
}

#[test]
fn refuses_too_many_applications() {
    let message = "the generators yield more than 10000 sets of parameters";
    let matrix = json!([{"matrix": {"generators": [list(5000, "name"), list(5000, "zone")]}}]);
    assert_eq!(failure(run(&set_with(matrix, ""))), message);
    assert_eq!(
        failure(run(&set_with(json!([list(1, "name"), list(10_000, "name")]), ""))),
        message
    );
    let most = run(&set_with(json!([list(10_000, "name")]), "")).unwrap();
    assert_eq!(most.applications.len(), 10_000);
}

#[test]
fn refuses_templates_that_explode() {
    let steps = "a template takes more than 1000000 steps or 200 levels";
    let size = "a template handles a value of more than 4 MiB";
    for (template, message) in [
        ("{{ range 9000000000 }}{{ end }}", steps),
        (r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#, steps),
        ("{{ $a := `x` }}{{ range 99 }}{{ $a = print $a $a }}{{ end }}", size),
        ("{{ $a := 1 }}{{ range 99 }}{{ $a = list $a $a }}{{ end }}", size),
        ("{{ range 9999 }}{{ repeat 9999 `x` }}{{ end }}", size),
        ("{{ repeat 9000000000 `x` }}", size),
        ("{{ indent 9000000000 `x` }}", size),
        ("{{ until -9000000000 }}", size),
        ("{{ replace `` (repeat 99999 `x`) (repeat 99999 `x`) }}", size),
        ("{{ regexReplaceAll `` (repeat 99999 `x`) (repeat 99999 `x`) }}", size),
        (
            "{{ $a := 1 }}{{ range 9999 }}{{ $a = list $a }}{{ end }}",
            "a template fails: `list` nests a value more than 200 levels deep",
        ),
        (
            "{{ range 9999 }}{{ $_ := repeat 999999 `x` }}{{ end }}",
            "the set takes more than 2 GiB of work or 256 MiB of results to expand",
        ),
    ] {
        assert_eq!(failure(run_template(template)), message, "{template}");
    }
}

#[test]
fn refuses_deep_syntax_without_overflowing_the_stack() {
    for template in [
        format!("{{{{ {}1{} }}}}", "(".repeat(9999), ")".repeat(9999)),
        "{{ if 1 }}".repeat(9999) + &"{{ end }}".repeat(9999),
        "{{ block `a` 1 }}".repeat(9999) + &"{{ end }}".repeat(9999),
    ] {
        assert!(failure(run_template(&template)).contains("depth"), "{}", &template[..30]);
    }
    let chain = |length| format!("{{{{ if 0 }}}}{}{{{{ end }}}}", "{{ else if 0 }}".repeat(length));
    assert_eq!(names(&run_template(&chain(150)).unwrap()), ["n0"]);
    assert_eq!(run_template(&chain(9999)).unwrap().unknown, ["a template with over 150 `else if`"]);
    let nested = "{{ if 1 }}".repeat(95) + &chain(150) + &"{{ end }}".repeat(95);
    assert!(failure(run_template(&nested)).contains("200 levels"));
}

proptest::proptest! {
    #![proptest_config(proptest::prelude::ProptestConfig { cases: 500, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_template_panics(
        template in r#"(\{\{-? ?((if|range|with|end|else|break|printf|slugify|substr|slice|trunc|dig|toYaml|index|\$a|:=|\.name|-?[0-9]|0x|1e|nil|"%.?é"|'.?'|[().|$"`é\\]) ?){0,5}\}?\}é?){1,3}"#
    ) {
        drop(run_template(&template));
    }
}

#[test]
fn reads_a_cluster_from_its_secret() {
    let secret = "{apiVersion: v1, kind: Secret, data: {name: b2xk, server: dXJs, config: '!'}, \
                  stringData: {name: new}, metadata: {annotations: {a: b}, \
                  labels: {argocd.argoproj.io/secret-type: cluster}}}";
    let wanted = RegisteredCluster {
        name: "new".into(),
        server: "url".into(),
        project: String::new(),
        labels: [("argocd.argoproj.io/secret-type".into(), "cluster".into())].into(),
        annotations: [("a".into(), "b".into())].into(),
    };
    assert_eq!(cluster(parse(secret).remove(0)), Some(wanted));
    for (old, new) in [(": cluster", ": repository"), ("Secret", "ConfigMap"), ("dXJs", "'ENC[]'")]
    {
        assert_eq!(cluster(parse(&secret.replace(old, new)).remove(0)), None, "{new}");
    }
}
