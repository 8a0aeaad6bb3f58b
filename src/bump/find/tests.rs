use super::*;
use crate::bump::edit::edits;
use crate::bump::pin::{Move, Target};
use crate::registry::Catalog;
use crate::tree::EditedTree;

const KUSTOMIZATION: &str = "kustomization.yaml";

fn found_in(files: &[(&str, &str)]) -> Found {
    let tree = EditedTree::of(files);
    find(&tree, &tree.files_below(&RepoPath::root()), &Context::default())
}

pub fn pins_in(files: &[(&str, &str)]) -> Vec<Pin> {
    found_in(files).pins
}

fn listed(files: &[(&str, &str)]) -> Vec<String> {
    let lines = pins_in(files).into_iter().map(|pin| {
        let reason = pin.catalog.as_ref().err().map(|skip| format!(" ({})", skip.0));
        let digest = pin.digest.map(|digest| format!("@{}", digest.value)).unwrap_or_default();
        format!("{} {}{digest}{}", pin.name, pin.version, reason.unwrap_or_default())
    });
    lines.collect()
}

fn moved(name: &str, text: &str, version: &str) -> String {
    let to = Target::of(version);
    let pins = pins_in(&[(name, text)]).into_iter();
    let moves: Vec<_> = pins.map(|pin| Move { pin, to: to.clone() }).collect();
    String::from_utf8(edits(&moves).unwrap().into_values().next().unwrap().unwrap()).unwrap()
}

#[test]
fn other_query_parameters_stay_and_ref_beats_version() {
    let text = "resources:
- https://git.example.test/o/r//a?ref=v1.0.0&timeout=90s
- https://git.example.test/o/r//b?submodules=false&ref=v1.0.0
- https://git.example.test/o/r//c?version=v1.0.0
- https://git.example.test/o/r//d?version=v0.1.0&ref=refs/tags/v1.0.0
";
    assert_eq!(moved(KUSTOMIZATION, text, "v1.1.0"), text.replace("v1.0.0", "v1.1.0"));
}

#[test]
fn an_encoded_ref_stays_encoded() {
    let text = "resources: ['github.com/o/r/a?ref=api%2Fv1.0.0']";
    let expected = text.replace("1.0.0", "1.1.0%2Bb1");
    assert_eq!(moved(KUSTOMIZATION, text, "api/v1.1.0+b1"), expected);
}

#[test]
fn an_ssh_port_is_not_part_of_the_path() {
    let text = "bases: ['ssh://git@git.example.test:2222/team/base.git//deploy?ref=1.0.0']";
    let pin = pins_in(&[(KUSTOMIZATION, text)]).remove(0);
    let repository = "ssh://git@git.example.test:2222/team/base.git";
    assert_eq!(pin.catalog, Ok(Catalog::Git(repository.into())));
    assert_eq!(pin.kind, crate::bump::pin::Kind::Base { path: "deploy".into() });
}

#[test]
fn urls_name_their_repository_or_say_why_not() {
    let text = "resources:
- https://github.com/o/op/releases/download/v0.3.0/op-v0.3.0.yaml
- https://raw.githubusercontent.com/o/raw/refs/tags/v1.0.0/a.yaml
- https://lab.test/group/sub/r/-/raw/v2.0.0/a.yaml
- https://raw.githubusercontent.com/o/nfs/refs/heads/master/deploy/v4.11.0/a.yaml
- https://files.test/tool/v3.0.0/a.yaml
- https://files.test/a.yaml
";
    let expected = [
        "github.com/o/op v0.3.0",
        "github.com/o/raw v1.0.0",
        "lab.test/group/sub/r v2.0.0",
        "github.com/o/nfs master (follows a branch; the version is a folder, not a tag)",
        "files.test/tool v3.0.0 (no known source; add a `# renovate:` comment)",
    ];
    assert_eq!(listed(&[(KUSTOMIZATION, text)]), expected);
}

#[test]
fn a_version_in_a_file_name_moves_with_the_tag() {
    let text = "resources: [https://github.com/o/op/releases/download/v0.3.0/op_0.3.0_10.3.0.yaml]";
    let expected =
        "resources: [https://github.com/o/op/releases/download/v0.4.0/op_0.4.0_10.3.0.yaml]";
    assert_eq!(moved(KUSTOMIZATION, text, "v0.4.0"), expected);
}

