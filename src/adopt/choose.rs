//! Picks the deployers that become units.
//!
//! One that applies deployers of this repository stays written by hand: it is their parent. An
//! ApplicationSet is adopted whole or not at all, since it deletes what it no longer generates.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::files::Editor;
use super::obstacles::{self, stays};
use super::place::{self, Layout};
use super::retire;
use super::survey::{Survey, is_generated};
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::model::Unit;

/// The reasons why deployers stay, by the names of their units.
pub type Reasons = BTreeMap<String, Diagnostic>;

/// The deployers to adopt.
pub struct Choice<'a> {
    /// In the order of their names. A set's Applications are among them, and the set is not.
    pub units: Vec<&'a Unit>,
    pub layout: Layout<'a>,
    /// The repository without their hand-written objects.
    pub editor: Editor<'a>,
    pub staying: Vec<(String, Diagnostic)>,
    /// Why the request cannot be met.
    pub refusals: Vec<Diagnostic>,
}

impl Choice<'_> {
    /// Makes an error for each deployer that stays, and is no object of an adopted unit.
    pub fn left_behind(&self, survey: &Survey) -> Vec<Diagnostic> {
        let is_adopted = |unit: &Unit| self.units.iter().any(|it| it.name == unit.name);
        let mut errors = Vec::new();
        for (name, reason) in &self.staying {
            let unit = survey.wired.units.iter().find(|unit| unit.name == *name);
            if !unit.is_some_and(|unit| survey.line(unit).any(is_adopted)) {
                let error =
                    Diagnostic::error(format!("`{name}` cannot be adopted: {}", reason.message));
                errors.push(
                    reason.fix.iter().fold(error.at(reason.location.clone()), Diagnostic::fix),
                );
            }
        }
        errors
    }

    /// Returns the engine that generates the like of the units.
    pub fn engine(&self, survey: &Survey) -> EngineKind {
        let mut written = self.units.iter().map(|unit| survey.written(unit));
        let set = written.find(|unit| unit.deployer.policy.is_set).map(|set| set.deployer.engine);
        let existing = survey.subject.existing.as_ref().map(|environment| environment.engine);
        existing.or(set).unwrap_or(survey.wired.engine())
    }
}

/// Chooses among the units that `only` names or leads to, or among all, the most that one layout can hold.
pub fn units<'a>(survey: &'a Survey, only: &[String]) -> Result<Choice<'a>> {
    let asked = named(survey, only)?;
    let is_asked =
        |unit: &Unit| only.is_empty() || survey.line(unit).any(|it| asked.contains(&it.name));
    let obstacles = obstacles::all(survey);
    let best_of = |is_asked: &dyn Fn(&Unit) -> bool| {
        let choices = place::layouts(survey).into_iter();
        let choices = choices.map(|layout| within(survey, layout, is_asked, obstacles.clone()));
        choices.min_by_key(|choice| Reverse(choice.units.len()))
    };
    // What a unit holds cannot be adopted later, so a parent becomes one only if nothing else can.
    let here = survey.wired.units.iter().filter(|unit| unit.folder().is_some());
    let parents: BTreeSet<_> =
        here.flat_map(|it| survey.line(it).skip(1)).map(|it| &it.name).collect();
    let leaves = best_of(&|unit| is_asked(unit) && !parents.contains(&unit.name));
    let best =
        leaves.filter(|it| !it.units.is_empty() || !only.is_empty()).or_else(|| best_of(&is_asked));
    let mut choice =
        best.ok_or_else(|| Diagnostic::error("the entry has no place for generated objects"))?;
    if !only.is_empty() {
        choice.refusals = choice.left_behind(survey);
        choice.staying.clear();
    }
    if choice.units.is_empty() && choice.refusals.is_empty() {
        let message = format!("`{}` has no deployer that can be adopted", survey.subject.name);
        choice.refusals.push(Diagnostic::error(message).at(survey.subject.entry.location.clone()));
    }
    Ok(choice)
}

