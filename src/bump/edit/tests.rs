use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::bump::find::tests::pins_in;
use crate::bump::follow;
use crate::bump::pin::Target;
use crate::bump::request::Policy;

fn set(name: &str, text: &str, version: &str) -> Result<String> {
    let to = Target::of(version);
    let pins = pins_in(&[(name, text)]);
    let moves: Vec<_> = pins.into_iter().map(|pin| Move { pin, to: to.clone() }).collect();
    Ok(String::from_utf8(edits(&moves)?.into_values().next().unwrap().unwrap()).unwrap())
}

fn image(tag: &str) -> String {
    format!("images:\n- name: web\n  newTag: {tag}\n")
}

#[test]
fn a_value_that_would_read_as_a_number_gains_quotes() {
    for tag in ["1234e56", "7654321", "1.10", "1234e567", "2024-01-02", "on"] {
        let edited = set("kustomization.yaml", &image("abc1234"), tag).unwrap();
        assert_eq!(edited, image(&format!("\"{tag}\"")));
    }
    assert_eq!(set("kustomization.yaml", &image("'1.9'"), "1.10").unwrap(), image("'1.10'"));
}

#[test]
fn everything_around_the_version_stays() {
    let text = "---\n# keep\n# renovate: datasource=docker depName=web\nversion: '1.0.0'  # why\n\n\
                note: >-\n  a\n  b\n---\nkind: Other\n";
    assert_eq!(set("a.yaml", text, "1.1.0").unwrap(), text.replace("1.0.0", "1.1.0"));
}

#[test]
fn a_tag_cannot_bring_its_own_yaml() {
    for tag in ["1 #", "1\nkind: x", "1\"", "*a", "1:", ""] {
        assert!(set("a.yaml", "image: web:1.0", tag).is_err(), "{tag}");
    }
}

/// `%` is the version and `<>` any quotes. The flag says whether it is the whole value.
const PLACES: [(&str, bool); 7] = [
    ("images:\n- name: web\n  newTag: <%>  # 1.0.0\n", true),
    ("images: [{name: web, newTag: <%>}]\n", true),
    ("resources:\n- <https://git.test/o/r//1.0.0?timeout=9&ref=%&x=1.0.0>\n", false),
    ("helmCharts:\n- name: web\n  repo: https://c.test\n  version: <%>\n", true),
    ("patches:\n- patch: |-\n    # é\n    spec:\n      image: <web:%>\n  target: {}\n", false),
    ("patches:\n- patch: |\n    image:\n      repository: web\n      tag: <%>\n", true),
    ("metadata:\n  # renovate: datasource=docker depName=web\n  name: <%>\n", true),
];

/// The same for other files, each with its name.
const OTHER_PLACES: [(&str, &str, bool); 13] = [
    (
        "a.yaml",
        "kind: Application\napiVersion: argoproj.io/v1alpha1\nspec:\n  source: {repoURL: 'https://c.test', chart: web, targetRevision: <%>}\n",
        true,
    ),
    (
        "a.yaml",
        "kind: Application\napiVersion: argoproj.io/v1alpha1\nspec:\n  sources:\n  - repoURL: https://git.test/o/r\n    targetRevision: <%> # 1.0.0\n",
        true,
    ),
    (
        "a.yaml",
        "kind: Application\napiVersion: argoproj.io/v1alpha1\nspec:\n  source:\n    kustomize:\n      images:\n      - <web=r.test/web:%>\n",
        false,
    ),
    (
        "a.yaml",
        "kind: Application\napiVersion: argoproj.io/v1alpha1\nspec:\n  source:\n    helm:\n      values: |\n        image:\n          repository: web\n          tag: <%>\n",
        true,
    ),
    (
        "a.yaml",
        "kind: Application\napiVersion: argoproj.io/v1alpha1\nspec:\n  source:\n    helm:\n      parameters:\n      - {name: image.repository, value: web}\n      - {name: image.tag, value: <%>}\n",
        true,
    ),
    (
        "a.yaml",
        "kind: ApplicationSet\napiVersion: argoproj.io/v1alpha1\nspec:\n  generators:\n  - list: {elements: [{at: <%>}]}\n  template:\n    spec:\n      source: {repoURL: 'https://git.test/o/r', targetRevision: '{{ .at }}'}\n",
        true,
    ),
    (
        "Chart.yaml",
        "version: 1.0.0\ndependencies:\n- name: web\n  version: <%>\n  repository: https://c.test\n",
        true,
    ),
    (
        "a.yaml",
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec:\n  images:\n  - {name: web, newTag: <%>}\n",
        true,
    ),
    (
        "kustomization.yaml",
        "patches:\n- target: {kind: HelmRelease, name: web}\n  patch: |\n    - op: replace\n      path: /spec/chart/spec/version\n      value: <%>\n",
        true,
    ),
    (
        "a.yaml",
        "kind: ResourceSet\nspec:\n  resources:\n  - kind: OCIRepository\n    spec: {url: 'oci://r.test/web', ref: {tag: <%>}}\n",
        true,
    ),
    (
        "a.yaml",
        "kind: ResourceSet\nspec:\n  resourcesTemplate: |\n    kind: OCIRepository\n    spec:\n      url: oci://r.test/web\n      ref:\n        tag: <%>\n",
        true,
    ),
    (
        "values.yaml",
        "images:\n  web:\n    repository: r.test/web\n    tag: <%>\n    sha: ''\n",
        true,
    ),
    ("values.yaml", "image:\n  tag: <%>\n", true),
];

