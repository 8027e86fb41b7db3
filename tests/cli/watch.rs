//! `tamiz watch`.

use std::fs::File;

use rustix::process::{Pid, Signal, kill_process};

use crate::python::PYTEST;
use crate::support::{Repo, TAMIZ, survivors, wait_until};

#[test]
fn each_save_reruns_what_it_affects_and_cancels_what_it_outdates() {
    needs!(PYTEST);
    let test = |name: &str| {
        format!(
            "import lib\ndef test_it():\n    print('{name}', file=open('.git/ran', 'a'))\n    assert lib.{name}()\n"
        )
    };
    let repo = Repo::new(&[
        ("lib.py", "def f():\n    return 1\ndef g():\n    return 2\n"),
        ("test_f.py", &test("f")),
        ("test_g.py", &test("g")),
    ]);
    let log = File::create(repo.path(".git/log")).unwrap();
    let mut watch = repo.command(TAMIZ, "watch").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let is_idle_after =
        |runs: usize| wait_until(|| repo.read(".git/log").matches("Waiting for a change").count() >= runs);
    is_idle_after(1);
    repo.replace("lib.py", "return 1", "return 11");
    is_idle_after(2);
    repo.replace("lib.py", "return 2", "return 22");
    is_idle_after(3);
    assert_eq!(repo.read(".git/ran"), "f\ng\n");

    repo.replace(
        "lib.py",
        "return 22",
        "import os, time; print(os.getpid(), file=open('.git/pid', 'w'), flush=True); time.sleep(600)",
    );
    wait_until(|| !repo.read(".git/pid").is_empty());
    repo.replace("lib.py", "time.sleep(600)", "return 0");
    let sleeper = repo.read(".git/pid");
    is_idle_after(4);
    repo.write(".git/sleeper", &sleeper);
    assert!(survivors(&repo.path(".git/sleeper")).is_empty());
    let said = repo.read(".git/log");
    assert!(said.contains("Cancelled by a newer change") && said.contains("FAILED test_g.py::test_it"), "{said}");

    kill_process(Pid::from_child(&watch), Signal::INT).unwrap();
    assert!(watch.wait().unwrap().success());
}

#[test]
fn with_reuse_turned_off_each_save_reruns_all_that_the_change_affects() {
    needs!(PYTEST);
    let repo = Repo::new(&[
        ("tamiz.toml", "[run]\nreuse = false\n"),
        ("lib.py", "def f():\n    return 1\ndef g():\n    return 2\n"),
        ("test_f.py", "import lib\ndef test_it():\n    print(lib.f(), file=open('.git/ran', 'a'))\n"),
    ]);
    repo.replace("lib.py", "return 1", "return 11");
    let log = File::create(repo.path(".git/log")).unwrap();
    let mut watch = repo.command(TAMIZ, "watch").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let is_idle_after =
        |runs: usize| wait_until(|| repo.read(".git/log").matches("Waiting for a change").count() >= runs);
    is_idle_after(1);
    repo.replace("lib.py", "return 2", "return 22");
    is_idle_after(2);
    kill_process(Pid::from_child(&watch), Signal::TERM).unwrap();
    assert!(watch.wait().unwrap().success());
    assert_eq!(repo.read(".git/ran"), "11\n11\n");
}
