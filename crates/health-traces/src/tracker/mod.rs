//! Follows every member's traces from batch to batch. It reads no clock and does no I/O.

mod config;
mod failures;
mod log;
mod member;
mod recent;
mod tokens;
mod trace;

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use chrono::{DateTime, Utc};
use health_core::NewError;
use health_monitor::TraceSummary;

pub use self::config::TrackerConfig;
use self::{
    log::Log,
    member::Member,
    recent::Recent,
    tokens::Tokens,
    trace::{Ended, Trace},
};
use crate::{Batch, MemberName, Receipt, batch::Group, fingerprint::hash};

const MAX_MEMBERS: usize = 10_000;
const MAX_OPEN_TRACES: usize = 20_000;
/// So that one member cannot take all the room.
const MAX_OPEN_TRACES_OF_A_MEMBER: usize = 5_000;
const REMEMBERED_SPANS: usize = 100_000;
const REMEMBERED_TRACES: usize = 14_000;
/// A longer time between two calls is a pause of ours, in which no span could have arrived.
const LONGEST_GAP: Duration = Duration::from_secs(5);

/// Judges agents by their traces.
///
/// Pass it each batch, and call [`tick`](Self::tick) about once a second. After either, collect
/// what it has found with [`take_errors`](Self::take_errors) and
/// [`take_summaries`](Self::take_summaries).
#[derive(Debug)]
pub struct Tracker {
    config: TrackerConfig,
    /// The time without pauses and jumps of the clock. All deadlines are in it.
    elapsed: Duration,
    wall: Option<DateTime<Utc>>,
    members: HashMap<MemberName, Member>,
    open_traces: usize,
    /// The hashes of spans and of senders.
    seen: Recent<()>,
    ended: Recent<Ended>,
    /// The members whose summary may have changed.
    touched: HashSet<MemberName>,
    errors: Vec<NewError>,
}

impl Tracker {
    /// A tracker that knows no member.
    pub fn new(config: TrackerConfig) -> Self {
        Self {
            config,
            elapsed: Duration::ZERO,
            wall: None,
            members: HashMap::new(),
            open_traces: 0,
            seen: Recent::new(REMEMBERED_SPANS),
            ended: Recent::new(REMEMBERED_TRACES),
            touched: HashSet::new(),
            errors: Vec::new(),
        }
    }

    /// Changes its settings, and keeps the open traces.
    pub fn set_config(&mut self, config: TrackerConfig) {
        self.config = config;
    }

    /// Takes in one export. A span that has come before is passed over.
    pub fn ingest(&mut self, batch: Batch, now: DateTime<Utc>) -> Receipt {
        self.advance(now);
        let mut receipt = Receipt::default();
        receipt.reject(batch.unusable, || "a span's ids are not valid, or it is too large".into());
        for group in batch.groups {
            if self.members.len() < MAX_MEMBERS || self.members.contains_key(&group.member) {
                self.ingest_group(group, now, &mut receipt);
            } else {
                let reason =
                    || format!("the limit of {MAX_MEMBERS} members with traces is reached");
                receipt.reject(group.operations.len() as u64, reason);
            }
        }
        receipt
    }

