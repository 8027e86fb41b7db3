//! Maven's POMs: inheritance, the reactor, and the dependencies between modules. All profiles count.

use std::collections::BTreeMap;
use std::sync::Arc;

use globset::GlobMatcher;

use super::{Module, Tool, Use};
use crate::formats::xml::{self, Element};
use crate::repo::{Repo, paths};

pub const SUREFIRE: &str = "maven-surefire-plugin";
pub const FAILSAFE: &str = "maven-failsafe-plugin";

pub struct Poms {
    /// By folder.
    pub all: BTreeMap<String, Element>,
    parents: BTreeMap<String, String>,
    /// For each module, the POM that lists it, and whether only a profile does.
    aggregators: BTreeMap<String, (String, bool)>,
}

pub struct TestFilter {
    pub plugin: &'static str,
    include: Vec<Arc<GlobMatcher>>,
    exclude: Vec<Arc<GlobMatcher>>,
}

impl TestFilter {
    /// `class` is its qualified name, with `/`.
    pub fn takes(&self, class: &str) -> bool {
        self.include.iter().any(|glob| glob.is_match(class)) && !self.exclude.iter().any(|glob| glob.is_match(class))
    }
}

/// The arguments that `.mvn/maven.config` adds to every command in the folder.
pub fn standing_args(repo: &Repo, folder: &str) -> Vec<String> {
    let text = paths::upwards(folder).find_map(|above| repo.read(&paths::child(above, ".mvn/maven.config")));
    let lines = text.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).map(String::from).collect()
}

/// The folders of the modules that a POM or a profile lists.
fn members(folder: &str, section: &Element) -> Vec<String> {
    let listed = [section.at("modules/module"), section.at("subprojects/subproject")].concat();
    listed.iter().filter_map(|module| paths::join(folder, module.text.trim_end_matches("pom.xml"))).collect()
}

impl Poms {
    pub fn read(repo: &Repo) -> Self {
        // Projects below a `src` folder are inputs of an integration test or an archetype.
        let own = repo
            .manifests("pom.xml")
            .filter(|path| !["src/it/", "src/test/", "src/main/"].iter().any(|inside| path.contains(inside)));
        let all: BTreeMap<_, _> = own
            .filter_map(|path| {
                Some((paths::parent(path).to_owned(), Element::parse(&repo.read(path)?).unwrap_or_default()))
            })
            .collect();
        let parent_of = |(folder, pom): (&String, &Element)| {
            let is_it = |other: &&String| {
                *other != folder
                    && !pom.text_at("parent/artifactId").is_empty()
                    && all[*other].text_at("artifactId") == pom.text_at("parent/artifactId")
            };
            let relative = Some(pom.text_at("parent/relativePath")).filter(|path| !path.is_empty()).unwrap_or("..");
            let near = paths::join(folder, relative.trim_end_matches("pom.xml"))
                .and_then(|near| Some(all.get_key_value(&near)?.0));
            // From model 4.1.0 on, the path alone can name the parent.
            let is_inferred = !pom.at("parent").is_empty() && pom.text_at("parent/artifactId").is_empty();
            let near = near.filter(|near| is_it(near) || (is_inferred && *near != folder));
            Some((folder.clone(), near.or_else(|| all.keys().find(is_it))?.clone()))
        };
        let mut aggregators = BTreeMap::new();
        for (folder, pom) in &all {
            let optional = pom.at("profiles/profile").into_iter().flat_map(|profile| members(folder, profile));
            let mut listed = members(folder, pom);
            let has_list = !pom.at("modules").is_empty() || !pom.at("subprojects").is_empty();
            if pom.text_at("packaging") == "pom" && pom.text_at("modelVersion") != "4.0.0" && !has_list {
                listed.extend(all.keys().filter(|other| paths::parent(other) == folder).cloned());
            }
            let entries = listed.into_iter().map(|member| (member, false)).chain(optional.map(|member| (member, true)));
            for (member, is_optional) in entries.filter(|(member, _)| member != folder) {
                aggregators.entry(member).or_insert_with(|| (folder.clone(), is_optional));
            }
        }
        Self { parents: all.iter().filter_map(parent_of).collect(), aggregators, all }
    }

