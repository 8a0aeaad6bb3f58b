//! Decides whether a change is known to be safe enough to merge with nobody looking.

use super::inventory::Reach;
use super::pin::Move;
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
        } else {
            self.new_finding()
        }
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
