use super::SYNTAX;
use crate::adapters::python::Python;
use crate::adapters::serve::testing::edit;
use crate::analysis::symbols::summary::{EdgeKind, FileSummary, Root};

const USER: &str = "test_user.py";
/// What `of` gives if every test that loads the module runs.
const ALL: &[&str] = &["test_other.py", USER];
const LOAD_CHECK: &[&str] = &["lib.py: test_other.py test_user.py"];
const NONE: &[&str] = &[];

fn summary(text: &str) -> FileSummary {
    (SYNTAX.summarize)("lib.py", text).unwrap()
}

/// The outcome of an edit to a module, where one test calls its `f` and another only imports it.
#[track_caller]
fn of(module: &str, old: &str, new: &str) -> Vec<String> {
    let (user, other) = ("import lib\ndef test_it(): lib.f()\n", "import lib\ndef test_it(): pass\n");
    edit::<Python>(&[("lib.py", module), (USER, user), ("test_other.py", other)], "lib.py", old, new)
}

#[test]
fn a_summary_has_each_definition_with_its_uses_and_their_lines() {
    let summary =
        summary("import os\nclass A:\n    def m(self, x):\n        import y\n        return os.sep, x, y.g()\n");
    assert_eq!(Vec::from_iter(summary.definitions.keys()), ["A", "A.m", "os"]);
    let uses =
        summary.definitions["A.m"].uses.iter().map(|it| (&it.reference.root, &*it.reference.path, it.kind, it.line));
    let module = Root::Specifier("y".into());
    assert_eq!(
        Vec::from_iter(uses),
        [
            (&Root::Scope, "A", EdgeKind::Holds, 3),
            (&Root::Scope, "os.sep", EdgeKind::Uses, 5),
            (&module, "", EdgeKind::MayImport, 4),
            (&module, "g", EdgeKind::Calls, 5),
        ]
    );
}

#[test]
fn the_skeleton_leaves_out_layout_bodies_and_docstrings() {
    let skeleton = |text| summary(text).skeleton();
    assert_eq!(skeleton("def f(a='x'): return 1"), skeleton("def f(a = \"x\"):\n    'Doc'\n    return 2  # two"));
    assert_ne!(skeleton("def f(a): return 1"), skeleton("def f(b): return 1"));
    assert_ne!(skeleton("def f(): return 1"), skeleton("def f(): yield 1"));
    assert!((SYNTAX.summarize)("lib.py", "def f(:").is_none());
}

#[test]
fn an_edit_affects_the_users_of_its_definition() {
    assert_eq!(of("def f(): return g()\ndef g(): return 1\n", "1", "2"), [USER]);
    assert_eq!(of("K = 1\nL = K + 2\ndef f(): return L\n", "1", "3"), [USER]);
    assert_eq!(of("def f(): return len([])\n", "def f", "def len(x): pass\ndef f"), [USER]);
    assert_eq!(of("def g(): pass\ndef f(): g()\n", "def g(): pass\n", ""), [USER]);
    assert_eq!(of("T = {}\nT['a'] = 1\nT.update(b=2)\ndef f(): return T\n", "b=2", "b=3"), [USER]);
    assert_eq!(of("class A:\n    def step(self): return 1\ndef f(): return A\n", "1", "2"), [USER]);
}

#[test]
fn a_docstring_matters_only_to_code_that_has_the_function() {
    assert_eq!(of("def f():\n    'a'  # b\n", "'a'  # b", "'c'"), NONE);
    assert_eq!(of("def g():\n    'a'\ndef f(): return help(g)\n", "'a'", "'b'"), [USER]);
    assert_eq!(of("def f():\n    'a'\n", "'a'", "'\\d'"), LOAD_CHECK);
    assert_eq!(of("import inspect\ndef f(): return inspect.getsource(f)  # a\n", "# a", "# b"), [USER]);
}

#[test]
fn what_can_only_fail_is_left_to_one_loader() {
    for new in ["def g(x=missing): pass", "import json", "K = 1 / 0", "class B(dict): pass"] {
        assert_eq!(of("def f(): pass\n", "def f", &format!("{new}\ndef f")), LOAD_CHECK, "{new}");
    }
    assert_eq!(of("def f(): pass\ndef g(): pass\n", "g(): pass", "g(): break"), LOAD_CHECK);
}

