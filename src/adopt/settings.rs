//! The configuration of the generated environment, as far as named settings can say it.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::choose::Choice;
use super::files::Editor;
use super::majority::{is_most, leaves, set_leaf, tally};
use super::place::{Layout, Places};
use super::survey::{Survey, is_generated};
use super::{obstacles, stack};
use crate::config::{EngineKind, Environment, Fields};
use crate::diagnostic::Result;
use crate::engine::{self, Folders, usual_settings};
use crate::graph::Target;
use crate::k8s::json::{self, combine, items, put, take, text};
use crate::k8s::kinds::is_crd;
use crate::model::Unit;
use crate::stack::object_name;
use crate::tree::{Edits, RepoPath};
use crate::workspace::Workspace;

/// The settings that are never the same for most units for any good reason.
const PERSONAL: [&str; 5] = ["dependsOn", "wave", "objectName", "provides", "variables"];

/// The edits and the configuration that are being put together.
pub struct Draft<'a> {
    pub survey: &'a Survey<'a>,
    /// The hand-written units, by their new names.
    pub units: BTreeMap<String, &'a Unit>,
    /// What the stack lists for each.
    pub entries: BTreeMap<String, RepoPath>,
    pub engine: EngineKind,
    /// The generated environment's keys.
    pub environment: Json,
    /// The `build` settings that have to be added.
    pub build: Fields,
    editor: Editor<'a>,
}

impl<'a> Draft<'a> {
    /// Edits the parents, writes the stack, and gives each unit its settings.
    pub fn new(survey: &'a Survey, choice: &Choice<'a>) -> Result<Self> {
        let (config, subject) = (&survey.workspace.config, survey.subject);
        let (engine, mut editor) = (choice.engine(survey), choice.editor.clone());
        let usual = config.output(&subject.name, &subject.entry.settings, engine)?;
        let places = choice.layout.connect(survey, &choice.units, usual.clone(), &mut editor)?;
        let units = stack::names(survey, &choice.units);
        let (stack, entries) = stack::write(survey, &units, &mut editor)?;
        let environment = config.written()["environments"][&subject.name].take();
        let build = build_settings(survey, &choice.units);
        let mut draft = Self { survey, units, entries, engine, environment, build, editor };
        if subject.existing.is_none() {
            let output =
                (places.output != usual).then(|| places.output.relative_to(&config.home()));
            draft.start(&stack, output, matches!(choice.layout, Layout::Flat(_)));
        }
        draft.add_units(&places);
        Ok(draft)
    }

    /// Turns the entry's keys into those of a generated environment.
    fn start(&mut self, stack: &RepoPath, output: Option<String>, is_flat: bool) {
        let (name, family) = (&self.survey.subject.name, self.engine.family());
        let mut old = self.environment.take();
        take(&mut old, "/units");
        let mut new = json!({
            "stack": stack.relative_to(&self.survey.workspace.config.home()),
            "engine": self.engine,
        });
        let objects = self.units.values().map(|unit| &unit.deployer.id.name);
        if objects.filter(|it| it.starts_with(&format!("{name}-"))).count() * 2 <= self.units.len()
        {
            new["namePrefix"] = "".into();
        }
        // Another engine would give the environment a root.
        if self
            .survey
            .wired
            .units
            .iter()
            .any(|it| it.manifest().is_some() && it.object_name == *name)
        {
            new["rootName"] = object_name(name, "-root").into();
        }
        new[&family] = json::without_empty(json!({
            "appliedFrom": take(&mut old, "/entry"),
            "output": output,
            "flat": is_flat.then_some(true),
            "order": "declared",
        }));
        let all = self
            .units
            .values()
            .map(|unit| self.survey.controller.environment_settings(&manifest(unit)));
        let all: Vec<Json> = all.collect();
        for (path, _) in tally(all.iter().flat_map(leaves).map(|(path, _)| path)) {
            let values = all.iter().map(|it| path.iter().fold(it, |value, key| &value[key]));
            let commonest = tally(values).into_iter().next().map(|(value, _)| value.clone());
            if let Some(value) = commonest.filter(|value| !value.is_null()) {
                set_leaf(&mut new, (path, value));
            }
        }
        if let (Json::Object(fields), Json::Object(kept)) = (&mut new, old) {
            fields.extend(kept);
        }
        self.environment = new;
    }