#[test]
fn images_are_found_in_entries_patches_and_values() {
    let kustomization = r#"
images:
- {name: a, newName: r.test/a, newTag: 1.0.0, digest: "sha256:aa"}
- {name: r.test/b, digest: "sha256:bb"}
- {name: r.test/c, newTag: "1.0@sha256:cc"}
- {name: short, newName: r.test/renamed}
patches:
- patch: |-
    - {op: replace, path: /spec/containers/0/image, value: "r.test/d:4"}
- patch: '[{"op": "add", "path": "/spec/image", "value": "r.test/e:5"}]'
- patch: "image: \"r.test/f:6\""
helmCharts:
- {name: g, repo: "oci://r.test/charts", version: 7.0.0, valuesInline: {image: {repository: r.test/h, tag: 1.10}}}
"#;
    let pod = "containers: [{image: 'a:0.1'}, {image: 'short:2'}, {image: untagged}]";
    let expected = [
        "r.test/a 1.0.0@sha256:aa",
        "r.test/b @sha256:bb",
        "r.test/c 1.0@sha256:cc",
        "r.test/d 4",
        "r.test/e 5",
        "r.test/f 6 (written with escapes or across lines)",
        "r.test/charts/g 7.0.0",
        "r.test/h 1.10",
        "docker.io/library/a 0.1 (replaced by the `images` entry beside it)",
        "r.test/renamed 2",
    ];
    assert_eq!(listed(&[(KUSTOMIZATION, kustomization), ("pod.yaml", pod)]), expected);
}

fn object(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: x.toolkit.fluxcd.io/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n"
    )
}

fn release(name: &str, spec: &str) -> String {
    object("HelmRelease", name, &format!("{{chart: {{spec: {{{spec}}}}}}}"))
}

#[test]
fn flux_objects_are_joined_across_files_and_patches() {
    let base = [
        release("web", "chart: web, version: 1.0.0, sourceRef: {name: charts}"),
        release("lost", "chart: web, version: 1.0.0, sourceRef: {name: gone}"),
        object("GitRepository", "git", "{url: 'https://g.test/o/r', ref: {tag: v2.0.0}}"),
        object(
            "OCIRepository",
            "oci",
            "{url: 'oci://r.test/o', ref: {tag: '3', digest: 'sha256:a'}}",
        ),
    ];
    let sources = object("HelmRepository", "charts", "{url: 'https://c.test/'}");
    let patch = release("web", "version: 1.1.0");
    let expected = [
        "c.test/web 1.0.0",
        "lost 1.0.0 (no HelmRepository `gone` found; add it to `bump.include`)",
        "g.test/o/r v2.0.0",
        "r.test/o 3@sha256:a",
        "c.test/web 1.1.0",
    ];
    assert_eq!(
        listed(&[("a.yaml", &base.concat()), ("b.yaml", &patch), ("c.yaml", &sources)]),
        expected
    );
}

#[test]
fn a_comment_makes_any_value_a_pin() {
    let manifest = "
# renovate: datasource=github-releases depName=o/a
a: \"v1.0.0\"
b: 2.0.0 # renovate: datasource=helm depName=b registryUrl=https://c.test
args:
# renovate: datasource=docker depName=r.test/c
- --sidecar=r.test/c:3.0-slim
# renovate: datasource=docker depName=r.test/real
image: mirror.test/d:4.0
# renovate: datasource=npm depName=e
e: 5.0.0
";
    let variables = "# renovate: datasource=git-tags depName=https://g.test/f\nexport F=6.0.0\n";
    let expected = [
        "github.com/o/a v1.0.0",
        "c.test/b 2.0.0",
        "r.test/c 3.0-slim",
        "r.test/real 4.0",
        "e 5.0.0 (the datasource `npm` is not supported)",
        "g.test/f 6.0.0",
    ];
    assert_eq!(listed(&[("a.yaml", manifest), ("params.env", variables)]), expected);
}

#[test]
fn anchored_signed_and_generated_values_are_left_alone() {
    let files = [
        ("a.yaml", "a: {image: &it 'r.test/a:1'}\nb: {image: *it}"),
        ("b.yaml", "image: r.test/b:1\nsops: {mac: 'ENC[AES256_GCM,data:x]'}"),
        ("c.yaml", "# Generated by stackbridge\nimage: r.test/c:1"),
        ("d.yaml", "kind: Secret\nstringData: {image: 'user:1234'}"),
    ];
    let expected =
        ["r.test/a 1 (shared through a YAML anchor)", "r.test/b 1 (the file is signed by SOPS)"];
    assert_eq!(listed(&files), expected);
}

