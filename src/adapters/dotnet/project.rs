//! Evaluates a project file as MSBuild would, except that a condition that could be true counts as true.

use std::collections::{BTreeMap, BTreeSet};

use crate::adapters::syntax::words;
use crate::formats::xml::{self, Element};
use crate::repo::{Repo, paths};

const TEST_PACKAGES: [&str; 7] =
    ["microsoft.net.test.sdk", "xunit", "xunit.v3", "nunit", "nunit.framework", "mstest", "tunit"];
const TEST_PACKAGE_FAMILIES: [&str; 4] = ["mstest.", "xunit.v3.mtp", "xunit.runner.", "xunit.core"];
const NOT_FILES: [&str; 6] = [
    "PackageReference",
    "PackageVersion",
    "GlobalPackageReference",
    "Using",
    "InternalsVisibleTo",
    "FrameworkReference",
];

#[derive(Default)]
pub struct Project {
    /// The project file, and all that it imports or that MSBuild imports for it.
    pub build_files: BTreeSet<String>,
    pub references: BTreeSet<String>,
    /// Those of the references that are for its build, as an analyzer or a source generator is.
    pub tools: BTreeSet<String>,
    /// Files and globs that items name, from the root.
    pub items: Vec<String>,
    /// Globs of the files that are taken out of compilation.
    pub not_compiled: Vec<String>,
    /// In lower case, as NuGet compares them.
    pub packages: BTreeSet<String>,
    /// The names in its `Using` items, through which code can use a type without naming it.
    pub usings: BTreeSet<String>,
    pub is_test: bool,
    /// One of its build files does not parse.
    pub is_broken: bool,
    /// By lower-case name.
    properties: BTreeMap<String, String>,
}

/// The nearest file of this name, in the folder or above it.
pub fn file_above(repo: &Repo, folder: &str, name: &str) -> Option<String> {
    paths::upwards(folder).map(|above| paths::child(above, name)).find(|path| repo.has(path))
}

impl Project {
    pub fn evaluate(repo: &Repo, path: &str) -> Self {
        let folder = paths::parent(path);
        let name = paths::name(path).rsplit_once('.').map_or("", |(name, _)| name);
        let mut project = Self::default();
        project.properties.extend([
            ("msbuildprojectdirectory".into(), format!("/{folder}")),
            ("msbuildprojectname".into(), name.into()),
            ("assemblyname".into(), name.into()),
        ]);
        let solution = paths::upwards(folder).find(|above| {
            repo.below(above).any(|file| paths::parent(file) == *above && paths::extension(file).starts_with("sln"))
        });
        project.properties.extend(solution.map(|above| ("solutiondir".into(), format!("/{above}/"))));
        let implicit = |name| file_above(repo, folder, name);
        let mut items = Vec::new();
        for file in [
            implicit("Directory.Build.props"),
            implicit("Directory.Packages.props"),
            Some(path.into()),
            implicit("Directory.Build.targets"),
        ]
        .into_iter()
        .flatten()
        {
            project.import(repo, &file, &mut items);
        }
        // Items are evaluated after all properties, and relative to the project wherever they stand.
        let (mut is_test_here, mut is_test_if) = (false, false);
        for (file, item, is_conditional) in items {
            if item.name.ends_with("PackageReference") || item.name == "Reference" {
                for package in project
                    .expand(repo, &file, item.attribute("Include"))
                    .to_lowercase()
                    .split([';', ','])
                    .map(str::trim)
                {
                    let is_for_tests = TEST_PACKAGES.contains(&package)
                        || TEST_PACKAGE_FAMILIES.iter().any(|start| package.starts_with(start));
                    *if is_conditional && file != path { &mut is_test_if } else { &mut is_test_here } |= is_for_tests;
                    project.packages.insert(package.into());
                }
            }
            if item.name == "Using" && (item.attributes.len() > 1 || !item.children.is_empty()) {
                project.usings.extend(words(item.attribute("Include")).map(String::from));
            }
            if NOT_FILES.contains(&item.name.as_str()) {
                continue;
            }
            let included = project.locate_all(
                repo,
                &file,
                folder,
                &format!("{};{}", item.attribute("Include"), item.attribute("Update")),
            );
            match item.name.as_str() {
                // A reference that cannot be worked out may be to any project.
                "ProjectReference" if included.is_empty() && !item.attribute("Include").is_empty() => {
                    project.references.extend(
                        repo.glob("**/*.*proj")
                            .into_iter()
                            .filter(|other| !other.to_lowercase().contains("test"))
                            .map(String::from),
                    )
                }
                "ProjectReference" => {
                    let others =
                        included.iter().flat_map(|pattern| matching(repo, pattern)).filter(|other| other != path);
                    let has = |name| !item.attribute(name).is_empty() || !item.text_at(name).is_empty();
                    project
                        .tools
                        .extend(others.clone().filter(|_| has("OutputItemType") || has("ReferenceOutputAssembly")));
                    project.references.extend(others);
                }
                _ => project.items.extend(included.into_iter().chain(project.locate_all(
                    repo,
                    &file,
                    folder,
                    item.text_at("HintPath"),
                ))),
            }
            if item.name == "Compile" && !is_conditional {
                project.not_compiled.extend(project.locate_all(repo, &file, folder, item.attribute("Remove")));
            }
        }
        let looks_so = name.to_lowercase().contains("test") || name.contains("Spec") || paths::is_among_tests(path);
        project.is_test |= is_test_here || (is_test_if && looks_so);
        project
    }

