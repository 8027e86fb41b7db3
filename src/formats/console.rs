//! A runner's console output, which may be larger than memory.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use crate::repo::files;

/// Cargo puts a whole compiler message on one line.
const LONGEST_LINE: u64 = 4 << 20;
const LONGEST_TAIL: u64 = 1 << 20;

/// Each line without its ending. The rest of a line that is too long is dropped.
pub fn lines(path: &Path) -> impl Iterator<Item = String> + use<> {
    let mut reader = files::open(path).ok().map(BufReader::new);
    std::iter::from_fn(move || {
        let (reader, mut line) = (reader.as_mut()?, Vec::new());
        reader.take(LONGEST_LINE).read_until(b'\n', &mut line).ok().filter(|length| *length > 0)?;
        if line.pop_if(|last| *last == b'\n').is_none() {
            reader.skip_until(b'\n').ok()?;
        }
        line.pop_if(|last| *last == b'\r');
        Some(String::from_utf8_lossy(&line).into_owned())
    })
}

pub fn tail(path: &Path) -> String {
    let read = || -> io::Result<_> {
        let (mut file, mut bytes) = (files::open(path)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LONGEST_TAIL)))?;
        file.take(LONGEST_TAIL).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    read().unwrap_or_default()
}

pub fn keep_tail(text: &mut String) {
    text.drain(..text.ceil_char_boundary(text.len().saturating_sub(LONGEST_TAIL as usize)));
}
