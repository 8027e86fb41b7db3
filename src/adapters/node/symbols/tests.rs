use super::SYNTAX;
use crate::adapters::node::Node;
use crate::adapters::serve::testing::edit;

const MANIFEST: (&str, &str) =
    ("package.json", r#"{"scripts": {"test": "vitest run"}, "dependencies": {"react": "*", "vue": "*", "web": "*"}}"#);
const USER: &str = "user.test.ts";
const ALL: &[&str] = &["other.test.ts", USER];
const LOAD_CHECK: &[&str] = &["lib.ts: other.test.ts user.test.ts"];

/// The outcome of an edit to a module, where one test calls its `f` and another only imports it.
#[track_caller]
fn of(module: &str, old: &str, new: &str) -> Vec<String> {
    let (user, other) = ("import { f } from './lib'; test('it', f)", "import './lib'; test('it', () => {})");
    edit::<Node>(&[MANIFEST, ("lib.ts", module), (USER, user), ("other.test.ts", other)], "lib.ts", old, new)
}

#[test]
fn a_summary_keeps_exports_apart_from_variables() {
    let summary = (SYNTAX.summarize)("a.js", "const a = 1; class B { m(a) { return a } } export { B as a }").unwrap();
    assert_eq!(Vec::from_iter(summary.definitions.keys()), ["B", "B.m", "a", "exports.a"]);
    assert!(summary.definitions["B"].uses.iter().all(|name_use| name_use.reference.path != "a"));
    assert!((SYNTAX.summarize)("a.js", "function f() { let a; let a }").is_none());
}

#[test]
fn an_edit_affects_the_users_of_its_definition() {
    assert_eq!(of("const g = () => 1; export function f() { return g() }", "1", "2"), [USER]);
    assert_eq!(of("const K = new Set([1]); export const f = () => K", "1", "2"), [USER]);
    assert_eq!(of("class A { m() { return 1 } } export const f = () => new A()", "1", "2"), [USER]);
    assert_eq!(of("exports.f = () => 1", "1", "1; module.exports = { g() {} }"), [USER]);
    assert!(of("export function f() { return 'a' }", "'a'", "/* b */ \"a\";").is_empty());
}

#[test]
fn what_can_only_fail_is_left_to_one_loader() {
    for new in ["function g() { return /(/ }", "enum E { A }", "import path from 'node:path'", "const K = Math.PI.x.y"]
    {
        assert_eq!(of("export function f() {}", "export", &format!("{new}\nexport")), LOAD_CHECK, "{new}");
    }
}

#[test]
fn whatever_has_no_model_affects_all_loaders() {
    let given_to = |head: &str| of(&format!("{head}\nconst K = memo(() => 1); export function f() {{}}"), "1", "2");
    assert_eq!(given_to("import { memo } from 'react'"), LOAD_CHECK);
    assert_eq!(given_to("import { memo } from 'web'"), ALL);
    assert_eq!(given_to("const memo = (g) => g"), LOAD_CHECK);
    assert_eq!(given_to("const memo = (g) => g()"), ALL);
}

#[test]
fn order_is_part_of_the_meaning() {
    assert_eq!(of("a(); b(); export function f() {}", "a(); b()", "b(); a()"), ALL);
    assert_eq!(
        of("let k = 1; const L = k; k++; export const f = () => L", "const L = k; k++", "k++; const L = k"),
        [USER]
    );
}

#[test]
fn a_test_that_mocks_loads_the_module_in_its_own_way() {
    let files = [
        MANIFEST,
        ("db.js", "export const a = 1, b = 2"),
        ("lib.js", "import { a, b } from './db'; export const K = [a]"),
        ("mocks.test.js", "import './lib'; vi.mock('./db', () => ({ a: 1 }))"),
        ("plain.test.js", "import './lib'"),
    ];
    assert_eq!(edit::<Node>(&files, "lib.js", "[a]", "[a, b]"), ["lib.js: plain.test.js", "lib.js: mocks.test.js"]);
}

/// Each entry that narrows must do so, or it is misspelt.
#[test]
fn every_modelled_call_is_taken_as_pure() {
    let models: toml::Table = include_str!("../models.toml").parse().unwrap();
    let names =
        models["known_pure"]["calls"].as_array().unwrap().iter().map(|name| name.as_str().unwrap().replace('*', "any"));
    let step = |(index, name): (usize, String)| match name.split_once('.').unwrap() {
        ("globalThis", global) => format!("const k{index} = {global}();"),
        (module, export) => format!("import * as m{index} from '{module}'; const k{index} = m{index}.{export}();"),
    };
    let steps: String = names.enumerate().map(step).collect();
    assert_eq!(of("export function f() {}", "export", &format!("{steps} export")), LOAD_CHECK);
}
