//! The proof and the steps of a switch that hands Helm releases over.

use crate::native::{helm_application, helm_release, with_objects};
use crate::support::Project;
use crate::support::charts::{portable_shop, shop};

const NATIVE: &str = "switch dev --offline --to argo-app-of-apps --charts native";
const FIXED: &str = "values: {password: fixed}\n";
const RELEASE: &str = "helmrelease.helm.toolkit.fluxcd.io/web";

/// A deployed `dev`, whose chart has these files in place of its own.
fn deployed(engine: &str, objects: &str, files: &[(&str, &str)]) -> Project {
    let project = with_objects(engine, "build: {chartFolder: vendor}\n", objects).with_helm();
    project.vendor(&portable_shop("1.0.0", files)).run("generate --offline").ok();
    project.commit("Deploy");
    project
}

impl Project {
    /// Commits a step that `diff` finds no danger in, and that leaves nothing stale.
    #[track_caller]
    fn commits_safely(&self) -> &Self {
        self.run("generate --check --offline").ok();
        assert_eq!(self.run("diff --offline --base HEAD --format json").dangers(), [""; 0]);
        self.commit("Step")
    }

    /// Takes the remaining steps. Returns all that they print.
    fn finishes(&self) -> String {
        let mut said = String::new();
        while self.commits_safely().read("stackbridge.lock").contains("handover:") {
            said += &self.run("switch dev --offline --continue --assume-live").ok().stderr;
        }
        said
    }

    /// The kinds of the objects that the engine is given for `dev`, but for those of an Application's chart.
    fn kinds(&self) -> Vec<String> {
        let objects = self.run("render dev --offline --format json").objects();
        let mut kinds =
            Vec::from_iter(objects.values().map(|it| it["kind"].as_str().unwrap().to_owned()));
        if kinds.contains(&"Application".to_owned()) {
            kinds.retain(|kind| {
                ["Application", "Helm", "Namespace"].iter().any(|it| kind.starts_with(it))
            });
        }
        kinds
    }
}

#[test]
#[ignore = "needs helm"]
fn the_guides_lead_from_one_engine_to_the_other() {
    let application = helm_application("web", "valuesObject: {password: fixed}");
    for (guide, engine, objects, kinds) in [
        ("flux-to-argo-cd", "flux", helm_release(FIXED), &["Application", "Namespace"][..]),
        (
            "argo-cd-to-flux",
            "argo-app-of-apps",
            application,
            &["HelmRelease", "HelmRepository", "Namespace"],
        ),
    ] {
        let project = deployed(engine, &objects, &[]);
        let blocks = crate::docs::blocks(&["sh"]).into_iter();
        let blocks = blocks.filter(|(page, _)| *page == format!("docs/guides/{guide}.md"));
        for line in blocks.map(|(_, block)| block).collect::<String>().lines() {
            let line = line.strip_prefix("stackbridge ").unwrap().split('#').next().unwrap();
            let line = line.replace("prod", "dev").replace("--wait", "--assume-live");
            project.run(&format!("{line} --offline")).ok();
            if !project.git(&["status", "--porcelain"]).is_empty() {
                project.commits_safely();
            }
        }
        assert!(!project.read("stackbridge.lock").contains("handover:"));
        assert_eq!(project.kinds(), kinds);
    }
}

#[test]
#[ignore = "needs helm"]
fn a_release_is_stopped_before_it_is_taken_over_and_forgotten_after() {
    let project = deployed("flux", &helm_release(FIXED), &[]);
    project
        .run(NATIVE)
        .ok()
        .says("these hooks will run again: `ConfigMap/shop/migration`")
        .says("the pods of these will be replaced: `Deployment/shop/web`");
    let holder = project.yaml("stacks/flux/dev/units/web.yaml")["spec"].take();
    assert!(holder["prune"] == false && holder["suspend"].is_null());
    assert!(holder["patches"][0]["patch"].as_str().unwrap().contains("/spec/suspend"));
    let said = project.finishes();
    assert!(said.contains(RELEASE) && said.contains("delete secret -l 'owner=helm,name=web'"));
}

