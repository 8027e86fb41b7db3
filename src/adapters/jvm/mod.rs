//! Java and Kotlin: a graph of files across the modules of Maven and Gradle, run with Surefire and Gradle.

mod catalog;
mod classes;
mod dependencies;
mod discovery;
mod facts;
mod gradle;
mod maven;
mod models;
mod plugins;
mod pom_change;
mod recording;
mod reflection;
mod resources;
mod results;
mod runner;
mod scopes;
mod steps;
mod summary;
mod tokens;
mod version_catalog;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use tamiz_actors::protocol::{CaseResult, Ingested, RunArgs, Signal, TestItem};

use super::serve::{
    Change, Language, Run, RunRequest, server, setting, step_item, suite_item, test_item, unclaimed_item,
};
use super::{BuiltIn, Fault, syntax_faults};
use crate::analysis::files::graph::Graph;
use crate::analysis::recordings::Observed;
use crate::analysis::symbols::resolve::Resolver;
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
    faults: Some(faults),
    signals: &[Signal::Coverage, Signal::Complexity],
    selects_names: false,
    records: true,
    skips_cases: false,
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
    /// Its test command fails below a coverage threshold, which only all its tests together can be held to.
    has_threshold: bool,
}

/// A dependency on another module of the repository.
#[derive(Clone)]
struct Use {
    module: String,
    /// Only the user's tests need it.
    by_tests: bool,
    /// It needs the other's test classes.
    of_tests: bool,
    /// The user's build runs it, as a plugin or an annotation processor.
    by_build: bool,
}

struct Jvm {
    sources: BTreeMap<String, Facts>,
    /// The names of classes and packages in each resource and build file.
    names_in_resources: BTreeMap<String, BTreeSet<String>>,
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
const RESOURCES: Index<BTreeSet<String>> = Index { name: "jvm-resources", extract: resources::names_in };

impl Language for Jvm {
    const INDEXES: &[&dyn Extractor] = &[&SOURCES, &RESOURCES];
    const RESOLVER: &dyn Resolver = &summary::JvmResolver;
    const SYNTAX: Syntax = Syntax {
        name: "jvm",
        literals: |path, text| facts::of(path, text).literals,
        reads: |path| path.ends_with(".java") || path.ends_with(".kt"),
        summarize: summary::summarize,
    };

    fn load(repo: &Repo) -> Self {
        let read_sources = || SOURCES.facts(repo, repo.files().filter(|path| paths::has_name(ADAPTER.files, path)));
        let read_builds = || {
            let builds = gradle::find_all(repo);
            let modules = BTreeMap::from_iter(builds.iter().flat_map(|build| build.modules(repo, &builds)));
            (maven::Poms::read(repo), builds, modules)
        };
        let (sources, (poms, builds, mut modules)) = rayon::join(read_sources, read_builds);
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
        let (names_in_resources, tests, steps, unclaimed) = Default::default();
        let mut jvm = Self { sources, names_in_resources, modules, poms, builds, tests, steps, unclaimed, rivals };
        let build_files = repo.files().filter(|path| paths::has_name(ADAPTER.manifests, path));
        let settings = jvm.resources(repo).filter(|path| resources::may_name_classes(path));
        jvm.names_in_resources = RESOURCES.facts(repo, BTreeSet::from_iter(settings.chain(build_files)).into_iter());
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

    fn heeds(_: &Repo, path: &str) -> bool {
        !paths::has_name(ADAPTER.files, path) || paths::is_fixture(path)
    }

    fn heeds_by_comparison<'a>(repo: &Repo, changed: &'a [String]) -> Vec<&'a String> {
        let sources = changed.iter().filter(|path| paths::has_name(ADAPTER.files, path));
        repo.compared(sources, |path, earlier, now| {
            let (now, earlier) = rayon::join(|| facts::of(path, now), || facts::of(path, earlier));
            now.has_lost(&earlier)
        })
    }

    fn link(&self, repo: &Repo, change: &Change, graph: &mut Graph) {
        dependencies::link(self, repo, change, graph);
    }

    fn run_args(&self, repo: &Repo, request: &RunRequest) -> Result<RunArgs> {
        self.invocations(repo, request)
    }

    fn observed(&self, repo: &Repo, run: &Run, results: &[CaseResult]) -> Option<Observed> {
        self.read_recording(repo, run, results)
    }

    fn installed(_: &Repo, _: &str) -> String {
        let java = super::serve::variable("JAVA_HOME").map_or_else(|| "java".into(), |home| format!("{home}/bin/java"));
        super::serve::version_of(&[&java, "-version"])
    }

    fn results(&self, repo: &Repo, run: &Run) -> Ingested {
        results::read(self, repo, run)
    }
}

impl Jvm {
    fn resources<'a>(&self, repo: &'a Repo) -> impl Iterator<Item = &'a str> {
        // Folders such as `src/changes` and `src/assembly` are not on the class path.
        let is_packaged = |path: &str| {
            let is_source_set = |set: &str| set == "main" || is_test_set(set) || path.contains("/resources/");
            self.owners(path).into_iter().any(|(_, set)| is_source_set(set))
        };
        repo.files().filter(move |path| !self.sources.contains_key(*path) && is_packaged(path))
    }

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

fn faults(path: &str, text: &str) -> Vec<Fault> {
    let new = if path.ends_with(".kt") { "" } else { "new " };
    let raise = format!(" if (\"\".isEmpty()) throw {new}IllegalStateException(\"seeded\");");
    let source = facts::parse(path, text).filter(|_| (Jvm::SYNTAX.reads)(path));
    source.map(|source| syntax_faults::all(&source, &raise)).unwrap_or_default()
}

fn is_test_set(set: &str) -> bool {
    set.to_lowercase().contains("test") || matches!(set, "it" | "e2e" | "integration" | "functional" | "acceptance")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_kotlin_function_that_is_one_expression_gets_a_fault() {
        let text = "fun twice(n: Int) = n + n\n";
        let seeded = Vec::from_iter(super::faults("A.kt", text).iter().map(|fault| fault.applied_to(text)));
        assert_eq!(
            seeded,
            ["fun twice(n: Int) = run { if (\"\".isEmpty()) throw IllegalStateException(\"seeded\"); n + n }\n"]
        );
    }
}
