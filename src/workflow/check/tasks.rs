//! Which rows a check expects, and how each is produced.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use tamiz_actors::internal::{RunOptions, RunRecord};
use tamiz_actors::protocol::{MeasureParams, MeasuredItem, Signal, Signals};
use tamiz_actors::{Engine, Plan, Selected};

use super::focus::Focus;
use super::judge::{self, Lines};
use super::row::{Row, Verdict};
use crate::adapters;
use crate::config::checks::Scope;
use crate::repo::{files, paths};
use crate::workflow::interrupt::Interrupt;
use crate::workflow::project::Project;
use crate::workflow::targets::Target;

/// A row that is expected.
struct Task<'a> {
    target: &'a Target,
    signal: Signal,
    files: Vec<String>,
    tests: Vec<&'a Selected>,
}

pub struct Check<'a> {
    pub project: &'a Project,
    pub focus: &'a Focus,
    pub targets: &'a [Target],
    /// The tests that the change affects, and all tests.
    pub affected: &'a Plan,
    pub all: &'a Plan,
    /// Every target is wanted, whatever the change.
    pub is_for_all: bool,
}

impl<'a> Check<'a> {
    pub async fn run(
        &self,
        engine: &Engine,
        mut options: RunOptions,
        interrupt: &Interrupt,
    ) -> Result<(RunRecord, Vec<Row>)> {
        let tasks = self.tasks();
        if tasks.is_empty() && !self.focus.selectors().is_empty() {
            bail!("no enabled signal applies to what --file or --package names; `tamiz doctor` lists the targets");
        }
        self.refuse_unsupported(&tasks, engine).await?;
        let changed = self.changed_lines()?;

        // One run serves both the tests and the coverage.
        let mut plan = self.affected.clone();
        let tests: BTreeMap<_, _> =
            tasks.iter().flat_map(|task| &task.tests).map(|test| ((&test.adapter, &test.id), *test)).collect();
        (plan.steps, plan.selected) = tests.into_values().cloned().partition(|test| test.is_step);
        plan.fallbacks.retain(|fallback| !fallback.unlisted || tasks.iter().any(|task| task.signal == Signal::Test));
        options.coverage = tasks
            .iter()
            .filter(|task| task.signal == Signal::Coverage)
            .map(|task| task.target.adapter.clone())
            .collect();
        options.name.clone_from(&self.focus.name);
        let record = engine.run(&plan, options.clone(), interrupt.happened()).await;

        let asks_adapter = |task: &&Task| {
            matches!(task.signal, Signal::Complexity | Signal::Deps | Signal::Mutation) && !task.files.is_empty()
        };
        let requests = tasks
            .iter()
            .filter(asks_adapter)
            .map(|task| (task.target.adapter.clone(), self.request(task, changed.as_ref())));
        let mut answers =
            interrupt.unless(engine.measure(requests.collect(), options)).await.unwrap_or_default().into_iter();
        let row = |task: &Task| {
            let items = if asks_adapter(&task) {
                answers.next().unwrap_or_else(|| Err("the check was interrupted".into()))
            } else {
                Ok(Vec::new())
            };
            self.judge(task, items, &record, changed.as_ref())
        };
        let rows = tasks.iter().map(row).collect();
        Ok((record, rows))
    }

    /// The rows of coverage, for a run that has been made.
    pub fn coverage_of(&self, record: &RunRecord) -> Result<Vec<Row>> {
        let (tasks, changed) = (self.tasks(), self.changed_lines()?);
        let of_coverage = tasks.iter().filter(|task| task.signal == Signal::Coverage);
        Ok(of_coverage.map(|task| self.judge(task, Ok(Vec::new()), record, changed.as_ref())).collect())
    }

    fn changed_lines(&self) -> Result<Option<Lines>> {
        let since =
            |base: &String| self.project.git.changed_lines(base, &self.affected.changed, &adapters::by_products());
        self.affected.base.as_ref().map(since).transpose()
    }

