//! Decides whether a change is known to be safe enough to merge with nobody looking.

use std::collections::BTreeSet;

use super::chart_lock::lock_of;
use super::pin::{Kind, Move};
use super::reach::Reach;
use super::text::TemplateContext;
use crate::check;
use crate::diff::{Report, UnitDiff, Version};
use crate::k8s::ObjectId;
use crate::registry::{ImageReference, Registries};

/// A change, and all that is known of it.
pub struct Evidence<'a> {
    pub moves: &'a [Move],
    pub reach: &'a Reach,
    pub before: Version<'a>,
    pub after: Version<'a>,
    pub report: &'a Report,
    pub registries: Option<&'a Registries>,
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
        } else if self.units().next().is_none() {
            Some("no rendered object changes, so its effect is unknown".into())
        } else if let Some(moved) = self.moves.iter().find(|moved| self.is_only_named(moved)) {
            Some(format!(
                "what `{}` holds was not rendered, so its effect is unknown",
                moved.pin.name
            ))
        } else if let Some(source) = self.unrendered_source() {
            Some(format!("what {source} holds was not rendered, so its effect is unknown"))
        } else {
            self.new_finding().or_else(|| self.absent_image())
        }
    }

    /// Whether the diff has only the new version of a chart or a source, and not the objects in it.
    fn is_only_named(&self, Move { pin, to }: &Move) -> bool {
        // Flux adds an artifact's digest to a chart's version.
        let bare = |version: &str| {
            version.trim_start_matches('v').split(['+', '_']).next().map(str::to_owned)
        };
        let is_rendered = self.units().flat_map(|unit| &unit.charts).any(|chart| {
            pin.name.rsplit('/').next() == Some(&chart.name)
                && (to.digest.is_some() || bare(&chart.after) == bare(&to.version))
        });
        // A chart's own dependencies are rendered with it, or reported as a problem.
        matches!(pin.kind, Kind::Chart | Kind::Source)
            && lock_of(&pin.file).is_none()
            && !is_rendered
    }

    /// Finds a changed Flux source whose content is no rendered chart. A variable may have changed it.
    fn unrendered_source(&self) -> Option<&ObjectId> {
        let has_charts = self.units().any(|unit| !unit.charts.is_empty());
        let mut changed = self.units().flat_map(|unit| &unit.objects).map(|object| &object.id);
        changed.find(|id| match &*id.kind {
            "GitRepository" | "Bucket" | "FluxInstance" => true,
            kind => kind == "OCIRepository" && !has_charts,
        })
    }

    /// Says which new image is not known to exist. An overlay may have given it another name.
    fn absent_image(&self) -> Option<String> {
        let changed =
            self.units().flat_map(|unit| &unit.images).filter_map(|it| it.after.as_deref());
        let is_there = |text: &str| {
            let ImageReference { name, tag, digest } = ImageReference::parse(text)?;
            self.registries?.digest(&name, digest.or(tag).map_or("latest", |it| &text[it])).ok()?
        };
        let absent =
            BTreeSet::from_iter(changed).into_iter().find(|text| is_there(text).is_none())?;
        Some(format!("the image `{absent}` is not known to exist"))
    }

    fn units(&self) -> impl Iterator<Item = &UnitDiff> {
        self.report.environments.iter().flat_map(|environment| &environment.units)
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
