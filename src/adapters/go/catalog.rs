//! The tools that a package needs.

use tamiz_actors::protocol::Signal;

use crate::adapters::serve::tools::{LIZARD, Needed, Tool};
use crate::repo::Repo;

const GO: Tool = Tool {
    name: "go",
    signal: Signal::Test,
    probe: &["go", "version"],
    how_to_get: "install it from https://go.dev/dl",
};

pub fn of(_: &Repo, _: &str) -> Vec<Needed> {
    vec![GO.into(), LIZARD.into()]
}
