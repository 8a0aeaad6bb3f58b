//! Random commits, put to stackbridge and to a model of each controller.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::controller::{Claims, Commit, Model, Spec};
use crate::support::{Project, config_map};

/// The last app never leaves the stack, so that there always is one.
const APPS: [&str; 3] = ["one", "two", "three"];
const VARIANTS: [&str; 2] = ["base", "overlays/big"];
const CLAIMS: [&str; 3] = ["red", "green", "blue"];

/// An edit of one app, by its index.
#[derive(Clone, Copy, Debug)]
enum Edit {
    /// Puts a claim in the app's deployed folder, and takes it out of all others.
    Place(usize, usize),
    Remove(usize),
    ToggleMark(usize),
    Accept(usize),
    ToggleListed(usize),
    /// Lists the app's other folder, and takes the claims along or not.
    SwapVariant(usize, bool),
    TogglePrune(usize),
    ToggleCascade(usize),
    Rename(usize),
}

fn edit() -> impl Strategy<Value = Edit> {
    (0..12, 0..3_usize, 0..3_usize).prop_map(|(kind, a, b)| match kind {
        0 | 1 => Edit::Place(a, b),
        2 | 3 => Edit::Remove(a),
        4 => Edit::ToggleMark(a),
        5 => Edit::Accept(a),
        6 => Edit::ToggleListed(a % 2),
        7 => Edit::SwapVariant(a, b > 0),
        8 | 9 => Edit::TogglePrune(a),
        10 => Edit::ToggleCascade(a),
        _ => Edit::Rename(a),
    })
}

#[derive(Clone, Default)]
struct App {
    is_unlisted: bool,
    variant: usize,
    keeps_leftovers: bool,
    orphans: bool,
    is_renamed: bool,
}

/// The repository, as plain data.
#[derive(Default)]
struct World {
    apps: [App; 3],
    /// Each claim's app and folder.
    places: BTreeMap<usize, (usize, usize)>,
    marked: BTreeSet<usize>,
    accepted: BTreeSet<String>,
}

impl World {
    fn edit(&mut self, edit: Edit) {
        match edit {
            Edit::Place(claim, app) => {
                self.places.insert(claim, (app, self.apps[app].variant));
            }
            Edit::Remove(claim) => _ = self.places.remove(&claim),
            Edit::ToggleMark(claim) => self.marked = &self.marked ^ &[claim].into(),
            Edit::Accept(claim) => _ = self.accepted.insert(CLAIMS[claim].to_owned()),
            Edit::ToggleListed(app) => self.apps[app].is_unlisted ^= true,
            Edit::SwapVariant(app, takes_claims) => {
                self.apps[app].variant ^= 1;
                let own = self.places.values_mut().filter(|place| takes_claims && place.0 == app);
                own.for_each(|place| place.1 = self.apps[app].variant);
            }
            Edit::TogglePrune(app) => self.apps[app].keeps_leftovers ^= true,
            Edit::ToggleCascade(app) => self.apps[app].orphans ^= true,
            Edit::Rename(app) => self.apps[app].is_renamed ^= true,
        }
    }

    fn folders(&self) -> BTreeMap<String, Claims> {
        let mut folders = BTreeMap::new();
        for place in (0..APPS.len()).flat_map(|app| [(app, 0), (app, 1)]) {
            let here = self.places.iter().filter(|(_, at)| **at == place);
            let claims =
                here.map(|(claim, _)| (CLAIMS[*claim].to_owned(), self.marked.contains(claim)));
            folders
                .insert(format!("apps/{}/{}", APPS[place.0], VARIANTS[place.1]), claims.collect());
        }
        folders
    }

    fn write(&self, project: &Project, engine: &str, protect: &str) {
        for (folder, claims) in self.folders() {
            let mut text = config_map(folder.split('/').nth(1).unwrap());
            claims.iter().for_each(|(name, is_marked)| text += &claim(name, *is_marked));
            project.app(&folder, &text);
        }
        let (mut listed, mut units) = (Vec::new(), json!({}));
        for (name, app) in APPS.iter().zip(&self.apps).filter(|(_, app)| !app.is_unlisted) {
            listed.push(format!("apps/{name}/{}", VARIANTS[app.variant]));
            let on_removal = if app.orphans { "orphan" } else { "delete" };
            units[name] = json!({"prune": !app.keeps_leftovers, "onRemoval": on_removal});
            if app.is_renamed {
                units[name]["objectName"] = format!("new-{name}").into();
            }
        }
        let accepted =
            self.accepted.iter().map(|name| format!("PersistentVolumeClaim/default/{name}"));
        let rest = format!(
            "    protect: {protect}\n    acceptLoss: {}\nunits: {units}\n",
            Value::from_iter(accepted)
        );
        project
            .stack("dev", &Vec::from_iter(listed.iter().map(String::as_str)), "")
            .configure(engine, &rest);
    }
}

