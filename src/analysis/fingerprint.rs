//! Hashes that are stored, and so must be the same on every machine and under every compiler.

use std::hash::{Hash, Hasher};

use rustc_stable_hash::StableSipHasher128;

pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = StableSipHasher128::new();
    value.hash(&mut hasher);
    Hasher::finish(&hasher)
}

/// Adds to a fingerprint. The order of the additions counts.
pub fn mix(known: &mut u64, more: impl Hash) {
    *known = fingerprint((*known, more));
}
