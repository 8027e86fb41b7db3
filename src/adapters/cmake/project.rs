//! A CMake project, and how much is known of its build.

use std::collections::{BTreeMap, BTreeSet};

use tamiz_actors::protocol::TestItem;

use super::build_folder::{BuildFolder, modified};
use super::ctest::{self, TestFile};
use super::includes::Sources;
use super::targets::{Kind, Model};
use super::{LISTS, depfiles, facts, script};
use crate::adapters::serve::{setting, step_item, suite_item, test_item};
use crate::adapters::unknown::looks_like_test;
use crate::analysis::fingerprint::fingerprint;
use crate::formats::values::strings;
use crate::repo::{Repo, files, paths, state};

/// The note that holds a fingerprint of what the project was configured from.
const STAMP: &str = "configured";

pub struct Project {
    pub folder: String,
    pub build_folder: Option<BuildFolder>,
    pub state: State,
    /// Why only CMake and CTest can tell its tests.
    doubt: Option<&'static str>,
    /// It has no build folder, and its files add tests.
    lacks_build: bool,
}

pub enum State {
    /// There is no build folder. If the change touches the project, a step says so.
    Unconfigured {
        is_changed: bool,
    },
    /// CMake has not been asked. These files look like its tests.
    Unasked(Vec<String>),
    /// CMake could not say, so everything is built and run.
    Whole,
    Known(Box<Build>),
}

pub struct Build {
    pub model: Model,
    pub tests: BTreeMap<String, TestFile>,
    /// The targets of a plain build.
    pub default: BTreeSet<usize>,
    /// By the id of their step, the targets of a plain build that no test needs.
    pub steps: BTreeMap<String, usize>,
    /// The project has changed since CMake was asked.
    pub is_outdated: bool,
}

pub fn find(repo: &Repo) -> Vec<Project> {
    let mut built = build_folders(repo);
    let is_built = |top: &&str| built.keys().any(|it| paths::contains(top, it) || paths::contains(it, top));
    let unbuilt = Vec::from_iter(top_folders(repo).into_iter().filter(|top| !is_built(top)).map(String::from));
    let folders = Vec::from_iter(built.keys().cloned().chain(unbuilt));
    folders.into_iter().map(|folder| Project::new(repo, built.remove(&folder), folder)).collect()
}

/// The C files that the known builds among the projects may read.
pub fn sources(projects: &[Project], repo: &Repo) -> Sources {
    Sources::read(&Vec::from_iter(projects.iter().filter_map(|project| Some(&project.build()?.model))), repo)
}

/// By the folder of their project.
pub fn build_folders(repo: &Repo) -> BTreeMap<String, BuildFolder> {
    let named = setting(repo, "cmake", "build_folders");
    let named = strings(&named).filter_map(|path| BuildFolder::open(repo, &repo.root.join(path)));
    let near = top_folders(repo).into_iter().chain([""]).flat_map(|folder| BuildFolder::near(repo, folder));
    let mut chosen = BTreeMap::new();
    named.chain(near).for_each(|folder| _ = chosen.entry(folder.source.clone()).or_insert(folder));
    chosen
}

/// Those with a `CMakeLists.txt` that no other is above, apart from copies of other people's projects.
fn top_folders(repo: &Repo) -> Vec<&str> {
    let folders = repo.manifests(LISTS).filter(|path| !paths::is_vendored(path)).map(paths::parent);
    folders.filter(|folder| !paths::upwards(folder).skip(1).any(|above| repo.has_in(above, LISTS))).collect()
}

pub fn is_cmake_file(path: &str) -> bool {
    paths::has_name(&[LISTS, "*.cmake", "*.cmake.in"], path)
}

