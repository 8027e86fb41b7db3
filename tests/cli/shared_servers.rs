//! A shared store on real servers, on loopback.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use crate::python::PYTEST;
use crate::receiver::Receiver;
use crate::sharing::{NAME, NONE, TAX, WRITE, clone, ran, shop};
use crate::support::{PASSING, wait_until};

const WEB_STORE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/web_store.py");
const WRITERS: usize = 8;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// SeaweedFS with a bucket named `tests`, and its address.
fn s3_server(folder: &std::path::Path) -> (Server, String) {
    let flags = ["s3", "master", "volume", "filer"].map(|part| [format!("-{part}.port"), format!("-{part}.port.grpc")]);
    let free =
        Vec::from_iter(flags.as_flattened().iter().map(|flag| (flag, TcpListener::bind("127.0.0.1:0").unwrap())));
    let ports = Vec::from_iter(free.into_iter().map(|(flag, listener)| (flag, listener.local_addr().unwrap().port())));
    let mut weed = Command::new("weed");
    weed.args([
        "server",
        "-s3",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
    ])
    .args(["-dir=.", "-master.raftHashicorp", "-master.volumeSizeLimitMB=16", "-volume.minFreeSpace=0"])
    .args(ports.iter().map(|(flag, port)| format!("{flag}={port}")))
    .envs(CREDENTIALS)
    .current_dir(folder);
    let server = Server(weed.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let [s3, filer] = [0, 6].map(|at| format!("http://127.0.0.1:{}", ports[at].1));
    wait_until(|| ureq::put(format!("{filer}/buckets/tests/ready")).send("yes").is_ok());
    wait_until(|| matches!(ureq::get(&s3).call(), Err(ureq::Error::StatusCode(403))));
    (server, s3)
}

const CREDENTIALS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "tests"), ("AWS_SECRET_ACCESS_KEY", "only-for-tests")];

#[test]
fn a_bucket_loses_none_of_eight_writers_and_its_end_costs_no_verdict() {
    needs!(PYTEST, "weed version");
    let folder = tempfile::tempdir().unwrap();
    let (server, endpoint) = s3_server(folder.path());
    let address = [("CI", "true"), ("TAMIZ_SHARED_URL", "s3://tests/tamiz"), ("AWS_ENDPOINT_URL", &endpoint), WRITE];
    let env = [&address[..], &CREDENTIALS].concat();
    let names = Vec::from_iter((0..WRITERS).map(|index| format!("test_{index}.py")));
    let repo = shop(&Vec::from_iter(names.iter().map(|name| (&name[..], PASSING))));
    repo.write("tamiz.toml", "[shared]\ntimeout = '60s'\n");
    repo.commit();
    std::thread::scope(|scope| {
        for name in &names {
            let (machine, env) = (clone(&repo), &env);
            scope.spawn(move || {
                let done = machine.tamiz_with(env, &format!("run --all --only {name}")).exits(0);
                assert!(!done.stderr.contains("shared"), "{}", done.stderr);
            });
        }
    });
    assert_eq!(ran(clone(&repo).tamiz_with(&env, "run --json").exits(0)), [NAME, TAX]);

    let forged = [&env[..], &[("AWS_SECRET_ACCESS_KEY", "not-the-secret")]].concat();
    repo.tamiz_with(&forged, "select").exits(0).says("going on without the shared store").says("403");

    repo.write(TAX, &format!("import os\n\ndef test_ends_the_server():\n    os.kill({}, 9)\n", server.0.id()));
    let done = repo.tamiz_with(&env, "run --json --base HEAD").exits(0).says("going on without the shared store");
    assert_eq!(ran(done), [TAX]);
    repo.write(TAX, "def test_fails():\n    assert False\n");
    repo.tamiz_with(&env, "run --base HEAD").exits(1).says("going on without the shared store");
}

#[test]
fn a_web_server_needs_only_get_and_put() {
    needs!(PYTEST);
    let (folder, repo) = (tempfile::tempdir().unwrap(), shop(&[]));
    let mut python = Command::new("python3");
    python.arg(WEB_STORE).arg(folder.path()).args(["0", "the-token"]).stdout(Stdio::piped());
    let mut server = Server(python.spawn().unwrap());
    let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = format!("http://127.0.0.1:{port}/tamiz/");
    let job = |token| {
        let env = [("TAMIZ_SHARED_URL", &url[..]), ("TAMIZ_SHARED_TOKEN", token), WRITE];
        clone(&repo).tamiz_with(&env, "run --json --base HEAD~1").exits(0)
    };
    job("another").says("going on without the shared store: it answered 403");
    assert_eq!(ran(job("the-token")), [NAME, TAX]);
    assert_eq!(ran(job("the-token")), NONE);
}

#[test]
fn a_server_that_is_silent_or_broken_costs_a_warning_that_keeps_the_password() {
    needs!(PYTEST);
    let repo = shop(&[("tamiz.toml", "[shared]\ntimeout = '1s'\nmode = 'write'\n")]);
    for status in [None, Some(500), Some(200)] {
        let url = Receiver::answering(status).endpoint.replace("://", "://user:pass@");
        let done = clone(&repo).tamiz_with(&[("TAMIZ_SHARED_URL", &url)], "run --json --base HEAD~1").exits(0);
        assert_eq!(done.stderr.matches("going on without the shared store").count(), 1, "{}", done.stderr);
        assert!(!(done.stderr.clone() + &done.stdout).contains("pass@"));
        assert_eq!(ran(done), [NAME, TAX]);
    }
}
