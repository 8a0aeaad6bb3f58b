//! The tables of `bump` and `promote`. These types are the JSON.

use indexmap::IndexMap;
use serde::Serialize;

use crate::bump::{
    Delivered, Outcome, PinFinding, PreparedBump, PullRequestStep, Reach, Target, Verdict,
};
use crate::forge::Published;
use crate::markdown::printable;
use crate::tree::RepoPath;

/// The pins, and what was done about them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pins: Vec<PinReport>,
    /// What `--write` changed.
    files: Vec<RepoPath>,
    pull_requests: Vec<StepReport>,
    previews: Vec<Preview>,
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
struct Preview {
    title: String,
    body: String,
    draft: bool,
    automerge: bool,
}

impl Preview {
    fn of(PreparedBump { title, body, breaks, may_merge, .. }: &PreparedBump) -> Self {
        Self { title: title.clone(), body: body.clone(), draft: *breaks, automerge: *may_merge }
    }

    fn markdown(&self) -> String {
        format!("# {}{}\n\n{}\n", self.title, if self.draft { " (draft)" } else { "" }, self.body)
    }
}

impl VersionReport {
    fn of(target: &Target, current: &Target) -> Self {
        let Target { version, digest, .. } = target.clone();
        Self { version, digest, shown: target.shown_beside(current) }
    }
}

impl PinReport {
    fn of(PinFinding { pin, verdict }: &PinFinding, reach: &Reach) -> Self {
        let current = pin.current();
        let (status, next, major, note) = match verdict {
            Verdict::NotLookedUp => (Status::Unchecked, None, None, None),
            Verdict::Skipped(skip) => (Status::Skipped, None, None, Some(skip.0.clone())),
            Verdict::Failed(error) => (Status::Failed, None, None, Some(error.message.clone())),
            Verdict::Known(offer) => {
                let is_current = offer.next.is_none() && offer.major.is_none();
                let status = if is_current { Status::Current } else { Status::Outdated };
                let note = Some(offer.notes.join("; ")).filter(|note| !note.is_empty());
                (status, offer.next.as_ref(), offer.major.as_ref(), note)
            }
        };
        Self {
            name: pin.name.clone(),
            kind: pin.kind.label(),
            file: pin.file.clone(),
            line: pin.location.line(),
            environments: reach.environments(pin).into_iter().map(str::to_owned).collect(),
            next: next.map(|target| VersionReport::of(target, &current)),
            major: major.map(|target| VersionReport::of(target, &current)),
            version: current.version,
            digest: current.digest,
            status,
            note,
        }
    }

    /// Every column but the place.
    fn cells(&self) -> [String; 5] {
        let [next, major] = [&self.next, &self.major]
            .map(|target| target.as_ref().map_or("", |target| &target.shown).to_owned());
        let note = self.note.as_deref().unwrap_or_default();
        let note = match self.status {
            Status::Current if note.is_empty() => "up to date".to_owned(),
            Status::Skipped => format!("skipped: {note}"),
            Status::Failed => "lookup failed".to_owned(),
            Status::Current | Status::Outdated | Status::Unchecked => note.to_owned(),
        };
        [self.name.clone(), self.version.clone(), next, major, note]
    }
}

impl StepReport {
    fn of(PullRequestStep { title, branch, outcome }: &PullRequestStep) -> Self {
        let (action, pull, note) = match outcome {
            Outcome::Published(Published::Opened(pull)) => ("opened", Some(pull), None),
            Outcome::Published(Published::Updated(pull)) => ("updated", Some(pull), None),
            Outcome::Published(Published::Unchanged(pull)) => ("unchanged", Some(pull), None),
            Outcome::Published(Published::LeftAlone(pull)) => {
                ("kept", pull.as_ref(), Some("left alone: someone else has pushed to its branch"))
            }
            Outcome::Declined(pull) => ("declined", Some(pull), Some("someone closed it")),
            Outcome::Closed(pull) => ("closed", Some(pull), Some("no longer needed")),
            Outcome::Waiting(reason) => ("waiting", None, Some(*reason)),
            Outcome::Failed(error) => ("failed", None, Some(error.message.as_str())),
        };
        let (title, branch, note) = (title.clone(), branch.clone(), note.map(str::to_owned));
        let (number, url) = pull.map(|pull| (pull.number, pull.url.clone())).unzip();
        let draft = pull.is_some_and(|pull| pull.is_draft);
        Self { title, branch, action, number, url, draft, note }
    }
}

impl Report {
    /// Gathers what is printed.
    pub fn of(findings: &[PinFinding], delivered: &Delivered, reach: &Reach) -> Self {
        let pins = findings.iter().map(|finding| PinReport::of(finding, reach)).collect();
        let (mut files, mut pull_requests, mut previews) = Default::default();
        match delivered {
            Delivered::Nothing => {}
            Delivered::Written { files: written, .. } => files = written.clone(),
            Delivered::PullRequests(steps) => {
                pull_requests = steps.iter().map(StepReport::of).collect()
            }
            Delivered::Previews(pulls) => previews = pulls.iter().map(Preview::of).collect(),
        }
        Self { pins, files, pull_requests, previews }
    }

    /// Renders the previews as Markdown if there are any, and otherwise the tables.
    pub fn text(&self) -> String {
        let pages: Vec<_> = self.previews.iter().map(Preview::markdown).collect();
        if pages.is_empty() { self.tables() } else { pages.join("\n") }
    }

    /// Renders the tables. Pins that would read alike share a row.
    fn tables(&self) -> String {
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
}

/// Lays out a table, without the columns that are empty. `None` if there is no row.
fn table<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Option<String> {
    let rows: Vec<_> = rows.map(|row| row.map(|cell| printable(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widest = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
        if widest == 0 { 0 } else { widest.max(titles[column].len()) }
    });
    let mut text = String::new();
    for row in [titles.map(str::to_owned)].iter().chain(&rows) {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths).filter(|(_, width)| *width > 0) {
            line.extend([cell, &" ".repeat(width + 2 - cell.chars().count())].map(String::as_str));
        }
        text.extend([line.trim_end(), "\n"]);
    }
    (!rows.is_empty()).then_some(text)
}
