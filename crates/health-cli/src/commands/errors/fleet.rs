//! `errors --fleet`: the same views, of the entries that all hosts have shipped.

use std::{io::Write, process::ExitCode, time::Duration};

use agent_health::{AgentHealth, fleet::Found, store::ErrorEntry};
use anyhow::Result;
use health_core::support::text::{count, one_line};

use super::{
    View,
    text::{advice, group_remark},
};
use crate::{
    commands::fleet::{advise, connect},
    output, runtime,
};

const RETRY: Duration = Duration::from_secs(1);

pub(super) fn run(view: &View, health: &AgentHealth, json: bool) -> Result<ExitCode> {
    let text = |entry: &ErrorEntry, remark: &str| {
        let host = entry.extra.get("host").and_then(|host| host.as_str()).unwrap_or_default();
        view.text(entry, &format!("{remark} on {host}")) + &advice(entry, health.playbooks())
    };
    let entry_text = |entry: &ErrorEntry| text(entry, &one_line(&entry.id));
    // The server cannot skip, so the pages before the wanted one are read too.
    let skipped = view.offset.unwrap_or(0);
    let query = view.filters().limit(view.query().most().saturating_add(skipped));
    runtime::run(async {
        let reader = connect(health).await?;
        if view.group {
            let mut found = reader.error_groups(&query).await.map_err(advise)?;
            found.groups.drain(..skipped.min(found.groups.len()));
            let texts = found
                .groups
                .iter()
                .map(|group| text(&group.latest, &format!("{}, last", group_remark(group))));
            print(json, &found.groups, texts)?;
            super::note_left_out(found.left_out);
            note_damage(found.damaged);
            return Ok(ExitCode::SUCCESS);
        }
        let mut found = reader.errors(&query).await.map_err(advise)?;
        found.entries.drain(..skipped.min(found.entries.len()));
        note_damage(found.damaged);
        if view.follow {
            return follow(found, |entry| match json {
                true => Ok(serde_json::to_string(entry)? + "\n"),
                false => Ok(entry_text(entry)),
            })
            .await;
        }
        print(json, &found.entries, found.entries.iter().map(entry_text))?;
        Ok(ExitCode::SUCCESS)
    })
}

fn print<T: serde::Serialize>(
    json: bool,
    items: &Vec<T>,
    texts: impl Iterator<Item = String>,
) -> std::io::Result<()> {
    if json {
        return output::print_json(items);
    }
    if items.is_empty() {
        output::note("No such errors in the fleet.");
    }
    output::print(texts.collect::<String>())
}

/// Runs until a signal ends the process, or the reader goes away.
async fn follow(
    mut found: Found,
    text: impl Fn(&ErrorEntry) -> Result<String>,
) -> Result<ExitCode> {
    // Not `output::print`, which would hide that the reader has gone.
    let print =
        |entry: &ErrorEntry| anyhow::Ok(anstream::stdout().write_all(text(entry)?.as_bytes())?);
    found.entries.iter().rev().try_for_each(print)?;
    let mut is_noted = false;
    loop {
        match found.later.next().await {
            Ok(entry) => {
                is_noted = false;
                print(&entry)?;
            }
            Err(error) => {
                if !std::mem::replace(&mut is_noted, true) {
                    output::note(format_args!("{error}; still trying."));
                }
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}

fn note_damage(messages: usize) {
    if messages > 0 {
        let messages = count(messages, "message");
        output::note(format_args!("Passed over {messages}: damaged, or from a later release."));
    }
}
