//! A folder, a bucket or a web server. All that is asked of one is to read a file, and to create one that is new.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

use super::http::{self, LARGEST_FILE};
use super::s3::Bucket;
use crate::repo::{env, files};

const MOST_AT_ONCE: usize = 32;

pub enum Backend {
    Folder(PathBuf),
    Bucket(Bucket),
    Web { agent: ureq::Agent, url: String },
}

impl Backend {
    /// Nothing is reached yet. An error leaves the address out, since it may hold a password.
    pub fn at(url: &str, root: &Path, timeout: Duration) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        Ok(match scheme.to_lowercase().as_str() {
            "file" if !rest.is_empty() => Self::Folder(root.join(&*percent_decode_str(rest).decode_utf8_lossy())),
            "s3" if !rest.is_empty() => Self::Bucket(Bucket::at(rest, http::agent(timeout))),
            "http" | "https" if url.parse::<ureq::http::Uri>().is_ok() => {
                Self::Web { agent: http::agent(timeout), url: url.trim_end_matches('/').into() }
            }
            _ => bail!(
                "the address of the shared store is not valid; write it like s3://bucket/tamiz, https://host/tamiz or file:///folder"
            ),
        })
    }

    /// Makes a folder that is missing. For a reader that is an error, since it may be a disk that is not mounted.
    pub fn prepare_to_write(&self) -> Result<()> {
        let Self::Folder(folder) = self else { return Ok(()) };
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
    }

    pub fn read(&self, key: &str) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Folder(folder) => match files::read_up_to(folder.join(key), LARGEST_FILE) {
                Err(error) if error.kind() == ErrorKind::NotFound && folder.is_dir() => Ok(None),
                read => read.map(Some).with_context(|| format!("cannot read in {}", folder.display())),
            },
            Self::Bucket(bucket) => bucket.read(key),
            Self::Web { agent, url } => {
                let response = http::send(agent, request("GET", url, key).body(Vec::new())?)?;
                ensure!(matches!(response.status().as_u16(), 200 | 404), "it answered {}", response.status());
                Ok(response.status().is_success().then(|| response.into_body()))
            }
        }
    }

    pub fn read_all(&self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        side_by_side(keys, |key| self.read(key))
    }

    /// Returns whether the file is new. One that is there already is left as it is.
    pub fn create(&self, key: &str, content: &[u8]) -> Result<bool> {
        match self {
            Self::Folder(folder) => {
                create_file(&folder.join(key), content).with_context(|| format!("cannot write in {}", folder.display()))
            }
            Self::Bucket(bucket) => bucket.create(key, content),
            Self::Web { agent, url } => {
                let request = request("PUT", url, key).header("If-None-Match", "*").body(content.into())?;
                let status = http::send(agent, request)?.status();
                ensure!(status.is_success() || status.as_u16() == 412, "it answered {status}");
                Ok(status.is_success())
            }
        }
    }
}

fn request(method: &str, url: &str, key: &str) -> ureq::http::request::Builder {
    let request = ureq::http::Request::builder().method(method).uri(format!("{url}/{key}"));
    let token = env::variable("TAMIZ_SHARED_TOKEN").map(|token| format!("Bearer {}", token.trim()));
    token.into_iter().fold(request, |request, token| request.header("Authorization", token))
}

fn create_file(path: &Path, content: &[u8]) -> std::io::Result<bool> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(content)?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        persisted => Ok(persisted.map(|_| true)?),
    }
}

/// Requests mostly wait, so each gets a thread.
pub fn side_by_side<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> Result<U> + Sync) -> Result<Vec<U>> {
    let mut done = Vec::new();
    for batch in items.chunks(MOST_AT_ONCE) {
        std::thread::scope(|scope| {
            let threads = Vec::from_iter(batch.iter().map(|item| scope.spawn(|| work(item))));
            for thread in threads {
                done.push(thread.join().ok().context("a request ended abruptly")??);
            }
            anyhow::Ok(())
        })?;
    }
    Ok(done)
}
