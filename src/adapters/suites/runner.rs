//! Fills in a suite's command.

use anyhow::Result;
use tamiz_actors::protocol::{Invocation, RunArgs};

use super::Suite;
use crate::adapters::serve::{RunRequest, invocation};
use crate::adapters::tracer;
use crate::repo::paths;

const ONE: &str = "{test}";
const SEVERAL: &str = "{tests}";

pub fn run_args(suite: &Suite, request: &RunRequest) -> Result<RunArgs> {
    let (mut reply, selected) = (RunArgs::default(), &request.params.selected);
    let tracer = request.params.record.then(|| tracer::command(&suite.repo)).transpose().unwrap_or_else(|cause| {
        let key = &suite.declaration.key;
        reply.warnings.push(format!("{key} cannot be traced here ({cause}), so its tests depend on all its `inputs`"));
        None
    });
    let takes_several = suite.declaration.command.iter().any(|word| word == SEVERAL);
    if takes_several && tracer.is_none() {
        reply.invocations.push(start(suite, selected, request));
        return Ok(reply);
    }
    for test in selected {
        let mut one = start(suite, std::slice::from_ref(test), request);
        if let Some(tracer) = &tracer {
            let trace = format!("{}/{}", request.new_folder()?.recordings()?, tracer::REPORT);
            one.argv.splice(..0, tracer.iter().cloned().chain([format!("--output={trace}"), "--".into()]));
            one.reports.push(trace);
        }
        reply.invocations.push(one);
    }
    // Alone, a file cannot show what it does to another.
    if takes_several && selected.len() > 1 && selected.len() == suite.tests().len() {
        reply.invocations.push(Invocation { tests: Vec::new(), ..start(suite, selected, request) });
    }
    Ok(reply)
}

fn start(suite: &Suite, tests: &[String], request: &RunRequest) -> Invocation {
    let declaration = suite.declaration;
    let names = Vec::from_iter(tests.iter().map(|test| from_folder(&declaration.folder, test)));
    let fill = |(place, word): (usize, &String)| match (word.as_str(), names.first()) {
        (SEVERAL, _) => names.clone(),
        // A bare name would be looked for on PATH.
        (ONE, Some(name)) if place == 0 => vec![format!("./{name}")],
        (_, name) => vec![word.replace(ONE, name.map_or("", String::as_str))],
    };
    let argv = declaration.command.iter().enumerate().flat_map(fill).chain(request.params.args.clone()).collect();
    let mut invocation = Invocation { parallel: false, ..invocation(argv, &declaration.folder, tests.into()) };
    let is_script = declaration.command.iter().any(|word| word.contains(ONE) && word.contains(char::is_whitespace));
    if let Some(name) = names.iter().find(|name| is_script && shell_words::quote(name) != **name) {
        invocation.unavailable =
            Some(format!("the name {name} would be read as code; make {ONE} a word of its own in the command"));
    }
    if let Some(junit) = &declaration.junit {
        let fixed = junit.split(['*', '?', '[', '{']).next().filter(|fixed| fixed != junit);
        invocation.reports.push(fixed.map_or(junit.as_str(), |fixed| paths::or_dot(paths::parent(fixed))).into());
        // Two runners would write the same reports, and so might those of two suites.
        invocation.lock = Some(format!("reports in {}", invocation.reports[0]));
    }
    invocation
}

/// A test's path as the command must spell it, which is never like an option.
fn from_folder(folder: &str, test: &str) -> String {
    let mut ways = paths::upwards(folder).enumerate();
    let (steps, rest) = ways.find_map(|(steps, above)| Some((steps, paths::within(above, test)?))).unwrap_or((0, test));
    let start = if steps == 0 && rest.starts_with(['-', '+', '@']) { "./".into() } else { "../".repeat(steps) };
    start + rest
}
