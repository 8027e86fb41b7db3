//! The tools that a package needs.

use tamiz_actors::protocol::Signal;

use crate::adapters::serve::tools::{LIZARD, Needed, Tool};
use crate::repo::Repo;

const RUSTC: Tool =
    Tool { name: "rustc", signal: Signal::Test, probe: &["rustc", "--version"], how_to_get: "install it with rustup" };
const CARGO: Tool =
    Tool { name: "cargo", signal: Signal::Test, probe: &["cargo", "--version"], how_to_get: "install it with rustup" };
pub const LLVM_COV: Tool = Tool {
    name: "cargo-llvm-cov",
    signal: Signal::Coverage,
    probe: &["cargo", "llvm-cov", "--version"],
    how_to_get: "run `cargo install cargo-llvm-cov` and `rustup component add llvm-tools`",
};
pub const MUTANTS: Tool = Tool {
    name: "cargo-mutants",
    signal: Signal::Mutation,
    probe: &["cargo", "mutants", "--version"],
    how_to_get: "run `cargo install cargo-mutants`",
};

pub fn of(_: &Repo, _: &str) -> Vec<Needed> {
    [RUSTC, CARGO, LLVM_COV, MUTANTS, LIZARD].map(Needed::from).into()
}
