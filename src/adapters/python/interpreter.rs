//! Finds the project's own Python.

use crate::adapters::serve::{answer_of, find_on_path, is_on_path, prefix, variable, words};
use crate::repo::{Repo, paths};

pub(super) fn interpreter(repo: &Repo, cwd: &str) -> Option<Vec<String>> {
    // A prefix that brings a Python of its own means it to be used.
    let is_brought = |name: &&str| find_on_path(name).is_some_and(|inside| which::which(name).ok() != Some(inside));
    if let Some(name) = prefix::entered().and_then(|_| ["python3", "python"].into_iter().find(is_brought)) {
        return Some(words([name]));
    }
    let active = variable("VIRTUAL_ENV").filter(|folder| !folder.is_empty());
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

/// The version and the distributions that the folder's Python itself reports.
pub(super) fn ask_installed(repo: &Repo, folder: &str) -> String {
    let report = "import os, sys; print(sys.implementation.name, sys.version_info, sorted({name for folder in sys.path \
        if os.path.basename(folder).endswith('-packages') and os.path.isdir(folder) \
        for name in os.listdir(folder) if name.endswith('-info')}))";
    let ask = |python: Vec<String>| answer_of(&Vec::from_iter(python.iter().map(String::as_str).chain(["-c", report])));
    interpreter(repo, folder).and_then(ask).unwrap_or_default()
}
