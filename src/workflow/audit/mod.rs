//! Measures selection on the user's own repository: seeds faults in a copy, and compares each plan with what fails.

mod findings;
mod scratch;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use ruff_source_file::LineIndex;
use tamiz_actors::Plan;
use tamiz_actors::internal::{Patterns, RunOutcome, RunRecord, TestResult};
use tamiz_actors::protocol::Outcome;

use super::interrupt::{Interrupt, interruptible};
use super::observer::Observer;
use super::project::Project;
use crate::adapters::{self, Fault};
use crate::config::Level;
use crate::repo::paths;
use crate::report::{clean, count};
pub use findings::Findings;
use scratch::Scratch;

const LEVELS: [Level; 3] = [Level::File, Level::Name, Level::Recorded];
/// Most faults in code that no test runs are never caught, so the search must end somewhere.
const TRIES_FOR_EACH: usize = 5;

pub struct Request {
    /// The audit goes on until the tests have caught this many.
    pub faults: usize,
    pub seed: u64,
    /// Globs of the files to seed faults in; if empty, all source but tests, examples and scripts.
    pub files: Vec<String>,
}

struct Site {
    path: String,
    fault: Fault,
}

pub fn audit(project: &Project, args: &Request, observer: &impl Observer) -> Result<Findings> {
    interruptible(async |interrupt| seed_faults(project, args, interrupt, observer).await)
}

async fn seed_faults(
    project: &Project,
    args: &Request,
    interrupt: &Interrupt,
    observer: &impl Observer,
) -> Result<Findings> {
    let scratch = Scratch::of(project)?;
    observer.progress("Running and recording the whole suite in a copy");
    let baseline: RunRecord = scratch.tamiz(&["run", "--all", "--record"], interrupt).await?;
    if !baseline.results.iter().any(|result| result.outcome == Outcome::Passed) {
        let cause = baseline.problems.first().map_or("no test passed", |problem| &problem.message);
        bail!("the suite cannot be audited: {cause}; make `tamiz run --all` work first");
    }
    scratch.keep_history()?;
    let broken: BTreeSet<_> =
        baseline.results.iter().filter(|result| result.outcome > Outcome::Passed).map(|result| &result.id).collect();
    if !broken.is_empty() {
        observer.warning(&format!(
            "{} failed with no fault; their files are selected every time",
            count(broken.len(), "case")
        ));
    }
    let patience = format!("{}s", (Duration::from_millis(baseline.duration_ms) * 4).as_secs() + 10);
    let mut findings = Findings::new(&baseline, &LEVELS);
    for site in
        sites(project, &scratch, &baseline.plan, args)?.into_iter().take(args.faults.saturating_mul(TRIES_FOR_EACH))
    {
        if findings.caught == args.faults {
            break;
        }
        let original = scratch.read(&site.path)?;
        let line = LineIndex::from_source_text(&original).line_index(site.fault.range.start.try_into()?);
        let place = format!("{}:{line}", site.path);
        scratch.write(&site.path, &site.fault.applied_to(&original))?;
        let run: RunRecord =
            scratch.tamiz(&["run", "--all", "--retries", "0", "--timeout", &patience], interrupt).await?;
        scratch.restore_history()?;
        let is_new_failure = |result: &&TestResult| {
            result.outcome == Outcome::Failed && result.test.is_some() && !broken.contains(&result.id)
        };
        // After a hang, what would have failed is unknown.
        let failures: Vec<_> =
            run.results.iter().filter(is_new_failure).filter(|_| run.outcome == RunOutcome::Failed).collect();
        let mut plans = Vec::new();
        for level in ["file", "name", "recorded"].into_iter().filter(|_| !failures.is_empty()) {
            plans.push(scratch.tamiz::<Plan>(&["select", "--base", "HEAD", "--level", level], interrupt).await?);
        }
        scratch.write(&site.path, &original)?;
        let verdict = findings.add(&place, &site.fault, &failures, &plans);
        observer.progress(&clean(&format!("[{}/{}] {place}: {verdict}", findings.caught, args.faults)));
    }
    Ok(findings)
}

/// In an order that the seed decides, taking each kind of fault in turn.
fn sites(project: &Project, scratch: &Scratch, plan: &Plan, args: &Request) -> Result<Vec<Site>> {
    let wanted = Patterns::new(args.files.iter().map(String::as_str)).map_err(anyhow::Error::msg)?;
    let tests: BTreeSet<_> = plan.selected.iter().map(|test| test.file.as_str()).collect();
    let is_product = |path: &str| {
        let is_aside = path.split('/').any(|step| {
            step.starts_with('.') || matches!(step, "doc" | "docs" | "examples" | "benchmarks" | "scripts")
        });
        !is_aside
            && !paths::is_among_tests(path)
            && !tests.contains(path)
            && !path.contains(".config.")
            && !path.ends_with("_test.go")
    };
    let mut sites = Vec::new();
    for path in project
        .git
        .listing(&adapters::by_products())?
        .files
        .into_iter()
        .filter(|path| if args.files.is_empty() { is_product(path) } else { wanted.matches(path) })
    {
        let find = adapters::covering(&path)
            .and_then(adapters::find)
            .and_then(|built_in| built_in.faults)
            .filter(|_| paths::is_code(&path));
        let (Some(find), Ok(text)) = (find, scratch.read(&path)) else { continue };
        sites.extend(find(&path, &text).into_iter().map(|fault| Site { path: path.clone(), fault }));
    }
    if sites.is_empty() {
        bail!(
            "found no source to seed faults in; an audit needs Python, JavaScript, TypeScript, Rust, Go, Java or Kotlin, which --files can name"
        );
    }
    sites.sort_by_cached_key(|site| {
        *blake3::hash(format!("{:?}", (args.seed, &site.path, &site.fault.range, site.fault.kind)).as_bytes())
            .as_bytes()
    });
    let mut turns = std::collections::BTreeMap::new();
    sites.sort_by_cached_key(|site| *turns.entry(site.fault.kind).and_modify(|turn| *turn += 1).or_insert(0));
    Ok(sites)
}
