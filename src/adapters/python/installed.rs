//! Tells one environment from another, by the version of its Python and its distributions, without starting it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::interpreter::interpreter;
use super::requirements;
use crate::adapters::serve::find_on_path;
use crate::formats::values::parse_json;
use crate::repo::{Repo, files, paths};

pub fn all(repo: &Repo, folder: &str) -> String {
    describe(repo, folder, |_| false)
}

/// Without the versions of the projects that run from the repository.
pub fn without_versions(repo: &Repo, folder: &str) -> String {
    let is_plain = |project: &str| requirements::without_metadata(repo, &paths::child(project, "pyproject.toml"));
    describe(repo, folder, |project| is_plain(project).is_some())
}

/// The folder of the repository that an installed distribution points to.
fn editable_project(repo: &Repo, distribution: &Path) -> Option<String> {
    let origin = parse_json(&files::read_text(distribution.join("direct_url.json")).ok()?)?;
    let url = origin["url"].as_str().filter(|_| origin["dir_info"]["editable"] == true)?;
    let folder =
        Path::new(&*percent_decode_str(url.strip_prefix("file://")?).decode_utf8().ok()?).canonicalize().ok()?;
    Some(folder.strip_prefix(repo.root.canonicalize().ok()?).ok()?.to_str()?.into())
}

/// `hides_version` is asked of the folder of each project that runs from the repository.
fn describe(repo: &Repo, folder: &str, hides_version: impl Fn(&str) -> bool) -> String {
    let Some(python) = interpreter(repo, folder).and_then(|words| find_on_path(&words[0])) else {
        return String::new();
    };
    let real = python.canonicalize().unwrap_or_default();
    let entries =
        |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect::<Vec<_>>();
    let prefix = python.ancestors().nth(2).unwrap_or(Path::new("/"));
    let settings = files::read_text(prefix.join("pyvenv.cfg")).unwrap_or_default();
    let mut prefixes = vec![prefix.to_owned()];
    if settings.is_empty() || settings.contains("site-packages = true") {
        let user = std::env::var_os("HOME").map(|home| PathBuf::from(home).join(".local"));
        prefixes.extend(
            real.ancestors().nth(2).into_iter().flat_map(|base| [base.to_owned(), base.join("local")]).chain(user),
        );
    }
    let is_named = |path: &PathBuf, is_wanted: &dyn Fn(&str) -> bool| {
        path.file_name().and_then(|name| name.to_str()).is_some_and(is_wanted)
    };
    let libraries = prefixes
        .iter()
        .flat_map(|prefix| entries(&prefix.join("lib")))
        .filter(|path| is_named(path, &|name| name.starts_with("py")));
    let sites = libraries.flat_map(|library| ["site-packages", "dist-packages"].map(|name| library.join(name)));
    let distributions =
        sites.flat_map(|site| entries(&site)).filter(|path| is_named(path, &|name| name.ends_with("-info")));
    let labelled = |path: PathBuf| {
        let name = path.file_name()?.to_string_lossy().into_owned();
        let Some(project) = editable_project(repo, &path) else { return Some(name) };
        // Its entry points can change while its version stays.
        let entry_points = files::read_text(path.join("entry_points.txt")).unwrap_or_default();
        Some(if hides_version(&project) { format!("./{project}") } else { name } + &entry_points)
    };
    let names: BTreeSet<_> = distributions.chain([real]).filter_map(labelled).collect();
    let version = settings.lines().filter(|line| line.starts_with("version"));
    version.chain(names.iter().map(String::as_str)).collect::<Vec<_>>().join(" ")
}
