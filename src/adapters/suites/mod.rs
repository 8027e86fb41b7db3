//! A suite that `tamiz.toml` declares: any runner, selected by its `inputs` and by traces of its tests.

mod proposals;
mod results;
mod runner;
mod selection;

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tamiz_actors::internal::Patterns;
use tamiz_actors::protocol::{
    Handshake, HandshakeParams, IngestParams, Ingested, RunArgs, RunArgsParams, StaticDeps, StaticDepsParams, TestItem,
};
use tamiz_actors::{Adapter, AdapterResult};

use super::serve::{RunRequest, find_on_path, test_item};
use crate::analysis::fingerprint::fingerprint;
use crate::analysis::recordings::{MANIFESTS, program};
use crate::repo::{Repo, files, paths};
pub use proposals::proposals;

/// A suite as the host hands it over, with the configuration checked. Its paths are from the root.
#[derive(Serialize, Deserialize)]
pub struct Declaration {
    /// Its key under `[suites]`.
    pub key: String,
    pub tests: Patterns,
    pub command: Vec<String>,
    pub folder: String,
    pub inputs: Option<Patterns>,
    pub junit: Option<String>,
    /// The runner's arguments from the configuration.
    pub args: Vec<String>,
    pub has_build_command: bool,
}

pub fn start(name: &str, declaration: Declaration, by_products: Vec<&'static str>) -> Box<dyn Adapter> {
    let (context, repo, proven) = Default::default();
    Box::new(Server { name: name.into(), declaration, by_products, context, repo, proven })
}

struct Server {
    name: String,
    declaration: Declaration,
    by_products: Vec<&'static str>,
    context: HandshakeParams,
    repo: Option<Repo>,
    /// The tests that nothing can affect, whatever other adapters go on to reach.
    proven: BTreeSet<String>,
}

/// The suite in one state of the work tree.
struct Suite<'a> {
    declaration: &'a Declaration,
    repo: Repo,
}

impl Server {
    fn suite(&mut self) -> Result<Suite<'_>> {
        let repo = self.repo.take().map_or_else(|| Repo::open(&self.context, &self.by_products), Ok)?;
        Ok(Suite { declaration: &self.declaration, repo: self.repo.insert(repo).clone() })
    }
}

impl Suite<'_> {
    fn tests(&self) -> Vec<&str> {
        self.repo.files().filter(|path| self.declaration.tests.matches(path)).collect()
    }

    fn is_report(&self, path: &str) -> bool {
        self.declaration.junit.as_deref().and_then(paths::glob).is_some_and(|glob| glob.is_match(path))
    }

    /// A fingerprint of how the tests are started.
    fn runner(&self) -> u64 {
        let Declaration { command, folder, args, junit, .. } = self.declaration;
        let on_path = command.first().filter(|name| !name.contains(['/', '{'])).and_then(|name| find_on_path(name));
        fingerprint((command, folder, args, junit, on_path.and_then(|path| program(&path))))
    }

    /// The same, with the packages that are installed for the tests of a folder.
    fn environment(&self, folder: &str) -> u64 {
        let above = paths::upwards(folder).flat_map(|above| self.repo.children(above));
        let manifests = above.filter(|path| paths::has_name(&MANIFESTS, path));
        let content = |path| (path, files::hash(self.repo.root.join(path)).ok().map(|hash| *hash.as_bytes()));
        fingerprint((self.runner(), Vec::from_iter(manifests.map(content))))
    }
}

impl Adapter for Server {
    fn handshake(&mut self, params: HandshakeParams) -> AdapterResult<Handshake> {
        self.context = params;
        let mut handshake = Handshake::new(&self.name, env!("CARGO_PKG_VERSION"));
        (handshake.capabilities.cross_language, handshake.capabilities.fingerprinting) = (true, false);
        Ok(handshake)
    }

    /// Every selection begins here, and the files may have changed since the last.
    fn discover(&mut self) -> AdapterResult<Vec<TestItem>> {
        (self.repo, self.proven) = Default::default();
        let item = |path| TestItem { component: None, ..test_item(path, path, "") };
        Ok(self.suite()?.tests().into_iter().map(item).collect())
    }

    fn static_deps(&mut self, params: StaticDepsParams) -> AdapterResult<StaticDeps> {
        let (mut proven, name) = (std::mem::take(&mut self.proven), self.name.clone());
        let mut suite = self.suite()?;
        suite.repo = suite.repo.comparing_with(&params.before);
        let mut deps = selection::answer(&suite, &name, &params, &mut proven);
        deps.environment = params.report_environment.then(|| format!("{:016x}", suite.runner()));
        self.proven = proven;
        Ok(deps)
    }

    fn run_args(&mut self, params: RunArgsParams) -> AdapterResult<RunArgs> {
        let scratch = params.scratch.clone().ok_or("a declared suite runs only under tamiz")?.into();
        Ok(runner::run_args(&self.suite()?, &RunRequest { params, scratch })?)
    }

    fn ingest(&mut self, params: IngestParams) -> AdapterResult<Ingested> {
        Ok(results::read(&self.suite()?, params.run.ok_or("a declared suite runs only under tamiz")?))
    }
}
