//! A bounded store of the most recently used items.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

pub(super) struct RecentItems<T> {
    capacity: usize,
    next_id: AtomicU64,
    /// The least recently used first.
    entries: Mutex<VecDeque<(u64, Arc<T>)>>,
}

impl<T> RecentItems<T> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, next_id: AtomicU64::new(1), entries: Mutex::default() }
    }

    /// Stores `item`, evicts the least recently used one if the store is full, and returns its ID.
    pub fn insert(&self, item: T) -> u64 {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        if entries.len() == self.capacity {
            entries.pop_front();
        }
        entries.push_back((id, Arc::new(item)));
        id
    }

    pub fn get(&self, id: u64) -> Option<Arc<T>> {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        let index = entries.iter().position(|entry| entry.0 == id)?;
        let (_, item) = entries.remove(index)?;
        entries.push_back((id, item.clone()));
        Some(item)
    }
}
