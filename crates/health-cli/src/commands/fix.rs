//! `fix`: shows each edit that fixes an issue, asks, applies it and checks again; or undoes the
//! last change.

use std::{io, process::ExitCode};

use agent_health::{
    AgentHealth, CheckResult, Context, Fix, Redactor, Report, Scope, mcp::McpServers,
};
use anyhow::{Result, bail};
use health_core::support::text::{count, one_line, safe_line};
use health_edit::{FileEdit, Journal, Repair, Transaction};
use serde::Serialize;
use serde_json::json;

use crate::{
    OWN_FAILURE,
    invocation::Invocation,
    output::{self, BAD, DIM, GOOD},
    report_view::{self, INDENT},
    runtime,
    settings::Settings,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this check: its id, or the name of an MCP server
    check: Option<String>,
    /// Show the edits, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Apply each edit without asking
    #[arg(long, short)]
    yes: bool,
    /// Restore the files that the last `fix`, `install` or `uninstall` changed
    #[arg(long, conflicts_with_all = ["check", "mcp_config", "trust_project"])]
    undo: bool,
    #[command(flatten)]
    mcp: super::mcp::Discovery,
}

/// What became of one issue.
#[derive(Serialize)]
struct Offer {
    check_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<String>,
    #[serde(flatten)]
    fix: Fix,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    applied: bool,
    /// Why it could not be applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// One run of the command.
struct Session<'a> {
    args: &'a Args,
    health: &'a AgentHealth,
    json: bool,
    /// Whether the user can be asked at a terminal.
    can_ask: bool,
    transaction: Transaction,
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    if args.undo {
        return undo(args, invocation);
    }
    let settings = invocation.settings()?;
    let builder = invocation.builder(&settings).mcp(|servers| args.mcp.apply(servers));
    let health = builder.observer(invocation.observer("doctor", &args.mcp.mcp_config)).build();
    let json = invocation.global.json;
    let can_ask = !json && output::can_ask();
    let session = Session {
        args,
        health: &health,
        json,
        can_ask,
        transaction: Journal::in_dir(health.home().state_dir()).begin(),
    };
    runtime::run(session.run(args.scope(&settings, health.engine().context())))
}

impl Args {
    fn scope(&self, settings: &Settings, cx: &Context) -> Scope {
        let Some(check) = &self.check else { return Scope::all() };
        let servers =
            self.mcp.apply(settings.mcp.apply(McpServers::new(), &settings.paths(cx.env())));
        let named =
            servers.inventory(cx).servers.into_iter().filter(|server| server.name == *check);
        Scope::all().ids(named.map(|server| server.id).chain([check.clone()]))
    }
}

