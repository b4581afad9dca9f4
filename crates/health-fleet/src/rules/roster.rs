//! The hosts that an observer knows, and which of them are silent.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::Redactor;
use health_monitor::{Activity, Beat, HealthConfig, Liveness, MemberState};

use crate::{
    FleetConfig, FleetView, HostStatus, HostView,
    bus::Item,
    names,
    report::HostReport,
    timings::{LONGEST_INTERVAL, REPORT_RETENTION, Timings},
    wire::Unreadable,
};

const MAX_HOSTS: usize = 20_000;

#[derive(Debug)]
pub(crate) struct Host {
    pub(crate) report: HostReport,
    pub(crate) revision: u64,
    stamp: DateTime<Utc>,
    /// The report was already overdue when we first read it. The host is shown as silent but not
    /// alerted on, since the server may have been down.
    overdue: bool,
    /// The number of the feed that last delivered the report.
    feed: u64,
}

impl Host {
    /// Whether a mute that had `seconds` left at the host's last report is still active.
    pub(crate) fn mutes(&self, seconds: Option<u64>, now: DateTime<Utc>) -> bool {
        let age = (now - self.stamp).num_seconds().unsigned_abs();
        seconds.is_some_and(|seconds| age < seconds)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Reporting,
    Overdue,
    Silent,
    Stopped,
}

#[derive(Debug)]
pub(crate) struct Roster {
    fleet: String,
    me: String,
    timings: Timings,
    hosts: BTreeMap<String, Host>,
    liveness: Liveness,
    feed: u64,
    /// The server's time and our monotonic time at one moment, for converting between them.
    anchor: (DateTime<Utc>, Duration),
    latest: u64,
    /// All reports up to this revision have been read, apart from those since overwritten.
    pub(crate) complete: u64,
    /// When we last read back our own report, which proves that both writing and reading work.
    echo: Option<Duration>,
    judged: Duration,
    passed_over: u64,
}

impl Roster {
    pub(crate) fn new(config: &FleetConfig) -> Self {
        let timings = config.timings;
        let rules = HealthConfig::builder()
            .heartbeat_interval(timings.0)
            .check_interval(timings.tick())
            .stale_threshold(timings.silence_timeout())
            .unresponsive_threshold(REPORT_RETENTION * 2)
            .stuck_threshold(REPORT_RETENTION)
            .max_busy(Timings(LONGEST_INTERVAL).silence_timeout())
            .build();
        // The interval was validated, so the rules are valid.
        let mut liveness = Liveness::new(rules.unwrap_or_default());
        liveness.pause(Duration::ZERO);
        Self {
            fleet: config.name.clone(),
            me: config.host.clone(),
            timings,
            hosts: BTreeMap::new(),
            liveness,
            feed: 0,
            anchor: Default::default(),
            latest: 0,
            complete: 0,
            echo: None,
            judged: Duration::ZERO,
            passed_over: 0,
        }
    }

    /// This host reports under another name from now on.
    pub(crate) fn rename_me(&mut self, name: &str) {
        self.me = name.into();
    }

    /// Starts a new feed, which will deliver every report again.
    pub(crate) fn begin(&mut self, server_time: DateTime<Utc>, now: Duration) {
        self.feed += 1;
        (self.anchor, self.latest, self.complete) = ((server_time, now), 0, 0);
    }

    pub(crate) fn take(&mut self, item: &Item, redactor: &Redactor, now: Duration) {
        self.latest = item.revision;
        let Some(name) = names::host_of(&item.subject) else {
            self.passed_over += 1;
            return;
        };
        if item.payload.is_empty() {
            self.hosts.remove(&name);
            self.liveness.unregister(&name);
            return;
        }
        let has_room = self.hosts.len() < MAX_HOSTS;
        let mut known = self.hosts.get_mut(&name);
        if let Some(host) = &mut known {
            host.feed = self.feed;
            if (host.revision, host.stamp) == (item.revision, item.stamp) {
                return;
            }
        }
        let decoded = HostReport::decode(&item.payload, redactor);
        let is_new = known.is_none();
        self.passed_over += u64::from(decoded.is_err() || (is_new && !has_room));
        let report = match decoded {
            _ if is_new && !has_room => return,
            Ok(report) => report,
            Err(Unreadable::Damaged) => return,
            // A host that was upgraded is alive, and its incidents are not known to be over.
            Err(Unreadable::UnknownVersion) => HostReport {
                interval_ms: known
                    .as_ref()
                    .map_or(self.timings.millis(), |it| it.report.interval_ms),
                open: known.map(|host| host.report.open.clone()).unwrap_or_default(),
                ..HostReport::default()
            },
        };

        let silence = report.timings().silence_timeout();
        let beat = Beat::new().activity(Activity::Idle);
        let beat = beat.busy_for(silence.saturating_sub(self.timings.silence_timeout()));
        let _ = self.liveness.beat(&name, beat, now);
        if name == self.me {
            self.echo = Some(now);
        }
        let overdue = is_new && self.age(item.stamp, now) >= silence;
        let (revision, stamp, feed) = (item.revision, item.stamp, self.feed);
        self.hosts.insert(name, Host { report, revision, stamp, overdue, feed });
    }

