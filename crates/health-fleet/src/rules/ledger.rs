//! The leader's record of incidents and queued alerts. It is stored in the bucket, so that the next
//! leader can continue from it.
//!
//! It does not list the hosts affected by each incident. That comes from their reports.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use chrono::{DateTime, Utc};
use health_core::{
    Category, CheckInfo, Context, Outcome, Redactor,
    alert::{
        Alert, Reason,
        fleet::{Outboxes, Routes},
    },
};
use serde::{Deserialize, Serialize};

use super::{
    incident::{Action, AffectedHosts, Incident, MAX_ALERT_CHARS},
    legacy::SharedQueue,
    roster::{Presence, Roster},
};
use crate::{
    names::{self, SILENT},
    timings::Timings,
    wire::{self, Unreadable},
};

const MAX_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// The notices of all reports up to this revision have been applied.
    pub(crate) taken: u64,
    incidents: BTreeMap<String, Incident>,
    /// The hosts already counted as silent. They are hashed to save space, since all may go at
    /// once.
    silent: BTreeSet<u64>,
    /// `None` until a leader of this release has written the ledger.
    #[serde(default)]
    outboxes: Option<Outboxes>,
    outbox: SharedQueue,
}

/// The settings that every step uses.
pub(crate) struct LedgerSettings {
    timings: Timings,
    repeat: Duration,
    silence: Alert,
}

impl LedgerSettings {
    pub(crate) fn new(timings: Timings, repeat: Duration, cx: &Context) -> Self {
        let outcome = Outcome::critical("Its reports have stopped").fix(
            "Check the host and its `agent-health serve`. \
             If it is gone for good, run: agent-health fleet retire HOST",
        );
        let about = CheckInfo::new(SILENT, "Silence", Category::FLEET);
        Self { timings, repeat, silence: failing(&outcome.into_result(&about, cx)) }
    }
}

fn failing(result: &health_core::CheckResult) -> Alert {
    let mut alert = Alert::one_off(result);
    alert.reason = Reason::Failing;
    alert
}

impl Ledger {
    pub(crate) fn decode(bytes: &[u8], redactor: &Redactor) -> Result<Self, Unreadable> {
        let mut ledger: Self = wire::decode(bytes, MAX_BYTES)?;
        let clean = |alert: &mut Alert| wire::clean_alert(alert, MAX_ALERT_CHARS, redactor);
        ledger.outbox.alerts_mut().for_each(clean);
        ledger.outboxes.iter_mut().for_each(|outboxes| outboxes.clean(clean));
        for (alerts, end) in ledger.incidents.values_mut().map(Incident::text_mut) {
            alerts.into_iter().for_each(clean);
            end.into_iter().for_each(|end| wire::clean(end, wire::MESSAGE_CHARS, redactor));
        }
        Ok(ledger)
    }

    pub(crate) fn outboxes(&mut self) -> &mut Outboxes {
        self.outboxes.get_or_insert_default()
    }

    /// Takes over from the previous leader, whose channels may have had other names.
    pub(crate) fn take_over(&mut self, routes: &Routes<'_>, now: DateTime<Utc>) {
        if self.outboxes.is_none() {
            let firing = self.firing();
            self.outboxes = Some(self.outbox.migrate(routes, &firing, now));
        }
        self.outboxes().take_over(routes, now);
    }

    /// Applies the hosts' reports and queues the alerts that are due. `room` is the size limit, in
    /// bytes, of the saved ledger.
    pub(crate) fn step(
        &mut self,
        roster: &Roster,
        settings: &LedgerSettings,
        routes: &Routes<'_>,
        room: usize,
        now: DateTime<Utc>,
    ) {
        let mut grown = self.clone();
        grown.take_notices(roster, now);
        // Accept new incidents only if they fit. Each is stored twice, plus once per outbox. A host
        // sends a notice itself if we ignore it, but one that we accept and cannot save would be
        // lost.
        if grown.incidents.len() == self.incidents.len()
            || (2 + routes.len()) * wire::encode(&grown).len() <= room
        {
            *self = grown;
        }
        let mut affected = self.take_open(roster, now);
        affected.insert(SILENT, self.take_silence(roster, settings, now));

        let (nobody, mut due) = (AffectedHosts::default(), Vec::new());
        self.incidents.retain(|key, incident| {
            let present = affected.get(key.as_str()).unwrap_or(&nobody);
            let (alert, stays) =
                match incident.judge(present, settings.timings, settings.repeat, now) {
                    Action::Wait => (None, true),
                    Action::Send(alert) => (Some(alert), true),
                    Action::Close(alert) => (alert, false),
                };
            due.extend(alert);
            stays
        });
        // Teams that fail together become due at slightly different times, so group them.
        for alert in due.iter_mut().filter(|alert| alert.category == Category::TEAM) {
            alert.group_wait = settings.timings.0;
        }
        let firing = self.firing();
        self.outboxes().route(routes, &due, &firing, now);
    }

