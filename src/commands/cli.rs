//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};

use crate::config::Level;
use crate::report::plan::Listing;

/// Selects the tests that a git change can affect, and runs them.
#[derive(Parser)]
#[command(
    version,
    disable_help_subcommand = true,
    after_help = "For adapters and packaging: adapter, check-adapter, schema, generate"
)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Work as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// The form of the result on stdout
    #[arg(long, global = true, default_value = "text")]
    pub format: Format,
    /// The same as --format json
    #[arg(long, global = true, hide = true)]
    pub json: bool,
    /// The form of the diagnostics on stderr
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        default_value = "text",
        env = "TAMIZ_LOG_FORMAT",
        hide_env = true
    )]
    pub log_format: Format,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", num_args = 0..=1, default_missing_value = "always")]
    pub color: ColorChoice,
    /// Show failures and the summary only
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// Show every reason and each runner's command
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

// Each adapter is this program again, so only the flags of the command that is given are built.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Select the affected tests, run them and keep the results
    #[command(alias = "exec", after_help = "Example:\n  tamiz run --base origin/main --junit report.xml")]
    Run(Box<RunArgs>),
    /// Run what each save affects, until interrupted
    #[command(after_help = "Example:\n  tamiz watch")]
    Watch(WatchArgs),
    /// Print the tests that the change can affect
    #[command(after_help = "Example:\n  tamiz select --files src/cart.py")]
    Select(SelectArgs),
    /// Say why a test is or is not selected, or what a file reaches
    #[command(after_help = "Example:\n  tamiz explain tests/test_cart.py")]
    Explain(ExplainArgs),
    /// Show what the last commits would have selected, and how to select less
    #[command(after_help = "Example:\n  tamiz estimate --commits 100")]
    Estimate(EstimateArgs),
    /// Hold the affected packages against the budgets under [checks]
    #[command(after_help = "Example:\n  tamiz check --signal coverage")]
    Check(CheckArgs),
    /// Write a run as one HTML page
    #[command(after_help = "Example:\n  tamiz report --output report.html")]
    Report(ReportArgs),
    /// Print the chains from the change to its tests as a graph
    #[command(after_help = "Example:\n  tamiz graph --as mermaid")]
    Graph(GraphArgs),
    /// Print a GitHub Actions matrix of shards for a saved plan
    #[command(after_help = "Example:\n  tamiz matrix --plan plan.json --target 5m")]
    Matrix(MatrixArgs),
    /// Join the shards' run records, and check that they are complete
    #[command(after_help = "Example:\n  tamiz merge --plan plan.json run-1.json run-2.json")]
    Merge(MergeArgs),
    /// Seed faults in a copy, and measure what selection catches and skips
    #[command(after_help = "Example:\n  tamiz audit --faults 50")]
    Audit(AuditArgs),
    /// Show time saved, fallbacks, misses, and the flakiest and slowest tests
    #[command(after_help = "Example:\n  tamiz stats --json")]
    Stats,
    /// Export or import the history
    #[command(subcommand, after_help = "Example:\n  tamiz store export history.db")]
    Store(StoreCommand),
    /// Show the suites and tools found, the tests that nobody runs, and how to get what is missing
    #[command(after_help = "Example:\n  tamiz doctor")]
    Doctor,
    /// Pin the versions of the tools in tamiz.lock
    #[command(after_help = "Example:\n  tamiz lock")]
    Lock,
    /// Write a commented tamiz.toml
    #[command(after_help = "Example:\n  tamiz init")]
    Init,
    /// Serve a built-in adapter on stdin and stdout
    #[command(hide = true, after_help = "Example:\n  tamiz adapter python")]
    Adapter {
        name: String,
        /// The declaration of the suite that it is to serve
        #[arg(long, hide = true)]
        suite: Option<String>,
        /// Words that enter the environment of its runners
        #[arg(last = true)]
        prefix: Vec<String>,
    },
    /// Check an adapter against the protocol, and explain each deviation
    #[command(hide = true, after_help = "Example:\n  tamiz check-adapter ./my-adapter --flag")]
    CheckAdapter(CheckAdapterArgs),
    /// Print the JSON Schema of a protocol message, the plan or the run record
    #[command(hide = true, after_help = "Example:\n  tamiz schema plan")]
    Schema { name: String },
    /// Print the man page, the command reference or shell completions
    #[command(hide = true, after_help = "Example:\n  tamiz generate bash")]
    Generate { what: Generated },
    /// Run a command with no network but loopback
    #[command(hide = true)]
    Isolate {
        #[arg(last = true)]
        command: Vec<OsString>,
    },
    /// Run a command, and note the files that it uses
    #[command(hide = true)]
    TraceFiles {
        #[arg(long)]
        root: PathBuf,
        #[arg(long)]
        git: Vec<PathBuf>,
        #[arg(long)]
        output: Option<PathBuf>,
        #[arg(long)]
        inbox: Option<PathBuf>,
        #[arg(long)]
        report: Vec<PathBuf>,
        #[arg(last = true)]
        command: Vec<OsString>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Generated {
    Man,
    Reference,
    Bash,
    Zsh,
    Fish,
}

#[derive(Args)]
pub struct ChangeArgs {
    /// Compare with the merge base of REV and HEAD [default: the pull request's base, else the default branch]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Accepted if it names the commit that is checked out
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
    /// Alone: what if these changed? With --base: limit the change to these
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub files: Vec<String>,
    /// Select every test
    #[arg(long)]
    pub all: bool,
    /// Select every test, and report what selection would have skipped and missed
    #[arg(long, conflicts_with = "all")]
    pub shadow: bool,
    /// How finely to select [default: recorded]
    #[arg(long)]
    pub level: Option<Level>,
    /// Record every exchange with the adapters in FILE
    #[arg(long, value_name = "FILE")]
    pub transcript: Option<PathBuf>,
}

#[derive(Args)]
pub struct SelectArgs {
    #[command(flatten)]
    pub change: ChangeArgs,
    /// Of the affected tests, select only those under these paths
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "replay")]
    pub only: Vec<String>,
    /// Exit 10 if everything must run, and 20 if nothing must
    #[arg(long)]
    pub exit_code: bool,
    /// Save the plan in FILE, for `run --plan`
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Print a plain list, one entry a line
    #[arg(long, value_name = "WHAT")]
    pub list: Option<Listing>,
    /// End the entries of --list with NUL
    #[arg(short = 'z', requires = "list")]
    pub null: bool,
    /// Select from a transcript, with no repository and no adapter
    #[arg(long, value_name = "FILE", conflicts_with = "ChangeArgs")]
    pub replay: Option<PathBuf>,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub change: ChangeArgs,
    /// Of the affected tests, run only those under these paths
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "plan")]
    pub only: Vec<String>,
    /// Run a plan that `select` saved
    #[arg(long, value_name = "FILE", conflicts_with = "ChangeArgs")]
    pub plan: Option<PathBuf>,
    /// Run part I of N, counting from 1; `auto` or `auto/N` reads the CI's variables
    #[arg(long, value_name = "I/N")]
    pub shard: Option<String>,
    /// Also record what each test executed, where its adapter can
    #[arg(long)]
    pub record: bool,
    /// Also measure coverage, and hold it against [checks.coverage]; `merge` does that for shards
    #[arg(long, conflicts_with = "record")]
    pub coverage: bool,
    /// Run tests again even if they have passed as they are, here or in the shared store
    #[arg(long)]
    pub no_reuse: bool,
    /// How many cores all runners together may use [default: all]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Stop all runners once one has failed
    #[arg(long)]
    pub fail_fast: bool,
    /// End a runner, with its descendants, after this long, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = crate::config::parse_duration)]
    pub timeout: Option<Duration>,
    /// Run failed tests up to N more times; one that then passes is flaky
    #[arg(long, value_name = "N")]
    pub retries: Option<u32>,
    /// Pass ARG to the runners of one adapter
    #[arg(long, value_name = "ADAPTER=ARG")]
    pub runner_arg: Vec<String>,
    #[command(flatten)]
    pub outputs: Outputs,
    /// Arguments for the runner, when the tests belong to one adapter
    #[arg(last = true, value_name = "RUNNER_ARGS")]
    pub passed_through: Vec<String>,
}

