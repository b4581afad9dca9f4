//! `install` and `uninstall`: put our hooks and MCP server into a client's settings, or take them out.

use std::{path::Path, process::ExitCode};

use agent_health::{
    Environment,
    hooks::{Client, Edit, Installer, Plan},
    mcp::McpServers,
};
use anyhow::{Context, Result};
use health_core::support::files;
use serde_json::json;

use super::hook::client_parser;
use crate::{
    invocation::Invocation,
    output::{self, BAD, GOOD},
    settings::{MAX_BYTES, Settings},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Whose settings to change
    #[arg(value_parser = client_parser())]
    client: Client,
    /// Show the change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn install(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    // A hook says nothing of bad settings, so this is the place to hear of them.
    let settings = invocation.settings()?;
    let Invocation { env, global } = invocation;
    let mut installer = args.installer(invocation)?;
    for (flag, path) in global.paths(env) {
        installer = installer.flag(flag, as_text(&path)?);
    }
    if env.var("AGENT_HEALTH_HOME").is_some() {
        installer = installer.home(as_text(invocation.home().dir())?);
    }
    let plan = variables(invocation, &settings)
        .into_iter()
        .fold(installer, Installer::pass_variable)
        .install()?;
    let done = format!("Installed. {}", args.client.next_step());
    args.carry_out(&plan, invocation, &done, "Already installed; nothing was changed.")
}

pub(crate) fn uninstall(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let plan = args.installer(invocation)?.uninstall()?;
    args.carry_out(&plan, invocation, "Uninstalled.", "Not installed; nothing was changed.")
}

impl Args {
    fn installer(&self, invocation: &Invocation) -> Result<Installer> {
        let env = &invocation.env;
        Ok(Installer::new(self.client, env.clone(), program(env)?)
            .journal(invocation.home().state_dir()))
    }

    fn carry_out(
        &self,
        plan: &Plan,
        invocation: &Invocation,
        done: &str,
        needless: &str,
    ) -> Result<ExitCode> {
        if !self.dry_run {
            plan.apply()?;
        }
        let (edits, env) = (plan.edits(), &invocation.env);
        let message = match (edits, self.dry_run) {
            ([], _) => needless,
            (_, true) => "This was a dry run; nothing was changed.",
            (_, false) => done,
        };
        if invocation.global.json {
            let files = edits.iter().map(|edit| {
                json!({
                    "path": edit.path().to_string_lossy(),
                    "backup": edit.backup().as_deref().map(Path::to_string_lossy),
                    "removed": edit.removed(),
                    "added": edit.added(),
                })
            });
            output::print_json(&json!({
                "client": self.client.as_str(),
                "changed": !self.dry_run && !edits.is_empty(),
                "files": files.collect::<Vec<_>>(),
                "message": message,
            }))?;
        } else {
            let diffs: String = edits.iter().map(|edit| diff(edit, env)).collect();
            output::print(format!("{diffs}{message}\n"))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn diff(edit: &Edit, env: &Environment) -> String {
    let backup = edit.backup().map(|path| format!("  (backup: {})", env.show(path)));
    let removed = edit.removed().iter().map(|line| format!("{BAD}-{BAD:#} {line}\n"));
    let added = edit.added().iter().map(|line| format!("{GOOD}+{GOOD:#} {line}\n"));
    let lines: String = removed.chain(added).collect();
    format!("{}{}\n{lines}\n", env.show(edit.path()), backup.unwrap_or_default())
}

/// This binary, by its name on `PATH` if it has one: a package manager's link outlasts an upgrade.
fn program(env: &Environment) -> Result<String> {
    let own = std::env::current_exe()?.canonicalize()?;
    let linked = env.which("agent-health").filter(|it| it.canonicalize().is_ok_and(|it| it == own));
    as_text(&env.resolve(linked.unwrap_or(own)))
}

fn as_text(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(text.into())
}

/// The variables that the checks read, of those that are set. Without them, the agent's tools
/// would report keys as missing, and other servers as broken.
fn variables(invocation: &Invocation, settings: &Settings) -> Vec<String> {
    fn named_in(value: &toml::Value, key: &str) -> Vec<String> {
        match value {
            toml::Value::String(name) if key.ends_with("_env") => vec![name.clone()],
            toml::Value::Array(items) => items.iter().flat_map(|it| named_in(it, key)).collect(),
            toml::Value::Table(keys) => keys.iter().flat_map(|(k, it)| named_in(it, k)).collect(),
            _ => Vec::new(),
        }
    }
    let text = files::read_text(&invocation.settings_path(), MAX_BYTES).unwrap_or_default();
    let mut names = toml::from_str(&text).map(|all| named_in(&all, "")).unwrap_or_default();
    let servers = settings.mcp.apply(McpServers::new(), &settings.paths(&invocation.env));
    names.extend(servers.variables(&agent_health::Context::new(invocation.env.clone())));
    names.retain(|name| invocation.env.var(name).is_some());
    names
}
