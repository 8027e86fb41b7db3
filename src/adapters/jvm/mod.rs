//! Java and Kotlin: the module graphs of Maven and Gradle, run with Surefire and Gradle.
//!
//! Main code is followed by module: injection and reflection reach classes that nothing names.

mod catalog;
mod dependencies;
mod discovery;
mod facts;
mod gradle;
mod maven;
mod plugins;
mod pom_change;
mod results;
mod runner;
mod steps;
mod tokens;
mod version_catalog;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use tamiz_actors::protocol::{Ingested, RunArgs, Signal, TestItem};

use super::BuiltIn;
use super::serve::{
    Change, Language, Run, RunRequest, server, setting, step_item, suite_item, test_item, unclaimed_item,
};
use crate::analysis::files::graph::Graph;
use crate::analysis::symbols::summary::Syntax;
use crate::repo::index::{Extractor, Index};
use crate::repo::{Repo, paths};
use discovery::Test;
use facts::Facts;
use steps::Step;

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
    records: false,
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
    /// Its test command may fail for a comment or for layout, as with Checkstyle.
    checks_text: bool,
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
    steps: BTreeMap<String, Step>,
    unclaimed: BTreeSet<String>,
    /// For each folder that both tools build, the one that is not used.
    rivals: BTreeMap<String, Tool>,
}

const SOURCES: Index<Facts> = Index { name: "jvm", extract: facts::of };

impl Language for Jvm {
    const INDEXES: &[&dyn Extractor] = &[&SOURCES];
    const SYNTAX: Syntax = Syntax {
        name: "jvm",
        literals: |path, text| facts::of(path, text).literals,
        reads: |path| path.ends_with(".java") || path.ends_with(".kt"),
        summarize: facts::summarize,
    };

    fn load(repo: &Repo) -> Self {
        let sources = SOURCES.facts(repo, repo.files().filter(|path| paths::has_name(ADAPTER.files, path)));
        let (poms, builds) = (maven::Poms::read(repo), gradle::find_all(repo));
        let mut modules: BTreeMap<_, _> = builds.iter().flat_map(|build| build.modules(repo, &builds)).collect();
        let (mut rivals, chosen) = (BTreeMap::new(), setting(repo, "jvm", "build_tool"));
        for (folder, module) in poms.modules(repo) {
            // Where a project keeps both builds, the one with a wrapper is the one in use.
            let prefers_maven = |other: &Module| match chosen.as_str() {
                Some(name) => name == Tool::Maven.name(),
                None => !repo.has_in(&other.build_root, "gradlew") || repo.has_in(&module.build_root, "mvnw"),
            };
            if !modules.get(&folder).is_none_or(prefers_maven) {
                rivals.insert(folder, Tool::Maven);
            } else if modules.insert(folder.clone(), module).is_some() {
                rivals.insert(folder, Tool::Gradle);
            }
        }
        let (tests, steps, unclaimed) = Default::default();
        let mut jvm = Self { sources, modules, poms, builds, tests, steps, unclaimed, rivals };
        (jvm.tests, jvm.unclaimed) = jvm.discover();
        jvm.steps = jvm.find_steps(repo);
        jvm
    }

    fn tests(&self) -> Vec<TestItem> {
        let tests = self.tests.iter().map(|(file, test)| test_item(file, file, &test.module));
        let steps = self.steps.iter().map(|(id, step)| step_item(id, &step.file, &step.module));
        let roots = self.steps.values().filter(|step| step.only_reads);
        let suites = roots.map(|root| suite_item(&self.suite_id(&root.module), &root.file, &root.module, None));
        tests.chain(steps).chain(suites).chain(self.unclaimed.iter().map(|file| unclaimed_item(file))).collect()
    }

    fn components(&self) -> Vec<&str> {
        self.modules.keys().map(String::as_str).collect()
    }

    fn link(&self, repo: &Repo, change: &Change, graph: &mut Graph) {
        dependencies::link(self, repo, change, graph);
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        self.invocations(repo, request)
    }

    fn installed(_: &Repo, _: &str) -> String {
        super::serve::version_of(&["java", "-version"])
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
