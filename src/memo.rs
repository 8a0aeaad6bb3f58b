//! Values that threads compute once and share.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

/// A cache that threads share.
pub struct Memo<K, V>(Mutex<FxHashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// Returns the value that is kept for `key`.
    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.lock().get(key).cloned()
    }

    /// Keeps `value` unless another thread was first, and returns the one that is kept.
    pub fn keep(&self, key: K, value: V) -> V {
        self.lock().entry(key).or_insert(value).clone()
    }

    /// Returns all that is kept, in no order.
    pub fn entries(&self) -> Vec<(K, V)>
    where
        K: Clone,
    {
        self.lock().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    fn lock(&self) -> MutexGuard<'_, FxHashMap<K, V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A cache for work that must not run twice: other threads wait for the first.
pub type OnceMemo<K, V> = Memo<K, Arc<OnceLock<V>>>;

impl<K: Eq + Hash, V: Clone> OnceMemo<K, V> {
    /// Returns the value for `key`, which the first caller computes. `compute` must not use rayon,
    /// which could hand its thread a task that waits for this key.
    pub fn once(&self, key: K, compute: impl FnOnce() -> V) -> V {
        self.keep(key, Arc::default()).get_or_init(compute).clone()
    }
}
