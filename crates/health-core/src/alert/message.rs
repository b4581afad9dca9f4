//! Formats several alerts as one message.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use chrono::{DateTime, Utc};

use super::{Alert, Reason};
use crate::{
    Redactor, Severity,
    support::{text, time},
};

const MAX_HEADLINES: usize = 3;
/// The length to which each alert is shortened when the full text does not fit.
const BRIEF_CHARS: usize = 160;

/// A sorted batch of alerts, which a channel sends as one message.
///
/// The text is plain: headlines, a line that counts the alerts, an empty line, and the alerts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    host: String,
    timestamp: DateTime<Utc>,
    alerts: Vec<Alert>,
    firing: Vec<Alert>,
    dropped: usize,
}

impl Message {
    /// The message from `host` at `now`. The worst comes first, each cause before its effects,
    /// and recoveries last.
    pub fn new(host: &str, alerts: Vec<Alert>, now: DateTime<Utc>) -> Self {
        let host = text::truncate(&text::one_line(host), 100).into_owned();
        Self { host, timestamp: now, alerts: in_order(alerts), firing: Vec::new(), dropped: 0 }
    }

    /// Attaches all open incidents, for a channel that needs [resends](super::Channel::resend).
    #[must_use]
    pub fn with_firing(self, firing: impl IntoIterator<Item = Alert>) -> Self {
        Self { firing: firing.into_iter().collect(), ..self }
    }

    pub(super) fn with_dropped(self, dropped: usize) -> Self {
        Self { dropped, ..self }
    }

    /// Hides the secrets that `redactor` has learnt while these alerts were stored.
    pub(super) fn hide_known(&mut self, redactor: &Redactor) {
        for alert in self.alerts.iter_mut().chain(&mut self.firing) {
            let optional = [&mut alert.cause, &mut alert.headline].into_iter().flatten();
            let texts = [&mut alert.message, &mut alert.fix_hint].into_iter().chain(optional);
            texts.for_each(|text| redactor.hide_known(text));
        }
    }

    /// The machine that it is about.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// When the message was created.
    pub fn timestamp(&self) -> DateTime<Utc> {
        self.timestamp
    }

    /// The new alerts. Empty when the message only resends what is [firing](Self::firing).
    pub fn alerts(&self) -> &[Alert] {
        &self.alerts
    }

    /// Every open incident, new or not.
    pub fn firing(&self) -> &[Alert] {
        &self.firing
    }

    /// The highest severity among the failures, or `None` if the message has no failure.
    pub fn severity(&self) -> Option<Severity> {
        self.failures().map(|alert| alert.severity).max()
    }

    /// The first line of the text.
    pub fn title(&self) -> String {
        self.head().swap_remove(0)
    }

    /// The whole text.
    pub fn text(&self) -> String {
        self.text_within(usize::MAX, |_| 1)
    }

    /// Returns the text, cut to at most `limit` units. `width` gives the size of a character, such
    /// as its bytes or its escaped length. The last alerts are shortened first, and then replaced
    /// with a count.
    pub fn text_within(&self, limit: usize, width: impl Fn(char) -> usize) -> String {
        let size = |text: &str| text.chars().map(&width).sum::<usize>();
        let more = |shown: usize| match self.alerts.len() - shown + self.dropped {
            0 => String::new(),
            n => format!("\n… and {n} more. Run: agent-health errors"),
        };
        let head = self.head().join("\n") + "\n";
        let (mut entries, briefs) = (self.entries(false), self.entries(true));
        let mut used = size(&head) + entries.iter().map(|entry| size(entry)).sum::<usize>();
        let fits = |used: usize, shown: usize| used + size(&more(shown)) <= limit;

        // The first alert matters most, and stays whole.
        for (index, brief) in briefs.into_iter().enumerate().skip(1).rev() {
            if fits(used, entries.len()) {
                break;
            }
            used = used - size(&entries[index]) + size(&brief);
            entries[index] = brief;
        }
        while entries.len() > 1 && !fits(used, entries.len()) {
            used -= entries.pop().map_or(0, |entry| size(&entry));
        }

        let (body, tail) = (head + &entries.concat(), more(entries.len()));
        if fits(used, entries.len()) {
            return body + &tail;
        }
        let tail = format!("…{tail}");
        let Some(room) = limit.checked_sub(size(&tail)) else { return String::new() };
        let mut taken = 0;
        let has_room = |&c: &char| {
            taken += width(c);
            taken <= room
        };
        body.chars().take_while(has_room).chain(tail.chars()).collect()
    }

    fn failures(&self) -> impl Iterator<Item = &Alert> {
        self.alerts.iter().filter(|alert| !alert.reason.is_closing() && !alert.is_test())
    }

