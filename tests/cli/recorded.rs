//! Recorded runs, and the tests that their evidence spares.

use crate::polyglot::{NODE_RUNNERS, link_node_runners};
use crate::python::PYTEST;
use crate::support::{Repo, outcomes};

const LIBRARY: &str = "def first(): return 1
def second(): return 1
def for_fixture(): return 1
def for_child(): return 1
def at_import(): return 1
LOADED = at_import()
def call(name): return globals()[name]()
";
const TESTS: &str = "import os, subprocess, sys, pytest, lib
@pytest.fixture(scope='session')
def shared(): return lib.for_fixture()
def test_first(): assert lib.call('first') == 1
def test_second(): assert lib.call('second') == 1
@pytest.mark.parametrize('n', [1, 2])
def test_shared(n, shared): assert shared == 1
def test_child(): subprocess.run([sys.executable, '-c', 'exit(__impor' 't__(\"bil\"[::-1]).for_child() - 1)'], check=True)
def test_data(): assert open('eulav'[::-1]).read() == '1'
";

const BY_CASE: &str = "[adapters.python]\nindependent_cases = true\n";

fn recorded() -> Repo {
    let repo = Repo::new(&[
        ("pyproject.toml", ""),
        ("tamiz.toml", BY_CASE),
        ("lib.py", LIBRARY),
        ("test_it.py", TESTS),
        ("value", "1"),
    ]);
    repo.run("--all --record", 0);
    repo
}

/// The cases that a plan does not skip, if `function` returned something else.
fn cases_for(repo: &Repo, function: &str) -> Vec<String> {
    let original = repo.read("lib.py");
    repo.replace("lib.py", &format!("def {function}(): return 1"), &format!("def {function}(): return 2"));
    let plan = repo.plan("");
    repo.write("lib.py", &original);
    let all = "first second shared[1] shared[2] child data".split(' ');
    let skipped = plan["selected"][0]["skipped_cases"].to_string();
    all.filter(|case| plan["selected"] != serde_json::json!([]) && !skipped.contains(&format!("::test_{case}\"")))
        .map(String::from)
        .collect()
}

#[test]
fn independent_cases_are_chosen_one_by_one() {
    needs!(PYTEST);
    let repo = recorded();
    assert_eq!(cases_for(&repo, "first"), ["first"]);
    assert_eq!(cases_for(&repo, "for_fixture"), ["shared[1]", "shared[2]"]);
    assert_eq!(cases_for(&repo, "for_child"), ["child"]);
    assert_eq!(cases_for(&repo, "at_import").len(), 6);

    repo.replace("lib.py", "first(): return 1", "first(): return 2");
    repo.tamiz("explain test_it.py").says("a recorded run used lib.py::first");
    repo.tamiz("explain test_it.py --level name")
        .says("depends on lib.py::first → call")
        .says("test_it.py:4 calls lib.py::call");
    assert_eq!(outcomes(&repo.run("", 1)), ["failed test_it.py::test_first"]);
    assert_eq!(repo.run("", 1)["results"].as_array().unwrap().len(), 6);
}

#[test]
fn a_recording_tells_which_tests_really_read_or_start_a_file() {
    needs!(PYTEST);
    let conftest = "import pathlib, subprocess, sys, pytest, lib
lib.at_start()
@pytest.fixture
def output(): return subprocess.check_output([sys.executable, 'tool.py'])
@pytest.fixture
def text(): return pathlib.Path('lib.py').read_text()
@pytest.fixture
def indirect(): return subprocess.check_output([sys.executable, '-c', 'import os; os.system(\"cat lib.py\")'])
";
    let test = |fixture| format!("def test_it({fixture}): pass\n");
    let repo = Repo::new(&[
        ("lib.py", "def f(): return 1\ndef at_start(): return 5\n"),
        ("tool.py", "import lib\nprint(lib.f())\n"),
        ("conftest.py", conftest),
        ("test_indirect.py", &test("indirect")),
        ("test_neither.py", &test("")),
        ("test_reads.py", &test("text")),
        ("test_starts.py", &test("output")),
    ]);
    repo.run("--all --record --jobs 1", 0);
    repo.replace("lib.py", "1", "2");
    assert_eq!(repo.selected(""), ["test_indirect.py", "test_reads.py", "test_starts.py"]);
    repo.replace("lib.py", "5", "6");
    assert_eq!(repo.selected("").len(), 4);
}

