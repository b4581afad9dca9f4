//! Decides which reactions are due. An incident lasts from a failure to its recovery.

use std::{collections::BTreeMap, sync::Arc};

use super::{Action, Reaction, Rule, Trigger};
use crate::{
    Event, Liveness, MemberState,
    machine::{Permit, Time},
};

/// The open incidents of a team, by member. The key of a mass death is `None`.
#[derive(Debug, Default)]
pub(crate) struct Incidents(BTreeMap<Option<Arc<str>>, Incident>);

#[derive(Debug)]
struct Incident {
    trigger: Trigger,
    escalated: bool,
    /// One for each rule.
    efforts: Vec<Effort>,
    /// The names of the actions that were tried, each once.
    tried: Vec<String>,
    /// The trigger of the last of those actions.
    answered: Option<Trigger>,
}

#[derive(Clone, Debug, Default)]
struct Effort {
    began: Option<Time>,
    tries: u32,
    next_try: Time,
}

impl Incidents {
    /// Applies `events`, and returns the reactions that are due: for the members in the events, or
    /// for all members at a tick.
    pub(crate) fn step(
        &mut self,
        team: &Arc<str>,
        machine: &mut Liveness,
        rules: &[Rule],
        events: &[Event],
        is_check: bool,
    ) -> Vec<Reaction> {
        let mut subjects: Vec<_> =
            events.iter().filter_map(|event| self.observe(event, machine, rules)).collect();
        if !machine.may_judge() {
            return Vec::new();
        }
        if is_check {
            if self.0.contains_key(&None) && machine.mass_death_members().next().is_none() {
                self.0.remove(&None);
            }
            subjects = self.0.keys().cloned().collect();
        }

        let mut due = Vec::new();
        for member in subjects {
            let Some(incident) = self.0.get_mut(&member) else { continue };
            let ids: Vec<_> = match &member {
                Some(id) => vec![Arc::clone(id)],
                None => machine.mass_death_members().cloned().collect(),
            };
            let covered = |rule: &Rule| -> Vec<_> {
                ids.iter().filter(|id| rule.covers(team, id, machine)).cloned().collect()
            };
            let mut covered: Vec<_> = rules.iter().map(covered).collect();
            let applies = |index: usize| !covered[index].is_empty();
            let steps = incident.step(member.as_deref(), machine, rules, applies);
            for (index, action, attempt) in steps {
                due.push(Reaction {
                    team: Arc::clone(team),
                    member_ids: std::mem::take(&mut covered[index]),
                    trigger: incident.trigger,
                    reason: member.as_deref().and_then(|id| machine.reason(id)),
                    action,
                    attempt,
                });
            }
        }
        due
    }

    /// What was tried for a member's present failure, or with `None` for a mass death, and whether
    /// that was given up on.
    pub(crate) fn tried(&self, member: Option<&Arc<str>>) -> (&[String], bool) {
        self.0.get(&member.cloned()).map_or((&[], false), |it| (&it.tried, it.escalated))
    }

    /// The trigger that was last acted on in that same incident.
    pub(crate) fn answered(&self, member: Option<&Arc<str>>) -> Option<Trigger> {
        self.0.get(&member.cloned())?.answered
    }

    /// Opens, changes or closes an incident. Returns its key if it is open.
    fn observe(
        &mut self,
        event: &Event,
        machine: &Liveness,
        rules: &[Rule],
    ) -> Option<Option<Arc<str>>> {
        let (member, state) = match event {
            Event::Changed(change) => (&change.member_id, change.to),
            // A restored member can be down from the start.
            Event::Joined { member_id } => (member_id, machine.state(member_id)?),
            Event::Left { member_id } => (member_id, MemberState::Healthy),
            Event::MassDeath { .. } => {
                self.0.remove(&None);
                return self.open(None, Trigger::MassDeath, rules);
            }
            Event::GaveUp { .. }
            | Event::TracesChanged { .. }
            | Event::Reacted {}
            | Event::Paused { .. } => return None,
        };
        let key = Some(Arc::clone(member));
        match state {
            MemberState::Healthy => self.0.remove(&key).and(None),
            MemberState::Stale => None,
            MemberState::Unresponsive => self.open(key, Trigger::Unresponsive, rules),
            MemberState::Stuck => self.open(key, Trigger::Stuck, rules),
            MemberState::Dead => self.open(key, Trigger::Dead, rules),
        }
    }

    /// If no rule matches the new trigger, the incident keeps its rules, so that it still
    /// escalates.
    fn open(
        &mut self,
        key: Option<Arc<str>>,
        trigger: Trigger,
        rules: &[Rule],
    ) -> Option<Option<Arc<str>>> {
        rules.iter().find(|rule| rule.trigger == trigger)?;
        let efforts = vec![Effort::default(); rules.len()];
        let fresh =
            Incident { trigger, escalated: false, efforts, tried: Vec::new(), answered: None };
        self.0.entry(key.clone()).or_insert(fresh).trigger = trigger;
        Some(key)
    }
}

impl Incident {
    /// The actions that are due, each with the index of its rule and its attempt.
    fn step(
        &mut self,
        member: Option<&str>,
        machine: &mut Liveness,
        rules: &[Rule],
        applies: impl Fn(usize) -> bool,
    ) -> Vec<(usize, Action, u32)> {
        let now = machine.own_time();
        let mut due = Vec::new();
        for (index, (rule, effort)) in rules.iter().zip(&mut self.efforts).enumerate() {
            if rule.trigger != self.trigger || !applies(index) {
                continue;
            }
            let restarted = member.filter(|_| rule.action == Action::Restart);
            let permit = restarted.map_or(Permit::Granted, |id| machine.permit(id));
            if permit == Permit::Held {
                // Time spent waiting for a restart slot does not count towards escalation.
                effort.began = None;
                continue;
            }
            let out_of_time = now >= *effort.began.get_or_insert(now) + rule.escalate_after;
            if now < effort.next_try && !out_of_time {
                continue;
            }
            let out_of_tries = effort.tries >= rule.tries || permit == Permit::Spent;
            if out_of_time || out_of_tries || rule.action == Action::Escalate {
                if !std::mem::replace(&mut self.escalated, true) {
                    due.push((index, Action::Escalate, effort.tries));
                }
            } else if permit == Permit::Granted {
                if let Some(id) = restarted {
                    let _ = machine.count_restart(id);
                }
                effort.tries += 1;
                effort.next_try = now + rule.retry_after;
                due.push((index, rule.action.clone(), effort.tries));
                self.answered = Some(self.trigger);
                let name = rule.action.name();
                if !self.tried.contains(&name) {
                    self.tried.push(name);
                }
            }
        }
        due
    }
}
