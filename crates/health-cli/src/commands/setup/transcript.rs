//! What `setup` tells the user: text as it goes along, or one JSON object at the end.

use std::{collections::BTreeSet, fmt::Display, io};

use agent_health::{
    AgentHealth, CheckResult, Environment, Redactor, Report, Status,
    alert::Delivery,
    hooks::Client,
    mcp::{McpServers, ServerState},
};
use health_core::support::text::{count, one_line, safe_line};
use health_setup::{Cause, Comparison, Difference, Plan, Scheduler, SetupError, Step, Watching};
use serde::Serialize;

use crate::{
    commands::alerts,
    output,
    report_view::{self, INDENT, label},
    settings::Settings,
    watching,
};

/// What is on this machine.
#[derive(Serialize)]
pub(super) struct Found {
    clients: Vec<&'static str>,
    servers: BTreeSet<String>,
    providers: Vec<String>,
    scheduler: Option<Scheduler>,
}

impl Found {
    pub(super) fn new(
        health: &AgentHealth,
        settings: &Settings,
        clients: &[Client],
        scheduler: Option<Scheduler>,
    ) -> Self {
        let cx = health.engine().context();
        let servers = settings.mcp.apply(McpServers::new(), &settings.paths(cx.env()));
        let enabled = servers.inventory(cx).servers.into_iter();
        let enabled = enabled.filter(|server| server.state != ServerState::Disabled);
        Self {
            clients: clients.iter().map(|client| client.title()).collect(),
            servers: enabled.map(|server| server.name).collect(),
            providers: health.providers().iter().map(|provider| provider.name().into()).collect(),
            scheduler,
        }
    }
}

#[derive(Serialize)]
struct Tried {
    #[serde(flatten)]
    step: Planned,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
struct Planned {
    summary: String,
    details: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    follow_up: Option<&'static str>,
}

impl From<&Step> for Planned {
    fn from(Step { summary, details, follow_up, .. }: &Step) -> Self {
        Self { summary: summary.clone(), details: details.clone(), follow_up: *follow_up }
    }
}

#[derive(Default, Serialize)]
struct Json {
    changed: bool,
    found: Option<Found>,
    plan: Vec<Planned>,
    notes: Vec<String>,
    problems: Vec<String>,
    applied: Vec<Tried>,
    differences: Vec<Difference>,
    deliveries: Vec<Delivery>,
    watching: Option<Watching>,
}

pub(super) struct Transcript {
    env: Environment,
    redactor: Redactor,
    is_json: bool,
    json: Json,
    /// Whether all went well.
    is_complete: bool,
}

impl Transcript {
    pub(super) fn new(env: Environment, is_json: bool) -> Self {
        let redactor = Redactor::for_environment(&env);
        Self { env, redactor, is_json, json: Json::default(), is_complete: true }
    }

    pub(super) fn say(&self, text: impl Display) -> io::Result<()> {
        if self.is_json { Ok(()) } else { output::print(text) }
    }

    fn safe(&self, line: &str) -> String {
        safe_line(line, 2_000, &self.redactor)
    }

    pub(super) fn found(&mut self, found: Found) -> io::Result<()> {
        let scheduler = found.scheduler.iter().map(Scheduler::to_string);
        self.say(format!(
            "Found\n  Clients      {}\n  MCP servers  {}\n  Providers    {}\n  Scheduler    {}\n\n",
            list(&found.clients),
            list(&found.servers),
            list(&found.providers),
            list(scheduler),
        ))?;
        self.json.found = Some(found);
        Ok(())
    }

    pub(super) fn plan(&mut self, plan: &Plan) -> io::Result<()> {
        let mut text = String::new();
        for step in &plan.steps {
            text += &format!("  - {}\n", one_line(&step.summary));
            text.extend(step.details.iter().map(|detail| format!("      {}\n", one_line(detail))));
        }
        if !text.is_empty() {
            self.say(format!("Changes\n{text}\n"))?;
        }
        self.json.plan = plan.steps.iter().map(Planned::from).collect();
        self.json.notes = plan.notes.clone();
        self.json.problems = plan.problems.iter().map(|problem| self.safe(problem)).collect();
        self.is_complete &= plan.problems.is_empty();
        let notes = self.json.notes.iter().map(|note| format!("Note: {note}\n"));
        let problems = self.json.problems.iter();
        let problems = problems.map(|problem| format!("{} {problem}\n", label(Status::Warning)));
        let remarks: String = notes.chain(problems).collect();
        self.say(if remarks.is_empty() { remarks } else { remarks + "\n" })
    }

    pub(super) fn say_what_follows(&self, is_set_up: bool) -> io::Result<()> {
        self.say(format!(
            "{} run the checks as the scheduler would, and save any\n\
             other variable of this shell that a check turns out to need.\n\n",
            if is_set_up { "Nothing is missing. Setup will only" } else { "Setup will also" }
        ))
    }

    /// Ends a run that changes nothing. `is_fine` is whether that is what was asked for.
    pub(super) fn stop(&mut self, why: &str, is_fine: bool) -> io::Result<()> {
        self.is_complete &= is_fine;
        self.say(format!("{why}\n"))
    }

