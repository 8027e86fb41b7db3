//! Links each package to its files and imports. Its tests are a second node, which nothing imports.

use std::collections::{BTreeMap, BTreeSet};

use super::steps::Kind;
use super::{Go, methods, module};
use crate::adapters::imports::{Imports, closure};
use crate::adapters::serve::Change;
use crate::analysis::files::graph::Graph;
use crate::analysis::files::{Import, Node, literals};
use crate::repo::{Repo, paths};

const ALSO_COMPILED: [&str; 11] = ["s", "S", "c", "h", "cc", "cpp", "cxx", "hpp", "m", "syso", "swig"];

#[derive(Clone, Copy)]
struct Package {
    /// Selection by names sees through these two. Whatever else they use affects all tests that link them.
    code: Node,
    tests: Node,
    /// What the compiler makes of each, which any change to them or to their imports affects.
    built: Node,
    built_tests: Node,
}

impl Package {
    fn new(graph: &mut Graph) -> Self {
        let [code, tests, built, built_tests] = [(); 4].map(|()| graph.group());
        graph.import(tests, Import::Package, code);
        [(built, code), (built_tests, tests), (built_tests, built)]
            .into_iter()
            .for_each(|(user, used)| graph.edge(user, used));
        Self { code, tests, built, built_tests }
    }

    fn part_of(self, file: &str) -> Node {
        if file.ends_with("_test.go") { self.tests } else { self.code }
    }
}

type Packages<'a> = BTreeMap<&'a str, Package>;

pub fn link(go: &Go, repo: &Repo, change: &Change, graph: &mut Graph) {
    let mut packages = Packages::new();
    for file in repo.files().filter(|file| go.is_compiled(file)) {
        let part = packages.entry(paths::parent(file)).or_insert_with(|| Package::new(graph)).part_of(file);
        let source = graph.analysed(file);
        // A file that has just become ignored is lost to its package.
        if change.files.contains(file) || !go.sources.get(file).is_some_and(|facts| facts.is_ignored) {
            graph.import(part, Import::Package, source);
            graph.import(source, Import::Package, part);
        }
    }
    let imports = link_imports(go, repo, &packages, graph);
    link_literals(go, repo, &packages, &imports, graph);
    let context = graph.group();
    for file in go.test_files() {
        let run = graph.group();
        graph.test(run, file);
        graph.import_file(run, Import::Test, file);
        graph.import(run, Import::Context, context);
        if go.sources.get(file).is_some_and(|facts| facts.tests_read_source) {
            link_module_text(go, file, run, graph);
        }
    }
    link_steps(go, change, &packages, graph);
    link_other_files(go, repo, change, &packages, graph);
}

/// Makes `reader` depend on the text of every source in the module of `file`.
fn link_module_text(go: &Go, file: &str, reader: Node, graph: &mut Graph) {
    let module = go.module_of(file);
    go.sources.keys().filter(|other| go.module_of(other) == module).for_each(|other| graph.reads_only(reader, other));
}

/// Returns the imports between the packages' folders, less those of tests.
fn link_imports<'a>(go: &'a Go, repo: &Repo, packages: &Packages<'a>, graph: &mut Graph) -> Imports<'a> {
    let roots: BTreeMap<_, _> = go.modules.keys().map(|module| (module.as_str(), import_roots(go, module))).collect();
    let mut names: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (file, facts) in go.sources.iter().filter(|(file, facts)| !file.ends_with("_test.go") && !facts.is_ignored) {
        names.entry(paths::parent(file)).or_default().insert(&facts.package);
    }
    let (mut imports, mut with_tests, mut libraries) = (Imports::default(), Imports::default(), Vec::new());
    for (file, facts) in &go.sources {
        let (folder, source, is_test) = (paths::parent(file), graph.file(file), file.ends_with("_test.go"));
        let (own, mut visible) = (packages[folder], vec![folder]);
        for import in &facts.imports {
            let roots = roots.get(go.module_of(file)).into_iter().flatten();
            let places = roots.filter_map(|(prefix, root)| paths::join(root, paths::within(prefix, import)?));
            let local = Vec::from_iter(places.filter_map(|place| packages.get_key_value(place.as_str())));
            libraries.extend((local.is_empty() && !facts.is_ignored).then_some((folder, import.as_str())));
            for (&used, package) in local {
                if facts.is_ignored {
                    graph.edge(source, package.built);
                    continue;
                }
                // An external test package also sees what the other test files of its folder export.
                let part = if used == folder { own.part_of(file) } else { package.code };
                let aliases = facts.aliases.iter().filter(|(_, paths)| paths.contains(import)).map(|(alias, _)| alias);
                for name in aliases.chain(names.get(used).into_iter().flatten().copied()) {
                    graph.import(source, Import::Text(name), part);
                }
                graph.import(source, Import::Specifier(import), part);
                graph.edge(if is_test { own.built_tests } else { own.built }, package.built);
                imports.entry(folder).or_default().extend((!is_test).then_some(used));
                with_tests.entry(folder).or_default().push(used);
                visible.push(used);
            }
        }
        // Its names are not known, so it may use any of these files.
        if facts.is_unparsed && !facts.is_ignored {
            let others = visible.into_iter().flat_map(|folder| go.files_in(folder)).map(|(other, _)| other);
            let is_seen = |other: &&String| !other.ends_with("_test.go") || (is_test && paths::parent(other) == folder);
            others.filter(is_seen).for_each(|other| graph.import_file(source, Import::Member, other));
            graph.note_unparsed(file);
        }
    }
    methods::tag(go, repo, &with_tests, &libraries, graph);
    imports
}

