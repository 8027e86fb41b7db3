//! Reading files that others wrote. A path may lead to a pipe, a device or gigabytes, and none of them may hold tamiz.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

/// A larger file is never held in memory.
pub const LARGEST: u64 = 64 << 20;

/// Opens a regular file, or a link to one, and nothing else.
pub fn open(path: impl AsRef<Path>) -> io::Result<File> {
    open_with_size(path.as_ref()).map(|(file, _)| file)
}

fn open_with_size(path: &Path) -> io::Result<(File, u64)> {
    let size = |meta: Metadata| match meta.is_file() {
        true => Ok(meta.len()),
        false => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file")),
    };
    // Merely opening a pipe or a device has effects, so the check comes first, and again in case of a swap.
    size(path.metadata()?)?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    size(file.metadata()?).map(|size| (file, size))
}

/// The bytes of a regular file of up to `LARGEST` bytes.
pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    read_up_to(path, LARGEST)
}

pub fn read_up_to(path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {} MiB", limit >> 20));
    let (file, size) = open_with_size(path.as_ref())?;
    let size = Some(size).filter(|size| *size <= limit).ok_or_else(too_large)?;
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// The first bytes of a regular file: more than any kernel reads of a `#!` line.
pub fn read_start(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    const START: usize = 1024;
    let mut bytes = Vec::with_capacity(START);
    open(path)?.take(START as u64).read_to_end(&mut bytes).map(|_| bytes)
}

pub fn read_text(path: impl AsRef<Path>) -> io::Result<String> {
    read(path).map(decode_text)
}

/// Text as editors save it: UTF-8 with or without a byte order mark, or UTF-16 with one.
pub fn decode_text(bytes: Vec<u8>) -> String {
    encoding_rs::UTF_8.decode(&bytes).0.into_owned()
}

/// The hash of a regular file of any size.
pub fn hash(path: impl AsRef<Path>) -> io::Result<blake3::Hash> {
    Ok(blake3::Hasher::new().update_reader(open(path)?)?.finalize())
}

/// How a text is saved. Two texts can be compared as text only if they are saved alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    /// The encoding that a byte order mark names.
    Marked(&'static encoding_rs::Encoding),
    /// Decoding loses some of its bytes, or it holds a NUL, which compilers refuse even in a comment.
    Malformed,
}

impl Encoding {
    pub fn of(bytes: &[u8]) -> Self {
        let (text, _, is_lossy) = encoding_rs::UTF_8.decode(bytes);
        match (is_lossy || text.contains('\0'), encoding_rs::Encoding::for_bom(bytes)) {
            (true, _) => Self::Malformed,
            (_, Some((encoding, _))) => Self::Marked(encoding),
            _ => Self::Utf8,
        }
    }

    pub fn is_utf8(self) -> bool {
        self == Self::Utf8 || self == Self::Marked(encoding_rs::UTF_8)
    }
}

/// Whether the path may have been written, replaced or removed at or after `time`, even if that was undone.
///
/// This goes by the time of the last change of status, which no program can set back.
pub fn changed_since(path: &Path, time: SystemTime) -> bool {
    let moment = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let is_later = |meta: &Metadata| match meta.ctime_nsec() {
        // The file system may count in whole seconds, or like FAT in pairs of them.
        0 => meta.ctime() + 1 >= moment.as_secs() as i64,
        nanoseconds => (meta.ctime(), nanoseconds) >= (moment.as_secs() as i64, moment.subsec_nanos().into()),
    };
    match path.symlink_metadata() {
        Ok(link) if link.is_symlink() => {
            is_later(&link) || path.metadata().is_ok_and(|target| target.is_file() && is_later(&target))
        }
        Ok(meta) => is_later(&meta),
        // A file that came and went left its mark on the folder.
        Err(_) => path.parent().is_none_or(|folder| changed_since(folder, time)),
    }
}