    fn ingest_group(&mut self, group: Group, wall: DateTime<Utc>, receipt: &mut Receipt) {
        let Group { member: name, instance, operations } = group;
        let (now, sender) = (self.elapsed, hash(&name));
        let member = self.members.entry(name.clone()).or_default();
        let mut log = Log { member: &name, entries: &mut self.errors };
        if self.seen.insert(hash((sender, instance)), ()) {
            member.last_start = now;
        }

        let open_before = member.traces.len();
        // For each trace in the batch: whether it is new, and its number of spans.
        let mut in_batch: HashMap<u128, (bool, u64)> = HashMap::new();
        for operation in operations {
            let id = operation.trace;
            if !self.seen.insert(hash((sender, id, operation.id)), ()) {
                continue;
            }
            if operation.has_lost_tokens && !std::mem::replace(&mut member.has_lost_tokens, true) {
                log.lost_tokens();
            }
            let (is_new, spans) = in_batch.entry(id).or_default();
            let trace = member.traces.entry(id).or_insert_with(|| {
                *is_new = true;
                self.ended.get(hash((sender, id))).map(Trace::after).unwrap_or_default()
            });
            *spans += 1;
            let tokens = trace.add(operation, now, &self.config.health, &mut log);
            member.tokens.add(tokens, wall);
            (member.last_heard, member.last_seen, member.was_stuck) = (now, wall, None);
        }

        // Traces end only now, since a child can be listed after its root.
        let mut close = |member: &mut Member, id| {
            let trace = member.traces.remove(&id);
            trace.into_iter().for_each(|mut it| it.failures.log_due(id, Some(now), &mut log));
        };
        in_batch.retain(|&id, (is_new, _)| {
            let Some(ended) = member.traces.get(&id).and_then(Trace::ended) else { return *is_new };
            self.ended.insert(hash((sender, id)), ended);
            close(member, id);
            false
        });
        let of_others = self.open_traces - open_before;
        let room = MAX_OPEN_TRACES.saturating_sub(of_others).min(MAX_OPEN_TRACES_OF_A_MEMBER);
        for (id, (_, spans)) in in_batch.into_iter().take(member.traces.len().saturating_sub(room))
        {
            close(member, id);
            receipt.reject(spans, || {
                format!(
                    "too many traces are open: the limits are {MAX_OPEN_TRACES_OF_A_MEMBER} for a \
                     member and {MAX_OPEN_TRACES} in all"
                )
            });
        }
        member.traces.shrink_to(member.traces.len() * 2);
        self.open_traces = of_others + member.traces.len();
        self.touched.insert(name);
    }

    /// Lets time pass: traces become stuck, failures are logged, and quiet members are forgotten.
    pub fn tick(&mut self, now: DateTime<Utc>) {
        self.advance(now);
        self.members.retain(|name, member| {
            let mut log = Log { member: name, entries: &mut self.errors };
            member.expire(self.elapsed, &self.config, &mut log);
            self.elapsed - member.last_heard < self.config.health.forget_idle_after()
        });
        self.open_traces = self.members.values().map(|member| member.traces.len()).sum();
        self.touched.extend(self.members.keys().cloned());
    }

    /// Ends every open trace and logs its failure, for when the senders are known to have exited.
    pub fn end_all(&mut self) {
        for (name, member) in &mut self.members {
            let mut log = Log { member: name, entries: &mut self.errors };
            for (id, mut trace) in std::mem::take(&mut member.traces) {
                trace.failures.log_due(id, Some(self.elapsed), &mut log);
            }
        }
        self.open_traces = 0;
        self.touched.extend(self.members.keys().cloned());
    }

    /// Forgets a member with its traces and its tokens.
    pub fn forget(&mut self, member: &MemberName) {
        self.open_traces -= self.members.remove(member).map_or(0, |it| it.traces.len());
    }

    /// Goes on from an earlier tracker's summary. The member keeps its tokens and, until its next
    /// span, stays stuck if it was.
    pub fn resume(&mut self, member: MemberName, summary: &TraceSummary) {
        self.members.entry(member).or_insert_with(|| Member {
            tokens: Tokens::resume(summary.tokens, summary.last_seen),
            last_heard: self.elapsed,
            last_seen: summary.last_seen,
            was_stuck: summary.stuck,
            ..Member::default()
        });
    }

    /// Whether it knows no member, so that a tick has nothing to do.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// The entries for the error log since the last call. They are not yet redacted.
    pub fn take_errors(&mut self) -> Vec<NewError> {
        std::mem::take(&mut self.errors)
    }

    /// The summaries that have changed since the last call, for
    /// [`TeamManager::report_traces`](health_monitor::TeamManager::report_traces).
    pub fn take_summaries(&mut self) -> Vec<(MemberName, TraceSummary)> {
        let changed = |name: MemberName| {
            let member = self.members.get_mut(&name)?;
            let summary = member.summary(self.elapsed, self.wall?, &self.config);
            let before = member.reported.replace(summary.clone());
            (before != member.reported).then_some((name, summary))
        };
        std::mem::take(&mut self.touched).into_iter().filter_map(changed).collect()
    }

    fn advance(&mut self, now: DateTime<Utc>) {
        let gap = self.wall.replace(now).and_then(|last| (now - last).to_std().ok());
        self.elapsed += gap.unwrap_or_default().min(LONGEST_GAP);
    }
}
