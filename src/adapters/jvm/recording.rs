//! Records each test class in a JVM of its own, with the agent whose source is beside this file.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use tamiz_actors::protocol::{CaseResult, Invocation, Outcome};

use super::{Jvm, Tool, gradle, results};
use crate::adapters::serve::{Run, Scratch};
use crate::adapters::syntax::words;
use crate::analysis::recordings::{Observed, Seen};
use crate::repo::{Repo, paths};

impl Jvm {
    /// Makes the invocation record. If it `is_whole`, a plain run follows, to show what one class does to another.
    pub(super) fn record(
        &self,
        repo: &Repo,
        tool: Tool,
        is_whole: bool,
        folder: &Scratch,
        invocation: &mut Invocation,
    ) -> Result<()> {
        folder.write("Agent.java", include_str!("agent/Agent.java"))?;
        folder.write("Rewriter.java", include_str!("agent/Rewriter.java"))?;
        let packages = BTreeSet::from_iter(self.sources.values().map(|facts| facts.package.replace('.', "/") + "\n"));
        folder.write("packages", &String::from_iter(packages))?;
        let agent = format!("-javaagent:{}={}", folder.path("agent.jar"), folder.path(""));
        let flags = match tool {
            // What is meant for a debugger is added to the project's `argLine`, and no POM sets it.
            Tool::Maven => {
                format!("-Dmaven.surefire.debug=\"{agent}\"\n-Dmaven.failsafe.debug=\"{agent}\"\n-DreuseForks=false\n")
            }
            Tool::Gradle => format!("-Dtamiz.agent={agent}\n"),
        };
        folder.write("flags", &flags)?;
        let reports = invocation.reports.iter().filter(|_| is_whole);
        folder.write("report-folders", &String::from_iter(reports.map(|it| repo.absolute(it) + "\n")))?;
        invocation.argv.splice(..0, ["sh".into(), folder.write("record.sh", include_str!("agent/record.sh"))?]);
        invocation.reports.push(folder.recordings()?);
        Ok(())
    }

    pub(super) fn read_recording(&self, repo: &Repo, run: &Run, results: &[CaseResult]) -> Option<Observed> {
        let is_build_file = |path: &&str| {
            matches!(paths::name(path), "pom.xml" | "gradle.properties" | "gradle.lockfile" | "lombok.config")
                || path.ends_with(".versions.toml")
                || path.contains(".mvn/")
                || gradle::is_script(path)
        };
        let mut observed = Observed {
            started_ms: run.recording_started_ms()?,
            sees_classes: true,
            build_inputs: repo.files().filter(is_build_file).map(String::from).collect(),
            ..Observed::default()
        };
        let places = Places::new(self, repo);
        observed.stretches.extend(run.recorded().map(|(_, text)| places.seen(text)));
        let mut results = [results, &results::cases(self, repo, run, true)].concat();
        results.iter_mut().filter(|result| self.is_disabled(result)).for_each(|it| it.outcome = Outcome::Passed);
        for id in run.tests.iter().filter(|id| self.tests.contains_key(*id)) {
            // Where the build keeps its classes in one JVM, each counts as using what all did.
            let own = (0..observed.stretches.len()).filter(|at| observed.stretches[*at].lines.contains_key(id));
            observed.add_whole(id, own.collect(), &results);
        }
        Some(observed)
    }

    /// Whether the case is skipped for as long as its class stays as it is.
    fn is_disabled(&self, result: &CaseResult) -> bool {
        let Some(facts) = result.node_id.as_ref().and_then(|file| self.sources.get(file)) else { return false };
        let name = result.test_id.split_once("::").map_or("", |(_, name)| name).split(['(', '[']).next();
        result.outcome == Outcome::Skipped
            && name.and_then(|name| words(name).last()).is_some_and(|name| facts.disabled.contains(name))
    }
}

/// Leads from what the agent names to the files of the repository.
struct Places<'a> {
    repo: &'a Repo,
    /// By a package as a path, with the name of a file or of what it declares.
    sources: HashMap<String, Vec<&'a str>>,
    /// By name, since a build copies them elsewhere.
    resources: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Places<'a> {
    fn new(jvm: &'a Jvm, repo: &'a Repo) -> Self {
        let (mut sources, mut resources) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (file, facts) in &jvm.sources {
            for name in facts.declared.iter().map(String::as_str).chain([paths::name(file)]) {
                sources.entry(paths::child(&facts.package.replace('.', "/"), name)).or_default().push(file.as_str());
            }
        }
        jvm.resources(repo).for_each(|path| resources.entry(paths::name(path)).or_default().push(path));
        Self { repo, sources, resources }
    }

    fn sources_of(&self, class: &str, source: &str) -> impl Iterator<Item = &'a str> {
        let outermost = class.split('$').next().unwrap_or(class);
        let files = self.sources.get(&paths::child(paths::parent(class), source)).or(self.sources.get(outermost));
        files.into_iter().flatten().copied()
    }

    fn seen(&self, report: &str) -> Seen {
        let mut seen = Seen::default();
        for line in report.lines() {
            match Vec::from_iter(line.split('\t'))[..] {
                ["class", class, source, lines] => {
                    for file in self.sources_of(class, source) {
                        seen.add_line(file, None);
                        lines.split(' ').for_each(|line| seen.add_line(file, line.parse().ok()));
                    }
                }
                ["unwatched", class, source] => {
                    for file in self.sources_of(class, source) {
                        seen.add_line(file, None);
                        seen.opened.insert(file.into());
                    }
                }
                // A container reads the annotations of classes that it never loads, and its runs import them all.
                ["open", path] if path.ends_with(".class") => {}
                ["open", path] => match self.repo.relative(path).filter(|path| self.repo.has(path)) {
                    Some(own) => _ = seen.opened.insert(own),
                    None => {
                        let namesakes = self.resources.get(paths::name(path)).into_iter().flatten();
                        seen.opened.extend(namesakes.map(|path| (*path).to_owned()));
                    }
                },
                _ => seen.is_blind = true,
            }
        }
        seen
    }
}
