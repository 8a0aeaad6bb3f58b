//! The plan, for a person.

use anstyle::AnsiColor;

use crate::apply::{Action, Departure, Plan, Target, UnitPlan};
use crate::model::Fate;
use crate::output::print::BOLD;

/// Lists what the plan does to each object, unit by unit.
pub fn plan_text(target: &Target, plan: &Plan) -> String {
    let Target { cluster, environment, .. } = target;
    let mut text = format!(
        "Environment {environment}, {BOLD}context {}{BOLD:#} ({})\n\n",
        one_line(&cluster.context),
        cluster.server
    );
    let units = plan.units.iter().map(|unit| (unit.name(), unit_lines(unit)));
    let departures =
        plan.departures.iter().map(|departure| (&*departure.unit, departure_lines(departure)));
    for (unit, lines) in units.chain(departures).filter(|(_, lines)| !lines.is_empty()) {
        text += &format!("{BOLD}{unit}{BOLD:#}\n{lines}\n");
    }
    text + &summary(plan) + "\n"
}

/// Makes a cluster's or a manifest's words safe to print on a line of a terminal.
pub fn one_line(text: &str) -> String {
    text.trim().replace(char::is_control, " ")
}

fn line(sign: char, colour: AnsiColor, text: &str) -> String {
    let style = colour.on_default();
    format!("  {style}{sign} {}{style:#}\n", one_line(text))
}

fn unit_lines(unit: &UnitPlan) -> String {
    let changes = unit.changes.iter().filter_map(|change| {
        let id = change.manifest.id.to_string();
        match change.action {
            Action::Create => Some(line('+', AnsiColor::Green, &id)),
            Action::Update => Some(line('~', AnsiColor::Yellow, &id)),
            Action::Unchanged => None,
        }
    });
    let hooks = unit.due_hooks().map(|(phase, id)| format!("{id} ({} hook)", phase.name()));
    changes.chain(hooks.map(|hook| line('>', AnsiColor::Cyan, &hook))).collect()
}

fn departure_lines(departure: &Departure) -> String {
    let lines = departure.objects.iter().map(|stale| match (&stale.fate, &stale.id) {
        (Fate::Kept(reason), id) => line('=', AnsiColor::Blue, &format!("{id} stays: {reason}")),
        (_, id) if stale.is_container() => {
            line('-', AnsiColor::Red, &format!("{id}, with all that it holds"))
        }
        (_, id) => line('-', AnsiColor::Red, &id.to_string()),
    });
    lines.collect()
}

fn summary(plan: &Plan) -> String {
    if !plan.changes_anything() {
        return "Nothing to change.".to_owned();
    }
    let with = |action| plan.changes().filter(|change| change.action == action).count();
    let stale = plan.departures.iter().flat_map(|departure| &departure.objects);
    let deleted = stale.clone().filter(|stale| stale.fate == Fate::Deleted).count();
    let counts = [
        (with(Action::Create), "to create"),
        (with(Action::Update), "to update"),
        (plan.units.iter().flat_map(UnitPlan::due_hooks).count(), "to run as hooks"),
        (deleted, "to delete"),
        (stale.count() - deleted, "to leave behind"),
        (with(Action::Unchanged), "unchanged"),
    ];
    let parts = counts.iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = parts.map(|(count, what)| format!("{count} {what}")).collect();
    format!("Objects: {}.", parts.join(", "))
}
