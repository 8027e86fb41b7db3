//! Removes what an earlier command wrote, so that no later step takes it for the result of this one.

use std::path::{Path, PathBuf};

use super::cli::{Command, Outputs};

/// The files that a command is to replace.
#[derive(Default)]
pub struct StaleOutputs(Vec<PathBuf>);

impl StaleOutputs {
    pub fn of(command: &Command) -> Self {
        match command {
            Command::Select(args) => Self::new([&args.output], &args.replay),
            Command::Run(args) => Self::of_run(&args.outputs, &args.plan),
            Command::Merge(args) => Self::of_run(&args.outputs, args.records.iter().chain([&args.plan])),
            Command::Check(args) => Self::new([&args.output], None),
            Command::Estimate(args) => Self::new([&args.html], None),
            Command::Report(args) => Self::new([&args.output, &args.perfetto], &args.record),
            _ => Self::default(),
        }
    }

    pub fn of_run<'a>(outputs: &Outputs, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self::new([&outputs.output, &outputs.junit, &outputs.html], inputs)
    }

    /// A file that is also an input is spared.
    pub fn new<'a, const N: usize>(
        outputs: [&Option<PathBuf>; N],
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Self {
        let inputs: Vec<_> = inputs.into_iter().filter_map(|path| path.canonicalize().ok()).collect();
        let is_input = |path: &PathBuf| path.canonicalize().is_ok_and(|path| inputs.contains(&path));
        Self(outputs.into_iter().flatten().filter(|path| !is_input(path)).cloned().collect())
    }

    /// If a file cannot be removed, it cannot be replaced either, and that is reported.
    pub fn remove(&self) {
        for path in self.0.iter().filter(|path| path.is_file() && !is_stream(path)) {
            // Output is written through a link, so the link stays.
            let _ = if path.is_symlink() { std::fs::write(path, "") } else { std::fs::remove_file(path) };
        }
    }
}

/// `/dev/stdout` leads to a regular file when a shell redirects it.
fn is_stream(path: &Path) -> bool {
    path.is_symlink() && (path.starts_with("/dev") || path.starts_with("/proc"))
}
