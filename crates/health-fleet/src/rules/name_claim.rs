//! Detects two daemons that use the same host name. Reports are written with compare-and-swap, so a
//! second writer makes a write fail. One of the two then switches to a fallback name.

use std::time::Duration;

use crate::timings::Timings;

#[derive(Debug, Default)]
pub(crate) struct NameClaim {
    pub(crate) revision: u64,
    has_written: bool,
    clashes_until: Duration,
    /// This daemon reports under its fallback name until it is restarted.
    pub(crate) uses_fallback: bool,
    /// Any report that an earlier run left under the fallback name has been deleted.
    pub(crate) has_deleted_fallback: bool,
}

impl NameClaim {
    pub(crate) fn wrote(&mut self, revision: u64) {
        (self.revision, self.has_written) = (revision, true);
    }

    /// Records what a read found after a failed write. `rival` is the report interval of the other
    /// daemon that wrote it. A report from before our first write is ignored: it is either from our
    /// own earlier run, or the clash will happen again.
    pub(crate) fn found(&mut self, revision: u64, rival: Option<Timings>, now: Duration) {
        self.revision = revision;
        if let Some(timings) = rival.filter(|_| self.has_written) {
            self.clashes_until = now + timings.silence_timeout();
        }
    }

    /// Switches to the fallback name, whose key's revision is not known yet.
    pub(crate) fn switch_to_fallback(&mut self) {
        *self = Self { uses_fallback: true, has_deleted_fallback: true, ..Self::default() };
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
        let (mut claim, other) = (NameClaim::default(), Some(Timings(at(10))));
        claim.found(4, other, at(0));
        claim.wrote(5);
        assert!(!claim.clashes(at(0)));
        claim.found(6, other, at(10));
        assert!(claim.clashes(at(39)) && !claim.clashes(at(40)));
    }
}