    pub(super) fn step(&mut self, step: &Step, error: Option<SetupError>) -> io::Result<()> {
        let (summary, error) =
            (one_line(&step.summary), error.map(|it| self.safe(&it.to_string())));
        self.say(match (&error, step.follow_up) {
            (Some(error), _) => format!("{} {summary}: {error}\n", label(Status::Critical)),
            (None, Some(next)) => format!("{} {summary}\n{INDENT}{next}\n", label(Status::Ok)),
            (None, None) => format!("{} {summary}\n", label(Status::Ok)),
        })?;
        self.json.changed |= error.is_none();
        self.is_complete &= error.is_none();
        self.json.applied.push(Tried { step: step.into(), error });
        Ok(())
    }

    pub(super) fn has_changed(&self) -> bool {
        self.json.changed
    }

    pub(super) fn has_failed(&self, step: &Step) -> bool {
        self.json.applied.iter().any(|it| it.error.is_some() && it.step.summary == step.summary)
    }

    /// `stored` has the issues that `status` shows.
    pub(super) fn comparison(
        &mut self,
        in_shell: &Report,
        found: Comparison,
        stored: Option<&Report>,
    ) -> io::Result<()> {
        let Comparison { issues, differences } = found;
        let issues = Report::new(issues, in_shell.last_check().unwrap_or_default());
        let mut text = report_view::results(&issues, None, &self.env);
        text.extend(differences.iter().map(|difference| self.difference(difference)));
        // A failure that keeps coming back for the scheduler ends only with a pass of its own.
        for issue in stored.iter().flat_map(|stored| stored.issues()) {
            let is_same =
                |it: &CheckResult| it.check_id == issue.check_id && it.project == issue.project;
            let passes = in_shell.checks().iter().any(|it| is_same(it) && it.status == Status::Ok);
            let differs =
                |it: &Difference| is_same(&it.shell) && !matches!(it.cause, Cause::Variables(_));
            if passes && !differences.iter().any(differs) {
                let note = format!(
                    "{} passes now, but status shows its failure until the next scheduled round",
                    self.name(issue)
                );
                text += &format!("[NOTE] {note}\n");
                self.json.notes.push(note);
            }
        }
        text += &tally(in_shell, differences.len());
        self.is_complete &= !differences.iter().any(Difference::is_false_alarm);
        self.json.differences = differences;
        self.say(text + "\n\n")
    }

    fn name(&self, result: &CheckResult) -> String {
        one_line(&result.name) + &report_view::project(result.project.as_deref(), &self.env)
    }

    fn difference(&self, difference @ Difference { shell, service, cause }: &Difference) -> String {
        let name = self.name(shell);
        let seen =
            service.as_ref().map_or("It has no such check".into(), |it| one_line(&it.message));
        let why = match cause {
            Cause::Variables(names) => {
                return format!("[NOTE] {name} also needs {} from this shell\n", names.join(", "));
            }
            Cause::Unattended => return format!("[NOTE] {name} is not watched: {seen}\n"),
            Cause::Folder => {
                "It depends on this folder, or on a folder in PATH that will not last. \
                 The scheduler starts in your home folder, so give it absolute paths"
            }
            Cause::Unknown => {
                "No variable explains it, so it may just be unsteady. Run agent-health setup again"
            }
        };
        let mark = if difference.is_false_alarm() { label(Status::Warning) } else { "[NOTE]" };
        let here = if shell.is_issue() { "fails" } else { "does not fail" };
        format!(
            "{mark} {name} {here} in this shell, and the scheduler sees: {seen}\n{INDENT}{why}\n"
        )
    }

    pub(super) fn deliveries(&mut self, deliveries: Vec<Delivery>) -> io::Result<()> {
        let line = |delivery: &Delivery| {
            let mut delivery = delivery.clone();
            delivery.channel.insert_str(0, "Test message to ");
            alerts::line(&delivery)
        };
        self.say(deliveries.iter().map(line).collect::<String>())?;
        self.is_complete &= deliveries.iter().all(|delivery| delivery.error.is_none());
        self.json.deliveries = deliveries;
        Ok(())
    }

    /// `is_expected` is whether something should be watching by now.
    pub(super) fn watching(&mut self, watching: Watching, is_expected: bool) -> io::Result<()> {
        let closing = match self.json.changed {
            true => "\nTo take this back, run: agent-health setup --undo",
            false => "Nothing was changed.",
        };
        self.say(format!("{closing}\n{}", watching::line(&watching)))?;
        self.is_complete &= watching.active || !is_expected;
        self.json.watching = Some(watching);
        Ok(())
    }

    /// Prints the JSON, and returns whether all went well.
    pub(super) fn finish(self) -> io::Result<bool> {
        if self.is_json {
            output::print_json(&self.json)?;
        }
        Ok(self.is_complete)
    }
}

fn tally(in_shell: &Report, differences: usize) -> String {
    let (all, verified, failed) =
        (in_shell.checks().len(), in_shell.verified(), in_shell.issues().len());
    let counts =
        format!("{} passed, {failed} failed, {} skipped", verified - failed, all - verified);
    match differences {
        _ if all == 0 => {
            "There is nothing to check yet. For what can be, run: agent-health doctor".into()
        }
        0 => format!("{counts}. The scheduler sees the same."),
        _ => {
            format!("{counts}. The scheduler's round differed in {}.", count(differences, "check"))
        }
    }
}

fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| one_line(name.as_ref())).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
