//! Splits a file in CMake's language into its commands. Nothing is evaluated.

use std::collections::HashSet;

/// These commands read the files that they are given while the project is configured.
const READERS: [&str; 4] = ["file", "execute_process", "try_compile", "try_run"];

/// The names of files that commands may mean.
pub struct Names<'a> {
    pub all: HashSet<&'a str>,
    /// Those that CMake itself reads, also by way of a variable.
    pub read: HashSet<&'a str>,
}

impl<'a> Names<'a> {
    pub fn of(commands: &'a [Vec<String>]) -> Self {
        let names = |is_wanted: &dyn Fn(&[String]) -> bool| {
            let words = commands.iter().filter(|words| is_wanted(words)).flatten();
            words.flat_map(|word| word.split(['/', ' ', ';', '=', '{', '}'])).collect::<HashSet<_>>()
        };
        let reads = |words: &[String]| match words {
            [_, mode, ..] if mode.starts_with("GLOB") => false,
            _ => words.first().is_some_and(|name| READERS.contains(&name.as_str())),
        };
        let direct = names(&reads);
        let sets = |words: &[String]| matches!(words, [set, name, ..] if set == "set" && direct.contains(&**name));
        Self { all: names(&|_| true), read: &direct | &names(&sets) }
    }
}

/// Each command's name in lower case, followed by its arguments.
pub fn commands(mut text: &str) -> Vec<Vec<String>> {
    let (mut all, mut words, mut depth) = (Vec::new(), Vec::<String>::new(), 0usize);
    while let Some(first) = text.chars().next() {
        let after = &text[first.len_utf8()..];
        text = match first {
            '#' => bracketed(after).map_or_else(|| after.split_once('\n').map_or("", |it| it.1), |(_, rest)| rest),
            '(' => {
                if depth == 0 {
                    words = words.last().map(|name| name.to_lowercase()).into_iter().collect();
                }
                depth += 1;
                after
            }
            ')' => {
                all.extend((depth == 1).then(|| std::mem::take(&mut words)));
                depth = depth.saturating_sub(1);
                after
            }
            _ if first.is_whitespace() => after,
            _ => {
                let (word, rest) = match bracketed(text) {
                    Some((word, rest)) => (word.into(), rest),
                    None if first == '"' => {
                        let (word, rest) = escaped(after, |c| c == '"');
                        (word, rest.get(1..).unwrap_or_default())
                    }
                    None => escaped(text, |c| c.is_whitespace() || "()#".contains(c)),
                };
                words.push(word);
                rest
            }
        };
    }
    all
}

/// The content of `[==[…]==]`, and what follows it.
fn bracketed(text: &str) -> Option<(&str, &str)> {
    let content = text.strip_prefix('[')?.trim_start_matches('=');
    let close = format!("]{}]", "=".repeat(text.len() - content.len() - 1));
    content.strip_prefix('[')?.split_once(&close)
}

fn escaped(text: &str, is_end: impl Fn(char) -> bool) -> (String, &str) {
    let (mut word, mut chars) = (String::new(), text.char_indices());
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => word.extend(chars.next().map(|(_, c)| c)),
            _ if is_end(c) => return (word, &text[at..]),
            _ => word.push(c),
        }
    }
    (word, "")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn comments_and_quotes_hide_commands() {
        let text = "# add_test(a)\n#[[\nadd_test(b)]] ADD_TEST ([=[c d]=] \"/x\\\"y)\" (e)) # f\r\nendif()";
        assert_eq!(commands(text), [vec!["add_test", "c d", "/x\"y)", "e"], vec!["endif"]]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_argument_survives_quoting(word in "[a-c ()#\\[\\]=\"\\\\é\n]{0,12}") {
            let quoted = word.replace('\\', "\\\\").replace('"', "\\\"");
            prop_assert_eq!(commands(&format!("run(\"{quoted}\") {word}")).remove(0), ["run", &word]);
        }
    }
}
