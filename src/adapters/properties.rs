//! What must hold of selection by name for any program, tried on random ones in Python and JavaScript.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tamiz_actors::protocol::StaticDeps;

use super::node::Node;
use super::python::Python;
use super::serve::testing::{Files, Folder, Rounds, files};

const FUNCTIONS: usize = 8;
const MODULES: usize = 3;

/// Function `n` stands in module `n % MODULES`.
#[derive(Debug, Clone)]
struct Program {
    is_python: bool,
    names: Vec<String>,
    calls: Vec<(usize, usize)>,
    /// Each function that is handed to another on import.
    handed: Vec<(usize, usize)>,
    /// The function that each test calls.
    tests: Vec<usize>,
    changed: usize,
}

fn programs() -> impl Strategy<Value = Program> {
    let pairs = |most| prop::collection::vec((0..FUNCTIONS, 0..FUNCTIONS), 0..most);
    (any::<bool>(), pairs(10), pairs(3), prop::collection::vec(0..FUNCTIONS, 2..5), 0..FUNCTIONS).prop_map(
        |(is_python, calls, handed, tests, changed)| {
            let names = (0..FUNCTIONS).map(|function| format!("f{function}")).collect();
            Program { is_python, names, calls, handed, tests, changed }
        },
    )
}

impl Program {
    fn test_name(&self, test: usize) -> String {
        if self.is_python { format!("test_{test}.py") } else { format!("t{test}.test.js") }
    }

    fn path_of(&self, function: usize) -> String {
        format!("m{}.{}", function % MODULES, self.names[function])
    }

    fn files(&self, result: u8) -> Files {
        let import = |module| match self.is_python {
            true => format!("import m{module}\n"),
            false => format!("import * as m{module} from './m{module}.js'\n"),
        };
        let mut files = files(&[("package.json", r#"{"scripts": {"test": "vitest run"}}"#)]);
        for module in 0..MODULES {
            let mut text: String = (0..MODULES).map(import).collect();
            for function in (module..FUNCTIONS).step_by(MODULES) {
                let callees = self.calls.iter().filter(|(caller, _)| *caller == function);
                let calls: String = callees.map(|(_, callee)| self.path_of(*callee) + "(0), ").collect();
                let (name, own) = (&self.names[function], if function == self.changed { result } else { 0 });
                text += &match self.is_python {
                    true => format!("def {name}(given): return [{calls}given(), {own}]\n"),
                    false => format!("export function {name}(given) {{ return [{calls}given(), {own}] }}\n"),
                };
            }
            for (index, (taker, given)) in self.handed.iter().enumerate().filter(|(_, it)| it.0 % MODULES == module) {
                let keyword = if self.is_python { "" } else { "const " };
                text += &format!("{keyword}k{index} = {}({})\n", self.names[*taker], self.path_of(*given));
            }
            files.insert(format!("m{module}.{}", if self.is_python { "py" } else { "js" }), text);
        }
        for (test, function) in self.tests.iter().enumerate() {
            let start = if self.is_python { "def test_it(): " } else { "" };
            files.insert(
                self.test_name(test),
                format!("{}{start}{}(0)\n", import(function % MODULES), self.path_of(*function)),
            );
        }
        files
    }

    fn select_in(&self, folder: &Folder) -> StaticDeps {
        let select = if self.is_python { Folder::select::<Python> } else { Folder::select::<Node> };
        select(folder, &self.files(1), &self.files(2))
    }

    fn selected(&self) -> BTreeSet<String> {
        self.select_in(&Folder::new()).candidates.into_iter().collect()
    }
}

/// The last names of all that has a model, such as `patch` and `field`.
fn modelled_names() -> Vec<String> {
    let lists = [include_str!("python/models.toml"), include_str!("node/models.toml")].map(|text| {
        let models: toml::Table = text.parse().unwrap();
        let tables = models.into_iter().filter(|(table, _)| table != "runners");
        Vec::from_iter(tables.flat_map(|(_, table)| table.try_into::<toml::Table>().unwrap()))
    });
    let names = lists.into_iter().flatten().flat_map(|(_, list)| list.try_into::<Vec<String>>().unwrap());
    let last = names.map(|name| name.trim_end_matches(".*").rsplit('.').next().unwrap().replace('-', "_"));
    last.filter(|name| name != "eval").collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 64, ..Default::default() })]

    #[test]
    fn selects_exactly_the_tests_that_can_run_the_change(program in programs()) {
        let mut reaching = BTreeSet::from([program.changed]);
        while let Some((caller, _)) = program.calls.iter().find(|it| reaching.contains(&it.1) && !reaching.contains(&it.0)) {
            reaching.insert(*caller);
        }
        let runs_on_import = program.handed.iter().any(|it| reaching.contains(&it.0) || reaching.contains(&it.1));
        let tests = (0..program.tests.len()).filter(|test| runs_on_import || reaching.contains(&program.tests[*test]));
        prop_assert_eq!(program.selected(), tests.map(|test| program.test_name(test)).collect());
    }

    #[test]
    fn more_code_and_more_tests_never_deselect(program in programs(), more in programs()) {
        let mut larger = program.clone();
        larger.calls.extend(more.calls);
        larger.handed.extend(more.handed);
        larger.tests.extend(more.tests);
        prop_assert!(larger.selected().is_superset(&program.selected()));
    }

    #[test]
    fn a_function_may_have_the_name_of_any_model(
        program in programs(),
        function in 0..FUNCTIONS,
        name in prop_oneof![Just("patch".into()), Just("field".into()), prop::sample::select(modelled_names())],
    ) {
        let mut renamed = program.clone();
        renamed.names[program.handed.first().map_or(function, |(taker, _)| *taker)] = name;
        prop_assert_eq!(renamed.selected(), program.selected());
    }

    #[test]
    fn a_symbol_graph_that_grew_gives_the_same_tests(program in programs(), earlier_test in 0..2usize) {
        let select = if program.is_python { Folder::select_in_round::<Python> } else { Folder::select_in_round::<Node> };
        let (folder, mut rounds, after) = (Folder::new(), Rounds::default(), program.files(2));
        // An edit to a test links that test alone, which passes over all the modules that it uses.
        let mut before = after.clone();
        *before.get_mut(&program.test_name(earlier_test)).unwrap() += "x = 1\n";
        select(&folder, &before, &after, &mut rounds);
        let selected = select(&folder, &program.files(1), &after, &mut rounds).candidates;
        prop_assert_eq!(BTreeSet::from_iter(selected), program.selected());
    }

    #[test]
    fn caches_change_nothing(program in programs(), other in programs()) {
        let (folder, json) = (Folder::new(), |deps| serde_json::to_string(&deps).unwrap());
        let uncached = json(program.select_in(&Folder::new()));
        Program { is_python: program.is_python, ..other }.select_in(&folder);
        prop_assert_eq!(json(program.select_in(&folder)), uncached.clone());
        prop_assert_eq!(json(program.select_in(&folder)), uncached);
    }
}