    /// Gives each unit its settings. What most have in common goes under `defaults`.
    fn add_units(&mut self, places: &Places) {
        let units = self.units.clone();
        let all: Vec<Fields> =
            units.iter().map(|(name, it)| self.settings_of(name, it, places)).collect();
        if self.survey.subject.existing.is_none() {
            let defaults = shared(&all);
            if !defaults.is_empty() {
                self.environment["defaults"] = defaults.into();
            }
        }
        let mut inherited = usual_settings();
        inherited.extend(self.environment["defaults"].as_object().cloned().unwrap_or_default());
        for (name, mut own) in units.keys().zip(all) {
            if let Some(Json::Object(variables)) = own.get_mut("variables") {
                variables.retain(|key, value| inherited["variables"].get(key) != Some(value));
            }
            own.retain(|key, value| {
                inherited.get(key) != Some(value) && (key != "variables" || *value != json!({}))
            });
            if !own.is_empty() {
                json::set(&mut self.environment, &["units", name], own);
            }
        }
    }

    /// Works out all of a unit's settings, and adds to the environment what they refer to.
    fn settings_of(&mut self, name: &str, unit: &Unit, places: &Places) -> Fields {
        let (survey, family, id) = (self.survey, self.engine.family(), &unit.deployer.id);
        let (folder, home) = (unit.folder().unwrap_or(&unit.path), survey.workspace.config.home());
        let mut own = Fields::new();
        let usual_prefix = format!("{}-", survey.subject.name);
        if object_name(self.environment["namePrefix"].as_str().unwrap_or(&usual_prefix), name)
            != id.name
        {
            own.insert("objectName".into(), id.name.as_str().into());
        }

        let entry = Environment { engine: self.engine, ..survey.subject.entry.clone() };
        let usual = self.environment[&family]["namespace"].as_str().or(entry.engine_namespace());
        let is_apart = usual != Some(&id.namespace);
        own.insert(
            "objectNamespace".into(),
            if is_apart { id.namespace.as_str() } else { "" }.into(),
        );
        if is_apart && entry.object_namespace_needs_setting() {
            self.environment[&family]["anyNamespace"] = true.into();
        }
        let parent = survey
            .applier(unit)
            .and_then(|it| places.parents.get(&it.name))
            .cloned()
            .unwrap_or_default();
        if !parent.is_empty() {
            add_item(&mut self.environment[&family], "parents", parent.as_str().into());
        }
        own.insert("parent".into(), parent.into());
        let written = survey.written(unit);
        if written.deployer.policy.is_set {
            own.insert("applicationSet".into(), written.object_name.as_str().into());
        } else if self.engine != unit.deployer.engine {
            own.insert("applicationSet".into(), false.into());
        }
        let project = manifest(unit)["spec"]["project"].take();
        if project.is_string() && project != self.environment[&family]["project"] {
            own.insert("project".into(), project);
        }
        own.insert("cluster".into(), self.cluster_of(unit).into());

        let adopted = self.units.iter().map(|(name, unit)| (name.as_str(), *unit));
        let others =
            adopted.chain(stack::earlier(survey).map(|it| (stack::generated_name(it), it)));
        let needs = others.filter(|(_, other)| unit.depends_on().contains(&other.deployer.id));
        own.insert("dependsOn".into(), needs.map(|(name, _)| name).collect());
        own.extend((unit.deployer.wave != 0).then(|| ("wave".into(), unit.deployer.wave.into())));
        own.extend(
            survey
                .controller
                .take_settings(&mut manifest(unit), Folders { unit: folder, home: &home }),
        );
        let given = survey.workspace.config.written()["environments"][&entry.name]["units"]
            [&unit.name]
            .take();
        own.extend(given.get("provides").map(|provides| ("provides".into(), provides.clone())));
        own
    }

    /// Names the unit's cluster, and lists that under `clusters` if it is not there.
    fn cluster_of(&mut self, unit: &Unit) -> String {
        if unit.cluster().is_empty() {
            return String::new();
        }
        let first = self.units.values().find(|other| other.cluster() == unit.cluster());
        let described = self.survey.controller.cluster(&manifest(first.unwrap_or(&unit)));
        let is_same = |known: &&Json| {
            ["name", "server"]
                .iter()
                .any(|key| !known[key].is_null() && known[key] == described[key])
        };
        let known = items(&self.environment["clusters"]).find(is_same).cloned();
        let cluster = known.unwrap_or(described);
        add_item(&mut self.environment, "clusters", cluster.clone());
        text(&cluster["name"]).to_owned()
    }

    /// Lists under `provided` what the units need from the deployers that stay written by hand.
    pub fn add_provided(&mut self) -> Result<()> {
        let (workspace, environment) = self.open()?;
        let rest: Vec<_> = self.staying().flat_map(|unit| &unit.objects).collect();
        let mut found = Vec::new();
        for outside in
            workspace.resolve(&environment)?.graph.outside().iter().filter(|it| !it.declared)
        {
            found.extend(match &outside.target {
                Target::Kind { group, .. } => rest
                    .iter()
                    .any(|it| is_crd(it) && it.node["spec"]["group"].text() == Some(group))
                    .then(|| ("apiGroups", group.to_string())),
                Target::Object(id) if !rest.iter().any(|it| self.survey.kinds.id(it) == *id) => {
                    None
                }
                Target::Object(id) if id.kind == "Namespace" => {
                    Some(("namespaces", id.name.to_string()))
                }
                Target::Object(id) => Some(("objects", id.to_string())),
            });
        }
        for (key, item) in found {
            add_item(&mut self.environment["provided"], key, item.into());
        }
        Ok(())
    }

