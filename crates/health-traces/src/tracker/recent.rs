//! A map that remembers its newest keys, in bounded memory.

use std::collections::HashMap;

/// It holds at least the last `capacity` keys, and at most twice as many.
#[derive(Debug)]
pub(super) struct Recent<V> {
    capacity: usize,
    newer: HashMap<u64, V>,
    older: HashMap<u64, V>,
}

impl<V: Copy> Recent<V> {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, newer: HashMap::new(), older: HashMap::new() }
    }

    pub(super) fn get(&self, key: u64) -> Option<V> {
        self.newer.get(&key).or_else(|| self.older.get(&key)).copied()
    }

    /// Returns whether the key is new.
    pub(super) fn insert(&mut self, key: u64, value: V) -> bool {
        let is_new = self.newer.insert(key, value).is_none() && !self.older.contains_key(&key);
        if self.newer.len() >= self.capacity {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        is_new
    }
}