impl Project {
    fn new(repo: &Repo, build_folder: Option<BuildFolder>, folder: String) -> Self {
        let mut project = Self { folder, build_folder, state: State::Whole, doubt: None, lacks_build: false };
        (project.state, project.doubt) = match &project.build_folder {
            None => {
                project.lacks_build = project.adds_tests(repo);
                let is_own = |path: &String| project.holds(path) && (is_cmake_file(path) || facts::is_source(path));
                let is_changed = project.lacks_build && repo.changed_files().iter().any(is_own);
                (State::Unconfigured { is_changed }, None)
            }
            Some(_) if repo.listings.get(&project.suite()).is_some_and(|listing| listing.tests.is_none()) => {
                (State::Whole, Some("CMake could not list them"))
            }
            Some(folder) => match project.read_build(repo) {
                Some(build) if build.is_outdated => (State::Known(build.into()), Some("the project has changed")),
                Some(build) => {
                    // An executable may add its cases to CTest when it is built.
                    let listed = modified(folder.note(ctest::LISTING));
                    let mut artifacts = build.model.targets.iter().flat_map(|target| &target.artifacts);
                    let is_rebuilt = artifacts.any(|path| modified(path) > listed);
                    (State::Known(build.into()), is_rebuilt.then_some("it was built since they were listed"))
                }
                None => {
                    let is_test = |path: &&str| facts::is_compiled(path) && looks_like_test(path);
                    let guessed = project.files(repo).filter(is_test).filter(|path| !paths::is_vendored(path));
                    (State::Unasked(guessed.map(String::from).collect()), Some("CMake has not been asked"))
                }
            },
        };
        project
    }

    pub fn read_build(&self, repo: &Repo) -> Option<Build> {
        let folder = self.build_folder.as_ref()?;
        let model = Model::read(repo, folder)?;
        let tests = ctest::read(repo, folder, &model)?;
        let needed = model.closure(tests.values().flat_map(|test| &test.targets).copied());
        let default = depfiles::default_targets(folder, &model);
        let others = default.iter().copied().filter(|target| !needed.contains(target));
        let place = if self.folder.is_empty() { String::new() } else { format!(" in {}", self.folder) };
        let steps = others.map(|target| (format!("build {}{place}", model.targets[target].name), target)).collect();
        let is_outdated = files::read_text(folder.note(STAMP)).ok() != Some(self.stamp(repo, &model));
        Some(Build { model, tests, default, steps, is_outdated })
    }

    /// The names of the files count, because a project may find its sources by a glob.
    fn stamp(&self, repo: &Repo, model: &Model) -> String {
        let content = |path| files::hash(repo.root.join(path)).ok().map(|hash| *hash.as_bytes());
        let (inputs, names) = (Vec::from_iter(model.inputs.iter().map(content)), Vec::from_iter(self.files(repo)));
        fingerprint((inputs, names, self.build_folder.as_ref().map(BuildFolder::options))).to_string()
    }

    /// Called once CMake and CTest have been asked. Returns the test files.
    pub fn note_listed(&self, repo: &Repo) -> Option<Vec<String>> {
        // Configuring may have changed the cache.
        let folder = BuildFolder::open(repo, &self.build_folder.as_ref()?.path)?;
        let (stamp, now) = (folder.note(STAMP), Self::new(repo, Some(folder), self.folder.clone()));
        let build = now.read_build(repo)?;
        state::replace(&stamp, now.stamp(repo, &build.model).as_bytes()).ok()?;
        Some(build.tests.into_keys().collect())
    }

    pub fn build(&self) -> Option<&Build> {
        if let State::Known(build) = &self.state { Some(build) } else { None }
    }

    /// Whether CMake must be asked before a part of it can be built and run.
    pub fn needs_listing(&self) -> bool {
        matches!(self.state, State::Unasked(_)) || self.build().is_some_and(|build| build.is_outdated)
    }

    pub fn holds(&self, path: &str) -> bool {
        paths::contains(&self.folder, path)
    }

    /// Those in its folder that the build did not write.
    pub fn files<'a>(&'a self, repo: &'a Repo) -> impl Iterator<Item = &'a str> {
        let output = self.build_folder.as_ref().and_then(|folder| folder.inside(repo));
        repo.below(&self.folder).filter(move |path| output.as_ref().is_none_or(|it| !paths::contains(it, path)))
    }

