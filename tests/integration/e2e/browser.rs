//! The HTML report and the SVG picture, in a real browser.

use serde_json::json;

use crate::support::Project;
use crate::support::browser::Browser;

const HOSTILE: &str =
    r#"</td></script><img src=x onerror="window.hit=1"><script>window.hit=1</script>'{{ 1 }}&amp;"#;
const SHOWN_UNITS: &str = "[...document.querySelectorAll('.unit b')].filter(it => it.checkVisibility()).map(it => it.textContent)";

/// A change that deletes a claim in `web`, and puts markup into names, keys and values in `db`.
fn hostile_change() -> Project {
    let role = |value: &str| {
        let metadata = json!({"name": HOSTILE, "annotations": {HOSTILE: value, "plain": value.len().to_string()}});
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata})
    };
    let secret = |value: &str| {
        let metadata = json!({"name": "login", "namespace": "default"});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": value}})
    };
    let metadata = json!({"name": format!("{HOSTILE}-claim"), "namespace": "default"});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata});
    let project = Project::two_apps();
    project.app("apps/db/base", &format!("{}\n", role("harmless")));
    project.app("apps/web/base", &format!("{claim}\n---\n{}\n", secret("old-hunter2")));
    project.commit("Add the apps").app("apps/db/base", &format!("{}\n", role(HOSTILE)));
    project.app("apps/web/base", &format!("{}\n", secret("new-hunter2")));
    project
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_report_shows_hostile_text_as_text_and_filters() {
    let page = hostile_change().run("diff --base HEAD --format html").ok().stdout;
    assert!(!page.contains("hunter2"));
    let browser = Browser::start();
    browser.open("diff.html", &page);
    let foreign = "[window.hit ?? 0, document.images.length, document.scripts.length - 1, \
        performance.getEntriesByType('resource').length]";
    assert_eq!(browser.evaluate(foreign), json!([0, 0, 0, 0]));
    let first = browser.evaluate("document.querySelector('section').innerText");
    assert!(
        first.as_str().is_some_and(|it| it.starts_with("Dangers") && it.contains(HOSTILE)),
        "{first}"
    );
    assert_eq!(browser.evaluate(SHOWN_UNITS), json!(["web", "db"]));

    let sides = browser.evaluate(
        "['del', 'ins'].map(tag => document.querySelector(`#unit-1 ${tag}`)).map(it => \
         ({text: it.textContent, ...it.parentElement.getBoundingClientRect().toJSON()}))",
    );
    assert!(sides[1]["text"].as_str().unwrap().ends_with(HOSTILE), "{sides}");
    assert_eq!((&sides[0]["top"], &sides[0]["width"]), (&sides[1]["top"], &sides[1]["width"]));
    assert!(sides[0]["left"].as_f64() < sides[1]["left"].as_f64());

    browser.type_into("input", "clusterrole <IMG");
    assert_eq!(browser.evaluate(SHOWN_UNITS), json!(["db"]));
    assert_eq!(browser.evaluate("document.querySelector('output').value"), "1 of 2 units");
    browser.click("#dangers a");
    assert_eq!(browser.evaluate(SHOWN_UNITS), json!(["web", "db"]));
}

#[test]
#[ignore = "needs chromium, chromedriver and the corpus"]
fn no_name_overlaps_another_or_leaves_its_box_in_a_corpus_picture() {
    let svg =
        Project::corpus("kubeflow-v1.9.1").run("graph --stack example --format svg").ok().stdout;
    let browser = Browser::start();
    browser.open("graph.svg", &svg);
    let counts = browser.evaluate(
        "(names => [names.length, \
           names.filter(it => it.getBBox().width > it.closest('.unit').querySelector('rect').getBBox().width).length, \
           names.map(it => it.getBBox()).filter((a, _, all) => all.some(b => b !== a \
             && a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height)).length \
         ])([...document.querySelectorAll('.unit text')])",
    );
    assert!(counts[0].as_u64() > Some(25), "{counts}");
    assert_eq!((&counts[1], &counts[2]), (&json!(0), &json!(0)));
}
