//! The targets of a build, from CMake's file API.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::Value;

use super::build_folder::{BuildFolder, locate};
use crate::formats::values::items;
use crate::repo::{Repo, files, paths};

/// An empty file of each name here asks CMake for that part of the model.
pub const QUERY: &str = ".cmake/api/v1/query/client-tamiz";
pub const KINDS: [&str; 2] = ["codemodel-v2", "cmakeFiles-v1"];

pub struct Model {
    pub targets: Vec<Target>,
    /// The project's files that were read to configure it.
    pub inputs: BTreeSet<String>,
    /// The build folder of each `add_subdirectory`.
    pub folders: Vec<PathBuf>,
}

pub struct Target {
    pub name: String,
    pub kind: Kind,
    /// Absolute.
    pub artifacts: Vec<String>,
    pub compiled: Vec<String>,
    /// Its other sources, such as headers.
    pub listed: Vec<String>,
    /// The indexes of the targets that are built before it.
    pub dependencies: Vec<usize>,
    /// It has a custom command, whose inputs the model does not name.
    pub generates: bool,
    /// The compiler's flags and definitions.
    pub flags: String,
    /// The project's files and folders that a definition holds.
    pub defined_paths: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Executable,
    Library,
    /// A library that is loaded while a program runs, or may be.
    Loadable,
    Utility,
}

impl Model {
    pub fn read(repo: &Repo, build: &BuildFolder) -> Option<Self> {
        let reply = build.path.join(".cmake/api/v1/reply");
        let read = |name: &str| serde_json::from_slice::<Value>(&files::read(reply.join(name)).ok()?).ok();
        let names = reply.read_dir().ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let index = read(&names.filter(|name| name.starts_with("index-")).max()?)?;
        let [codemodel, cmake_files] =
            KINDS.map(|kind| read(index["reply"]["client-tamiz"][kind]["jsonFile"].as_str()?));
        let (codemodel, cmake_files, source) = (codemodel?, cmake_files?, repo.root.join(&build.source));
        let is_chosen = |it: &&Value| build.configuration().is_none_or(|name| it["name"] == name);
        let configuration = items(&codemodel["configurations"]).find(is_chosen)?;
        let places: BTreeMap<_, _> = items(&configuration["targets"]).map(|it| it["id"].as_str()).zip(0..).collect();
        let target = |entry: &Value| Target::new(repo, build, &read(entry["jsonFile"].as_str()?)?, &places);
        let inputs = texts(&cmake_files["inputs"], "path").map(|path| locate(repo, &source, path));
        Some(Self {
            targets: items(&configuration["targets"]).map(target).collect::<Option<_>>()?,
            inputs: inputs.filter(|path| repo.has(path) && !build.holds(repo, path)).collect(),
            folders: texts(&configuration["directories"], "build").map(|path| build.path.join(path)).collect(),
        })
    }

    /// The targets, and all that they depend on.
    pub fn closure(&self, start: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(start));
        while let Some(target) = pending.pop() {
            if seen.insert(target) {
                pending.extend(&self.targets[target].dependencies);
            }
        }
        seen
    }

    /// The targets whose products a text names by their paths.
    pub fn named_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = usize> {
        let ends_name = |rest: &str| !rest.starts_with(|c: char| c.is_alphanumeric() || "_-.".contains(c));
        let is_named = move |path: &String| text.match_indices(path).any(|(at, _)| ends_name(&text[at + path.len()..]));
        let targets = self.targets.iter().enumerate().filter(move |_| text.contains('/'));
        targets.filter(move |(_, target)| target.artifacts.iter().any(is_named)).map(|(index, _)| index)
    }
}

impl Target {
    fn new(repo: &Repo, build: &BuildFolder, json: &Value, places: &BTreeMap<Option<&str>, usize>) -> Option<Self> {
        let source = repo.root.join(&build.source);
        let sources = |is_compiled: bool| {
            let wanted = items(&json["sources"]).filter(move |it| it["compileGroupIndex"].is_u64() == is_compiled);
            wanted.filter_map(|it| Some(locate(repo, &source, it["path"].as_str()?))).collect()
        };
        let groups = || items(&json["compileGroups"]);
        let fragments = groups().flat_map(|group| texts(&group["compileCommandFragments"], "fragment"));
        let flags = fragments.chain(groups().flat_map(|group| texts(&group["defines"], "define")));
        let definitions = groups().flat_map(|group| texts(&group["defines"], "define"));
        let values =
            definitions.filter_map(|it| Some(it.split_once('=')?.1.trim_matches('"'))).filter(|it| it.starts_with('/'));
        let artifact = |path| build.path.join(path).to_string_lossy().into();
        // The objects of an object library count as generated, and are followed as a dependency.
        let is_generated = |it: &Value| {
            it["isGenerated"] == true && it["path"].as_str().is_some_and(|path| paths::extension(path) != "o")
        };
        Some(Self {
            name: json["name"].as_str()?.into(),
            kind: match json["type"].as_str()? {
                "EXECUTABLE" => Kind::Executable,
                "SHARED_LIBRARY" | "MODULE_LIBRARY" => Kind::Loadable,
                "UTILITY" => Kind::Utility,
                _ => Kind::Library,
            },
            artifacts: texts(&json["artifacts"], "path").map(artifact).collect(),
            compiled: sources(true),
            listed: sources(false),
            dependencies: items(&json["dependencies"])
                .filter_map(|it| places.get(&it["id"].as_str()).copied())
                .collect(),
            generates: items(&json["sources"]).any(is_generated),
            flags: Vec::from_iter(flags).join(" "),
            defined_paths: values
                .filter_map(|value| repo.relative(value))
                .filter(|it| repo.has(it) || repo.is_folder(it))
                .collect(),
        })
    }
}

fn texts<'a>(array: &'a Value, field: &'a str) -> impl Iterator<Item = &'a str> {
    items(array).filter_map(move |item| item[field].as_str())
}
