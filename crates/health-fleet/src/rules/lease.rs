//! The leader's lease. A host is the leader only after its own write succeeds, and only for a fixed
//! time from when it sent that write. Reading the key only shows when a write is worth trying.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::timings::Timings;

/// The value of the lease's key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Claim {
    /// `None` once the lease has been released.
    pub(crate) host: Option<String>,
    pub(crate) instance: String,
    pub(crate) interval_ms: u64,
    /// The ledger has saved the notices of all reports up to this revision.
    pub(crate) taken: u64,
}

#[derive(Debug)]
pub(crate) struct Lease {
    timings: Timings,
    /// The revision last read, and when the lease expires if that revision is not replaced.
    read: Option<(u64, Duration)>,
    /// Our last write that succeeded, and when it was sent.
    held: Option<(u64, Duration)>,
    term: u64,
    abstains_until: Duration,
}

impl Lease {
    pub(crate) fn new(timings: Timings) -> Self {
        Self { timings, read: None, held: None, term: 0, abstains_until: Duration::ZERO }
    }

    /// Records a read of the key. `holder` is the report interval of another host that holds it.
    pub(crate) fn saw(&mut self, revision: u64, holder: Option<Timings>, now: Duration) {
        if self.read.is_none_or(|(known, _)| known != revision) {
            self.read =
                Some((revision, now + holder.map_or(Duration::ZERO, Timings::silence_timeout)));
        }
    }

    /// Returns the revision to compare-and-swap against, if it is time to acquire or renew the
    /// lease. `has_update` renews it early.
    pub(crate) fn bid(&self, has_update: bool, now: Duration) -> Option<u64> {
        match (self.held, self.read) {
            _ if now < self.abstains_until => None,
            (Some((revision, sent)), _) => {
                (has_update || now >= sent + self.timings.0).then_some(revision)
            }
            (None, Some((revision, expires))) => (now >= expires).then_some(revision),
            (None, None) => None,
        }
    }

    pub(crate) fn won(&mut self, revision: u64, sent: Duration) {
        self.term += u64::from(self.held.is_none());
        (self.held, self.read) = (Some((revision, sent)), None);
    }

    pub(crate) fn lost(&mut self) {
        (self.held, self.read) = (None, None);
    }

    /// Ends this host's term and sits out the next election. Returns the revision to overwrite.
    pub(crate) fn resign(&mut self, now: Duration) -> Option<u64> {
        self.abstains_until = now + self.timings.group_wait();
        self.held.take().map(|(revision, _)| revision)
    }

    /// Whether the last known write is ours, even if it has expired.
    pub(crate) fn is_ours(&self) -> bool {
        self.held.is_some()
    }

    /// This host's term number, while it is the leader. The term ends early to allow for clock
    /// drift.
    pub(crate) fn term(&self, now: Duration) -> Option<u64> {
        self.held
            .filter(|(_, sent)| now < *sent + self.timings.silence_timeout() * 9 / 10)
            .map(|_| self.term)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PACE: Timings = Timings(Duration::from_secs(10));

    proptest! {
        #![proptest_config(health_testkit::seeded(200))]

        /// Hosts act in any order, with any delays, and answers to writes get lost.
        #[test]
        fn two_never_lead_at_once(
            steps in prop::collection::vec((0..3usize, 0..12u64, any::<bool>()), 1..200),
        ) {
            let mut hosts = [0, 1_000, 77_777].map(|skew| (Lease::new(PACE), skew));
            let (mut revision, mut time, mut has_led) = (0, 0, false);
            for (who, delay, answered) in steps {
                time += delay;
                let (lease, skew) = &mut hosts[who];
                let now = Duration::from_secs(time + *skew);
                if !lease.is_ours() {
                    lease.saw(revision, (revision > 0).then_some(PACE), now);
                }
                match lease.bid(false, now) {
                    Some(expected) if expected == revision => {
                        revision += 1;
                        has_led = true;
                        if answered {
                            lease.won(revision, now);
                        }
                    }
                    Some(_) => lease.lost(),
                    None => {}
                }
                let leads = |(lease, skew): &(Lease, u64)| lease.term(Duration::from_secs(time + skew));
                prop_assert!(hosts.iter().filter_map(leads).count() <= 1);
            }
            prop_assert!(has_led);
        }
    }

    #[test]
    fn a_lease_is_void_after_three_of_its_holders_intervals() {
        let (mut lease, at) = (Lease::new(PACE), Duration::from_secs);
        lease.saw(7, Some(Timings(at(60))), at(0));
        lease.saw(7, Some(Timings(at(60))), at(179));
        assert_eq!((lease.bid(false, at(179)), lease.bid(false, at(180))), (None, Some(7)));
        assert_eq!(lease.term(at(180)), None);
    }
}
