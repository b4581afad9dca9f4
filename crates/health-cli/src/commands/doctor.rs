//! `doctor`: runs the checks and prints causes and fixes.

use std::process::ExitCode;

use agent_health::{AgentHealth, Projects, Report, Scope};
use anyhow::{Result, bail};
use health_setup::Watching;
use serde::Serialize;

use crate::{
    invocation::Invocation, output, refused_keys, report_view, runtime, settings::Settings,
    watching,
};

const SECTIONS: [&str; 11] = [
    "all",
    "api_keys",
    "backend",
    "config",
    "storage",
    "connectivity",
    "mcp",
    "team",
    "jobs",
    "fleet",
    "alerts",
];

const NOTHING_TO_WATCH: &str = "\
Nothing to check yet. agent-health can watch:
  an LLM provider   set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY
                    or OLLAMA_HOST, or add [[llm]] to the settings
  an agent app      agent-health doctor --app-dir DIR
  MCP servers       found in your clients' configs, or: agent-health doctor --mcp-config FILE
  anything else     add a command or a URL as [[checks]] to the settings
For a commented settings file, run: agent-health init
";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the startup checks, which use no network
    #[arg(long)]
    offline: bool,
    /// Also send each provider one billed request of a token or so, which shows spent credit
    #[arg(long, conflicts_with = "offline")]
    inference: bool,
    /// Run only api_keys, backend, storage, or any category
    #[arg(long, value_name = "S")]
    section: Option<String>,
    /// Apply the safe fixes, and check again
    #[arg(long)]
    fix: bool,
    /// Show each issue's playbook: its symptom, causes and steps
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    mcp: super::mcp::Discovery,
}

#[derive(Serialize)]
struct Findings<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    fixed: Option<&'a [String]>,
    /// The variables whose saved value is not this shell's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    differing_variables: Vec<&'a str>,
    /// Those that a check reads, and that this shell has and a scheduler does not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unsaved_variables: Vec<String>,
    watching: &'a Watching,
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let settings = invocation.settings()?;
    let scope = args.scope(&settings)?;
    let builder = invocation
        .builder(&settings)
        .inference(args.inference)
        .mcp(|servers| args.mcp.apply(servers));
    let health = builder.observer(invocation.observer("doctor", &args.mcp.mcp_config)).build();
    let (cx, store) = (health.engine().context(), health.engine().results());
    Projects::in_dir(health.home().state_dir()).note(cx.env().cwd(), cx.now());
    runtime::run(async {
        let fixed = if args.fix { Some(fix(&health, &scope).await) } else { None };
        let report = runtime::with_progress(health.engine(), health.check(scope.clone())).await;
        let report = store.complete(&report, &scope, cx.now()).hiding_known(cx.redactor());
        let found = Findings {
            report: &report,
            fixed: fixed.as_deref(),
            differing_variables: invocation.saved.differing(&invocation.real),
            unsaved_variables: invocation
                .saved
                .lacking(&invocation.real, || settings.variables(&health)),
            watching: &watching::find(&health, &settings).await,
        };
        if invocation.global.json {
            output::print_json(&found)?;
        } else {
            output::print(args.text(&found, &health, invocation))?;
        }
        Ok(report_view::exit_code(report.status()))
    })
}

/// A fix that fails leaves its issue in the report, which is the thing to see.
async fn fix(health: &AgentHealth, scope: &Scope) -> Vec<String> {
    let failed = |error: &_| output::note(format_args!("agent-health: {error}"));
    health.fix(scope.clone()).await.inspect_err(failed).unwrap_or_default()
}

impl Args {
    fn scope(&self, settings: &Settings) -> Result<Scope> {
        let scope = if self.offline { Scope::startup() } else { Scope::all() };
        let mut known = SECTIONS.to_vec();
        known.extend(settings.categories().filter(|own| !SECTIONS.contains(own)));
        match self.section.as_deref() {
            None | Some("" | "all") => Ok(scope),
            Some(name) if known.contains(&name) => Ok(scope.section(name)),
            Some(name) => bail!("there is no section \"{name}\"; there are {}", known.join(", ")),
        }
    }

    fn text(&self, found: &Findings, health: &AgentHealth, invocation: &Invocation) -> String {
        let &Findings { report, fixed, watching, .. } = found;
        let mut text = match fixed {
            None => String::new(),
            Some([]) => "Nothing was changed.\n\n".into(),
            Some(changes) => format!("Fixed: {}\n\n", changes.join("\nFixed: ")),
        };
        text += &match (report.checks(), &self.section) {
            ([], Some(section)) => format!("Nothing to check in section {section}.\n"),
            ([], None) if self.offline => "Nothing to check offline.\n".into(),
            ([], None) => NOTHING_TO_WATCH.into(),
            _ => report_view::results(
                report,
                self.explain.then(|| health.playbooks()),
                health.engine().context().env(),
            ),
        };
        if report.issues().into_iter().any(|issue| health.may_repair(issue)) {
            text += "\nTo try edits that may fix this, run: agent-health fix\n";
        }
        let refused = refused_keys::in_report(report, health, invocation);
        let advice =
            if refused.is_empty() { " To save this shell's, run: agent-health setup" } else { "" };
        if !found.differing_variables.is_empty() {
            text += &format!(
                "\nThis shell has another {} than {}, which scheduled checks use.{advice}\n",
                found.differing_variables.join(" and "),
                invocation.env.show(invocation.saved.path())
            );
        }
        if !found.unsaved_variables.is_empty() {
            text += &format!(
                "\nScheduled checks lack {}, which this shell has.{advice}\n",
                found.unsaved_variables.join(" and ")
            );
        }
        text + "\n" + &report_view::verdict(report) + &watching::line(watching)
    }
}
