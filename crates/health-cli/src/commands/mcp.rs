//! `mcp`: shows the servers that were found, tries one, or accepts the loss of its tools.

use std::{path::PathBuf, process::ExitCode};

use agent_health::{
    AgentHealth, Context, Environment, Scope, Status,
    mcp::{Inventory, ListedServer, McpServers, Probe, ProbeMode, ServerState},
};
use anyhow::{Result, anyhow, ensure};
use health_core::support::text;

use crate::{
    invocation::Invocation,
    output::{self, BAD, DIM, GOOD, WARN},
    report_view, runtime,
    settings::{Settings, Span, require_web_url},
};

const NONE_FOUND: &str = "No MCP servers found. To name a config file, pass --mcp-config FILE.\n";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the servers in the clients' configs, and start none
    List(Discovery),
    /// Try one server: a handshake and its tool list
    #[command(
        override_usage = "agent-health mcp probe [OPTIONS] (--url <URL> | -- <CMD> [ARGS]...)"
    )]
    Probe(ProbeArgs),
    /// Accept that a server has lost tools, and check it again
    Accept {
        /// The server's name in any client, or the id of its check
        name: String,
        #[command(flatten)]
        discovery: Discovery,
    },
    /// Serve the agent's tools on stdio: health_check, error_log and config_doctor
    Serve,
}

/// The flags of every command that looks for servers.
#[derive(clap::Args)]
pub(crate) struct Discovery {
    /// Read this MCP config, in any client's format, instead of discovering configs
    #[arg(long, value_name = "FILE")]
    pub(crate) mcp_config: Vec<PathBuf>,
    /// Start the MCP servers of this folder's project, even if no client has approved them
    #[arg(long)]
    pub(crate) trust_project: bool,
}