fn places() -> Vec<(&'static str, &'static str, bool)> {
    let own = PLACES.map(|(place, is_whole)| ("kustomization.yaml", place, is_whole));
    [&own[..], &OTHER_PLACES].concat()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 1000,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_edit_changes_nothing_but_the_pin(
        (name, place, is_whole) in prop::sample::select(places()),
        quote in prop::sample::select(&["", "'", "\""][..]),
        line_end in prop::sample::select(&["\n", "\r\n"][..]),
        head in "\u{feff}?(---\n)?(# [a-z é✓:]{0,9}\n){0,2}\n{0,2}",
        tail in "\n?(note: >-\n  1\\.0\\.0 é\n)?(---\nkind: Other\n?)?",
        old in "v?[0-9]{1,2}(\\.[0-9]{1,2}){0,2}(-rc[0-9])?",
        new in "v?[0-9]{1,2}(\\.[0-9]{1,2}){0,2}(-rc[0-9]|e[0-9])?",
    ) {
        prop_assume!(old != new);
        let file = |version: &str, quote: &str| {
            let body = place.replace(['<', '>'], quote);
            format!("{head}{}{tail}", body.replace('%', version)).replace('\n', line_end)
        };
        let is_number = !new.starts_with('v') && !new.contains("-rc") && new.matches('.').count() < 2;
        let new_quote = if quote.is_empty() && is_whole && is_number { "\"" } else { quote };
        let edited = set(name, &file(&old, quote), &new).unwrap();
        prop_assert_eq!(edited, file(&new, new_quote));
    }

    #[test]
    fn a_commit_or_a_digest_changes_with_the_tag_in_its_comment_and_nothing_else(
        place in prop::sample::select(&[
            "resources:\n- <https://git.test/o/r//a?ref=%&timeout=9> # $\n",
            "images:\n- name: web\n  # why: follow=$\n  digest: <sha256:@>\n",
            "patches:\n- patch: |\n    image:\n      repository: web\n      sha: <@>  # tag=$\n",
        ][..]),
        quote in prop::sample::select(&["", "'", "\""][..]),
        line_end in prop::sample::select(&["\n", "\r\n"][..]),
        head in "\u{feff}?(# [a-z é✓]{0,9}\n){0,2}",
        hashes in ["f[0-9a-f]{63}", "a[0-9a-f]{63}"],
        tags in ["v1\\.[0-9]{1,2}", "v2\\.[0-9]{1,3}"],
    ) {
        let [old, new] = [0, 1].map(|at| {
            let body = place.replace(['<', '>'], quote).replace('$', &tags[at]);
            let body = body.replace('%', &hashes[at][..40]).replace('@', &hashes[at]);
            format!("{head}{body}").replace('\n', line_end)
        });
        let mut pin = pins_in(&[("kustomization.yaml", &old)]).remove(0);
        follow::resolve(&mut pin, &Policy::default());
        let mut to = Target { followed: Some(tags[1].clone()), ..pin.current() };
        match &mut to.digest {
            Some(digest) => *digest = format!("sha256:{}", hashes[1]),
            None => to.version = hashes[1][..40].to_owned(),
        }
        let edited = edits(&[Move { pin, to }]).unwrap().into_values().next().unwrap();
        prop_assert_eq!(String::from_utf8(edited.unwrap()).unwrap(), new);
    }
}
