//! What the build tool knows beyond CMake's model: the files that the compiler read, and what `all` builds.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::time::SystemTime;

use super::build_folder::{BuildFolder, locate, modified};
use super::targets::{Model, Target};
use crate::repo::{Repo, files, paths};

const NINJA_HEADER: &[u8] = b"# ninjadeps\n\x04\0\0\0";
/// In the size of a record, it marks a list of dependencies and not a path.
const IS_LIST: u32 = 1 << 31;

/// What the compiler read for one object file.
pub struct Object {
    pub files: HashSet<String>,
    /// The names of those in the build folder, which may be copies of the project's.
    pub copies: HashSet<String>,
    /// None of them has changed since, so that it would read the same again.
    pub is_fresh: bool,
}

/// By the name of the target, and the source.
pub type Objects = HashMap<(String, String), Object>;

pub fn objects(repo: &Repo, build: &BuildFolder, model: &Model) -> Objects {
    let log = files::read_up_to(build.path.join(".ninja_deps"), 1 << 30).ok();
    let lists = log.and_then(|log| ninja_log(&log)).unwrap_or_else(|| makefile_lists(build, model));
    // Another flag may have made the compiler take another branch.
    let configured = model.inputs.iter().filter_map(|path| modified(repo.root.join(path))).max();
    let (mut known, mut objects) = (HashMap::<String, (String, Option<SystemTime>)>::new(), Objects::new());
    for (object, list) in lists {
        let Some((target, _)) = object.rsplit_once("CMakeFiles/").and_then(|(_, rest)| rest.split_once(".dir/")) else {
            continue;
        };
        let built = modified(build.path.join(&object));
        // The source comes first. A generator with several configurations has an object for each.
        let Some(source) = list.first().map(|source| locate(repo, &build.path, source)) else { continue };
        let new = || Object { files: HashSet::new(), copies: HashSet::new(), is_fresh: true };
        let object = objects.entry((target.into(), source)).or_insert_with(new);
        object.is_fresh &= built >= configured;
        for path in list {
            let look_up = |path: &String| (locate(repo, &build.path, path), modified(build.path.join(path)));
            let (path, time) = known.entry(path).or_insert_with_key(look_up);
            object.is_fresh &= time.is_some() && built >= *time;
            object.files.extend((!path.starts_with('/')).then(|| path.clone()));
            let is_copy = repo.root.join(&*path).starts_with(&build.path) && !repo.has(path);
            object.copies.extend(is_copy.then(|| paths::name(path).into()));
        }
    }
    objects
}

/// Each object with its dependencies, from Ninja's binary log. A later record replaces an earlier one.
fn ninja_log(log: &[u8]) -> Option<HashMap<String, Vec<String>>> {
    let (mut rest, mut paths, mut lists) = (log.strip_prefix(NINJA_HEADER)?, Vec::<String>::new(), HashMap::new());
    while let Some((size, after)) = rest.split_first_chunk().map(|(size, after)| (u32::from_ne_bytes(*size), after))
        && let Some((record, after)) = after.split_at_checked((size & !IS_LIST) as usize)
    {
        if size & IS_LIST == 0 {
            // A path is padded with NULs, and followed by a checksum.
            paths.push(String::from_utf8_lossy(record.split_last_chunk::<4>()?.0).trim_end_matches('\0').into());
        } else if let [object, _, _, read @ ..] = record.as_chunks().0 {
            lists.insert(u32::from_ne_bytes(*object), read);
        }
        rest = after;
    }
    let path = |id: u32| paths.get(id as usize).cloned();
    let named = |(object, read): (u32, &[[u8; 4]])| {
        Some((path(object)?, read.iter().map(|id| path(u32::from_ne_bytes(*id))).collect::<Option<_>>()?))
    };
    lists.into_iter().map(named).collect()
}

/// The same from the `.d` files that stand beside the objects under Make.
fn makefile_lists(build: &BuildFolder, model: &Model) -> HashMap<String, Vec<String>> {
    let mut pending = Vec::from_iter(model.folders.iter().map(|folder| folder.join("CMakeFiles")));
    let mut lists = HashMap::new();
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let path = build.path.join(entry.path());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(path);
            } else if let Some(object) = path.to_str().and_then(|path| path.strip_suffix(".d")) {
                let rule = files::read_text(&path).ok().and_then(|text| rules(&text).next());
                lists.extend(rule.map(|(_, read)| (object.into(), read)));
            }
        }
    }
    lists
}

/// The first target and the prerequisites of each rule in a Makefile.
fn rules(text: &str) -> impl Iterator<Item = (String, Vec<String>)> + use<> {
    let rule = |line: &str| {
        let (target, rest) = line.split_once(": ").filter(|_| !line.starts_with(['#', '\t']))?;
        let unescaped = |word: &str| word.replace('\0', " ").replace("\\#", "#").replace("$$", "$");
        Some((unescaped(target), rest.split_whitespace().map(unescaped).collect()))
    };
    Vec::from_iter(text.replace("\\\n", " ").replace("\\ ", "\0").lines().filter_map(rule)).into_iter()
}

/// The targets that a plain build makes. Where that cannot be read, it is all that have a product.
pub fn default_targets(build: &BuildFolder, model: &Model) -> BTreeSet<usize> {
    let read = |name: &str| files::read_up_to(build.path.join(name), 1 << 30).map(files::decode_text);
    let phony = |line: &str| {
        let (name, rest) = line.strip_prefix("build ")?.split_once(": phony ")?;
        Some(format!("{name}: {rest}\n").replace("$ ", "\\ "))
    };
    let of_ninja = read("build.ninja").map(|text| text.lines().filter_map(phony).collect());
    let text: String = of_ninja.or_else(|_| read("CMakeFiles/Makefile2")).unwrap_or_default();
    // Each folder's `all` is reached from the top one, unless the folder is left out of it.
    let mut made_by: HashMap<_, Vec<_>> = HashMap::new();
    rules(&text).for_each(|(name, parts)| made_by.entry(name).or_default().extend(parts));
    let is_known = made_by.contains_key("all") && build.configuration().is_none();
    let (mut made, mut pending) = (HashSet::new(), vec!["all".to_owned()]);
    while let Some(name) = pending.pop() {
        pending.extend(made_by.remove(&name).into_iter().flatten());
        let own = name.strip_suffix(".dir/all").unwrap_or(&name);
        made.extend(Path::new(own).file_name().map(|name| name.to_string_lossy().into_owned()));
    }
    let is_made = |target: &Target| {
        let mut names = target.artifacts.iter().map(|path| paths::name(path)).chain([&*target.name]);
        if is_known { names.any(|name| made.contains(name)) } else { !target.artifacts.is_empty() }
    };
    (0..model.targets.len()).filter(|target| is_made(&model.targets[*target])).collect()
}
