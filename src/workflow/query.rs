//! Gathers all that selection needs before any adapter is asked: the change, the rules, the history.

use std::collections::BTreeSet;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tamiz_actors::Query;

use super::change::{Change, Tracked, tracked_change};
use super::project::Project;
use super::{ci, edits, shared_history, sparse};
use crate::adapters;
use crate::config::{self, Level};
use crate::repo::git::{Git, Listing, joined};
use crate::repo::{files, paths};
use crate::store::{self, Store};

/// `outputs` are files that this command writes, and so are no part of the change.
#[tracing::instrument(name = "changes", skip_all, fields(otel.name = "detect changes"))]
pub fn gather(project: &Project, change: &Change, outputs: &[&Option<PathBuf>]) -> Result<(Query, Listing)> {
    let mut query = Query::default();
    query.warnings.clone_from(&project.config.warnings);
    (query.all, query.shadow) = (change.all, change.shadow);
    let (listing, rules, tracked) = std::thread::scope(|scope| {
        let listing = scope.spawn(|| project.git.listing(&adapters::by_products()));
        let rules = scope.spawn(|| project.config.selection_rules());
        let tracked = tracked_change(project, change, &mut query);
        (joined(listing), joined(rules), tracked)
    });
    query.rules = rules??;
    let (mut listing, prefix) = (listing??, project.prefix());
    let Tracked { changed: mut tracked, mut edited, unstaged, is_base_verified, asks_for_all } = tracked?;
    for paths in tracked.iter_mut().chain([&mut edited]) {
        paths.extend(listing.hidden_edits.iter().map(|path| format!("{prefix}{path}")));
    }
    listing.forget_versions(unstaged.iter().chain(&edited).filter_map(|path| path.strip_prefix(&prefix)));
    let is_written = is_written(&[outputs, &[&change.transcript]].concat());
    listing.untracked.retain(|path| !is_written(&project.root.join(path)));
    let is_commit = edited.is_empty() && listing.untracked.iter().all(|path| query.rules.is_inert(path));
    query.edits = query.head.is_some().then(|| edits::fingerprint(project, edited, &listing));

    let named = named_files(project, &change.files, &listing)?;
    query.only = asked_paths(project, &change.only, &listing)?;
    match tracked {
        Some(mut tracked) => {
            if let Some(base) = &query.base {
                let untracked = listing.untracked.iter().filter(|_| prefix.is_empty());
                let harmless =
                    ci::github_workflows::harmless(&project.top_level, base, tracked.iter().chain(untracked))?;
                if prefix.is_empty() {
                    query.rules.harmless.extend(harmless)
                } else {
                    tracked.retain(|path| !harmless.contains(path))
                }
            }
            let (inside, outside): (Vec<_>, Vec<_>) = tracked.into_iter().partition(|path| path.starts_with(&prefix));
            query.changed =
                inside.iter().map(|path| path[prefix.len()..].into()).chain(listing.untracked.clone()).collect();
            if change.files.is_empty() {
                weigh_outside_changes(project, outside, &mut query)?;
            } else {
                query.changed.retain(|path| named.iter().any(|name| paths::contains(name, path)));
            }
        }
        None => {
            let below = |name: &String| {
                listing.files.iter().filter(|path| paths::contains(name, path)).cloned().collect::<Vec<_>>()
            };
            query.changed = named
                .iter()
                .flat_map(|name| if project.root.join(name).is_dir() { below(name) } else { vec![name.clone()] })
                .collect();
        }
    }
    let level = change.level.unwrap_or(project.config.level);
    query.by_name = query.base.is_some() && level > Level::File;
    follow_symlinks(project, &listing, &mut query.changed);
    let is_absent = |path: &&String| !project.root.join(path).is_file() && !listing.sparse.contains(*path);
    query.absent = query.changed.iter().filter(is_absent).cloned().collect();
    if change.base.is_none() {
        let unknown = named.iter().filter(|name| query.absent.contains(*name) && !listing.submodules.contains(name));
        query.warnings.extend(unknown.map(|name| format!("{name} does not exist, so it is taken as deleted")));
    }
    listing.remove(&query.absent);
    add_doubts(&listing, &mut query);
    query.doubts.extend(asks_for_all);
    query.doubts.extend(other_prefix(project, &query));
    if !change.is_past {
        add_history(project, level, &mut query)?;
    }
    if let Some(store) = &project.shared {
        // Durations decide which test shows that a module loads. Were they to change between two shards that select
        // for themselves, each could leave that to the other.
        if !change.is_shard {
            shared_history::add_durations(store, &mut query);
        }
        query.warnings.extend(store.take_warnings());
    }
    let skips_nothing = query.all || query.shadow || !query.doubts.is_empty();
    query.verifies = query.head.is_some()
        && is_commit
        && !listing.is_partial
        && (skips_nothing || (is_base_verified && change.files.is_empty()));
    Ok((query, listing))
}

