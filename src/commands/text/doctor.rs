//! What `doctor` found, for a person. Each list is cut short unless it is verbose, so that a monorepo fits a screen.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use tamiz_actors::{Plan, SuiteReport};

use crate::report::{Console, Style, clean, count};
use crate::workflow::environment::Environment;

const NAMED: usize = 3;

pub fn text(found: &Environment, plan: &Plan, console: &Console) -> String {
    let shown = if console.verbose { usize::MAX } else { NAMED };
    let mut text = String::new();
    let adapters =
        found.targets.iter().map(|target| &target.adapter).chain(plan.selected.iter().map(|test| &test.adapter));
    for adapter in BTreeSet::from_iter(adapters) {
        let files: BTreeSet<_> =
            plan.selected.iter().filter(|test| test.adapter == *adapter).map(|test| &test.file).collect();
        let _ =
            writeln!(text, "{}: {}", console.out.paint(Style::Bold, &clean(adapter)), count(files.len(), "test file"));
        text += &tools(found, adapter, shown, console);
        text += &suites(plan.suites.iter().filter(|suite| suite.adapter == *adapter), shown);
    }
    let heading = format!("Nobody runs {}", count(plan.unclaimed.len(), "file")) + " with the name of a test";
    text += &list("", &heading, &plan.unclaimed, shown);
    if plan.unclaimed.is_empty() && !text.is_empty() {
        text += "A runner claims every file of these languages that looks like a test.\n";
    }
    text
}

fn tools(found: &Environment, adapter: &str, shown: usize, console: &Console) -> String {
    let (mut present, mut missing) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
    for target in found.targets.iter().filter(|target| target.adapter == adapter) {
        for tool in &target.tools {
            match &tool.version {
                Some(version) => drop(present.insert(format!("{} {version}", tool.name))),
                None => {
                    missing.entry((tool.name, tool.signal, tool.how_to_get)).or_default().push(target.target.clone())
                }
            }
        }
    }
    let mut text = String::new();
    if !present.is_empty() {
        let _ = writeln!(text, "  Tools: {}", clean(&Vec::from_iter(present).join(", ")));
    }
    for ((name, signal, how_to_get), targets) in missing {
        let heading = format!("{name} is missing, and needed for {}; {how_to_get}", signal.as_str());
        text += &list("  ", &console.out.paint(Style::Red, &heading), &targets, shown);
    }
    text
}

fn suites<'a>(suites: impl Iterator<Item = &'a SuiteReport>, shown: usize) -> String {
    let (mut certain, mut asked, mut whole) = (Vec::new(), Vec::new(), Vec::new());
    for suite in suites {
        match &suite.doubt {
            None => certain.push(suite.id.clone()),
            Some(doubt) => {
                if suite.runs_whole { &mut whole } else { &mut asked }.push(format!("{}: {doubt}", suite.id))
            }
        }
    }
    let section =
        |(heading, lines): (&str, Vec<String>)| list("  ", &format!("{heading} ({})", lines.len()), &lines, shown);
    [
        ("Suites that are certain", certain),
        ("Suites that are asked of the runner", asked),
        ("Suites that run whole", whole),
    ]
    .map(section)
    .concat()
}

fn list(indent: &str, heading: &str, lines: &[String], shown: usize) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let more = (lines.len() > shown).then(|| format!("and {} more; -v lists them", lines.len() - shown));
    let lines = lines.iter().take(shown).map(|line| clean(line)).chain(more);
    lines.fold(format!("{indent}{heading}:\n"), |text, line| format!("{text}{indent}  {line}\n"))
}
