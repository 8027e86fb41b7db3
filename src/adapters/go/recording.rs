//! Records each test file in a process of its own, by Go's coverage and its log of the files that tests open.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tamiz_actors::protocol::{CaseResult, Invocation};

use super::Go;
use super::runner::pattern_of;
use crate::adapters::serve::{Run, Scratch};
use crate::adapters::tracer;
use crate::analysis::recordings::{Access, Observed, Seen, Trace};
use crate::repo::{Repo, paths};

impl Go {
    /// Adds the flags that record these test files.
    pub(super) fn record(
        &self,
        repo: &Repo,
        files: &BTreeSet<&str>,
        folder: &Scratch,
        invocation: &mut Invocation,
    ) -> Result<()> {
        let mut plan = String::new();
        for package in BTreeSet::from_iter(files.iter().map(|file| paths::parent(file))) {
            let tests = Vec::from_iter(self.test_files_in(package));
            // The cases of such a file are run by a function in another.
            if tests.iter().any(|file| self.sources[*file].hides_tests || file.contains(char::is_control)) {
                continue;
            }
            // If all its files run, the package then runs once as a whole, and that run gives the verdict.
            let also_runs_whole = tests.len() > 1 && tests.iter().all(|file| files.contains(file));
            for file in tests.into_iter().filter(|file| files.contains(file)) {
                let (place, pattern) = (repo.absolute(package), pattern_of(&self.sources[file].tests));
                plan += &format!("{place}\t{file}\t{pattern}\t{}\t{also_runs_whole}\n", plan.len());
            }
        }
        folder.write("plan", &plan)?;
        // Go's own log misses only what other programs and C code open.
        let needs_tracer = self.may_start_programs(files.iter().map(|file| paths::parent(file)));
        let tracer = needs_tracer.then(|| tracer::command(repo).ok()).flatten();
        let tracer = tracer.map(|words| format!("{} \"--output=$trace\" --", shell_words::join(words)));
        folder.write("trace.sh", &format!("trace=$1; shift; exec {} \"$@\"", tracer.unwrap_or_default()))?;
        let script = folder.write("record.sh", include_str!("record.sh"))?;
        invocation.argv.extend(["-coverpkg=./...".into(), format!("-exec=sh \"{script}\"")]);
        invocation.reports.push(folder.recordings()?);
        Ok(())
    }

    pub(super) fn read_recording(&self, repo: &Repo, run: &Run, results: &[CaseResult]) -> Option<Observed> {
        let is_manifest = |path: &&str| matches!(paths::name(path), "go.mod" | "go.sum" | "go.work" | "go.work.sum");
        let build_inputs = repo.files().filter(is_manifest).map(String::from).collect();
        let mut observed = Observed { started_ms: run.recording_started_ms()?, build_inputs, ..Observed::default() };
        for (test, text) in run.recorded().filter_map(|(_, text)| text.split_once('\n')) {
            observed.add_whole(test, vec![observed.stretches.len()], results);
            observed.stretches.push(self.seen(repo, test, text)?);
        }
        Some(observed)
    }

    fn seen(&self, repo: &Repo, test: &str, text: &str) -> Option<Seen> {
        let (module, package) = (self.module_of(test), paths::parent(test));
        // The log starts only once `TestMain` runs the tests.
        let has_own_main = self.files_in(package).any(|(_, facts)| facts.has_test_main);
        // The profile is written before a teardown runs.
        let has_teardown = self.files_in(package).any(|(_, facts)| facts.has_teardown);
        let is_blind = has_teardown || (has_own_main && self.may_start_programs([package]));
        let mut seen = Seen { is_blind, ..Seen::default() };
        let entries = |wanted| text.lines().filter_map(move |line| line.strip_prefix(wanted)?.strip_prefix(' '));
        for block in entries("block") {
            let (file, place) = block.rsplit_once(':')?;
            let file = paths::join(module, paths::within(&self.modules.get(module)?.path, file).unwrap_or(file));
            let line = place.split_once('.')?.0.parse().ok().filter(|_| !place.ends_with(" 0"));
            file.iter().for_each(|file| seen.add_line(file, line));
        }
        let folders = Vec::from_iter(entries("chdir").map(PathBuf::from).chain([repo.root.join(package)]));
        let trace = entries("trace").find_map(|json| serde_json::from_str::<Trace>(json).ok());
        for path in entries("open").flat_map(|name| folders.iter().map(move |folder| folder.join(name))) {
            // Starting a program is logged as opening it.
            seen.is_blind |= is_test_program(&path) || (trace.is_none() && is_program(&path));
            seen.opened.extend(path.canonicalize().ok().and_then(|path| repo.relative(path.to_str()?)));
        }
        if let Some(Trace { own, started, .. }) = trace {
            let read = own.paths.into_iter().filter(|(_, access)| matches!(access, Access::Read | Access::Updated));
            seen.opened.extend(read.map(|(path, _)| path));
            seen.started = started;
        }
        Some(seen)
    }
}

/// What a second copy of it runs is not in the coverage. It is gone by now.
fn is_test_program(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "test")
}

fn is_program(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}
