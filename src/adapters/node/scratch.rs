//! Writes the modules that a runner loads from tamiz.

use anyhow::Result;

use crate::adapters::serve::Scratch;

/// Vite refuses to compile a file outside the project, but leaves one under `node_modules` to Node.
pub fn write_module(folder: &Scratch, name: &str, source: &str) -> Result<String> {
    std::fs::create_dir_all(folder.path("node_modules"))?;
    folder.write(&format!("node_modules/{name}"), source)
}
