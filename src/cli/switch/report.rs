//! A step as text, as a pull request, and as JSON.

use serde::Serialize;

use crate::cli::Outcome;
use crate::cli::options::Format;
use crate::config::{EngineKind, Environment};
use crate::diagnostic::Result;
use crate::generate::Plan;
use crate::handover::{Progress, Wait};
use crate::lock::handover::Step;
use crate::markdown;
use crate::output::print::{self, count};
use crate::tree::RepoPath;
use crate::workspace::Workspace;

/// One thing to do, and the commands that do it.
struct Task {
    text: String,
    commands: Vec<String>,
}

fn tasks(
    workspace: &Workspace,
    name: &str,
    progress: &Progress,
    is_pull_request: bool,
) -> Vec<Task> {
    let lock = workspace.config.lock_path();
    let deliver = match progress.handover.step {
        _ if is_pull_request => "Merge the pull request.".to_owned(),
        Step::Disarm => {
            let (config, folder) = (&workspace.config.path, &progress.handover.from.output);
            format!("Commit and push `{config}`, `{lock}` and `{folder}`.")
        }
        _ => format!("Commit and push `{lock}`, the generated files and any change they rest on."),
    };
    let mut tasks = vec![Task { text: deliver, commands: Vec::new() }];
    if !progress.commands.is_empty() {
        let text = match (is_pull_request, workspace.current.is_root()) {
            (true, _) => "Pull, and run from the repository's root:",
            (false, true) => "Run:",
            (false, false) => "Run from the repository's root:",
        };
        tasks.push(Task { text: text.to_owned(), commands: progress.commands.clone() });
    }
    tasks.extend(progress.goal().map(|goal| Task {
        text: format!("Go on when {goal}:"),
        commands: vec![format!(
            "stackbridge switch {name} --continue --wait{}",
            if is_pull_request { " --pr" } else { "" }
        )],
    }));
    tasks
}

fn advice(progress: &Progress) -> Vec<String> {
    let old = progress.handover.from.engine;
    let cleans = format!(
        "`--continue` will clear the field manager and tracking marks of {old} from the workloads."
    );
    progress.advice.iter().cloned().chain(progress.cleans_up_next().then_some(cleans)).collect()
}

pub fn explain(workspace: &Workspace, name: &str, progress: &Progress) {
    say_step(workspace, name, progress, false);
}

fn say_step(workspace: &Workspace, name: &str, progress: &Progress, is_pull_request: bool) {
    print::say(&format!("\n{name}: {}\n{}", progress.title(), progress.effect()));
    for (number, task) in (1..).zip(tasks(workspace, name, progress, is_pull_request)) {
        print::say(&format!("  {number}. {}", task.text));
        task.commands.iter().for_each(|command| print::say(&format!("       {command}")));
    }
    advice(progress).iter().for_each(|line| print::say(line));
}

/// The title and the body.
pub fn pull_request(workspace: &Workspace, plan: &Plan) -> (String, String) {
    let Some(one) = plan.environments.first() else { return Default::default() };
    let commands = |commands: &[String]| markdown::fence("sh", &commands.join("\n"));
    let Some(progress) = &one.handover else {
        let mut body = "No further step follows.\n".to_owned();
        if !one.connect.is_empty() {
            body += &format!("\nOnce it is merged, run:\n\n{}", commands(&one.connect));
        }
        return (format!("Deploy {} with {}", one.name, one.engine), body);
    };
    let mut paragraphs = vec![progress.effect().to_owned()];
    for task in tasks(workspace, &one.name, progress, true) {
        paragraphs.push(markdown::prose(&task.text));
        paragraphs.extend((!task.commands.is_empty()).then(|| commands(&task.commands)));
    }
    paragraphs.extend(advice(progress).iter().map(|line| markdown::prose(line)));
    (format!("Switch {}: {}", one.name, progress.title()), paragraphs.join("\n\n"))
}