    /// The last alert of each open incident.
    pub(crate) fn firing(&self) -> Vec<Alert> {
        self.incidents.values().filter_map(Incident::firing).cloned().collect()
    }

    fn take_notices(&mut self, roster: &Roster, now: DateTime<Utc>) {
        let fresh = self.taken + 1..=roster.complete;
        for (name, host, _) in roster.hosts() {
            for notice in &host.report.notices {
                let revision = notice.revision.unwrap_or(host.revision).min(host.revision);
                if !fresh.contains(&revision) {
                    continue;
                }
                self.taken = self.taken.max(revision);
                let alert = &notice.alert;
                match self.incidents.get_mut(&alert.key()) {
                    Some(incident) if alert.reason.is_closing() => {
                        incident.leave(alert.reason, &alert.message, notice.sent);
                    }
                    // The leader schedules its own reminders.
                    Some(_) if alert.reason == Reason::Reminder => {}
                    _ if alert.reason.is_closing() => {}
                    _ => self.join(name, alert, now),
                }
            }
        }
    }

    fn join(&mut self, host: &str, alert: &Alert, now: DateTime<Utc>) {
        // Check ids have no line break, so this keeps one-off events apart from check incidents.
        let mark = if alert.reason == Reason::OneOff { "\n" } else { "" };
        let incident = self.incidents.entry(format!("{}{mark}", alert.key()));
        incident.or_insert_with(|| Incident::new(alert, now)).join(host, alert, now);
    }

    /// Returns the hosts affected by each failure. A silent host keeps its incidents open, since
    /// they are not known to be over.
    fn take_open<'a>(
        &mut self,
        roster: &'a Roster,
        now: DateTime<Utc>,
    ) -> BTreeMap<&'a str, AffectedHosts<'a>> {
        let mut affected = BTreeMap::<_, AffectedHosts<'_>>::new();
        for (name, host, presence) in roster.hosts() {
            let report = &host.report;
            for id in &report.open {
                let is_current =
                    presence == Presence::Reporting && !report.no_reminders.contains(id);
                let present = affected.entry(id.as_str()).or_default();
                present.hosts.push(name);
                present.is_current |= is_current;
                // An open incident with no notice and no record means that the ledger was lost.
                let is_lost =
                    is_current && report.notices.is_empty() && !self.incidents.contains_key(id);
                if let Some(issue) = report.issues().iter().find(|it| is_lost && it.key() == *id) {
                    self.join(name, &failing(issue), now);
                }
            }
        }
        affected
    }

    fn take_silence<'a>(
        &mut self,
        roster: &'a Roster,
        settings: &LedgerSettings,
        now: DateTime<Utc>,
    ) -> AffectedHosts<'a> {
        let (before, mut present) = (std::mem::take(&mut self.silent), AffectedHosts::default());
        let all_muted =
            roster.hosts().any(|(_, host, _)| host.mutes(host.report.all_silence_muted_for, now));
        for (name, host, presence) in roster.hosts() {
            let is_muted = all_muted || host.mutes(host.report.silence_muted_for, now);
            let digest = names::digest(&[name]) >> 16;
            match (presence, before.contains(&digest)) {
                (Presence::Silent, false) if !is_muted => self.join(name, &settings.silence, now),
                (Presence::Silent | Presence::Overdue, true) => {}
                (Presence::Reporting, true) => {
                    if let Some(incident) = self.incidents.get_mut(SILENT) {
                        incident.leave(Reason::Recovered, "Reports arrive again", false);
                    }
                    continue;
                }
                _ => continue,
            }
            self.silent.insert(digest);
            present.hosts.push(name);
            present.is_current |= !is_muted;
        }
        present
    }
}
