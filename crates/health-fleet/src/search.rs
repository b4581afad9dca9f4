//! The errors of all hosts, each once, in the order in which they reached the server.
//!
//! The server deduplicates only within two minutes, so readers also drop duplicates.

use std::{
    collections::{HashSet, VecDeque},
    fmt,
    time::Duration,
};

use health_store::{ErrorEntry, Grouper, Groups, Query};

use crate::{
    FleetError, Reader,
    bus::{Bus, Feed, Item, Start, Stream},
    shipment,
};

/// How many of the newest messages are read first.
const FIRST_WINDOW: u64 = 256;
/// How many entries are remembered in order to detect duplicates.
const MAX_REMEMBERED: usize = 2_000_000;
const POLL: Duration = Duration::from_secs(1);

/// What a search found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Found {
    /// The last to arrive comes first. Each has its host in the field `host`.
    pub entries: Vec<ErrorEntry>,
    /// How many of the messages read were damaged or of an unknown version.
    pub damaged: usize,
    /// A feed of the matching entries that arrive after the search.
    pub later: ErrorFeed,
}

/// The entries that match a query, as they arrive.
pub struct ErrorFeed {
    bus: Bus,
    is_wanted: Box<dyn Fn(&ErrorEntry) -> bool + Send + Sync>,
    seen: HashSet<u64>,
    damaged: usize,
    /// The sequence number of the last message processed.
    position: u64,
    feed: Option<Feed>,
}

impl Reader {
    /// Returns the newest entries that match the query.
    pub async fn errors(&self, query: &Query) -> Result<Found, FleetError> {
        let mut feed = ErrorFeed::new(&self.0, query)?;
        let stored = self.0.info(Stream::Errors).await?.state;
        let mut entries = Vec::new();
        for (start, end) in windows(stored.first_seq, stored.last_seq) {
            let (wanted, mut newest) = (query.most() - entries.len(), VecDeque::new());
            if wanted == 0 {
                break;
            }
            let keep = |entry| {
                newest.push_front(entry);
                newest.truncate(wanted);
            };
            feed.scan(start, end, keep).await?;
            entries.extend(newest);
        }
        feed.position = stored.last_seq;
        Ok(Found { entries, damaged: feed.damaged, later: feed })
    }

    /// Groups the matching entries of all hosts, so that repeats count as one. The query's limit
    /// applies to the number of groups.
    pub async fn error_groups(&self, query: &Query) -> Result<Groups, FleetError> {
        let (mut feed, mut grouper) = (ErrorFeed::new(&self.0, query)?, Grouper::new());
        let stored = self.0.info(Stream::Errors).await?.state;
        // Newest window first, because a full grouper ignores new groups.
        for (start, end) in windows(stored.first_seq, stored.last_seq) {
            feed.scan(start, end, |entry| grouper.add(entry)).await?;
        }
        let mut groups = grouper.finish(query.most());
        groups.damaged = feed.damaged;
        Ok(groups)
    }
}

/// Splits the stream into growing windows, newest first, since it can only be read forwards.
fn windows(first: u64, last: u64) -> impl Iterator<Item = (u64, u64)> {
    let ending = move |end: u64, size: u64| {
        (end >= first.max(1)).then(|| (end.saturating_sub(size) + 1, end))
    };
    std::iter::successors(ending(last, FIRST_WINDOW), move |&(start, end)| {
        ending(start - 1, (end - start + 1).saturating_mul(4))
    })
}

impl ErrorFeed {
    fn new(bus: &Bus, query: &Query) -> Result<Self, FleetError> {
        let matcher = query.matcher().map_err(|error| FleetError::Search(error.to_string()));
        let is_wanted = Box::new(matcher?);
        let seen = HashSet::new();
        Ok(Self { bus: bus.clone(), is_wanted, seen, damaged: 0, position: 0, feed: None })
    }

    /// Waits for the next entry. It can be called again after an error, and misses nothing.
    pub async fn next(&mut self) -> Result<ErrorEntry, FleetError> {
        let mut feed = match self.feed.take() {
            Some(feed) => feed,
            None => {
                // A recreated stream numbers its messages from one again.
                if self.bus.info(Stream::Errors).await?.state.last_seq < self.position {
                    self.position = 0;
                }
                self.bus.feed(Stream::Errors, "*", Start::At(self.position + 1)).await?
            }
        };
        loop {
            let Some(item) = feed.next(POLL).await? else { continue };
            self.position = item.revision;
            if let Some(entry) = self.decode_if_new(&item) {
                self.feed = Some(feed);
                return Ok(entry);
            }
        }
    }

    async fn scan(
        &mut self,
        start: u64,
        end: u64,
        mut keep: impl FnMut(ErrorEntry),
    ) -> Result<(), FleetError> {
        let mut feed = self.bus.feed(Stream::Errors, "*", Start::At(start)).await?;
        while let Some(item) = feed.next_stored().await?.filter(|item| item.revision <= end) {
            self.decode_if_new(&item).into_iter().for_each(&mut keep);
        }
        feed.close().await;
        Ok(())
    }

    fn decode_if_new(&mut self, item: &Item) -> Option<ErrorEntry> {
        let decoded = shipment::decode(&item.subject, &item.payload, &self.bus.redactor);
        self.damaged += usize::from(decoded.is_none());
        let (identity, entry) = decoded.filter(|(_, entry)| (self.is_wanted)(entry))?;
        if self.seen.len() >= MAX_REMEMBERED {
            self.seen.clear();
        }
        self.seen.insert(identity).then_some(entry)
    }
}

impl fmt::Debug for ErrorFeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ErrorFeed").field("position", &self.position).finish_non_exhaustive()
    }
}
