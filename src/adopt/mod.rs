//! Turns a hand-wired environment into a generated one, if that provably deploys the same.
//!
//! Each deployer stays with the parent that applies it, under the same name: the commit only changes
//! which file it comes from, so no order of syncing can prune it.
//!
//! `survey` follows the entry, `obstacles` and `choose` pick the deployers, `retire` and `place` edit the
//! parents' files, `stack`, `settings` and `residue` write what generates the like, and `prove` compares
//! the repository before and after. Nothing is written here.

mod choose;
mod files;
mod majority;
mod obstacles;
mod place;
mod prove;
mod remarks;
mod residue;
mod retire;
mod settings;
mod stack;
mod survey;

use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result, listed};
use crate::generate;
use crate::lock::NextSwitch;
use crate::model::DeployerId;
use crate::tree::{Edits, RepoPath};
use crate::workspace::Workspace;
use choose::Choice;
use settings::Draft;
use survey::{Subject, Survey};

/// What to adopt.
#[derive(Default)]
pub struct Request<'a> {
    pub environment: &'a str,
    /// The units, each with all that it applies. Empty for every one that can be.
    pub only: &'a [String],
    /// Where a switch goes on to.
    pub next_switch: Option<NextSwitch>,
}

/// What adopting comes to.
#[derive(Default)]
pub struct Adoption {
    /// The generated environment.
    pub name: String,
    pub engine: EngineKind,
    /// Empty if there is a blocker.
    pub edits: Edits,
    pub adopted: Vec<Adopted>,
    /// The deployers that stay written by hand, each with the reason. A mere parent is not listed.
    pub staying: Vec<(String, Diagnostic)>,
    /// The same as errors, but for those that are objects of an adopted unit. They would stay with
    /// their engine in a switch.
    pub left_behind: Vec<Diagnostic>,
    /// Why nothing may be written.
    pub blockers: Vec<Diagnostic>,
    /// What to know before the commit is pushed.
    pub remarks: Vec<Diagnostic>,
    pub proof: prove::Extent,
}

/// A hand-written deployer that becomes a unit.
pub struct Adopted {
    pub unit: String,
    pub deployer: DeployerId,
    /// Empty for the engine's own.
    pub cluster: String,
    pub objects: usize,
}

/// Works out the edits that adopt an environment, and proves them.
pub fn plan(workspace: &Workspace, request: &Request) -> Result<Adoption> {
    let subject = Subject::find(workspace, request.environment)?;
    let others = workspace.all_entries()?;
    let survey = Survey::of(workspace, &subject, &others)?;
    let choice = choose::units(&survey, request.only)?;
    let mut adoption = Adoption {
        name: subject.name.clone(),
        engine: choice.engine(&survey),
        staying: choice.staying.clone(),
        left_behind: choice.left_behind(&survey),
        blockers: choice.refusals.clone(),
        ..Adoption::default()
    };
    if adoption.blockers.is_empty()
        && let Err(error) = write_and_prove(&survey, &choice, request, &mut adoption)
    {
        adoption.blockers = error.flatten();
    }
    Ok(adoption)
}

/// Makes all the edits in memory, and hands them over only if the proof holds.
fn write_and_prove(
    survey: &Survey,
    choice: &Choice,
    request: &Request,
    adoption: &mut Adoption,
) -> Result<()> {
    let mut draft = Draft::new(survey, choice)?;
    stack::pin_names(&mut draft)?;
    residue::add(&mut draft)?;
    draft.add_provided()?;
    for (name, unit) in &draft.units {
        let (deployer, cluster) = (unit.deployer.id.clone(), unit.cluster().to_owned());
        let objects = unit.objects.len();
        adoption.adopted.push(Adopted { unit: name.clone(), deployer, cluster, objects });
    }

    let (configured, environment): (Workspace, Environment) = draft.open()?;
    let next_switch = request.next_switch.filter(|next| {
        next.engine != environment.engine || next.charts != environment.settings.charts
    });
    let environments = vec![environment.clone()];
    let plan = generate::plan(
        &configured,
        &generate::Request { environments, next_switch, ..Default::default() },
    )?;
    let mut edits = draft.edits()?;
    edits.extend(plan.edits);
    check_committable(survey.workspace, &edits)?;
    let after = survey.workspace.with_edits(edits.clone())?;
    adoption.proof = prove::same_deployment(survey, &after, &edits)?;
    prove::same_model(&draft, &after.resolve(&environment)?)?;
    adoption.remarks = [remarks::of(&draft, &edits), plan.warnings].concat();
    adoption.edits = edits;
    Ok(())
}

/// Fails if git ignores a new file: the commit would then only remove the hand-written objects.
fn check_committable(workspace: &Workspace, edits: &Edits) -> Result<()> {
    let is_ignored = |path: &&RepoPath| workspace.repo.as_ref().is_some_and(|it| it.ignores(path));
    let written = edits.iter().filter(|(_, content)| content.is_some()).map(|(path, _)| path);
    let ignored: Vec<_> = written.filter(is_ignored).map(RepoPath::as_str).collect();
    if ignored.is_empty() {
        return Ok(());
    }
    Err(Diagnostic::error(format!("git ignores {}, which the engine would need", listed(&ignored)))
        .fix("make an exception in `.gitignore`"))
}