/// Links the programs that packages are built into, and the files and programs that code names or embeds.
fn link_literals(go: &Go, repo: &Repo, packages: &Packages, imports: &Imports, graph: &mut Graph) {
    let mut programs = BTreeMap::new();
    for (folder, package) in packages {
        let module = go.module_of(&paths::child(folder, "_"));
        // Shows the package in chains, and lets `go run ./folder` in any language find it.
        if let Some((file, facts)) =
            go.files_in(folder).find(|(file, facts)| !file.ends_with("_test.go") && !facts.is_ignored)
            && facts.package == "main"
        {
            let program = graph.stand_in(file);
            graph.edge(program, package.built);
            graph.program(program, &literals::folder_program(folder));
            let module_path = go.modules.get(module).map_or("", |manifest| &manifest.path);
            let name = paths::name(if *folder == module { module_path } else { folder });
            graph.program(program, name);
            programs.insert(*folder, name);
            if *folder == module {
                graph.program(program, if folder.is_empty() { "go" } else { paths::name(folder) });
            }
        }
    }
    // A program's code is full of its name, in help and in defaults, and `go test` puts no program on the PATH.
    let own_names = programs_by_package(&programs, imports);
    for (file, facts) in &go.sources {
        let (folder, source) = (paths::parent(file), graph.file(file));
        match own_names.get(folder).filter(|_| facts.literals.spawns && !file.ends_with("_test.go")) {
            Some(names) => graph.mentions(source, file, &facts.literals.without_guesses(names)),
            None => graph.mentions(source, file, &facts.literals),
        }
        if facts.reads_source && file.ends_with("_test.go") {
            link_module_text(go, file, source, graph);
        }
        let user = if facts.is_ignored { source } else { packages[folder].part_of(file) };
        for pattern in facts.embeds.iter().filter_map(|pattern| paths::glob(pattern.trim_start_matches("all:"))) {
            let is_embedded = |path: &&str| {
                paths::upwards(paths::within(folder, path).unwrap_or_default())
                    .any(|step| !step.is_empty() && pattern.is_match(step))
            };
            repo.below(folder).filter(is_embedded).for_each(|path| {
                graph.analysed(path);
                graph.reads(user, path);
            });
        }
    }
}

fn link_other_files(go: &Go, repo: &Repo, change: &Change, packages: &Packages, graph: &mut Graph) {
    for path in change.iter() {
        let owner = paths::upwards(path).find(|step| paths::name(step) == "testdata").map(paths::parent);
        // Test data may serve the packages below its owner, when that has no tests of its own.
        if let Some(package) = owner
            .filter(|owner| go.files_in(owner).any(|(file, _)| file.ends_with("_test.go")))
            .and_then(|owner| packages.get(owner))
        {
            graph.uses_file(package.tests, path);
        } else if let Some(package) =
            packages.get(paths::parent(path)).filter(|_| ALSO_COMPILED.contains(&paths::extension(path)))
        {
            graph.uses_file(package.code, path);
        } else if matches!(path, "go.sum" | "go.work" | "go.work.sum") && repo.read(path).is_none() {
            // Widening at the root would also select the tests of other languages.
            let deleted = graph.analysed(path);
            packages.values().for_each(|package| graph.edge(package.code, deleted));
        } else if matches!(paths::name(path), "go.mod" | "go.sum" | "go.work" | "go.work.sum")
            && repo.read(path).is_some()
            && owner.is_none()
        {
            link_manifest(go, repo, path, packages, graph);
        }
    }
}

/// For each package, the names of the programs that it is built into.
fn programs_by_package<'a>(
    programs: &BTreeMap<&'a str, &'a str>,
    imports: &Imports<'a>,
) -> BTreeMap<&'a str, Vec<&'a str>> {
    let mut names: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (&main, &name) in programs {
        closure(vec![main], imports).into_iter().for_each(|folder| names.entry(folder).or_default().push(name));
    }
    names
}

