//! Reading files that others wrote. A path may lead to a pipe, a device or gigabytes, and none of them may hold tamiz.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// A larger file is never held in memory.
pub const LARGEST: u64 = 64 << 20;

/// Opens a regular file, or a link to one, and nothing else.
pub fn open(path: impl AsRef<Path>) -> io::Result<File> {
    let check = |meta: std::fs::Metadata| match meta.is_file() {
        true => Ok(()),
        false => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file")),
    };
    // Merely opening a pipe or a device has effects, so the check comes first, and again in case of a swap.
    check(path.as_ref().metadata()?)?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    check(file.metadata()?).map(|()| file)
}

/// The bytes of a regular file of up to `LARGEST` bytes.
pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    read_up_to(path, LARGEST)
}

pub fn read_up_to(path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {} MiB", limit >> 20));
    let file = open(path)?;
    let size = Some(file.metadata()?.len()).filter(|size| *size <= limit).ok_or_else(too_large)?;
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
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