#[test]
fn each_file_fills_a_memo_for_itself() {
    needs!(PYTEST);
    let library = "class Source:
    def by_method(self): return 1
class Lexer:
    _default = None
    @classmethod
    def default(cls, source):
        if cls._default is None:
            cls._default = cls()
            cls._default.set_up(source)
        return cls._default
    def __init__(self): self.a = 2
    def set_up(self, source): self.b = source.by_method() + 3
_kept = {}
def keep(make):
    if not _kept:
        _kept[0] = make()
    return _kept[0]
def by_callback(): return 4
def total():
    lexer = Lexer.default(Source())
    return lexer.a + lexer.b + keep(lambda: by_callback())
";
    let test = "import lib\ndef test_it(): assert lib.total() == 10\n";
    let repo = Repo::new(&[("lib.py", library), ("test_first.py", test), ("test_later.py", test)]);
    repo.run("--all --record --jobs 1", 0);
    for value in ["1", "2", "3", "4"] {
        repo.write("lib.py", &library.replace(value, "7"));
        assert_eq!(repo.selected(""), ["test_first.py", "test_later.py"], "{value}");
    }
}

#[test]
fn a_module_that_only_another_test_loads_is_spared() {
    needs!(PYTEST);
    let test = |wanted| format!("import lib\ndef test_it():\n    assert lib.get({wanted})\n");
    let repo = Repo::new(&[
        ("lib.py", "def get(wanted):\n    if wanted:\n        import late\n        return late.f()\n    return 1\n"),
        ("late.py", "def f():\n    return 1\n"),
        ("test_with.py", &test(1)),
        ("test_without.py", &test(0)),
    ]);
    repo.run("--all --record --jobs 1", 0);
    repo.replace("late.py", "1", "0");
    assert_eq!(repo.selected(""), ["test_with.py"]);
}

#[test]
fn a_file_that_a_case_opened_selects_it() {
    needs!(PYTEST);
    let repo = recorded();
    repo.write("tamiz.toml", &format!("inert = ['value']\n{BY_CASE}"));
    repo.write("value", "2");
    assert!(outcomes(&repo.run("", 1)).contains(&"failed test_it.py::test_data".into()));
}

#[test]
fn evidence_lapses_with_what_it_was_recorded_on_and_is_refreshed() {
    needs!(PYTEST);
    let repo = recorded();
    repo.replace("lib.py", "second(): return 1", "second(): return first()");
    assert_eq!(outcomes(&repo.run("--record", 0)), ["passed test_it.py::test_second"]);
    repo.commit();
    assert_eq!(cases_for(&repo, "first"), ["first", "second"]);
    assert_eq!(cases_for(&repo, "for_child"), ["child"]);
    repo.write("pyproject.toml", "[project]\nname = 'lib'\n");
    repo.commit();
    repo.replace("lib.py", "first(): return 1", "first(): return 3 - 2");
    repo.tamiz("select").says("the recording of 1 test was not used, because pyproject.toml has changed since");
    assert_eq!(repo.run("--record", 0)["results"].as_array().unwrap().len(), 6);
    repo.commit();
    assert_eq!(cases_for(&repo, "for_child"), ["child"]);
}

/// Names cannot tell its two tests apart.
pub fn dynamic(more: &[(&str, &str)]) -> Repo {
    let library = "LIMIT = 1\ndef a():\n    return LIMIT\ndef b():\n    return 1\ndef call(name):\n    return {'a': a, 'b': b}[name]()\n";
    let test = |name| format!("from lib import call\ndef test_it():\n    assert call('{name}') == 1\n");
    let (a, b) = (test("a"), test("b"));
    Repo::new(&[&[("lib.py", library), ("test_a.py", &a), ("test_b.py", &b)], more].concat())
}

#[test]
fn evidence_outlasts_changes_to_what_a_test_never_entered() {
    needs!(PYTEST);
    let repo = dynamic(&[("tamiz.toml", "[run]\nrecord = true")]);
    repo.run("--all --jobs 1", 0);
    for (old, new) in [("LIMIT = 1", "import math\nLIMIT = 2 - 1"), ("return LIMIT", "return math.floor(LIMIT)")] {
        repo.replace("lib.py", old, new);
        assert_eq!(repo.selected("--level name").len(), 2, "{new}");
        assert_eq!(outcomes(&repo.run("", 0)), ["passed test_a.py::test_it"], "{new}");
        repo.commit();
    }
    // Nothing runs here, so the evidence of the second test is now behind.
    repo.replace("lib.py", "return 1", "return a()");
    repo.commit();
    repo.replace("lib.py", "2 - 1", "2");
    assert_eq!(repo.selected(""), ["test_a.py", "test_b.py"]);
}

#[test]
fn a_file_that_a_test_touches_keeps_its_evidence_unless_it_was_also_written() {
    needs!(PYTEST);
    for (more, selected) in [("", &["test_a.py"][..]), ("path.write_text('1')", &["test_a.py", "test_b.py"])] {
        let repo = dynamic(&[("value", "1")]);
        let touches = "import pathlib\ndef test_touch():\n    path = pathlib.Path('value')\n    path.read_text()\n";
        repo.write("test_b.py", &format!("{}{touches}    path.touch()\n    {more}\n", repo.read("test_b.py")));
        repo.commit();
        repo.run("--all --record --jobs 1", 0);
        repo.replace("lib.py", "return LIMIT", "return 2");
        assert_eq!(repo.selected(""), selected, "{more}");
    }
}

