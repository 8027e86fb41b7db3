//! One file as definitions, the names that each uses, and the steps that run when the file is imported.
//!
//! A summary depends on the file's path and text alone, so it is cached.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::ops::{Range, RangeInclusive};

use bytemuck::Contiguous;
use serde::{Deserialize, Serialize};

use crate::analysis::files::Import;
use crate::analysis::files::literals::Literals;
use crate::analysis::fingerprint::{fingerprint, mix};

/// How the files of one language are read.
pub struct Syntax {
    /// Names its cache.
    pub name: &'static str,
    /// Whether a file of this name can have a summary.
    pub reads: fn(&str) -> bool,
    /// From a path and its text. `None` if the text is not valid.
    pub summarize: fn(&str, &str) -> Option<FileSummary>,
    /// From the same, its literals with their places.
    pub literals: fn(&str, &str) -> Literals,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FileSummary {
    /// By name; a member's is like `Cart.total`. Statements that bind the same name share one definition.
    #[serde(deserialize_with = "crate::repo::cache::in_bulk")]
    pub definitions: BTreeMap<String, Definition>,
    /// In the order in which they run.
    pub steps: Vec<Step>,
    /// Each comes after those that it contains.
    pub statements: Vec<Statement>,
    /// The specifiers of the modules whose names all become this one's.
    pub wildcards: Vec<String>,
    /// A fingerprint of text that no definition holds, and that can only keep the file from compiling.
    pub other_text: u64,
    /// It changes how other modules load, as by mocking one.
    pub alters_imports: bool,
    /// While the file is read, the names that have been defined or amended, in order.
    #[serde(skip)]
    touched: Vec<NameId>,
}

/// A piece of the file outside any function, and what came of it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Statement {
    pub bytes: Range<u32>,
    pub steps: Range<u32>,
    pub definitions: Vec<NameId>,
}

/// How far the reading of a file has got.
pub struct Mark {
    steps: usize,
    touched: usize,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Definition {
    pub kind: Kind,
    /// Code that has the module as a value can get at it.
    pub is_public: bool,
    pub role: Role,
    pub hashes: Hashes,
    pub lines: Vec<RangeInclusive<u32>>,
    pub uses: Vec<NameUse>,
    /// The indexes of the steps that make it.
    pub steps: Vec<u32>,
    /// What can be done with it on import without an effect, each provided that these operations have none.
    pub known_pure: Vec<(Verb, Vec<Operation>)>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Value,
    Function,
    Class,
    /// Only another name for what its uses of the kind `Aliases` name.
    Alias,
}

/// What a test runner makes of a definition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    #[default]
    Plain,
    /// It gives it to the tests that ask for it by name.
    Fixture,
    /// It uses it for every test.
    Automatic,
    /// It is compiled for its own tests alone.
    Test,
}

/// Fingerprints of a definition's parts, without comments and layout.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Hashes {
    /// All that matters before any function is called: a signature, a class's members, a constant's value.
    pub interface: u64,
    /// The code of a function.
    pub body: u64,
    /// The docstring.
    pub doc: u64,
}

/// A name with its attributes, such as `cart.total`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Reference {
    pub root: Root,
    /// Names joined by dots. It is empty where the root itself is meant.
    pub path: String,
}

/// Where a reference starts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Root {
    /// Among the file's own top-level names.
    Scope,
    /// At the file, as an importer sees it.
    Itself,
    /// At a module. These three are the imports of the same names in the file graph.
    Specifier(String),
    Text(String),
    Call(String),
    /// Among what the test runner provides. An empty path is any of that.
    Fixture,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NameUse {
    pub reference: Reference,
    pub kind: EdgeKind,
    pub line: u32,
}

/// What code does with a name. Each use becomes an edge of this kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Contiguous)]
#[repr(u8)]
pub enum EdgeKind {
    Calls,
    /// Takes it as a value, and so can do anything with it.
    Uses,
    /// Compares it, or takes its length. In the graph, only an edge to a plain string or collection is of this kind.
    Inspects,
    /// Names it in a type, which matters only to code that inspects the user.
    Annotates,
    /// Names it where that may mean nothing, as in a string.
    Mentions,
    /// Needs it to exist, and no more.
    Lists,
    Aliases,
    /// Joins a class and its members.
    Holds,
    /// Gives it to a decorator or a base class, which may call or keep it.
    Registers,
    /// Loads the module, in which the name must exist.
    Imports,
    /// The same, but not on every way through the code.
    MayImport,
    /// Puts something else in the module's place.
    Mocks,
    /// Asks the test runner for it.
    Requests,
}

