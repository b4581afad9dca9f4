//! Whole fleets on virtual time: the hosts' handovers, an observer's roster and the ledger.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    Outcome, Redactor, Report,
    alert::{Alert, Incidents, Policy, Round, Route, fleet::Forwarded},
};

use super::{
    handover::Handover,
    ledger::{Ledger, LedgerSettings},
    roster::Roster,
    testing::{Sender, context, result},
};
use crate::{FleetConfig, HostStatus, bus::Item, names, report::HostReport, wire};

pub(super) const HOUR: u64 = 3_600;

#[derive(Default)]
pub(super) struct Host {
    incidents: Incidents,
    pub(super) handover: Handover,
    /// How far its clock is from the server's.
    skew: TimeDelta,
    pub(super) interval: u64,
    report: Report,
    pub(super) is_dead: bool,
    pub(super) is_cut_off: bool,
    pub(super) is_stopped: bool,
    pub(super) mutes_all_silence: bool,
}

/// Host `h0` observes and leads. The report interval is 10 s.
pub(super) struct Sim {
    config: FleetConfig,
    second: u64,
    pub(super) hosts: Vec<Host>,
    bucket: BTreeMap<String, Item>,
    revision: u64,
    pub(super) roster: Roster,
    pub(super) ledger: Ledger,
    pub(super) room: usize,
    pub(super) has_leader: bool,
    pub(super) channel_works: bool,
    chat: Sender,
    /// Each message, and whether the leader sent it.
    pub(super) sent: Vec<(bool, Vec<Alert>)>,
}

impl Sim {
    pub(super) fn new(hosts: usize) -> Self {
        let config = FleetConfig::builder("127.0.0.1").host("h0").build().unwrap();
        let skew = |n: usize| TimeDelta::days((n as i64 % 7 - 3) * 400);
        let mut sim = Self {
            hosts: (0..hosts)
                .map(|n| Host { skew: skew(n), interval: 10, ..Host::default() })
                .collect(),
            roster: Roster::new(&config),
            second: 0,
            bucket: BTreeMap::new(),
            revision: 0,
            ledger: Ledger::default(),
            room: 1 << 20,
            has_leader: true,
            channel_works: true,
            chat: Sender::new("chat"),
            sent: Vec::new(),
            config,
        };
        sim.reconnect();
        sim.run(40);
        sim
    }

    pub(super) fn now(&self) -> Duration {
        Duration::from_secs(self.second)
    }

    pub(super) fn time(&self) -> DateTime<Utc> {
        DateTime::from_timestamp(1_800_000_000 + self.second as i64, 0).unwrap()
    }

    pub(super) fn reconnect(&mut self) {
        self.roster.begin(self.time(), self.now());
        let mut items: Vec<_> = self.bucket.values().collect();
        items.sort_by_key(|item| item.revision);
        let now = self.now();
        items.into_iter().for_each(|item| self.roster.take(item, &Redactor::new(), now));
    }

    /// A leader that has just started, and knows only what is in the bucket.
    pub(super) fn replace_leader(&mut self) {
        self.roster = Roster::new(&self.config);
        self.reconnect();
        self.ledger = Ledger::decode(&wire::encode(&self.ledger), &Redactor::new()).unwrap();
    }

    pub(super) fn set(&mut self, n: usize, outcome: Outcome) {
        let (time, now) = (self.time() + self.hosts[n].skew, self.now());
        let mut found = result("llm", outcome.confirmed());
        found.timestamp = time;
        let host = &mut self.hosts[n];
        host.report = Report::new(vec![found], time);
        let round = Round::whole("serve", host.report.clone());
        let alerts = host.incidents.observe(&Policy::default(), &round, time);
        let open = host.incidents.firing().cloned().collect();
        host.handover.take(Forwarded { alerts, open, ..Forwarded::default() }, now);
    }

    pub(super) fn fail(&mut self, n: usize) {
        self.set(n, Outcome::critical("The provider is down").fix("Wait"));
    }

    pub(super) fn recover(&mut self, n: usize) {
        self.set(n, Outcome::ok("It answers"));
    }

    pub(super) fn store(&mut self, n: usize, payload: Vec<u8>) {
        self.revision += 1;
        let subject = names::host_key(&format!("h{n}"));
        let item = Item { subject, revision: self.revision, stamp: self.time(), payload };
        self.roster.take(&item, &Redactor::new(), self.now());
        self.bucket.insert(item.subject.clone(), item);
    }

    pub(super) fn publish(&mut self, n: usize) {
        let host = &self.hosts[n];
        let mut report = HostReport {
            instance: n.to_string(),
            interval_ms: host.interval * 1_000,
            stopped: host.is_stopped,
            all_silence_muted_for: host.mutes_all_silence.then_some(HOUR),
            summary: Some(host.report.summary()),
            ..HostReport::default()
        };
        let serials = host.handover.describe(&mut report);
        self.store(n, report.fit(1 << 20));
        self.hosts[n].handover.published(&serials, self.revision);
    }

    pub(super) fn run(&mut self, seconds: u64) {
        let settings =
            LedgerSettings::new(self.config.timings, Duration::from_secs(HOUR), &context());
        for _ in 0..seconds {
            self.second += 1;
            let (now, time) = (self.now(), self.time());
            for n in 0..self.hosts.len() {
                let host = &mut self.hosts[n];
                if host.is_dead {
                    continue;
                }
                let overdue = host.handover.overdue(host.is_cut_off, self.config.timings, now);
                if !overdue.is_empty() {
                    host.handover.sent(&overdue);
                    self.sent.push((false, overdue.into_iter().map(|(_, alert)| alert).collect()));
                }
                if !host.is_cut_off {
                    host.handover.taken(self.ledger.taken);
                    if (self.second + n as u64).is_multiple_of(host.interval) {
                        self.publish(n);
                    }
                }
            }
            self.roster.caught_up(now);
            if self.has_leader && self.roster.is_receiving(now) {
                self.ledger.step(
                    &self.roster,
                    &settings,
                    &[("chat", &Route::default())],
                    self.room,
                    time,
                );
                self.deliver();
            }
        }
    }

    fn deliver(&mut self) {
        let (time, retry) = (self.time(), self.config.timings.0);
        let sent = self.chat.send(self.ledger.outboxes(), self.channel_works, retry, time);
        self.sent.extend(sent.map(|alerts| (true, alerts)));
    }

    /// What was sent since the last call, such as `leader Failing LLM on h1`.
    pub(super) fn news(&mut self) -> Vec<String> {
        let line = |(by_leader, alerts): (bool, Vec<Alert>)| {
            let who = if by_leader { "leader" } else { "host" };
            alerts.into_iter().map(move |alert| format!("{who} {:?} {}", alert.reason, alert.name))
        };
        self.sent.drain(..).flat_map(line).collect()
    }

    pub(super) fn status(&self, n: usize) -> HostStatus {
        let view = self.roster.view(true, None, self.now());
        view.hosts.iter().find(|host| host.host == format!("h{n}")).unwrap().status
    }
}