#[test]
fn a_case_that_was_skipped_runs_whenever_names_reach_its_file() {
    needs!(PYTEST);
    let repo = dynamic(&[]);
    let slow = "import os, pytest\n@pytest.mark.skipif('SLOW' not in os.environ, reason='')\ndef test_slow():\n    assert call('a') == 1\n";
    repo.write("test_b.py", &(repo.read("test_b.py") + slow));
    repo.commit();
    repo.run("--all --record", 0);
    repo.replace("lib.py", "return LIMIT", "return 2");
    let record = repo.tamiz_with(&[("SLOW", "1")], "run --json").exits(1).json();
    assert_eq!(outcomes(&record), ["failed test_a.py::test_it", "failed test_b.py::test_slow"]);
}

#[test]
fn a_recorded_run_has_the_verdict_of_a_plain_one() {
    needs!(PYTEST);
    let takes_down = "import pathlib\nFLAG = pathlib.Path('.git/up')\ndef pytest_sessionstart(): FLAG.touch()\ndef pytest_sessionfinish(): FLAG.unlink()\ndef pytest_runtest_call(): assert FLAG.exists()\n";
    let has_thread = "import queue, threading\nasked, told = queue.Queue(), queue.Queue()\ndef serve():\n    while True: told.put(asked.get())\nthreading.Thread(target=serve, daemon=True).start()\ndef pytest_runtest_call():\n    asked.put(1)\n    told.get(timeout=5)\n";
    let has_folder = "import os, tempfile\nFOLDER = tempfile.TemporaryDirectory()\ndef pytest_runtest_call(): assert os.path.isdir(FOLDER.name)\n";
    for conftest in [takes_down, has_thread, has_folder] {
        let repo = dynamic(&[("conftest.py", conftest)]);
        assert_eq!(outcomes(&repo.run("--all --record --jobs 1", 0)).len(), 2, "{conftest}");
        repo.replace("lib.py", "return LIMIT", "return 2");
        assert_eq!(repo.selected(""), ["test_a.py"], "{conftest}");
        let results = outcomes(&repo.run("--all --record --jobs 1", 1));
        assert_eq!(results, ["failed test_a.py::test_it", "passed test_b.py::test_it"], "{conftest}");
    }
}

#[test]
fn a_plugin_of_a_library_ends_the_session_once() {
    needs!(PYTEST);
    let plugin = "import os\ndef pytest_sessionstart(): open('.git/starts', 'a').write('x'); os.mkdir('.git/up')\ndef pytest_sessionfinish(): os.rmdir('.git/up')\ndef pytest_runtest_call(): assert os.path.isdir('.git/up')\n";
    let (repo, library) = (dynamic(&[]), Repo::without_git());
    library.write("server.py", plugin);
    let folder = library.path("");
    let variables = [("PYTHONPATH", folder.to_str().unwrap()), ("PYTEST_PLUGINS", "server")];
    repo.tamiz_with(&variables, "run --all --record --jobs 1").exits(0);
    let starts = repo.read(".git/starts").len();
    // A change that leaves the listing cached shows how often the tests themselves start pytest.
    repo.replace("lib.py", "[name]()", "[name]() * 1");
    repo.tamiz_with(&variables, "run --record --jobs 1").exits(0).says("2 passed");
    assert_eq!(repo.read(".git/starts").len(), starts + 1);
}

#[test]
fn a_docstring_counts_for_the_tests_that_read_one() {
    needs!(PYTEST);
    let library = "class Cart:\n    'Holds things.'\n    def size(self):\n        return 1\n";
    let repo = Repo::new(&[
        ("lib.py", library),
        ("test_help.py", "import inspect, lib\ndef test_it():\n    assert 'things' in inspect.getdoc(lib.Cart)\n"),
        ("test_size.py", "import lib\ndef test_it():\n    assert lib.Cart().size() == 1\n"),
    ]);
    repo.run("--all --record --jobs 1", 0);
    repo.replace("lib.py", "things", "goods");
    assert_eq!(repo.selected("--level name").len(), 2);
    assert_eq!(outcomes(&repo.run("", 1)), ["failed test_help.py::test_it"]);
}

