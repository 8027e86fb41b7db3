//! The project that a command works on: its root, its configuration and its adapters.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tamiz_actors::internal::{Patterns, Suite};
use tamiz_actors::{AdapterSpec, Subprocess};

use super::ci;
use crate::adapters::{self, BuiltIn, Declaration};
use crate::config::shared::Mode;
use crate::config::{self, AdapterConfig, BuiltInAdapters, Config};
use crate::repo::git::{self, Git};
use crate::store::shared::entries::Setting;
use crate::store::shared::{Options, SharedStore};

/// A first parse of a very large repository takes longer than any other adapter's answer should.
const BUILT_IN_TIMEOUT: Duration = Duration::from_secs(300);
const BUILT_IN_MAX_LINE: usize = 1 << 30;

pub struct Project {
    pub root: PathBuf,
    pub top_level: PathBuf,
    pub cwd: PathBuf,
    pub git: Git,
    pub config: Config,
    pub shared: Option<SharedStore>,
    /// Found when the shared store first needs it.
    pub setting: OnceLock<Setting>,
}

impl Project {
    /// The root is the nearest folder with a configuration, else the outermost one with a
    /// package manifest, else the top of the work tree.
    pub fn open() -> Result<Self> {
        let cwd =
            std::env::current_dir().and_then(|cwd| cwd.canonicalize()).context("cannot read the current folder")?;
        let top_level = Git::at(&cwd).top_level()?;
        let inside = || cwd.ancestors().take_while(|folder| folder.starts_with(&top_level));
        let configured = inside().find(|folder| config::FILE_NAMES.iter().any(|name| folder.join(name).exists()));
        let root = configured
            .or_else(|| inside().filter(|folder| adapters::has_manifest(folder)).last())
            .unwrap_or(&top_level)
            .to_owned();
        let built_in = BuiltInAdapters {
            names: adapters::BUILT_IN.iter().map(|built_in| built_in.name).collect(),
            files: adapters::WITH_PACKAGES.iter().flat_map(|built_in| built_in.files).copied().collect(),
            covering: adapters::covering,
        };
        let mut config = Config::load(&root, &built_in)?;
        config.shared.heed_variables()?;
        let mut project = Self::unshared(config, root.clone(), top_level, cwd);
        project.shared = project.config.shared.url.as_ref().map(|url| project.shared_store(url)).transpose()?;
        Ok(project)
    }

    pub fn unshared(config: Config, root: PathBuf, top_level: PathBuf, cwd: PathBuf) -> Self {
        Self { config, git: Git::at(&root), root, top_level, cwd, shared: None, setting: OnceLock::new() }
    }

    fn shared_store(&self, url: &str) -> Result<SharedStore> {
        let (timeout, writes) = (self.config.shared.timeout(), self.config.shared.mode == Mode::Write);
        SharedStore::new(
            &self.root,
            Options { url, timeout, writes, scope: ci::scope(&self.git), project: &self.prefix() },
        )
    }

    /// The root's path within the work tree, ending in `/` unless it is empty.
    pub fn prefix(&self) -> String {
        let inside = self.root.strip_prefix(&self.top_level).unwrap_or(Path::new(""));
        inside.iter().map(|part| format!("{}/", part.to_string_lossy())).collect()
    }

    /// The configured adapters and suites, and the built-in adapters that `is_needed` picks.
    pub fn adapters(&self, is_needed: impl Fn(&BuiltIn) -> bool) -> Result<Vec<(Suite, AdapterSpec)>> {
        let external = self.config.adapters.iter().filter(|(_, config)| config.command.is_some());
        // Whoever has written an adapter for C does not want its tests run a second time.
        let answers_for_c = |files: &Patterns| {
            !files.matches("file.unknown") && ["file.c", "file.cc", "file.cpp"].iter().any(|path| files.matches(path))
        };
        let has_own_c = external.clone().any(|(_, config)| config.files.as_ref().is_some_and(answers_for_c));
        let built_in = adapters::BUILT_IN.iter().filter(|it| is_needed(it) && !(has_own_c && it.name == "cmake"));
        let declared = self.config.suites.values().map(|suite| suite.adapter.as_str());
        let names = built_in.map(|built_in| built_in.name).chain(external.map(|(name, _)| name.as_str()));
        let with_config = |name| (name, self.config.adapters.get(name).cloned().unwrap_or_default());
        let configured = BTreeSet::from_iter(names.chain(declared)).into_iter().map(with_config);
        configured
            .filter(|(_, config)| config.enabled != Some(false))
            .map(|(name, config)| self.adapter(name, config))
            .collect()
    }

    fn adapter(&self, name: &str, config: AdapterConfig) -> Result<(Suite, AdapterSpec)> {
        let (declaration, prefix) = (self.declaration(name, &config), self.config.prefix(name));
        let usual_files = adapters::find(name).map_or(&["**"][..], |built_in| built_in.files);
        let files = config.files.or(declaration.as_ref().map(|declaration| declaration.tests.clone()));
        let suite = Suite {
            name: name.into(),
            files: files.map_or_else(|| Patterns::new(usual_files.iter().copied()), Ok).map_err(|it| anyhow!(it))?,
            direct_imports_only: config.direct_imports_only,
            has_fallback_command: config.fallback_command.is_some(),
            built_in: config.command.is_none(),
            is_declared: declaration.is_some(),
        };
        let mut own = vec![own_executable()?, "adapter".into(), name.into()];
        own.extend(declaration.map(|it| serde_json::to_string(&it)).transpose()?.map(|json| format!("--suite={json}")));
        let process = match config.command {
            Some(words) => subprocess(words.0),
            None => subprocess([&own, &["--".into()][..], prefix].concat())
                // A prefix may need any variable.
                .allow_env((!prefix.is_empty()).then_some("*"))
                .max_line(BUILT_IN_MAX_LINE)
                .allow_env(["GIT_*", "TAMIZ_LOG"])
                .allow_env(git::VARIABLES),
        };
        let mut spec = AdapterSpec::from_suite(suite.clone(), process.allow_env(config.pass_env).into());
        if let Some(timeout) = config.timeout.map(|span| span.0).or(suite.built_in.then_some(BUILT_IN_TIMEOUT)) {
            spec = spec.timeout(timeout);
        }
        Ok((suite, spec))
    }

    fn declaration(&self, adapter: &str, config: &AdapterConfig) -> Option<Declaration> {
        let (key, suite) = self.config.suite(adapter)?;
        Some(Declaration {
            key: key.clone(),
            tests: suite.tests.clone(),
            command: suite.command.0.clone(),
            folder: suite.folder.0.clone(),
            inputs: suite.inputs.clone(),
            junit: suite.junit.clone().map(|glob| glob.0),
            args: config.args.clone(),
            has_build_command: config.build_command.is_some(),
        })
    }
}

/// Any adapter may be written in any language, so each gets the variables that locate toolchains.
pub fn subprocess(argv: Vec<String>) -> Subprocess {
    Subprocess::new(argv).allow_env(adapters::toolchain_variables())
}

pub fn own_executable() -> Result<String> {
    Ok(std::env::current_exe().context("cannot find tamiz's own executable")?.to_string_lossy().into())
}
