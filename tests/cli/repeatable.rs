//! Constraints on a run, and their receipts.

use crate::python::PYTEST;
use crate::support::{Repo, column};

#[test]
fn delivered_constraints_reach_the_tests() {
    needs!(PYTEST);
    let config = "[repeatable]\nseed = 7\nclock = '2024-01-01T00:00:00Z'\nlocale = 'C'\ntimezone = 'UTC'\nterminal = '91x17'\nprivate_tmp = true\n";
    let test = "import os, tempfile\ndef test_env():\n    names = 'PYTHONHASHSEED SOURCE_DATE_EPOCH LC_ALL TZ COLUMNS'.split()\n\
        \x20   assert [os.environ[name] for name in names] == ['7', '1704067200', 'C', 'UTC', '91']\n    assert 'tamiz-' in tempfile.gettempdir()\n";
    let record = Repo::new(&[("tamiz.toml", config), ("test_env.py", test)]).run("--all", 0);
    assert_eq!(column(&record["receipts"], "tier"), ["delivered"; 6]);
}

#[test]
fn without_a_network_there_is_only_loopback() {
    needs!(PYTEST, "unshare -rn true");
    let test = "import socket\ndef test_net():\n    assert [name for _, name in socket.if_nameindex() if name == 'lo' or name.startswith(('eth', 'en'))] == ['lo']\n\
        \x20   with socket.create_server(('127.0.0.1', 0)) as server:\n        socket.create_connection(server.getsockname()).close()\n\
        \x20   open('namespace', 'w').write(__import__('os').readlink('/proc/self/ns/net'))\n";
    let repo =
        Repo::new(&[("tamiz.toml", "[repeatable]\nnetwork = false\nrequire = ['network']\n"), ("test_net.py", test)]);
    assert_eq!(column(&repo.run("--all", 0)["receipts"], "tier"), ["enforced"]);
    assert_ne!(std::path::Path::new(&repo.read("namespace")), std::fs::read_link("/proc/self/ns/net").unwrap());
}

#[test]
fn a_refused_namespace_is_only_delivered_or_stops_the_run() {
    needs!("unshare -r sh -c 'echo 0 >/proc/sys/user/max_net_namespaces'");
    let repo = Repo::toy("healthy", "[repeatable]\nnetwork = false\n");
    // The limit holds within this new user namespace alone.
    repo.write(
        "target/script",
        &format!("echo 0 >/proc/sys/user/max_net_namespaces && '{}' run --all --json", crate::support::TAMIZ),
    );
    let run = || crate::support::Done::of(&mut repo.command("unshare", "-r sh target/script"));
    assert_eq!(column(&run().exits(0).json()["receipts"], "tier"), ["delivered"]);
    repo.write("tamiz.toml", &(repo.read("tamiz.toml") + "require = ['network']"));
    run().exits(2).says("refuses a network namespace");
}

#[test]
fn a_constraint_that_cannot_be_met_stops_the_run_before_any_test() {
    for (settings, cause) in [
        ("clock = '2024-01-01T00:00:00Z'\nrequire = ['clock']", "cannot be enforced"),
        ("timezone = 'Mars/Olympus'", "Mars/Olympus"),
        ("require = ['seed']", "does not set it"),
    ] {
        let repo = Repo::toy("healthy", &format!("[repeatable]\n{settings}"));
        repo.tamiz("run --all").exits(2).says(cause);
        assert!(!repo.path("target/results.foo.jsonl").exists());
    }
}
