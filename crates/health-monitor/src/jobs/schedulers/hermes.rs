//! Hermes's `cron/jobs.json`, of each profile.

use std::{fs, path::Path};

use chrono::{DateTime, Utc};
use health_core::{
    Environment,
    support::{files, text},
};
use serde_json::Value;

use super::entry::{Entry, FAILED, Store, UNDELIVERED};
use crate::jobs::plan::in_local_zone;

const MAX_BYTES: u64 = 64 << 20;

pub(super) fn stores(env: &Environment) -> Vec<Store> {
    let home = env.resolve(env.var("HERMES_HOME").unwrap_or("~/.hermes"));
    let above = home.parent().filter(|it| it.ends_with("profiles")).and_then(Path::parent);
    let root = above.unwrap_or(&home);
    let profiles = fs::read_dir(root.join("profiles")).into_iter().flatten().flatten();
    let mut homes: Vec<_> = profiles
        .filter_map(|it| Some((it.file_name().into_string().ok()?, it.path())))
        .filter(|(name, _)| !name.starts_with('.'))
        .map(|(name, home)| (Some(name), home))
        .chain([(None, root.into())])
        .collect();
    homes.sort();
    homes.into_iter().filter_map(|(profile, home)| store(profile, &home.join("cron"))).collect()
}

fn store(profile: Option<String>, folder: &Path) -> Option<Store> {
    let file = Some(folder.join("jobs.json")).filter(|file| file.exists())?;
    let tick = |name: &str| {
        let seconds: f64 = files::read_text(&folder.join(name), 100).ok()?.trim().parse().ok()?;
        DateTime::from_timestamp(seconds as i64, 0)
    };
    let flag = profile.as_ref().map(|name| format!(" -p {}", text::shell_word(name)));
    Some(Store {
        id: "hermes",
        name: "Hermes",
        program: format!("hermes{}", flag.unwrap_or_default()),
        profile,
        entries: entries(&file),
        file,
        last_tick: tick("ticker_heartbeat"),
        last_good_tick: tick("ticker_last_success"),
    })
}

fn entries(file: &Path) -> Result<Vec<Entry>, String> {
    let text = files::read_text(file, MAX_BYTES).map_err(|error| error.to_string())?;
    // Hermes also accepts control characters in a string, and a bare array.
    let all: Value = serde_json::from_str(&text.replace(|c: char| c.is_ascii_control(), " "))
        .map_err(|error| text::syntax_reason(&error))?;
    let jobs = all.as_array().or_else(|| all["jobs"].as_array()).ok_or("it has no list of jobs")?;
    Ok(jobs.iter().filter(|job| job.is_object()).map(entry).collect())
}

fn entry(job: &Value) -> Entry {
    let words = |key: &str| job[key].as_str().unwrap_or_default();
    let failure = match (words("last_status"), words("last_delivery_error")) {
        ("error", _) => Some((FAILED, words("last_error"))),
        ("blocked_config", _) => Some(("was blocked by its settings", words("last_error"))),
        ("delivery_failed", "") => Some((UNDELIVERED, words("last_error"))),
        (_, "") => None,
        (_, error) => Some((UNDELIVERED, error)),
    };
    // Hermes names an unnamed job after the start of its prompt. Do not show that, since it is
    // private.
    let flat = |key| words(key).split_whitespace().collect::<Vec<_>>().join(" ");
    let name = Some(flat("name")).filter(|name| {
        let prompt = flat("prompt");
        *name != prompt && !(words("name").chars().count() >= 48 && prompt.starts_with(name))
    });
    let is_off = job["enabled"] == false || ["paused", "completed"].contains(&words("state"));
    let disabled_for = !is_off && words("state") == "error" && job["next_run_at"].is_null();
    Entry {
        id: words("id").into(),
        name: name.unwrap_or_default(),
        schedule: job["schedule_display"].as_str().map(Into::into),
        is_off,
        disabled_for: disabled_for.then(|| "cannot work out its next run".into()),
        next_run: time(&job["next_run_at"]),
        running_since: time(&job["run_claim"]["at"]),
        last_run: time(&job["last_run_at"]),
        seconds: None,
        failure: failure.map(|(how, error)| (how, error.into())),
    }
}

/// A time without an offset, as old releases wrote, is in the machine's zone.
fn time(value: &Value) -> Option<DateTime<Utc>> {
    let text = value.as_str()?;
    text.parse().ok().or_else(|| in_local_zone(text))
}
