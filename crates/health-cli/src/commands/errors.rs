//! `errors`: reads, follows, appends to and clears the error log.

#[cfg(feature = "fleet")]
mod fleet;
mod text;

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use agent_health::{
    AgentHealth, Clock, SystemClock,
    store::{ErrorEntry, ErrorSeverity, ErrorStore, NewError, Query, parse_time_or_age},
};
use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use health_core::support::text::count;
use serde_json::{Map, Value, json};

use crate::{invocation::Invocation, output, runtime};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const FOLLOW_BATCH: usize = 500;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    view: View,
}

#[derive(Default, PartialEq, clap::Args)]
struct View {
    /// At most this many entries or groups [default: 20]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Skip this many of the newest entries or groups, to read the next page
    #[arg(long, value_name = "N", conflicts_with = "follow")]
    offset: Option<usize>,
    /// Only entries that hold all these words in their message, source or traceback, in any case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<String>,
    /// Only entries of this age (90s, 2h, 7d) or time (2026-03-15T22:00Z), or newer
    #[arg(long, value_name = "WHEN", value_parser = parse_bound)]
    since: Option<DateTime<Utc>>,
    /// Only entries older than this age or time
    #[arg(long, value_name = "WHEN", value_parser = parse_bound, conflicts_with = "follow")]
    until: Option<DateTime<Utc>>,
    /// Only entries of this source; job:a also finds job:a/traces.llm
    #[arg(long, value_name = "S")]
    source: Option<String>,
    /// Only entries of this severity: critical, error, warning or info
    #[arg(long, value_name = "S", value_parser = agent_health::store::parse_severity)]
    severity: Option<String>,
    /// Only the entries of one group, as --group names it
    #[arg(long, value_name = "HEX")]
    fingerprint: Option<String>,
    /// Fold repeats together
    #[arg(long, conflicts_with = "follow")]
    group: bool,
    /// Go on printing new entries; with --json, one a line
    #[arg(long, short)]
    follow: bool,
    /// Print whole tracebacks, and the context
    #[arg(long)]
    full: bool,
    /// Read the errors of all hosts of the fleet
    #[cfg(feature = "fleet")]
    #[arg(long)]
    fleet: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Append an entry and print its id
    Record(Record),
    /// Empty the log, with its rotated files
    Clear,
}

#[derive(clap::Args)]
struct Record {
    /// What went wrong
    #[arg(allow_hyphen_values = true)]
    message: String,
    /// The part of the program that it came from
    #[arg(long, value_name = "S", default_value = "cli")]
    source: String,
    /// How bad it is
    #[arg(long, value_name = "S", default_value = "error", value_parser = severity_parser())]
    severity: ErrorSeverity,
    /// A traceback, or the end of stderr
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    traceback: Option<String>,
    /// Any other facts, as a JSON object
    #[arg(long, value_name = "JSON")]
    context: Option<String>,
}

fn severity_parser() -> impl TypedValueParser<Value = ErrorSeverity> {
    PossibleValuesParser::new(["error", "warning"])
        .try_map(|word| serde_json::from_value::<ErrorSeverity>(word.into()))
}

fn parse_bound(text: &str) -> Result<DateTime<Utc>, String> {
    parse_time_or_age(text, SystemClock.now())
}

