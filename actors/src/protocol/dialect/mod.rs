//! Every known way in which real adapters depart from the published protocol.
//! Code outside this module sees the published shapes only.

mod decode;
mod ids;

use std::path::{Path, PathBuf};

pub(crate) use decode::{Decoder, Dependencies};
pub(crate) use ids::NodeMatcher;

use super::{Handshake, IngestParams, Invocation, RunArgs};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Dialect {
    #[default]
    Published,
    /// testaruda's Python, TypeScript and Clojure adapters.
    DirectImports,
    /// testaruda's Rust adapter, which also overlooks some tests.
    DirectImportsPartialDiscovery,
    Titi,
    Julia,
}

impl Dialect {
    pub fn of(handshake: &Handshake) -> Self {
        match handshake.name.as_str() {
            "python-adapter" | "typescript-adapter" | "testaruda-adapter-clojure" => Self::DirectImports,
            "rust-adapter" => Self::DirectImportsPartialDiscovery,
            "titi" => Self::Titi,
            "testimonial-adapter" => Self::Julia,
            _ => Self::Published,
        }
    }

    pub fn direct_imports_only(self) -> bool {
        matches!(self, Self::DirectImports | Self::DirectImportsPartialDiscovery)
    }

    pub fn may_overlook_tests(self) -> bool {
        matches!(self, Self::DirectImportsPartialDiscovery | Self::Titi)
    }

    /// The one invocation that a reply without `invocations` describes.
    pub fn invocation(self, reply: RunArgs, tests: &[String], args: &[String], scratch: &Path) -> Invocation {
        let mut argv = reply.runner_args;
        let mut reports: Vec<_> = reply.collection_path.into_iter().filter(|path| !path.is_empty()).collect();
        // Several adapters name the same file, and would read each other's results.
        let mut lock = reports.first().cloned();
        if self == Self::Titi && argv.get(1).is_some_and(|word| word == "test") {
            let folder = scratch.join("reports").to_string_lossy().into_owned();
            argv.extend(["--logger", "trx", "--results-directory", &folder].map(String::from));
            reports.push(folder);
            lock = Some("titi".into());
        }
        argv.extend_from_slice(args);
        Invocation { argv, tests: tests.to_vec(), reports, lock, ..Invocation::default() }
    }

    /// The `ingest` requests for a finished invocation of [`Self::invocation`].
    pub fn ingest_requests(self, run: &PlainRun, read: impl Fn(&Path) -> String) -> Vec<IngestParams> {
        let text = |path: &PathBuf| Some(path.to_string_lossy().into_owned());
        let ending = |end: &'static str| run.reports.iter().filter(move |path| path.to_string_lossy().ends_with(end));
        match self {
            Self::Titi => ending(".trx")
                .map(|trx| IngestParams {
                    trx_path: text(trx),
                    cobertura_path: ending(".cobertura.xml").next().and_then(text),
                    ..IngestParams::default()
                })
                .collect(),
            // It accepts JSON lines only and its command writes none, so the exit status is all there is.
            Self::Julia => {
                let outcome = if run.succeeded { "passed" } else { "failed" };
                let line = |id| format!("{}\n", serde_json::json!({"test_id": id, "outcome": outcome}));
                vec![IngestParams { run_output: run.tests.iter().map(line).collect(), ..IngestParams::default() }]
            }
            _ => {
                let report = run.reports.first();
                let run_output = read(report.map_or(run.console, PathBuf::as_path));
                // Several adapters take empty output for an error.
                if run_output.trim().is_empty() {
                    return Vec::new();
                }
                vec![IngestParams { run_output, trx_path: report.and_then(text), ..IngestParams::default() }]
            }
        }
    }
}

pub(crate) struct PlainRun<'a> {
    pub tests: &'a [String],
    pub console: &'a Path,
    pub reports: &'a [PathBuf],
    pub succeeded: bool,
}

#[cfg(test)]
mod tests;
