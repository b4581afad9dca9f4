//! `preflight`: checks before and after a command, and shows what it changed.

use std::{
    ffi::OsString,
    fmt::Display,
    process::{ExitCode, ExitStatus},
    sync::Arc,
    time::Duration,
};

use agent_health::{
    AgentHealth, HealthStatus, Mute, Report, Scope,
    mcp::{Change, ChangeKind},
};
use anyhow::{Context, Result};
use health_core::support::{process::describe_exit, text};
use serde::Serialize;
use tokio::{process::Command, task::JoinHandle};

use crate::{
    OWN_FAILURE,
    invocation::Invocation,
    output::{self, BAD, DIM, GOOD, WARN},
    report_view, runtime,
};

/// A mute is short and renewed, so that it does not outlast a process that is killed.
const MUTE: Duration = Duration::from_secs(120);
/// Limits the renewals, so that a command that hangs does not mute alerts forever.
const MUTE_RENEWALS: usize = 60;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A shell command that reverts the change; it is run if something got worse
    #[arg(long, value_name = "COMMAND")]
    undo: Option<String>,
    #[command(flatten)]
    mcp: super::mcp::Discovery,
    /// The command that makes the change, such as: pip install -U mcp
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// A command that was run, and how the results differ from those before the first command.
#[derive(Serialize)]
struct Step {
    /// `None` if a signal ended it.
    exit_code: Option<i32>,
    #[serde(skip)]
    ended: ExitStatus,
    /// The status of only the checks that got worse.
    status: HealthStatus,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    step: &'a Step,
    undo: Option<Undone<'a>>,
}

#[derive(Serialize)]
struct Undone<'a> {
    #[serde(flatten)]
    step: &'a Step,
    restored: bool,
}

struct Preflight<'a> {
    health: &'a AgentHealth,
    before: Arc<Report>,
    /// If set, the command's output goes to stderr, so that stdout has only the JSON.
    is_json: bool,
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let settings = invocation.settings()?;
    let health = args.mcp.health(invocation, &settings);
    let is_json = invocation.global.json;
    runtime::run(async {
        let preflight = Preflight { health: &health, before: check(&health).await, is_json };
        let _muted = Muted::begin(&health);
        let step = preflight.step(&args.command).await?;
        if !is_json {
            output::print(step.text(&preflight.before))?;
        }
        let undone = match args.undo.as_ref().filter(|_| step.status != HealthStatus::Healthy) {
            Some(undo) => {
                let servers = args.mcp.servers(invocation, &settings);
                servers.forget_gains(&step.changes, health.engine().context()).unwrap_or_else(warn);
                output::note(format_args!("Undoing it."));
                Some(preflight.step(&["/bin/sh".into(), "-c".into(), undo.into()]).await?)
            }
            None => None,
        };
        if is_json {
            let undo = undone.as_ref().map(|step| Undone { step, restored: step.is_all_back() });
            output::print_json(&Json { step: &step, undo })?;
        } else if let Some(undone) = &undone {
            output::print(undone.undo_text())?;
        }
        Ok(if step.ended.success() {
            report_view::exit_code(step.status)
        } else {
            OWN_FAILURE.into()
        })
    })
}

/// Mutes alerts while it is alive, since scheduled checks would see the change half done.
struct Muted {
    health: AgentHealth,
    /// Distinguishes our mutes from those of another `preflight`.
    reason: String,
    renewer: JoinHandle<()>,
}

impl Muted {
    fn begin(health: &AgentHealth) -> Self {
        let reason = format!("preflight, process {}", std::process::id());
        let (own_health, own_reason) = (health.clone(), reason.clone());
        let renew = move || {
            let cx = own_health.engine().context();
            let mute = Mute::new("*", MUTE, &own_reason, cx);
            let added = mute.and_then(|mute| own_health.alerter().mutes().add(&mute));
            added.context("alerts are not muted").map_err(warn).is_ok()
        };
        let renewals = if renew() { MUTE_RENEWALS } else { 0 };
        let renewer = tokio::spawn(async move {
            for _ in 0..renewals {
                tokio::time::sleep(MUTE / 2).await;
                renew();
            }
        });
        Self { health: health.clone(), reason, renewer }
    }
}