pub(crate) fn run(Args { action, view }: Args, invocation: &Invocation) -> Result<ExitCode> {
    // Or `errors --search old clear` would clear more than it seems to.
    ensure!(
        action.is_none() || view == View::default(),
        "`errors record` and `errors clear` take none of the flags for reading"
    );
    let health = invocation.health()?;
    let (store, json) = (health.errors(), invocation.global.json);
    match action {
        Some(Action::Record(record)) => {
            let id = store.record(record.into_error()?)?;
            confirm(json, &json!({ "id": id }), &id)?;
        }
        Some(Action::Clear) => {
            store.clear()?;
            if let Some(scope) = ErrorStore::dependent_check(&health.current()) {
                runtime::block_on(health.check(scope))?;
            }
            confirm(json, &json!({ "cleared": true }), "Cleared the error log.")?;
        }
        #[cfg(feature = "fleet")]
        None if view.fleet => return fleet::run(&view, &health, json),
        None if view.follow => view.follow(&health, json)?,
        None if view.group => view.show_groups(&health, json)?,
        None => view.show_entries(&health, json)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn confirm(json: bool, value: &Value, line: &str) -> io::Result<()> {
    if json { output::print_json(value) } else { output::print(format_args!("{line}\n")) }
}

impl Record {
    fn into_error(self) -> Result<NewError> {
        let mut error = NewError::new(self.message).source(self.source).severity(self.severity);
        error.traceback = self.traceback.unwrap_or_default();
        // Not left to clap, whose message would repeat the value with its secrets.
        if let Some(context) = self.context {
            error.context = serde_json::from_str::<Map<_, _>>(&context)
                .map_err(|cause| anyhow::anyhow!("--context is not a JSON object: {cause}"))?;
        }
        Ok(error)
    }
}

impl View {
    fn filters(&self) -> Query {
        let mut query = Query::new();
        query = self.search.iter().fold(query, Query::search);
        query = self.since.into_iter().fold(query, Query::since);
        query = self.until.into_iter().fold(query, Query::until);
        query = self.source.iter().fold(query, Query::source);
        query = self.severity.iter().fold(query, Query::severity);
        self.fingerprint.iter().fold(query, Query::fingerprint)
    }

    fn query(&self) -> Query {
        let query = self.filters().offset(self.offset.unwrap_or(0));
        self.limit.into_iter().fold(query, Query::limit)
    }

    fn show_entries(&self, health: &AgentHealth, json: bool) -> Result<()> {
        let (store, playbooks) = (health.errors(), health.playbooks());
        let page = store.read(&self.query())?;
        if json {
            output::print_json(&page.entries)?;
        } else {
            let texts = page.entries.iter().map(|entry| self.entry_text(entry, playbooks));
            self.print_list(texts.collect(), page.damaged, store)?;
        }
        note_damage(page.damaged, store);
        Ok(())
    }

    fn show_groups(&self, health: &AgentHealth, json: bool) -> Result<()> {
        let (store, playbooks) = (health.errors(), health.playbooks());
        let found = store.group(&self.query())?;
        if json {
            output::print_json(&found.groups)?;
        } else {
            let texts = found.groups.iter().map(|group| self.group_text(group, playbooks));
            self.print_list(texts.collect(), found.damaged, store)?;
        }
        note_left_out(found.left_out);
        note_damage(found.damaged, store);
        Ok(())
    }

    fn print_list(&self, text: String, damaged: usize, store: &ErrorStore) -> io::Result<()> {
        if text.is_empty() && damaged == 0 && self.limit != Some(0) {
            let is_filtered = self.filters() != Query::new() || self.offset.is_some();
            let which = if is_filtered { "matching errors" } else { "errors" };
            output::note(format_args!("No {which} in {}.", store.path().display()));
        }
        output::print(text)
    }

    /// Runs until a signal ends the process, or the reader goes away.
    fn follow(&self, health: &AgentHealth, json: bool) -> Result<()> {
        let (store, playbooks) = (health.errors(), health.playbooks());
        let print = |entry: &ErrorEntry| {
            let text = if json {
                serde_json::to_string(entry)? + "\n"
            } else {
                self.entry_text(entry, playbooks)
            };
            // Not `output::print`, which would hide that the reader has gone.
            anstream::stdout().write_all(text.as_bytes())
        };
        let query = self.query();
        let (page, mut cursor) = store.tail(&query)?;
        page.entries.iter().rev().try_for_each(print)?;
        note_damage(page.damaged, store);

        let query = query.limit(FOLLOW_BATCH);
        loop {
            let batch = store.read_after(&cursor, &query)?;
            if batch.gap {
                output::note(
                    "The log was rotated faster than it was read: entries may be missing.",
                );
            }
            batch.entries.iter().try_for_each(print)?;
            note_damage(batch.damaged, store);
            cursor = batch.cursor;
            if !batch.more {
                std::thread::sleep(POLL_INTERVAL);
            }
        }
    }
}

fn note_left_out(errors: usize) {
    if errors > 0 {
        output::note(format_args!("Not shown: {} of other kinds.", count(errors, "error")));
    }
}

fn note_damage(lines: usize, store: &ErrorStore) {
    if lines > 0 {
        let (lines, path) = (count(lines, "damaged line"), store.path().display());
        output::note(format_args!(
            "Passed over {lines} in {path}: not UTF-8 JSON with a \"message\"."
        ));
    }
}
