//! A plan made with the caches is the plan made without them.

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::Repo;

const MODULES: u8 = 5;
/// The timestamp of every module, in 2096. git itself misses an edit that keeps the size and a past timestamp, if it
/// falls in the same second as the one before. It always reads a file that is newer than its index.
const MODIFIED: Duration = Duration::from_secs(4_000_000_000);

#[derive(Debug, Clone)]
enum Step {
    /// Every version of a module has the same size and the same timestamp.
    Edit {
        module: u8,
        imports: u8,
        value: u8,
    },
    Delete(u8),
    Rename(u8, u8),
    Settings(bool),
    Stage,
    Commit,
    Switch(bool),
}

fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => (0..MODULES, 0..MODULES, 0..3u8).prop_map(|(module, imports, value)| Step::Edit { module, imports, value }),
        1 => (0..MODULES).prop_map(Step::Delete),
        1 => (0..MODULES, 0..MODULES).prop_map(|(from, to)| Step::Rename(from, to)),
        1 => any::<bool>().prop_map(Step::Settings),
        1 => Just(Step::Stage),
        2 => Just(Step::Commit),
        2 => any::<bool>().prop_map(Step::Switch),
    ]
}

fn files(module: u8) -> [String; 2] {
    [format!("m{module}.py"), format!("m{module}.js")]
}

fn apply(repo: &Repo, step: &Step) {
    match *step {
        Step::Edit { module, imports, value } => {
            let python = format!("def f():\n    import m{imports}\n    return m{imports}.f() + {value}\n");
            let script = format!("import * as m from './m{imports}.js';\nexport const f = () => m.f() + {value};\n");
            for (path, text) in files(module).iter().zip([python, script]) {
                repo.write(path, &text);
                File::open(repo.path(path)).unwrap().set_modified(UNIX_EPOCH + MODIFIED).unwrap();
            }
        }
        Step::Delete(module) => files(module).iter().for_each(|path| drop(std::fs::remove_file(repo.path(path)))),
        Step::Rename(from, to) => files(from)
            .iter()
            .zip(files(to))
            .for_each(|(from, to)| drop(std::fs::rename(repo.path(from), repo.path(&to)))),
        Step::Settings(is_narrow) => {
            repo.write("pytest.ini", if is_narrow { "[pytest]\npython_files = test_0.py" } else { "[pytest]" })
        }
        Step::Stage => drop(repo.git("add -A")),
        Step::Commit => repo.commit(),
        Step::Switch(to_side) => {
            repo.commit();
            repo.git(if to_side { "checkout -q side" } else { "checkout -q main" });
        }
    }
}

fn project() -> Repo {
    let repo = Repo::new(&[("package.json", r#"{"devDependencies": {"vitest": "3"}}"#), ("pytest.ini", "[pytest]")]);
    for module in 0..MODULES {
        apply(&repo, &Step::Edit { module, imports: module, value: 0 });
        repo.write(&format!("test_{module}.py"), &format!("import m{module}\ndef test_it(): m{module}.f()\n"));
        repo.write(&format!("m{module}.test.js"), &format!("import {{ f }} from './m{module}.js';\ntest('it', f);\n"));
    }
    repo.commit();
    repo.git("branch side");
    repo.git("tag start");
    repo
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), cases: 6, failure_persistence: None, max_shrink_iters: 20, ..Default::default() })]

    #[test]
    fn the_cached_plan_is_the_uncached_one(steps in prop::collection::vec((any_step(), 0..3usize), 12)) {
        let repo = project();
        for (step, question) in steps {
            apply(&repo, &step);
            let args = ["--base HEAD", "--base start", "--files m0.py m0.js"][question];
            let cached = repo.plan(args);
            std::fs::rename(repo.path(".tamiz"), repo.path(".git/kept")).unwrap();
            prop_assert_eq!(cached, repo.plan(args));
            std::fs::remove_dir_all(repo.path(".tamiz")).unwrap();
            std::fs::rename(repo.path(".git/kept"), repo.path(".tamiz")).unwrap();
        }
    }
}

#[test]
fn a_truncated_cache_is_rebuilt() {
    let repo = project();
    apply(&repo, &Step::Edit { module: 1, imports: 2, value: 1 });
    let plan = repo.plan("");
    let folders =
        ["cache", "cache/python-summaries", "cache/node-summaries"].map(|name| repo.path(".tamiz").join(name));
    let entries = folders.iter().flat_map(|folder| folder.read_dir().unwrap()).map(|entry| entry.unwrap().path());
    let caches: Vec<_> = entries.filter(|path| path.is_file()).collect();
    let sizes = || Vec::from_iter(caches.iter().map(|cache| cache.metadata().unwrap().len()));
    let whole = sizes();
    assert!(whole.len() >= 4);
    caches
        .iter()
        .zip(&whole)
        .for_each(|(cache, size)| File::options().write(true).open(cache).unwrap().set_len(size / 2).unwrap());
    assert_eq!((repo.plan(""), sizes()), (plan, whole));
}

#[test]
fn a_file_that_git_is_told_to_overlook_is_still_read() {
    let repo = project();
    assert_eq!(repo.selected("--files m2.py"), ["test_2.py"]);
    repo.git("update-index --assume-unchanged m1.py");
    apply(&repo, &Step::Edit { module: 1, imports: 2, value: 0 });
    assert_eq!(repo.selected("--files m2.py"), ["test_1.py", "test_2.py"]);
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_a_change() {
    let repo = project();
    repo.git("update-index --assume-unchanged m0.py m1.py m2.py");
    repo.git("update-index --skip-worktree m3.py m4.py");
    repo.tamiz("select -o .git/plan").exits(0).says("0 of 10");
    repo.write("m1.py", "");
    repo.write("m3.py", "");
    std::fs::remove_file(repo.path("m2.py")).unwrap();
    assert_eq!(repo.selected(""), ["test_1.py", "test_2.py", "test_3.py"]);
    repo.tamiz("run --plan .git/plan").exits(2).says("m1.py has changed");
}
