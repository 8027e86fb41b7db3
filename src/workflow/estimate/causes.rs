//! Finds what makes selections wide, and the lines of `tamiz.toml` that would narrow them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tamiz_actors::protocol::Link;
use tamiz_actors::{Plan, ReasonKind, Selected};

use crate::repo::paths;
use crate::report::clean;
use crate::report::estimate::{Cause, CauseKind};

/// A cause counts in a commit if it brings at least this share of all tests.
const WIDE: f64 = 0.1;
const MOST_CAUSES: usize = 20;

#[derive(Default)]
pub struct Causes(BTreeMap<(CauseKind, String), Tally>);

#[derive(Default)]
struct Tally {
    commits: usize,
    /// The sum, over those commits, of the share of all tests that it brings.
    share: f64,
    /// The changed files, or the globs of what a file names.
    targets: BTreeSet<String>,
    example: Option<Link>,
}

impl Causes {
    pub fn add(&mut self, plan: &Plan) {
        let mut found: BTreeMap<_, Tally> = BTreeMap::new();
        let share = |tests: usize| tests as f64 / plan.total.max(1) as f64;
        let is_imported = |test: &&Selected| {
            let mut reasons =
                test.reasons.iter().filter(|it| matches!(it.kind, ReasonKind::Changed | ReasonKind::Static));
            reasons.any(|reason| reason.links.iter().all(|link| link.literal.is_none()))
        };
        let (imported, others): (Vec<_>, Vec<_>) = plan.selected.iter().partition(is_imported);
        let is_named = |test: &&Selected| literals(test).next().is_some();
        let (mut named, widened): (Vec<_>, Vec<_>) = others.into_iter().partition(is_named);

        let hubs = counted(imported.iter().map(|test| test.reasons.iter().filter_map(|reason| reason.path.as_deref())));
        if let Some((path, tests)) = hubs.filter(|(_, tests)| share(*tests) >= WIDE) {
            found.entry((CauseKind::Hub, path.into())).or_default().share += share(tests);
        }
        // The file whose literals lead to the most tests is to blame for those, and so on with the rest.
        while let Some((file, tests)) = counted(named.iter().map(|test| literals(test).map(|link| link.file.as_str())))
            && share(tests) >= WIDE
        {
            let tally = found.entry((CauseKind::Literal, file.into())).or_default();
            let links = || named.iter().flat_map(|test| literals(test)).filter(|link| link.file == file);
            (tally.share, tally.targets, tally.example) =
                (share(tests), links().map(glob_of).collect(), links().next().cloned());
            named.retain(|test| literals(test).all(|link| link.file != file));
        }
        let blamed = |path: &&String| {
            let has =
                |test: &&Selected| test.reasons.iter().any(|it| it.path.as_ref().is_none_or(|other| other == *path));
            share(widened.iter().filter(|test| has(test)).count()) >= WIDE || plan.widened_by.len() > 1
        };
        let files: Vec<_> = plan.widened_by.iter().filter(blamed).filter(|_| share(widened.len()) >= WIDE).collect();
        for path in &files {
            let kind =
                if paths::contains(".github/workflows", path) { CauseKind::Workflow } else { CauseKind::UnknownFile };
            let tally = found.entry((kind, kindred(path))).or_default();
            tally.share += share(widened.len()) / files.len() as f64;
            tally.targets.insert((*path).clone());
        }
        for (key, new) in found {
            let tally = self.0.entry(key).or_default();
            (tally.commits, tally.share) = (tally.commits + 1, tally.share + new.share);
            tally.targets.extend(new.targets);
            tally.example = tally.example.take().or(new.example);
        }
    }

    /// The costliest first. `commits` is how many were replayed.
    pub fn ranked(self, commits: usize) -> Vec<Cause> {
        let mut causes: Vec<_> =
            self.0.into_iter().map(|((kind, path), tally)| tally.cause(kind, path, commits)).collect();
        causes.sort_by(|one, other| other.share.total_cmp(&one.share));
        causes.truncate(MOST_CAUSES);
        causes
    }
}

fn literals(test: &Selected) -> impl Iterator<Item = &Link> {
    test.reasons.iter().flat_map(|reason| &reason.links).filter(|link| link.literal.is_some())
}

/// The name that stands in the most lists, with their number.
fn counted<'a>(lists: impl Iterator<Item = impl Iterator<Item = &'a str>>) -> Option<(&'a str, usize)> {
    let mut counts: HashMap<_, usize> = HashMap::new();
    lists.flat_map(BTreeSet::from_iter).for_each(|name| *counts.entry(name).or_default() += 1);
    counts.into_iter().max_by_key(|(name, count)| (*count, *name))
}

fn exactly(path: &str) -> String {
    format!("/{}", globset::escape(path))
}

/// A glob for the file and its like in the same folder. The root holds too many kinds of file for that.
fn kindred(path: &str) -> String {
    match (paths::parent(path), paths::extension(path)) {
        ("", _) | (_, "") => exactly(path),
        (folder, extension) => format!("{}/*.{}", exactly(folder), globset::escape(extension)),
    }
}

/// A glob for what a literal names: the file itself, all in a folder, or its like beside it.
fn glob_of(link: &Link) -> String {
    let literal = link.literal.as_deref().unwrap_or_default();
    let is_spelled = |path: &&str| literal.split('/').any(|step| step == paths::name(path));
    match paths::upwards(&link.target).filter(|path| !path.is_empty()).find(is_spelled) {
        _ if link.kind == "starts" => exactly(&link.target),
        Some(path) if literal.contains("**/") => format!("**/{}", globset::escape(paths::name(path))),
        Some(path) => exactly(path),
        None => kindred(&link.target),
    }
}

impl Tally {
    fn cause(self, kind: CauseKind, mut path: String, commits: usize) -> Cause {
        let mut globs = Vec::from_iter(self.targets);
        if matches!(kind, CauseKind::UnknownFile | CauseKind::Workflow) {
            (globs, path) = match &globs[..] {
                [only] => (vec![exactly(only)], only.clone()),
                _ => (vec![path.clone()], path[1..].into()),
            };
        }
        let (targets, own) = (toml::Value::from(globs.clone()), toml::Value::from(vec![exactly(&path)]));
        let (reason, suggestion, risk) = match (kind, self.example) {
            (CauseKind::Literal, Some(Link { line, kind, target, literal, .. })) => (
                format!("line {line} {kind} {target} with \"{}\"", literal.unwrap_or_default()),
                format!("[[ignore_edges]]\nfrom = {own}\nto = {targets}\n"),
                "A test that gets to this code is skipped, even if the code really reads or starts those files.",
            ),
            (CauseKind::Workflow, _) => (
                "a job that can run tests changed".into(),
                format!("[[rules]]\nwhen = {targets}\nrun = []\n"),
                "If these jobs run your tests, a new toolchain or variable there goes untested until the next full run.",
            ),
            (CauseKind::UnknownFile, _) => (
                "nothing shows which tests depend on it".into(),
                format!("[[rules]]\nwhen = {targets}\nrun = []\n"),
                "Only the tests whose code names it run. List any others that use it under `run`.",
            ),
            _ => (
                "a tenth of the tests or more import it, or are built or set up with it".into(),
                format!("# No setting narrows {} safely.\n", clean(&path)),
                "",
            ),
        };
        let (share, risk) = (self.share / commits as f64, risk.into());
        Cause { path, kind, commits: self.commits, share, reason, suggestion, risk, globs }
    }
}
