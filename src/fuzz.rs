//! The fuzz targets, one for each kind of parser that is our own. `scripts/fuzz` runs them, and the
//! tests run them on the inputs in `fuzz/seeds`. No input may make one panic or hang.

use std::sync::Arc;

use serde_json::json;

use crate::diagnostic::{Diagnostic, Source, redact};
use crate::engine::{self, GeneratorInputs, Variables};
use crate::git::{GitUrl, repository_key};
use crate::k8s::Object;
use crate::kustomize::{BuildOptions, RemoteBase, Renderer, RendererChoice};
use crate::model::Substitution;
use crate::registry::{Catalog, ImageName, ImageReference};
use crate::tree::{EditedTree, Edits, RepoPath};
use crate::yaml::{self, edit};
use crate::{bump, helm};

type Target = fn(&str);

const TARGETS: [(&str, Target); 6] = [
    ("edits", edits),
    ("selectors", selectors),
    ("substitution", substitution),
    ("templates", templates),
    ("urls", urls),
    ("versions", versions),
];

/// Runs the target of this name on one input.
pub fn fuzz(target: &str, text: &str) {
    let found = TARGETS.iter().find(|(name, _)| *name == target);
    assert!(found.is_some(), "there is no fuzz target `{target}`");
    found.into_iter().for_each(|(_, run)| run(text));
}

/// Edits a file as `adopt`, `check --fix` and `bump` do, and shows an error in it as a message does.
fn edits(text: &str) {
    if let Err(error) = yaml::parse(&Source::new("a.yaml", text)) {
        let _ = error.location.as_ref().map(|at| at.excerpt());
    }
    let documents = edit::documents(text).unwrap_or_default();
    let wanted =
        json!({"kind": "K", "resources": ["b", "new"], "spec": {"dependsOn": [{"name": "a"}]}});
    if let Some(edited) = edit::to_equal(text, &wanted) {
        assert_eq!(edit::documents(&edited).map(|all| json!(all.first())), Some(wanted));
    }
    if let Some(first) = documents.first()
        && let Some(rest) = edit::without_documents(text, &[first.span.bytes().start])
    {
        assert_eq!(edit::documents(&rest).as_deref(), documents.get(1..));
    }
    bump::fuzz::pins(text);
}

/// Each line is one of a kustomization's ways to pick objects and fields.
fn selectors(text: &str) {
    let line = |number: usize| text.lines().nth(number).unwrap_or_default();
    let target = json!({"labelSelector": line(0), "annotationSelector": line(0), "name": line(1)});
    let patch = json!([{"op": "add", "path": line(2), "value": 1}]).to_string();
    let replacement = json!({"source": {"kind": "Pod", "fieldPath": line(3)},
        "targets": [{"select": {}, "fieldPaths": [line(4)], "options": {"create": true}}]});
    let pod = json!({"kind": "Pod", "metadata": {"name": "web", "labels": {"app": "web", "n": "3"}},
        "spec": {"containers": [{"name": "web", "image": "web:1", "args": ["{\"a\": [1]}"]}]}});
    for mut settings in [
        json!({"patches": [{"target": target, "patch": patch}]}),
        json!({"replacements": [replacement]}),
        json!({"images": [{"name": line(1), "newTag": "2"}]}),
        json!({"labels": [{"pairs": {"a": "b"}, "fields": [{"path": line(2), "create": true}]}]}),
    ] {
        settings["resources"] = json!(["pod.json"]);
        let files =
            [("kustomization.yaml", &settings), ("pod.json", &pod)].map(|(name, content)| {
                (RepoPath::root().child(name), Some(content.to_string().into()))
            });
        let options = BuildOptions { renderer: RendererChoice::Builtin, ..BuildOptions::default() };
        let tree = Arc::new(EditedTree::alone(Edits::from(files)));
        let _ = Renderer::new(tree, options).build(&RepoPath::root());
    }
}

/// The first line is the value of the variable `v`, and the rest is a text that uses it.
fn substitution(text: &str) {
    let (value, template) = text.split_once('\n').unwrap_or(("", text));
    let values = [("v".to_owned(), value.to_owned()), ("e".to_owned(), String::new())].into();
    let variables = Variables::of(&Substitution { values, ..Substitution::default() }, &[]);
    let mut object = Object::new((&json!({"data": template})).into(), None);
    let _ = variables.first_unknown(&object);
    variables.apply(&mut object);
    assert!(template.contains('$') || object.node["data"].text() == Some(template));
}

/// Expands the text as a Go template, and as an ApplicationSet's older kind of template.
fn templates(text: &str) {
    let data = json!({"name": "wéb", "n": 3, "list": ["a", 1, null], "map": {"a": {"b": true}}});
    let _ = engine::render_go_template(text, &data);
    let set = json!({"spec": {"generators": [{"list": {"elements": [{"name": "wéb"}]}}],
        "template": {"metadata": {"name": "a", "annotations": {"note": text}}}}});
    let repository = &|_: &str, _: &str| Err(Diagnostic::error("there is no repository"));
    let _ = engine::expand(&set, &GeneratorInputs { clusters: &[], repository });
}

/// Reads the text as each kind of address, and hides a password that is put before it.
fn urls(text: &str) {
    let url = GitUrl::new(text);
    let _ =
        (url.host(), url.web_scheme(), url.address(), url.to_http_or_ssh(), repository_key(text));
    let _ = (RemoteBase::parse(text), ImageName::parse(text), ImageReference::parse(text));
    let _ =
        (Catalog::chart(text, text), redact::redact_text(text), redact::without_credentials(text));
    let with_password = format!("https://user:hunter2@host.test/{}", text.replace("hunter2", ""));
    assert!(!redact::redact_urls(&with_password).contains(":hunter2@host"));
}

/// The first line is also a Helm range, which picks one of the other lines.
fn versions(text: &str) {
    bump::fuzz::versions(text);
    let range = text.lines().next().unwrap_or_default();
    let _ = (helm::range::is_exact(range), helm::range::highest(range, text.lines().skip(1)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_target_takes_its_seeds() {
        for (target, _) in TARGETS {
            let folder = format!("{}/fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR"));
            let seeds: Vec<_> = std::fs::read_dir(folder).unwrap().map(Result::unwrap).collect();
            assert!(!seeds.is_empty());
            for seed in seeds {
                fuzz(target, &std::fs::read_to_string(seed.path()).unwrap());
            }
        }
    }
}
