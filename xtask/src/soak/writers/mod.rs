//! Jobs, mutes, traces and edits of clients' configs, under kills, a full disk and clock jumps.

mod configs;
mod receipts;

pub(super) mod clock;
pub(super) mod disk;
pub(super) mod kills;
