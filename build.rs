//! Derives the version of the parse caches from the code that fills them, so that it cannot be forgotten. Also
//! says whether the target has a tracer.

use std::hash::{Hash, Hasher};
use std::path::Path;
use std::{fs, io};

use rustc_stable_hash::StableSipHasher128;

fn main() -> io::Result<()> {
    let mut hasher = StableSipHasher128::new();
    for input in ["src/adapters", "src/analysis", "src/formats", "src/repo", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
        hash(Path::new(input), &mut hasher)?;
    }
    println!("cargo::rustc-env=TAMIZ_CACHE_VERSION={:016x}", Hasher::finish(&hasher));
    // The tracer knows the system calls of these two processors.
    let is = |name: &str, values: &[&str]| std::env::var(name).is_ok_and(|value| values.contains(&value.as_str()));
    println!("cargo::rustc-check-cfg=cfg(has_tracer)");
    if is("CARGO_CFG_TARGET_OS", &["linux"]) && is("CARGO_CFG_TARGET_ARCH", &["x86_64", "aarch64"]) {
        println!("cargo::rustc-cfg=has_tracer");
    }
    Ok(())
}

fn hash(path: &Path, hasher: &mut StableSipHasher128) -> io::Result<()> {
    if path.is_dir() {
        let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| hash(entry, hasher))
    } else {
        fs::read(path).map(|content| content.hash(hasher))
    }
}