/// Checks the names that `--only` gives.
fn named<'a>(survey: &Survey, only: &'a [String]) -> Result<BTreeSet<&'a String>> {
    let known: Vec<_> = survey.wired.units.iter().map(|unit| unit.name.as_str()).collect();
    Diagnostic::fail_on(only.iter().filter(|name| !known.contains(&name.as_str())).map(|name| {
        Diagnostic::error(format!("the entry has no unit `{name}`"))
            .fix(suggest(name, known.iter().copied()))
    }))?;
    Ok(only.iter().collect())
}

/// Chooses for one layout. Whether an object can leave its file depends on which others do, so this
/// is repeated until all the chosen ones can.
fn within<'a>(
    survey: &'a Survey,
    layout: Layout<'a>,
    is_asked: &dyn Fn(&Unit) -> bool,
    mut obstacles: Reasons,
) -> Choice<'a> {
    loop {
        let (units, staying) = from_the_leaves(survey, &layout, is_asked, &obstacles);
        match retire::objects(survey, &units) {
            Ok(editor) => return Choice { units, layout, editor, staying, refusals: Vec::new() },
            Err(more) => obstacles.extend(more),
        }
    }
}

/// Goes up from the deepest objects, and takes each that is no parent of one that is taken.
fn from_the_leaves<'a>(
    survey: &'a Survey,
    layout: &Layout,
    is_asked: &dyn Fn(&Unit) -> bool,
    obstacles: &Reasons,
) -> (Vec<&'a Unit>, Vec<(String, Diagnostic)>) {
    let mut families: BTreeMap<_, (&Unit, Vec<&Unit>)> = BTreeMap::new();
    let mut parents = BTreeSet::new();
    for unit in survey.wired.units.iter().filter(|unit| unit.parent().is_some()) {
        let written = survey.written(unit);
        if is_generated(unit) {
            parents.extend(survey.line(unit).map(|above| &above.name));
            continue;
        }
        let depth = Reverse(survey.line(written).count());
        let (_, members) = families.entry((depth, &written.name)).or_insert((written, Vec::new()));
        members.extend((!unit.deployer.policy.is_set).then_some(unit));
    }
    let (mut chosen, mut staying) = (Vec::new(), Vec::new());
    for (written, members) in families.into_values() {
        let is_wanted = |unit: &&Unit| is_asked(unit) && !parents.contains(&unit.name);
        let reason = match members.iter().find(|unit| !is_wanted(unit)) {
            Some(other) => {
                Some(held_back(written, other, "applies other deployers, or is not asked for"))
            }
            None => obstacle(survey, layout, written, &members, obstacles),
        };
        let Some(reason) = reason else {
            parents.extend(survey.line(written).map(|above| &above.name));
            chosen.extend(members);
            continue;
        };
        let told = if members.is_empty() { vec![written] } else { members };
        for unit in told.into_iter().filter(is_wanted) {
            let own = obstacles.get(&unit.name).unwrap_or(&reason);
            staying.push((unit.name.clone(), own.clone().at(unit.location.clone())));
        }
    }
    chosen.sort_by_key(|unit| &unit.name);
    staying.sort_by(|a, b| a.0.cmp(&b.0));
    (chosen, staying)
}

/// Says why a written object, which stands for these units, cannot be adopted.
fn obstacle(
    survey: &Survey,
    layout: &Layout,
    written: &Unit,
    members: &[&Unit],
    obstacles: &Reasons,
) -> Option<Diagnostic> {
    if let Some(own) = obstacles.get(&written.name) {
        return Some(own.clone());
    }
    if let Some(other) = members.iter().find(|unit| obstacles.contains_key(&unit.name)) {
        return Some(held_back(written, other, "cannot be adopted"));
    }
    let engine = survey.subject.existing.as_ref().map(|environment| environment.engine);
    if members.is_empty() {
        Some(stays("it generates nothing", "leave it as it is"))
    } else if written.deployer.policy.is_set
        && engine.is_some_and(|it| it != written.deployer.engine)
    {
        Some(stays(
            "the environment's engine writes no sets",
            format!("first switch it to `{}`", written.deployer.engine),
        ))
    } else {
        layout.check(survey, written).err()
    }
}

fn held_back(set: &Unit, member: &Unit, why: &str) -> Diagnostic {
    stays(
        format!("`{}` also generates `{}`, which {why}", set.name, member.name),
        "a set is adopted whole: take all of it, or move that Application out of it first",
    )
}
