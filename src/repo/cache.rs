//! The files in `.tamiz/cache`. They are disposable: one that is damaged, or from other code, is not read.

use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};

use super::{files, state};

const LARGEST: u64 = 4 << 30;

pub fn read(root: &Path, name: &str) -> Option<Vec<u8>> {
    let mut bytes = files::read_up_to(state::folder(root).join("cache").join(name), LARGEST).ok()?;
    let (body, hash) = bytes.split_last_chunk()?;
    let length = (seal(body) == *hash).then_some(body.len())?;
    bytes.truncate(length);
    Some(bytes)
}

/// A cache that cannot be written is only slower.
pub fn write(root: &Path, name: &str, value: &impl Serialize) {
    if let (Ok(folder), Ok(mut bytes)) = (state::create(root), postcard::to_stdvec(value)) {
        bytes.extend(*seal(&bytes).as_bytes());
        let _ = state::replace(&folder.join("cache").join(name), &bytes);
    }
}

/// Reads a sorted set or map in one piece. Serde would search it for the place of each item.
pub fn in_bulk<'de, D: Deserializer<'de>, C>(deserializer: D) -> Result<C, D::Error>
where
    C: IntoIterator<Item: Deserialize<'de>> + FromIterator<C::Item>,
{
    Vec::deserialize(deserializer).map(C::from_iter)
}

/// Stores a list of plain numbers as its bytes, so that reading it is one copy.
pub mod as_bytes {
    use bytemuck::Pod;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer, T: Pod>(items: &[T], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytemuck::cast_slice(items))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: Pod>(deserializer: D) -> Result<Vec<T>, D::Error> {
        <&[u8]>::deserialize(deserializer).map(bytemuck::pod_collect_to_vec)
    }
}

/// Covers the code's version too, so one check rejects both a damaged and an outdated cache.
fn seal(body: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(env!("TAMIZ_CACHE_VERSION").as_bytes()).update(body).finalize()
}

pub fn digest(bytes: &[u8]) -> u64 {
    shorten(blake3::hash(bytes))
}

pub fn shorten(hash: blake3::Hash) -> u64 {
    hash.as_bytes().first_chunk().map_or(0, |start| u64::from_le_bytes(*start))
}
