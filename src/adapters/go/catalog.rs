//! The tools that a package needs.

use tamiz_actors::protocol::Signal;

use crate::adapters::shared::repo::Repo;
use crate::adapters::shared::tools::{LIZARD, Needed, Tool};

const GO: Tool = Tool {
    name: "go",
    signal: Signal::Test,
    probe: &["go", "version"],
    how_to_get: "install it from https://go.dev/dl",
};

pub fn of(_: &Repo, _: &str) -> Vec<Needed> {
    vec![GO.into(), LIZARD.into()]
}