#[test]
#[ignore = "needs helm"]
fn a_project_is_deleted_after_the_applications_of_its_charts() {
    let application = helm_application("web", "valuesObject: {password: fixed}");
    let project = deployed("argo-app-of-apps", &application, &[]);
    project.run("switch dev --offline --to flux --charts native").ok();
    let said = project.finishes();
    let turns = ["application.argoproj.io/dev-web", "application.argoproj.io/web", "appproject."];
    assert!(turns.map(|name| said.find(name).unwrap()).is_sorted(), "{said}");
}

#[test]
#[ignore = "needs helm"]
fn a_rolling_set_loses_its_patches_before_the_last_step() {
    let project = deployed("flux", &helm_release(FIXED), &[]);
    project.run(&NATIVE.replace("app-of-apps", "applicationset")).ok();
    for is_patched in [true, false] {
        project.commits_safely().run("switch dev --offline --continue --assume-live").ok();
        let set = project.read("stacks/argo/dev/applicationset.yaml");
        assert_eq!(set.contains("/metadata/finalizers"), is_patched, "{set}");
    }
    project.finishes();

    let before = project.files();
    project.run("switch dev --offline --to flux --charts native").ok();
    project.commits_safely().run("switch dev --offline --abort").ok().says("step 2 of 3: adopt");
    assert!(!project.read("stacks/argo/dev/applicationset.yaml").contains("patches"));
    project.finishes();
    assert!(project.files() == before);
}

#[test]
#[ignore = "needs helm"]
fn an_abort_from_each_step_leads_back_to_the_same_files() {
    for steps in 0..3 {
        let project = deployed("flux", &helm_release(FIXED), &[]);
        let before = project.files();
        project.run(NATIVE).ok();
        for _ in 0..steps {
            project.commits_safely().run("switch dev --offline --continue --assume-live").ok();
        }
        project.commits_safely().run("switch dev --offline --abort").ok();
        project.finishes();
        assert!(
            project.files() == before,
            "after {steps} steps: {}",
            project.git(&["diff", ":/Deploy"])
        );
    }
}

#[test]
#[ignore = "needs helm"]
fn releases_that_an_earlier_switch_left_with_flux_follow_later() {
    let project = deployed("argo-applicationset", &helm_release(FIXED), &[]);
    project.run("switch dev --offline --charts native").ok();
    assert!(project.finishes().contains(RELEASE));
    assert_eq!(project.kinds(), ["Application", "Namespace"]);
}

#[test]
#[ignore = "needs helm"]
fn plain_gets_the_charts_objects() {
    let project = deployed("flux", &helm_release(FIXED), &[("templates/deployment.yaml", "")]);
    project.run("switch dev --offline --to plain --charts native").ok();
    assert!(project.finishes().contains(RELEASE));
    let kinds = [
        "ConfigMap",
        "ConfigMap",
        "CustomResourceDefinition",
        "Namespace",
        "PersistentVolumeClaim",
        "Secret",
    ];
    assert_eq!(project.kinds(), kinds);
}

#[test]
#[ignore = "needs helm"]
fn what_would_not_stay_the_same_stops_it() {
    let lookup = "{apiVersion: v1, kind: ConfigMap, metadata: {name: found}, \
                  data: {a: '{{ lookup \"v1\" \"Secret\" \"shop\" \"a\" | len }}'}}";
    for (spec, template, message) in [
        ("", "", "would generate Secret/shop/session anew"),
        (FIXED, lookup, "calls `lookup`, which only Flux answers"),
        ("suspend: true\nvalues: {password: fixed}", "", "does not sync by itself"),
    ] {
        let project = deployed("flux", &helm_release(spec), &[("templates/more.yaml", template)]);
        project.refuses(NATIVE).says(message);
    }
    let project = deployed("flux", &helm_release(FIXED), &[]);
    project.vendor(&shop("1.0.0", &[])).refuses(NATIVE).says("it differs in `data.apis`");
    project.git(&["rm", "-qf", "vendor/shop-1.0.0.tgz"]);
    project.write("vendor/.keep", "").refuses(NATIVE).says("cannot be compared");
}

#[test]
#[ignore = "needs helm"]
fn a_revert_of_the_whole_switch_is_a_danger() {
    let project = deployed("argo-app-of-apps", &helm_release(FIXED), &[]);
    let before = project.git(&["rev-parse", "HEAD"]);
    project.run("switch dev --offline --charts native").ok();
    project.finishes();
    project.git(&["read-tree", "-u", "--reset", &before]);
    assert_ne!(project.run("diff --offline --base HEAD --format json").dangers(), [""; 0]);
}