#[test]
fn a_broken_document_is_reported_at_its_line_and_the_rest_is_read() {
    let found = found_in(&[("a.yaml", "image: r.test/a:1\n---\nimage: x\n b: [\n")]);
    assert_eq!(found.pins.len(), 1);
    assert_eq!(found.faults[0].location.as_ref().unwrap().to_string(), "a.yaml:4");
}

#[test]
fn an_application_pins_its_sources_and_their_images() {
    let application = "
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web}
spec:
  sources:
  - repoURL: r.test/charts
    chart: a
    targetRevision: 1.0.0
    helm:
      valuesObject: {image: {repository: r.test/b}}
      parameters: [{name: image.tag, value: 2.0.0}]
  - repoURL: https://g.test/o/c.git
    targetRevision: v3.0.0
    kustomize: {images: ['old=r.test/d:4']}
";
    let patches = "
patches:
- target: {kind: Application, name: web}
  patch: '[{op: replace, path: /spec/sources/0/targetRevision, value: 1.1.0}]'
- {target: {kind: Application, name: web}, path: second.yaml}
";
    let second = "- {op: add, path: /spec/sources/1/targetRevision, value: v3.1.0}";
    let expected = [
        "r.test/charts/a 1.0.0",
        "r.test/b 2.0.0",
        "g.test/o/c v3.0.0",
        "r.test/d 4",
        "r.test/charts/a 1.1.0",
        "g.test/o/c v3.1.0",
    ];
    assert_eq!(
        listed(&[("a.yaml", application), (KUSTOMIZATION, patches), ("second.yaml", second)]),
        expected
    );
}

#[test]
fn a_sets_template_leads_to_the_values_that_fill_it() {
    let set = |elements: &str, version: &str| {
        let text = format!(
            "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: all}}\nspec:\n  \
             generators: [{{matrix: {{generators: [{{clusters: {{values: {{host: c.test}}}}}}, {{list: {{elements: [{elements}]}}}}]}}}}]\n  \
             template: {{spec: {{source: {{repoURL: 'https://{{{{values.host}}}}', chart: '{{{{name}}}}', targetRevision: '{version}'}}}}}}"
        );
        let mut all = listed(&[("a.yaml", &text)]);
        all.retain(|line| !line.starts_with("all "));
        all
    };
    assert_eq!(
        set("{name: a, at: 1.0.0}, {name: b, at: 2.0.0}", "{{at}}"),
        ["c.test/a 1.0.0", "c.test/b 2.0.0"]
    );
    assert_eq!(
        set("{name: a, at: 1.0.0}", "v{{at}}"),
        ["c.test/a v1.0.0 (put together by a template)"]
    );
    let shared = ["a", "b"]
        .map(|it| format!("c.test/{it} 1.0.0 (one value is the version of several dependencies)"));
    assert_eq!(set("{name: a}, {name: b}", "1.0.0"), shared);
}

#[test]
fn a_resource_set_pins_through_its_inputs() {
    let text = "
apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSet
metadata: {name: all}
spec:
  inputs: [{name: a, at: 1.0.0}]
  resources:
  - apiVersion: source.toolkit.fluxcd.io/v1
    kind: OCIRepository
    spec: {url: 'oci://r.test/<< inputs.name >>', ref: {tag: << inputs.at | quote >>}}
  resourcesTemplate: |
    <<- range $it := inputs.all >>
    kind: OCIRepository
    <<- end >>
";
    let expected =
        ["r.test/a 1.0.0", "all  (its `resourcesTemplate` is not YAML until it is filled in)"];
    assert_eq!(listed(&[("a.yaml", text)]), expected);
}

#[test]
fn a_tag_on_its_own_takes_the_repository_from_the_values_that_it_overrides() {
    let hash = "a".repeat(64);
    let files = [
        ("a/Chart.yaml", "name: a"),
        ("a/values-prod.yaml", &format!("image: {{tag: 1.0.0, sha: {hash}}}")),
        ("a/values.yaml", "image: {repository: r.test/a, tag: ''}"),
        ("b/values-prod.yaml", "image: {tag: 2.0.0}"),
    ];
    let expected = [
        &format!("r.test/a 1.0.0@sha256:{hash}"),
        "r.test/a  (its `tag` is empty, so the chart decides)",
        "b/values-prod.yaml: image 2.0.0 (no single `repository` names it; add a `# renovate:` comment)",
    ];
    assert_eq!(listed(&files), expected);
}