/// The change from another state of the work tree, which differs in these paths from the top level.
pub fn since_state(project: &Project, listing: &Listing, differing: Vec<String>, level: Level) -> Result<Query> {
    let (mut query, prefix) = (Query::default(), project.prefix());
    query.rules = project.config.selection_rules()?;
    let (inside, outside): (Vec<_>, Vec<_>) = differing.into_iter().partition(|path| path.starts_with(&prefix));
    query.changed = inside.iter().map(|path| path[prefix.len()..].into()).collect();
    weigh_outside_changes(project, outside, &mut query)?;
    follow_symlinks(project, listing, &mut query.changed);
    query.absent = query.changed.iter().filter(|path| !project.root.join(path).is_file()).cloned().collect();
    query.by_name = level > Level::File;
    add_doubts(listing, &mut query);
    add_history(project, level, &mut query)?;
    Ok(query)
}

/// Tells whether a file is one of the outputs, or where stdout or stderr was redirected.
pub fn is_written(outputs: &[&Option<PathBuf>]) -> impl Fn(&Path) -> bool + use<> {
    let streams = [std::io::stdout().as_fd().try_clone_to_owned(), std::io::stderr().as_fd().try_clone_to_owned()];
    let streams = streams.into_iter().flatten().map(|stream| std::fs::File::from(stream).metadata());
    let files = outputs.iter().copied().flatten().map(std::fs::metadata).chain(streams);
    let written: Vec<_> = files.flatten().map(|meta| (meta.dev(), meta.ino())).collect();
    move |path| path.metadata().is_ok_and(|meta| written.contains(&(meta.dev(), meta.ino())))
}

fn named_files(project: &Project, names: &[String], listing: &Listing) -> Result<Vec<String>> {
    let mut named = Vec::new();
    for name in names {
        let is_one_path = project.cwd.join(name).exists() || listing.files.binary_search(name).is_ok();
        for part in name.split(|c| c == ',' && !is_one_path).filter(|part| !part.is_empty()) {
            named.push(from_root(project, part)?);
        }
    }
    Ok(named)
}

fn asked_paths(project: &Project, names: &[String], listing: &Listing) -> Result<Vec<String>> {
    let asked = named_files(project, names, listing)?;
    if asked.is_empty() && !names.is_empty() {
        bail!("--only was given an empty path; name a file or a folder, or leave the flag out");
    }
    if let Some(path) = asked.iter().find(|path| !listing.files.iter().any(|file| paths::contains(path, file))) {
        bail!("--only {path} names no file or folder of the project; it takes paths, and no globs or ids of cases");
    }
    Ok(asked.iter().map(|path| paths::or_dot(path).into()).collect())
}

/// The configuration is inert, except where it puts the tests into another environment.
fn other_prefix(project: &Project, query: &Query) -> Option<String> {
    let [name, _] = config::FILE_NAMES;
    let base = query.base.as_ref().filter(|_| query.changed.contains(name))?;
    let earlier = project.git.blobs(base, &[name]).ok().and_then(|mut blobs| blobs.remove(name)?);
    let differs = project.config.has_other_prefixes(&files::decode_text(earlier.unwrap_or_default()));
    differs.then(|| format!("the prefix of an environment changed in {name}"))
}

/// Reads a path from the current folder or, if it exists only there, from the root.
pub fn from_root(project: &Project, name: &str) -> Result<String> {
    let start =
        if !project.cwd.join(name).exists() && project.root.join(name).exists() { &project.root } else { &project.cwd };
    let full = start.join(name);
    let relative = |full: &Path| paths::join("", &full.strip_prefix(&project.root).ok()?.to_string_lossy());
    let inside = relative(&full).or_else(|| relative(&full.canonicalize().ok()?));
    inside.with_context(|| format!("{name} is outside the root, {}", project.root.display()))
}

