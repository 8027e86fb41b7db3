//! Holds the sources to their layout: imports point down the layers, and no modules import each other.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Item, UseTree};

/// Each top-level module of the binary, with those that it may import.
const LAYERS: [(&str, &[&str]); 10] = [
    ("commands", &["workflow", "adapters", "analysis", "formats", "repo", "config", "report", "store", "telemetry"]),
    ("workflow", &["adapters", "analysis", "formats", "repo", "config", "report", "store", "telemetry"]),
    ("adapters", &["analysis", "formats", "repo"]),
    ("analysis", &["repo"]),
    ("formats", &["repo"]),
    ("config", &["repo"]),
    ("report", &["repo"]),
    ("store", &["repo"]),
    ("telemetry", &["repo"]),
    ("repo", &[]),
];

#[test]
fn imports_point_down_the_layers() {
    assert_none(Crate::at("src").upward_imports());
}

#[test]
fn no_modules_import_each_other() {
    assert_none(Crate::at("src").cycles());
    assert_none(Crate::at("actors/src").cycles());
}

#[test]
fn workflows_leave_the_console_to_the_commands() {
    let imports = Crate::at("src").imports();
    let shows = |to: &Segments| is_within(to, "report::console") || is_within(to, "report::progress");
    let wrong = imports.iter().filter(|(from, to)| is_within(from, "workflow") && shows(to));
    assert_none(wrong.map(describe).collect());
}

#[test]
fn imports_are_seen_through_re_exports_and_in_macros() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod repo; mod report; mod store; pub use store::*; pub use report::Line as Text;"),
        ("repo.rs", "use crate::{Text};"),
        ("report.rs", "pub struct Line; fn show() { println!(\"{}\", super::count()); }"),
        ("store.rs", "pub fn count() -> usize { crate::repo::size() }"),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let sources = Crate::at(folder.path());
    assert_eq!(sources.upward_imports(), ["repo imports report", "report imports store"]);
    assert_eq!(sources.cycles()[0], "repo imports report, report imports store, store imports repo");
}

fn assert_none(faults: Vec<String>) {
    assert!(faults.is_empty(), "see docs/architecture.md for the layout:\n{}", faults.join("\n"));
}

type Segments = Vec<String>;
/// A module, and the module that defines something that it names.
type Import = (Segments, Segments);

fn is_within(module: &[String], outer: &str) -> bool {
    module.starts_with(&Vec::from_iter(outer.split("::").map(String::from)))
}

fn describe((from, to): &Import) -> String {
    format!("{} imports {}", from.join("::"), to.join("::"))
}

