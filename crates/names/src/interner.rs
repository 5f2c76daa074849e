//! A library repeats each kernel's name once for each architecture.

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

use hashbrown::HashTable;

use crate::name::{Name, hash_of};

/// Hands out one [`Name`] for each distinct symbol, to any thread.
#[derive(Debug, Default)]
pub struct Names([Mutex<HashTable<(u64, Name)>>; 32]);

impl Names {
    pub fn get(&self, symbol: &[u8]) -> Name {
        // The table indexes by the low bits and tags by the high ones.
        let hash = hash_of(symbol);
        let shard = &self.0[(hash >> 40) as usize % self.0.len()];
        let mut names = shard.lock().unwrap_or_else(PoisonError::into_inner);
        // A name that is not UTF-8 is kept in its lossy form, and known again by its hash alone.
        let is_same = |(other, name): &(u64, Name)| {
            *other == hash && (name.symbol_hash() != hash || name.symbol().as_bytes() == symbol)
        };
        let entry = names.entry(hash, is_same, |(hash, _)| *hash);
        // The strict check is several times faster than the lossy one on the usual valid name.
        let text =
            || str::from_utf8(symbol).map_or_else(|_| String::from_utf8_lossy(symbol), Cow::from);
        entry.or_insert_with(|| (hash, Name::new(&text()))).get().1.clone()
    }
}