    /// Updates which hosts are silent. Call it when the feed has no pending reports.
    pub(crate) fn caught_up(&mut self, now: Duration) {
        (self.complete, self.judged) = (self.latest, now);
        let (feed, time) = (self.feed, self.server_time(now));
        let is_gone = |_: &String, host: &mut Host| {
            host.feed != feed
                || (time - host.stamp).to_std().is_ok_and(|age| age > REPORT_RETENTION)
        };
        for (name, _) in self.hosts.extract_if(.., is_gone) {
            self.liveness.unregister(&name);
        }
        // If our own report is late, pause before a healthy host could miss three intervals.
        if self.echo.is_some_and(|echo| now <= echo + self.timings.0 * 3 / 2) {
            self.liveness.resume(now);
            self.liveness.tick(now);
        } else {
            self.liveness.pause(now);
        }
        self.liveness.take_events();
    }

    /// The feed broke, so stop the clock that marks hosts as silent.
    pub(crate) fn lost(&mut self, now: Duration) {
        self.liveness.pause(now);
    }

    pub(crate) fn is_receiving(&self, now: Duration) -> bool {
        !self.liveness.is_paused() && now < self.judged + self.timings.group_wait()
    }

    pub(crate) fn server_time(&self, now: Duration) -> DateTime<Utc> {
        let (time, then) = self.anchor;
        let elapsed = TimeDelta::from_std(now.saturating_sub(then)).unwrap_or_default();
        time.checked_add_signed(elapsed).unwrap_or(time)
    }

    fn age(&self, stamp: DateTime<Utc>, now: Duration) -> Duration {
        (self.server_time(now) - stamp).to_std().unwrap_or_default()
    }

    pub(crate) fn hosts(&self) -> impl Iterator<Item = (&str, &Host, Presence)> {
        self.hosts.iter().map(|(name, host)| {
            let presence = match self.liveness.state(name) {
                _ if host.report.stopped => Presence::Stopped,
                Some(state) if state != MemberState::Healthy => Presence::Silent,
                _ if host.overdue => Presence::Overdue,
                _ => Presence::Reporting,
            };
            (name.as_str(), host, presence)
        })
    }

    pub(crate) fn view(&self, connected: bool, leader: Option<String>, now: Duration) -> FleetView {
        let show = |(name, host, presence): (&str, &Host, _)| {
            let report = &host.report;
            let checked = report.summary.as_ref().filter(|summary| summary.last_check.is_some());
            HostView {
                host: name.into(),
                status: match presence {
                    Presence::Stopped => HostStatus::Stopped,
                    Presence::Silent | Presence::Overdue => HostStatus::Silent,
                    Presence::Reporting => {
                        checked.map_or(HostStatus::Unknown, |it| it.status.into())
                    }
                },
                check_count: checked.map_or(0, |summary| summary.check_count),
                issue_count: report.issue_count,
                issues: report.issues().to_vec(),
                seconds_since_report: self.age(host.stamp, now).as_secs(),
                name_clash: report.name_clash && presence == Presence::Reporting,
                release: report.release.clone(),
            }
        };
        let hosts: Vec<_> = self.hosts().map(show).collect();
        FleetView {
            fleet: self.fleet.clone(),
            status: FleetView::verdict(&hosts, connected),
            connected,
            leader,
            passed_over: self.passed_over,
            hosts,
        }
    }
}
