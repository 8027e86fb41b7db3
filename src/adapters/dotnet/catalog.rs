//! The tools that a package needs.

use tamiz_actors::protocol::Signal;

use crate::adapters::serve::tools::{LIZARD, Needed, Tool};
use crate::repo::Repo;

const SDK: Tool =
    Tool { name: "dotnet", signal: Signal::Test, probe: &["dotnet", "--version"], how_to_get: "install the .NET SDK" };

pub fn of(_: &Repo, _: &str) -> Vec<Needed> {
    vec![SDK.into(), LIZARD.into()]
}
