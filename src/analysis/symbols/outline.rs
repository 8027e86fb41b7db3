//! One file as a list of definitions: what each one is, what it refers to, and a fingerprint of each part.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;

/// The index of the definition that stands for the code which runs when the file is loaded.
pub const TOP: usize = 0;
/// As a word: any name at all. Within a word: any part of a name.
pub const ANY: &str = "*";
/// The word by which code shows that it reads docstrings.
pub const READS_DOCS: &str = "__doc__";
/// The word by which code shows that it finds classes by their base.
pub const LISTS_SUBCLASSES: &str = "__subclasses__";
/// The word by which code shows that it asks for fixtures by computed names.
pub const ANY_FIXTURE: &str = "(fixture)";
/// As a module: the file itself.
pub const ITSELF: &str = "";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Value,
    Function,
    Class,
    /// Another name for something, as an import gives it.
    Alias,
}

/// What code does with a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Use {
    /// Loads the module, in which the name must exist.
    Loads,
    /// Evaluates the name and no more, as `handlers = [f]` does.
    Names,
    /// Computes with its value, but calls nothing in it.
    Reads,
    /// Of many modules, uses those whose names the code spells somewhere.
    Searches,
    /// Spells its dotted name in a string, which may mean nothing.
    Spells,
    /// Anything.
    Uses,
    /// Runs code that is made at run time, with anything that the module can import.
    Evaluates,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    /// The specifier of the module in which `path` starts. Without one it starts in this file's scope.
    pub module: Option<String>,
    pub path: Vec<String>,
    pub usage: Use,
}

impl Reference {
    pub fn local(path: Vec<String>, usage: Use) -> Self {
        Self { module: None, path, usage }
    }

    pub fn module(specifier: &str, usage: Use) -> Self {
        Self { module: Some(specifier.into()), path: Vec::new(), usage }
    }

    pub fn import(specifier: &str, name: &str, usage: Use) -> Self {
        Self { module: Some(specifier.into()), path: vec![name.into()], usage }
    }
}

/// What a test runner makes of a definition in one of its plugins.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    #[default]
    Plain,
    /// Used by the tests that name it.
    Fixture,
    /// Used for every test.
    Automatic,
}

/// Where a function keeps a result for later callers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memory {
    #[default]
    None,
    Instance,
    Process,
}

#[derive(Debug, Default)]
pub struct Definition {
    /// With its class, as in `Cart.total`. Statements that bind the same name share one definition.
    pub name: String,
    pub kind: Kind,
    pub owner: Option<usize>,
    /// The word without which a member is not used, even if its owner is.
    pub gate: Option<String>,
    /// The fingerprint of all but a function's body and the docstring.
    pub header: u64,
    pub body: u64,
    pub doc: u64,
    /// How many effects of loading precede it.
    pub rank: usize,
    pub lines: Vec<RangeInclusive<u32>>,
    pub references: Vec<Reference>,
    /// The attribute names that it uses or spells. `Cart.*` is any member of that class.
    pub words: Vec<String>,
    pub aliases: Vec<Reference>,
    /// An alias that is bound only on some ways through the file.
    pub is_conditional: bool,
    pub bases: Vec<Base>,
    pub role: Role,
    pub memory: Memory,
    /// It has parameters other than its own object.
    pub takes_arguments: bool,
    /// It has a memory, and calls one of its parameters.
    pub calls_argument: bool,
    /// The methods that it calls on its parameters, other than its own object.
    pub calls_on_arguments: Vec<String>,
    /// A decorator remembers its results, so a caller may not enter it at all.
    pub is_cached: bool,
    /// As a decorator, it neither calls nor keeps what it is given.
    pub only_wraps: bool,
    /// It returns such a decorator.
    pub makes_wrapper: bool,
    /// What it can be called with. `None` if it checks its arguments as a decorator, or is no function.
    pub signature: Option<Signature>,
    /// Defining a subclass of it runs its code.
    pub has_class_hooks: bool,
    /// It was in the old version of the file, and is not in the new one.
    pub is_gone: bool,
}

#[derive(Debug)]
pub struct Base {
    pub reference: Reference,
    /// If it is not in the repository: it is known to call only the usual protocol methods.
    pub is_tame: bool,
}