/// No adapter sees beyond the root, so a change out there widens if the project may use it.
fn weigh_outside_changes(project: &Project, mut outside: Vec<String>, query: &mut Query) -> Result<()> {
    let prefix = project.prefix();
    if prefix.is_empty() {
        return Ok(());
    }
    outside.extend(
        Git::at(&project.top_level)
            .untracked(&adapters::by_products())?
            .into_iter()
            .filter(|path| !path.starts_with(&prefix)),
    );
    outside.retain(|path| !query.rules.is_inert(path));
    let Some(first) = outside.first() else { return Ok(()) };
    let names: BTreeSet<_> = outside.iter().flat_map(|path| path.split('/')).map(paths::stem).collect();
    let names: Vec<_> = names.into_iter().filter(|name| !["", "src", "lib", "test", "tests"].contains(name)).collect();
    let mut above = project.root.ancestors().skip(1).take_while(|folder| folder.starts_with(&project.top_level));
    let is_pinned = |path: &String| query.rules.default_rules.iter().any(|rule| rule.when.matches(path));
    if above.any(adapters::has_manifest) || outside.iter().any(is_pinned) || project.git.mentions_any(&names) {
        query.doubts.push(format!("{first} changed outside the root, and the project may use it; run tamiz from the top of the work tree to narrow this"));
    } else {
        query.warnings.push(format!("{first} changed outside the root; nothing in the root names it"));
    }
    Ok(())
}

/// A changed file is also changed under each name that a link gives it.
fn follow_symlinks(project: &Project, listing: &Listing, changed: &mut BTreeSet<String>) {
    for link in &listing.symlinks {
        let Ok(target) = project.root.join(link).canonicalize() else { continue };
        let Some(target) = target.strip_prefix(&project.root).ok().and_then(Path::to_str) else { continue };
        let behind = changed.iter().filter(|path| !target.is_empty() && paths::contains(target, path));
        let aliases: Vec<_> = behind.map(|path| format!("{link}{}", &path[target.len()..])).collect();
        changed.extend(aliases);
    }
}

fn add_doubts(listing: &Listing, query: &mut Query) {
    let is_declared =
        |path: &str| query.rules.inert.matches(path) || query.rules.rules.iter().any(|rule| rule.when.matches(path));
    for path in query.absent.iter().filter(|path| !is_declared(path)) {
        if listing.submodules.contains(path) {
            query.doubts.push(format!("the submodule {path} changed, and its files are not analysed"));
        } else if path.contains(char::REPLACEMENT_CHARACTER) {
            query.doubts.push(format!("the name of {path} is not UTF-8, so it cannot be analysed"));
        }
    }
    if let Some(path) = sparse::unreadable(listing, &query.rules).next()
        && (query.all || query.shadow || query.changed.iter().any(|path| !query.rules.is_inert(path)))
    {
        query.doubts.push(format!(
            "this partial clone lacks {path}, so what it depends on is unknown; use `git sparse-checkout disable`, or clone without --filter"
        ));
    }
}

fn add_history(project: &Project, level: Level, query: &mut Query) -> Result<()> {
    let mut last_full_run = None;
    match Store::with_existing(&project.root, &mut query.warnings, |store| {
        store.past(&query.changed, level == Level::Recorded)
    }) {
        Ok(None) => {}
        Ok(Some(past)) => {
            query.history = past.history;
            last_full_run = past.last_full_run;
            query
                .doubts
                .extend(past.was_lost.then(|| {
                    "the history was damaged, so which tests were failing is unknown until a full run".into()
                }));
        }
        Err(error) if error.is::<store::Newer>() => return Err(error),
        Err(error) => query.doubts.push(format!("which tests were failing is unknown: {error:#}")),
    }
    if let Some(store) = &project.shared {
        last_full_run = last_full_run.max(shared_history::last_full_run(store));
        shared_history::add_failures(project, store, query)?;
        if level == Level::Recorded {
            shared_history::add_recordings(store, query);
        }
    }
    if let Some(interval) = project.config.full_run_every
        && last_full_run.is_none_or(|time| time.elapsed().is_ok_and(|age| age >= interval.0))
    {
        query.doubts.push(format!("a full run is due every {}", humantime::format_duration(interval.0)));
    }
    Ok(())
}
