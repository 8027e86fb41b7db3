//! Finds the project's own Python.

use crate::adapters::serve::{is_on_path, words};
use crate::repo::{Repo, paths};

pub(super) fn interpreter(repo: &Repo, cwd: &str) -> Option<Vec<String>> {
    let active = std::env::var("VIRTUAL_ENV").ok().filter(|folder| !folder.is_empty());
    let local =
        paths::upwards(cwd).flat_map(|folder| [".venv", "venv"].map(|name| repo.absolute(&paths::child(folder, name))));
    if let Some(python) = active
        .into_iter()
        .chain(local)
        .map(|folder| format!("{folder}/bin/python"))
        .find(|python| std::path::Path::new(python).exists())
    {
        return Some(vec![python]);
    }
    let manages =
        |tool: &str| paths::upwards(cwd).any(|folder| repo.has_in(folder, &format!("{tool}.lock"))) && is_on_path(tool);
    if manages("uv") {
        Some(words(["uv", "run", "--frozen", "python"]))
    } else if manages("poetry") {
        Some(words(["poetry", "run", "python"]))
    } else {
        ["python3", "python"].into_iter().find(|name| is_on_path(name)).map(|name| words([name]))
    }
}