/// While the file loads, `subject` is given to `wrapper`, which may call or register it.
#[derive(Debug)]
pub struct Handoff {
    pub wrapper: Reference,
    /// As in `@wrapper(…)`.
    pub is_factory: bool,
    /// If the wrapper is not in the repository: it is known only to wrap.
    pub is_tame: bool,
    pub subject: Subject,
    /// The fingerprint of the expression.
    pub code: u64,
    /// The factory's arguments. Unless all are constants, the expression is also an effect.
    pub arguments: Arguments,
}

#[derive(Debug, Default)]
pub struct Arguments {
    pub positional: usize,
    pub keywords: Vec<String>,
}

/// Each parameter, and whether it is required. The first `positional` can be given by position.
#[derive(Debug, Default)]
pub struct Signature {
    pub parameters: Vec<(String, bool)>,
    pub positional: usize,
}

impl Signature {
    pub fn accepts(&self, arguments: &Arguments) -> bool {
        let rest = self.parameters.get(arguments.positional..).unwrap_or_default();
        arguments.positional <= self.positional
            && arguments.keywords.iter().all(|keyword| rest.iter().any(|(name, _)| name == keyword))
            && rest.iter().all(|(name, is_required)| !is_required || arguments.keywords.contains(name))
    }
}

#[derive(Debug)]
pub enum Subject {
    Own(usize),
    Other(Reference),
}

#[derive(Debug)]
pub struct Outline {
    pub definitions: Vec<Definition>,
    by_name: HashMap<String, usize>,
    /// Modules whose names all become this one's.
    pub stars: Vec<String>,
    pub handoffs: Vec<Handoff>,
    /// What other files can import is defined under this prefix.
    pub export_prefix: &'static str,
    /// How many expressions that run on loading could fail or change something.
    pub effects: usize,
}

impl Outline {
    pub fn new(export_prefix: &'static str) -> Self {
        let (by_name, stars, handoffs) = Default::default();
        Self { definitions: vec![Definition::default()], by_name, stars, handoffs, export_prefix, effects: 0 }
    }

    /// A file that is not divided: any change to its tokens is a change to all of it.
    pub fn undivided(tokens: impl Hash) -> Self {
        let mut outline = Self::new("");
        outline.add_effect(tokens);
        outline
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn define(&mut self, name: &str, kind: Kind, owner: Option<usize>) -> usize {
        let name = owner
            .filter(|owner| *owner != TOP)
            .map_or_else(|| name.into(), |owner| format!("{}.{name}", self.definitions[owner].name));
        let index =
            self.find(&name).unwrap_or_else(|| self.push(Definition { name, kind, owner, ..Definition::default() }));
        let definition = &mut self.definitions[index];
        if definition.kind != kind {
            definition.kind = Kind::Value;
        }
        definition.rank = self.effects;
        index
    }

    pub(super) fn push(&mut self, definition: Definition) -> usize {
        self.by_name.insert(definition.name.clone(), self.definitions.len());
        self.definitions.push(definition);
        self.definitions.len() - 1
    }

    pub fn top(&mut self) -> &mut Definition {
        &mut self.definitions[TOP]
    }

    pub fn add_effect(&mut self, code: impl Hash) {
        self.effects += 1;
        mix(&mut self.top().header, code);
    }

    /// What it imports while it loads, in order.
    pub fn loads(&self) -> impl Iterator<Item = &Reference> {
        self.definitions[TOP].references.iter().filter(|reference| reference.usage == Use::Loads)
    }

    /// A fingerprint of everything but the bodies of functions, and docstrings.
    pub fn skeleton(&self) -> u64 {
        let mut skeleton = 0;
        for definition in &self.definitions {
            let body = (definition.kind != Kind::Function).then_some(definition.body);
            mix(&mut skeleton, (&definition.name, definition.header, definition.rank, body));
        }
        mix(&mut skeleton, (Vec::from_iter(self.loads()), &self.stars));
        skeleton
    }
}

pub fn mix(fingerprint: &mut u64, more: impl Hash) {
    let mut hasher = DefaultHasher::new();
    (*fingerprint, more).hash(&mut hasher);
    *fingerprint = hasher.finish();
}

/// Turns offsets into line numbers, counting from 1.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    pub fn between(&self, start: usize, end: usize) -> RangeInclusive<u32> {
        let line = |offset| self.0.partition_point(|newline| *newline < offset) as u32 + 1;
        line(start)..=line(end)
    }
}
