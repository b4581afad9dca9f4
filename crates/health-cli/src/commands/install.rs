//! `install` and `uninstall`: put our hooks and MCP server into a client's settings, or take them out.

use std::{collections::BTreeSet, path::Path, process::ExitCode};

use agent_health::{
    Environment,
    hooks::{Client, Edit, Plan},
};
use anyhow::Result;
use serde_json::json;

use super::hook::client_parser;
use crate::{
    invocation::Invocation,
    output::{self, BAD, GOOD},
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
    // Hooks ignore invalid settings silently, so report them here.
    let settings = invocation.settings()?;
    let variables = settings.variables(&invocation.builder(&settings).build());
    let installation = invocation.installation()?;
    let plan = installation.installer(args.client, &variables)?.install()?;
    if !args.dry_run && installation.needs_copying() {
        installation.copy_program()?;
        output::note(format_args!(
            "Copied this program to {}, since its own folder will not last",
            invocation.env.show(installation.program())
        ));
    }
    let done = format!("Installed. {}", args.client.next_step());
    args.carry_out(&plan, invocation, &done, "Already installed; nothing was changed.")
}

pub(crate) fn uninstall(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let plan = invocation.installation()?.installer(args.client, &BTreeSet::new())?.uninstall()?;
    args.carry_out(&plan, invocation, "Uninstalled.", "Not installed; nothing was changed.")
}

impl Args {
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