    /// Lists the units that stay written by hand.
    pub fn staying(&self) -> impl Iterator<Item = &'a Unit> {
        let is_adopted = |unit: &Unit| {
            self.units
                .values()
                .any(|it| it.name == unit.name || self.survey.written(it).name == unit.name)
        };
        self.survey.wired.units.iter().filter(move |unit| !is_generated(unit) && !is_adopted(unit))
    }

    /// Names the `entry` environment that goes on reading what stays, if one has to be added.
    pub fn wiring_name(&self) -> Option<String> {
        let subject = self.survey.subject;
        let is_needed =
            !subject.entry.settings.units.is_empty() || self.staying().any(engine::has_workloads);
        let name = object_name(&subject.name, "-wiring");
        let is_free = !self.survey.workspace.config.settings.environments.contains_key(&name);
        (subject.existing.is_none() && is_needed && is_free).then_some(name)
    }

    /// Returns all edits but for the generated files.
    pub fn edits(&self) -> Result<Edits> {
        let (config, name) = (&self.survey.workspace.config, &self.survey.subject.name);
        let (mut editor, mut content) = (self.editor.clone(), config.written());
        let old = content["environments"][name].clone();
        let mut new = self.environment.clone();
        // The long lists read best at the end.
        for key in ["defaults", "units"] {
            let value = json::remove(&mut new, &[key]);
            if !value.is_null() {
                json::set(&mut new, &[key], value);
            }
        }
        json::set(&mut content, &["environments", name], new);
        if let Some(wiring) = self.wiring_name() {
            json::set(&mut content, &["environments", &wiring], old);
        }
        for (key, value) in &self.build {
            put(&mut content, &format!("/build/{key}"), value.clone());
        }
        editor.write(&config.path, &content)?;
        Ok(editor.edits)
    }

    /// Opens the repository with those edits, and returns the generated environment too.
    pub fn open(&self) -> Result<(Workspace, Environment)> {
        let workspace = self.survey.workspace.with_edits(self.edits()?)?;
        let environment = workspace.config.environment(&self.survey.subject.name)?.clone();
        Ok((workspace, environment))
    }
}

/// Returns a unit's deployer as its parent applies it.
pub fn manifest(unit: &Unit) -> Json {
    json!(unit.manifest().map(|object| &object.node))
}

/// Finds the settings that most units have. Each other unit must have a value with which to differ.
fn shared(all: &[Fields]) -> Fields {
    let (mut defaults, usual) = (Fields::new(), usual_settings());
    let keys = all.first().into_iter().flat_map(Fields::keys);
    for key in keys.filter(|key| !PERSONAL.contains(&key.as_str())) {
        let Some(values) = all.iter().map(|own| own.get(key)).collect::<Option<Vec<_>>>() else {
            continue;
        };
        if let Some((value, count)) = tally(values).into_iter().next()
            && is_most(count, all.len())
            && usual.get(key) != Some(value)
        {
            defaults.insert(key.clone(), value.clone());
        }
    }
    // A unit cannot take a variable back, so only those of all units are shared.
    let variables = all.iter().filter_map(|own| own.get("variables")?.as_object()).flatten();
    for ((name, value), count) in tally(variables) {
        if count == all.len() && count > 1 {
            combine(&mut defaults, Fields::from_iter([("variables".into(), json!({name: value}))]));
        }
    }
    defaults
}

/// Finds the `build` settings without which the stack would not build as the engine does.
fn build_settings(survey: &Survey, units: &[&Unit]) -> Fields {
    let mut build = Fields::new();
    let has_charts = units.iter().any(|unit| !unit.inputs.helm_charts.is_empty());
    if has_charts && !survey.workspace.config.settings.build.enable_helm {
        build.insert("enableHelm".into(), true.into());
    }
    if obstacles::needs_unrestricted_loading(survey, units) {
        build.insert("loadRestrictor".into(), "none".into());
    }
    build
}

/// Adds an item to the list under `key`, unless it is there.
fn add_item(object: &mut Json, key: &str, item: Json) {
    let mut list: Vec<_> = items(&object[key]).cloned().collect();
    if !list.contains(&item) {
        list.push(item);
        json::set(object, &[key], list);
    }
}
