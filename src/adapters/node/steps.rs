//! What is known of the commands that stand beside a runner in a test script.

use super::command::program_name;
use crate::formats::shell::Word;

/// These read code and their own settings, and no prose.
const CHECKERS: [&str; 11] =
    ["tsc", "tsgo", "vue-tsc", "svelte-check", "tsd", "flow", "eslint", "oxlint", "xo", "standard", "jshint"];
const LAUNCHERS: [&str; 6] = ["npx", "pnpm", "yarn", "bunx", "exec", "cross-env"];

/// The program and its arguments.
fn without_launcher(words: &[Word]) -> &[Word] {
    let is_launcher = |word: &&Word| word.assignment().is_some() || LAUNCHERS.contains(&word.text.as_str());
    &words[words.iter().take_while(is_launcher).count()..]
}

pub fn is_checker(words: &[Word]) -> bool {
    without_launcher(words).first().is_some_and(|program| CHECKERS.contains(&program_name(program)))
}

/// Whether it judges or sends the coverage of the whole suite, which a part of the suite cannot give.
pub fn needs_whole_suite(words: &[Word]) -> bool {
    match without_launcher(words) {
        [program, command, ..] if matches!(program_name(program), "c8" | "nyc" | "istanbul") => {
            matches!(command.text.as_str(), "check-coverage" | "report")
        }
        [program, rest @ ..] if program.text == "cat" => rest.iter().any(|word| word.text.contains("coverage")),
        [program, ..] => matches!(program_name(program), "codecov" | "coveralls"),
        [] => false,
    }
}
