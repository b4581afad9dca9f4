//! Tells WebSockets that something changed. They compare counters, so nothing queues up behind a
//! slow one.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Topic {
    /// The status or the issues.
    Summary,
    /// Any result, the history, the mutes and acknowledgements, or whether a round is under way.
    Checks,
    Teams,
    Errors,
    Fleet,
}

impl Topic {
    const ALL: [Self; 5] = [Self::Summary, Self::Checks, Self::Teams, Self::Errors, Self::Fleet];
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct News {
    counts: [u64; Topic::ALL.len()],
    pub(crate) stopped: bool,
}

impl News {
    pub(super) fn add(&mut self, topic: Topic) {
        self.counts[topic as usize] += 1;
    }

    pub(crate) fn since(&self, seen: &Self) -> Vec<Topic> {
        let is_new = |&topic: &Topic| self.counts[topic as usize] != seen.counts[topic as usize];
        Topic::ALL.into_iter().filter(is_new).collect()
    }
}