/// The modules of a crate, each of which is one file. Unit tests may use any layer, and are left out.
struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    fn at(folder: impl AsRef<Path>) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        let (mut modules, mut unread) = (BTreeMap::new(), vec![(Segments::new(), folder.join("lib.rs"))]);
        while let Some((path, file)) = unread.pop() {
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap());
            for child in &module.children {
                let path = [&path[..], std::slice::from_ref(child)].concat();
                let stem = folder.join(PathBuf::from_iter(&path));
                let file = Some(stem.with_extension("rs")).filter(|file| file.exists());
                unread.push((path, file.unwrap_or(stem.join("mod.rs"))));
            }
            modules.insert(path, module);
        }
        Self(modules)
    }

    /// The module that a path names, or that defines what it names. `None` if that is not found in this crate.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let Some((first, rest)) = path.split_first() else { return Some(from.into()) };
        let module = &self.0[from];
        let inside = |outer: Segments| self.resolve(&outer, rest).unwrap_or(outer);
        match first.as_str() {
            "crate" => Some(inside(Segments::new())),
            "self" => Some(inside(from.into())),
            "super" => Some(inside(from[..from.len().saturating_sub(1)].into())),
            _ if module.children.contains(first) => Some(inside([from, &path[..1]].concat())),
            _ if module.defined.contains(first) => Some(from.into()),
            _ if let Some(target) = module.aliases.get(first).filter(|target| target[0] != *first) => {
                let target = self.resolve(from, target)?;
                // Only a module can be looked into, and a path that ends at one ends with its name.
                Some(if target.last() == module.aliases[first].last() { inside(target) } else { target })
            }
            // Looking for the start of a glob among the globs would never end.
            _ if module.globs.iter().any(|glob| glob[0] == *first) => None,
            _ => {
                let mut globbed = module.globs.iter().filter_map(|glob| self.resolve(from, glob));
                globbed.find(|other| self.0[other].defined.contains(first))
            }
        }
    }

    fn imports(&self) -> BTreeSet<Import> {
        let paths = self.0.iter().flat_map(|(from, module)| module.paths.iter().map(move |path| (from, path)));
        paths.filter_map(|(from, path)| Some((from.clone(), self.resolve(from, path)?))).collect()
    }

    fn upward_imports(&self) -> Vec<String> {
        let is_allowed = |(from, to): &Import| {
            let (Some(from), Some(to)) = (from.first(), to.first()) else { return true };
            let (_, below) = LAYERS.iter().find(|(layer, _)| layer == from).expect("each top-level module is a layer");
            from == to || below.contains(&to.as_str())
        };
        self.imports().iter().filter(|import| !is_allowed(import)).map(describe).collect()
    }

    /// The shortest cycle through each module that is on one. A module stands for all that is within it.
    fn cycles(&self) -> Vec<String> {
        let mut siblings: BTreeMap<Segments, BTreeMap<Segments, String>> = BTreeMap::new();
        for import @ (from, to) in &self.imports() {
            // If they never part, one is the other's ancestor.
            let Some(fork) = from.iter().zip(to).position(|(one, other)| one != other) else { continue };
            siblings.entry(from[..=fork].into()).or_default().insert(to[..=fork].into(), describe(import));
        }
        let cycle = |start: &Segments| {
            let (mut seen, mut queue) = (BTreeSet::new(), VecDeque::from([(start, Vec::new())]));
            while let Some((module, imports)) = queue.pop_front() {
                for (next, import) in siblings.get(module).into_iter().flatten() {
                    let imports = [&imports[..], &[import.as_str()]].concat();
                    if next == start {
                        return Some(imports.join(", "));
                    }
                    queue.extend(seen.insert(next).then_some((next, imports)));
                }
            }
            None
        };
        siblings.keys().filter_map(cycle).collect()
    }
}

#[derive(Default)]
struct Module {
    children: BTreeSet<String>,
    defined: BTreeSet<String>,
    /// The path of each name that `use` brings in.
    aliases: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path that it uses, as written.
    paths: BTreeSet<Segments>,
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree) {
        let (last, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree);
            }
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree)),
            UseTree::Glob(_) => {
                self.paths.insert(path.clone());
                return self.globs.push(path);
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(name) => (&name.ident, Some(name.rename.to_string())),
        };
        path.extend((last != "self").then(|| last.to_string()));
        self.aliases.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.paths.insert(path);
    }

    /// The arguments of a macro are not parsed, so paths are picked from their tokens.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Segments::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(punct) if punct.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(name) if colons == 2 => {
                    path.push(name.to_string());
                    self.paths.insert(path.clone());
                }
                TokenTree::Ident(name) => path = vec![name.to_string()],
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                _ => path.clear(),
            }
            colons = 0;
        }
    }
}

fn is_for_tests(attribute: &syn::Attribute) -> bool {
    attribute.path().is_ident("cfg") && attribute.parse_args::<syn::Ident>().is_ok_and(|name| name == "test")
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(module) if module.attrs.iter().any(is_for_tests) => return,
            Item::Mod(module) if module.content.is_none() => _ = self.children.insert(module.ident.to_string()),
            Item::Use(item) => self.add_use(Segments::new(), &item.tree),
            Item::Const(syn::ItemConst { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. })
            | Item::Static(syn::ItemStatic { ident, .. })
            | Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Trait(syn::ItemTrait { ident, .. })
            | Item::Type(syn::ItemType { ident, .. }) => _ = self.defined.insert(ident.to_string()),
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A single name is local, or comes from a `use`.
        if path.segments.len() > 1 {
            self.paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.add_tokens(call.tokens.clone());
    }
}