#[test]
fn whatever_has_no_model_affects_all_loaders() {
    let decorated = |head: &str| of(&format!("{head}\ndef g(): return 1\ndef f(): pass\n"), "return 1", "return 2");
    assert_eq!(decorated("from unittest import mock\n@mock.patch('a.b')"), LOAD_CHECK);
    assert_eq!(decorated("from web import mock\n@mock.patch('a.b')"), ALL);
    assert_eq!(decorated("def wrap(g):\n    def inner(): return g()\n    return inner\n@wrap"), LOAD_CHECK);
    assert_eq!(decorated("def wrap(g): return g()\n@wrap"), ALL);
    assert_eq!(decorated("SEEN = []\ndef wrap(g):\n    SEEN.append(g)\n    return g\n@wrap"), ALL);
    assert_eq!(of("import web\nclass A(web.Base):\n    x = 1\ndef f(): pass\n", "1", "2"), ALL);
    assert_eq!(of("def f(): pass\n", "def f", "import web\ndef f"), ALL);
}

#[test]
fn order_is_part_of_the_meaning() {
    assert_eq!(of("import web\nweb.a()\nweb.b()\n", "web.a()\nweb.b()", "web.b()\nweb.a()"), ALL);
    assert_eq!(of("import a\nimport b\n", "import a\nimport b", "import b\nimport a"), ALL);
    assert_eq!(of("K = 1\nL = K\nK = 2\ndef f(): return L\n", "L = K\nK = 2", "K = 2\nL = K"), [USER]);
    assert_eq!(
        of("def f(): pass\ndef g(): pass\n", "def f(): pass\ndef g(): pass", "def g(): pass\ndef f(): pass"),
        LOAD_CHECK
    );
}

#[test]
fn a_module_that_computes_with_a_changed_name_is_loaded_too() {
    let files = [
        ("base.py", "K = 1\n"),
        ("user.py", "from base import K\nL = 1 / K\n"),
        ("test_base.py", "import base\ndef test_it(): pass\n"),
        (USER, "import user\ndef test_it(): pass\n"),
    ];
    assert_eq!(
        edit::<Python>(&files, "base.py", "1", "0"),
        ["base.py: test_base.py test_user.py", "user.py: test_user.py"]
    );
}

#[test]
fn all_loaders_run_where_no_one_of_them_proves_enough() {
    let cycle = [
        ("a.py", "import b\n"),
        ("b.py", "import a\n"),
        ("test_a.py", "import a\ndef test_it(): pass\n"),
        ("test_b.py", "import b\ndef test_it(): pass\n"),
    ];
    assert_eq!(edit::<Python>(&cycle, "a.py", "import b", "import b\nK = 1"), ["test_a.py", "test_b.py"]);
    let lazy =
        [("a.py", "K = 1\n"), ("test_a.py", "def test_it():\n    import a\n"), ("test_b.py", "def test_it(): pass\n")];
    assert_eq!(edit::<Python>(&lazy, "a.py", "1", "1 / 0"), ["test_a.py"]);
}

#[test]
fn a_fixture_counts_for_the_tests_that_may_ask_for_it() {
    let files = [
        ("conftest.py", "import pytest\n@pytest.fixture\ndef a(): return 1\n@pytest.fixture\ndef b(a): pass\n"),
        ("test_indirect.py", "def test_it(b): pass\n"),
        ("test_neither.py", "import pytest\n@pytest.mark.parametrize('n', [1])\ndef test_it(n, tmp_path): pass\n"),
        ("test_plugin.py", "def test_it(client): pass\n"),
    ];
    assert_eq!(edit::<Python>(&files, "conftest.py", "1", "2"), ["test_indirect.py", "test_plugin.py"]);
}

/// Each entry that narrows must do so, or it is misspelt.
#[test]
fn every_modelled_call_and_base_is_taken_as_pure() {
    let models: toml::Table = include_str!("../models.toml").parse().unwrap();
    for (list, form) in
        [("calls", "K = {}()"), ("bases", "class K({}): pass"), ("decorator_factories", "@{}()\ndef k(): pass")]
    {
        let names = models["known_pure"][list]
            .as_array()
            .unwrap()
            .iter()
            .map(|name| name.as_str().unwrap().replace('*', "any"));
        let names: Vec<_> = names.collect();
        let imports: String =
            names.iter().map(|name| format!("import {}\n", name.split('.').next().unwrap())).collect();
        let steps: String = names.iter().map(|name| form.replace("{}", name) + "\n").collect();
        assert_eq!(of(&format!("{imports}# here\ndef f(): pass\n"), "# here\n", &steps), LOAD_CHECK, "{list}");
    }
}

#[test]
fn a_package_as_a_value_has_the_submodules_that_others_load() {
    let files = [
        ("pkg/__init__.py", ""),
        ("pkg/sub.py", "def f(): return 1\n"),
        ("finder.py", "import pkg\ndef find(name): return getattr(pkg, name)\n"),
        ("test_other.py", "import pkg.sub\ndef test_it(): pass\n"),
        (USER, "import pkg.sub, finder\ndef test_it(): finder.find('sub').f()\n"),
    ];
    assert_eq!(edit::<Python>(&files, "pkg/sub.py", "1", "2"), [USER]);
}