#[derive(Args)]
pub struct WatchArgs {
    /// Compare with the merge base of REV and HEAD [default: the default branch]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// How finely to select [default: recorded]
    #[arg(long)]
    pub level: Option<Level>,
    /// How many cores all runners together may use [default: all]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Arguments for the runner, when the tests belong to one adapter
    #[arg(last = true, value_name = "RUNNER_ARGS")]
    pub passed_through: Vec<String>,
}

#[derive(Args, Default)]
pub struct Outputs {
    /// Save the run record in FILE
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write one JUnit XML report for all languages
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write the report as one HTML page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Append a Markdown summary to FILE
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Annotate failures for GitHub Actions, and append to its step summary
    #[arg(long)]
    pub github: bool,
}

#[derive(Args)]
pub struct MergeArgs {
    /// The plan that the shards ran
    #[arg(long, value_name = "FILE")]
    pub plan: PathBuf,
    /// The shards' run records
    #[arg(value_name = "RUN.json")]
    pub records: Vec<PathBuf>,
    #[command(flatten)]
    pub outputs: Outputs,
}

#[derive(Args)]
pub struct ExplainArgs {
    #[arg(value_name = "TEST_OR_PATH")]
    pub subject: String,
    #[command(flatten)]
    pub change: ChangeArgs,
}