fn claim(name: &str, is_marked: bool) -> String {
    let marks = json!({
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    });
    let metadata =
        json!({"name": name, "namespace": "default", "annotations": is_marked.then_some(marks)});
    format!(
        "---\n{}\n",
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata})
    )
}

/// Lists the claims that a command's messages say may be deleted.
fn named<'a>(messages: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    let claims = messages.filter_map(|line| line.split_once("`PersistentVolumeClaim/default/"));
    claims.map(|(_, rest)| rest.split('`').next().unwrap().to_owned()).collect()
}

/// Generates the working tree's change whatever it costs, and returns the claims that were warned of.
fn generate(project: &Project, line: &str) -> BTreeSet<String> {
    let said = project.run(&format!("{line} --allow-removal")).ok().stderr;
    named(said.lines().filter(|line| line.starts_with("warning: `")))
}

fn dangers(project: &Project) -> BTreeSet<String> {
    let report = project.run("diff --base HEAD --format json").ok().json();
    let dangers = report["environments"][0]["dangers"].as_array().into_iter().flatten();
    named(dangers.map(|danger| danger["message"].as_str().unwrap()))
}

/// Commits, and returns the claims that some order of syncing deletes.
fn land(project: &Project, world: &World, engine: &str, model: &mut Model) -> BTreeSet<String> {
    let folder = format!("stacks/{}/dev/units", &engine[..4]);
    let mut specs = BTreeMap::new();
    for file in project.commit("Land").names_in(&folder) {
        let object = project.yaml(&format!("{folder}/{file}"));
        specs.insert(object["metadata"]["name"].as_str().unwrap().to_owned(), Spec::read(&object));
    }
    model.push(&Commit { specs, folders: world.folders() })
}

fn play(engine: &str, protect: &str, commits: &[Vec<Edit>]) -> Result<(), TestCaseError> {
    let places = [(0, (0, 0)), (1, (0, 0)), (2, (1, 0))].into();
    let (project, mut world) = (Project::new(), World { places, ..World::default() });
    let mut model = Model::new(engine);
    world.write(&project, engine, protect);
    project.run("generate").ok();
    land(&project, &world, engine, &mut model);
    for edits in commits {
        edits.iter().for_each(|edit| world.edit(*edit));
        world.write(&project, engine, protect);
        let mut warned = generate(&project, "generate");
        prop_assert_eq!(&warned, &dangers(&project), "generate and diff disagree on {:?}", edits);
        let mut deleted = land(&project, &world, engine, &mut model);
        while project.read("stackbridge.lock").contains("handover") {
            warned.append(&mut generate(&project, "switch dev --continue --assume-live"));
            deleted.append(&mut land(&project, &world, engine, &mut model));
        }
        let allowed =
            if protect == "data" { world.accepted.clone() } else { &warned | &world.accepted };
        prop_assert!(
            deleted.is_subset(&allowed),
            "{edits:?} deletes {deleted:?}, warned of {warned:?}"
        );
    }
    Ok(())
}

fn commits() -> impl Strategy<Value = Vec<Vec<Edit>>> {
    prop::collection::vec(prop::collection::vec(edit(), 1..=3), 1..=5)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(16, |count| count.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn flux_deletes_no_claim_that_no_command_named(commits in commits()) {
        play("flux", "none", &commits)?;
    }

    #[test]
    fn argo_cd_deletes_no_claim_that_no_command_named(commits in commits()) {
        play("argo-app-of-apps", "none", &commits)?;
    }

    #[test]
    fn flux_deletes_no_protected_claim(commits in commits()) {
        play("flux", "data", &commits)?;
    }

    #[test]
    fn argo_cd_deletes_no_protected_claim(commits in commits()) {
        play("argo-app-of-apps", "data", &commits)?;
    }
}