    fn head(&self) -> Vec<String> {
        // A delayed message can contain both a failure and its recovery.
        let closing = self.alerts.iter().filter(|alert| alert.reason.is_closing());
        let over: HashSet<_> = closing.map(Alert::key).collect();
        let mut open: Vec<_> = self.failures().filter(|a| !over.contains(&a.key())).collect();
        open.sort_by_key(|alert| Reverse(alert.severity));
        let mut lines = Vec::new();
        for line in open.iter().filter_map(|alert| alert.headline.as_deref()).map(text::one_line) {
            if lines.len() < MAX_HEADLINES && !line.is_empty() && !lines.contains(&line) {
                lines.push(line);
            }
        }

        let counts =
            ["CRITICAL", "WARNING", "RECOVERED", "CLOSED", "TEST"].map(|label| {
                match self.alerts.iter().filter(|alert| alert.label() == label).count() {
                    0 => None,
                    n if label == "WARNING" => Some(text::count(n, "warning")),
                    _ if label == "TEST" => Some("test message".into()),
                    n => Some(format!("{n} {}", label.to_lowercase())),
                }
            });
        let counts: Vec<_> = counts.into_iter().flatten().collect();
        let counts = if counts.is_empty() { "no news".into() } else { counts.join(", ") };
        lines.push(format!("agent-health on {}: {counts}", self.host));
        lines
    }

    /// Formats each alert. Every entry starts with a line break.
    fn entries(&self, brief: bool) -> Vec<String> {
        let mut leader = None;
        let mut previous_was_effect = false;
        let mut entries = Vec::new();
        for alert in &self.alerts {
            let is_effect = alert.caused_by.is_some() && alert.caused_by.as_ref() == leader;
            let (opening, indent) = match (is_effect, previous_was_effect) {
                (false, _) => ("\n", "  "),
                (true, false) => ("\n  Probably caused by it:\n  - ", "    "),
                (true, true) => ("\n  - ", "    "),
            };
            let project = alert.project.as_ref().map(|folder| format!(" in {folder}"));
            let name = text::one_line(&(alert.name.clone() + &project.unwrap_or_default()));
            let message = text::one_line(&alert.message);
            let message = text::truncate(&message, if brief { BRIEF_CHARS } else { usize::MAX });
            let mut entry =
                format!("{opening}[{}] {name}{}: {message}", alert.label(), note(alert));
            if let Some(cause) = alert.caused_by.as_ref().filter(|_| !is_effect) {
                entry += &format!("\n{indent}Probably caused by: {}", text::one_line(cause));
            }
            let is_named =
                |part: &String| alert.reason == Reason::Failing && message.contains(part);
            if !alert.newly_failing.iter().all(is_named) {
                let parts = text::one_line(&alert.newly_failing.join(", "));
                entry += &format!("\n{indent}Newly failing: {parts}");
            }
            for line in advice(alert).into_iter().flatten().filter(|_| !brief) {
                entry += &format!("\n{indent}{}", text::one_line(&line));
            }
            entries.push(entry);
            if !is_effect {
                leader = Some(&alert.check_id);
            }
            previous_was_effect = is_effect;
        }
        entries
    }
}

/// The cause, fix and mute command, so that a reader can act on the message alone.
fn advice(alert: &Alert) -> [Option<String>; 3] {
    let is_open = !alert.reason.is_closing() && alert.reason != Reason::OneOff;
    let (since, id) = (time::minute(alert.since), text::shell_word(&alert.check_id));
    let place = if alert.remote { ", run on its host" } else { "" };
    [
        alert.cause.as_ref().map(|cause| format!("Cause: {cause}")),
        (!alert.fix_hint.is_empty()).then(|| format!("Fix: {}", alert.fix_hint)),
        is_open
            .then(|| format!("Since {since}. To mute it{place}: agent-health mute {id} --for 1d")),
    ]
}

fn note(alert: &Alert) -> String {
    let lasted = time::lasted(alert.since, alert.timestamp);
    match alert.reason {
        _ if alert.flapping => " (flapping)".into(),
        Reason::Recurred if !alert.newly_failing.is_empty() => String::new(),
        Reason::Reminder => format!(" (still failing after {lasted})"),
        Reason::Recovered => format!(" (after {lasted})"),
        Reason::Escalated => " (was a warning)".into(),
        Reason::Recurred => " (again)".into(),
        Reason::Failing | Reason::Gone | Reason::OneOff => String::new(),
    }
}

fn in_order(alerts: Vec<Alert>) -> Vec<Alert> {
    let open = || alerts.iter().zip(0..).filter(|(alert, _)| !alert.reason.is_closing());
    let roots = open().filter(|(alert, _)| alert.caused_by.is_none());
    let roots: HashMap<_, usize> = roots.map(|(alert, index)| (&alert.check_id, index)).collect();
    let cause = |alert: &Alert| alert.caused_by.as_ref().and_then(|id| roots.get(id)).copied();
    let causes: HashSet<_> = open().filter_map(|(alert, _)| cause(alert)).collect();

    let keys: Vec<_> = (alerts.iter().enumerate())
        .map(|(index, alert)| {
            let lead = cause(alert).unwrap_or(index);
            let group = (Reverse(alerts[lead].severity), !causes.contains(&lead), lead);
            (alert.reason.is_closing(), group, lead != index, Reverse(alert.severity))
        })
        .collect();
    let mut keyed: Vec<_> = keys.into_iter().zip(alerts).collect();
    keyed.sort_by_key(|(key, _)| *key);
    keyed.into_iter().map(|(_, alert)| alert).collect()
}