    /// Also any whose name starts so.
    pub fn has_package(&self, name: &str) -> bool {
        self.packages.iter().any(|package| package.starts_with(name))
    }

    /// Whether its test framework sets it up for Microsoft.Testing.Platform unasked.
    pub fn brings_platform(&self) -> bool {
        self.has_package("tunit")
            || (self.has_package("mstest.sdk") && !self.property("usevstest").eq_ignore_ascii_case("true"))
    }

    pub fn property(&self, name: &str) -> &str {
        self.properties.get(name).map_or("", String::as_str)
    }

    fn import(&mut self, repo: &Repo, file: &str, items: &mut Vec<(String, Element, bool)>) {
        if !self.build_files.insert(file.into()) {
            return;
        }
        let root = repo.read(file).map(|text| Element::parse(&text));
        self.is_broken |= root == Some(None);
        let root = root.flatten().unwrap_or_default();
        if root.attribute("Sdk").starts_with("MSTest.Sdk") {
            self.is_test = true;
            self.packages.insert("mstest.sdk".into());
        }
        let mut pending: Vec<_> = root.children.iter().rev().map(|element| (element, false)).collect();
        while let Some((element, is_conditional)) = pending.pop() {
            let is_conditional = is_conditional || element.attributes.contains_key("Condition");
            let possible: Vec<_> = element
                .children
                .iter()
                .filter(|child| !self.is_ruled_out(element) && !self.is_ruled_out(child))
                .collect();
            let children =
                possible.into_iter().map(|child| (child, is_conditional || child.attributes.contains_key("Condition")));
            match element.name.as_str() {
                "PropertyGroup" => {
                    for (property, is_conditional) in children {
                        let (name, value) = (property.name.to_lowercase(), self.expand(repo, file, &property.text));
                        self.is_test |=
                            name == "istestproject" && value.eq_ignore_ascii_case("true") && !is_conditional;
                        self.note_path(repo, file, &value);
                        let known = self.property(&name);
                        let is_default = property.attribute("Condition").replace(' ', "").ends_with("==''");
                        // Where conditions choose between values, a wildcard stands for either.
                        let value = if !is_conditional || known.is_empty() || value.contains(known) {
                            value
                        } else if is_default || value.starts_with('/') {
                            known.into()
                        } else {
                            "*".into()
                        };
                        self.properties.insert(name, value);
                    }
                }
                "ItemGroup" => {
                    items.extend(children.map(|(item, is_conditional)| (file.into(), item.clone(), is_conditional)))
                }
                "Import" => {
                    let patterns = self.locate_all(repo, file, paths::parent(file), element.attribute("Project"));
                    patterns
                        .iter()
                        .flat_map(|pattern| matching(repo, pattern))
                        .for_each(|imported| self.import(repo, &imported, items));
                }
                _ => {
                    element
                        .attributes
                        .values()
                        .for_each(|value| self.note_path(repo, file, &self.expand(repo, file, value)));
                    pending.extend(children.rev());
                }
            }
        }
    }

    /// Conditions on the project's own name are the one kind that cannot vary between builds.
    fn is_ruled_out(&self, element: &Element) -> bool {
        let condition = element.attribute("Condition").replace([' ', '\''], "");
        let name = condition
            .strip_prefix("$(MSBuildProjectName)==")
            .filter(|_| element.attribute("Condition").matches('\'').count() == 4);
        name.is_some_and(|name| !name.contains('$') && !name.eq_ignore_ascii_case(self.property("msbuildprojectname")))
    }

