//! The reactions that each member of a team has had lately.

use std::{collections::HashMap, sync::Arc};

use chrono::{DateTime, Utc};

use super::Reaction;
use crate::PastReaction;

const KEPT_FOR_A_MEMBER: usize = 10;

#[derive(Debug, Default)]
pub(crate) struct History {
    by_member: HashMap<Arc<str>, Vec<PastReaction>>,
    /// When an action was last started or escalated. Retries do not count.
    pub(crate) last_news: Option<DateTime<Utc>>,
}

impl History {
    pub(crate) fn note(&mut self, reaction: &Reaction, time: DateTime<Utc>) {
        let Reaction { action, attempt, .. } = reaction;
        if *attempt == 1 || *action == super::Action::Escalate {
            self.last_news = Some(time);
        }
        for id in &reaction.member_ids {
            let kept = self.by_member.entry(Arc::clone(id)).or_default();
            if kept.len() == KEPT_FOR_A_MEMBER {
                kept.remove(0);
            }
            let (on, action) = (reaction.on().into(), action.name());
            kept.push(PastReaction { time, on, action, attempt: *attempt });
        }
    }

    pub(crate) fn of(&self, member: &str) -> Vec<PastReaction> {
        self.by_member.get(member).cloned().unwrap_or_default()
    }

    pub(crate) fn forget(&mut self, member: &str) {
        self.by_member.remove(member);
    }
}
