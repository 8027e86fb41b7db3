//! Tells whether an address leads to a process outside the traced tree.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// The C library asks these for names and users, or logs to them. They run no code of a project.
const SYSTEM_SERVICES: [&str; 5] = ["/run/nscd", "/run/systemd", "/var/lib/sss", "/dev/log", "/run/avahi-daemon"];
/// The state of a TCP socket that listens, in the kernel's tables.
const LISTENING: &str = "0A";

pub enum Address {
    Internet(SocketAddr),
    Path(Vec<u8>),
    Abstract(Vec<u8>),
}

impl Address {
    /// From a `sockaddr`. `None` for a family that leads only to the kernel.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;
        let internet = |host: IpAddr| Some(Self::Internet((host, u16::from_be_bytes(*rest.first_chunk()?)).into()));
        match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_INET => internet((*rest.get(2..)?.first_chunk::<4>()?).into()),
            libc::AF_INET6 => internet(IpAddr::from(*rest.get(6..)?.first_chunk::<16>()?).to_canonical()),
            libc::AF_UNIX if *rest.first()? == 0 => Some(Self::Abstract(rest[1..].into())),
            libc::AF_UNIX => Some(Self::Path(rest.split(|byte| *byte == 0).next()?.into())),
            _ => None,
        }
    }
}

/// The sockets that traced processes have bound.
#[derive(Default)]
pub struct Sockets {
    /// For each inode, the link in /proc that led to it.
    descriptors: HashMap<u64, String>,
    names: HashSet<PathBuf>,
    /// The inode behind each port that was found to be served from within. The kernel's tables are slow to read.
    ports: HashMap<u16, u64>,
}

impl Sockets {
    pub fn add(&mut self, task: i32, descriptor: u64) {
        let link = format!("/proc/{task}/fd/{descriptor}");
        if let Ok(meta) = std::fs::metadata(&link) {
            self.descriptors.insert(meta.ino(), link);
        }
    }

    pub fn add_name(&mut self, name: PathBuf) {
        self.names.insert(name);
    }

    pub fn is_foreign_name(&self, name: &PathBuf) -> bool {
        !self.names.contains(name) && !SYSTEM_SERVICES.iter().any(|service| name.starts_with(service))
    }

    /// A local port on which nobody listens leads nowhere.
    pub fn is_foreign_host(&mut self, task: i32, address: SocketAddr) -> bool {
        if !address.ip().is_loopback() && !address.ip().is_unspecified() {
            return true;
        }
        let is_open = |inode: &u64| {
            self.descriptors.get(inode).is_some_and(|link| std::fs::metadata(link).is_ok_and(|it| it.ino() == *inode))
        };
        if self.ports.get(&address.port()).is_some_and(is_open) {
            return false;
        }
        let servers = servers_on(task, address.port());
        let is_own = servers.iter().all(|inode| self.descriptors.contains_key(inode));
        self.ports.extend(servers.first().filter(|_| is_own).map(|inode| (address.port(), *inode)));
        !is_own
    }
}

/// An abstract name is written with `@`, as the kernel shows it.
pub fn abstract_name(name: &[u8]) -> PathBuf {
    OsStr::from_bytes(&[b"@", name].concat()).into()
}

/// The inodes of the sockets that wait on a port.
fn servers_on(task: i32, port: u16) -> Vec<u64> {
    let (mut inodes, ending) = (Vec::new(), format!(":{port:04X}"));
    for table in ["tcp", "tcp6", "udp", "udp6"] {
        for line in std::fs::read_to_string(format!("/proc/{task}/net/{table}")).unwrap_or_default().lines() {
            if let [_, local, _, state, _, _, _, _, _, inode, ..] = Vec::from_iter(line.split_whitespace())[..]
                && local.ends_with(&ending)
                && (state == LISTENING || table.starts_with("udp"))
            {
                inodes.extend(inode.parse::<u64>());
            }
        }
    }
    inodes
}
