//! One scope of a store: objects that are named by their hash, and a log that names the newest catalog.
//!
//! No file ever changes. The log is numbered from 0 in each week, so its end can be found without a listing, and two
//! writers cannot both create the next number.

use std::io::Read;
use std::sync::Arc;

use anyhow::{Result, bail};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::backend::Backend;
use super::entries::{Catalog, MOST_WEEKS, WEEK, now};

/// How many numbers of the log are tried at once.
const PROBES: u64 = 8;
const LONGEST_LOG: u64 = 1 << 20;
const LARGEST_OBJECT: u64 = 512 << 20;

/// Bytes that are not what their name promises.
#[derive(Debug)]
pub struct Damaged;

impl std::fmt::Display for Damaged {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an entry is damaged")
    }
}

impl std::error::Error for Damaged {}

/// Compressed JSON, and its name.
#[derive(Clone)]
pub struct Object {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Object {
    pub fn of(value: &impl Serialize) -> Result<Self> {
        let (json, mut bytes) = (serde_json::to_vec(value)?, Vec::new());
        GzEncoder::new(&json[..], Compression::fast()).read_to_end(&mut bytes)?;
        Ok(Self { name: blake3::hash(&bytes).to_string(), bytes })
    }

    pub fn value<T: DeserializeOwned>(&self) -> Result<T, Damaged> {
        let mut json = Vec::new();
        let is_whole = blake3::hash(&self.bytes).to_hex().as_str() == self.name
            && GzDecoder::new(&self.bytes[..]).take(LARGEST_OBJECT).read_to_end(&mut json).is_ok();
        is_whole.then(|| serde_json::from_slice(&json).ok()).flatten().ok_or(Damaged)
    }
}

/// A name from the store becomes part of a path, so it must be a hash and nothing else.
pub fn checked_name(name: &str) -> Result<&str, Damaged> {
    blake3::Hash::from_hex(name).map(|_| name).map_err(|_| Damaged)
}

#[derive(Clone)]
pub struct Scope {
    pub backend: Arc<Backend>,
    pub folder: String,
}

struct LastEntry {
    week: u64,
    number: u64,
    content: Vec<u8>,
}

impl Scope {
    /// `None` if it has expired.
    pub fn object(&self, name: &str) -> Result<Option<Object>> {
        let bytes = self.backend.read(&format!("{}/objects/{}", self.folder, checked_name(name)?))?;
        Ok(bytes.map(|bytes| Object { name: name.into(), bytes }))
    }

    pub fn add_object(&self, object: &Object) -> Result<()> {
        self.backend.create(&format!("{}/objects/{}", self.folder, object.name), &object.bytes).map(drop)
    }

    /// `None` if nothing has been written lately.
    pub fn catalog(&self) -> Result<Option<Catalog>> {
        self.last_entry(now() / WEEK)?.map(|last| self.catalog_of(&last)).transpose()
    }

    /// Goes on until no other writer comes first. A damaged catalog gives way to a new one.
    pub fn append(&self, news: &Catalog) -> Result<()> {
        loop {
            let week = now() / WEEK;
            let last = self.last_entry(week)?;
            let mut catalog = match last.as_ref().map(|last| self.catalog_of(last)).transpose() {
                Err(error) if error.is::<Damaged>() => Catalog::default(),
                read => read?.unwrap_or_default(),
            };
            catalog.add(news.clone());
            let object = Object::of(&(now(), catalog))?;
            self.add_object(&object)?;
            let number = last.filter(|last| last.week == week).map_or(0, |last| last.number + 1);
            if self.backend.create(&self.key(week, number), object.name.as_bytes())? {
                return Ok(());
            }
        }
    }

    /// A catalog is stored with its time, so that an equal one that is about to expire does not stand for it.
    fn catalog_of(&self, entry: &LastEntry) -> Result<Catalog> {
        let object = self.object(&String::from_utf8_lossy(&entry.content))?.ok_or(Damaged)?;
        Ok(object.value::<(u64, Catalog)>()?.1)
    }

    fn key(&self, week: u64, number: u64) -> String {
        format!("{}/log/{week}/{number}", self.folder)
    }

    /// Takes ever longer strides until one passes the end, and then ever shorter ones.
    fn last_entry(&self, this_week: u64) -> Result<Option<LastEntry>> {
        let weeks = Vec::from_iter((this_week.saturating_sub(MOST_WEEKS)..=this_week).rev());
        let firsts = self.backend.read_all(&Vec::from_iter(weeks.iter().map(|week| self.key(*week, 0))))?;
        let first = |(week, content): (u64, Option<_>)| Some(LastEntry { week, number: 0, content: content? });
        let Some(mut last) = weeks.into_iter().zip(firsts).find_map(first) else { return Ok(None) };
        let (mut stride, mut has_passed_end) = (1, false);
        while stride > 0 {
            let keys = Vec::from_iter((1..=PROBES).map(|step| self.key(last.week, last.number + step * stride)));
            let mut found = Vec::from_iter(self.backend.read_all(&keys)?.into_iter().map_while(|content| content));
            has_passed_end |= (found.len() as u64) < PROBES;
            last.number += found.len() as u64 * stride;
            last.content = found.pop().unwrap_or(last.content);
            stride = if has_passed_end { stride / PROBES } else { stride * PROBES };
            if last.number > LONGEST_LOG {
                bail!("it has an answer for every name; it must answer 404 for a file that is not there");
            }
        }
        Ok(Some(last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_log_of_any_length_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let scope = Scope { backend: Arc::new(Backend::Folder(folder.path().into())), folder: "scope".into() };
        for number in 0..150 {
            scope.backend.create(&scope.key(10, number), number.to_string().as_bytes()).unwrap();
            let last = scope.last_entry(12).unwrap().unwrap();
            assert_eq!((last.week, last.number, last.content), (10, number, number.to_string().into_bytes()));
        }
        assert!(scope.last_entry(11 + MOST_WEEKS).unwrap().is_none());
    }
}
