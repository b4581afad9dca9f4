//! Whether this host has its name to itself. It writes its key by revision, so another writer
//! shows as a failed write. Of two daemons with one name, one then moves to a second name, so that
//! neither hides the other.

use std::time::Duration;

use crate::pace::Pace;

#[derive(Debug, Default)]
pub(crate) struct NameClaim {
    pub(crate) revision: u64,
    has_written: bool,
    clashes_until: Duration,
    /// It reports under its second name, until it is restarted.
    pub(crate) has_moved: bool,
    /// What an earlier life left under the second name has been removed.
    pub(crate) has_tidied: bool,
}

impl NameClaim {
    pub(crate) fn wrote(&mut self, revision: u64) {
        (self.revision, self.has_written) = (revision, true);
    }

    /// Takes what a read found after a failed write; `rival` is the pace of another daemon that
    /// wrote it. What is there before our first write is from an earlier life of this host, or will show again.
    pub(crate) fn found(&mut self, revision: u64, rival: Option<Pace>, now: Duration) {
        self.revision = revision;
        if let Some(pace) = rival.filter(|_| self.has_written) {
            self.clashes_until = now + pace.silence();
        }
    }

    /// From now on it writes the key of its second name, whose revision is not known yet.
    pub(crate) fn move_away(&mut self) {
        *self = Self { has_moved: true, has_tidied: true, ..Self::default() };
    }

    pub(crate) fn clashes(&self, now: Duration) -> bool {
        now < self.clashes_until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_is_no_clash_and_a_clash_ends_with_the_other_daemon() {
        let at = Duration::from_secs;
        let (mut claim, other) = (NameClaim::default(), Some(Pace(at(10))));
        claim.found(4, other, at(0));
        claim.wrote(5);
        assert!(!claim.clashes(at(0)));
        claim.found(6, other, at(10));
        assert!(claim.clashes(at(39)) && !claim.clashes(at(40)));
    }
}
