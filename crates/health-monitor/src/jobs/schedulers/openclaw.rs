//! OpenClaw's table `cron_jobs`, or the JSON files of its releases before 2026.6.

use std::{path::Path, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    Environment,
    support::{files, text, time},
};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::entry::{Entry, FAILED, Store, UNDELIVERED};

const MAX_BYTES: u64 = 64 << 20;
const MAX_CONFIG_BYTES: u64 = 4 << 20;
const BUSY_TIMEOUT: Duration = Duration::from_millis(500);
/// The query leaves out the prompt, which is private.
const QUERY: &str = "SELECT job_id, name, enabled, json_extract(job_json, '$.schedule'), state_json \
                     FROM cron_jobs ORDER BY name, job_id LIMIT 20000";

pub(super) fn store(env: &Environment) -> Option<Store> {
    let home = env.resolve(env.var("OPENCLAW_STATE_DIR").unwrap_or("~/.openclaw"));
    let (database, old) = (home.join("state/openclaw.sqlite"), home.join("cron/jobs.json"));
    let from_database = database.is_file().then(|| rows(&database).transpose()).flatten();
    let (file, mut entries) = match from_database {
        Some(rows) => (database, rows.map_err(|error| error.to_string())),
        None if old.exists() => (old.clone(), listed(&old)),
        None => return None,
    };
    if is_switched_off(env, &home) {
        for entry in entries.iter_mut().flatten() {
            (entry.is_off, entry.disabled_for) = (true, None);
        }
    }
    Some(Store {
        id: "openclaw",
        name: "OpenClaw",
        profile: None,
        file,
        entries,
        last_tick: None,
        last_good_tick: None,
        program: "openclaw".into(),
    })
}

/// `None` if there is no such table. The database is in WAL mode, so reading does not block
/// writers.
fn rows(database: &Path) -> rusqlite::Result<Option<Vec<Entry>>> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    if !connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'cron_jobs'")?.exists([])? {
        return Ok(None);
    }
    let json =
        |text: Option<String>| serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default();
    let mut query = connection.prepare(QUERY)?;
    let rows = query.query_map([], |row| {
        Ok(entry(row.get(0)?, row.get(1)?, row.get(2)?, &json(row.get(3)?), &json(row.get(4)?)))
    })?;
    rows.collect::<Result<_, _>>().map(Some)
}

fn listed(file: &Path) -> Result<Vec<Entry>, String> {
    let all = json5(file, MAX_BYTES)?;
    let states = json5(&file.with_file_name("jobs-state.json"), MAX_BYTES).unwrap_or_default();
    let jobs = all["jobs"].as_array().ok_or("it has no list of jobs")?;
    let entries = jobs.iter().map(|job| {
        let words = |key: &str| job[key].as_str().unwrap_or_default();
        let state = states["jobs"][words("id")].get("state").unwrap_or(&job["state"]);
        entry(
            words("id").into(),
            words("name").into(),
            job["enabled"] != false,
            &job["schedule"],
            state,
        )
    });
    Ok(entries.collect())
}

fn json5(file: &Path, limit: u64) -> Result<Value, String> {
    let text = files::read_text(file, limit).map_err(|error| error.to_string())?;
    let parsed = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default());
    Ok(parsed.map_err(|error| error.kind().to_string())?.value.map(Into::into).unwrap_or_default())
}

fn is_switched_off(env: &Environment, home: &Path) -> bool {
    let config =
        env.var("OPENCLAW_CONFIG_PATH").map_or(home.join("openclaw.json"), |it| env.resolve(it));
    env.var("OPENCLAW_SKIP_CRON") == Some("1")
        || json5(&config, MAX_CONFIG_BYTES).is_ok_and(|config| config["cron"]["enabled"] == false)
}

fn entry(id: String, name: String, enabled: bool, schedule: &Value, state: &Value) -> Entry {
    let words = |key: &str| state[key].as_str().unwrap_or_default();
    let moment = |key: &str| DateTime::<Utc>::from_timestamp_millis(state[key].as_i64()?);
    let status = state["lastRunStatus"].as_str().unwrap_or(words("lastStatus"));
    let is_undelivered = words("lastDeliveryStatus") == "not-delivered"
        && state["deliverySuppressionReason"].is_null();
    let failure = match status {
        "error" => Some((FAILED, words("lastError"))),
        "ok" if is_undelivered => Some((UNDELIVERED, words("lastDeliveryError"))),
        _ => None,
    };
    let disabled = state.get("autoDisabled").filter(|it| it.is_object() && !enabled);
    let disabled_for =
        disabled.map(|it| match (it["reason"].as_str(), it["consecutiveErrors"].as_u64()) {
            (Some("schedule-errors"), _) => {
                "has disabled it, as it cannot work out its next run".into()
            }
            (_, Some(count)) => {
                format!("has disabled it after {}", text::count(count as usize, "failure"))
            }
            _ => "has disabled it for failing".into(),
        });
    let millis = state["lastDurationMs"].as_u64().and_then(|it| u32::try_from(it).ok());
    let length = TimeDelta::milliseconds(millis.unwrap_or_default().into());
    Entry {
        id,
        name,
        schedule: describe(schedule),
        is_off: !enabled,
        disabled_for,
        next_run: moment("nextRunAtMs"),
        running_since: moment("runningAtMs").or_else(|| moment("queuedAtMs")),
        last_run: moment("lastRunAtMs").and_then(|start| start.checked_add_signed(length)),
        seconds: millis.map(|millis| f64::from(millis) / 1e3),
        failure: failure.map(|(how, error)| (how, error.into())),
    }
}

fn describe(schedule: &Value) -> Option<String> {
    Some(match schedule["kind"].as_str()? {
        "cron" => {
            let words = ["expr", "tz"].into_iter().filter_map(|key| schedule[key].as_str());
            words.collect::<Vec<_>>().join(" ")
        }
        "every" => {
            format!("every {}", time::span(Duration::from_millis(schedule["everyMs"].as_u64()?)))
        }
        "at" => "once".into(),
        other => other.into(),
    })
}
