//! What depends on what, as a language builds it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::literals::{self, Literals};
use super::mentions::{Mentions, Source};
use super::node::{Label, Node};
use crate::repo::{Repo, paths};

#[derive(Default)]
pub struct Entry {
    /// The file that the node is, or that shows it in chains and to other languages.
    pub path: Option<String>,
    /// What depends on it in ways that names cannot show.
    pub users: Vec<Node>,
    pub importers: Vec<Node>,
    pub imports: Vec<(Label, Node)>,
    pub tests: Vec<String>,
    pub steps: Vec<String>,
    pub programs: Vec<String>,
    /// Every user of this file is known.
    pub is_analysed: bool,
}

pub struct Graph {
    pub nodes: Vec<Entry>,
    pub files: FxHashMap<String, Node>,
    pub mentions: Mentions,
    /// Nodes to count as changed when their component is widened, besides its files.
    pub members: Vec<(String, Node)>,
    pub unparsed: Vec<String>,
    pub tags: BTreeMap<String, Vec<Node>>,
}

impl Graph {
    pub fn new(repo: &Repo, components: &[&str]) -> Self {
        Self {
            nodes: Vec::new(),
            files: FxHashMap::default(),
            mentions: Mentions::new(repo, components),
            members: Vec::new(),
            unparsed: Vec::new(),
            tags: BTreeMap::new(),
        }
    }

    /// A node that is no file, such as a package.
    pub fn group(&mut self) -> Node {
        self.nodes.push(Entry::default());
        Node(self.nodes.len() as u32 - 1)
    }

    /// A group that makes the file `path` count as affected, such as a program and its entry point.
    pub fn stand_in(&mut self, path: &str) -> Node {
        let node = self.group();
        self.nodes[node.index()].path = Some(path.into());
        node
    }

    pub fn file(&mut self, path: &str) -> Node {
        if let Some(node) = self.files.get(path) {
            return *node;
        }
        let node = self.stand_in(path);
        self.files.insert(path.into(), node);
        node
    }

    /// A file whose users are all in the graph, so that having none means that it affects nothing.
    pub fn analysed(&mut self, path: &str) -> Node {
        let node = self.file(path);
        self.nodes[node.index()].is_analysed = true;
        node
    }

    pub fn edge(&mut self, user: Node, used: Node) {
        if user != used {
            self.nodes[used.index()].users.push(user);
        }
    }

    /// An edge that selection by names can see through.
    pub fn import(&mut self, user: Node, how: impl Into<Label>, used: Node) {
        self.nodes[user.index()].imports.push((how.into(), used));
        self.nodes[used.index()].importers.push(user);
    }

    pub fn import_file(&mut self, user: Node, how: impl Into<Label>, path: &str) {
        let file = self.file(path);
        self.import(user, how, file);
    }

    /// `user` depends on the very text of the file, comments and all.
    pub fn reads(&mut self, user: Node, path: &str) {
        self.uses_file(user, path);
        self.uses_path(user, path);
    }

    /// `user` depends on the text of the file, but not on what the file depends on.
    pub fn reads_only(&mut self, user: Node, path: &str) {
        self.mentions.add_text(user, path);
    }

    pub fn uses_file(&mut self, user: Node, path: &str) {
        let file = self.file(path);
        self.edge(user, file);
    }

    pub fn uses_analysed(&mut self, user: Node, path: &str) {
        let file = self.analysed(path);
        self.edge(user, file);
    }

    /// `user` depends on the file at `path`, or on everything in the folder at `path`.
    pub fn uses_path(&mut self, user: Node, path: &str) {
        self.mentions.add_exact(user, path);
    }

    /// `user` depends on whatever the literals of `file` name.
    pub fn mentions(&mut self, user: Node, file: &str, literals: &Literals) {
        let source = Source { user, file: Some(self.file(file)) };
        self.mentions.add(source, paths::parent(file), literals);
    }

    /// `user` is a test, whose helpers may start any of its literals as a command.
    pub fn may_start(&mut self, user: Node, literals: &Literals) {
        let commands = literals.iter().filter_map(|(_, text)| text.split(' ').next());
        commands
            .filter(|name| !name.contains('.') && name.len() > 2)
            .for_each(|name| self.mentions.add_starter(Source { user, file: Some(user) }, name));
    }

    /// `user` loads what the crate in `folder` is built into.
    pub fn uses_crate(&mut self, user: Node, folder: &str) {
        self.mentions.add_starter(Source { user, file: None }, &literals::crate_program(folder));
        self.uses_path(user, &paths::child(folder, "src"));
    }

    /// `user` imports code that is generated, and not committed, from a schema of this name.
    pub fn uses_schema(&mut self, user: Node, name: &str) {
        let repo = self.mentions.repo.clone();
        repo.files().filter(|path| paths::name(path) == name).for_each(|path| self.uses_file(user, path));
    }

    /// The files whose literals can hardly mean another file than this one.
    pub fn firm_users(&self, path: &str) -> impl Iterator<Item = &str> {
        let firm = self.mentions.hits(path).into_iter().filter(|hit| hit.is_firm);
        firm.filter_map(|hit| self.nodes[hit.literal?.file.index()].path.as_deref())
    }

    pub fn is_used(&self, path: &str) -> bool {
        self.files.get(path).is_some_and(|node| {
            self.nodes[node.index()]
                .users
                .iter()
                .chain(&self.nodes[node.index()].importers)
                .any(|user| self.nodes[user.index()].path.is_some())
        })
    }

    pub fn test(&mut self, node: Node, id: &str) {
        self.nodes[node.index()].tests.push(id.into());
    }

    /// Returns a new node for a step. That a file reaches a step says nothing of which tests read it.
    pub fn step(&mut self, id: &str) -> Node {
        let node = self.group();
        self.nodes[node.index()].steps.push(id.into());
        node
    }

    /// The node, which must have a path, can be started under this name.
    pub fn program(&mut self, node: Node, name: &str) {
        self.nodes[node.index()].programs.push(name.into());
    }

    pub fn member(&mut self, component: &str, node: Node) {
        self.members.push((component.into(), node));
    }

    /// Notes something about a node for the language's own resolver, which has only the finished graph to go by.
    pub fn tag(&mut self, tag: &str, node: Node) {
        self.tags.entry(tag.into()).or_default().push(node);
    }

    /// The user is told if the file is among those that changed.
    pub fn note_unparsed(&mut self, path: &str) {
        self.unparsed.push(path.into());
    }
}
