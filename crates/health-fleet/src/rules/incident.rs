//! A fleet incident: one check that fails on any number of hosts. Decides when to alert on it.

use std::{collections::BTreeSet, time::Duration};

use chrono::{DateTime, Utc};
use health_core::alert::{Alert, Reason};
use serde::{Deserialize, Serialize};

use super::has_passed;
use crate::timings::Timings;

/// The most host names that an alert lists, and that are kept while waiting to alert.
const MAX_NAMES: usize = 50;
/// The limit on a fleet alert's message, which is one host's message plus a list of hosts.
pub(crate) const MAX_ALERT_CHARS: usize = 7_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Incident {
    since: DateTime<Utc>,
    /// The alert that represents all hosts: the most severe among those that joined most recently.
    sample: Alert,
    /// The host that it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sample_host: Option<String>,
    /// Whether the hosts have sent different messages, and so may have different causes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    messages_differ: bool,
    #[serde(rename = "news")]
    new_hosts: Option<NewHosts>,
    #[serde(rename = "told")]
    last_sent: Option<SentAlert>,
    /// The reason and message of the last host to recover, and whether the hosts sent it
    /// themselves.
    end: Option<(Reason, String, bool)>,
    /// When the last affected host stopped failing.
    empty_since: Option<DateTime<Utc>>,
}

/// The hosts that have joined since the last alert.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct NewHosts {
    first: DateTime<Utc>,
    last: DateTime<Utc>,
    hosts: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct SentAlert {
    alert: Alert,
    hosts: usize,
}

/// The hosts that have a failure now.
#[derive(Default)]
pub(crate) struct AffectedHosts<'a> {
    pub(crate) hosts: Vec<&'a str>,
    /// At least one of them is still reporting, and relies on the leader for reminders.
    pub(crate) is_current: bool,
}

/// What to do about an incident.
pub(crate) enum Action {
    Wait,
    Send(Alert),
    Close(Option<Alert>),
}

impl Incident {
    pub(crate) fn new(alert: &Alert, now: DateTime<Utc>) -> Self {
        let sample = alert.clone();
        Self {
            since: now,
            sample,
            sample_host: None,
            messages_differ: false,
            new_hosts: None,
            last_sent: None,
            end: None,
            empty_since: None,
        }
    }

    /// Adds a host whose check has started failing or got worse.
    pub(crate) fn join(&mut self, host: &str, alert: &Alert, now: DateTime<Utc>) {
        let unsent =
            self.new_hosts.as_ref().map(|_| self.sample.newly_failing.clone()).unwrap_or_default();
        let is_other_host = self.sample_host.as_ref().is_some_and(|it| it != host);
        self.messages_differ |= is_other_host && alert.message != self.sample.message;
        if self.new_hosts.is_none() || alert.severity > self.sample.severity || alert.flapping {
            (self.sample, self.sample_host) = (alert.clone(), Some(host.into()));
        }
        self.sample.add_newly_failing(&[&unsent[..], &alert.newly_failing].concat());
        let new_hosts = self.new_hosts.get_or_insert(NewHosts {
            first: now,
            last: now,
            hosts: BTreeSet::new(),
        });
        new_hosts.last = now;
        if new_hosts.hosts.len() < MAX_NAMES {
            new_hosts.hosts.insert(host.into());
        }
        self.end = None;
    }

    pub(crate) fn leave(&mut self, reason: Reason, message: &str, sent: bool) {
        // The leader can skip the recovery only if every host sent its own.
        let all_sent = sent && self.end.as_ref().is_none_or(|earlier| earlier.2);
        self.end = Some((reason, message.into(), all_sent));
    }

    pub(crate) fn firing(&self) -> Option<&Alert> {
        self.last_sent
            .as_ref()
            .map(|last_sent| &last_sent.alert)
            .filter(|alert| alert.reason != Reason::OneOff)
    }

