//! Java and Kotlin: the module graphs of Maven and Gradle, run with Surefire and Gradle.
//!
//! Main code is followed by module: injection and reflection reach classes that nothing names.

mod catalog;
mod dependencies;
mod discovery;
mod facts;
mod gradle;
mod maven;
mod pom_change;
mod results;
mod runner;
mod tokens;
mod version_catalog;

use std::collections::BTreeMap;

use anyhow::Result;
use tamiz_actors::protocol::{Ingested, RunArgs, Signal, TestItem};

use super::BuiltIn;
use super::shared::graph::Graph;
use super::shared::index::{Extractor, Index};
use super::shared::names::Syntax;
use super::shared::repo::Repo;
use super::shared::{Change, Language, Run, RunRequest, paths, server, test_item};
use discovery::Test;
use facts::Facts;

pub const ADAPTER: BuiltIn = BuiltIn {
    name: "jvm",
    files: &["*.java", "*.kt", "*.groovy", "*.scala"],
    manifests: &["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"],
    needs_manifest: true,
    by_products: &[
        ".gradle/",
        ".kotlin/",
        "**/target/*classes/",
        "**/target/*-reports/",
        "**/target/maven-*/",
        "**/target/generated-*/",
        "**/build/classes/",
        "**/build/tmp/",
        "**/build/reports/",
        "**/build/test-results/",
        "**/build/libs/",
        "**/build/kotlin/",
        "**/build/resources/",
    ],
    variables: &["JAVA_HOME"],
    faults: None,
    signals: &[Signal::Coverage, Signal::Complexity],
    selects_names: false,
    lockfiles: &["gradle.lockfile", "libs.versions.toml"],
    catalog: catalog::of,
    start: server::start::<Jvm>,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tool {
    Maven,
    Gradle,
}

struct Module {
    tool: Tool,
    /// The folder that the tool is started in.
    build_root: String,
    /// Source and resource folders apart from the usual `src/<set>`.
    main_folders: Vec<String>,
    test_folders: Vec<String>,
    uses: Vec<Use>,
    /// Other files and folders that its build reads.
    inputs: Vec<String>,
}

/// A dependency on another module of the repository.
#[derive(Clone)]
struct Use {
    module: String,
    /// Only the user's tests need it.
    by_tests: bool,
    /// It needs the other's test classes.
    of_tests: bool,
}

struct Jvm {
    sources: BTreeMap<String, Facts>,
    /// By folder.
    modules: BTreeMap<String, Module>,
    poms: maven::Poms,
    builds: Vec<gradle::Build>,
    tests: BTreeMap<String, Test>,
}

const SOURCES: Index<Facts> = Index { name: "jvm", extract: facts::of };

impl Language for Jvm {
    const INDEXES: &[&dyn Extractor] = &[&SOURCES];
    const SYNTAX: Syntax = Syntax::undivided(|path| path.ends_with(".java") || path.ends_with(".kt"), facts::outline);

    fn load(repo: &Repo) -> Self {
        let sources = SOURCES.facts(repo, repo.files().filter(|path| super::has_name(ADAPTER.files, path)));
        let (poms, builds) = (maven::Poms::read(repo), gradle::find_all(repo));
        // Where a project keeps both builds, the one with a wrapper is the one in use.
        let mut modules: BTreeMap<_, _> = builds.iter().flat_map(|build| build.modules(repo, &builds)).collect();
        for (folder, module) in poms.modules(repo) {
            if modules.get(&folder).is_none_or(|other| {
                !repo.has_in(&other.build_root, "gradlew") || repo.has_in(&module.build_root, "mvnw")
            }) {
                modules.insert(folder, module);
            }
        }
        let mut jvm = Self { sources, modules, poms, builds, tests: BTreeMap::new() };
        jvm.tests = jvm.discover();
        jvm
    }

    fn tests(&self) -> Vec<TestItem> {
        self.tests.iter().map(|(file, test)| test_item(file, file, &test.module)).collect()
    }

    fn components(&self) -> Vec<&str> {
        self.modules.keys().map(String::as_str).collect()
    }

    fn link(&self, repo: &Repo, change: &Change, graph: &mut Graph) {
        dependencies::link(self, repo, change, graph);
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        let build_of = |id: &str| {
            self.tests
                .get(id)
                .map(|test| &self.modules[&test.module])
                .map(|module| (module.tool, module.build_root.as_str()))
        };
        let invocations = request.by(build_of).into_iter().map(|((tool, root), tests)| match tool {
            Tool::Maven => Ok(self.maven_invocation(repo, root, tests, request)),
            Tool::Gradle => self.gradle_invocation(repo, root, tests, request),
        });
        Ok(RunArgs { invocations: invocations.collect::<Result<_>>()?, ..RunArgs::default() })
    }

    fn installed(_: &Repo, _: &str) -> String {
        super::shared::version_of(&["java", "-version"])
    }

    fn results(&self, repo: &Repo, run: &Run) -> Ingested {
        results::read(self, repo, run)
    }
}

impl Jvm {
    /// The modules that compile or package the file, each with its source set, such as `main` or `test`.
    fn owners<'a>(&'a self, path: &'a str) -> Vec<(&'a str, &'a str)> {
        let declared = self.modules.iter().filter_map(|(folder, module)| {
            let holds = |folders: &[String]| folders.iter().any(|own| paths::contains(own, path));
            let set =
                if holds(&module.test_folders) { Some("test") } else { holds(&module.main_folders).then_some("main") };
            Some((folder.as_str(), set?))
        });
        let mut owners: Vec<_> = declared.collect();
        let usual = paths::nearest(&self.modules, path).and_then(|(folder, _)| {
            Some((folder, paths::within(folder, path)?.strip_prefix("src/")?.split_once('/')?.0))
        });
        owners.extend(usual.filter(|(folder, set)| *set != "site" && owners.iter().all(|(other, _)| other != folder)));
        owners
    }
}

fn is_test_set(set: &str) -> bool {
    set.to_lowercase().contains("test") || matches!(set, "it" | "e2e" | "integration" | "functional" | "acceptance")
}