impl Drop for Muted {
    fn drop(&mut self) {
        self.renewer.abort();
        let now = self.health.engine().context().now();
        let ended = self.health.alerter().mutes().end(now, |mute| mute.reason == self.reason);
        ended.map(drop).unwrap_or_else(warn);
    }
}

/// Only a warning: failing to save state must not leave an upgrade half done.
fn warn(error: impl Display) {
    output::note(format_args!("agent-health: {error:#}"));
}

async fn check(health: &AgentHealth) -> Arc<Report> {
    runtime::with_progress(health.engine(), health.check(Scope::all())).await
}

impl Preflight<'_> {
    async fn step(&self, words: &[OsString]) -> Result<Step> {
        let (program, args) = words.split_first().context("there is no command")?;
        let mut command = Command::new(program);
        if self.is_json {
            command.stdout(std::io::stderr());
        }
        let ended = command.args(args).status().await;
        let ended = ended.with_context(|| format!("cannot run {}", program.display()))?;
        // A command that failed may have done half of its work.
        let changes = Change::between(&self.before, &*check(self.health).await);
        Ok(Step { exit_code: ended.code(), ended, status: Change::harm(&changes), changes })
    }
}

impl Step {
    fn text(&self, before: &Report) -> String {
        let worse = self.changes.iter().filter(|it| it.is_worse()).count();
        let verdict = match (worse, self.changes.len()) {
            (0, 0) if before.checks().is_empty() => "There was nothing to check.".into(),
            (0, 0) => format!("{GOOD}Nothing changed.{GOOD:#}"),
            (0, _) => format!("{GOOD}Nothing got worse.{GOOD:#}"),
            _ => format!("{BAD}{} got worse.{BAD:#}", text::count(worse, "check")),
        };
        self.summary("The command", &verdict)
    }

    fn undo_text(&self) -> String {
        let verdict = if self.is_all_back() {
            format!("{GOOD}Everything is back as it was.{GOOD:#}")
        } else {
            format!("{BAD}Not all is back.{BAD:#}")
        };
        self.summary("The undo command", &verdict)
    }

    fn is_all_back(&self) -> bool {
        self.changes.iter().all(|it| !it.is_worse() && it.change != ChangeKind::Unverified)
    }

    fn summary(&self, command: &str, verdict: &str) -> String {
        let mut text: String = self.changes.iter().map(describe).collect();
        if !self.ended.success() {
            text += &format!("{BAD}{command} {}.{BAD:#}\n", describe_exit(self.ended));
        }
        format!("{text}{verdict}\n")
    }
}

fn describe(change: &Change) -> String {
    let (style, label) = match change.change {
        ChangeKind::Broken => (BAD, "broken"),
        ChangeKind::ToolsLost => (BAD, "tools lost"),
        ChangeKind::Gone => (BAD, "gone"),
        ChangeKind::Unverified => (WARN, "unverified"),
        ChangeKind::Mended => (GOOD, "mended"),
        ChangeKind::New => (GOOD, "new"),
        _ => (DIM, "changed"),
    };
    let result = &change.result;
    let mut lines = Vec::new();
    let is_plain = change.change == ChangeKind::Changed && !result.is_issue();
    if change.after.is_some() && !is_plain && change.change != ChangeKind::ToolsLost {
        lines.push(result.message.clone());
    }
    for (what, tools) in [("lost", &change.tools_lost), ("gained", &change.tools_gained)] {
        lines.extend((!tools.is_empty()).then(|| format!("{what}: {}", tools.join(", "))));
    }
    lines.extend(
        change
            .versions
            .iter()
            .map(|it| format!("{} version: {} to {}", it.of, it.before, it.after)),
    );
    if change.is_worse() && change.after.is_some() && !result.fix_hint.is_empty() {
        lines.push(format!("Fix: {}", result.fix_hint));
    }
    let project = result.project.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
    let lines: String =
        lines.iter().map(|it| format!("{:12}{}\n", "", text::one_line(it))).collect();
    format!("{style}{label:12}{style:#}{}{project}\n{lines}", result.name)
}