/// What a run of `switch` came to.
pub struct Report {
    environment: String,
    engine: EngineKind,
    progress: Option<Progress>,
    waits: Vec<Wait>,
    files: Vec<RepoPath>,
    pub cleaned: Option<usize>,
    pub pull_request: Option<String>,
}

impl Report {
    pub fn new(environment: &Environment) -> Self {
        Self {
            environment: environment.name.clone(),
            engine: environment.engine,
            progress: None,
            waits: Vec::new(),
            files: Vec::new(),
            cleaned: None,
            pull_request: None,
        }
    }

    pub fn not_live(&mut self, progress: Progress, waits: Vec<Wait>) {
        (self.progress, self.waits) = (Some(progress), waits);
    }

    pub fn tell_step(&mut self, workspace: &Workspace, plan: Plan, is_pull_request: bool) {
        self.files = plan.edits.into_keys().collect();
        if !is_pull_request && !self.files.is_empty() {
            print::say(&format!("Changed {}.", count(self.files.len(), "file")));
        }
        let Some(one) = plan.environments.into_iter().next() else { return };
        self.engine = one.handover.as_ref().map_or(one.engine, |progress| progress.to);
        match &one.handover {
            Some(progress) => say_step(workspace, &one.name, progress, is_pull_request),
            None => self.say_settled(),
        }
        if !one.connect.is_empty() {
            print::say("To connect its cluster, commit, push and run once:");
            one.connect.iter().for_each(|command| print::say(&format!("  {command}")));
            one.advice.iter().for_each(|line| print::say(line));
        }
        self.progress = one.handover;
    }

    pub fn tell_standing(&mut self, workspace: &Workspace, plan: Plan) {
        let name = &self.environment;
        let environment = workspace.config.environment(name).ok();
        let entry = environment.and_then(|environment| workspace.locked(environment));
        let is_under_way = entry.is_some_and(|entry| entry.handover.is_some());
        match plan.environments.into_iter().find_map(|one| one.handover) {
            Some(progress) if is_under_way => {
                explain(workspace, name, &progress);
                self.progress = Some(progress);
            }
            Some(_) => print::say(&format!(
                "{name}: a change needs a handover. `stackbridge generate {name}` starts it."
            )),
            None => self.say_settled(),
        }
    }

    fn say_settled(&self) {
        print::say(&format!("{}: {}, with no handover under way.", self.environment, self.engine));
    }

    pub fn finish(&self, format: Format, outcome: Outcome) -> Result<Outcome> {
        if format == Format::Json {
            let wait = |wait: &'_ Wait| WaitReport {
                object: wait.object.clone(),
                reason: wait.reason.clone(),
            };
            print::json(&JsonReport {
                environment: &self.environment,
                engine: self.engine,
                handover: self.progress.as_ref().map(StepReport::of),
                waiting_for: self.waits.iter().map(wait).collect(),
                files: &self.files,
                cleaned_objects: self.cleaned,
                pull_request: self.pull_request.as_deref(),
            })?;
        }
        Ok(outcome)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonReport<'a> {
    environment: &'a str,
    engine: EngineKind,
    handover: Option<StepReport<'a>>,
    waiting_for: Vec<WaitReport>,
    files: &'a [RepoPath],
    cleaned_objects: Option<usize>,
    pull_request: Option<&'a str>,
}

#[derive(Serialize)]
struct WaitReport {
    object: String,
    reason: String,
}

#[derive(Serialize)]
pub struct StepReport<'a> {
    from: EngineKind,
    to: EngineKind,
    step: Step,
    steps: &'static [Step],
    abort: bool,
    commands: &'a [String],
    advice: Vec<String>,
}

impl<'a> StepReport<'a> {
    pub fn of(progress: &'a Progress) -> Self {
        let handover = &progress.handover;
        Self {
            from: handover.from.engine,
            to: progress.to,
            step: handover.step,
            steps: handover.route.steps(),
            abort: handover.is_abort,
            commands: &progress.commands,
            advice: advice(progress),
        }
    }
}
