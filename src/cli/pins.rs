//! What `bump` and `promote` print. These types are the JSON.

use indexmap::IndexMap;
use serde::Serialize;

use crate::bump::{Finding, Outcome, Prepared, Reach, Step, Target, Verdict};
use crate::forge::{Published, PullRequest};
use crate::markdown::printable;
use crate::tree::RepoPath;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pins: Vec<PinReport>,
    /// What `--write` changed.
    pub files: Vec<RepoPath>,
    pull_requests: Vec<StepReport>,
    pub previews: Vec<Preview>,
}

#[derive(Serialize)]
struct PinReport {
    name: String,
    kind: &'static str,
    file: RepoPath,
    line: usize,
    environments: Vec<String>,
    version: String,
    digest: Option<String>,
    status: Status,
    next: Option<VersionReport>,
    major: Option<VersionReport>,
    note: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Current,
    Outdated,
    Skipped,
    Failed,
    Unchecked,
}

#[derive(Serialize)]
struct VersionReport {
    version: String,
    digest: Option<String>,
    #[serde(skip)]
    shown: String,
}

#[derive(Serialize)]
struct StepReport {
    title: String,
    branch: String,
    action: &'static str,
    number: Option<u64>,
    url: Option<String>,
    draft: bool,
    note: Option<String>,
}

#[derive(Serialize)]
pub struct Preview {
    title: String,
    body: String,
    draft: bool,
}

impl Preview {
    pub fn of(Prepared { title, body, breaks, .. }: Prepared) -> Self {
        Self { title, body, draft: breaks }
    }
}

impl PinReport {
    fn of(Finding { pin, verdict }: &Finding, reach: &Reach) -> Self {
        let current = pin.current();
        let version = |target: &Option<Target>| {
            let target = target.clone()?;
            let shown = target.shown_beside(&current);
            Some(VersionReport { version: target.version, digest: target.digest, shown })
        };
        let (status, next, major, note) = match verdict {
            Verdict::NotLookedUp => (Status::Unchecked, None, None, None),
            Verdict::Skipped(skip) => (Status::Skipped, None, None, Some(skip.0.clone())),
            Verdict::Failed(error) => (Status::Failed, None, None, Some(error.message.clone())),
            Verdict::Known(offer) => {
                let is_current = offer.next.is_none() && offer.major.is_none();
                let status = if is_current { Status::Current } else { Status::Outdated };
                let note = Some(offer.notes.join("; ")).filter(|note| !note.is_empty());
                (status, version(&offer.next), version(&offer.major), note)
            }
        };
        Self {
            name: pin.name.clone(),
            kind: pin.kind.label(),
            file: pin.file.clone(),
            line: pin.location.line(),
            environments: reach.environments(pin).into_iter().map(str::to_owned).collect(),
            version: current.version,
            digest: current.digest,
            status,
            next,
            major,
            note,
        }
    }

    /// Every column but the place.
    fn cells(&self) -> [String; 5] {
        let shown = |it: &Option<VersionReport>| it.as_ref().map_or("", |it| &it.shown).to_owned();
        let note = self.note.as_deref().unwrap_or_default();
        let note = match self.status {
            Status::Current if note.is_empty() => "up to date".to_owned(),
            Status::Skipped => format!("skipped: {note}"),
            Status::Failed => "lookup failed".to_owned(),
            Status::Current | Status::Outdated | Status::Unchecked => note.to_owned(),
        };
        [self.name.clone(), self.version.clone(), shown(&self.next), shown(&self.major), note]
    }
}

impl Report {
    pub fn of(findings: &[Finding], reach: &Reach) -> Self {
        let pins = findings.iter().map(|finding| PinReport::of(finding, reach)).collect();
        let (files, pull_requests, previews) = Default::default();
        Self { pins, files, pull_requests, previews }
    }

    pub fn add_step(&mut self, Step { title, branch, outcome }: Step) {
        let note = |text: &str| Some(text.to_owned());
        let (action, pull, note): (_, Option<PullRequest>, _) = match outcome {
            Outcome::Published(Published::Opened(pull)) => ("opened", Some(pull), None),
            Outcome::Published(Published::Updated(pull)) => ("updated", Some(pull), None),
            Outcome::Published(Published::Unchanged(pull)) => ("unchanged", Some(pull), None),
            Outcome::Published(Published::LeftAlone(pull)) => {
                ("kept", pull, note("left alone: someone else has pushed to its branch"))
            }
            Outcome::Declined(pull) => ("declined", Some(pull), note("someone closed it")),
            Outcome::Closed(pull) => ("closed", Some(pull), note("no longer needed")),
            Outcome::Waiting(reason) => ("waiting", None, note(reason)),
            Outcome::Failed(error) => ("failed", None, note(&error.message)),
        };
        let (number, draft) =
            (pull.as_ref().map(|it| it.number), pull.as_ref().is_some_and(|it| it.is_draft));
        let url = pull.map(|pull| pull.url);
        self.pull_requests.push(StepReport { title, branch, action, number, url, draft, note });
    }

    /// Pins that would read alike share a row.
    pub fn tables(&self) -> String {
        let mut alike: IndexMap<_, Vec<&PinReport>> = IndexMap::new();
        for pin in &self.pins {
            alike.entry(pin.cells()).or_default().push(pin);
        }
        let pins = alike.into_iter().map(|([name, version, next, major, note], pins)| {
            let first = pins.first().map(|pin| format!("{}:{}", pin.file, pin.line));
            let more = (pins.len() > 1).then(|| format!(" and {} more", pins.len() - 1));
            [name, version, next, major, first.into_iter().chain(more).collect(), note]
        });
        let steps = self.pull_requests.iter().map(|step| {
            let note = step.note.clone().or(step.draft.then(|| "draft".to_owned()));
            [
                step.title.clone(),
                step.action.into(),
                step.url.clone().unwrap_or_default(),
                note.unwrap_or_default(),
            ]
        });
        let tables = [
            table(["DEPENDENCY", "CURRENT", "NEXT", "MAJOR", "WHERE", "NOTE"], pins),
            table(["PULL REQUEST", "ACTION", "URL", "NOTE"], steps),
        ];
        tables.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }

    pub fn markdown(&self) -> String {
        let page = |Preview { title, body, draft }: &Preview| {
            format!("# {title}{}\n\n{body}\n", if *draft { " (draft)" } else { "" })
        };
        self.previews.iter().map(page).collect::<Vec<_>>().join("\n")
    }
}

/// Without the columns that are empty. `None` if there is no row.
fn table<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Option<String> {
    let rows: Vec<_> = rows.map(|row| row.map(|cell| printable(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widest = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
        if widest == 0 { 0 } else { widest.max(titles[column].len()) }
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).filter(|(_, width)| *width > 0);
        let pad = |(cell, width): (&String, usize)| {
            cell.clone() + &" ".repeat(width + 2 - cell.chars().count())
        };
        cells.map(pad).collect::<String>().trim_end().to_owned() + "\n"
    };
    (!rows.is_empty()).then(|| [titles.map(str::to_owned)].iter().chain(&rows).map(line).collect())
}