fn link_steps(go: &Go, change: &Change, packages: &Packages, graph: &mut Graph) {
    for (id, step) in &go.steps {
        let (node, folder) = (graph.step(id), paths::parent(&step.file));
        if step.kind == Kind::Package {
            graph.edge(node, packages[folder].built_tests);
            continue;
        }
        let manifest = if step.kind == Kind::Module { &go.modules[folder] } else { &go.workspaces[folder] };
        let used = manifest.uses.iter().filter_map(|used| paths::join(folder, used));
        let others: Vec<_> = manifest.local_replacements(folder).map(|(_, other)| other).chain(used).collect();
        let concerns = |path: &&str| match (paths::name(path), paths::parent(path)) {
            ("go.mod", own) => own == folder || others.iter().any(|other| other == own),
            ("go.sum", own) => own == folder,
            ("go.work" | "go.work.sum", above) => paths::contains(above, folder),
            _ => paths::within(folder, path) == Some("vendor/modules.txt"),
        };
        change.iter().filter(concerns).for_each(|path| graph.uses_file(node, path));
    }
}

/// The import paths that a module finds in the repository, each with its folder.
fn import_roots<'a>(go: &'a Go, module: &'a str) -> Vec<(&'a str, String)> {
    let own = &go.modules[module];
    let workspace = go.workspace_of(module);
    // Replacements and workspaces belong to the main module, which may be any that uses this one.
    let mut roots: Vec<_> = go
        .modules
        .iter()
        .chain(&go.workspaces)
        .flat_map(|(folder, file)| file.local_replacements(folder).map(move |pair| (folder, pair)))
        .filter(|(folder, (name, _))| {
            *folder == module
                || go.workspaces.contains_key(*folder)
                || (own.requires.contains_key(*name) && go.modules[*folder].replaces.contains_key(&own.path))
        })
        .map(|(_, pair)| pair)
        .collect();
    for (folder, other) in go.modules.iter().filter(|(_, other)| !other.path.is_empty()) {
        // A sibling that is required by version comes from the proxy, not from the working tree.
        if !own.requires.contains_key(&other.path)
            || workspace.as_ref().is_some_and(|(_, members)| members.contains(folder))
        {
            roots.push((&other.path, folder.clone()));
        }
    }
    roots.extend(
        workspace.iter().map(|(folder, _)| *folder).chain([module]).map(|folder| ("", paths::child(folder, "vendor"))),
    );
    roots
}

fn link_manifest(go: &Go, repo: &Repo, path: &str, packages: &Packages, graph: &mut Graph) {
    let (folder, manifest) = (paths::parent(path), graph.analysed(path));
    let changed = module::changed_modules(repo, path);
    let mut scope = BTreeSet::from([folder.to_owned()]);
    // A workspace selects one version of each dependency for all its modules.
    if changed.is_some() || paths::name(path).starts_with("go.work") {
        scope.extend(go.workspace_of(folder).into_iter().flat_map(|(_, members)| members));
    }
    if changed.is_none() && paths::name(path) == "go.work" {
        scope.extend(go.modules.keys().filter(|module| paths::contains(folder, module)).cloned());
    }
    // Other modules still import a renamed one by its old path.
    if let Some((before, _)) = repo
        .before_and_after(path, |text| Some(module::ModFile::parse(text).path))
        .filter(|(before, after)| before != after)
    {
        let importers =
            go.sources.iter().filter(|(_, facts)| facts.imports.iter().any(|import| paths::contains(&before, import)));
        importers.for_each(|(file, _)| graph.edge(packages[paths::parent(file)].part_of(file), manifest));
    }
    let mut verdicts = BTreeMap::new();
    for (file, facts) in go.sources.iter().filter(|(file, _)| scope.contains(go.module_of(file))) {
        let (module, Some(own)) = (go.module_of(file), go.modules.get(go.module_of(file))) else { continue };
        let mut is_affected = |changed: &BTreeSet<String>, import: &'_ String| {
            let through = own.provider(import).filter(|provider| {
                !changed.is_empty()
                    && go.modules.values().all(|local| local.path != *provider || !own.replaces.contains_key(*provider))
            });
            changed.iter().any(|name| paths::contains(name, import))
                || through.is_some_and(|provider| {
                    *verdicts.entry((module, provider.to_owned())).or_insert_with(|| own.may_use(provider, changed))
                })
        };
        if changed.as_ref().is_none_or(|changed| facts.imports.iter().any(|import| is_affected(changed, import))) {
            graph.edge(packages[paths::parent(file)].part_of(file), manifest);
        }
    }
}