impl Session<'_> {
    async fn run(mut self, scope: Scope) -> Result<ExitCode> {
        let mut report = self.check(scope).await;
        if let (Some(check), []) = (&self.args.check, report.checks()) {
            bail!(
                "there is no check or MCP server \"{check}\"; `agent-health doctor --json` has the ids"
            );
        }
        let mut offers = Vec::new();
        for result in report.checks() {
            offers.extend(self.offer(result).await?);
        }
        let applied: Vec<_> =
            offers.iter().filter(|it| it.applied).map(|it| &it.check_id).collect();
        if !applied.is_empty() {
            let again = self.check(Scope::all().ids(applied.iter().copied())).await;
            self.say(format!(
                "Checked again:\n{}\n",
                report_view::results(&again, None, self.health.engine().context().env())
            ))?;
            let others = report.checks().iter().filter(|it| !applied.contains(&&it.check_id));
            let results = others.chain(again.checks()).cloned().collect();
            report = Report::new(results, self.health.engine().context().now());
        }
        if self.json {
            output::print_json(&json!({ "fixes": offers, "report": report }))?;
        }
        self.say(self.closing(&offers))?;
        let has_failed = offers.iter().any(|offer| offer.error.is_some());
        Ok(if has_failed { OWN_FAILURE.into() } else { report_view::exit_code(report.status()) })
    }

    async fn check(&self, scope: Scope) -> Report {
        let checked = runtime::with_progress(self.health.engine(), self.health.check(scope));
        Report::clone(&*checked.await)
    }

    /// `None` for a result that needs no fix.
    async fn offer(&mut self, result: &CheckResult) -> Result<Option<Offer>> {
        let mut offer = Offer {
            check_id: result.check_id.clone(),
            project: result.project.clone(),
            fix: Fix::manual(&result.fix_hint),
            file: None,
            diff: None,
            applied: false,
            error: None,
        };
        let Some(repair) = self.health.repair(result).await else {
            if result.is_issue() {
                self.say(report_view::result(result) + "\n")?;
            }
            return Ok(result.is_issue().then_some(offer));
        };
        let redactor = self.health.engine().context().redactor();
        let diff = repair.edit().diff(redactor);
        let mut shown = result.clone();
        shown.fix_hint = repair.fix().to_string();
        self.say(report_view::result(&shown) + &coloured(&diff))?;
        if self.is_wanted().await? {
            offer.error = self.apply(&repair).err();
            offer.applied = offer.error.is_none();
        }
        self.say("\n")?;
        let file = Some(repair.edit().path().to_string_lossy().into_owned());
        Ok(Some(Offer { fix: repair.fix().clone(), file, diff: Some(diff), ..offer }))
    }

    async fn is_wanted(&self) -> Result<bool> {
        if self.args.dry_run || self.args.yes || !self.can_ask {
            return Ok(self.args.yes && !self.args.dry_run);
        }
        output::confirm(format_args!("{INDENT}Apply this edit?")).await
    }

    /// A failed edit does not stop the others.
    fn apply(&mut self, repair: &Repair) -> Result<(), String> {
        repair.apply(&mut self.transaction).map_err(|error| {
            let error =
                safe_line(&error.to_string(), 1_000, self.health.engine().context().redactor());
            output::note(format_args!("agent-health: {error}"));
            error
        })
    }

    fn closing(&self, offers: &[Offer]) -> String {
        let edits = offers.iter().filter(|offer| offer.diff.is_some()).count();
        match offers.iter().filter(|offer| offer.applied).count() {
            0 if offers.is_empty() => "Nothing to fix.\n".into(),
            0 if edits == 0 => {
                "No edit was found for this; apply the fixes above by hand.\n".into()
            }
            0 if self.args.dry_run => "This was a dry run; nothing was changed.\n".into(),
            0 if self.args.yes || self.can_ask => "Nothing was changed.\n".into(),
            0 => "Nothing was changed. To apply the edits, run this in a terminal or with --yes.\n"
                .into(),
            made => format!(
                "Made {}. A client that is running needs a restart. To take this back: agent-health fix --undo\n",
                count(made, "edit")
            ),
        }
    }

    fn say(&self, text: impl std::fmt::Display) -> io::Result<()> {
        if self.json { Ok(()) } else { output::print(text) }
    }
}

fn coloured(diff: &str) -> String {
    let line = |line: &str| {
        let style = match line.chars().next() {
            Some('-') => BAD,
            Some('+') => GOOD,
            _ => DIM,
        };
        format!("{INDENT}{style}{line}{style:#}\n")
    };
    diff.lines().map(line).collect()
}

/// It reads no settings, which may be what is broken. It shows no diff, since it has not learnt
/// which values in those lines are secrets.
fn undo(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let undo = Journal::in_dir(invocation.home().state_dir()).undo()?;
    let (what, edits) = undo.as_ref().map_or((&[][..], &[][..]), |it| (it.what(), it.edits()));
    if let Some(undo) = undo.as_ref().filter(|_| !args.dry_run) {
        undo.apply()?;
    }
    if invocation.global.json {
        let files: Vec<_> = edits.iter().map(|edit| edit.path().to_string_lossy()).collect();
        let changed = !args.dry_run && !edits.is_empty();
        output::print_json(&json!({ "undone": what, "files": files, "changed": changed }))?;
        return Ok(ExitCode::SUCCESS);
    }
    let (undid, restored) =
        if args.dry_run { ("Would undo", "Would restore") } else { ("Undid", "Restored") };
    let redactor = Redactor::for_environment(&invocation.env);
    let steps = what.iter().map(|it| format!("{undid}: {}\n", safe_line(it, 1_000, &redactor)));
    let file =
        |edit: &FileEdit| format!("{restored} {}\n", one_line(&invocation.env.show(edit.path())));
    let text: String = steps.chain(edits.iter().map(file)).collect();
    output::print(if text.is_empty() { "Nothing to undo.\n" } else { &text })?;
    Ok(ExitCode::SUCCESS)
}
