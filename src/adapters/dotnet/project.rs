//! Evaluates a project file as MSBuild would, except that every condition counts as true.

use std::collections::{BTreeMap, BTreeSet};

use crate::adapters::shared::paths;
use crate::adapters::shared::repo::Repo;
use crate::adapters::shared::xml::{self, Element};

const TEST_PACKAGES: [&str; 6] = ["microsoft.net.test.sdk", "xunit", "xunit.v3", "nunit", "mstest", "tunit"];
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
    /// Files and globs that items name, from the root.
    pub items: Vec<String>,
    /// Globs of the files that are taken out of compilation.
    pub not_compiled: Vec<String>,
    /// In lower case, as NuGet compares them.
    pub packages: BTreeSet<String>,
    pub is_test: bool,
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
            if NOT_FILES.contains(&item.name.as_str()) {
                let package = project.expand(repo, &file, item.attribute("Include")).to_lowercase();
                if item.name.ends_with("PackageReference") {
                    let is_for_tests = TEST_PACKAGES.contains(&package.as_str()) || package.starts_with("mstest.");
                    *if is_conditional && file != path { &mut is_test_if } else { &mut is_test_here } |= is_for_tests;
                    project.packages.insert(package);
                }
                continue;
            }
            let included = project.locate_all(repo, &file, folder, item.attribute("Include"));
            match item.name.as_str() {
                "ProjectReference" => project
                    .references
                    .extend(included.iter().flat_map(|pattern| matching(repo, pattern)).filter(|other| other != path)),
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

    pub fn property(&self, name: &str) -> &str {
        self.properties.get(name).map_or("", String::as_str)
    }

    fn import(&mut self, repo: &Repo, file: &str, items: &mut Vec<(String, Element, bool)>) {
        if !self.build_files.insert(file.into()) {
            return;
        }
        let root = repo.read(file).and_then(|text| Element::parse(&text)).unwrap_or_default();
        self.is_test |= root.attribute("Sdk").starts_with("MSTest.Sdk");
        let mut pending: Vec<_> = root.children.iter().rev().map(|element| (element, false)).collect();
        while let Some((element, is_conditional)) = pending.pop() {
            let is_conditional = is_conditional || element.attributes.contains_key("Condition");
            let children = element
                .children
                .iter()
                .map(|child| (child, is_conditional || child.attributes.contains_key("Condition")));
            match element.name.as_str() {
                "PropertyGroup" => {
                    for (property, is_conditional) in children {
                        let (name, value) = (property.name.to_lowercase(), self.expand(repo, file, &property.text));
                        self.is_test |=
                            name == "istestproject" && value.eq_ignore_ascii_case("true") && !is_conditional;
                        // Most conditions on a property give it a default.
                        if !is_conditional || self.property(&name).is_empty() {
                            self.properties.insert(name, value);
                        }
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
                _ => pending.extend(children.rev()),
            }
        }
    }

    /// Paths that start at a known folder come out starting with `/`, the root.
    fn expand(&self, repo: &Repo, file: &str, text: &str) -> String {
        let own_folder = format!("/{}/", paths::parent(file));
        let text = xml::interpolate(text, ("$(", ')'), &|name| match name.to_lowercase().as_str() {
            "msbuildthisfiledirectory" => Some(own_folder.clone()),
            "msbuildthisfile" => Some(paths::name(file).into()),
            name => self.properties.get(name).cloned(),
        });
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
            ("NormalizePath" | "NormalizeDirectory" | "EnsureTrailingSlash", parts) => Some(parts.join("/") + "/"),
            _ => None,
        };
        value.map_or(text.clone(), |value| format!("{before}{value}{after}"))
    }

    /// The paths in a `;` list, from the root. What follows an unknown property may lie anywhere.
    fn locate_all(&self, repo: &Repo, file: &str, base: &str, list: &str) -> Vec<String> {
        let list = self.expand(repo, file, list).replace('\\', "/");
        let locate = |path: &str| match path.rsplit_once(')').filter(|_| path.contains("$(") || path.contains("@(")) {
            Some((_, rest)) => Some(rest.trim_start_matches(['/', '.']))
                .filter(|rest| rest.contains('.') && !rest.contains('*'))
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