#[test]
fn a_docstring_counts_however_it_is_read() {
    needs!(PYTEST);
    let library = "'Of things.'\ndef size():\n    'Counts things.'\ndef usage():\n    return __doc__\n";
    for test in [
        "HELP = {'size': inspect.getdoc(lib.size)}\ndef test_it(): assert 'things' in HELP['size']",
        "@pytest.mark.parametrize('text', [inspect.getdoc(lib.size)])\ndef test_it(text): assert 'things' in text",
        "def test_it(): assert 'things' in '{0.__doc__}'.format(lib.size)",
        "def test_it(): assert 'things' in lib.usage()",
    ] {
        let repo = Repo::new(&[("lib.py", library), ("test_it.py", &format!("import inspect, pytest, lib\n{test}\n"))]);
        repo.run("--all --record", 0);
        repo.write("lib.py", &library.replace("things", "goods"));
        assert_eq!(repo.selected(""), ["test_it.py"], "{test}");
    }
}

#[test]
fn data_that_came_after_the_recording_ends_the_evidence_of_its_readers() {
    needs!(PYTEST);
    let lists = "import os\nfrom lib import call\ndef test_it():\n    assert all(call(name) == 1 for name in os.listdir('checks/names'))\n";
    let repo = dynamic(&[("checks/test_listed.py", lists), ("checks/names/b", "")]);
    repo.run("--all --record --jobs 1", 0);
    let selected_for_a = || {
        repo.replace("lib.py", "return LIMIT", "return 2");
        let selected = repo.selected("");
        repo.git("checkout lib.py");
        selected
    };
    repo.write("art/logo.svg", "");
    repo.commit();
    assert_eq!(selected_for_a(), ["test_a.py"]);
    repo.write("checks/names/a", "");
    repo.commit();
    assert_eq!(selected_for_a(), ["checks/test_listed.py", "test_a.py"]);
}

#[test]
fn unittest_is_recorded_too() {
    let test = |name| {
        format!(
            "import unittest, lib\nclass It(unittest.TestCase):\n    def test_it(self): assert lib.call('{name}') == 1\ndef load_tests(loader, tests, pattern): return tests\n"
        )
    };
    let repo = dynamic(&[]);
    ["a", "b"].into_iter().for_each(|name| repo.write(&format!("test_{name}.py"), &test(name)));
    repo.commit();
    repo.tamiz("run --all --record --jobs 1 -v").exits(0).says("tamiz_unittest");
    repo.replace("lib.py", "return LIMIT", "return 2");
    assert_eq!(outcomes(&repo.run("", 1)), ["failed test_a.py::It::test_it"]);
}

#[test]
fn recording_is_advised_once_where_reading_selects_much() {
    needs!(PYTEST);
    let takes_long = "import pytest\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n    (yield).get_result().duration = 9\n";
    let is_advised = |repo: &Repo| {
        repo.replace("lib.py", "return LIMIT", "return LIMIT * 1");
        repo.tamiz("run --no-reuse").exits(0).stderr.contains("--record")
    };
    assert!(!is_advised(&dynamic(&[])));
    let repo = dynamic(&[("conftest.py", takes_long)]);
    assert_eq!([is_advised(&repo), is_advised(&repo)], [true, false]);
}

#[test]
fn evidence_travels_with_the_store() {
    needs!(PYTEST);
    let (repo, other) = (recorded(), Repo::without_git());
    repo.tamiz("store export .git/history").exits(0);
    other.git(&format!("clone -q '{}' .", repo.path("").display()));
    other.tamiz(&format!("store import '{}'", repo.path(".git/history").display())).exits(0);
    assert_eq!(cases_for(&other, "first"), ["first"]);
}

#[test]
fn each_javascript_runner_records_by_file() {
    needs!(NODE_RUNNERS);
    for (script, prelude) in [
        ("vitest run", "import { test } from 'vitest'; import * as lib from './lib.js';"),
        ("mocha '*.test.js'", "const test = it; const lib = require('./lib.js');"),
        ("jest", "const lib = require('./lib.js');"),
        ("node --test", "const { test } = require('node:test'); const lib = require('./lib.js');"),
    ] {
        let test = |name: &str| {
            format!(
                "{prelude} test('it', () => {{ if (lib[{name:?}.toLowerCase()]() !== 1) throw new Error('no'); }});"
            )
        };
        let exports = if script == "vitest run" { "export { a, b };" } else { "module.exports = { a, b };" };
        let library = format!("function a() {{ return 1; }}\nconst b = () => 1;\n{exports}");
        let manifest = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
        let repo = Repo::new(&[
            ("package.json", &manifest),
            ("lib.js", &library),
            ("a.test.js", &test("A")),
            ("b.test.js", &test("B")),
        ]);
        link_node_runners(&repo);
        repo.commit();
        repo.run("--all --record", 0);
        repo.replace("lib.js", "=> 1", "=> 2");
        assert_eq!(repo.selected("--level name"), ["a.test.js", "b.test.js"], "{script}");
        assert_eq!(repo.selected(""), ["b.test.js"], "{script}");
    }
}
