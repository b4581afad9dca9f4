//! Finds loops in a member's steps. A step is the hash of an action and its result.

use crate::HealthConfig;

const REMEMBERED: usize = 8;

/// Tells whether a series of steps has become a loop, by `loop_repeats` and `loop_alternations`.
#[derive(Clone, Debug, Default)]
pub struct LoopDetector {
    /// Newest first.
    recent: [u32; REMEMBERED],
    known: u8,
    /// How many of the latest steps are equal, as in `A A A`.
    same: u32,
    /// How many of the latest steps alternate, as in `A B A B`.
    alternating: u32,
}

impl LoopDetector {
    /// Adds a step, as a hash of its action and result. Returns whether it differs from all recent
    /// ones.
    pub fn push(&mut self, step: u32) -> bool {
        let recent = &self.recent[..self.known.into()];
        (self.same, self.alternating) = match *recent {
            [last, ..] if last == step => (self.same.saturating_add(1), 1),
            [_, before, ..] if before == step => (1, self.alternating.saturating_add(1)),
            [_, ..] => (1, 2),
            [] => (1, 1),
        };
        let is_new = !recent.contains(&step);
        self.recent.rotate_right(1);
        self.recent[0] = step;
        self.known = (self.known + 1).min(REMEMBERED as u8);
        is_new
    }

    /// Whether the last step repeats or alternates, even too briefly to be a loop.
    pub(super) fn repeats(&self) -> bool {
        self.same > 1 || self.alternating > 2
    }

    /// Whether the steps so far end in a loop.
    pub fn is_loop(&self, config: &HealthConfig) -> bool {
        let reached = |count, limit| limit != 0 && count >= limit;
        reached(self.same, config.loop_repeats)
            || reached(self.alternating / 2, config.loop_alternations)
    }
}