#[derive(Args)]
pub struct EstimateArgs {
    /// How many commits to replay, from HEAD back along first parents
    #[arg(long, value_name = "N", default_value = "30")]
    pub commits: NonZeroUsize,
    /// Also write the estimate, with a chart, as one HTML page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

#[derive(Args)]
pub struct CheckArgs {
    #[command(flatten)]
    pub change: ChangeArgs,
    /// Check only this signal
    #[arg(long, value_parser = ["test", "coverage", "size", "complexity", "deps", "mutation"])]
    pub signal: Vec<String>,
    /// Check only this file or folder, whether or not it changed
    #[arg(long, value_name = "PATH")]
    pub file: Vec<String>,
    /// Check only the package in this folder, whether or not it changed
    #[arg(long, value_name = "DIR")]
    pub package: Vec<String>,
    /// Run only the cases with this in their names
    #[arg(long, value_name = "TEXT")]
    pub name: Option<String>,
    /// How many cores all tools together may use [default: all]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// End a tool, with its descendants, after this long, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = crate::config::parse_duration)]
    pub timeout: Option<Duration>,
    /// Save the record in FILE
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct AuditArgs {
    /// Go on until the tests have caught this many; each takes a run of the whole suite
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub faults: usize,
    /// Decides which faults are seeded
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// Seed faults only in files that match [default: all source but tests, examples and scripts]
    #[arg(long, value_name = "GLOB", num_args = 1..)]
    pub files: Vec<String>,
}

#[derive(Args)]
pub struct ReportArgs {
    /// A run record, of one run or of a merge [default: the last run]
    #[arg(value_name = "RUN.json")]
    pub record: Option<PathBuf>,
    /// Where to write the page [default: .tamiz/report.html]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Also write the timeline as a trace file that Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub perfetto: Option<PathBuf>,
}

#[derive(Args)]
pub struct GraphArgs {
    #[command(flatten)]
    pub change: ChangeArgs,
    /// Draw a plan that `select` saved
    #[arg(long, value_name = "FILE", conflicts_with = "ChangeArgs")]
    pub plan: Option<PathBuf>,
    /// The notation; --format json gives JSON
    #[arg(long = "as", value_name = "NOTATION", default_value = "dot")]
    pub notation: Notation,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Notation {
    Dot,
    Mermaid,
}

#[derive(Args)]
pub struct MatrixArgs {
    /// A plan that `select` saved
    #[arg(long, value_name = "FILE")]
    pub plan: PathBuf,
    /// How much recorded test time one shard should hold
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = crate::config::parse_duration)]
    pub target: Duration,
    /// The most shards to use
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..=256))]
    pub max: u16,
}

#[derive(Subcommand)]
pub enum StoreCommand {
    /// Write the history to a new file
    #[command(after_help = "Example:\n  tamiz store export history.db")]
    Export { file: PathBuf },
    /// Add an exported history to this one
    #[command(after_help = "Example:\n  tamiz store import history.db")]
    Import { file: PathBuf },
}

#[derive(Args)]
pub struct CheckAdapterArgs {
    /// The deadline for each request
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = crate::config::parse_duration)]
    pub timeout: Duration,
    /// The adapter's command
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    pub command: Vec<String>,
}