/// Code that runs when the file is imported.
#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub hash: u64,
    pub uses: Vec<NameUse>,
    /// It has no effect if none of these has. `None` if it has one for certain.
    pub operations: Option<Vec<Operation>>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Operation {
    pub verb: Verb,
    pub reference: Reference,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Verb {
    /// Takes its value, an attribute or an item, or applies an operator.
    Read,
    Call,
    /// Calls it, and then its result.
    CallResult,
    /// Calls a method of a string or a collection that changes nothing.
    CallMethod,
    /// Calls it with a definition that has just been made, and which it may therefore alter.
    Decorate,
    DecorateWithResult,
    Inherit,
    /// Inherits from it in a class that has a constructor, which some bases call at once.
    InheritWithConstructor,
    Import,
}

impl Reference {
    pub fn new(root: Root, path: impl Into<String>) -> Self {
        Self { root, path: path.into() }
    }

    pub fn local(path: impl Into<String>) -> Self {
        Self::new(Root::Scope, path)
    }

    pub fn used(self, kind: EdgeKind, line: u32) -> NameUse {
        NameUse { reference: self, kind, line }
    }
}

impl Root {
    pub fn as_import(&self) -> Option<Import<'_>> {
        match self {
            Self::Specifier(specifier) => Some(Import::Specifier(specifier)),
            Self::Text(name) => Some(Import::Text(name)),
            Self::Call(name) => Some(Import::Call(name)),
            Self::Scope | Self::Itself | Self::Fixture => None,
        }
    }
}

impl Verb {
    pub fn is_call(self) -> bool {
        !matches!(self, Self::Read | Self::Inherit | Self::InheritWithConstructor | Self::Import)
    }
}

impl NameUse {
    pub fn is_import(&self) -> bool {
        matches!(self.kind, EdgeKind::Imports | EdgeKind::MayImport)
    }
}

/// Keeps the first line of each use.
pub fn distinct(mut uses: Vec<NameUse>) -> Vec<NameUse> {
    uses.sort_unstable();
    uses.dedup_by(|later, first| (&later.reference, later.kind) == (&first.reference, first.kind));
    uses
}

impl FileSummary {
    /// A file that is not divided: any change to its tokens is a change to all of it.
    pub fn undivided(tokens: impl Hash) -> Self {
        let step = Step { hash: fingerprint(tokens), uses: Vec::new(), operations: None };
        Self { steps: vec![step], ..Self::default() }
    }

    /// The definition of a name that a statement binds. What was known of an earlier binding no longer holds.
    pub fn define(&mut self, name: &str, kind: Kind) -> &mut Definition {
        let rebind = |known: &mut Definition| {
            known.kind = if known.kind == kind { kind } else { Kind::Value };
            known.known_pure.clear();
        };
        self.touched.push(NameId::of(name));
        let new = || Definition { kind, ..Definition::default() };
        self.definitions.entry(name.into()).and_modify(rebind).or_insert_with(new)
    }

    /// Defines a member, and returns its full name. Whoever has the owner may call any member, since no reading can
    /// tell which ones a library calls.
    pub fn define_member(&mut self, owner: &str, member: &str, kind: Kind, line: u32) -> String {
        let name = format!("{owner}.{member}");
        self.define(&name, kind).uses.push(Reference::local(owner).used(EdgeKind::Holds, line));
        let owner = self.definitions.entry(owner.into()).or_default();
        owner.uses.push(Reference::local(&name).used(EdgeKind::Holds, line));
        name
    }

    /// Adds a step, as a part of the definitions of `names`.
    pub fn add_step(&mut self, names: &[&str], step: Step) {
        for name in names {
            self.touched.push(NameId::of(name));
            let definition = self.definitions.entry((*name).into()).or_default();
            definition.steps.push(self.steps.len() as u32);
            mix(&mut definition.hashes.interface, step.hash);
            let is_use = |name_use: &&NameUse| !name_use.is_import() && name_use.kind != EdgeKind::Registers;
            definition.uses.extend(step.uses.iter().filter(is_use).cloned());
        }
        self.steps.push(step);
    }

    pub fn mark(&self) -> Mark {
        Mark { steps: self.steps.len(), touched: self.touched.len() }
    }

    /// Notes that all which was added since `mark` came of these bytes.
    pub fn add_statement(&mut self, mark: Mark, bytes: Range<u32>) {
        let definitions = BTreeSet::from_iter(self.touched[mark.touched..].iter().copied()).into_iter().collect();
        self.statements.push(Statement { bytes, steps: mark.steps as u32..self.steps.len() as u32, definitions });
    }

    /// A fingerprint of everything but the bodies of functions, and docstrings.
    pub fn skeleton(&self) -> u64 {
        let definitions = self.definitions.iter().map(|(name, definition)| (name, definition.hashes.interface));
        fingerprint((Vec::from_iter(definitions), Vec::from_iter(self.steps.iter().map(|step| step.hash))))
    }
}

/// A name within one file. Two names that share an id only share their edges.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NameId(pub(super) u32);

impl NameId {
    pub fn of(name: &str) -> Self {
        Self(std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, name) as u32)
    }
}