    /// The module's folder, then those of its parents.
    pub fn lineage<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(folder), |child| self.parents.get(*child).map(String::as_str)).take(32)
    }

    pub fn inherited<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a Element> {
        self.lineage(folder).filter_map(|folder| self.all.get(folder))
    }

    /// Paths that start at a known folder come out starting with `/`, the root.
    pub fn interpolate(&self, folder: &str, text: &str) -> String {
        xml::interpolate(text, ("${", '}'), &|name| match name {
            "basedir" | "project.basedir" => Some(format!("/{folder}")),
            "project.parent.basedir" => Some(format!("/{}", self.parents.get(folder)?)),
            "maven.multiModuleProjectDirectory" | "session.executionRootDirectory" | "project.rootDirectory" => {
                Some(format!("/{}", self.reactor_root(folder)))
            }
            "project.build.directory" => {
                let own = self.inherited(folder).find_map(|pom| pom.at("build/directory").pop());
                Some(own.map_or("target", |directory| &directory.text).into())
            }
            "project.artifactId" => Some(self.all[folder].text_at("artifactId").into()),
            _ => self
                .inherited(folder)
                .flat_map(|pom| pom.at("properties"))
                .flat_map(|list| &list.children)
                .find(|property| property.name == name)
                .map(|property| property.text.clone()),
        })
    }

    pub fn locate(&self, folder: &str, text: &str) -> Option<String> {
        let path = self.interpolate(folder, text);
        paths::join(if path.starts_with('/') { "" } else { folder }, &path)
    }

    /// The module's folder, then that of the POM that lists it, and so on.
    fn aggregation<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(folder), |member| Some(self.aggregators.get(*member)?.0.as_str())).take(32)
    }

    fn reactor_root<'a>(&'a self, folder: &'a str) -> &'a str {
        self.aggregation(folder).last().unwrap_or(folder)
    }

    /// Whether it takes a profile to bring the module into the reactor.
    pub fn is_optional(&self, folder: &str) -> bool {
        self.aggregation(folder).any(|member| self.aggregators.get(member).is_some_and(|(_, is_optional)| *is_optional))
    }

    /// The modules that an element with an `artifactId` can mean.
    pub fn named_by(&self, folder: &str, element: &Element) -> Vec<&str> {
        let [artifact, group] = ["artifactId", "groupId"].map(|field| self.interpolate(folder, element.text_at(field)));
        let is_it = |(other, pom): &(&String, &Element)| {
            let own = pom.text_at("artifactId");
            !artifact.is_empty()
                && (own == artifact || (own.contains('$') && self.interpolate(other, own) == artifact))
                && (group.contains('$')
                    || (group.is_empty() && element.name == "dependency")
                    || self
                        .inherited(other)
                        .flat_map(|pom| [pom.text_at("groupId"), pom.text_at("parent/groupId")])
                        .any(|own| own == group || own.contains('$')))
        };
        self.all.iter().filter(is_it).map(|(other, _)| other.as_str()).collect()
    }

    /// What the module really uses: dependencies, plugins, annotation processors. Managed entries only set versions.
    pub fn used<'a>(&'a self, folder: &'a str) -> Vec<&'a Element> {
        let sections = self.inherited(folder).flat_map(|pom| [vec![pom], pom.at("profiles/profile")].concat());
        let parts = sections.flat_map(|section| [section.at("dependencies"), section.at("build")].concat());
        parts
            .flat_map(Element::all)
            .filter(|element| !element.text_at("artifactId").is_empty() && element.name != "exclusion")
            .collect()
    }

    pub fn modules(&self, repo: &Repo) -> Vec<(String, Module)> {
        self.all.keys().map(|folder| (folder.clone(), self.module(repo, folder))).collect()
    }

    fn module(&self, repo: &Repo, folder: &str) -> Module {
        let mut module = Module {
            tool: Tool::Maven,
            build_root: self.reactor_root(folder).into(),
            main_folders: Vec::new(),
            test_folders: Vec::new(),
            uses: Vec::new(),
            inputs: Vec::new(),
            checks_text: self.checks_text(folder),
            has_threshold: self.has_threshold(folder, false),
        };
        let builds: Vec<_> = self.inherited(folder).flat_map(|pom| pom.named("build")).collect();
        for element in self.used(folder) {
            let by_build = builds.iter().flat_map(|build| build.all()).any(|own| std::ptr::eq(own, element));
            let of_tests = element.text_at("type") == "test-jar" || element.text_at("classifier").contains("test");
            let by_tests = element.text_at("scope") == "test";
            module.uses.extend(self.named_by(folder, element).into_iter().map(|other| Use {
                module: other.into(),
                by_tests,
                of_tests,
                by_build,
            }));
        }
        let folders = |places: [&str; 2]| {
            let named = builds.iter().flat_map(|build| places.iter().flat_map(|place| build.at(place)));
            // A resource folder as wide as the module takes only the files that it lists.
            named
                .filter_map(|element| self.locate(folder, &element.text))
                .filter(|path| !paths::contains(path, folder))
                .collect()
        };
        module.main_folders = folders(["sourceDirectory", "resources/resource/directory"]);
        module.test_folders = folders(["testSourceDirectory", "testResources/testResource/directory"]);
        for source in builds.iter().flat_map(|build| build.at("sources/source")) {
            let is_for_tests = source.text_at("scope") == "test";
            let usual = format!("src/{}/{}", source.text_at("module"), if is_for_tests { "test" } else { "main" });
            let directory = Some(source.text_at("directory")).filter(|text| !text.is_empty()).unwrap_or(&usual);
            let folders = if is_for_tests { &mut module.test_folders } else { &mut module.main_folders };
            folders.extend(self.locate(folder, directory).filter(|path| !paths::contains(path, folder)));
        }
        for execution in builds.iter().flat_map(|build| build.named("execution")) {
            let is_for_tests = execution.named("goal").any(|goal| goal.text.starts_with("add-test-"));
            let added = execution
                .at("configuration/sources/source")
                .into_iter()
                .filter_map(|source| self.locate(folder, &source.text));
            let folders = if is_for_tests { &mut module.test_folders } else { &mut module.main_folders };
            folders.extend(added.filter(|path| !paths::contains(path, folder)));
        }
        let settings = builds.iter().flat_map(|build| build.named("configuration")).flat_map(Element::all);
        let is_input = |path: &String| {
            !paths::contains(path, folder)
                && (repo.has(path) || repo.is_folder(path))
                && !paths::is_about_the_project(path)
        };
        module.inputs = settings
            .filter_map(|element| self.locate(folder, &element.text))
            .filter(|path| {
                is_input(path)
                    && !paths::contains(&paths::child(folder, "src"), path)
                    && !module.test_folders.contains(path)
            })
            .collect();
        module
    }

    pub fn test_filters(&self, folder: &str) -> Vec<TestFilter> {
        let defaults =
            [(SUREFIRE, &["Test*", "*Test", "*Tests", "*TestCase"][..]), (FAILSAFE, &["IT*", "*IT", "*ITCase"][..])];
        let filter = |(plugin, default): (&'static str, &[&str])| {
            let is_it = |element: &&Element| element.text_at("artifactId") == plugin;
            let is_bound = plugin == SUREFIRE
                || self.inherited(folder).flat_map(|pom| pom.at("build/plugins/plugin")).any(|element| is_it(&element));
            let settings: Vec<_> = self.inherited(folder).flat_map(|pom| pom.named("plugin")).filter(is_it).collect();
            let outside_profiles: Vec<_> = self
                .inherited(folder)
                .flat_map(|pom| pom.at("build"))
                .flat_map(|build| build.named("plugin"))
                .filter(is_it)
                .collect();
            let texts = |elements: Vec<&Element>| {
                elements
                    .iter()
                    .flat_map(|element| {
                        self.interpolate(folder, &element.text)
                            .split(',')
                            .map(|text| text.trim().to_owned())
                            .collect::<Vec<_>>()
                    })
                    .collect::<Vec<_>>()
            };
            let mut include = texts(settings.iter().flat_map(|plugin| plugin.named("include")).collect());
            include.extend(
                settings.iter().any(|plugin| plugin.named("suiteXmlFile").next().is_some()).then(|| "*".into()),
            );
            if outside_profiles.iter().all(|plugin| plugin.at("configuration/includes").is_empty()) {
                include.extend(default.iter().map(|glob| (*glob).into()));
            }
            // Another execution may run what the default one excludes.
            let has_executions =
                plugin == SUREFIRE && settings.iter().any(|plugin| !plugin.at("executions").is_empty());
            let nearest = outside_profiles
                .iter()
                .find_map(|plugin| plugin.at("configuration/excludes").pop())
                .filter(|_| !has_executions);
            let exclude = nearest.map(|list| texts(list.at("exclude")));
            let compile = |glob: &str| {
                paths::glob(&format!(
                    "**/{}",
                    glob.trim_end_matches(".java")
                        .trim_end_matches(".class")
                        .trim_end_matches(".*")
                        .replace('.', "/")
                        .trim_start_matches("**/")
                ))
            };
            let is_unreadable = |glob: &str| glob.contains(['%', '#', '!']) || glob.contains("${");
            is_bound.then(|| TestFilter {
                plugin,
                include: include
                    .iter()
                    .filter_map(|glob| compile(if is_unreadable(glob) { "*" } else { glob }))
                    .collect(),
                exclude: exclude
                    .iter()
                    .flatten()
                    .filter(|glob| !is_unreadable(glob))
                    .filter_map(|glob| compile(glob))
                    .collect(),
            })
        };
        defaults.into_iter().filter_map(filter).collect()
    }
}
