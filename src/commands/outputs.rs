//! Reports a finished run on the console, and in the files that were asked for.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tamiz_actors::internal::RunOutcome;

use super::Status;
use super::cli::Outputs;
use crate::repo::env;
use crate::report::{self, Console, github, html, junit};
use crate::workflow::documents::write_file;
use crate::workflow::estimate;
use crate::workflow::history::Finished;
use crate::workflow::project::Project;

/// One output that cannot be written costs none of the others.
pub fn write(project: &Project, run: Finished, outputs: &Outputs, console: &Console) -> Status {
    let (record, document, mut errors) = (&run.record, run.document, Vec::from_iter(run.error));
    run.warnings.iter().for_each(|warning| console.warning(warning));
    run.advice.iter().for_each(|advice| console.progress(advice));

    let step_summary = env::variable("GITHUB_STEP_SUMMARY").filter(|_| outputs.github).map(PathBuf::from);
    errors.extend(outputs.output.iter().filter_map(|path| write_file(path, &document).err()));
    errors.extend(
        outputs.junit.iter().filter_map(|path| junit::xml(record).and_then(|xml| write_file(path, &xml)).err()),
    );
    errors.extend(
        outputs
            .html
            .iter()
            .filter_map(|path| write_file(path, &html::page(Some(record), estimate::last(project).as_ref())).err()),
    );
    errors.extend(
        outputs.summary.iter().chain(&step_summary).filter_map(|path| append(path, &github::summary(record)).err()),
    );
    if outputs.github {
        console.verbatim(&github::annotations(record, &project.prefix()));
    }
    errors.extend(console.print(&if console.json { document } else { report::run::summary(record, console) }).err());
    errors.iter().for_each(|error| console.error(&format!("{error:#}")));
    match record.outcome {
        RunOutcome::Failed => Status::Failed,
        RunOutcome::Incomplete => Status::Incomplete,
        RunOutcome::Passed if errors.is_empty() => Status::Success,
        RunOutcome::Passed => Status::BadInput,
    }
}

fn append(path: &Path, text: &str) -> Result<()> {
    let file = std::fs::File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}
