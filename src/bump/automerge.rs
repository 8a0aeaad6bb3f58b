//! Decides whether a change is known to be safe enough to merge with nobody looking.

use super::chart_lock::lock_of;
use super::inventory::Reach;
use super::pin::{Kind, Move};
use super::text::TemplateContext;
use crate::check;
use crate::diff::{Report, Version};

/// A change, and all that is known of it.
pub struct Evidence<'a> {
    pub moves: &'a [Move],
    pub reach: &'a Reach,
    pub before: Version<'a>,
    pub after: Version<'a>,
    pub report: &'a Report,
}

impl Evidence<'_> {
    /// Says why a person has to merge it. Returns `None` if nothing speaks against it.
    pub fn obstacle(&self, facts: &TemplateContext) -> Option<String> {
        let mut problems = self.report.environments.iter().flat_map(|it| &it.problems);
        let is_configured = !self.before.workspace.config.environments.is_empty();
        let mut pins = self.moves.iter().map(|moved| &moved.pin);
        if facts.breaks() {
            Some("something breaks, or is a danger".into())
        } else if !facts.held_back.is_empty() {
            Some("an image stays behind".into())
        } else if let Some(problem) = problems.next() {
            Some(format!("not all of its effect is known: {}", problem.message))
        } else if let Some(pin) =
            pins.find(|pin| is_configured && self.reach.environments(pin).is_empty())
        {
            Some(format!("no environment reaches `{}`, so its effect is unknown", pin.file))
        } else if self.report.environments.iter().all(|it| it.units.is_empty()) {
            Some("no rendered object changes, so its effect is unknown".into())
        } else if let Some(moved) = self.moves.iter().find(|moved| self.is_only_named(moved)) {
            Some(format!(
                "what `{}` holds was not rendered, so its effect is unknown",
                moved.pin.name
            ))
        } else {
            self.new_finding()
        }
    }

    /// Whether the diff has only the new version of a chart or a source, and not the objects in it.
    fn is_only_named(&self, Move { pin, to }: &Move) -> bool {
        let bare = |version: &str| version.trim_start_matches('v').replace('_', "+");
        let units = self.report.environments.iter().flat_map(|it| &it.units);
        let mut charts = units.flat_map(|unit| &unit.charts);
        // A chart's own dependencies are rendered with it, or reported as a problem.
        matches!(pin.kind, Kind::Chart | Kind::Source)
            && lock_of(&pin.file).is_none()
            && !charts.any(|chart| bare(&chart.after).starts_with(&bare(&to.version)))
    }

    fn new_finding(&self) -> Option<String> {
        let checked =
            check::run(self.after.workspace, self.after.environments, Some(self.before.workspace));
        let checked = match checked {
            Ok(checked) => checked,
            Err(error) => return Some(format!("it cannot be checked: {}", error.message)),
        };
        if let Some((name, error)) = checked.unchecked.first() {
            return Some(format!("`{name}` cannot be checked: {}", error.message));
        }
        let finding = checked.findings.first()?;
        Some(format!("`check` has a new `{}` finding: {}", finding.id, finding.diagnostic.message))
    }
}