    /// The commands of all its files in CMake's language.
    pub fn commands<'a>(&'a self, repo: &'a Repo) -> impl Iterator<Item = Vec<String>> {
        let texts = self.files(repo).filter(|path| is_cmake_file(path)).filter_map(|path| repo.read_unnoted(path));
        texts.flat_map(|text| script::commands(&text))
    }

    fn adds_tests(&self, repo: &Repo) -> bool {
        let own = self.files(repo).filter(|path| is_cmake_file(path) && !paths::is_vendored(path));
        let mut commands = own.filter_map(|path| repo.read_unnoted(path)).flat_map(|text| script::commands(&text));
        commands.any(|words| words.first().is_some_and(|name| name.ends_with("add_test") || name.ends_with("_tests")))
    }

    /// Also the id of the step that stands for all its tests while they are not known.
    pub fn suite(&self) -> String {
        format!("ctest in {}", paths::or_dot(&self.folder))
    }

    pub fn lists(&self) -> String {
        paths::child(&self.folder, LISTS)
    }

    pub fn whole_step(&self) -> String {
        format!("build and test {}", paths::or_dot(&self.folder))
    }

    pub fn knows(&self, id: &str) -> bool {
        id == self.whole_step()
            || match &self.state {
                State::Known(build) => build.tests.contains_key(id) || build.steps.contains_key(id),
                State::Unasked(tests) => tests.iter().any(|test| test == id),
                _ => false,
            }
    }

    pub fn items(&self) -> Vec<TestItem> {
        let (tests, steps): (Vec<_>, Vec<_>) = match &self.state {
            State::Unconfigured { is_changed: false } => Default::default(),
            State::Unconfigured { .. } | State::Whole => (Vec::new(), vec![self.whole_step()]),
            State::Unasked(tests) => (tests.iter().collect(), Vec::new()),
            State::Known(build) => (build.tests.keys().collect(), build.steps.keys().cloned().collect()),
        };
        let tests = tests.into_iter().map(|file| test_item(file, file, ""));
        let steps = steps.into_iter().map(|id| step_item(&id, &self.lists(), ""));
        let suite = TestItem {
            runs_whole: matches!(self.state, State::Whole),
            ..suite_item(&self.suite(), &self.lists(), &self.folder, self.doubt.map(String::from))
        };
        let work = tests.chain(steps).map(|item| TestItem { component: None, ..item });
        work.chain(self.build_folder.as_ref().map(|_| suite)).collect()
    }

    pub fn warning(&self) -> Option<String> {
        self.lacks_build.then(|| self.how_to_configure())
    }

    pub fn how_to_configure(&self) -> String {
        let build = paths::child(&self.folder, "build");
        let command = shell_words::join(["cmake", "-S", paths::or_dot(&self.folder), "-B", &build]);
        let mend = format!("run `{command}` with any option that enables them, or turn [adapters.cmake] off");
        format!("no build folder has the tests of {}, so they are not run; {mend}", self.lists())
    }
}

impl Build {
    /// The targets that must be built for a test, apart from what they depend on themselves.
    pub fn needs(&self, test: &TestFile, sources: &Sources) -> BTreeSet<usize> {
        let linked =
            Vec::from_iter(self.model.closure(test.targets.clone()).into_iter().map(|it| &self.model.targets[it]));
        let starts_programs = linked.iter().flat_map(|it| &it.compiled).any(|path| sources.starters.contains(path));
        let may_be_used = |target: &usize| match self.model.targets[*target].kind {
            _ if test.is_script => true,
            // Nothing says who reads the files that it makes.
            Kind::Utility => true,
            Kind::Executable | Kind::Loadable => starts_programs && !self.is_only_a_test(*target),
            Kind::Library => false,
        };
        let in_flags = linked.iter().flat_map(|target| self.model.named_in(&target.flags));
        test.targets.iter().copied().chain(in_flags).chain(self.default.iter().copied().filter(may_be_used)).collect()
    }

    pub fn is_only_a_test(&self, target: usize) -> bool {
        self.tests.iter().any(|(file, test)| {
            test.targets.contains(&target) && (looks_like_test(file) || paths::is_among_tests(file))
        })
    }
}