    fn tasks(&self) -> Vec<Task<'a>> {
        let focus = self.focus;
        let is_named = !focus.selectors().is_empty();
        let is_wanted = |target: &&Target| match &focus.packages[..] {
            [] => self.is_for_all || is_named || target.is_affected(self.affected),
            packages => packages.iter().any(|package| package == target.folder()),
        };
        let mut enabled = self.project.config.checks.enabled();
        enabled.retain(|(signal, _)| focus.signals.is_empty() || focus.signals.contains(signal));
        let pairs = self
            .targets
            .iter()
            .filter(is_wanted)
            .flat_map(|target| enabled.iter().map(move |(signal, scope)| (target, *signal, *scope)));
        pairs
            .filter_map(|(target, signal, scope)| self.task(target, signal, scope, self.is_for_all || is_named))
            .collect()
    }

    fn task(&self, target: &'a Target, signal: Signal, scope: Scope, is_whole: bool) -> Option<Task<'a>> {
        let is_in_scope = |path: &str| self.focus.admits(path) && !scope.exclude.matches(path);
        let own_tests = |plan: &'a Plan| {
            plan.work().filter(move |test| {
                (signal == Signal::Test || !test.is_step)
                    && test.adapter == target.adapter
                    && test.component == target.root
            })
        };
        let test_files: BTreeSet<_> =
            own_tests(self.all).filter(|test| !test.is_step).map(|test| test.file.as_str()).collect();
        // A file that holds its own tests, as in Rust, is still the product.
        let is_test = |path: &str| {
            paths::is_scaffolding(path)
                || (test_files.contains(path)
                    && ["test", "spec"].iter().any(|word| paths::name(path).to_lowercase().contains(word)))
        };
        let mut files: Vec<_> = target.files.iter().filter(|path| is_in_scope(path)).cloned().collect();
        files.retain(|path| !(matches!(signal, Signal::Coverage | Signal::Mutation) && is_test(path)));
        let tests: Vec<_> = match signal {
            Signal::Test => own_tests(if is_whole { self.all } else { self.affected })
                .filter(|test| is_in_scope(&test.file))
                .collect(),
            Signal::Coverage => own_tests(self.all).collect(),
            _ => Vec::new(),
        };
        let has_subject = if signal == Signal::Test {
            own_tests(self.all).any(|test| is_in_scope(&test.file))
        } else {
            !files.is_empty()
        };
        files.retain(|path| {
            signal != Signal::Mutation
                || is_whole
                || self.affected.base.is_none()
                || self.affected.changed.contains(path)
        });
        (has_subject && scope.adapters.is_none_or(|names| names.contains(&target.adapter))).then_some(Task {
            target,
            signal,
            files,
            tests,
        })
    }

    async fn refuse_unsupported(&self, tasks: &[Task<'_>], engine: &Engine) -> Result<()> {
        let mut declared: BTreeMap<_, Signals> = BTreeMap::new();
        for Task { target, signal, .. } in tasks {
            let (adapter, name) = (&target.adapter, signal.as_str());
            if !declared.contains_key(adapter) {
                // An adapter that does not answer leaves its rows missing.
                let Ok(signals) = engine.signals(adapter).await else { continue };
                declared.insert(adapter, signals);
            }
            let of_host = matches!(signal, Signal::Test | Signal::Size).then(|| vec!["file".into(), "package".into()]);
            let Some(selectors) = declared[adapter].get(name).cloned().or(of_host) else {
                bail!(
                    "adapter {adapter} does not support the signal {name}; name the others in `adapters` under [checks.{name}]"
                );
            };
            if let Some(selector) =
                self.focus.selectors().into_iter().find(|selector| !selectors.iter().any(|known| known == selector))
            {
                bail!(
                    "the signal {name} of adapter {adapter} does not take --{selector}; narrow the check with --signal or --package"
                );
            }
        }
        Ok(())
    }

    fn request(&self, task: &Task, changed: Option<&Lines>) -> MeasureParams {
        let keeps_to_change = task.signal == Signal::Mutation && !self.is_for_all && self.focus.selectors().is_empty();
        let of_file = |file: &String| Some((file.clone(), changed?.get(file).cloned().unwrap_or_default()));
        let lines = task.files.iter().filter(|_| keeps_to_change).filter_map(of_file).collect();
        MeasureParams {
            signal: task.signal,
            component: task.target.root.clone(),
            files: task.files.clone(),
            lines,
            ..Default::default()
        }
    }

    fn judge(
        &self,
        task: &Task,
        items: Result<Vec<MeasuredItem>, String>,
        record: &RunRecord,
        changed: Option<&Lines>,
    ) -> Row {
        let (checks, mut row) = (&self.project.config.checks, Row::new(task.target, task.signal));
        let items = if task.signal == Signal::Size {
            task.files.iter().map(|file| self.size_of(file)).collect()
        } else {
            items
        };
        let row_of = &mut row;
        match (task.signal, items) {
            (_, Err(cause)) => row_of.conclude(Verdict::Missing, cause),
            (Signal::Coverage, _) => checks
                .coverage
                .iter()
                .for_each(|table| judge::coverage(row_of, &task.files, &task.tests, record, changed, table)),
            (Signal::Size, Ok(items)) => checks
                .size
                .iter()
                .for_each(|table| judge::limit(row_of, &items, "max_lines", (table.max_lines, table.warn_lines))),
            (Signal::Complexity, Ok(mut items)) => {
                items.iter_mut().for_each(|function| function.name += " has complexity");
                checks.complexity.iter().for_each(|table| judge::limit(row_of, &items, "max", (table.max, table.warn)));
            }
            (Signal::Deps, Ok(items)) => checks.deps.iter().for_each(|table| judge::deps(row_of, &items, table)),
            (Signal::Mutation, Ok(items)) => {
                checks.mutation.iter().for_each(|table| judge::mutation(row_of, &items, table.caught.0))
            }
            _ => judge::tests(row_of, &task.tests, record),
        }
        row
    }

    fn size_of(&self, file: &str) -> Result<MeasuredItem, String> {
        let bytes =
            files::read(self.project.root.join(file)).map_err(|error| format!("cannot read {file}: {error}"))?;
        let value = bytes.split_inclusive(|byte| *byte == b'\n').count() as u64;
        Ok(MeasuredItem { file: file.into(), line: None, name: "its number of lines is".into(), value })
    }
}