    pub(crate) fn judge(
        &mut self,
        present: &AffectedHosts<'_>,
        timings: Timings,
        repeat: Duration,
        now: DateTime<Utc>,
    ) -> Action {
        let passed = |span, since| has_passed(span, since, now);
        let unsent_for =
            |span| self.last_sent.as_ref().is_none_or(|it| passed(span, it.alert.timestamp));
        let is_one_off = self.sample.reason == Reason::OneOff;
        self.empty_since = present.hosts.is_empty().then(|| self.empty_since.unwrap_or(now));
        let is_over = self.empty_since.is_some_and(|since| passed(timings.group_wait(), since));

        if let Some(new_hosts) = &self.new_hosts {
            let has_gathered = passed(timings.group_wait(), new_hosts.last)
                || passed(timings.max_group_wait(), new_hosts.first);
            // A host reports flapping and newly failing parts only once, so do not rate-limit them.
            let is_special = self.sample.flapping
                || !self.sample.newly_failing.is_empty()
                || self.last_sent.as_ref().is_some_and(|last_sent| last_sent.alert.flapping);
            let may_add =
                unsent_for(timings.group_interval()) || is_special || (is_over && !is_one_off);
            let reason = match &self.last_sent {
                _ if !has_gathered => return Action::Wait,
                Some(last_sent) if self.sample.severity > last_sent.alert.severity => {
                    Reason::Escalated
                }
                Some(_) if may_add => Reason::Recurred,
                Some(_) => return Action::Wait,
                None => Reason::Failing,
            };
            return Action::Send(self.make_alert(
                if is_one_off { Reason::OneOff } else { reason },
                present,
                now,
            ));
        }
        if is_one_off {
            return if unsent_for(timings.group_interval()) {
                Action::Close(None)
            } else {
                Action::Wait
            };
        }
        if is_over {
            return Action::Close(self.closing(now));
        }
        if present.is_current && unsent_for(repeat) {
            return Action::Send(self.make_alert(Reason::Reminder, present, now));
        }
        Action::Wait
    }

    fn make_alert(
        &mut self,
        reason: Reason,
        present: &AffectedHosts<'_>,
        now: DateTime<Utc>,
    ) -> Alert {
        let new = self.new_hosts.take().map(|new_hosts| new_hosts.hosts).unwrap_or_default();
        let others = present.hosts.iter().copied().filter(|host| !new.contains(*host));
        let is_over = |host: &&str| !present.hosts.is_empty() && !present.hosts.contains(host);
        let (over, mut hosts): (Vec<_>, Vec<_>) = new.iter().map(String::as_str).partition(is_over);
        hosts.extend(others);

        let mut alert = self.sample.clone();
        self.sample.newly_failing.clear();
        alert.remote = alert.check_id != crate::names::SILENT;
        (alert.reason, alert.since, alert.timestamp) = (reason, self.since, now);
        let before = self.last_sent.as_ref().map(|last_sent| last_sent.alert.severity);
        // A host that joins with a warning does not lower a critical incident.
        alert.severity = before.map_or(alert.severity, |before| before.max(alert.severity));
        alert.previous_severity = before.filter(|&before| before != alert.severity);
        if let [host] = hosts[..] {
            alert.name += &format!(" on {host}");
        } else {
            alert.name += &format!(" on {} hosts", hosts.len());
            let names = hosts[..hosts.len().min(MAX_NAMES)].join(", ");
            alert.message += &match hosts.len().saturating_sub(MAX_NAMES) {
                0 => format!(" (hosts: {names})"),
                more => format!(" (hosts: {names} and {more} more)"),
            };
            if let Some(host) = self.sample_host.as_ref().filter(|_| self.messages_differ) {
                alert.message +=
                    &format!(" (that message is {host}'s; `agent-health fleet` has the others)");
            }
        }
        if !over.is_empty() {
            alert.message += &format!(" (over by now on {})", over.join(", "));
        }
        self.last_sent = Some(SentAlert { alert: alert.clone(), hosts: hosts.len() });
        alert
    }

    fn closing(&mut self, now: DateTime<Utc>) -> Option<Alert> {
        let SentAlert { mut alert, hosts } = self.last_sent.take()?;
        let no_longer_checked = || (Reason::Gone, "No longer checked".into(), false);
        let (reason, message, sent) = self.end.take().unwrap_or_else(no_longer_checked);
        (alert.reason, alert.message, alert.timestamp) = (reason, message, now);
        (alert.previous_severity, alert.headline, alert.caused_by) = (None, None, None);
        (alert.cause, alert.flapping) = (None, false);
        alert.newly_failing.clear();
        alert.fix_hint.clear();
        (!sent || hosts > 1).then_some(alert)
    }

    /// The fields that hold text from other hosts, for sanitising.
    pub(crate) fn text_mut(&mut self) -> (Vec<&mut Alert>, Option<&mut String>) {
        if let Some(new_hosts) = &mut self.new_hosts {
            new_hosts.hosts.retain(|host| crate::names::is_host(host));
        }
        self.sample_host.take_if(|host| !crate::names::is_host(host));
        let last_sent = self.last_sent.as_mut().map(|last_sent| &mut last_sent.alert);
        (
            [&mut self.sample].into_iter().chain(last_sent).collect(),
            self.end.as_mut().map(|end| &mut end.1),
        )
    }
}
