//! Whether anything runs the checks by itself, judged by what has run and not by what is installed.

use std::{fs, path::Path, time::Duration};

use chrono::{DateTime, Utc};
use health_core::support::{state::StateFile, time::ago};
use serde::{Deserialize, Serialize};

use crate::{Scheduler, record::Record, scheduler::is_cron_seen};

/// Two rounds that are closer than this were started by hand, or by two timers.
const SHORTEST_PERIOD: Duration = Duration::from_secs(50);
/// The time that a round may take, on top of the wait for it.
const MARGIN: Duration = Duration::from_secs(120);
const RUN_SETUP: &str = "To be told when something breaks, run: agent-health setup";

/// `state/watchdog.json`: the watchdog's last round.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Rounds {
    last: DateTime<Utc>,
    /// The last two gaps between rounds, the newer first. One may be short from a run by hand.
    gaps: [Option<Duration>; 2],
}

impl Rounds {
    fn file(state_dir: &Path) -> StateFile<Self> {
        StateFile::new(state_dir.join("watchdog.json"), 1)
    }
}

/// Whether anything is watching.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Watching {
    /// Whether the checks run by themselves.
    pub active: bool,
    /// What runs them and who is told, or what to do about it.
    pub message: String,
}

impl Watching {
    /// Records that the watchdog runs a round. A failure shows elsewhere, as `state_writable`.
    pub fn note_round(state_dir: &Path, now: DateTime<Utc>) {
        let file = Rounds::file(state_dir);
        let gaps = file.load().ok().flatten().map_or([None; 2], |Rounds { last, gaps }| {
            let gap = (now - last).to_std().ok().filter(|gap| *gap >= SHORTEST_PERIOD);
            gap.map_or(gaps, |gap| [Some(gap), gaps[0]])
        });
        let _ = file.save(&Rounds { last: now, gaps });
    }

    pub(crate) fn forget_rounds(state_dir: &Path) {
        let _ = fs::remove_file(Rounds::file(state_dir).path());
    }

    /// For agent-health's folder `home`. `daemon` is the address of its daemon, if that answers.
    pub fn find(
        (home, state_dir): (&Path, &Path),
        daemon: Option<&str>,
        channels: &[&str],
        now: DateTime<Utc>,
    ) -> Self {
        let record = Record::file(home).load().ok().flatten().unwrap_or_default();
        let watcher = match daemon {
            Some(url) => Ok(format!("the daemon runs at {url}")),
            None => {
                timer(&record, Rounds::file(state_dir).load().ok().flatten(), is_cron_seen, now)
            }
        };
        let message = match (&watcher, channels) {
            (Ok(what), []) => {
                format!("{what}, but no alert channel is set. Run: agent-health setup --ntfy URL")
            }
            (Ok(what), _) => format!("{what}, and alerts go to {}", channels.join(", ")),
            (Err(why), _) => why.clone(),
        };
        Self { active: watcher.is_ok(), message }
    }
}

/// What runs the watchdog, or why nothing seems to.
fn timer(
    record: &Record,
    rounds: Option<Rounds>,
    is_cron_seen: fn() -> bool,
    now: DateTime<Utc>,
) -> Result<String, String> {
    let is_within = |time: DateTime<Utc>, period: Duration| {
        (now - time).abs().to_std().is_ok_and(|age| age <= period.saturating_mul(2) + MARGIN)
    };
    let cron = record.started.as_ref().filter(|_| record.scheduler == Some(Scheduler::Cron));
    let seen_period = rounds.and_then(|rounds| rounds.gaps.into_iter().flatten().max());
    let period = cron.map(|started| started.period).or(seen_period);
    if let Some((Rounds { last, .. }, period)) = rounds.zip(period)
        && is_within(last, period)
    {
        return Ok(format!("the watchdog's last round was {}", ago(last, now)));
    }
    match (cron, record.scheduler, rounds) {
        (Some(_), ..) if !is_cron_seen() => {
            Err("the crontab has its line, but no cron daemon is running. Start cron".into())
        }
        (Some(started), ..) if is_within(started.time, started.period) => Ok(format!(
            "cron was set up {}, with its first round still to come",
            ago(started.time, now)
        )),
        (Some(started), ..) => Err(format!(
            "cron has started no round since {}. See that cron runs, and then run: agent-health setup",
            ago(rounds.map_or(started.time, |it| it.last.max(started.time)), now)
        )),
        (None, Some(scheduler), _) => {
            Err(format!("the {scheduler} service is not running. Run: agent-health setup"))
        }
        // A plain `setup` would keep that choice.
        (None, None, _) if record.chose_none => Err("setup was told to use no scheduler. Keep \
             `agent-health serve` running, or run: agent-health setup --scheduler NAME"
            .into()),
        (None, None, Some(Rounds { last, .. })) => {
            Err(format!("the watchdog ran {}, but not on a schedule. {RUN_SETUP}", ago(last, now)))
        }
        (None, None, None) => Err(format!("nothing runs these checks by itself. {RUN_SETUP}")),
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::record::Started;

    fn at(minute: i64) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH + TimeDelta::minutes(minute)
    }

    fn find(dir: &Path, minute: i64) -> Watching {
        Watching::find((dir, dir), None, &["ntfy"], at(minute))
    }

    #[test]
    fn a_timer_counts_from_its_second_round_until_it_has_missed_two() {
        let dir = tempfile::tempdir().unwrap();
        let dir = dir.path();
        Watching::note_round(dir, at(0));
        assert!(!find(dir, 1).active);
        Watching::note_round(dir, at(60));
        // A round by hand does not make the hourly timer look late.
        Watching::note_round(dir, at(62));
        assert_eq!([119, 184, 185].map(|minute| find(dir, minute).active), [true, true, false]);
    }

    #[test]
    fn a_cron_that_never_runs_is_not_watching() {
        let started = Started { time: at(0), period: Duration::from_secs(300), inputs: "".into() };
        let record = Record {
            scheduler: Some(Scheduler::Cron),
            started: Some(started),
            ..Record::default()
        };
        let watcher = |is_cron_seen, minute| timer(&record, None, is_cron_seen, at(minute));
        assert!(watcher(|| true, 4).unwrap().contains("first round still to come"));
        assert!(
            watcher(|| true, 13).unwrap_err().starts_with("cron has started no round since 13m")
        );
        assert!(watcher(|| false, 4).unwrap_err().contains("no cron daemon is running"));
    }

    #[test]
    fn what_a_release_stored_opens_whole() {
        let dir = health_testkit::stored_sample("v1/state");
        health_testkit::assert_opens_whole("v1/state/watchdog.json", |_| {
            Rounds::file(&dir).load().unwrap()
        });
    }
}