#[test]
fn of_sources_with_one_name_the_nearest_counts() {
    let app = |url: &str| {
        object("HelmRepository", "charts", &format!("{{url: '{url}'}}"))
            + &release("web", "chart: web, version: 1.0.0, sourceRef: {name: charts}")
    };
    let lost = release("lost", "chart: web, version: 1.0.0, sourceRef: {name: charts}");
    let files = [
        ("a/all.yaml", &*app("https://a.test")),
        ("b/all.yaml", &app("https://b.test")),
        ("c/all.yaml", &lost),
    ];
    let expected = [
        "a.test/web 1.0.0",
        "b.test/web 1.0.0",
        "lost 1.0.0 (more than one HelmRepository is named `charts`)",
    ];
    assert_eq!(listed(&files), expected);
}

#[test]
fn a_charts_dependencies_move_only_where_helm_would_follow() {
    let chart = "dependencies:
- {name: a, version: 1.0.0, repository: 'oci://r.test'}
- {name: b, version: 1.0.0, repository: '@saved'}
- {name: c, version: 1.0.0, repository: 'file://../c'}
- {name: d, version: 1.0.0, repository: 'https://c.test'}";
    let expected = [
        "r.test/a 1.0.0",
        "b 1.0.0 (its repository is an alias; write the URL)",
        "c 1.0.0 (a chart of this repository)",
        "c.test/d 1.0.0 (`charts/` has a copy of it; use `helm dependency update`)",
    ];
    assert_eq!(listed(&[("Chart.yaml", chart), ("charts/d-1.0.0.tgz", "")]), expected);
    let stale = listed(&[("Chart.yaml", chart), ("Chart.lock", "digest: sha256:aa")]);
    assert_eq!(
        stale[0],
        "r.test/a 1.0.0 (its lock file is out of date; run `helm dependency update`)"
    );
}

#[test]
fn a_comments_registry_is_not_doubled() {
    let text =
        "# renovate: datasource=docker depName=r.test/web registryUrl=https://r.test\nat: 1.0.0";
    assert_eq!(listed(&[("a.yaml", text)]), ["r.test/web 1.0.0"]);
}

#[test]
fn a_patch_does_not_take_its_repository_from_a_sibling_overlay() {
    let values =
        |image: &str| object("HelmRelease", "web", &format!("{{values: {{image: {{{image}}}}}}}"));
    let texts = [
        values("repository: r.test/base, tag: '1'"),
        values("repository: r.test/dev, tag: '3'"),
        values("tag: '2'"),
    ];
    let files = [
        ("base/a.yaml", &*texts[0]),
        ("overlays/dev/a.yaml", &texts[1]),
        ("overlays/prod/a.yaml", &texts[2]),
    ];
    assert!(listed(&files)[2].contains("no single `repository`"));
    let paths = files.map(|(path, _)| RepoPath::new(path).unwrap());
    let reached = [1, 2].map(|at| BTreeSet::from([paths[0].clone(), paths[at].clone()]));
    let context = Context { config: None, reached: reached.iter().collect() };
    assert_eq!(find(&EditedTree::of(&files), &paths, &context).pins[2].name, "r.test/base");
}

#[test]
fn a_variable_or_a_commit_is_not_overwritten_with_a_digest() {
    for field in ["digest: '${DIGEST}'", "sha: 0f3b6a1"] {
        let text = format!("image: {{repository: r.test/a, tag: '1', {field}}}");
        assert!(listed(&[("a.yaml", &text)])[0].contains("its digest field holds no digest"));
    }
}

#[test]
fn a_comment_does_not_move_a_dependency_that_has_a_copy() {
    let chart = "dependencies:\n- name: a\n  repository: https://c.test\n  \
                 version: 1.0.0 # renovate: datasource=helm depName=a registryUrl=https://c.test";
    assert!(listed(&[("Chart.yaml", chart), ("charts/a-1.0.0.tgz", "")])[0].contains("has a copy"));
}

#[test]
fn a_patch_that_moves_a_chart_to_another_repository_is_still_a_chart() {
    let application = |source: &str| {
        format!(
            "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: a}}\nspec: {{source: {{{source}, targetRevision: 1.0.0}}}}"
        )
    };
    let [base, patch] =
        ["repoURL: 'https://a.test', chart: web", "repoURL: 'https://b.test'"].map(application);
    assert_eq!(
        listed(&[("a.yaml", &base), ("b.yaml", &patch)]),
        ["a.test/web 1.0.0", "b.test/web 1.0.0"]
    );
}