#[derive(clap::Args)]
pub(crate) struct ProbeArgs {
    /// A tool that must be listed
    #[arg(long, value_name = "TOOL")]
    require: Vec<String>,
    /// Load a Python script without running its main, and call its list_tools
    #[arg(long, conflicts_with = "url")]
    import: bool,
    /// How long the server may take [default: 30s]
    #[arg(long, value_name = "DUR")]
    timeout: Option<Span>,
    /// The URL of an HTTP server
    #[arg(long, required_unless_present = "command", conflicts_with = "command")]
    url: Option<String>,
    /// A header to send, as "Name: value"
    #[arg(long, value_name = "HEADER", conflicts_with = "command")]
    header: Vec<String>,
    /// The variable that holds a bearer token to send
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    token_env: Option<String>,
    /// The server's command line
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Discovery {
    pub(crate) fn apply(&self, servers: McpServers) -> McpServers {
        servers.only_configs(&self.mcp_config).trust_project(self.trust_project)
    }

    /// Builds the checks so that their results are saved as those of `doctor` with these flags.
    pub(crate) fn health(&self, invocation: &Invocation, settings: &Settings) -> AgentHealth {
        let builder = invocation.builder(settings).mcp(|servers| self.apply(servers));
        builder.observer(invocation.observer("doctor", &self.mcp_config)).build()
    }

    /// The servers as `doctor` with these flags sees them.
    pub(crate) fn servers(&self, invocation: &Invocation, settings: &Settings) -> McpServers {
        let servers = settings.mcp.apply(McpServers::new(), &settings.paths(&invocation.env));
        self.apply(servers).state_dir(invocation.home().state_dir())
    }
}

pub(crate) fn run(command: &Command, invocation: &Invocation) -> Result<ExitCode> {
    match command {
        Command::List(discovery) => list(discovery, invocation),
        Command::Probe(args) => probe(args, invocation),
        Command::Accept { name, discovery } => accept(name, discovery, invocation),
        Command::Serve => super::mcp_serve::run(invocation),
    }
}

fn list(discovery: &Discovery, invocation: &Invocation) -> Result<ExitCode> {
    let servers = discovery.servers(invocation, &invocation.settings()?);
    let inventory = servers.inventory(&Context::new(invocation.env.clone()));
    if invocation.global.json {
        output::print_json(&inventory)?;
    } else {
        output::print(table(&inventory))?;
    }
    let is_broken = |server: &ListedServer| server.state == ServerState::Broken;
    let has_warning = !inventory.problems.is_empty() || inventory.servers.iter().any(is_broken);
    Ok(u8::from(has_warning).into())
}

fn table(Inventory { servers, problems, .. }: &Inventory) -> String {
    if servers.is_empty() && problems.is_empty() {
        return NONE_FOUND.into();
    }
    let width = servers.iter().map(|it| it.name.chars().count()).max().unwrap_or(0).min(32);
    let mut text = String::new();
    for same_file in servers.chunk_by(|a, b| heading(a) == heading(b)) {
        text += &heading(&same_file[0]);
        for ListedServer { name, state, probe, reason, target, .. } in same_file {
            let (style, state) = match (state, probe) {
                (ServerState::Enabled, ProbeMode::Manual) => (GOOD, "manual".into()),
                (ServerState::Enabled, ProbeMode::Off) => (DIM, "off".into()),
                (ServerState::Enabled, _) => (GOOD, state.to_string()),
                (ServerState::Broken, _) => (BAD, state.to_string()),
                _ => (DIM, state.to_string()),
            };
            let what = reason.as_ref().or(target.as_ref()).map_or("", String::as_str);
            text += format!("  {name:width$}  {style}{state:12}{style:#}  {what}").trim_end();
            text += "\n";
        }
    }
    problems.iter().fold(text, |text, it| format!("{text}{WARN}warning:{WARN:#} {}\n", it.message))
}

fn heading(ListedServer { client, file, scope, project, .. }: &ListedServer) -> String {
    // The path of a project's own config file already shows the project.
    let project = project.as_ref().filter(|_| ["local", "plugin"].contains(&scope.as_str()));
    let project = project.map(|project| format!(", for {project}")).unwrap_or_default();
    format!("{file} {DIM}({client}, {scope}{project}){DIM:#}\n")
}

fn accept(name: &str, discovery: &Discovery, invocation: &Invocation) -> Result<ExitCode> {
    let settings = invocation.settings()?;
    let health = discovery.health(invocation, &settings);
    let ids = discovery.servers(invocation, &settings).accept(name, health.engine().context())?;
    ensure!(!ids.is_empty(), "there is no server called {name}; see: agent-health mcp list");
    runtime::run(async {
        let report =
            runtime::with_progress(health.engine(), health.check(Scope::all().ids(ids))).await;
        if invocation.global.json {
            output::print_json(&*report)?;
        } else {
            let results: String = report.checks().iter().map(report_view::result).collect();
            output::print(format!(
                "{results}Accepted: the tools that it has now are the ones to expect.\n"
            ))?;
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn probe(args: &ProbeArgs, invocation: &Invocation) -> Result<ExitCode> {
    let probe = args.probe(&invocation.env)?.state_dir(invocation.home().state_dir());
    runtime::run(async {
        let result = probe.result(&Context::new(invocation.env.clone())).await;
        if invocation.global.json {
            output::print_json(&result)?;
        } else {
            let tools = result.details.get("tools").and_then(|tools| tools.as_array());
            let names = tools.into_iter().flatten().filter_map(|name| name.as_str());
            let names = names.map(|name| format!("  {}\n", text::one_line(name)));
            output::print(report_view::result(&result) + &names.collect::<String>())?;
        }
        Ok(match result.status {
            Status::Ok | Status::Skipped => 0.into(),
            Status::Warning => 1.into(),
            Status::Critical => 2.into(),
        })
    })
}

impl ProbeArgs {
    fn probe(&self, env: &Environment) -> Result<Probe> {
        let mut probe = match self.command.split_first() {
            Some((program, args)) => Probe::command(program, args),
            None => {
                let url = self.url.as_deref().unwrap_or_default();
                require_web_url("--url", url).map_err(anyhow::Error::msg)?;
                Probe::url(url)
            }
        };
        for header in &self.header {
            let parts = header.split_once(':');
            let (name, value) = parts.ok_or_else(|| anyhow!("--header takes \"Name: value\""))?;
            probe = probe.header(name.trim(), value.trim());
        }
        if let Some(name) = &self.token_env {
            // The error omits the name, since the user may have passed the token itself.
            let token = env
                .var(name)
                .ok_or_else(|| anyhow!("--token-env names no variable that is set"))?;
            probe = probe.header("Authorization", format!("Bearer {token}"));
        }
        probe = self.timeout.into_iter().fold(probe, |probe, Span(limit)| probe.timeout(limit));
        Ok(probe.require_tools(&self.require).import(self.import))
    }
}
