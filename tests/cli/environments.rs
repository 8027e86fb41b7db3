//! Runners that start behind a prefix.

use std::os::unix::fs::PermissionsExt;

use crate::python::PYTEST;
use crate::sharing::{NAME, TAX, shop};
use crate::support::{Repo, TAMIZ, outcomes, survivors, wait_until};

const SANDBOX: &str = "bwrap --ro-bind / / --dev /dev --unshare-net";

fn write_program(repo: &Repo, path: &str, text: &str) {
    repo.write(path, &format!("#!/bin/sh\n{text}\n"));
    std::fs::set_permissions(repo.path(path), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn a_prefix_may_clear_the_variables_print_and_bring_its_own_tools() {
    needs!(PYTEST);
    let test = "import os\n\ndef test_inside():\n    assert os.environ['INSIDE'] and os.path.exists('pytest.ini')\n";
    let repo = Repo::new(&[("a b/pytest.ini", "[pytest]\n"), ("a b/test_it.py", test), ("env.lock", "1")]);
    write_program(&repo, "enter", "echo Entering 9.9; : >.tamiz/entered; exec env -i PATH=\"$PWD/bin:$PATH\" \"$@\"");
    let python = which::which("python3").unwrap();
    let answers =
        format!("[ \"$1\" = --version ] && exec echo Python 3.99.0\nINSIDE=1 exec {} \"$@\"", python.display());
    write_program(&repo, "bin/python3", &answers);
    repo.write("tamiz.toml", "[adapters.python.environment]\nprefix = './enter'\nfiles = ['env.lock']\n");
    repo.commit();

    repo.write("env.lock", "2");
    assert_eq!(repo.selected(""), ["a b/test_it.py"]);
    assert!(!repo.path(".tamiz/entered").exists());
    assert_eq!(outcomes(&repo.run("", 0)), ["passed a b/test_it.py::test_inside"]);
    repo.tamiz("doctor").says("3.99.0");
    repo.tamiz("lock").exits(0);
    repo.commit();
    repo.write("env.lock", "3");
    repo.tamiz("run").exits(2).says("env.lock is digest");
    repo.git("rm -q tamiz.lock");
    write_program(&repo, "enter", "exit 0");
    repo.tamiz("run").exits(3).says("the prefix `./enter` starts nothing");
}

#[test]
fn a_new_prefix_selects_everything_and_one_that_starts_nothing_is_no_pass() {
    let repo = Repo::toy("healthy", "");
    repo.write("tamiz.toml", &(repo.read("tamiz.toml") + "[environment]\nprefix = 'echo'\n"));
    repo.tamiz("run").exits(3).says("the prefix of an environment changed").says("`echo` did not start the runner");
    repo.replace("tamiz.toml", "'echo'", "'no-such-tool run'");
    repo.tamiz("run").exits(3).says("cannot start `no-such-tool`");
}

#[test]
fn results_recordings_and_an_interrupt_get_through_a_sandbox() {
    needs!(PYTEST, &format!("{SANDBOX} true"));
    let calls = |name| format!("import shop\n\ndef test_it():\n    assert getattr(shop, '{name}'.lower())()\n");
    let offline = "import socket\n\ndef test_it():\n    assert [name for _, name in socket.if_nameindex() if name[0] == 'e'] == []\n";
    let repo = shop(&[(TAX, &calls("RATE")), (NAME, &calls("NAME")), ("test_offline.py", offline)]);
    let root = repo.path("");
    let prefix = format!("{SANDBOX} --tmpfs /tmp --bind {0} {0} --new-session --die-with-parent", root.display());
    repo.write("tamiz.toml", &format!("[environment]\nprefix = '{prefix}'\n"));
    repo.commit();
    assert_eq!(outcomes(&repo.run("--all --record", 0)).len(), 3);
    repo.replace("shop.py", "1 + 1", "0");
    assert_eq!(outcomes(&repo.run("", 1)), ["failed test_tax.py::test_it"]);

    let hangs = "import os, time\n\ndef test_it():\n    print(os.getpid(), file=open('.tamiz/pid', 'w'), flush=True)\n    time.sleep(100)\n";
    repo.write(TAX, hangs);
    let mut run = repo.command(TAMIZ, "run -q").stdout(std::process::Stdio::null()).spawn().unwrap();
    wait_until(|| repo.read(".tamiz/pid").ends_with('\n'));
    rustix::process::kill_process(rustix::process::Pid::from_child(&run), rustix::process::Signal::TERM).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(3));
    assert_eq!(survivors(&repo.path(".tamiz/pid")), [0; 0]);
}
