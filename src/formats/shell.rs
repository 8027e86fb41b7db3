//! Divides a line of shell into its commands, keeping the place of each so that it can be replaced.

use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

use crate::repo::paths;

#[derive(Debug, Clone, Default)]
pub struct Word {
    /// As the script has it, quotes and all.
    pub raw: String,
    /// Without its quotes.
    pub text: String,
    /// It holds a variable or a substitution, so `text` is not what the program gets.
    pub is_computed: bool,
}

#[derive(Debug)]
pub struct SimpleCommand {
    /// The variables that it sets, its program and its arguments.
    pub words: Vec<Word>,
    pub range: Range<usize>,
    /// With its redirections and the rest of its pipeline.
    pub statement: Range<usize>,
    /// Where `cd` has led, if that is known.
    pub folder: Option<String>,
    /// The variables that `export` has set before it.
    pub exported: Vec<Word>,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self { raw: shell_words::quote(text).into(), text: text.into(), is_computed: false }
    }

    /// The name and the value, if it sets a variable.
    pub fn assignment(&self) -> Option<(&str, &str)> {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        self.text.split_once('=').filter(|(name, _)| is_name(name))
    }

    /// Whether the shell expands its wildcards before the program sees them.
    pub fn is_unquoted_glob(&self) -> bool {
        self.raw == self.text && self.text.contains(['*', '?', '['])
    }
}

/// The commands in the order of the text, which starts in `folder`. `None` if it does not parse.
pub fn commands(text: &str, folder: &str) -> Option<Vec<SimpleCommand>> {
    let tree = parse(text)?;
    let mut reader = Reader { text, folder: Some(folder.into()), exported: Vec::new(), commands: Vec::new() };
    reader.read(tree.root_node(), None);
    Some(reader.commands)
}

/// The program and the arguments of every command, also of those in pipelines and substitutions.
pub fn all_command_lines(text: &str) -> Option<Vec<Vec<&str>>> {
    let tree = parse(text)?;
    let (mut lines, mut pending) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        let words = children.iter().skip_while(|word| word.kind() != "command_name");
        lines.extend((node.kind() == "command").then(|| words.map(|word| &text[word.byte_range()]).collect()));
        pending.extend(children);
    }
    Some(lines)
}

fn parse(text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    parser.parse(text, None).filter(|tree| !tree.root_node().has_error())
}

struct Reader<'a> {
    text: &'a str,
    folder: Option<String>,
    exported: Vec<Word>,
    commands: Vec<SimpleCommand>,
}

impl Reader<'_> {
    /// `statement` is the pipeline or the redirection that `node` begins.
    fn read(&mut self, node: Node, statement: Option<Range<usize>>) {
        let whole = || statement.clone().or(Some(node.byte_range()));
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        match (node.kind(), &children[..]) {
            ("command", _) => self.command(node, &children, statement),
            ("pipeline" | "redirected_statement", [first, ..]) => self.read(*first, whole()),
            // The grammar takes `a && b > file` for a redirection of the whole list.
            ("list", [earlier @ .., last]) => {
                earlier.iter().for_each(|child| self.read(*child, None));
                self.read(*last, statement.map(|statement| last.start_byte()..statement.end));
            }
            ("subshell", _) => {
                let outer = (self.folder.clone(), self.exported.clone());
                children.iter().for_each(|child| self.read(*child, None));
                (self.folder, self.exported) = outer;
            }
            ("declaration_command", _) if self.text[node.byte_range()].starts_with("export") => {
                let words: Vec<_> = children.iter().map(|child| self.word(*child)).collect();
                self.exported.extend(words.into_iter().filter(|word| word.assignment().is_some()));
            }
            ("command_substitution" | "process_substitution", _) => {}
            _ => children.iter().for_each(|child| self.read(*child, None)),
        }
    }

    fn word(&self, node: Node) -> Word {
        let raw = &self.text[node.byte_range()];
        let unquoted = shell_words::split(raw).ok().filter(|words| words.len() == 1).map(|words| words.concat());
        let is_computed = unquoted.is_none() || is_computed(node);
        Word { raw: raw.into(), text: unquoted.unwrap_or_else(|| raw.into()), is_computed }
    }

    fn command(&mut self, node: Node, children: &[Node], statement: Option<Range<usize>>) {
        let words: Vec<_> = children.iter().map(|child| self.word(*child)).collect();
        let (range, folder) = (node.byte_range(), self.folder.clone());
        match &words[..] {
            [program, target]
                if program.text == "cd" && !target.is_computed && !target.text.starts_with(['/', '-', '~']) =>
            {
                self.folder = folder.as_ref().and_then(|folder| paths::join(folder, &target.text));
            }
            [program, ..] if matches!(program.text.as_str(), "cd" | "pushd" | "popd") => self.folder = None,
            _ => {}
        }
        let (statement, exported) = (statement.unwrap_or(range.clone()), self.exported.clone());
        self.commands.push(SimpleCommand { words, range, statement, folder, exported });
    }
}

fn is_computed(node: Node) -> bool {
    node.kind().ends_with("expansion")
        || node.kind().ends_with("substitution")
        || node.named_children(&mut node.walk()).any(is_computed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_command_with_its_folder_and_its_pipeline() {
        let text = "a 'b|c'&&(cd web; A=1 d $(e) | f) || g > log";
        let seen: Vec<_> = commands(text, "app")
            .unwrap()
            .into_iter()
            .map(|command| (&text[command.range], &text[command.statement], command.folder.unwrap()))
            .collect();
        let expected = [
            ("a 'b|c'", "a 'b|c'", "app".to_owned()),
            ("cd web", "cd web", "app".into()),
            ("A=1 d $(e)", "A=1 d $(e) | f", "app/web".into()),
            ("g", "g > log", "app".into()),
        ];
        assert_eq!(seen, expected);
    }

    #[test]
    fn a_quote_that_is_left_open_does_not_parse() {
        assert!(commands("jest 'a", "").is_none());
    }
}
