//! The `.tamiz` folder.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub const STORE: &str = "store.db";
pub const ESTIMATE: &str = "estimate.json";
pub const LAST_RUN: &str = "last-run.json";

pub fn folder(root: &Path) -> PathBuf {
    root.join(".tamiz")
}

/// Makes the folder, which ignores itself in git.
pub fn create(root: &Path) -> io::Result<PathBuf> {
    let folder = folder(root);
    std::fs::create_dir_all(&folder)?;
    let ignore = folder.join(".gitignore");
    if !ignore.exists() {
        replace(&ignore, b"*\n")?;
    }
    Ok(folder)
}

/// Makes the folder for the temporary files of commands behind a prefix, which may see nothing but the project.
pub fn scratch(root: &Path) -> io::Result<PathBuf> {
    let folder = create(root)?.join("tmp");
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Writes a file so that a reader, or a crash, sees either the old content or the new.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    // A rename would replace the device, pipe or link itself.
    if path.symlink_metadata().is_ok_and(|meta| !meta.is_file()) {
        return std::fs::write(path, content);
    }
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(parent)?;
    let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(parent)?;
    file.write_all(content)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
