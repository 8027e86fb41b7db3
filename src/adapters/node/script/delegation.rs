//! Commands that run the scripts of other packages, such as `pnpm -r test` and `nx run-many -t test:lib`.

use super::{Reader, Script};
use crate::adapters::node::command::program_name;
use crate::adapters::node::package::Package;
use crate::adapters::node::prerequisites::TaskRunner;
use crate::formats::shell::Word;
use crate::repo::paths;

const TASK_RUNNERS: [&str; 4] = ["turbo", "nx", "lerna", "moon"];
const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
const EVERY_MEMBER: [&str; 5] = ["-r", "--recursive", "--workspaces", "-ws", "workspaces"];
const FILTERS: [&str; 5] = ["--filter", "-F", "--workspace", "workspace", "--scope"];
const FOLDERS: [&str; 4] = ["--prefix", "-C", "--dir", "--cwd"];

#[derive(Debug, Clone)]
pub struct Delegation {
    /// The scripts that run tests, each with its package's folder.
    pub scripts: Vec<(String, Script)>,
    /// The folders of the packages that it would reach if they had such a script.
    pub members: Vec<String>,
    /// The other scripts that it names. Only the task runner knows what must be built before them.
    pub others: Vec<String>,
    /// `None` unless it can be asked what the tests depend on.
    pub task_runner: Option<TaskRunner>,
}

impl Delegation {
    /// `None` unless it runs tests, so that a build of every package stays an ordinary step.
    pub fn parse(reader: Reader, words: &[Word], folder: &str) -> Option<Self> {
        let find = |programs: &[&str]| words.iter().position(|word| programs.contains(&program_name(word)));
        let at = find(&TASK_RUNNERS).or_else(|| find(&MANAGERS))?;
        let (program, rest) = (program_name(&words[at]), &words[at + 1..]);
        let (own, passed) = rest.split_at(rest.iter().position(|word| word.text == "--").unwrap_or(rest.len()));
        let pieces: Vec<_> = own.iter().flat_map(|word| word.text.splitn(2, '=')).collect();
        let values = |flags: &[&str]| {
            pieces.windows(2).filter(|pair| flags.contains(&pair[0])).map(|pair| pair[1]).collect::<Vec<_>>()
        };
        let mut filters = values(&FILTERS);
        filters.extend(values(&["-w"]).into_iter().filter(|_| program == "npm"));
        let folder = values(&FOLDERS).first().map_or(Some(folder.into()), |given| paths::join(folder, given))?;
        let (_, start) = paths::nearest(reader.packages, &paths::child(&folder, "_"))?;
        let is_task_runner = TASK_RUNNERS.contains(&program);
        let members: Vec<_> =
            if is_task_runner || !filters.is_empty() || pieces.iter().any(|piece| EVERY_MEMBER.contains(piece)) {
                let passes = package_filter(&filters, &folder);
                let is_member = |package: &&Package| start.has_member(&package.folder) && passes(package);
                reader.packages.values().filter(is_member).collect()
            } else if start.folder != reader.package.folder {
                vec![start]
            } else {
                return None;
            };

        let words_named =
            pieces.iter().filter(|piece| !filters.contains(piece)).flat_map(|piece| piece.split([',', ' ']));
        let mut names: Vec<_> = words_named
            .map(|name| name.trim_start_matches(':'))
            .filter(|name| *name == "test" || members.iter().any(|member| member.script(name).is_some()))
            .collect();
        // A package manager runs one script, and gives it the words that follow.
        names.truncate(if is_task_runner { usize::MAX } else { 1 });
        let trailing = own.iter().skip_while(|word| !names.contains(&word.text.as_str())).skip(1);
        let mut arguments: Vec<_> = trailing.filter(|_| matches!(program, "pnpm" | "yarn" | "bun")).cloned().collect();
        // pnpm also takes its own flags after the name of the script.
        if arguments.iter().any(|word| EVERY_MEMBER.iter().chain(&FILTERS).any(|flag| word.text.starts_with(flag))) {
            arguments.clear();
        }
        arguments.extend(passed.iter().skip(1).cloned());
        // A wrapper such as `dotenv -v` may set more.
        let is_new =
            |word: &&Word| word.assignment().is_some() && reader.variables.iter().all(|set| set.raw != word.raw);
        let wrappers: Vec<_> = reader.variables.iter().chain(words[..at].iter().filter(is_new)).cloned().collect();

        let mut delegation = Self {
            scripts: Vec::new(),
            members: members.iter().map(|member| member.folder.clone()).collect(),
            others: Vec::new(),
            task_runner: matches!(program, "turbo" | "nx").then(|| TaskRunner {
                program: program.into(),
                command: words[..=at + own.len()].iter().map(|word| word.raw.as_str()).collect::<Vec<_>>().join(" "),
                folder: start.folder.clone(),
            }),
        };
        for name in &names {
            let read = |package: &&Package| {
                Some((package.folder.clone(), Reader { package, ..reader }.call(name, &wrappers, &arguments)?))
            };
            let scripts: Vec<_> = members.iter().filter_map(read).collect();
            let runs_tests = |(_, script): &(String, Script)| {
                script.runners().next().is_some() || script.delegations().next().is_some()
            };
            if *name == "test" || scripts.iter().any(runs_tests) {
                delegation.scripts.extend(scripts);
            } else {
                delegation.others.push((*name).into());
            }
        }
        (delegation.others.len() < names.len()).then_some(delegation)
    }
}

/// A filter that is not understood lets every package through.
fn package_filter(filters: &[&str], folder: &str) -> impl Fn(&Package) -> bool + use<> {
    let compile = |filter: &str| {
        let is_plain = !filter.contains("...") && !filter.contains(['[', '$']);
        let by_path = paths::join(folder, filter.trim_matches(['{', '}'])).and_then(|path| paths::glob(&path));
        let by_name = globset::Glob::new(filter).ok().map(|glob| glob.compile_matcher());
        is_plain.then_some(move |package: &Package| {
            let names = [package.name(), paths::name(package.name())];
            by_path.as_ref().is_some_and(|glob| paths::upwards(&package.folder).any(|above| glob.is_match(above)))
                || by_name.as_ref().is_some_and(|glob| names.iter().any(|name| glob.is_match(name)))
        })
    };
    let negated: Vec<_> = filters.iter().filter_map(|filter| compile(filter.strip_prefix('!')?)).collect();
    let positive: Vec<_> = filters.iter().filter(|filter| !filter.starts_with('!')).map(|it| compile(it)).collect();
    move |package| {
        (positive.is_empty() || positive.iter().any(|filter| filter.as_ref().is_none_or(|matches| matches(package))))
            && !negated.iter().any(|matches| matches(package))
    }
}