    /// A property or a task may name a file that the build or the test run reads.
    fn note_path(&mut self, repo: &Repo, file: &str, text: &str) {
        let base = self.property("msbuildprojectdirectory").to_owned();
        let named = text
            .split([' ', '"'])
            .filter(|word| word.contains('.'))
            .flat_map(|word| self.locate_all(repo, file, &base, word));
        let found: Vec<_> = named.filter(|path| repo.has(path)).collect();
        self.items.extend(found);
    }

    /// Paths that start at a known folder come out starting with `/`, the root.
    fn expand(&self, repo: &Repo, file: &str, text: &str) -> String {
        let own_folder = format!("/{}/", paths::parent(file));
        let text = xml::interpolate(text, ("$(", ')'), &|name| match name.to_lowercase().as_str() {
            "msbuildthisfiledirectory" => Some(own_folder.clone()),
            "msbuildthisfile" => Some(paths::name(file).into()),
            name => self.properties.get(name).cloned(),
        });
        let replaced = text.split_once(".Replace(").and_then(|(start, call)| {
            let ((before, name), (arguments, after)) = (start.rsplit_once("$(")?, call.split_once("))")?);
            let (old, new) = arguments.split_once(',')?;
            let [old, new] = [old, new].map(|argument| argument.trim().trim_matches(['\'', '"', '`']));
            Some(format!("{before}{}{after}", self.properties.get(&name.to_lowercase())?.replace(old, new)))
        });
        let text = replaced.unwrap_or(text).replace("[System.IO.Path]::", "[MSBuild]::");
        let call = text
            .split_once("$([MSBuild]::")
            .and_then(|(before, call)| Some((before, call.split_once('(')?)))
            .and_then(|(before, (function, rest))| Some((before, function, rest.split_once("))")?)));
        let Some((before, function, (arguments, after))) = call else { return text };
        let arguments: Vec<_> = arguments
            .split(',')
            .map(|argument| argument.trim().trim_matches(['\'', '"', '`']).replace('\\', "/"))
            .collect();
        let search = |name: &str, start: &str| {
            file_above(repo, &paths::join(if start.starts_with('/') { "" } else { paths::parent(file) }, start)?, name)
        };
        let value = match (function, &arguments[..]) {
            ("GetPathOfFileAbove", [name, start @ ..]) => {
                search(name, start.first().unwrap_or(&own_folder)).map(|path| format!("/{path}"))
            }
            ("GetDirectoryNameOfFileAbove", [start, name]) => {
                search(name, start).map(|path| format!("/{}", paths::parent(&path)))
            }
            ("GetFullPath" | "Combine" | "NormalizePath" | "NormalizeDirectory" | "EnsureTrailingSlash", parts) => {
                Some(parts.join("/") + "/")
            }
            _ => None,
        };
        value.map_or(text.clone(), |value| format!("{before}{value}{after}"))
    }

    /// The paths in a `;` list, from the root. What follows an unknown property may lie anywhere.
    fn locate_all(&self, repo: &Repo, file: &str, base: &str, list: &str) -> Vec<String> {
        let list = self.expand(repo, file, list).replace('\\', "/");
        let locate = |path: &str| match path.rsplit_once(')').filter(|_| path.contains("$(") || path.contains("@(")) {
            Some((_, rest)) => Some(rest.trim_start_matches(['/', '.']))
                .filter(|rest| rest.contains('.') && !rest.starts_with('*'))
                .map(|rest| format!("**/{rest}")),
            None => paths::join(if path.starts_with('/') { "" } else { base }, &path.replace("%20", " ")),
        };
        list.split(';').map(str::trim).filter(|path| !path.is_empty()).filter_map(locate).collect()
    }
}

/// The files that a path or glob names. Projects made on Windows often get the case wrong.
pub fn matching(repo: &Repo, pattern: &str) -> Vec<String> {
    if pattern.contains(['*', '?']) {
        repo.glob(&pattern.replace("/**.", "/**/*.")).into_iter().map(String::from).collect()
    } else if repo.has(pattern) {
        vec![pattern.into()]
    } else {
        repo.files().filter(|file| file.eq_ignore_ascii_case(pattern)).map(String::from).collect()
    }
}
